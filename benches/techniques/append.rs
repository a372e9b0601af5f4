//! Appending integers to a buffer: where the digits are made, and what a call costs.

use std::hint::black_box;

use rand::Rng;

use crate::support::{Answer, Suite, Target, seeded};

/// The digits of `u32::MAX`.
const LONGEST: usize = 10;

pub fn run(suite: &mut Suite) {
    let mut rng = seeded();
    let number = |_| rng.random::<u32>().unbounded_shr(rng.random_range(0..=32));
    let numbers: Vec<_> = (0..suite.size(100_000, 1_000)).map(number).collect();

    let mut comparison = suite.comparison("append", "Append integers", "number", numbers.len());
    comparison.variant_with("dropped", || {
        each(&numbers, |out, number| out.extend_from_slice(number.to_string().as_bytes()))
    });
    comparison.variant_with("kept-alive", || {
        let mut kept = Vec::with_capacity(numbers.len());
        each(&numbers, move |out, number| {
            if out.is_empty() {
                kept.clear();
            }
            let text = number.to_string();
            out.extend_from_slice(text.as_bytes());
            kept.push(black_box(text));
        })
    });
    comparison.variant_with("stack-called", || each(&numbers, called(stack)));
    comparison.variant_with("stack-inlined", || each(&numbers, stack));
    comparison.variant_with("in-place-called", || each(&numbers, called(in_place)));
    comparison.variant_with("in-place-inlined", || each(&numbers, in_place));
    comparison.target("stack-inlined", Target::NoAllocation);
    comparison.target("in-place-inlined", Target::NoAllocation);
    comparison.finish();
}

fn each(numbers: &[u32], mut append: impl FnMut(&mut Vec<u8>, u32)) -> impl FnMut(&mut Answer) {
    let mut out = Vec::with_capacity(numbers.len() * (LONGEST + 1));
    move |answer| {
        out.clear();
        for &number in numbers {
            append(&mut out, number);
            out.push(b',');
        }
        answer.put_many(numbers.len(), &out);
    }
}

/// The same code, behind a call that the compiler must leave in.
fn called(append: impl Fn(&mut Vec<u8>, u32)) -> impl Fn(&mut Vec<u8>, u32) {
    #[inline(never)]
    fn call(append: &impl Fn(&mut Vec<u8>, u32), out: &mut Vec<u8>, number: u32) {
        append(out, number);
    }
    move |out, number| call(&append, out, number)
}

#[inline(always)]
fn stack(out: &mut Vec<u8>, number: u32) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Grows by a fixed amount, which needs no call to `memcpy` or `memset`, and gives back the rest.
#[inline(always)]
fn in_place(out: &mut Vec<u8>, mut number: u32) {
    let (start, len) = (out.len(), (number | 1).ilog10() as usize + 1);
    out.extend_from_slice(&[0; LONGEST]);
    out.truncate(start + len);
    for digit in out[start..].iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
