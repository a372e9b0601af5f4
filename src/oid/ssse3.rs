//! Parsing a packed OID with SSSE3's byte shuffle.
//!
//! A usual id has one to five sections of one to three digits each. That allows 363 combinations of
//! section widths, called *shapes* here. The length of the text and the positions of its dots
//! identify the shape. A table built at compile time gives, for each shape, the shuffle that moves
//! each section's digits into its own SIMD lane. All lanes are then converted together. No branch
//! depends on the length of a valid id.

use std::{arch::x86_64::*, hint::select_unpredictable};

const LONGEST: usize = "999.999.999.999.999".len();
const SHAPE_COUNT: usize = 3 + 9 + 27 + 81 + 243;

/// Found by a random search, so that no two shapes share a slot. [`Table::build`] checks that.
const HASH_MULTIPLIER: u32 = 0xda13_82fc;
const HASH_BITS: u32 = 12;

static TABLE: Table = Table::build();

/// Parses a usual id. It returns `None` for any other text, and on a processor without SSSE3.
#[inline(always)]
#[expect(unsafe_code, reason = "the parse benchmark, in which the portable parser is slower")]
pub(super) fn parse(text: &[u8]) -> Option<u64> {
    if !is_x86_feature_detected!("ssse3") {
        return None;
    }
    // SAFETY: the function needs only SSSE3, which this processor has just reported.
    unsafe { parse_with_ssse3(text) }
}

#[inline]
#[target_feature(enable = "ssse3")]
fn parse_with_ssse3(text: &[u8]) -> Option<u64> {
    let len = text.len();
    if !(1..=LONGEST).contains(&len) {
        return None;
    }
    let [a, b, c, d, last] = load(text);
    let (head, tail) = (_mm_setr_epi32(a, b, c, d), _mm_set1_epi32(last));

    let dots = |bytes| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'.' as i8));
    let (head_dots, tail_dots) = (dots(head), dots(tail));
    let key = key(len, _mm_movemask_epi8(head_dots) as u32, _mm_movemask_epi8(tail_dots) as u32);
    let shape = TABLE.shapes.get(usize::from(TABLE.slots[slot(key)]))?;

    // A digit becomes its value, a dot becomes 0, and any other byte becomes more than 9.
    let values =
        |bytes, dots| _mm_andnot_si128(dots, _mm_sub_epi8(bytes, _mm_set1_epi8(b'0' as i8)));
    let (head, tail) = (values(head, head_dots), values(tail, tail_dots));
    // This sets the top bit of each byte that is above 9.
    let above_nine = _mm_adds_epu8(_mm_max_epu8(head, tail), _mm_set1_epi8(0x7f - 9));
    if shape.key != key || _mm_movemask_epi8(above_nine) != 0 {
        return None;
    }

    // Each section gets four bytes: one that is unused, then its hundreds, tens and ones.
    let shuffle = _mm_set_epi64x((shape.shuffle >> 64) as i64, shape.shuffle as i64);
    let first_four = _mm_shuffle_epi8(head, shuffle);
    let fifth = _mm_and_si128(tail, _mm_cvtsi32_si128(shape.fifth_mask as i32));
    let weighted =
        |digits| _mm_maddubs_epi16(digits, _mm_set1_epi32(i32::from_le_bytes([0, 100, 10, 1])));
    let sections = _mm_hadd_epi16(weighted(first_four), weighted(fifth));
    // Three 32-bit numbers: the first two sections, the next two, and the fifth.
    let pairs = _mm_madd_epi16(sections, _mm_set1_epi32(1000 << 16 | 1));
    let (low, high) = (_mm_cvtsi128_si64(pairs) as u64, _mm_extract_epi16::<4>(pairs) as u64);
    Some((low & 0xffff_ffff) + (low >> 32) * 1_000_000 + high * 1_000_000_000_000)
}

