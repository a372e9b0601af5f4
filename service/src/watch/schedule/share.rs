//! The partitions whose moments a schedule offers, and from when.

use std::{ops::Range, time::Duration};

use crate::store::{Partition, Partitions, Token};

/// Times are those of the schedule's clock.
#[derive(Debug)]
pub struct Share {
    rights: Box<[Option<Right>; Partition::COUNT]>,
    arrears: Vec<Arrears>,
}

/// The right to poll one partition.
#[derive(Clone, Copy, Debug, Default)]
pub struct Right {
    pub token: Token,
    /// Earlier moments are another watcher's.
    pub from: Duration,
}

/// Moments that passed while these partitions were changing hands, and can still start in time.
#[derive(Clone, Debug)]
pub struct Arrears {
    pub partitions: Partitions,
    pub time: Range<Duration>,
}

impl Share {
    pub fn whole() -> Self {
        Self { rights: Box::new([Some(Right::default()); Partition::COUNT]), arrears: Vec::new() }
    }

    pub fn right(&self, partition: Partition) -> Option<Right> {
        self.rights[partition.index()]
    }

    pub fn set(&mut self, partition: Partition, right: Option<Right>) {
        self.rights[partition.index()] = right;
    }

    /// Notes that the moments of a partition in `time` have not been offered.
    pub fn owe(&mut self, partition: Partition, time: Range<Duration>) {
        match self.arrears.iter_mut().find(|it| it.time == time) {
            Some(known) => known.partitions.insert(partition),
            None => {
                self.arrears.push(Arrears { partitions: [partition].into_iter().collect(), time })
            }
        };
    }

    /// The arrears to offer after `elapsed`. They go at their own pace, so that they make no burst.
    pub fn take_arrears(&mut self, elapsed: Duration) -> Vec<Arrears> {
        let mut due = self.arrears.clone();
        for (due, rest) in due.iter_mut().zip(&mut self.arrears) {
            due.time.end = due.time.end.min(due.time.start + elapsed);
            rest.time.start = due.time.end;
        }
        self.arrears.retain(|rest| !rest.time.is_empty());
        due
    }
}
