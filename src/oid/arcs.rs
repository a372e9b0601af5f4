//! Arcs in BER's base 128 (X.690 section 8.19): reading, writing, checking and ordering them.

use std::{cmp::Ordering, iter::FusedIterator};

use super::{MAX_ARCS, OidError};

/// Set in every byte of an arc but its last.
const MORE: u8 = 0x80;

/// An iterator over the arcs of an [`Oid`](super::Oid).
#[derive(Clone, Debug)]
#[must_use = "an iterator does nothing until it is consumed"]
pub struct Arcs<'a> {
    ber: &'a [u8],
    position: Position,
}

#[derive(Clone, Copy, Debug)]
enum Position {
    /// At the start. BER encodes the first two arcs as one number, `40 * first + second`.
    First,
    Second(u32),
    Later,
}

impl<'a> Arcs<'a> {
    pub(super) fn of_name(ber: &'a [u8]) -> Self {
        Self { ber, position: Position::First }
    }

    /// Iterates over a suffix of a validated OID. `ber` must start at an arc boundary.
    pub(crate) fn of_tail(ber: &'a [u8]) -> Self {
        Self { ber, position: Position::Later }
    }

    #[inline]
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        loop {
            let byte = *self.ber.split_off_first()?;
            number = number << 7 | u64::from(byte & !MORE);
            if byte & MORE == 0 {
                return Some(number);
            }
        }
    }
}

impl Iterator for Arcs<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        match self.position {
            Position::Later => self.number().map(|arc| arc as u32),
            Position::First => {
                let both = self.number()?;
                let first = (both / 40).min(2);
                self.position = Position::Second((both - 40 * first) as u32);
                Some(first as u32)
            }
            Position::Second(arc) => {
                self.position = Position::Later;
                Some(arc)
            }
        }
    }
}

impl FusedIterator for Arcs<'_> {}

/// Appends one base-128 number in its shortest encoding.
#[inline]
pub(crate) fn push_arc(ber: &mut impl Extend<u8>, number: u64) {
    let later_bytes = (number | 1).ilog2() / 7;
    ber.extend((0..=later_bytes).rev().map(|place| {
        let bits = (number >> (7 * place)) as u8 & !MORE;
        if place == 0 { bits } else { bits | MORE }
    }));
}

/// Compares two encoded OIDs, or two suffixes that follow the same prefix, in OID order. Both must
/// be in their shortest encoding.
///
/// Byte order alone is wrong where arcs differ in length: 16383 is `ff 7f` and 16384 is `81 80 00`.
#[inline]
pub(crate) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let same = 8 * words.take_while(|(a, b)| a == b).count();
    let same = same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count();
    let key = |ber: &[u8]| {
        let first = *ber.first()?;
        Some((ber.iter().take_while(|&&byte| byte & MORE != 0).count(), first))
    };
    key(&a[same..]).cmp(&key(&b[same..]))
}

/// The same as `a == b`, but avoids a call to `memcmp` for the short lengths that OIDs usually
/// have.
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            ..8 => a.iter().zip(b).all(|(a, b)| a == b),
            8..=16 => {
                a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
            }
            _ => a == b,
        }
}

/// A fast validity check that tests eight bytes at a time. `true` means that `ber` is a valid OID
/// in its shortest encoding.
///
/// `false` is not conclusive: it is also returned for valid OIDs that are very short, very long, or
/// have an arc of 2^28 or more. [`check`] then validates them byte by byte.
#[inline(always)]
pub(super) fn is_plain(ber: &[u8]) -> bool {
    const TOP: u64 = u64::from_ne_bytes([MORE; 8]);
    let Some(last) = ber.len().checked_sub(8) else { return false };
    #[inline(always)]
    fn suspect_bits_at(ber: &[u8], at: usize) -> u64 {
        let word = ber[at..].first_chunk().map_or(TOP, |&word| u64::from_le_bytes(word));
        let more = word & TOP;
        let two_in_a_row = more & more << 8;
        let maybe_padding = more & !((word & !TOP) + !TOP);
        maybe_padding | (two_in_a_row & two_in_a_row << 16)
    }
    // An arc may be too large if four bytes in a row have the continuation bit. The eight-byte
    // windows start at most five bytes apart, so any four consecutive bytes lie within one window.
    let suspect_bits = match last {
        0..=10 => {
            suspect_bits_at(ber, 0) | suspect_bits_at(ber, last / 2) | suspect_bits_at(ber, last)
        }
        11..=100 => (0..last)
            .step_by(5)
            .fold(suspect_bits_at(ber, last), |all, at| all | suspect_bits_at(ber, at)),
        _ => return false,
    };
    suspect_bits == 0 && ber[last + 7] & MORE == 0
}

/// What [`check`] found in a valid name.
pub(super) struct Checked {
    pub(super) padded: bool,
}

pub(super) fn check(ber: &[u8]) -> Result<Checked, OidError> {
    let (mut arc, mut number, mut padded) = (2, 0, false);
    let mut largest = u64::from(u32::MAX) + 80;
    for &byte in ber {
        if usize::from(arc) > MAX_ARCS {
            return Err(OidError::TooManyArcs);
        }
        padded |= number == 0 && byte == MORE;
        number = number << 7 | u64::from(byte & !MORE);
        if number > largest {
            return Err(OidError::ArcTooLarge { arc });
        }
        if byte & MORE == 0 {
            (arc, number, largest) = (arc + 1, 0, u32::MAX.into());
        }
    }
    match ber.last() {
        None => Err(OidError::TooFewArcs),
        Some(byte) if byte & MORE != 0 => Err(OidError::Unterminated),
        Some(_) => Ok(Checked { padded }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn a_plain_name_passes_the_full_check(
            ber in vec(select(&[0, 1, 1, 2, 0x7f, 0x7f, 0x80, 0x81, 0x90, 0x91, 0xff, 0xff]), 0..30),
        ) {
            prop_assert!(!is_plain(&ber) || !check(&ber)?.padded);
        }
    }
}
