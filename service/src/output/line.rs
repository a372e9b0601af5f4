//! The JSON line that `export` and `/stream` give for a stored device.

use std::{
    io::Write,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use cablewatch::oid::OidText;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    Stored,
    json::write_heading,
    label::Label,
    selection::{Damaged, Selection},
};
use crate::{
    record::{Record, Section, raw},
    store::{
        Device,
        follow::{Cursor, Novelty},
    },
    support::lock::lock,
};

/// The most JSON of one poll that streams share. It bounds the memory of the polls that wait for them.
const MAX_SHARED: usize = 4096;

/// The start of a device's line, which is the same whichever values are chosen.
#[derive(Debug)]
pub struct LineStart {
    json: Vec<u8>,
    has_values: bool,
    shared: Option<SharedRuns>,
}

/// The runs that one stream has validated and formatted, so that the others need not.
#[derive(Debug)]
struct SharedRuns {
    /// A hash of the record's roots.
    shape: u64,
    /// A bit for each of the first 64 sections, which is set once it is known to be valid.
    valid: AtomicU64,
    formatted: Mutex<Formatted>,
}

#[derive(Debug, Default)]
struct Formatted {
    json: Vec<u8>,
    /// Where each run lies in `json`, by its position in the record.
    runs: Vec<Option<Range<usize>>>,
}

/// Writes lines, and keeps its scratch space between them.
#[derive(Debug, Default)]
pub struct LineWriter {
    index: Box<OidText>,
    /// Where each run of the last line lies in the output, by its position in the record.
    runs: Vec<Range<usize>>,
}

impl LineStart {
    pub fn new(device: &Stored<'_>) -> Self {
        let write = |out: &mut Vec<u8>| {
            write_heading(out, &device.heading())?;
            match device.attempted_at {
                Some(time) => write!(out, r#","attempted_at":"{time}","group":"#),
                None => write!(out, r#","attempted_at":null,"group":"#),
            }?;
            serde_json::to_writer(&mut *out, &device.group)?;
            out.extend_from_slice(br#","node":"#);
            serde_json::to_writer(&mut *out, &device.node())?;
            write!(out, r#","tags":{},"values":["#, device.tags())
        };
        let mut json = Vec::with_capacity(384);
        write(&mut json).expect("a vector has room");
        Self { json, has_values: device.record.is_some(), shared: None }
    }

    /// Like [`new`](Self::new), for a poll that several streams will send. Only the sections that
    /// one of them chooses are validated.
    pub fn shared(device: &Device) -> Self {
        let device = &Stored::unvalidated(device);
        let sections = device.record.into_iter().flat_map(Record::sections);
        let roots = sections.flat_map(|section| raw::runs(section.snapshot));
        let shape = roots.fold(0, |hash, run| xxh3_64_with_seed(run.root_change, hash));
        Self {
            shared: Some(SharedRuns {
                shape,
                valid: AtomicU64::new(0),
                formatted: Mutex::default(),
            }),
            ..Self::new(device)
        }
    }
}

impl SharedRuns {
    fn is_valid(&self, position: usize, section: &Section<'_>) -> bool {
        let bit = 1_u64.unbounded_shl(position as u32);
        if self.valid.load(Relaxed) & bit == 0 {
            if section.snapshot().is_err() {
                return false;
            }
            self.valid.fetch_or(bit, Relaxed);
        }
        true
    }

    /// Appends the chosen runs, and returns true, if they have all been formatted.
    fn copy(&self, selection: &Selection, out: &mut Vec<u8>) -> bool {
        let Formatted { json, runs } = &*lock(&self.formatted);
        let chosen = || selection.order.iter().map(|&at| runs.get(at)?.clone());
        let has_all = selection.shape == Some(self.shape) && chosen().all(|run| run.is_some());
        if has_all {
            chosen().flatten().for_each(|run| out.extend_from_slice(&json[run]));
        }
        has_all
    }

    /// Keeps the runs that have just been written to `out`, at the places that `written` gives.
    fn keep(&self, selection: &mut Selection, out: &[u8], written: &[Range<usize>]) {
        if !selection.has_whole_runs() {
            return;
        }
        selection.shape = Some(self.shape);
        let Formatted { json, runs } = &mut *lock(&self.formatted);
        let size = written.iter().map(Range::len).sum();
        if json.len() + size <= MAX_SHARED {
            json.reserve_exact(size);
            runs.resize(runs.len().max(selection.order.iter().max().map_or(0, |at| at + 1)), None);
            for &at in &selection.order {
                let run = &out[written.get(at).cloned().unwrap_or_default()];
                runs[at].get_or_insert_with(|| {
                    json.extend_from_slice(run);
                    json.len() - run.len()..json.len()
                });
            }
        }
    }
}

impl LineWriter {
    /// Writes a device with the chosen values of the record that `start` was made from. A line of a
    /// stream also says where the stream is.
    ///
    /// Fails, and writes nothing, only for a [shared](LineStart::shared) start.
    pub(crate) fn write(
        &mut self,
        out: &mut Vec<u8>,
        start: &LineStart,
        record: &Record,
        selection: &mut Selection,
        in_stream: Option<(Cursor, Novelty)>,
    ) -> Result<(), Damaged> {
        let len = out.len();
        out.extend_from_slice(&start.json);
        if start.has_values && !start.shared.as_ref().is_some_and(|it| it.copy(selection, out)) {
            self.write_values(out, record, selection, start.shared.as_ref())
                .inspect_err(|_| out.truncate(len))?;
            start.shared.iter().for_each(|it| it.keep(selection, out, &self.runs));
        }
        out.pop_if(|last| *last == b',');
        out.push(b']');
        if let Some((cursor, novelty)) = in_stream {
            if novelty == Novelty::AfterGap {
                out.extend_from_slice(br#","skipped":true"#);
            }
            out.extend_from_slice(br#","cursor":""#);
            out.extend_from_slice(&cursor.to_ascii());
            out.push(b'"');
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }

    fn write_values(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        selection: &mut Selection,
        shared: Option<&SharedRuns>,
    ) -> Result<(), Damaged> {
        let is_valid = |at, section: &Section<'_>| shared.is_none_or(|it| it.is_valid(at, section));
        let names = selection.names.clone();
        self.runs.clear();
        selection.each(record, is_valid, |run, index, value, rate| {
            let start = out.len();
            match &run.label {
                Some(label) => label.write(out, self.index.render_arcs(index), value, rate),
                None => {
                    let Ok(oid) = run.root.as_oid().join(index) else { return };
                    Label::new(oid.as_oid(), names.catalogue()).write(out, "", value, rate);
                }
            }
            self.runs.resize(self.runs.len().max(run.position + 1), 0..0);
            let written = &mut self.runs[run.position];
            *written = if written.end == 0 { start } else { written.start }..out.len();
        })
    }
}
