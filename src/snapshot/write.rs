//! Building snapshots.

use std::fmt;

use super::{
    Run, Runs, Snapshot, Values,
    cell::{self, step},
    error::{SnapshotError, VERSION},
    varint,
};
use crate::{
    oid::{self, Ber, Oid, OidBuf},
    snmp::{Number, Value},
};

/// A snapshot that owns its bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct SnapshotBuf(Vec<u8>);

impl SnapshotBuf {
    /// Checks stored bytes, as [`Snapshot::from_bytes`] does, and keeps them.
    ///
    /// # Errors
    ///
    /// If the bytes are damaged, or of a format version that this release does not know.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, SnapshotError> {
        Snapshot::from_bytes(&bytes)?;
        Ok(Self(bytes))
    }

    /// The borrowed form.
    #[inline]
    pub fn as_snapshot(&self) -> Snapshot<'_> {
        Snapshot::trusted(&self.0)
    }

    /// The names and values in OID order; the same as [`Snapshot::values`].
    pub fn values(&self) -> impl Iterator<Item = (OidBuf, Value<'_>)> {
        self.as_snapshot().values()
    }

    /// The value of one name, which is an [`Oid`] or an `&OidBuf`.
    pub fn get<'n>(&self, name: impl Into<Oid<'n>>) -> Option<Value<'_>> {
        self.as_snapshot().get(name.into())
    }

    /// The runs in OID order; the same as [`Snapshot::runs`].
    pub fn runs(&self) -> Runs<'_> {
        self.as_snapshot().runs()
    }

    /// The bytes, for storing.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The bytes, which [`Snapshot::from_bytes`] reads.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

impl Snapshot<'_> {
    /// An owned copy.
    pub fn to_buf(self) -> SnapshotBuf {
        SnapshotBuf(self.as_bytes().to_vec())
    }
}

/// An empty snapshot.
impl Default for SnapshotBuf {
    fn default() -> Self {
        SnapshotBuilder::new().finish()
    }
}

impl fmt::Debug for SnapshotBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_snapshot().fmt(f)
    }
}

/// Builds a snapshot from runs. Each root must come after every root and name before it.
#[derive(Clone, Debug)]
pub struct SnapshotBuilder {
    bytes: Vec<u8>,
    last_root: Ber,
    /// Where the last run's cells start in `bytes`.
    last_body: usize,
}

impl SnapshotBuilder {
    /// Starts a snapshot.
    pub fn new() -> Self {
        Self::with_capacity(1)
    }

    /// Starts a snapshot with room for this many bytes.
    pub fn with_capacity(capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.push(VERSION);
        Self { last_body: bytes.len(), bytes, last_root: Ber::new() }
    }

    /// Adds a complete run of values, whose names ascend at or below `root`. An exception, such as
    /// [`Value::NoSuchObject`], is stored as [`Value::Invalid`].
    ///
    /// # Errors
    ///
    /// [`SnapshotError::OutOfOrder`] if the names do not ascend inside `root`, or if `root` does
    /// not come after everything added so far. Nothing is added in that case.
    pub fn push_run<'v>(
        &mut self,
        root: Oid<'_>,
        values: impl IntoIterator<Item = (Oid<'v>, Value<'v>)>,
    ) -> Result<(), SnapshotError> {
        let (root, mut run) = (root.to_buf(), RunWriter::default());
        for (name, value) in values {
            let name = name.to_buf();
            if !name.as_ber().strip_prefix(root.as_ber()).is_some_and(|tail| run.push(tail, value))
            {
                return Err(SnapshotError::OutOfOrder);
            }
        }
        self.push_checked(&root, true, &run.body)
    }

    /// Adds a run of another snapshot, without decoding its values.
    ///
    /// # Errors
    ///
    /// [`SnapshotError::OutOfOrder`] if its root is not after everything added so far.
    pub fn copy_run(&mut self, run: &Run<'_>) -> Result<(), SnapshotError> {
        self.push_checked(&run.root, run.complete, run.body)
    }

    fn push_checked(
        &mut self,
        root: &OidBuf,
        complete: bool,
        body: &[u8],
    ) -> Result<(), SnapshotError> {
        if oid::compare(root.as_ber(), &self.last_root).is_le() || self.last_run_reaches(root) {
            return Err(SnapshotError::OutOfOrder);
        }
        self.push_body(root, complete, body);
        Ok(())
    }

    /// Whether the last run has a name at or after `root`. The run is decoded only if `root` lies
    /// inside its subtree.
    fn last_run_reaches(&self, root: &OidBuf) -> bool {
        let body = &self.bytes[self.last_body..];
        root.as_ber().starts_with(&self.last_root)
            && Values::new(&OidBuf::trusted(self.last_root.clone()), body)
                .any(|(name, _)| name >= *root)
    }

    fn push_body(&mut self, root: &OidBuf, complete: bool, body: &[u8]) {
        write_name_delta(&mut self.bytes, &mut self.last_root, root.as_ber());
        append_body(&mut self.bytes, complete, body);
        self.last_body = self.bytes.len() - body.len();
    }

    /// The snapshot.
    pub fn finish(self) -> SnapshotBuf {
        SnapshotBuf(self.bytes)
    }
}

impl Default for SnapshotBuilder {
    fn default() -> Self {
        Self::new()
    }
}

