//! Reads a snapshot's runs and cells without working out their OIDs.
//!
//! The writer knows from the profile what each run is, and only needs to copy runs and to read
//! numbers. Doing that through the library's `Snapshot`, which builds every name, takes twice
//! as long. The format never changes, and a property test holds this reader to the library's.

use cablewatch::Value;

use super::codec::{Cursor, put_number};

/// The first byte of a snapshot.
pub const VERSION: u8 = 1;
/// The step of a cell whose name follows its value.
const EXPLICIT: u8 = 15;

/// One run of a snapshot.
#[derive(Clone, Copy, Debug)]
pub struct RawRun<'a> {
    /// The encoded change from the previous run's root. Two snapshots have the same roots for as
    /// long as their changes are the same.
    pub root_change: &'a [u8],
    pub is_complete: bool,
    pub cells: &'a [u8],
}

/// A snapshot's runs. They end early if its bytes are damaged.
#[inline]
pub fn runs(snapshot: &[u8]) -> RawRuns<'_> {
    RawRuns(Cursor(snapshot.strip_prefix(&[VERSION]).unwrap_or_default()))
}

pub struct RawRuns<'a>(Cursor<'a>);

impl<'a> Iterator for RawRuns<'a> {
    type Item = RawRun<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<RawRun<'a>> {
        let (start, mut cursor) = (self.0.0, self.0.clone());
        cursor.number()?;
        cursor.bytes()?;
        let root_change = &start[..start.len() - cursor.0.len()];
        let size = cursor.number()?;
        let cells = cursor.0.split_off(..usize::try_from(size >> 1).ok()?)?;
        self.0 = cursor;
        Some(RawRun { root_change, is_complete: size & 1 == 1, cells })
    }
}

/// Appends a complete run to a snapshot.
#[inline]
pub fn put_run(snapshot: &mut Vec<u8>, root_change: &[u8], cells: &[u8]) {
    snapshot.extend_from_slice(root_change);
    put_number(snapshot, (cells.len() as u64) << 1 | 1);
    snapshot.extend_from_slice(cells);
}

/// Fills `out` with a snapshot of the runs that hold a counter, and returns it if there are any. A
/// run that lies before one of those stays as an empty run, so that no root has to be encoded
/// again.
///
/// `is_level` says, by its position, whether a run is a column of signal levels or frequencies.
/// Only the first cell of such a run is looked at.
pub fn counters<'b>(
    snapshot: &[u8],
    is_level: impl Fn(usize) -> bool,
    out: &'b mut Vec<u8>,
) -> Option<&'b [u8]> {
    out.clear();
    out.push(VERSION);
    let mut end = None;
    for (position, run) in runs(snapshot).enumerate() {
        let has_counter = run.has_counter_within(if is_level(position) { 1 } else { usize::MAX });
        put_run(out, run.root_change, if has_counter { run.cells } else { &[] });
        end = if has_counter { Some(out.len()) } else { end };
    }
    out.truncate(end?);
    Some(out)
}

impl<'a> RawRun<'a> {
    #[inline]
    fn has_counter_within(&self, cells: usize) -> bool {
        let mut cursor = Cursor(self.cells);
        std::iter::from_fn(|| cell(&mut cursor))
            .take(cells)
            .any(|cell| matches!(cell.kind, COUNTER32 | COUNTER64))
    }

    /// The value of a scalar, if it is a number.
    pub fn only_number(&self) -> Option<Value<'static>> {
        cell(&mut Cursor(self.cells))
            .filter(|cell| cell.step == 0)
            .and_then(|it| number(it.kind, it.bits))
    }

    /// The rows of a column whose values are all numbers, and whose index is one integer.
    #[inline]
    pub fn number_rows(&self) -> NumberRows<'a> {
        NumberRows { cursor: Cursor(self.cells), index: 0, index_len: 0 }
    }
}

const INTEGER: u8 = 0;
const COUNTER32: u8 = 6;
const GAUGE32: u8 = 7;
const TIME_TICKS: u8 = 8;
const COUNTER64: u8 = 9;

struct Cell<'a> {
    step: u8,
    kind: u8,
    /// Zero unless the value is a number.
    bits: u64,
    /// With an explicit step: how many bytes of the previous index stay, and the bytes after them.
    index_change: (u64, &'a [u8]),
}

#[inline(always)]
fn number(kind: u8, bits: u64) -> Option<Value<'static>> {
    Some(match kind {
        INTEGER => Value::Integer((bits >> 1) as i32 ^ -((bits & 1) as i32)),
        COUNTER32 => Value::Counter32(bits as u32),
        GAUGE32 => Value::Gauge32(bits as u32),
        TIME_TICKS => Value::TimeTicks(bits as u32),
        COUNTER64 => Value::Counter64(bits),
        _ => return None,
    })
}

#[inline(always)]
fn cell<'a>(cursor: &mut Cursor<'a>) -> Option<Cell<'a>> {
    let head = *cursor.0.split_off_first()?;
    let (step, kind) = (head >> 4, head & 0x0f);
    let bits = if matches!(kind, INTEGER | COUNTER32..=COUNTER64) {
        cursor.wide_number()?
    } else {
        // `docs/development/formats.md` lists the types.
        let len = match kind {
            1 | 3 | 10 => cursor.number()?.try_into().ok()?,
            2 | 13 => 0,
            4 | 11 => 4,
            12 => 8,
            5 => 16,
            _ => return None,
        };
        cursor.0.split_off(..len).map(|_| 0)?
    };
    let index_change =
        if step == EXPLICIT { (cursor.number()?, cursor.bytes()?) } else { (0, &[][..]) };
    Some(Cell { step, kind, bits, index_change })
}

