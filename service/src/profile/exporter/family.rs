//! One metric family of a module, and the samples that it makes of a value.

use cablewatch::Value;

use super::{
    definition::{Enumeration, MetricDefinition},
    error::ModuleError,
    extract::Extract,
    syntax::{Type, ValueType},
    time::{self, Pattern},
};

/// A float holds every integer below this exactly, so a Counter64 is wrapped here.
const COUNTER_WRAP: u64 = 1 << 53;

/// Most metrics have one family. A metric with `regex_extracts` has one for each suffix.
#[derive(Debug)]
pub struct Family {
    pub name: String,
    pub help: String,
    pub is_counter: bool,
    /// The family has the values below this OID.
    pub oid: Vec<u32>,
    /// A position in [`Module::labellers`](super::Module::labellers).
    pub labeller: usize,
    /// The label that holds a sample's text or state, if it has one.
    pub text_label: Option<String>,
    form: Form,
    scale: f64,
    offset: f64,
}

#[derive(Debug)]
enum Form {
    Number,
    DateAndTime,
    NtpTimeStamp,
    ParsedTime(ValueType, Pattern),
    Text(ValueType),
    /// The first expression that gives a number is used.
    Extracted(ValueType, Vec<Extract>),
    Info(Enumeration),
    StateSet(Enumeration),
    Bits(Enumeration),
}

impl Family {
    /// The families of a metric. `is_label` says whether the metric's name is already one of its
    /// rows' labels.
    pub(super) fn of_metric(
        metric: &MetricDefinition,
        kind: Type,
        oid: &[u32],
        labeller: usize,
        is_label: bool,
    ) -> Result<Vec<Self>, ModuleError> {
        let family = |suffix: &str, remark: &str, form: Form| Self {
            name: format!("{}{suffix}", metric.name),
            help: format!("{}{remark}", metric.help),
            is_counter: kind == Type::Counter,
            oid: oid.to_vec(),
            labeller,
            text_label: (form.has_text() && !is_label).then(|| metric.name.clone()),
            form,
            scale: if metric.scale == 0.0 { 1.0 } else { metric.scale },
            offset: metric.offset,
        };
        let text = || ValueType::of_metric(kind, &metric.display_hint);
        let enums = || metric.enum_values.clone();
        Ok(vec![match kind {
            Type::Gauge | Type::Counter | Type::Float => family("", "", Form::Number),
            Type::DateAndTime => family("", "", Form::DateAndTime),
            Type::NtpTimeStamp => family("", "", Form::NtpTimeStamp),
            Type::ParseDateAndTime => {
                let text = ValueType::of_metric(Type::DisplayString, "");
                family("", "", Form::ParsedTime(text, Pattern::new(&metric.datetime_pattern)?))
            }
            // The state would need a second label of the same name.
            Type::EnumAsInfo | Type::EnumAsStateSet | Type::Bits if is_label => return Ok(vec![]),
            Type::EnumAsInfo => family("_info", " (EnumAsInfo)", Form::Info(enums())),
            Type::EnumAsStateSet => family("", " (EnumAsStateSet)", Form::StateSet(enums())),
            Type::Bits => family("", " (Bits)", Form::Bits(enums())),
            _ if metric.regex_extracts.is_empty() => family("", "", Form::Text(text())),
            _ => {
                let families = metric.regex_extracts.iter().map(|(suffix, extracts)| {
                    let extracts = extracts.iter().map(Extract::new).collect::<Result<_, _>>()?;
                    Ok(family(suffix, " (regex extracted)", Form::Extracted(text(), extracts)))
                });
                return families.collect();
            }
        }])
    }

    /// Whether one value gives several samples. Two of them may then have the same name.
    pub fn has_states(&self) -> bool {
        matches!(self.form, Form::StateSet(_) | Form::Bits(_))
    }

    /// Calls `sample` with the text and the number of each sample of the value at `oid`. `find`
    /// gives the device's other values.
    #[inline]
    pub fn samples<'v>(
        &self,
        oid: &[u32],
        value: Value<'_>,
        find: &impl Fn(&[u32]) -> Option<Value<'v>>,
        mut sample: impl FnMut(&str, f64),
    ) {
        let scaled = |number: f64| number * self.scale + self.offset;
        let text = |kind: &ValueType| {
            let mut text = String::new();
            kind.write(oid, self.oid.len(), value, find, &mut text);
            text
        };
        let mut time = |seconds: Option<i64>| {
            seconds.into_iter().for_each(|seconds| sample("", scaled(seconds as f64)));
        };
        match &self.form {
            Form::Number => sample("", scaled(number(value))),
            Form::DateAndTime => time(value.as_bytes().and_then(time::date_and_time)),
            Form::NtpTimeStamp => time(value.as_bytes().and_then(time::ntp_timestamp)),
            Form::ParsedTime(kind, pattern) => time(pattern.parse(&text(kind))),
            Form::Text(kind) => sample(&text(kind), scaled(1.0)),
            Form::Extracted(kind, extracts) => {
                let text = text(kind);
                if let Some(number) = extracts.iter().find_map(|it| it.number(&text)) {
                    sample("", scaled(number));
                }
            }
            Form::Info(states) | Form::StateSet(states) => {
                let current = number(value) as i64;
                match states.get(&current) {
                    Some(name) => sample(name, 1.0),
                    None => sample(itoa::Buffer::new().format(current), 1.0),
                }
                if self.has_states() {
                    let others = states.iter().filter(|&(&state, _)| state != current);
                    others.for_each(|(_, name)| sample(name, 0.0));
                }
            }
            Form::Bits(names) => {
                let Some(bytes) = value.as_bytes() else { return };
                for (&bit, name) in names.range(0..) {
                    let byte = bytes.get((bit / 8) as usize).copied().unwrap_or(0);
                    sample(name, (byte >> (7 - bit % 8) & 1).into());
                }
            }
        }
    }
}

impl Form {
    fn has_text(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Info(_) | Self::StateSet(_) | Self::Bits(_))
    }
}

/// Anything that is not a number counts as 0.
#[inline]
fn number(value: Value<'_>) -> f64 {
    match value {
        Value::Counter64(count) => (count % COUNTER_WRAP) as f64,
        Value::Float(number) => number.into(),
        Value::Double(number) => number,
        _ => value.as_i64().unwrap_or(0) as f64,
    }
}
