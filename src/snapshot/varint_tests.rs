//! Tests of `varint`. They are in a separate file so that the benchmarks can include `varint.rs`
//! alone.

use std::{num::NonZero, thread};

use super::varint::{read, unzigzag, write, zigzag};

#[test]
fn every_length_boundary_round_trips() {
    let boundaries = (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    for number in boundaries.chain([u64::MAX]) {
        let mut bytes = Vec::new();
        write(&mut bytes, number);
        assert_eq!(bytes.len(), (number | 1).ilog2() as usize / 7 + 1, "{number}");
        assert_eq!(read(&mut &bytes[..bytes.len() - 1]), None);
        // What follows a number decides which path reads it.
        for following in [&[][..], &[0xff; 9], &[0; 9]] {
            let all = [&bytes, following].concat();
            let mut rest = &all[..];
            assert_eq!((read(&mut rest), rest), (Some(number), following));
        }
    }
}

#[test]
fn the_bytes_are_leb128() {
    let mut bytes = Vec::new();
    write(&mut bytes, 624_485);
    assert_eq!(bytes, [0xe5, 0x8e, 0x26]);
    assert_eq!([0, -1, 1, i32::MAX, i32::MIN].map(zigzag), [0, 1, 2, u32::MAX - 1, u32::MAX]);
}

#[test]
fn more_than_64_bits_are_refused() {
    assert_eq!(read(&mut &[[0xff; 9].as_slice(), &[2]].concat()[..]), None);
    assert_eq!(read(&mut &[0x80; 30][..]), None);
}

#[test]
#[ignore = "needs a release build: all 2^32 values"]
fn exhaustive_every_i32_round_trips() {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        for core in 0..cores {
            scope.spawn(move || {
                let mut bytes = Vec::new();
                for high in (i16::MIN..=i16::MAX).skip(core).step_by(cores) {
                    let mut block = (0..=0xffff).map(|low| i32::from(high) << 16 | low);
                    bytes.clear();
                    block.clone().for_each(|number| write(&mut bytes, zigzag(number).into()));
                    let mut rest = &bytes[..];
                    let mut next =
                        || read(&mut rest).and_then(|it| it.try_into().ok()).map(unzigzag);
                    assert_eq!(block.find(|&number| next() != Some(number)), None);
                    assert!(rest.is_empty());
                }
            });
        }
    });
}
