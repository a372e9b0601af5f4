//! What one consumer has been given, and the cursor from which it can resume.

use std::{collections::HashMap, str::FromStr};

use super::{Marks, Polled, Start};
use crate::store::{Key, Stamp};

/// A cursor holds only the newest of the marks, and another watcher may commit a lower stamp a
/// little later. So with several writers, a consumer resumes this many milliseconds early.
const OVERLAP: i64 = 2000;
/// The limit on `Position::early`. A poll that does not fit may be given twice.
const MAX_EARLY: usize = 50_000;

#[derive(Debug)]
pub struct Position {
    /// Every device has been given up to these marks.
    marks: Marks,
    /// The sweep that is under way, or that was interrupted.
    current: Option<Progress>,
    /// An interrupted sweep is finished by one of the remaining keys alone, so that they get their
    /// turn however often that happens. It is newer, and so gets further than the marks.
    remainder: Option<Remainder>,
    /// Polls that have been given although they are newer than the marks of their sweep. The next
    /// sweep finds them again.
    early: HashMap<Key, Stamp>,
}

/// The devices with keys up to `through` have been given with their polls up to the marks `to`.
#[derive(Debug)]
struct Progress {
    to: Marks,
    through: Option<Key>,
}

/// The same for the keys above `after`, once the sweep has ended.
#[derive(Debug)]
struct Remainder {
    to: Marks,
    after: Key,
    has_ended: bool,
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
            current: cursor.and_then(|it| it.progress).map(progress),
            remainder: None,
            early: HashMap::new(),
        }
    }

    /// The last key of the sweep that has not ended, if it has given any poll.
    fn interrupted_at(&self) -> Option<Key> {
        self.current.as_ref()?.through
    }

    /// Where this consumer's next sweep must start. `known` is any marks that a sweep has reached.
    pub fn next_sweep(&self, known: Option<&Marks>) -> Start {
        let others = known.into_iter().chain(self.current.as_ref().map(|it| &it.to));
        let known = others.fold(self.marks.clone(), |all, it| all.merged(it, Stamp::max));
        Start { from: self.marks.clone(), known, after: self.interrupted_at() }
    }

    /// Whether a whole sweep that starts at `from` can be this consumer's next.
    pub fn has_reached(&self, from: &Marks) -> bool {
        self.interrupted_at().is_none() && self.marks.has_reached(from)
    }

    pub fn begin_sweep(&mut self, to: &Marks) {
        match &mut self.current {
            Some(Progress { to: first_part, through: Some(after) }) => {
                // The new marks are the lower ones where a shard is down.
                *first_part = first_part.merged(to, Stamp::min);
                self.remainder =
                    Some(Remainder { to: to.clone(), after: *after, has_ended: false });
            }
            _ => self.current = Some(Progress { to: to.clone(), through: None }),
        }
    }

    pub fn novelty(&self, polled: &Polled) -> Novelty {
        let key = polled.device.key;
        let remainder = self.remainder.as_ref().filter(|it| key > it.after && it.has_ended);
        let given = remainder.map(|it| it.to.of(key)).max(self.early.get(&key).copied());
        let given = given.unwrap_or_default().max(self.marks.of(key));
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
            let to =
                self.remainder.as_ref().filter(|it| !it.has_ended).map_or(&sweep.to, |it| &it.to);
            if polled.stamp > to.of(key) && self.early.len() < MAX_EARLY {
                self.early.insert(key, polled.stamp);
            }
        }
        novelty
    }

    pub fn end_sweep(&mut self) {
        if let Some(sweep) = self.current.take() {
            self.marks = self.marks.merged(&sweep.to, Stamp::max);
            self.remainder.take_if(|it| self.marks.has_reached(&it.to));
            self.remainder.iter_mut().for_each(|it| it.has_ended = true);
            self.early.retain(|&key, stamp| *stamp > self.marks.of(key));
        }
    }

    pub fn cursor(&self) -> Cursor {
        let progress = self.current.as_ref().and_then(|it| Some((it.through?, it.to.overall)));
        Cursor { all: self.marks.overall, progress }
    }
}

/// A [`Position`], short enough to go into every line. It holds the times of the latest
/// writes, and the key of a device that the consumer has been given.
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
        let key = Key::new(part(24..40)?);
        Ok(Self { all, progress: (key != Key::default() || to != all).then_some((key, to)) })
    }
}
