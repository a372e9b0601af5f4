//! Device numbers of up to five sections, packed into a `u64`.

use std::{cmp::Ordering, fmt, str::FromStr};

pub(super) const SECTIONS: usize = 5;
pub(super) const WEIGHTS: [u64; SECTIONS] = [1, 1_000, 1_000_000, 1_000_000_000, 1_000_000_000_000];
const LIMIT: u64 = 1_000_000_000_000_000;

/// A device's number: one to five dot-separated sections of `0..=999`.
///
/// The first section is the least significant, so `1.2.3` packs to 3,002,001. Leading zeros and
/// trailing zero sections do not count. Ids sort as they read, first section first, which keeps
/// everything under `1.2` together; sort by [`PackedOid::get`] for numeric order.
///
/// ```
/// use cablewatch::PackedOid;
///
/// let id: PackedOid = "001.2.3.0".parse()?;
/// assert_eq!(id.get(), 3_002_001);
/// assert_eq!(id.text().as_str(), "1.2.3");
/// # Ok::<(), cablewatch::oid::PackedOidError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct PackedOid(u64);

impl PackedOid {
    /// The largest id, `999.999.999.999.999`.
    pub const MAX: Self = Self(LIMIT - 1);

    /// The id with this packed number, unless it is above [`MAX`](Self::MAX).
    #[inline]
    pub const fn new(packed: u64) -> Option<Self> {
        if packed < LIMIT { Some(Self(packed)) } else { None }
    }

    /// The id with these sections, if there are one to five and none is above 999.
    ///
    /// ```
    /// use cablewatch::PackedOid;
    ///
    /// const HEADEND: PackedOid = PackedOid::from_sections(&[12, 1, 7]).unwrap();
    /// assert_eq!(HEADEND.text(), "12.1.7");
    /// ```
    pub const fn from_sections(mut sections: &[u16]) -> Option<Self> {
        if sections.is_empty() || sections.len() > SECTIONS {
            return None;
        }
        let mut packed = 0;
        while let [earlier @ .., last] = sections {
            if *last > 999 {
                return None;
            }
            (packed, sections) = (packed * 1000 + *last as u64, earlier);
        }
        Some(Self(packed))
    }

    /// The packed number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// Parses dotted text. Nothing is allocated, even for an error.
    ///
    /// # Errors
    ///
    /// If a section is empty, holds anything but digits or is above 999, or there is a sixth.
    #[inline]
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Self, PackedOidError> {
        let text = text.as_ref();
        #[cfg(target_arch = "x86_64")]
        if let Some(packed) = super::ssse3::parse(text) {
            return Ok(Self(packed));
        }
        Self::parse_portable(text)
    }

    /// The parser for processors without SSSE3. It is public only so that the benchmark can time
    /// it.
    #[doc(hidden)]
    pub fn parse_portable(text: &[u8]) -> Result<Self, PackedOidError> {
        parse_usual(text).map_or_else(|| parse_any(text), Ok).map(Self)
    }

    #[inline(always)]
    pub(super) fn sections(self) -> [u32; SECTIONS] {
        let (low, high) = ((self.0 % WEIGHTS[3]) as u32, (self.0 / WEIGHTS[3]) as u32);
        [low % 1000, low / 1000 % 1000, low / 1_000_000, high % 1000, high / 1000]
    }
}

/// The fast path of the portable parser, which converts a whole section at a time. It handles valid
/// ids of at least four bytes whose sections have at most three digits. For anything else it
/// returns `None`, and [`parse_any`] decides.
#[inline(always)]
fn parse_usual(text: &[u8]) -> Option<u64> {
    let last_word = text.len().checked_sub(4)?;
    let (mut at, mut packed) = (0, 0);
    for weight in WEIGHTS {
        // Near the end, load the last four bytes and shift zeros in.
        let from = at.min(last_word);
        let word = u32::from_le_bytes(*text[from..].first_chunk()?);
        let word = (u64::from(word) >> (8 * (at - from))) as u32 ^ 0x3030_3030;
        // Sets the top bit of each byte that is not a digit. A carry can only affect later bytes,
        // and only the first non-digit matters.
        let others = (word | word.wrapping_add(0x7676_7676)) & 0x8080_8080;
        let width = others.trailing_zeros() / 8;
        if !(1..=3).contains(&width) {
            return None;
        }
        // Right-align the digits in three bytes; one multiplication then joins the first two.
        let digits = word << (32 - 8 * width) >> 8;
        let tens = (digits & 0xffff).wrapping_mul(0x0a01) >> 8 & 0xff;
        packed += u64::from(tens * 10 + (digits >> 16)) * weight;
        at += width as usize;
        match text.get(at) {
            Some(b'.') => at += 1,
            Some(_) => return None,
            None => return Some(packed),
        }
    }
    None
}

