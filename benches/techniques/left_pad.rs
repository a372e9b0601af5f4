//! Left pad: work out the size first, and allocate once.

use std::{hint::black_box, iter};

use crate::support::{Answer, Suite, seeded};

const WIDTH: usize = 40;

pub fn run(suite: &mut Suite) {
    let mut rng = seeded();
    let mut words: Vec<_> = (0..997).map(|_| crate::random_word(&mut rng)).collect();
    // Width counts characters, and a long text is left alone.
    words.extend(["größe".into(), String::new(), "x".repeat(WIDTH + 1)]);
    assert_eq!(exact("test", 10, '*'), "******test");

    let mut comparison =
        suite.comparison("left-pad", "Left pad to 40 characters", "word", words.len());
    comparison.variant("naive", each(&words, prepend));
    comparison.variant("push", each(&words, push));
    comparison.variant("exact", each(&words, exact));
    comparison.finish();
}

fn each(words: &[String], pad: impl Fn(&str, usize, char) -> String) -> impl FnMut(&mut Answer) {
    move |answer| {
        let (width, fill) = black_box((WIDTH, '*'));
        words.iter().for_each(|word| answer.put(pad(word, width, fill)));
    }
}

fn prepend(text: &str, width: usize, fill: char) -> String {
    let mut padded = text.to_owned();
    for _ in text.chars().count()..width {
        padded = format!("{fill}{padded}");
    }
    padded
}

fn push(text: &str, width: usize, fill: char) -> String {
    let mut padded = String::new();
    for _ in text.chars().count()..width {
        padded.push(fill);
    }
    padded + text
}

fn exact(text: &str, width: usize, fill: char) -> String {
    let missing = width.saturating_sub(text.chars().count());
    let mut padded = String::with_capacity(missing * fill.len_utf8() + text.len());
    padded.extend(iter::repeat_n(fill, missing));
    padded + text
}
