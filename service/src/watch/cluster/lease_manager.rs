//! The state machine that decides which partitions this watcher may poll. It does no I/O and reads
//! no clock.
//!
//! It works in rounds: a [`Report`] goes to the database, and the [`LeaseTable`] comes back. Only
//! the table says which leases are held, so a lost report or a lost answer needs no special
//! handling.

use std::time::{Duration, Instant};

use super::{
    balance::{first_slot, may_prune, quota},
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
    watch::{schedule::scheduler::Schedule, timing::Timing},
};

/// When this watcher's leases have lapsed, the database was probably down for every watcher. The
/// others then get this many rounds to renew before their leases are taken over.
const GRACE_ROUNDS: u32 = 3;

#[derive(Debug)]
pub(super) struct LeaseManager {
    id: WatcherId,
    name: String,
    timing: Timing,
    clock: DatabaseClock,
    digest: Digest,
    /// The leases that this watcher holds, indexed by partition.
    held: Vec<Option<HeldLease>>,
    claims: Vec<Handoff>,
    fences: Vec<(Partition, Token)>,
    /// When the leases lapse unless they are renewed. `None` once they have lapsed.
    valid_until: Option<Instant>,
    /// Until this time, other watchers' expired leases are not taken over.
    takeovers_from: Instant,
    /// Since when the database is known to have been up, with no step of its clock.
    steady_since: Option<Instant>,
    round: Round,
}

#[derive(Clone, Copy, Debug)]
enum Round {
    DueAt(Instant),
    SentAt(Instant),
}

#[derive(Clone, Copy, Debug)]
struct HeldLease {
    lease: PartitionLease,
    /// Whether the writer may delete the partition's devices that are not in this watcher's fleet.
    prunes: bool,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Polling,
    /// The lease was not renewed in time. Nothing is sent until it is.
    Lapsed {
        next_moment: Timestamp,
    },
    /// The partition is being given up. No poll starts, but those in flight may finish and be
    /// stored.
    Draining {
        next_moment: Timestamp,
        until: Instant,
    },
    /// Nothing is sent. Each report asks to release the lease, until the table shows that it is
    /// done.
    Releasing {
        next_moment: Timestamp,
    },
}

impl LeaseManager {
    /// Starts with no leases, and therefore removes every partition from the schedule.
    pub(super) fn new(
        id: WatcherId,
        name: String,
        clock: ClockReading,
        schedule: &mut Schedule,
    ) -> Self {
        for partition in Partition::all() {
            schedule.unassign(partition);
        }
        Self {
            id,
            name,
            timing: schedule.fleet().timing,
            clock: DatabaseClock(clock),
            digest: Digest::of(&schedule.fleet().keys),
            held: vec![None; Partition::COUNT],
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

    /// No request may be sent from this time on. `None` means that none may be sent at all.
    pub(super) fn valid_until(&self) -> Option<Instant> {
        self.valid_until
    }

    /// The partitions to which polls under way may still send.
    pub(super) fn active(&self) -> Partitions {
        let is_active =
            |it: &&HeldLease| matches!(it.stage, Stage::Polling | Stage::Draining { .. });
        self.held.iter().flatten().filter(is_active).map(|held| held.lease.partition).collect()
    }

    /// The fencing token of each partition, and the permission to prune it, for the store's writer.
    /// They outlast a lapse of the leases, since the store itself refuses writes with an old token.
    pub(super) fn tenures(&self) -> [Option<Tenure>; Partition::COUNT] {
        std::array::from_fn(|at| {
            self.held[at].map(|held| Tenure { token: held.lease.token, prunes: held.prunes })
        })
    }

    /// Takes in the digest of a new inventory. In the partitions where it differs from the old one,
    /// no device is deleted until it has been compared with the other watchers' inventories.
    pub(super) fn handle_inventory(&mut self, digest: Digest) {
        for held in self.held.iter_mut().flatten() {
            held.prunes &= digest.agrees_on(&self.digest, held.lease.partition);
        }
        self.digest = digest;
    }

    /// Takes in the fencing tokens that the writer found to be higher than those of our leases. The
    /// next report asks for the leases' tokens to be raised above them.
    pub(super) fn handle_fences(&mut self, fences: Vec<(Partition, Token)>) {
        self.fences = fences;
    }

    /// When to call [`Self::handle_timeout`] and [`Self::poll_report`] at the latest.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let round = match self.round {
            Round::DueAt(at) => Some(at),
            Round::SentAt(_) => None,
        };
        let drains = self.held.iter().flatten().filter_map(|held| match held.stage {
            Stage::Draining { until, .. } => Some(until),
            _ => None,
        });
        drains.chain(round).chain(self.valid_until).min()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant, schedule: &mut Schedule) {
        let has_lapsed = self.valid_until.take_if(|until| now >= *until).is_some();
        for held in self.held.iter_mut().flatten() {
            match held.stage {
                Stage::Polling if has_lapsed => {
                    held.stage =
                        Stage::Lapsed { next_moment: schedule.unassign(held.lease.partition) }
                }
                Stage::Draining { next_moment, until } if has_lapsed || now >= until => {
                    held.stage = Stage::Releasing { next_moment };
                    if let Round::DueAt(at) = &mut self.round {
                        *at = now;
                    }
                }
                _ => {}
            }
        }
    }