fn parse_any(text: &[u8]) -> Result<u64, PackedOidError> {
    let mut packed = 0;
    for (digits, section) in text.split(|&byte| byte == b'.').zip(1u8..) {
        let weight =
            WEIGHTS.get(usize::from(section) - 1).ok_or(PackedOidError::TooManySections)?;
        if digits.is_empty() {
            return Err(PackedOidError::Empty { section });
        }
        let mut number = 0;
        for &byte in digits {
            if !byte.is_ascii_digit() {
                return Err(PackedOidError::NotADigit { section, byte });
            }
            number = (number * 10 + u64::from(byte - b'0')).min(1000);
        }
        if number > 999 {
            return Err(PackedOidError::Above999 { section });
        }
        packed += number * weight;
    }
    Ok(packed)
}

impl Ord for PackedOid {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sections().cmp(&other.sections())
    }
}

impl PartialOrd for PackedOid {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl FromStr for PackedOid {
    type Err = PackedOidError;

    #[inline]
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text)
    }
}

impl TryFrom<u64> for PackedOid {
    type Error = PackedOidError;

    #[inline]
    fn try_from(packed: u64) -> Result<Self, Self::Error> {
        Self::new(packed).ok_or(PackedOidError::TooManySections)
    }
}

impl From<PackedOid> for u64 {
    fn from(id: PackedOid) -> Self {
        id.0
    }
}

impl fmt::Debug for PackedOid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PackedOid({self})")
    }
}

/// Why text or a number is not a [`PackedOid`]. Sections are counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PackedOidError {
    /// A section has no digits.
    #[error("section {section} is empty")]
    Empty {
        /// The number of the section.
        section: u8,
    },
    /// A section holds a sign, a blank or anything else but a digit.
    #[error("section {section} holds '{}', which is not a digit", byte.escape_ascii())]
    NotADigit {
        /// The number of the section.
        section: u8,
        /// The first byte that is not a digit.
        byte: u8,
    },
    /// A section's value is too large.
    #[error("section {section} is above 999")]
    Above999 {
        /// The number of the section.
        section: u8,
    },
    /// There is a sixth section; for a number, it is 10<sup>15</sup> or more.
    #[error("section 6 is one too many: a packed OID has at most 5")]
    TooManySections,
}

const _: () = assert!(size_of::<PackedOidError>() <= 4);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn the_fast_parser_never_disagrees(text in "[0-9]{0,4}([./:, \\x00é]?[0-9]{0,3}){0,6}") {
            if let Some(packed) = parse_usual(text.as_bytes()) {
                prop_assert_eq!(parse_any(text.as_bytes()), Ok(packed));
            }
        }

        #[test]
        fn the_fast_parser_takes_every_usual_id(text in "[0-9]{2,3}(\\.[0-9]{1,3}){1,4}") {
            prop_assert_eq!(parse_usual(text.as_bytes()), Some(parse_any(text.as_bytes())?));
        }
    }

    #[test]
    fn every_mix_of_section_widths_formats_and_parses_back() {
        const EDGES: [u64; 6] = [0, 9, 10, 99, 100, 999];
        for mix in 0..6usize.pow(5) {
            let sections = [0, 1, 2, 3, 4].map(|place| EDGES[mix / 6usize.pow(place) % 6]);
            let id = PackedOid(sections.iter().zip(WEIGHTS).map(|(it, weight)| it * weight).sum());
            let last = sections.iter().rposition(|&section| section != 0).unwrap_or(0);
            let expected = sections.map(|section| section.to_string())[..=last].join(".");
            assert_eq!(id.text().as_str(), expected);
            assert_eq!(PackedOid::parse(expected), Ok(id));
        }
    }

    /// Whether the SSSE3 parser accepts a text of digits and dots depends only on where the dots
    /// are, so this tries every placement.
    #[test]
    #[cfg(target_arch = "x86_64")]
    fn the_vector_parser_takes_exactly_the_usual_ids() {
        use crate::oid::ssse3;

        for len in 0..=20 {
            for dots in (0..1u32 << len).filter(|dots| dots.count_ones() <= 6) {
                let digit = |at: u32| b'0' + ((dots + 7 * at) % 10) as u8;
                let mut text: Vec<_> =
                    (0..len).map(|at| if dots >> at & 1 == 1 { b'.' } else { digit(at) }).collect();
                let usual = text.split(|&byte| byte == b'.').all(|it| it.len() <= 3);
                let expected = parse_any(&text).ok().filter(|_| usual);
                assert_eq!(ssse3::parse(&text), expected, "{}", text.escape_ascii());
                if expected.is_none() {
                    continue;
                }
                for at in 0..text.len() {
                    for bad_byte in [0, b' ', b'-', b'/', b':', 0xae, 0xb0, 0xb9, 0xff] {
                        let was = std::mem::replace(&mut text[at], bad_byte);
                        assert_eq!(ssse3::parse(&text), None, "{}", text.escape_ascii());
                        text[at] = was;
                    }
                }
            }
        }
    }
}
