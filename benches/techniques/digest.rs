//! A digest of a repeated number: take what does not change out of the loop.

use std::hint::black_box;

use sha2::{Digest, Sha256};

use crate::support::{Answer, Suite, Target};

const REPEATS: usize = 100_000;

pub fn run(suite: &mut Suite) {
    let mut comparison =
        suite.comparison("digest", "Digest a number repeated 100,000 times", "digest", 1);
    comparison.variant_with("naive", || spelling(naive));
    comparison.variant_with("hoisted", || spelling(hoisted));
    comparison.variant_with("stack", || spelling(stack));
    comparison.variant_with("blocks", || spelling(blocks));
    comparison.target("stack", Target::NoAllocation);
    comparison.target("blocks", Target::NoAllocation);
    comparison.finish();
}

fn spelling(feed: impl Fn(&mut Sha256, u64)) -> impl FnMut(&mut Answer) {
    let mut letters = String::with_capacity(u8::MAX.into());
    move |answer| {
        let mut hasher = Sha256::new();
        feed(&mut hasher, black_box(12345));
        let digest = hasher.finalize();
        let letter = |i: usize| b'a' + (digest[(7 * i + 1) % 32] ^ digest[(5 * i + 3) % 32]) % 26;
        letters.clear();
        letters.extend((0..digest[0].into()).map(letter).map(char::from));
        assert_eq!(letters, "aajmtxaattdzsxnukawxwhmfotnm");
        answer.put(&letters);
    }
}

fn naive(hasher: &mut Sha256, number: u64) {
    (0..REPEATS).for_each(|_| hasher.update(number.to_string()));
}

fn hoisted(hasher: &mut Sha256, number: u64) {
    let text = number.to_string();
    (0..REPEATS).for_each(|_| hasher.update(&text));
}

fn stack(hasher: &mut Sha256, number: u64) {
    let mut buffer = itoa::Buffer::new();
    let text = buffer.format(number);
    (0..REPEATS).for_each(|_| hasher.update(text));
}

/// 64 copies of any text fill whole SHA-256 blocks, which the hasher reads where they lie.
fn blocks(hasher: &mut Sha256, number: u64) {
    const COPIES: usize = 64;
    let mut buffer = itoa::Buffer::new();
    let text = buffer.format(number).as_bytes();
    let mut room = [0; COPIES * "18446744073709551615".len()];
    let copies = &mut room[..COPIES * text.len()];
    copies.chunks_mut(text.len()).for_each(|copy| copy.copy_from_slice(text));
    (0..REPEATS / COPIES).for_each(|_| hasher.update(&copies));
    hasher.update(&copies[..REPEATS % COPIES * text.len()]);
}
