//! Writes a stored value as JSON, with its name, unit and rate.

use cablewatch::{Oid, Value};

use super::{
    json::{push_index, write_value},
    text::Name,
};
use crate::profile::{Catalogue, Object};

/// The parts of the JSON that all the values under one OID share.
pub(super) struct Label {
    /// The start of the JSON object, and its `name` key, each up to where the index goes.
    oid: String,
    name: Option<String>,
    unit: String,
    object: Option<Object>,
}

impl Label {
    pub(super) fn new(root: Oid<'_>, catalogue: &Catalogue) -> Self {
        let found = catalogue.lookup(root);
        let object = found.as_ref().map(|it| it.object.clone());
        let unit = object.as_ref().and_then(|it| it.unit.as_deref()).map(serde_json::Value::from);
        Self {
            oid: format!(r#"{{"oid":"{root}"#),
            // An object's name is a valid Prometheus name, and so needs no escapes.
            name: found.and_then(Name::of).map(|name| format!(r#","name":"{name}"#)),
            unit: unit.map(|unit| format!(r#","unit":{unit}"#)).unwrap_or_default(),
            object,
        }
    }

    /// Writes one value and a comma. `rate` has not been scaled yet.
    #[inline]
    pub(super) fn write(
        &self,
        out: &mut Vec<u8>,
        index: &str,
        value: Value<'_>,
        rate: Option<f64>,
    ) {
        out.extend_from_slice(self.oid.as_bytes());
        push_index(out, index);
        write_value(out, value).expect("a vector has room");
        if let Some(name) = &self.name {
            out.extend_from_slice(name.as_bytes());
            push_index(out, index);
            out.push(b'"');
        }
        let object = self.object.as_ref();
        push_number(out, br#","number":"#, object.and_then(|it| it.number(value)));
        out.extend_from_slice(self.unit.as_bytes());
        push_number(out, br#","rate":"#, scaled_rate(object, rate));
        out.extend_from_slice(b"},");
    }
}

/// A counter's growth per second in its object's unit.
pub(super) fn scaled_rate(object: Option<&Object>, rate: Option<f64>) -> Option<f64> {
    object.map_or(rate, |object| object.number(Value::Double(rate?)))
}

#[inline]
fn push_number(out: &mut Vec<u8>, key: &[u8], number: Option<f64>) {
    if let Some(number) = number.filter(|it| it.is_finite()) {
        out.extend_from_slice(key);
        // Most numbers are whole, and an integer is formatted in half the time.
        let whole = number as i32;
        if f64::from(whole) == number {
            out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
            out.extend_from_slice(b".0");
        } else {
            out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
        }
    }
}
