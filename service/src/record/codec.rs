//! Encodes and decodes a stored record. `docs/development/formats.md` describes the format.

use std::num::NonZeroU64;

use integer_encoding::VarInt;
use xxhash_rust::xxh3::xxh3_64;

use super::{Moment, Section, section::Predecessor};
use crate::support::time::{self, Timestamp};

const VERSION: u8 = 1;
/// The length of a record's prefix: the version (1 byte), the body's length (4) and its checksum
/// (4).
const PREFIX: usize = 9;

/// What a record holds besides its sections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub collected_at: Option<Timestamp>,
    /// The start of the latest history slice for which this device's point was written or skipped.
    pub slice: Option<Timestamp>,
}

/// Verifies a stored record's version and checksum, and returns its header and its encoded
/// sections. Returns `None` if the record is damaged.
pub fn open(stored: &[u8]) -> Option<(Header, &[u8])> {
    let (&[VERSION, l0, l1, l2, l3, s0, s1, s2, s3], rest) = stored.split_first_chunk()? else {
        return None;
    };
    let mut body = Cursor(rest.get(..u32::from_le_bytes([l0, l1, l2, l3]) as usize)?);
    (checksum(body.0) == [s0, s1, s2, s3]).then_some(())?;
    let mut time = || Some(body.optional()?.map(timestamp));
    Some((Header { collected_at: time()?, slice: time()? }, body.0))
}

pub fn sections(bytes: &[u8]) -> Sections<'_> {
    Sections(Cursor(bytes))
}

/// An iterator over encoded sections.
#[derive(Clone)]
pub struct Sections<'a>(Cursor<'a>);

impl Sections<'_> {
    /// How many bytes are left.
    pub fn unread(&self) -> usize {
        self.0.0.len()
    }
}

impl<'a> Iterator for Sections<'a> {
    type Item = Section<'a>;

    fn next(&mut self) -> Option<Section<'a>> {
        self.0.section()
    }
}

/// Replaces the contents of `out` with a complete record. `sections` is the output of
/// [`put_section`].
pub fn seal(out: &mut Vec<u8>, header: Header, sections: &[u8]) {
    out.clear();
    out.resize(PREFIX, VERSION);
    put_optional(out, header.collected_at.map(|at| at.as_millis() as u64));
    put_optional(out, header.slice.map(|at| at.as_millis() as u64));
    out.extend_from_slice(sections);
    let (prefix, body) = out.split_at_mut(PREFIX);
    prefix[1..5].copy_from_slice(&(body.len() as u32).to_le_bytes());
    prefix[5..].copy_from_slice(&checksum(body));
}

/// Pads a record to the length of the one that it replaces, if that wastes little space. SQLite
/// overwrites a row in place when its length is unchanged, and does not have to rearrange the page.
/// Otherwise the record gets a small margin to grow into.
pub fn pad(record: &mut Vec<u8>, replaced_len: usize) {
    let len = record.len();
    let fits = (len..=len + len / 8 + 32).contains(&replaced_len);
    record.resize(if fits { replaced_len } else { len + len / 64 }, 0);
}

pub fn put_section(out: &mut Vec<u8>, section: &Section<'_>) {
    put_bytes(out, section.name.as_bytes());
    put_optional(out, section.period.map(|period| time::millis(period) as u64));
    put_moment(out, section.moment);
    put_bytes(out, section.snapshot);
    put_bytes(out, section.predecessor.map_or(&[], |before| before.counters));
    if let Some(before) = section.predecessor {
        put_moment(out, before.moment);
    }
}

pub(super) fn checksum(body: &[u8]) -> [u8; 4] {
    (xxh3_64(body) as u32).to_le_bytes()
}

pub(super) fn timestamp(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis as i64)
}

#[inline]
pub(super) fn put_number(out: &mut Vec<u8>, number: u64) {
    if number < 0x80 {
        return out.push(number as u8);
    }
    let start = out.len();
    out.extend_from_slice(&[0; 10]);
    let len = number.encode_var(&mut out[start..]);
    out.truncate(start + len);
}

pub(super) fn put_optional(out: &mut Vec<u8>, number: Option<u64>) {
    put_number(out, number.map_or(0, |number| number + 1));
}

pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

