//! Parsing a packed OID with the vector instructions that every x86-64 processor has.
//!
//! Finding all the dots at once lets the sections be read side by side, where a scalar parser cannot
//! start one before it has found the end of the last.

use std::arch::x86_64::*;

/// Parses a valid id of eight bytes or more whose sections have at most three digits each.
#[inline(always)]
#[expect(unsafe_code, reason = "the parse benchmark, in which the scalar form is slower")]
pub(super) fn parse(text: &[u8]) -> Option<u64> {
    // SAFETY: this module is only compiled where SSE2 is enabled, which is all that the call needs.
    unsafe { parse_with_sse2(text) }
}

#[inline]
#[target_feature(enable = "sse2")]
fn parse_with_sse2(text: &[u8]) -> Option<u64> {
    let len = text.len();
    if !(8..="999.999.999.999.999".len()).contains(&len) {
        return None;
    }
    // Three overlapping words cover the text without reading beyond it.
    let word = |at: usize| i64::from_le_bytes(bytes_at(text, at));
    let (middle, last) = (len.min(16) - 8, len - 8);
    let head = word(0);
    let (outer, inner) = (_mm_set_epi64x(word(last), head), _mm_set1_epi64x(word(middle)));
    let (outer_dots, inner_dots) = (dots(outer), dots(inner));
    let known = _mm_and_si128(
        _mm_or_si128(outer_dots, digits(outer)),
        _mm_or_si128(inner_dots, digits(inner)),
    );

    // Bit `n` says that a section ends before byte `n`.
    let (outer_dots, inner_dots) = (bits(outer_dots), bits(inner_dots));
    let mut ends =
        outer_dots & 0xff | (inner_dots & 0xff) << middle | (outer_dots >> 8 | 0x100) << last;
    let empty = ends & (ends << 1 | 1);
    let near_end = ends | ends >> 1;
    let none_too_long = near_end | near_end >> 2 == (2 << len) - 1;
    if bits(known) != 0xffff || empty != 0 || !none_too_long {
        return None;
    }

    // The four bytes before each end. Eight bytes hold at least two sections, and those lie in `head`.
    let mut next_end = || {
        let end = ends.trailing_zeros() as usize;
        ends &= ends.wrapping_sub(1);
        end
    };
    let in_head = |end: usize| (head.wrapping_shl(64u32.wrapping_sub(8 * end as u32)) >> 32) as i32;
    let in_text = |end: usize| match end.wrapping_sub(4) {
        at if at <= len - 4 => i32::from_le_bytes(bytes_at(text, at)),
        _ => 0,
    };
    let first = _mm_cvtsi32_si128(in_head(next_end()));
    let second = in_head(next_end());
    let later =
        _mm_setr_epi32(second, in_text(next_end()), in_text(next_end()), in_text(next_end()));
    if ends != 0 {
        return None;
    }

    // Eight 16-bit numbers, joined in pairs: 2nd and 3rd, 4th and 5th, and the first alone.
    let numbers = _mm_packs_epi32(numbers(later), numbers(first));
    let pairs = _mm_madd_epi16(numbers, _mm_set1_epi32(1000 << 16 | 1));
    let first = _mm_extract_epi16::<4>(numbers) as u64;
    let later = _mm_cvtsi128_si64(pairs) as u64;
    Some(first + (later & 0xffff_ffff) * 1_000 + (later >> 32) * 1_000_000_000)
}

#[inline(always)]
fn bytes_at<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(&text[at..at + N]);
    bytes
}

/// The number that ends each 32-bit lane, in up to three digits after a dot or zero bytes.
#[inline]
#[target_feature(enable = "sse2")]
fn numbers(lanes: __m128i) -> __m128i {
    // A dot is below '0', so it saturates to zero. A digit before a dot is the previous section's.
    let values = _mm_subs_epu8(lanes, _mm_set1_epi8(b'0' as i8));
    let values = _mm_andnot_si128(_mm_srli_epi32::<8>(dots(lanes)), values);
    let hundreds_and_ones =
        _mm_madd_epi16(_mm_srli_epi16::<8>(values), _mm_set1_epi32(1 << 16 | 100));
    let tens =
        _mm_madd_epi16(_mm_and_si128(values, _mm_set1_epi16(0xff)), _mm_set1_epi32(10 << 16));
    _mm_add_epi32(hundreds_and_ones, tens)
}

#[inline]
#[target_feature(enable = "sse2")]
fn dots(bytes: __m128i) -> __m128i {
    _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'.' as i8))
}

#[inline]
#[target_feature(enable = "sse2")]
fn digits(bytes: __m128i) -> __m128i {
    // The comparison is signed, so move '9' to the largest signed byte.
    let moved = _mm_add_epi8(bytes, _mm_set1_epi8(i8::MAX - b'9' as i8));
    _mm_cmpgt_epi8(moved, _mm_set1_epi8(i8::MAX - 10))
}

#[inline]
#[target_feature(enable = "sse2")]
fn bits(mask: __m128i) -> u32 {
    _mm_movemask_epi8(mask) as u32
}
