//! Partitions: the 256 fixed groups of devices that watchers lease and shards store.

use std::{
    fmt,
    ops::{BitAnd, BitOr, Sub},
};

/// A partition: the devices whose keys have the same low eight bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition(u8);

impl Partition {
    pub const COUNT: usize = 256;

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..=u8::MAX).map(Self)
    }

    pub const fn new(number: u8) -> Self {
        Self(number)
    }

    pub const fn get(self) -> u8 {
        self.0
    }

    /// The partition's index in an array of length [`Partition::COUNT`].
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of partitions. Displays as `0-127, 130`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Partitions([u64; Partition::COUNT / 64]);

impl Partitions {
    pub const NONE: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub const fn contains(self, partition: Partition) -> bool {
        self.0[partition.index() / 64] >> (partition.0 % 64) & 1 == 1
    }

    pub fn insert(&mut self, partition: Partition) {
        self.0[partition.index() / 64] |= 1 << (partition.0 % 64);
    }

    pub fn iter(self) -> impl Iterator<Item = Partition> + Clone {
        Partition::all().filter(move |&partition| self.contains(partition))
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// The set as inclusive ranges of consecutive partitions.
    pub(super) fn ranges(self) -> Vec<(Partition, Partition)> {
        let mut ranges: Vec<(Partition, Partition)> = Vec::new();
        for partition in self.iter() {
            match ranges.last_mut() {
                Some((_, last)) if last.0 + 1 == partition.0 => *last = partition,
                _ => ranges.push((partition, partition)),
            }
        }
        ranges
    }

    fn combine(self, other: Self, words: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|at| words(self.0[at], other.0[at])))
    }
}

impl BitOr for Partitions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, u64::bitor)
    }
}

impl BitAnd for Partitions {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, u64::bitand)
    }
}

impl Sub for Partitions {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |ours, theirs| ours & !theirs)
    }
}

impl FromIterator<Partition> for Partitions {
    fn from_iter<I: IntoIterator<Item = Partition>>(partitions: I) -> Self {
        let mut set = Self::NONE;
        partitions.into_iter().for_each(|partition| set.insert(partition));
        set
    }
}

impl fmt::Display for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = |(first, last): (Partition, Partition)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        let ranges = Vec::from_iter(self.ranges().into_iter().map(range)).join(", ");
        f.pad(if ranges.is_empty() { "none" } else { &ranges })
    }
}

impl fmt::Debug for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Partitions({self})")
    }
}

/// A fencing token. It increases whenever a partition changes owner. The PostgreSQL back end
/// accepts writes only under the highest token that it has seen. SQLite has one writer, and ignores
/// tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub i64);

/// A watcher's ownership of a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenure {
    pub token: Token,
    /// Whether this watcher may delete stored devices that are not in its inventory. That is
    /// allowed once no other watcher's inventory lists them.
    pub prunes: bool,
}

/// The partitions that a watcher owns, indexed by [`Partition::index`].
pub(super) type Ownerships = [Option<Tenure>; Partition::COUNT];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_combine_and_display_as_ranges() {
        let some = Partitions::from_iter([0, 1, 2, 63, 64, 130, 255].map(Partition::new));
        assert_eq!((some.to_string(), some.len()), ("0-2, 63-64, 130, 255".into(), 7));
        let rest = Partitions::ALL - some;
        assert_eq!(rest.to_string(), "3-62, 65-129, 131-254");
        assert_eq!((rest | some, rest & some), (Partitions::ALL, Partitions::NONE));
    }
}
