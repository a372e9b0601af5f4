//! Zigzag varints: a buffer for each value, a branch for each byte, or a word at a time.

#[path = "../../src/snapshot/varint.rs"]
mod ours;

use std::{
    hint::black_box,
    io::{Read, Write},
};

use integer_encoding::VarInt;
use rand::Rng;

use crate::support::{Answer, Suite, Target, seeded};

/// The most bytes that an `i32` takes.
const LONGEST: usize = 5;

pub fn run(suite: &mut Suite) {
    for (id, title, longest) in [("mixed", "1 to 5 bytes", LONGEST), ("small", "1 byte", 1)] {
        // Too many for the branch predictor to learn their lengths by heart.
        let numbers = random_numbers(suite.size(100_000, 1_000), longest);

        let (name, heading) = (format!("varint/write/{id}"), format!("Write varints of {title}"));
        let mut comparison = suite.comparison(&name, &heading, "value", numbers.len());
        comparison.variant_with("naive", || writing(&numbers, write_naive));
        comparison.variant_with("integer-encoding", || writing(&numbers, write_with_crate));
        comparison.variant_with("ours", || writing(&numbers, write_ours));
        comparison.target("ours", Target::Faster(1.0, "integer-encoding"));
        comparison.finish();

        let mut bytes = Vec::new();
        numbers.iter().for_each(|&number| write_with_crate(&mut bytes, number));
        let (name, heading) = (format!("varint/read/{id}"), format!("Read varints of {title}"));
        let mut comparison = suite.comparison(&name, &heading, "value", numbers.len());
        comparison.variant_with("naive", || reading(&bytes, &numbers, |rest| read_naive(rest)));
        comparison.variant_with("integer-encoding", || reading(&bytes, &numbers, read_with_crate));
        comparison.variant_with("ours", || reading(&bytes, &numbers, read_ours));
        comparison.target("ours", Target::Faster(1.0, "integer-encoding"));
        comparison.finish();
    }
}

/// Numbers whose encodings have each length up to `longest` equally often.
fn random_numbers(count: usize, longest: usize) -> Vec<i32> {
    let mut rng = seeded();
    let number = |_| {
        let len = rng.random_range(1..=longest);
        let least = if len == 1 { 0 } else { 1 << (7 * (len - 1)) };
        ours::unzigzag(rng.random_range(least..1u64 << (7 * len).min(32)) as u32)
    };
    (0..count).map(number).collect()
}

fn writing(numbers: &[i32], write: impl Fn(&mut Vec<u8>, i32)) -> impl FnMut(&mut Answer) {
    let mut out = Vec::with_capacity(LONGEST * numbers.len() + 8);
    move |answer| {
        out.clear();
        numbers.iter().for_each(|&number| write(&mut out, number));
        answer.put_many(numbers.len(), &out);
    }
}

fn reading(
    bytes: &[u8],
    numbers: &[i32],
    read: impl Fn(&mut &[u8]) -> Option<i32>,
) -> impl FnMut(&mut Answer) {
    let mut out = vec![0; numbers.len()];
    move |answer| {
        let mut rest = black_box(bytes);
        out.iter_mut().for_each(|number| *number = read(&mut rest).expect("it is valid"));
        answer.put_many(out.len(), &out);
    }
}

fn write_naive(out: &mut impl Write, number: i32) {
    let (mut rest, mut buffer) = (ours::zigzag(number), Vec::with_capacity(LONGEST));
    while rest >= 0x80 {
        buffer.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    buffer.push(rest as u8);
    out.write_all(&buffer).expect("memory takes every write");
}

fn read_naive(from: &mut impl Read) -> Option<i32> {
    let (mut buffer, mut byte) = (Vec::with_capacity(LONGEST), [0x80]);
    while byte[0] >= 0x80 && buffer.len() < LONGEST {
        from.read_exact(&mut byte).ok()?;
        buffer.push(byte[0]);
    }
    let number = buffer.iter().rfold(0, |high, low| high << 7 | u64::from(low & 0x7f));
    number.try_into().ok().filter(|_| byte[0] < 0x80).map(ours::unzigzag)
}

/// The crate at its best: its `i64` methods inline, and encoding in place saves `write_varint`'s
/// copy.
#[inline(always)]
fn write_with_crate(out: &mut Vec<u8>, number: i32) {
    let start = out.len();
    out.extend_from_slice(&[0; 8]);
    let len = i64::from(number).encode_var(&mut out[start..]);
    out.truncate(start + len);
}

#[inline(always)]
fn read_with_crate(bytes: &mut &[u8]) -> Option<i32> {
    let (number, len) = i64::decode_var(bytes)?;
    *bytes = &bytes[len..];
    number.try_into().ok()
}

#[inline(always)]
fn write_ours(out: &mut Vec<u8>, number: i32) {
    ours::write(out, ours::zigzag(number).into());
}

#[inline(always)]
fn read_ours(bytes: &mut &[u8]) -> Option<i32> {
    ours::read(bytes)?.try_into().ok().map(ours::unzigzag)
}
