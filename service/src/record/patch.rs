//! Describes one byte string by its differences from a similar one, the reference.
//!
//! Both are split into tokens, each of which ends at a byte below 0x80, and the tokens are compared
//! in pairs. In a snapshot nearly every token is a cell's first byte or a LEB128 number, so a
//! counter that has grown a little takes only the bytes of its growth. Any other bytes are
//! described correctly too, if less briefly.

use integer_encoding::VarInt;

use super::codec::{Cursor, put_number};

/// An instruction is a number. Its low two bits are one of these, and the rest is its argument.
/// This one copies as many bytes from the reference as the argument says.
const COPY: u64 = 0;
/// Takes the reference's next number, and adds the zigzag-encoded argument to it.
const ADD: u64 = 1;
/// Copies one byte and then does as [`ADD`]. This is a cell whose value has changed.
const COPY_AND_ADD: u64 = 2;
/// Skips the reference's next token, and inserts the bytes that follow the instruction. The
/// argument is their number.
const REPLACE: u64 = 3;

/// A longer number is replaced instead of added to, so that every instruction fits 63 bits.
const MAX_NUMBER_LEN: usize = 8;

/// Appends the length of `bytes`, and the instructions that make them from `reference`.
pub(super) fn write(out: &mut Vec<u8>, mut reference: &[u8], bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    let (start, mut rest, mut unchanged) = (out.len(), bytes, 0);
    while !rest.is_empty() {
        let (old, new) = (take_token(&mut reference), take_token(&mut rest));
        if old == new {
            unchanged += new.len();
            continue;
        }
        let growth = number(new).zip(number(old)).map(|(new, old)| zigzag(new - old));
        match (std::mem::take(&mut unchanged), growth) {
            (1, Some(growth)) => put_instruction(out, COPY_AND_ADD, growth),
            (unchanged, growth) => {
                put_copy(out, unchanged);
                match growth {
                    Some(growth) => put_instruction(out, ADD, growth),
                    None => put_replace(out, new),
                }
            }
        }
    }
    put_copy(out, unchanged);
    if out.len() - start > bytes.len() {
        out.truncate(start);
        put_replace(out, bytes);
    }
}

/// Reads a patch, and replaces the contents of `out` with the bytes that it describes. Returns
/// `None` if the patch does not suit `reference`.
pub(super) fn read(patch: &mut Cursor<'_>, reference: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (len, mut reference) = (usize::try_from(patch.number()?).ok()?, Cursor(reference));
    out.clear();
    while out.len() < len {
        let instruction = patch.number()?;
        let (kind, argument) = (instruction & 3, instruction >> 2);
        match kind {
            COPY => out.extend_from_slice(reference.0.split_off(..argument.try_into().ok()?)?),
            REPLACE => {
                take_token(&mut reference.0);
                out.extend_from_slice(patch.0.split_off(..argument.try_into().ok()?)?);
            }
            _ => {
                if kind == COPY_AND_ADD {
                    out.push(*reference.0.split_off_first()?);
                }
                put_number(out, reference.number()?.checked_add_signed(unzigzag(argument))?);
            }
        }
    }
    (out.len() == len).then_some(())
}

fn take_token<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let len = bytes.iter().position(|&byte| byte < 0x80).map_or(bytes.len(), |last| last + 1);
    bytes.split_off(..len).unwrap_or_default()
}

/// The token's number, if writing that number again gives the same bytes.
fn number(token: &[u8]) -> Option<i64> {
    let (number, _) = u64::decode_var(token).filter(|_| token.len() <= MAX_NUMBER_LEN)?;
    (number.required_space() == token.len()).then_some(number as i64)
}

pub(super) fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

pub(super) fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

fn put_instruction(out: &mut Vec<u8>, kind: u64, argument: u64) {
    put_number(out, argument << 2 | kind);
}

fn put_copy(out: &mut Vec<u8>, len: usize) {
    if len > 0 {
        put_instruction(out, COPY, len as u64);
    }
}

fn put_replace(out: &mut Vec<u8>, bytes: &[u8]) {
    put_instruction(out, REPLACE, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;

    fn patch(reference: &[u8], bytes: &[u8]) -> Vec<u8> {
        let mut patch = Vec::new();
        write(&mut patch, reference, bytes);
        patch
    }

    #[test]
    fn a_changed_cell_takes_the_bytes_of_its_change() {
        let old = [9, 9, 9, 0xff, 0xff, 0x03, 0x16, 0x85, 0x01, 0x16, 7];
        let new = [9, 9, 9, 0x81, 0x80, 0x04, 0x16, 0x84, 0x01, 0x16, 7];
        // The length, copy 3, add 2, copy 1 and add -1, copy 2.
        assert_eq!(patch(&old, &new), [11, 3 << 2, 4 << 2 | 1, 1 << 2 | 2, 2 << 2]);
    }

    /// Few different bytes make equal tokens, padded numbers and long numbers all likely.
    fn bytes() -> impl Strategy<Value = Vec<u8>> {
        vec(select(&[0, 1, 0x16, 0x7f, 0x80, 0x81, 0xff, 0xff][..]), 0..60)
    }

    proptest! {
        #[test]
        fn any_bytes_are_restored_from_any_reference(
            [start, old, new, end] in [bytes(), bytes(), bytes(), bytes()],
        ) {
            let [reference, bytes] = [old, new].map(|it| [&start[..], &it, &end].concat());
            let (patch, mut restored) = (patch(&reference, &bytes), Vec::new());
            let mut cursor = Cursor(&patch);
            prop_assert_eq!(read(&mut cursor, &reference, &mut restored), Some(()));
            prop_assert_eq!((&restored, cursor.0), (&bytes, &[][..]));
            prop_assert!(patch.len() <= bytes.len() + 4);
        }
    }
}
