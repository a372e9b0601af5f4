//! Counting the words of a file: how much each system call, and each function call, gets done.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, Write},
};

use rand::seq::IndexedRandom;

use crate::support::{Answer, Suite, seeded};

const CHUNK: usize = 16 * 1024;

pub fn run(suite: &mut Suite) {
    // Even the small text spans several chunks, so that words are cut at their edges.
    let (mut rng, words) = (seeded(), suite.size(20_000, 8_000));
    let gaps = [" ", " ", " ", ", ", "\t", ".\r\n\n"];
    let word = |_| crate::random_word(&mut rng) + gaps.choose(&mut rng).expect("there are gaps");
    let text: String = (0..words).map(word).collect();
    let mut file = tempfile::tempfile().expect("a temporary file opens");
    file.write_all(text.as_bytes()).expect("the text is written");

    let counting = |count: fn(&File) -> io::Result<usize>| {
        let (mut file, bytes) = (&file, text.len());
        move |answer: &mut Answer| {
            let counted = file.rewind().and_then(|()| count(file)).expect("the file is readable");
            assert_eq!(counted, words);
            answer.put_many(bytes, counted);
        }
    };
    let mut comparison = suite.comparison("word-count", "Count words", "byte", text.len());
    comparison.variant("naive", counting(|file| bytewise(file)));
    comparison
        .variant("buffered", counting(|file| bytewise(BufReader::with_capacity(CHUNK, file))));
    comparison.variant("slices", counting(slices));
    comparison.finish();
}

fn starts_word(before: u8, byte: u8) -> bool {
    before.is_ascii_whitespace() & !byte.is_ascii_whitespace()
}

fn bytewise(mut from: impl Read) -> io::Result<usize> {
    let (mut words, mut before, mut byte) = (0, b' ', [0]);
    while from.read(&mut byte)? == 1 {
        words += usize::from(starts_word(before, byte[0]));
        before = byte[0];
    }
    Ok(words)
}

/// No step depends on the one before, so the compiler can compare many bytes at once.
fn slices(mut from: &File) -> io::Result<usize> {
    // The first byte is the last of the chunk before.
    let (mut words, mut buffer) = (0, [b' '; 1 + CHUNK]);
    while let len @ 1.. = from.read(&mut buffer[1..])? {
        let pairs = buffer.iter().zip(&buffer[1..=len]);
        let starts = pairs.map(|(&before, &byte)| u16::from(starts_word(before, byte)));
        words += usize::from(starts.sum::<u16>());
        buffer[0] = buffer[len];
    }
    Ok(words)
}
