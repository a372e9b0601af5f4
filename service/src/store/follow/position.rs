//! What one consumer has been given, and the cursor from which it can resume.

use std::{collections::HashMap, str::FromStr};

use super::{Marks, Polled};
use crate::store::{Key, Stamp};

/// A cursor holds only the newest of the marks, and another watcher may commit a lower stamp a
/// little later. So with several writers, a consumer resumes this many milliseconds early.
const OVERLAP: i64 = 2000;
/// The most polls to remember that came before their sweep. A further one may be given twice.
const MAX_EARLY: usize = 50_000;

#[derive(Debug)]
pub struct Position {
    /// Every device has been given up to these marks.
    marks: Marks,
    current: Option<Progress>,
    /// A sweep that was left unfinished, or that a cursor came from.
    interrupted: Option<Progress>,
    /// Polls that have been given although they are newer than the marks of their sweep. The next
    /// sweep finds them again.
    early: HashMap<Key, Stamp>,
}

/// The devices up to `through` have been given up to `to`.
#[derive(Debug)]
struct Progress {
    to: Marks,
    through: Option<Key>,
}

/// What a poll is to one consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Novelty {
    Seen,
    Next,
    /// The poll is new, and has replaced one that the consumer was never given.
    AfterGap,
}

impl Position {
    /// Starts at `cursor`, or without one after the `newest` polls.
    pub fn new(newest: Marks, cursor: Option<Cursor>) -> Self {
        let overlap = if newest.has_one_writer() { 0 } else { OVERLAP };
        // A cursor from another database may lie in the future, and would then hide every poll.
        let marks_at = |stamp: Stamp| newest.lowered_to(Stamp((stamp.0 - overlap).max(0)));
        let progress = |(key, to)| Progress { to: marks_at(to), through: Some(key) };
        Self {
            marks: cursor.map_or_else(|| newest.clone(), |it| marks_at(it.all)),
            current: None,
            interrupted: cursor.and_then(|it| it.progress).map(progress),
            early: HashMap::new(),
        }
    }

    /// Where this consumer's next sweep must start.
    pub fn marks(&self) -> &Marks {
        &self.marks
    }

    /// Whether a sweep that starts at `from` has everything that this consumer lacks.
    pub fn has_reached(&self, from: &Marks) -> bool {
        self.marks.has_reached(from)
    }

    pub fn begin_sweep(&mut self, to: &Marks) {
        let unfinished = self.current.replace(Progress { to: to.clone(), through: None });
        self.interrupted = unfinished.filter(|it| it.through.is_some()).or(self.interrupted.take());
    }

    pub fn novelty(&self, polled: &Polled) -> Novelty {
        let key = polled.device.key;
        let sweeps = self.interrupted.iter().filter(|it| Some(key) <= it.through);
        let given = sweeps.map(|it| it.to.of(key)).chain(self.early.get(&key).copied());
        let given = given.fold(self.marks.of(key), Stamp::max);
        match polled.previous {
            _ if polled.stamp <= given => Novelty::Seen,
            Some(previous) if previous > given => Novelty::AfterGap,
            _ => Novelty::Next,
        }
    }

    /// Moves past a poll of the current sweep. Polls that the consumer does not want may be left
    /// out.
    pub fn advance(&mut self, polled: &Polled) -> Novelty {
        let (key, novelty) = (polled.device.key, self.novelty(polled));
        if let Some(sweep) = self.current.as_mut().filter(|_| novelty != Novelty::Seen) {
            sweep.through = Some(key);
            if polled.stamp > sweep.to.of(key) && self.early.len() < MAX_EARLY {
                self.early.insert(key, polled.stamp);
            }
        }
        novelty
    }

    pub fn end_sweep(&mut self) {
        if let Some(sweep) = self.current.take() {
            self.marks = self.marks.raised_to(&sweep.to);
            self.interrupted.take_if(|it| self.marks.has_reached(&it.to));
            self.early.retain(|&key, stamp| *stamp > self.marks.of(key));
        }
    }

    pub fn cursor(&self) -> Cursor {
        let progress = |it: &Option<Progress>| {
            it.as_ref().and_then(|sweep| Some((sweep.through?, sweep.to.newest)))
        };
        let progress = progress(&self.current).or_else(|| progress(&self.interrupted));
        Cursor { all: self.marks.newest, progress }
    }
}

/// A [`Position`], short enough to go into every line. It holds times and the key of a device that
/// the consumer has been given, and so reveals nothing of other devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    all: Stamp,
    progress: Option<(Key, Stamp)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected the `cursor` of a line from an earlier stream")]
pub struct InvalidCursor;

impl Cursor {
    /// The cursor's text: 12 hex digits for each of the two stamps, and 16 for the key.
    pub fn to_ascii(self) -> [u8; 40] {
        let (key, to) = self.progress.unwrap_or((Key::default(), self.all));
        let mut text = [0; 40];
        for (range, number) in
            [(0..12, self.all.0 as u64), (12..24, to.0 as u64), (24..40, key.get())]
        {
            for (place, digit) in text[range].iter_mut().rev().enumerate() {
                *digit = b"0123456789abcdef"[(number >> (4 * place)) as usize & 15];
            }
        }
        text
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        if text.len() != 40 || !text.bytes().all(|it| it.is_ascii_hexdigit()) {
            return Err(InvalidCursor);
        }
        let part = |range| u64::from_str_radix(&text[range], 16).map_err(|_| InvalidCursor);
        let [all, to] = [part(0..12)?, part(12..24)?].map(|it| Stamp(it as i64));
        Ok(Self { all, progress: Some((Key::new(part(24..40)?), to)) })
    }
}
