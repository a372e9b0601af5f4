//! Seeded damage, which stands in for a fuzzer.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(161);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Valid bytes after a few changes, insertions, removals and cuts; or else noise.
pub fn damaged(valid: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), select(&b"\x00\x01\x7f\x80\x81\x84\xf0\xff|:x\n.9"[..])];
    let edited = (valid, vec((any::<Index>(), 0..8, byte), 1..4)).prop_map(|(mut bytes, edits)| {
        for (at, edit, byte) in edits {
            match (at.index(bytes.len() + 1), edit) {
                (at, _) if at == bytes.len() => bytes.push(byte),
                (at, 0) => bytes.truncate(at),
                (at, 1) => bytes.insert(at, byte),
                (at, 2) => drop(bytes.remove(at)),
                (at, _) => bytes[at] = byte,
            }
        }
        bytes
    });
    prop_oneof![9 => edited, 1 => vec(any::<u8>(), 0..60)]
}
