//! The partitions that a schedule polls, and from what time.

use std::{ops::Range, time::Duration};

use crate::store::{Partition, Partitions, Token};

/// All times are on the schedule's clock.
#[derive(Debug)]
pub struct Assignments {
    by_partition: Box<[Option<Assignment>; Partition::COUNT]>,
    backlog: Vec<Backlog>,
}

/// A partition that is assigned to this watcher.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assignment {
    pub token: Token,
    /// Slots before this time belong to the previous holder.
    pub from: Duration,
}

/// Slots that passed while these partitions were moving between watchers, and whose polls can still
/// start in time.
#[derive(Clone, Debug)]
pub struct Backlog {
    pub partitions: Partitions,
    pub time: Range<Duration>,
}

impl Assignments {
    pub fn all() -> Self {
        Self {
            by_partition: Box::new([Some(Assignment::default()); Partition::COUNT]),
            backlog: Vec::new(),
        }
    }

    pub fn assignment(&self, partition: Partition) -> Option<Assignment> {
        self.by_partition[partition.index()]
    }

    pub fn set(&mut self, partition: Partition, assignment: Option<Assignment>) {
        self.by_partition[partition.index()] = assignment;
    }

    /// Records that a partition's slots within `time` have not been offered.
    pub fn add_backlog(&mut self, partition: Partition, time: Range<Duration>) {
        match self.backlog.iter_mut().find(|it| it.time == time) {
            Some(known) => known.partitions.insert(partition),
            None => {
                self.backlog.push(Backlog { partitions: [partition].into_iter().collect(), time })
            }
        };
    }

    /// Removes and returns the next `elapsed` of each backlog. A backlog is thus worked off at the
    /// speed of the clock, and causes no burst.
    pub fn take_backlog(&mut self, elapsed: Duration) -> Vec<Backlog> {
        let mut due = self.backlog.clone();
        for (due, rest) in due.iter_mut().zip(&mut self.backlog) {
            due.time.end = due.time.end.min(due.time.start + elapsed);
            rest.time.start = due.time.end;
        }
        self.backlog.retain(|rest| !rest.time.is_empty());
        due
    }
}