#[inline]
fn append_body(out: &mut Vec<u8>, complete: bool, body: &[u8]) {
    varint::write(out, (body.len() as u64) << 1 | u64::from(complete));
    out.extend_from_slice(body);
}

/// The encoded roots of a plan's runs. They are the same in all the plan's snapshots, so they are
/// encoded only once.
#[derive(Debug)]
pub(crate) struct Layout(Box<[Vec<u8>]>);

impl Layout {
    /// Each root must come after all the names that will be written under the one before.
    pub(crate) fn new<'a>(roots: impl Iterator<Item = &'a OidBuf>) -> Self {
        let mut last = Ber::new();
        let encode_root = |root: &OidBuf| {
            let mut delta = Vec::new();
            write_name_delta(&mut delta, &mut last, root.as_ber());
            delta
        };
        Self(roots.map(encode_root).collect())
    }

    /// Builds a snapshot with a single allocation. `runs` gives, for each root, its cells and
    /// whether they are complete.
    pub(crate) fn fill<'a>(
        &self,
        runs: impl Iterator<Item = (&'a RunWriter, bool)> + Clone,
    ) -> SnapshotBuf {
        // A run's length takes at most five bytes, and `varint::write` needs eight bytes of spare
        // capacity.
        let size: usize = self
            .0
            .iter()
            .zip(runs.clone())
            .map(|(root, (run, _))| root.len() + 5 + run.len())
            .sum();
        let mut bytes = Vec::with_capacity(1 + size + 8);
        bytes.push(VERSION);
        for (root, (run, complete)) in self.0.iter().zip(runs) {
            bytes.extend_from_slice(root);
            append_body(&mut bytes, complete, &run.body);
        }
        SnapshotBuf(bytes)
    }
}

/// Writes the delta from `name` to `next`: the length of their common prefix, then the length and
/// bytes of the rest of `next`. Then sets `name` to `next`.
fn write_name_delta(out: &mut Vec<u8>, name: &mut Ber, next: &[u8]) {
    let kept = name.iter().zip(next).take_while(|(a, b)| a == b).count();
    varint::write(out, kept as u64);
    varint::write(out, (next.len() - kept) as u64);
    out.extend_from_slice(&next[kept..]);
    name.truncate(kept);
    name.extend_from_slice(&next[kept..]);
}

/// Encodes the cells of one run as they arrive. Names are passed as *tails*: the BER bytes that
/// follow the run's root.
#[derive(Debug, Default)]
pub(crate) struct RunWriter {
    body: Vec<u8>,
    tail: Ber,
}

/// An increase in the last byte of a name that is small enough for a cell's first byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SmallStep(u8);

impl RunWriter {
    /// If `tail` equals the previous tail except for a small increase in its last byte, returns
    /// that increase. Most table rows are like this. Such a tail needs no validation, because the
    /// previous one was valid.
    #[inline(always)]
    pub(crate) fn small_step_to(&self, tail: &[u8]) -> Option<SmallStep> {
        let ([before @ .., last], [new_before @ .., new_last @ ..0x80]) = (&self.tail[..], tail)
        else {
            return None;
        };
        let step = new_last.wrapping_sub(*last);
        ((1..=step::LARGEST).contains(&step) && oid::same_bytes(before, new_before))
            .then_some(SmallStep(step))
    }

    #[inline(always)]
    pub(crate) fn push_number(&mut self, step: SmallStep, number: Number) {
        let step = self.take_step(step);
        cell::write_number(&mut self.body, step, number);
    }

    #[inline(always)]
    fn take_step(&mut self, SmallStep(step): SmallStep) -> u8 {
        if let Some(last) = self.tail.last_mut() {
            *last += step;
        }
        step
    }

    /// Appends a cell if its name comes after the previous one, and returns whether it did.
    pub(crate) fn push(&mut self, tail: &[u8], value: Value<'_>) -> bool {
        if let Some(step) = self.small_step_to(tail) {
            let step = self.take_step(step);
            cell::write(&mut self.body, step, value);
        } else if tail.is_empty() && self.body.is_empty() {
            cell::write(&mut self.body, step::ROOT, value);
        } else if oid::compare(tail, &self.tail).is_gt() {
            cell::write(&mut self.body, step::EXPLICIT, value);
            write_name_delta(&mut self.body, &mut self.tail, tail);
        } else {
            return false;
        }
        true
    }

    /// The tail of the last name.
    #[inline]
    pub(crate) fn tail(&self) -> &[u8] {
        &self.tail
    }

    /// The last 64 bytes written. They are prefetched, because the next cell is appended after
    /// them.
    #[inline]
    pub(crate) fn last_bytes(&self) -> &[u8] {
        &self.body[self.body.len().saturating_sub(64)..]
    }

    /// The number of bytes written.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.body.len()
    }

    pub(crate) fn values(&self, root: &OidBuf) -> Values<'_> {
        Values::new(root, &self.body)
    }

    /// Empties the run. It keeps its memory for the next poll, unless that is more than `keep`
    /// bytes.
    pub(crate) fn clear(&mut self, keep: usize) {
        self.tail.clear();
        self.body.clear();
        if self.body.capacity() > keep {
            self.body = Vec::new();
        }
    }
}