/// See [`RawRun::number_rows`].
#[derive(Clone)]
pub struct NumberRows<'a> {
    cursor: Cursor<'a>,
    index: u32,
    /// How many bytes the index takes in BER.
    index_len: u64,
}

impl NumberRows<'_> {
    pub fn is_empty(&self) -> bool {
        self.cursor.0.is_empty()
    }

    /// The next row's index and value, or `None` if there is none or it is of another form.
    #[inline(always)]
    pub fn next_row(&mut self) -> Option<(u32, Value<'static>)> {
        // Nearly every row is a small step and a short number.
        if let [head @ 0x10..0xf0, rest @ ..] = self.cursor.0
            && let mut rest = Cursor(rest)
            && let Some(bits) = rest.number_in_word()
            && let Some(value) = number(head & 0x0f, bits)
            && self.index_len > 0
        {
            (self.cursor, self.index) = (rest, self.index.checked_add((head >> 4).into())?);
            return Some((self.index, value));
        }
        let value;
        (*self, value) = self.clone().any_row()?;
        Some((self.index, value))
    }

    /// This takes and returns `self` by value, so that the caller's loop can keep it in registers.
    #[inline(never)]
    fn any_row(mut self) -> Option<(Self, Value<'static>)> {
        let cell = cell(&mut self.cursor)?;
        match cell.step {
            1..EXPLICIT if self.index_len > 0 => {
                self.index = self.index.checked_add(cell.step.into())?
            }
            EXPLICIT => {
                let (kept, digits) = cell.index_change;
                (self.index, self.index_len) =
                    change_index(self.index, self.index_len, kept, digits)?;
            }
            _ => return None,
        }
        Some((self, number(cell.kind, cell.bits)?))
    }
}

/// Keeps the first `kept` of an index's `len` base-128 digits, and appends `digits`. Returns `None`
/// unless the result is again a single arc.
fn change_index(index: u32, len: u64, kept: u64, digits: &[u8]) -> Option<(u32, u64)> {
    let (last, others) = digits.split_last()?;
    (*last < 0x80 && others.iter().all(|&digit| digit >= 0x80)).then_some(())?;
    let (new_len, dropped) = (kept + digits.len() as u64, len.checked_sub(kept)?);
    (new_len <= 5 && (kept == 0 || dropped > 0)).then_some(())?;
    let start = u64::from(index) >> (7 * dropped);
    let index = digits.iter().fold(start, |index, digit| index << 7 | u64::from(digit & 0x7f));
    Some((index.try_into().ok()?, new_len))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use cablewatch::{OidBuf, Snapshot, Value::*, oid, snapshot::SnapshotBuilder};
    use proptest::{
        collection::{btree_map, vec},
        prelude::*,
        sample::select,
    };

    use super::*;

    fn value() -> impl Strategy<Value = Value<'static>> {
        static NAME: OidBuf = oid!("1.3.6");
        let others = vec![
            OctetString(b"\x16\x19"),
            Oid(NAME.as_oid()),
            Opaque(b""),
            Null,
            Invalid,
            IpAddress([6, 6, 6, 6].into()),
            IpAddress(Ipv6Addr::from([6; 16]).into()),
            Float(0.1),
            Double(0.1),
        ];
        prop_oneof![
            9 => any::<i32>().prop_map(Integer),
            9 => any::<u32>().prop_map(Gauge32),
            1 => any::<u32>().prop_map(TimeTicks),
            1 => any::<u32>().prop_map(Counter32),
            1 => any::<u64>().prop_map(Counter64),
            3 => select(others),
        ]
    }

    fn index() -> impl Strategy<Value = Vec<u32>> {
        let arc = || prop_oneof![0..20u32, 120..300u32, 16_370..16_500u32, u32::MAX - 300..];
        prop_oneof![20 => vec(arc(), 1), 1 => vec(arc(), 0..3)]
    }

    proptest! {
        #[test]
        fn it_agrees_with_the_library(columns in vec(btree_map(index(), value(), 0..8), 0..6)) {
            let mut builder = SnapshotBuilder::new();
            for (rows, column) in columns.iter().zip(126..) {
                let root = oid!("1.3.9").join([column]).unwrap();
                let names = Vec::from_iter(rows.keys().map(|it| root.join(it.clone()).unwrap()));
                let cells = names.iter().map(OidBuf::as_oid).zip(rows.values().copied());
                builder.push_run(root.as_oid(), cells).unwrap();
            }
            let snapshot = builder.finish();

            prop_assert_eq!(runs(snapshot.as_bytes()).count(), columns.len());
            for (run, rows) in runs(snapshot.as_bytes()).zip(&columns) {
                let plain = rows.iter().take_while(|(index, it)| index.len() == 1 && it.as_integer().is_some());
                let mut read = run.number_rows();
                prop_assert!(std::iter::from_fn(|| read.next_row()).eq(plain.map(|(index, it)| (index[0], *it))));
            }

            let with_counters = snapshot.runs().filter(|run| run.values().any(|it| matches!(it.1, Counter32(_) | Counter64(_))));
            let mut out = Vec::new();
            let kept = counters(snapshot.as_bytes(), |_| false, &mut out).unwrap_or(&[VERSION]);
            let kept = Snapshot::from_bytes(kept)?.runs().filter(|run| !run.is_empty());
            prop_assert!(kept.eq(with_counters));
        }
    }
}
