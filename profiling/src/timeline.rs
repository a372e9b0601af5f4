//! Which span each thread was in and when, in Chrome's Trace Event format.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::{self, Write as _};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::{Metadata, span::Id};

/// Together with [`MAX_FIELD_BYTES`], this limits a trace to tens of megabytes.
const MAX_SLICES: usize = 100_000;
/// The most bytes kept of one span's field values, in total.
const MAX_FIELD_BYTES: usize = 256;

pub(super) struct Timeline {
    start: Instant,
    slices: Vec<Slice>,
    tracks: HashMap<ThreadId, ThreadTrack>,
    full_at: Option<Duration>,
}

/// One interval that a thread spent inside a span. An async span has one for each poll.
struct Slice {
    label: Arc<Label>,
    track: usize,
    entered: Duration,
    exited: Option<Duration>,
}

struct ThreadTrack {
    number: usize,
    thread_name: String,
    /// The spans that the thread is in, each with the index of its slice.
    open: Vec<(Id, usize)>,
}

impl Timeline {
    pub(super) fn start() -> Self {
        Self { start: Instant::now(), slices: Vec::new(), tracks: HashMap::new(), full_at: None }
    }

    pub(super) fn is_full(&self) -> bool {
        self.full_at.is_some()
    }

    pub(super) fn enter(&mut self, span: &Id, label: Arc<Label>) {
        let now = self.start.elapsed();
        if self.slices.len() == MAX_SLICES {
            self.full_at.get_or_insert(now);
            return;
        }
        let (thread, number) = (thread::current(), self.tracks.len() + 1);
        let track = self.tracks.entry(thread.id()).or_insert_with(|| ThreadTrack {
            number,
            thread_name: thread.name().unwrap_or("unnamed").into(),
            open: Vec::new(),
        });
        track.open.push((span.clone(), self.slices.len()));
        self.slices.push(Slice { label, track: track.number, entered: now, exited: None });
    }

    /// Ends the span's slice. The label is replaced, to include fields recorded since the span was
    /// entered.
    pub(super) fn exit(&mut self, span: &Id, label: Arc<Label>) {
        if !self.is_full()
            && let Some(track) = self.tracks.get_mut(&thread::current().id())
            && let Some(depth) = track.open.iter().rposition(|(open, _)| open == span)
        {
            let slice = &mut self.slices[track.open.remove(depth).1];
            slice.exited = Some(self.start.elapsed());
            slice.label = label;
        }
    }

    /// Ends the spans that are still open, and writes one event a line.
    pub(super) fn into_json(self) -> io::Result<Vec<u8>> {
        let end = self.full_at.unwrap_or_else(|| self.start.elapsed());
        let (pid, truncated) = (std::process::id(), self.is_full());
        let threads = self.tracks.into_values().map(|track| {
            json!({
                "ph": "M", "name": "thread_name", "pid": pid, "tid": track.number,
                "args": { "name": track.thread_name },
            })
        });
        let slices = self.slices.into_iter().map(|Slice { label, track, entered, exited }| {
            json!({
                "ph": "X", "name": label.metadata.name(), "cat": label.metadata.target(),
                "pid": pid, "tid": track, "args": label.arguments(),
                "ts": microseconds(entered), "dur": microseconds(exited.unwrap_or(end) - entered),
            })
        });
        let notice = truncated.then(|| {
            json!({
                "ph": "i", "s": "g", "name": format!("trace cut short at {MAX_SLICES} slices"),
                "pid": pid, "tid": 0, "ts": microseconds(end),
            })
        });

        let mut out = br#"{"traceEvents":["#.to_vec();
        for (index, event) in threads.chain(slices).chain(notice).enumerate() {
            out.extend_from_slice(if index == 0 { b"\n" } else { b",\n" });
            serde_json::to_writer(&mut out, &event)?;
        }
        writeln!(out, "\n],\"otherData\":{}}}", json!({ "truncated": truncated }))?;
        Ok(out)
    }
}

fn microseconds(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1000.0
}

/// A span's name and fields.
#[derive(Clone)]
pub(super) struct Label {
    metadata: &'static Metadata<'static>,
    fields: Vec<(&'static str, String)>,
}

impl Label {
    pub(super) fn new(metadata: &'static Metadata<'static>) -> Self {
        Self { metadata, fields: Vec::new() }
    }

    fn arguments(&self) -> Map<String, Value> {
        self.fields.iter().map(|(name, value)| ((*name).into(), value.as_str().into())).collect()
    }
}

impl Visit for Label {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.fields.retain(|(name, _)| *name != field.name());
        let used: usize = self.fields.iter().map(|(_, value)| value.len()).sum();
        let mut value_text =
            Clipped { text: String::new(), room: MAX_FIELD_BYTES.saturating_sub(used) };
        if write!(value_text, "{value:?}").is_err() {
            value_text.text.push('…');
        }
        self.fields.push((field.name(), value_text.text));
    }
}

/// A string with a size limit. Writing past the limit fails, which stops the formatting of a large
/// value early.
struct Clipped {
    text: String,
    room: usize,
}

impl fmt::Write for Clipped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.room);
        self.text.push_str(&text[..fits]);
        self.room -= fits;
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
