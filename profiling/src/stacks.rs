//! Weighted call stacks, and the two formats that they are served in.

use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use flate2::{Compression, write::GzEncoder};
use pprof::flamegraph;
use pprof::protos::{self, Message};

use super::Error;

const NO_SAMPLES: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="900" height="60">
<text x="20" y="35" font-family="sans-serif" font-size="16">No samples: the process used next to no CPU. Put it under load, or ask for more seconds.</text>
</svg>
"#;

/// A CPU or heap profile.
pub(super) struct Stacks {
    pub(super) stacks: Vec<Stack>,
    pub(super) weight: Weight,
    pub(super) start: SystemTime,
    pub(super) duration: Duration,
}

pub(super) struct Stack {
    /// Innermost first.
    pub(super) functions: Vec<Rc<str>>,
    pub(super) thread: Option<Rc<str>>,
    pub(super) weight: i64,
}

/// What [`Stack::weight`] counts.
#[derive(Clone, Copy)]
pub(super) enum Weight {
    CpuSamples {
        period: Duration,
    },
    #[cfg(feature = "heap-profile")]
    LiveBytes {
        period: i64,
    },
}

impl Stacks {
    /// Gzipped `profile.proto`. It carries the names, so its reader needs no copy of the binary.
    pub(super) fn to_pprof(&self) -> Result<Vec<u8>, Error> {
        // The sample types, each with its multiplier. They have Go's names, which continuous
        // profilers rely on.
        let (columns, (period_name, period_unit), period) = match self.weight {
            Weight::CpuSamples { period } => {
                let period = nanoseconds(period);
                let columns = vec![("samples", "count", 1), ("cpu", "nanoseconds", period)];
                (columns, ("cpu", "nanoseconds"), period)
            }
            #[cfg(feature = "heap-profile")]
            Weight::LiveBytes { period } => {
                (vec![("inuse_space", "bytes", 1)], ("space", "bytes"), period)
            }
        };
        let program = std::env::current_exe().unwrap_or_default();
        let program = program.to_string_lossy();
        let mut strings = Strings::new();
        let mut value_type =
            |name, unit| protos::ValueType { ty: strings.index(name), unit: strings.index(unit) };
        let mut profile = protos::Profile {
            sample_type: columns.iter().map(|&(name, unit, _)| value_type(name, unit)).collect(),
            period_type: Some(value_type(period_name, period_unit)),
            period,
            time_nanos: self.start.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanoseconds),
            duration_nanos: nanoseconds(self.duration),
            mapping: vec![protos::Mapping {
                id: 1,
                filename: strings.index(&program),
                has_functions: true,
                ..Default::default()
            }],
            ..Default::default()
        };

        let mut locations = HashMap::new();
        for stack in &self.stacks {
            let mut sample = protos::Sample::default();
            for function in &stack.functions {
                let name = strings.index(function);
                let id = locations.entry(name).or_insert_with(|| add_function(&mut profile, name));
                sample.location_id.push(*id);
            }
            sample.value.extend(columns.iter().map(|(_, _, scale)| stack.weight * scale));
            sample.label.extend(stack.thread.as_deref().map(|thread| protos::Label {
                key: strings.index("thread"),
                str: strings.index(thread),
                ..Default::default()
            }));
            profile.sample.push(sample);
        }
        profile.string_table = strings.table;

        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&profile.encode_to_vec())
            .and_then(|()| gzip.finish())
            .map_err(Error::failed("compress the profile"))
    }

    /// An SVG flame graph with a tower for each thread name.
    pub(super) fn to_flamegraph(&self) -> Result<Vec<u8>, Error> {
        if self.stacks.is_empty() {
            return Ok(NO_SAMPLES.into());
        }
        let fold = |stack: &Stack| {
            let names = stack.thread.iter().chain(stack.functions.iter().rev());
            // A semicolon separates frames, and also occurs in names such as `[u8; 4]`.
            let names: Vec<_> = names.map(|name| name.replace(';', ",")).collect();
            format!("{} {}", names.join(";"), stack.weight)
        };
        let lines: Vec<_> = self.stacks.iter().map(fold).collect();
        let mut options = flamegraph::Options::default();
        options.title = format!("CPU over {} s", self.duration.as_secs());
        options.deterministic = true;
        let mut svg = Vec::new();
        flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)
            .map_err(Error::failed("draw the flame graph"))?;
        Ok(svg)
    }
}

/// Adds a function and its one location, and returns the id that they share.
fn add_function(profile: &mut protos::Profile, name: i64) -> u64 {
    let id = profile.function.len() as u64 + 1;
    // The system name is left empty. If it were set, Go's pprof would treat the name as C++ and
    // strip its `<...>`.
    profile.function.push(protos::Function { id, name, ..Default::default() });
    let line = vec![protos::Line { function_id: id, line: 0 }];
    profile.location.push(protos::Location { id, mapping_id: 1, line, ..Default::default() });
    id
}

fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// A profile's string table, which must start with the empty string.
struct Strings<'a> {
    table: Vec<String>,
    indexes: HashMap<&'a str, i64>,
}

impl<'a> Strings<'a> {
    fn new() -> Self {
        Self { table: vec![String::new()], indexes: HashMap::from([("", 0)]) }
    }

    fn index(&mut self, text: &'a str) -> i64 {
        *self.indexes.entry(text).or_insert_with(|| {
            self.table.push(text.into());
            self.table.len() as i64 - 1
        })
    }
}
