//! Which partitions this watcher may poll. It has no connection and reads no clock.
//!
//! It works in rounds: a [`Report`] goes to the database, and a [`LeaseTable`] comes back. The board alone
//! says what is held, so a report that is lost, or whose answer is, needs no repair.

use std::time::{Duration, Instant};

use super::{
    balance::{first_moment, may_prune, quota},
    clock::DatabaseClock,
};
use crate::{
    store::{
        Partition, Partitions, Tenure, Token,
        leases::{
            Cadence, ClockReading, Digest, Handoff, LeaseTable, PartitionLease, Report, WatcherId,
        },
    },
    support::time::Timestamp,
    watch::{Timing, schedule::scheduler::Schedule},
};

/// After a lapse, others have this many rounds to renew: the database was probably down for all.
const GRACE_ROUNDS: u32 = 3;

#[derive(Debug)]
pub(super) struct Tenancy {
    id: WatcherId,
    name: String,
    timing: Timing,
    clock: DatabaseClock,
    digest: Digest,
    /// By partition.
    holds: Vec<Option<Hold>>,
    claims: Vec<Handoff>,
    fences: Vec<(Partition, Token)>,
    /// When the leases lapse unless they are renewed; none once they have.
    valid_until: Option<Instant>,
    /// Until then, expired leases are left to their holders.
    takeovers_from: Instant,
    /// Since when the database is known to have been up, and its clock steady.
    steady_since: Option<Instant>,
    round: Round,
}

#[derive(Clone, Copy, Debug)]
enum Round {
    DueAt(Instant),
    SentAt(Instant),
}

#[derive(Clone, Copy, Debug)]
struct Hold {
    lease: PartitionLease,
    prunes: bool,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Polling,
    /// Nothing is sent until the lease is renewed.
    Lapsed {
        next_moment: Timestamp,
    },
    /// No poll starts, and those under way may end and be stored.
    Draining {
        next_moment: Timestamp,
        until: Instant,
    },
    /// Nothing is sent, and each report releases it.
    Releasing {
        next_moment: Timestamp,
    },
}

impl Tenancy {
    /// Starts with nothing, and takes everything from the schedule.
    pub(super) fn new(
        id: WatcherId,
        name: String,
        clock: ClockReading,
        schedule: &mut Schedule,
    ) -> Self {
        for partition in Partition::all() {
            schedule.give_up(partition);
        }
        Self {
            id,
            name,
            timing: schedule.fleet().timing,
            clock: DatabaseClock(clock),
            digest: Digest::of(&schedule.fleet().keys),
            holds: vec![None; Partition::COUNT],
            claims: Vec::new(),
            fences: Vec::new(),
            valid_until: None,
            takeovers_from: clock.at,
            steady_since: None,
            round: Round::DueAt(clock.at),
        }
    }

    pub(super) fn clock(&self) -> DatabaseClock {
        self.clock
    }

    /// Nothing may be sent from this time on, nor while there is none.
    pub(super) fn valid_until(&self) -> Option<Instant> {
        self.valid_until
    }

    /// The partitions to which polls under way may still send.
    pub(super) fn active(&self) -> Partitions {
        let is_active = |it: &&Hold| matches!(it.stage, Stage::Polling | Stage::Draining { .. });
        self.holds.iter().flatten().filter(is_active).map(|hold| hold.lease.partition).collect()
    }

    /// What the writer needs. A lapse leaves it be, since the fence decides what is written.
    pub(super) fn tenures(&self) -> [Option<Tenure>; Partition::COUNT] {
        std::array::from_fn(|at| {
            self.holds[at].map(|hold| Tenure { token: hold.lease.token, prunes: hold.prunes })
        })
    }

    /// Where a new inventory differs, nothing is deleted until it has been compared with the others'.
    pub(super) fn handle_inventory(&mut self, digest: Digest) {
        for hold in self.holds.iter_mut().flatten() {
            hold.prunes &= digest.agrees_on(&self.digest, hold.lease.partition);
        }
        self.digest = digest;
    }

    /// Takes the tokens that the writer has found above those of the tenures.
    pub(super) fn handle_fences(&mut self, fences: Vec<(Partition, Token)>) {
        self.fences = fences;
    }

