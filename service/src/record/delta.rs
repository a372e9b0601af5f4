//! Stores a history point as its differences from an earlier record of the same device, the
//! keyframe. `docs/development/formats.md` describes the format.
//!
//! A delta never refers to another delta. Reading a point therefore needs at most two rows, and
//! damage to a delta costs no other point.

use super::{
    Moment, Record, Section,
    codec::{self, Cursor, put_bytes, put_number, put_optional},
    patch::{self, unzigzag, zigzag},
    raw,
    section::Predecessor,
};
use crate::support::time;

/// A delta's first byte. A record begins with its version, which is 1.
const MARK: u8 = 2;

/// A stored delta, of which only the header has been read.
#[derive(Clone, Copy, Debug)]
pub struct Delta<'a> {
    /// The id of the history slice that holds the keyframe.
    pub keyframe: u64,
    /// The [size](Record::size) of the restored record.
    pub size: usize,
    checksum: [u8; 4],
    sections: &'a [u8],
}

impl<'a> Delta<'a> {
    /// Returns `None` if the bytes are not a delta.
    pub fn open(stored: &'a [u8]) -> Option<Self> {
        let mut cursor = Cursor(stored.strip_prefix(&[MARK])?);
        let (keyframe, size) = (cursor.number()?, u32::try_from(cursor.number()?).ok()? as usize);
        let (&checksum, sections) = cursor.0.split_first_chunk()?;
        Some(Self { keyframe, size, checksum, sections })
    }
}

/// Writes and reads deltas. Reuse one, since it keeps its buffers.
#[derive(Debug, Default)]
pub struct DeltaCodec {
    delta: Vec<u8>,
    snapshot: Vec<u8>,
    earlier: Vec<u8>,
    counters: Vec<u8>,
}

impl DeltaCodec {
    /// Returns the delta that makes `record` from `keyframe`, which lies in the slice with this id.
    /// Both are stored records. Returns `None` if either is damaged, or if the delta is no shorter
    /// than the record.
    pub fn encode(&mut self, slice: u64, keyframe: &[u8], record: &[u8]) -> Option<&[u8]> {
        let (keyframe, sections) = (codec::open(keyframe)?.1, codec::open(record)?.1);
        let out = &mut self.delta;
        out.clear();
        out.push(MARK);
        put_number(out, slice);
        put_number(out, sections.len() as u64);
        out.extend(codec::checksum(sections));

        let (mut olds, mut last) = (codec::sections(keyframe), LastMoment::of(keyframe));
        for section in codec::sections(sections) {
            let skipped = olds.clone().take(MAX_SKIPPED).position(|old| old.name == section.name);
            put_optional(out, skipped.map(|it| it as u64));
            let old = skipped.and_then(|skipped| olds.nth(skipped));
            if old.is_none() {
                put_bytes(out, section.name.as_bytes());
            }
            put_optional(out, section.period.map(|period| time::millis(period) as u64));
            last.write(out, section.moment);
            patch::write(out, old.map_or(&[], |old| old.snapshot), section.snapshot);
            out.push(section.predecessor.is_some().into());
            if let Some(before) = section.predecessor {
                last.write(out, before.moment);
                // The earlier counters are only one poll older than the section's own, and so much
                // nearer to those than to the keyframe's.
                patch::write(out, counters(section.snapshot, &mut self.counters), before.counters);
            }
        }
        (out.len() < record.len()).then_some(out)
    }

    /// Restores a record. It is damaged if the delta or the keyframe is.
    pub fn decode(&mut self, delta: Delta<'_>, keyframe: &Record) -> Record {
        let sections = keyframe.encoded_sections().and_then(|it| self.restore(delta, it));
        sections.map_or(Record::DAMAGED, Record::from_sections)
    }

    fn restore(&mut self, delta: Delta<'_>, keyframe: &[u8]) -> Option<Vec<u8>> {
        // The size is not verified yet, so it must not decide alone how much is allocated.
        let mut out = Vec::with_capacity(delta.size.min(2 * keyframe.len()));
        let (mut olds, mut last) = (codec::sections(keyframe), LastMoment::of(keyframe));
        let mut cursor = Cursor(delta.sections);
        while !cursor.0.is_empty() && out.len() <= delta.size {
            let (name, reference) = match cursor.optional()? {
                Some(skipped) => {
                    olds.nth(skipped.try_into().ok()?).map(|it| (it.name, it.snapshot))?
                }
                None => (str::from_utf8(cursor.bytes()?).ok()?, &[][..]),
            };
            let period = cursor.optional()?.map(|millis| time::duration(millis as i64));
            let moment = last.read(&mut cursor)?;
            patch::read(&mut cursor, reference, &mut self.snapshot)?;
            let (snapshot, mut predecessor) = (&self.snapshot[..], None);
            if cursor.number()? != 0 {
                let moment = last.read(&mut cursor)?;
                patch::read(
                    &mut cursor,
                    counters(snapshot, &mut self.counters),
                    &mut self.earlier,
                )?;
                predecessor = Some(Predecessor { moment, counters: &self.earlier });
            }
            codec::put_section(&mut out, &Section { name, period, moment, snapshot, predecessor });
        }
        (out.len() == delta.size && codec::checksum(&out) == delta.checksum).then_some(out)
    }
}

/// How far ahead in the keyframe a section is looked for. Sections keep their order unless the
/// profile changes, and the limit keeps the search linear even then.
const MAX_SKIPPED: usize = 64;

fn counters<'b>(snapshot: &[u8], buffer: &'b mut Vec<u8>) -> &'b [u8] {
    raw::counters(snapshot, |_| false, buffer).unwrap_or_default()
}

/// The time and the uptime that were last written or read. Each moment is stored as its difference
/// from these, which is zero for sections of the same poll. A missing uptime counts as -1.
#[derive(Default)]
struct LastMoment([i64; 2]);

impl LastMoment {
    /// Starts from the keyframe's first section.
    fn of(keyframe: &[u8]) -> Self {
        codec::sections(keyframe).next().map_or_else(Self::default, |it| Self::from(it.moment))
    }

    fn write(&mut self, out: &mut Vec<u8>, moment: Moment) {
        let before = std::mem::replace(self, moment.into());
        for (new, old) in self.0.into_iter().zip(before.0) {
            put_number(out, zigzag(new - old));
        }
    }

    fn read(&mut self, cursor: &mut Cursor<'_>) -> Option<Moment> {
        for number in &mut self.0 {
            *number = number.checked_add(unzigzag(cursor.number()?))?;
        }
        let [at, uptime] = self.0;
        Some(Moment { at: codec::timestamp(at.try_into().ok()?), uptime: uptime.try_into().ok() })
    }
}

impl From<Moment> for LastMoment {
    fn from(moment: Moment) -> Self {
        Self([moment.at.as_millis(), moment.uptime.map_or(-1, i64::from)])
    }
}
