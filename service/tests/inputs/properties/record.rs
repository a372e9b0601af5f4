//! Any bytes as the body of a stored record, behind a checksum that is right.

use std::time::Duration;

use cablewatch::Value;
use cablewatch_service::{
    docsis::Summary,
    record::{
        Record,
        delta::{Delta, DeltaCodec},
    },
    support::time::Timestamp,
};
use xxhash_rust::xxh3::xxh3_64;

/// Returns how many values had a rate.
pub fn check(body: &[u8]) -> usize {
    let (len, sum) = (body.len() as u32, xxh3_64(body));
    let mut stored = [&[1], &len.to_le_bytes()[..], &sum.to_le_bytes()[..4], body].concat();
    let record = Record::from_stored(&stored);
    assert_eq!(Record::from_stored(&[&stored[..], &[0; 3]].concat()), record, "with padding");
    let stored_intact = stored.clone();
    let at = (sum >> 40) as usize % stored.len();
    stored[at] ^= ((sum >> 32) as u8).max(1);
    assert!(Record::from_stored(&stored).is_damaged(), "a changed byte goes unnoticed");

    // The summary trusts the checksum, and must still not panic.
    _ = Summary::of(&record);
    check_delta(body, &stored_intact, &record);

    let (mut size, mut rated) = (0, 0);
    for section in record.sections() {
        assert!(!section.is_stale(section.collected_at(), Duration::MAX));
        assert!((Timestamp::MIN..=Timestamp::MAX).contains(&section.collected_at()));
        let Ok(snapshot) = section.snapshot() else { continue };
        size += section.name().len() + snapshot.as_bytes().len();
        let mut rates = section.rates();
        for run in snapshot.runs() {
            assert!(rates.readings(&run).map(|it| it.oid).eq(run.values().map(|it| it.0)));
            for (value, rate) in rates.readings(&run).filter_map(|it| Some((it.value, it.rate?))) {
                assert!(matches!(value, Value::Counter32(_) | Value::Counter64(_)));
                assert!(rate.is_finite() && rate >= 0.0, "{rate}");
                rated += 1;
            }
        }
    }
    assert!(size <= body.len());
    rated
}

/// A delta gives its record or a damaged one, whatever follows its header, and if any one byte of
/// the header is changed. With several changed, a fuzzer writes the valid delta of another record.
fn check_delta(any_bytes: &[u8], stored: &[u8], record: &Record) {
    let mut codec = DeltaCodec::default();
    let Some(mut delta) = codec.encode(1, stored, stored).map(<[u8]>::to_vec) else { return };
    let mut check = |delta: &[u8]| {
        if let Some(restored) = Delta::open(delta).map(|it| codec.decode(it, record)) {
            assert!(restored == *record || restored.is_damaged());
        }
    };
    // The mark, the slice, the size as a varint, and the checksum.
    let header = 2 + delta[2..].iter().take_while(|&&byte| byte >= 0x80).count() + 1 + 4;
    for (at, &byte) in (0..header).zip(any_bytes) {
        let mut changed = delta.clone();
        changed[at] = byte;
        check(&changed);
    }
    for (at, &byte) in (header..delta.len()).rev().zip(any_bytes) {
        delta[at] = byte;
        check(&delta);
    }
}