    /// When to call [`Self::handle_timeout`] and [`Self::poll_report`] at the latest.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let round = match self.round {
            Round::DueAt(at) => Some(at),
            Round::SentAt(_) => None,
        };
        let drains = self.holds.iter().flatten().filter_map(|hold| match hold.stage {
            Stage::Draining { until, .. } => Some(until),
            _ => None,
        });
        drains.chain(round).chain(self.valid_until).min()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant, schedule: &mut Schedule) {
        let has_lapsed = self.valid_until.take_if(|until| now >= *until).is_some();
        for hold in self.holds.iter_mut().flatten() {
            match hold.stage {
                Stage::Polling if has_lapsed => {
                    hold.stage =
                        Stage::Lapsed { next_moment: schedule.give_up(hold.lease.partition) }
                }
                Stage::Draining { next_moment, until } if has_lapsed || now >= until => {
                    hold.stage = Stage::Releasing { next_moment };
                    if let Round::DueAt(at) = &mut self.round {
                        *at = now;
                    }
                }
                _ => {}
            }
        }
    }

    /// The next report, if one is due. [`Self::handle_board`] or [`Self::handle_failure`] must follow.
    pub(super) fn poll_report(&mut self, now: Instant, schedule: &Schedule) -> Option<Report> {
        matches!(self.round, Round::DueAt(at) if now >= at).then(|| {
            self.round = Round::SentAt(now);
            self.report(self.timing.lease_term(), schedule)
        })
    }

    /// The last report, which releases everything. Polling must have ended.
    pub(super) fn leave(mut self, schedule: &mut Schedule) -> Report {
        for hold in self.holds.iter_mut().flatten() {
            let next_moment = match hold.stage {
                Stage::Polling => schedule.give_up(hold.lease.partition),
                Stage::Lapsed { next_moment }
                | Stage::Draining { next_moment, .. }
                | Stage::Releasing { next_moment } => next_moment,
            };
            hold.stage = Stage::Releasing { next_moment };
        }
        self.claims.clear();
        self.report(Duration::ZERO, schedule)
    }

    fn report(&mut self, term: Duration, schedule: &Schedule) -> Report {
        let releases = self.holds.iter().flatten().filter_map(|hold| match hold.stage {
            Stage::Releasing { next_moment } => Some(Handoff { lease: hold.lease, next_moment }),
            _ => None,
        });
        Report {
            id: self.id,
            name: self.name.clone(),
            cadence: self.cadence(),
            is_in_step: schedule.is_in_step(),
            devices: schedule.fleet().keys.len() as u64,
            digest: self.digest.clone(),
            term,
            releases: releases.collect(),
            claims: std::mem::take(&mut self.claims),
            fences: std::mem::take(&mut self.fences),
        }
    }

    fn cadence(&self) -> Cadence {
        Cadence { max_age: self.timing.max_age, interval: self.timing.interval }
    }

    pub(super) fn handle_failure(&mut self, now: Instant) {
        self.steady_since = None;
        self.round = Round::DueAt(now + self.timing.lease_round() / 2);
    }

    pub(super) fn handle_board(
        &mut self,
        now: Instant,
        lease_table: &LeaseTable,
        schedule: &mut Schedule,
    ) {
        let Round::SentAt(sent_at) = self.round else { return };
        let (term, round) = (self.timing.lease_term(), self.timing.lease_round());
        self.handle_timeout(now, schedule);
        let has_stepped = self.clock.follow(lease_table.clock) > self.timing.step_tolerance();
        if has_stepped {
            // Leases may look expired that their holders still count on.
            (self.takeovers_from, self.steady_since) = (now + term, None);
        }
        // The database counts the term from a later moment, and a round of it is kept in hand.
        let valid_until = sent_at + term - round;
        if now >= valid_until {
            self.round = Round::DueAt(now);
            return;
        }
        let had_lapsed = self.valid_until.replace(valid_until).is_none();
        if had_lapsed && self.holds.iter().any(Option::is_some) {
            self.takeovers_from = self.takeovers_from.max(now + GRACE_ROUNDS * round);
        }
        let steady_since = self.steady_since.filter(|_| !had_lapsed).unwrap_or(now);
        self.steady_since = Some(steady_since);
        let could_report = now >= steady_since + term;
        for lease in &lease_table.leases {
            self.follow(lease, lease_table, schedule);
            if let Some(hold) = &mut self.holds[lease.partition.index()] {
                hold.prunes =
                    may_prune(lease_table, self.id, &self.digest, lease.partition, could_report);
            }
        }
        // The schedule has yet to notice a step, and would claim to be in step.
        let is_short = !has_stepped && self.balance(now, lease_table, schedule);
        self.round = Round::DueAt(match is_short {
            true if self.claims.is_empty() => now + round / 4,
            true => now + round / 20,
            false => sent_at + round,
        });
    }

    /// Brings one partition's hold, and the schedule, in line with its lease.
    fn follow(
        &mut self,
        lease: &PartitionLease,
        lease_table: &LeaseTable,
        schedule: &mut Schedule,
    ) {
        let PartitionLease { partition, token, .. } = *lease;
        let (slot, is_mine) = (&mut self.holds[partition.index()], lease.holder == Some(self.id));
        let mut first = lease.next_moment;
        if slot.take_if(|hold| !is_mine || hold.lease.token != token).is_some() {
            first = first.max(schedule.give_up(partition));
        }
        if is_mine {
            let hold = slot.get_or_insert_with(|| {
                schedule.take_on(partition, token, first);
                Hold { lease: *lease, prunes: false, stage: Stage::Polling }
            });
            if let Stage::Lapsed { next_moment } = hold.stage {
                // What an outage has cost is not made up for.
                schedule.take_on(partition, token, next_moment.max(lease_table.clock.time));
                hold.stage = Stage::Polling;
            }
        }
    }

    /// Drains what is over this watcher's quota, or claims up to it. Says whether it is short.
    fn balance(&mut self, now: Instant, lease_table: &LeaseTable, schedule: &mut Schedule) -> bool {
        let (quota, cadence, is_in_step) =
            (quota(lease_table, self.id), self.cadence(), schedule.is_in_step());
        let mut kept = 0;
        for hold in self.holds.iter_mut().flatten().filter(|hold| hold.stage == Stage::Polling) {
            // Out of step, the next holder would have to wait for `max_age`, so moving costs more than it gains.
            if kept < quota.partitions || !is_in_step {
                kept += 1;
            } else {
                let next_moment = schedule.give_up(hold.lease.partition);
                hold.stage = Stage::Draining { next_moment, until: now + self.timing.drain() };
            }
        }
        let is_free = |lease: &&PartitionLease| match lease.holder {
            None => true,
            Some(holder) => {
                holder != self.id
                    && lease_table.owner(lease).is_none()
                    && now >= self.takeovers_from
            }
        };
        let free = lease_table.leases.iter().filter(is_free).skip(quota.spoken_for);
        let claim = |lease: &PartitionLease| Handoff {
            lease: *lease,
            next_moment: first_moment(lease, cadence, is_in_step, lease_table.clock.time),
        };
        self.claims = free.take(quota.partitions.saturating_sub(kept)).map(claim).collect();
        kept < quota.partitions
    }
}
