//! Small studies of the techniques that the library uses. docs/development/benchmarks.md has the
//! figures.

mod append;
mod digest;
mod left_pad;
mod mandelbrot;
mod statsd;
#[path = "../support/mod.rs"]
mod support;
mod varint;
mod word_count;

use rand::Rng;

fn main() {
    let mut suite = support::Suite::from_args();
    varint::run(&mut suite);
    left_pad::run(&mut suite);
    statsd::run(&mut suite);
    digest::run(&mut suite);
    append::run(&mut suite);
    word_count::run(&mut suite);
    mandelbrot::run(&mut suite);
    suite.finish();
}

/// One to twelve small letters.
fn random_word(rng: &mut impl Rng) -> String {
    (0..rng.random_range(1..=12)).map(|_| rng.random_range('a'..='z')).collect()
}
