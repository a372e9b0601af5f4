//! A device's key: the hash of its id, which decides its place in the schedule and in the tables.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::Partition;
use crate::support::device_id::DeviceId;

/// The XXH3 hash (64 bits, seed 0) of a device's canonical id. Keys are ordered as unsigned
/// numbers, and the low eight bits are the partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(id: &DeviceId) -> Self {
        id.with_text(Self::of_text)
    }

    /// The key of an id that is already in its canonical text form.
    pub fn of_text(canonical_id: &str) -> Self {
        Self(xxh3_64(canonical_id.as_bytes()))
    }

    /// Makes a key from its raw value, for example from a pagination cursor.
    pub const fn new(bits: u64) -> Self {
        Self(bits)
    }

    pub const fn get(self) -> u64 {
        self.0
    }

    pub const fn partition(self) -> Partition {
        Partition::new(self.0 as u8)
    }

    /// The offset of the device's slot within each interval. The range of keys is scaled to the
    /// interval.
    pub fn phase(self, interval: Duration) -> Duration {
        Duration::from_nanos(((u128::from(self.0) * interval.as_nanos()) >> 64) as u64)
    }

    pub(super) fn successor(self) -> Option<Self> {
        self.0.checked_add(1).map(Self)
    }

    /// Maps the key to a signed number with the same sort order, because SQL has no unsigned
    /// integers.
    pub(super) const fn to_signed(self) -> i64 {
        self.0 as i64 ^ i64::MIN
    }

    pub(super) const fn from_signed(number: i64) -> Self {
        Self((number ^ i64::MIN) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signed_form_keeps_the_order() {
        let keys = [0, 1, u64::MAX / 2, u64::MAX / 2 + 1, u64::MAX].map(Key::new);
        assert!(keys.map(Key::to_signed).is_sorted());
        assert_eq!(keys.map(Key::to_signed).map(Key::from_signed), keys);
    }
}
