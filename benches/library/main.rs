//! The library beside what one would write without it. docs/development/library-benchmarks.md has
//! the method and figures.

mod decode;
mod format;
mod names;
mod parse;
mod pool;
mod read;
#[path = "../support/mod.rs"]
mod support;

use std::collections::HashSet;

use cablewatch::PackedOid;
use rand::Rng;

fn main() {
    let mut suite = support::Suite::from_args();
    format::run(&mut suite);
    parse::run(&mut suite);
    names::run(&mut suite);
    decode::run(&mut suite);
    pool::run(&mut suite);
    read::run(&mut suite);
    suite.finish();
}

/// Distinct ids, drawn evenly from all that there are.
fn random_ids(count: usize) -> Vec<PackedOid> {
    let (mut rng, mut seen) = (support::seeded(), HashSet::with_capacity(count));
    std::iter::repeat_with(|| rng.random_range(0..=PackedOid::MAX.get()))
        .filter(|&packed| seen.insert(packed))
        .map(|packed| PackedOid::try_from(packed).expect("it is in range"))
        .take(count)
        .collect()
}
