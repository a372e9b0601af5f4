//! Unsigned LEB128, and the zigzag mapping that keeps small negative numbers short.

const MORE: u64 = 0x8080_8080_8080_8080;

/// Maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ...
#[inline]
pub(super) fn zigzag(number: i32) -> u32 {
    ((number << 1) ^ (number >> 31)) as u32
}

/// The inverse of [`zigzag`].
#[inline]
pub(super) fn unzigzag(number: u32) -> i32 {
    (number >> 1) as i32 ^ -((number & 1) as i32)
}

/// Appends `number`, seven bits to a byte, the low bits first.
#[inline(always)]
pub(super) fn write(out: &mut Vec<u8>, mut number: u64) {
    // Lengths and counts nearly always fit one byte, so this branch is cheaper than the word-sized
    // path below.
    if number < 0x80 {
        return out.push(number as u8);
    }
    while number >> 56 != 0 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    // Spread the bits over a word and store all of it: no branch depends on the length.
    let later_bytes = ((number | 1).ilog2() * 37) >> 8; // the same as dividing by 7, up to 55
    let mut word = (number & 0x0fff_ffff) | (number >> 28 << 32);
    word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
    word = (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1;
    word |= MORE & !(u64::MAX << (8 * later_bytes));
    let end = out.len() + later_bytes as usize + 1;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
}

/// Reads one number off the front of `bytes`, unless they end first or it exceeds 64 bits.
#[inline(always)]
pub(super) fn read(bytes: &mut &[u8]) -> Option<u64> {
    // A separate branch for one-byte numbers. When it is predicted, the CPU can start the next read
    // before this byte has been loaded.
    if let [byte @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some((*byte).into());
    }
    let word = bytes.first_chunk().map_or(MORE, |&word| u64::from_le_bytes(word));
    let last_bytes = !word & MORE;
    if last_bytes == 0 {
        let (number, len) = read_bytewise(bytes)?;
        *bytes = &bytes[len..];
        return Some(number);
    }
    *bytes = &bytes[last_bytes.trailing_zeros() as usize / 8 + 1..];
    let mut word = word & (last_bytes ^ (last_bytes - 1));
    word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
    Some((word & 0x0fff_ffff) | (word >> 32 << 28))
}

fn read_bytewise(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0u128;
    for (place, &byte) in bytes.iter().take(10).enumerate() {
        number |= u128::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 {
            return Some((number.try_into().ok()?, place + 1));
        }
    }
    None
}