fn put_moment(out: &mut Vec<u8>, moment: Moment) {
    put_number(out, moment.at.as_millis() as u64);
    put_optional(out, moment.uptime.map(u64::from));
}

#[derive(Clone)]
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn section(&mut self) -> Option<Section<'a>> {
        Some(Section {
            name: str::from_utf8(self.bytes()?).ok()?,
            period: self.optional()?.map(|millis| time::duration(millis as i64)),
            moment: self.moment()?,
            snapshot: self.bytes()?,
            predecessor: match self.bytes()? {
                [] => None,
                counters => Some(Predecessor { counters, moment: self.moment()? }),
            },
        })
    }

    #[inline(always)]
    fn moment(&mut self) -> Option<Moment> {
        let at = timestamp(self.number()?);
        Some(Moment { at, uptime: self.optional()?.and_then(|ticks| ticks.try_into().ok()) })
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?.try_into().ok()?;
        self.0.split_off(..len)
    }

    #[inline(always)]
    pub(super) fn optional(&mut self) -> Option<Option<u64>> {
        Some(self.number()?.checked_sub(1))
    }

    /// Reads unsigned LEB128 of at most 63 bits, so that every time fits an `i64`.
    #[inline(always)]
    pub(super) fn number(&mut self) -> Option<u64> {
        self.wide_number().filter(|number| number >> 63 == 0)
    }

    /// Like [`number`](Self::number), with all 64 bits.
    #[inline(always)]
    pub(super) fn wide_number(&mut self) -> Option<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Some((*byte).into());
        }
        self.number_in_word().or_else(|| {
            let (number, len) = u64::decode_var(self.0)?;
            self.0 = &self.0[len..];
            Some(number)
        })
    }

    /// Reads a number that ends within the next eight bytes, without a branch on its length. The
    /// lengths of signal levels vary at random, so such a branch would often be mispredicted.
    #[inline(always)]
    pub(super) fn number_in_word(&mut self) -> Option<u64> {
        let word = u64::from_le_bytes(*self.0.first_chunk()?);
        let ends = NonZeroU64::new(!word & 0x8080_8080_8080_8080)?;
        self.0 = &self.0[ends.trailing_zeros() as usize / 8 + 1..];
        let mut word = word & (ends.get() ^ (ends.get() - 1));
        word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
        word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
        Some((word & 0x0fff_ffff) | (word >> 32 << 28))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let moment = Moment { at: Timestamp::MAX, uptime: Some(u32::MAX) };
        let predecessor = Some(Predecessor { moment, counters: &[1] });
        let section = Section { name: "a", period: None, moment, snapshot: &[1], predecessor };
        let (mut sections, mut record) = (Vec::new(), Vec::new());
        put_section(&mut sections, &section);
        seal(&mut record, Header::default(), &sections);
        record
    }

    #[test]
    fn every_changed_bit_and_every_cut_is_noticed() {
        let record = sample();
        let section = sections(open(&record).unwrap().1).next().unwrap();
        assert_eq!(section.moment, Moment { at: Timestamp::MAX, uptime: Some(u32::MAX) });
        for bit in 0..record.len() * 8 {
            let mut changed = record.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(open(&changed), None, "bit {bit}");
            assert_eq!(open(&record[..bit / 8]), None);
        }
    }

    #[test]
    fn numbers_are_leb128_of_at_most_63_bits() {
        let longest = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
        let cases: [(u64, &[u8]); 4] =
            [(0, &[0]), (127, &[0x7f]), (300, &[0xac, 2]), (u64::MAX >> 1, &longest)];
        for (number, bytes) in cases {
            let mut out = Vec::new();
            put_number(&mut out, number);
            assert_eq!((&out[..], Cursor(bytes).number()), (bytes, Some(number)));
            assert_eq!(Cursor(&bytes[..bytes.len() - 1]).number(), None);
        }
        let mut too_long = Vec::new();
        put_number(&mut too_long, 1 << 63);
        assert_eq!(Cursor(&too_long).number(), None);
    }

    #[test]
    fn padding_keeps_a_length_that_is_near_and_changes_no_content() {
        let (record, mut near, mut far) = (sample(), sample(), sample());
        pad(&mut near, record.len() + 20);
        pad(&mut far, 1000);
        assert_eq!((near.len(), far.len()), (record.len() + 20, record.len()));
        assert_eq!(open(&near), open(&record));
    }
}
