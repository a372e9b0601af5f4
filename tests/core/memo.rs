//! The memo of packed OIDs' text.

use std::{sync::Barrier, thread};

use cablewatch::{Memo, PackedOid};

fn format_all(memo: &Memo, ids: std::ops::Range<u64>) {
    for id in ids.map(|number| PackedOid::try_from(number * 7919).unwrap()) {
        assert_eq!(memo.format(id).as_str(), id.to_string());
    }
}

#[test]
fn a_full_memo_formats_without_storing() {
    for capacity in [0, 1, 10, 100] {
        let memo = Memo::new(capacity);
        assert_eq!(memo.stats().hit_rate(), 0.0);
        format_all(&memo, 0..50);
        format_all(&memo, 0..50);
        let (stats, stored) = (memo.stats(), capacity.min(50));
        assert_eq!((stats.len, stats.capacity), (stored, capacity));
        assert_eq!((stats.hits, stats.misses), (stored as u64, 100 - stored as u64));
        assert_eq!(stats.hit_rate(), stored as f64 / 100.0);
    }
}

#[test]
fn racing_threads_store_each_id_once_and_keep_to_the_capacity() {
    for (capacity, stored) in [(10_000, 2000), (500, 500)] {
        let (memo, start) = (Memo::new(capacity), Barrier::new(4));
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    start.wait();
                    (0..3).for_each(|_| format_all(&memo, 0..2000));
                });
            }
        });
        let stats = memo.stats();
        assert_eq!((stats.len, stats.hits + stats.misses), (stored, 4 * 3 * 2000));
    }
}

fn len_hits_misses(memo: &Memo) -> (usize, u64, u64) {
    let stats = memo.stats();
    (stats.len, stats.hits, stats.misses)
}

#[test]
fn two_memos_on_one_thread_count_apart() {
    let (first, second) = (Memo::new(100), Memo::new(10));
    for _ in 0..2 {
        format_all(&first, 0..50);
        format_all(&second, 0..50);
    }
    assert_eq!(len_hits_misses(&first), (50, 50, 50));
    assert_eq!(len_hits_misses(&second), (10, 10, 90));
}

#[test]
fn an_id_that_has_left_the_threads_cache_is_still_a_hit() {
    let memo = Memo::new(50_000);
    (0..2).for_each(|_| format_all(&memo, 0..50_000));
    assert_eq!(len_hits_misses(&memo), (50_000, 50_000, 50_000));
}

#[test]
fn clearing_reaches_the_cache_of_another_thread_and_makes_room() {
    let memo = Memo::new(50);
    format_all(&memo, 0..50);
    thread::scope(|scope| drop(scope.spawn(|| memo.clear())));
    assert_eq!(len_hits_misses(&memo), (0, 0, 50));
    (0..2).for_each(|_| format_all(&memo, 0..50));
    assert_eq!(len_hits_misses(&memo), (50, 50, 100));
}

#[test]
fn clearing_while_others_format_loses_no_count_and_no_room() {
    let memo = Memo::new(300);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..50).for_each(|_| format_all(&memo, 0..300)));
        }
        (0..200).for_each(|_| memo.clear());
    });
    format_all(&memo, 0..300);
    let (len, hits, misses) = len_hits_misses(&memo);
    assert_eq!((len, hits + misses), (300, (3 * 50 + 1) * 300));
}

#[test]
fn a_threads_cache_is_bounded_and_reported() {
    for (capacity, bytes) in [(100, 100 * 256), (usize::MAX, 256 * 1024)] {
        let memo = Memo::new(capacity);
        assert_eq!(memo.stats().cache_bytes, 0);
        format_all(&memo, 0..20_000);
        assert_eq!(memo.stats().cache_bytes, bytes);
    }
}