    /// The next report, if one is due. [`Self::handle_lease_table`] or [`Self::handle_failure`]
    /// must follow.
    pub(super) fn poll_report(&mut self, now: Instant, schedule: &Schedule) -> Option<Report> {
        matches!(self.round, Round::DueAt(at) if now >= at).then(|| {
            self.round = Round::SentAt(now);
            self.report(self.timing.lease_term(), schedule)
        })
    }

    /// Makes the final report, which releases every lease. Polling must have ended.
    pub(super) fn leave(mut self, schedule: &mut Schedule) -> Report {
        for held in self.held.iter_mut().flatten() {
            let next_moment = match held.stage {
                Stage::Polling => schedule.unassign(held.lease.partition),
                Stage::Lapsed { next_moment }
                | Stage::Draining { next_moment, .. }
                | Stage::Releasing { next_moment } => next_moment,
            };
            held.stage = Stage::Releasing { next_moment };
        }
        self.claims.clear();
        self.report(Duration::ZERO, schedule)
    }

    fn report(&mut self, term: Duration, schedule: &Schedule) -> Report {
        let releases = self.held.iter().flatten().filter_map(|held| match held.stage {
            Stage::Releasing { next_moment } => Some(Handoff { lease: held.lease, next_moment }),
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

    pub(super) fn handle_lease_table(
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
            // After a step of the clock, leases may look expired although their holders still rely
            // on them.
            (self.takeovers_from, self.steady_since) = (now + term, None);
        }
        // The database starts the term when the report arrives, which is after `sent_at`. Polling
        // stops one round before the term ends, as a safety margin.
        let valid_until = sent_at + term - round;
        if now >= valid_until {
            self.round = Round::DueAt(now);
            return;
        }
        let had_lapsed = self.valid_until.replace(valid_until).is_none();
        if had_lapsed && self.held.iter().any(Option::is_some) {
            self.takeovers_from = self.takeovers_from.max(now + GRACE_ROUNDS * round);
        }
        let steady_since = self.steady_since.filter(|_| !had_lapsed).unwrap_or(now);
        self.steady_since = Some(steady_since);
        let could_report = now >= steady_since + term;
        for lease in &lease_table.leases {
            self.follow(lease, lease_table, schedule);
            if let Some(held) = &mut self.held[lease.partition.index()] {
                held.prunes =
                    may_prune(lease_table, self.id, &self.digest, lease.partition, could_report);
            }
        }
        // Just after a step of the clock, the schedule has not seen it yet and would wrongly claim
        // to be in step. Balancing therefore waits for the next round.
        let is_short = !has_stepped && self.balance(now, lease_table, schedule);
        self.round = Round::DueAt(match is_short {
            true if self.claims.is_empty() => now + round / 4,
            true => now + round / 20,
            false => sent_at + round,
        });
    }

    /// Updates our state for one partition, and the schedule, to match its row of the lease table.
    fn follow(
        &mut self,
        lease: &PartitionLease,
        lease_table: &LeaseTable,
        schedule: &mut Schedule,
    ) {
        let PartitionLease { partition, token, .. } = *lease;
        let (entry, is_mine) = (&mut self.held[partition.index()], lease.holder == Some(self.id));
        let mut first = lease.next_moment;
        if entry.take_if(|held| !is_mine || held.lease.token != token).is_some() {
            first = first.max(schedule.unassign(partition));
        }
        if is_mine {
            let held = entry.get_or_insert_with(|| {
                schedule.assign(partition, token, first);
                HeldLease { lease: *lease, prunes: false, stage: Stage::Polling }
            });
            if let Stage::Lapsed { next_moment } = held.stage {
                // The slots that were missed during the outage are not made up.
                schedule.assign(partition, token, next_moment.max(lease_table.clock.time));
                held.stage = Stage::Polling;
            }
        }
    }

    /// Starts to give up the partitions above this watcher's quota, or claims free ones up to it.
    /// Returns whether the watcher is still below its quota.
    fn balance(&mut self, now: Instant, lease_table: &LeaseTable, schedule: &mut Schedule) -> bool {
        let (quota, cadence, is_in_step) =
            (quota(lease_table, self.id), self.cadence(), schedule.is_in_step());
        let mut kept = 0;
        for held in self.held.iter_mut().flatten().filter(|held| held.stage == Stage::Polling) {
            // If this schedule is out of step with the database's clock, the next holder would have
            // to wait for `max_age` before polling. Moving the partition would cost more than it
            // gains.
            if kept < quota.partitions || !is_in_step {
                kept += 1;
            } else {
                let next_moment = schedule.unassign(held.lease.partition);
                held.stage = Stage::Draining { next_moment, until: now + self.timing.drain() };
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
        let free = lease_table.leases.iter().filter(is_free).skip(quota.reserved);
        let claim = |lease: &PartitionLease| Handoff {
            lease: *lease,
            next_moment: first_slot(lease, cadence, is_in_step, lease_table.clock.time),
        };
        self.claims = free.take(quota.partitions.saturating_sub(kept)).map(claim).collect();
        kept < quota.partitions
    }
}
