//! The partitions that a schedule polls, and from what time.

use std::{ops::Range, time::Duration};

use crate::store::{Partition, Partitions, Token};

/// All times are on the schedule's clock.
#[derive(Debug)]
pub struct Share {
    rights: Box<[Option<Right>; Partition::COUNT]>,
    arrears: Vec<Arrears>,
}

/// A partition that is assigned to this watcher.
#[derive(Clone, Copy, Debug, Default)]
pub struct Right {
    pub token: Token,
    /// Slots before this time belong to the previous holder.
    pub from: Duration,
}

/// Slots that passed while these partitions were moving between watchers, and whose polls can still
/// start in time.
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

    /// Records that a partition's slots within `time` have not been offered.
    pub fn owe(&mut self, partition: Partition, time: Range<Duration>) {
        match self.arrears.iter_mut().find(|it| it.time == time) {
            Some(known) => known.partitions.insert(partition),
            None => {
                self.arrears.push(Arrears { partitions: [partition].into_iter().collect(), time })
            }
        };
    }

    /// Removes and returns the next `elapsed` of each backlog. A backlog is thus worked off at the
    /// speed of the clock, and causes no burst.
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