/// Loads a text of 1 to 20 bytes as five 32-bit words. The words overlap where necessary, so that
/// no load reads past the end. The first four words are called the *head*, and the last the *tail*.
#[inline(always)]
fn load(text: &[u8]) -> [i32; 5] {
    // A text of fewer than four bytes is extended to four by repeating its bytes.
    let len = text.len();
    let stretched = [text[0], text[len / 2], text[len - 1], text[len - 1]];
    let text = select_unpredictable(len < 4, &stretched[..], text);
    let Some(last) = text.len().checked_sub(4) else { return [0; 5] };
    let word =
        |at: usize| text[at.min(last)..].first_chunk().map_or(0, |&it| i32::from_le_bytes(it));
    [word(0), word(4), word(8), word(12), word(last)]
}

/// The index of the text byte that [`load`] puts at byte `place` (0 to 19) of its result, for a
/// text of `len` bytes.
const fn loaded_from(len: usize, place: usize) -> usize {
    let (word_start, offset) = (place / 4 * 4, place % 4);
    match len {
        ..4 => [0, len / 2, len - 1, len - 1][offset],
        _ if word_start + 4 > len => len - 4 + offset,
        _ => place,
    }
}

/// The hash key of a shape: the length of the text, and one bit for each byte of the head and tail,
/// set if that byte is a dot.
#[inline(always)]
const fn key(len: usize, head_dots: u32, tail_dots: u32) -> u32 {
    head_dots | (tail_dots & 0xf) << 16 | (len as u32) << 20
}

#[inline(always)]
const fn slot(key: u32) -> usize {
    (key.wrapping_mul(HASH_MULTIPLIER) >> (32 - HASH_BITS)) as usize
}

/// A perfect hash table of the shapes.
struct Table {
    /// Indexes into `shapes`. An unused slot holds one that is out of range.
    slots: [u16; 1 << HASH_BITS],
    shapes: [Shape; SHAPE_COUNT],
}

#[derive(Clone, Copy)]
struct Shape {
    /// The shuffle mask for the first four sections. Each byte is an index into the head, or 0x80
    /// to produce a zero.
    shuffle: u128,
    /// The bytes of the tail that are the fifth section's digits.
    fifth_mask: u32,
    key: u32,
}

impl Table {
    const fn build() -> Self {
        let unset = Shape { shuffle: 0, fifth_mask: 0, key: 0 };
        let mut table = Self { slots: [u16::MAX; _], shapes: [unset; _] };
        let mut index = 0;
        while index < SHAPE_COUNT {
            let shape = Shape::numbered(index + 1);
            assert!(table.slots[slot(shape.key)] == u16::MAX, "two shapes share a slot");
            table.slots[slot(shape.key)] = index as u16;
            table.shapes[index] = shape;
            index += 1;
        }
        table
    }
}

impl Shape {
    /// Builds shape number `number`. The digits of `number` in bijective base 3 (digits 1 to 3) are
    /// the widths of the sections.
    const fn numbered(mut number: usize) -> Self {
        // Where each section starts in the text, and where its dot or the text's end is.
        let (mut starts, mut ends, mut sections, mut len) = ([0; 5], [0; 5], 0, 0);
        let mut is_dot = [false; LONGEST];
        while number > 0 {
            if sections > 0 {
                is_dot[len] = true;
                len += 1;
            }
            starts[sections] = len;
            len += (number - 1) % 3 + 1;
            ends[sections] = len;
            (number, sections) = ((number - 1) / 3, sections + 1);
        }

        let (mut dots, mut shuffle, mut fifth_mask, mut place) = (0, [0x80; 16], 0, 0);
        while place < 20 {
            let at = loaded_from(len, place);
            dots |= (is_dot[at] as u32) << place;
            let mut section = 0;
            while section < sections {
                if starts[section] <= at && at < ends[section] {
                    match (section, place) {
                        (..4, ..16) => {
                            shuffle[4 * section + 4 - (ends[section] - at)] = place as u8
                        }
                        (4, 16..) => fifth_mask |= 0xff << (8 * (place - 16)),
                        _ => {}
                    }
                }
                section += 1;
            }
            place += 1;
        }
        let key = key(len, dots & 0xffff, dots >> 16);
        Self { shuffle: u128::from_le_bytes(shuffle), fifth_mask, key }
    }
}
