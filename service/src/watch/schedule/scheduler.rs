//! Which device is polled when. It has no sockets and reads no clock.
//!
//! A device's moments are `k * interval + phase`. Each moment is offered once, and is taken or
//! skipped; none is ever made up for. That alone keeps the promise of restraint.

use std::{
    collections::HashMap,
    net::SocketAddr,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use cablewatch::{
    Job, Plan, SnapshotBuf,
    poll::{Learned, Outcome, Status},
};

use super::{
    clock::{Clock, place_in},
    plans::{Periods, Plans},
    share::{Right, Share},
};
use crate::{
    fleet::targets::AgentHash,
    profile::Profile,
    store::{Key, Partition, Partitions, Token},
    support::{time::Timestamp, units::whole_milliseconds},
    watch::{
        Fleet, Timing,
        identity::{self, Stranger},
    },
};

/// The cycles from a poll to the next, by how many in a row found the device silent.
const BACK_OFF: [u32; 6] = [1, 1, 2, 4, 8, 10];
/// An agent that passes to another id waits this many cycles, which is more than `max_age`.
const HANDOVER_CYCLES: u32 = 3;

/// What becomes of a device's moment.
#[derive(Debug)]
pub enum Turn<'a> {
    Poll(Due<'a>),
    Skip(Skip),
}

#[derive(Debug)]
pub struct Due<'a> {
    pub fleet: &'a Fleet,
    pub position: usize,
    pub plan: &'a Plan,
    pub learned: Learned,
    pub start_by: Instant,
    /// How many moments in a row it lost to overload. Serving these first is what starves nobody.
    pub priority: u8,
    pub ticket: Ticket,
}

impl Due<'_> {
    pub fn into_job(self, address: SocketAddr) -> Job<Ticket> {
        let class = self.fleet.targets.class(self.position);
        let mut job = Job::new(class.target(address), self.plan, self.ticket);
        (job.group, job.learned) = (class.group, self.learned);
        (job.start_by, job.priority) = (Some(self.start_by), self.priority);
        job
    }
}

/// Travels with a poll, and must come back to [`Schedule::finish`] or [`Schedule::withdraw`].
#[derive(Clone, Debug)]
pub struct Ticket {
    pub key: Key,
    pub token: Token,
    pub moment: Instant,
    pub profile: Arc<Profile>,
    cycle: u32,
    asked: Periods,
    reads_mac: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// It could not start in time.
    Late,
    /// Its last poll has not ended.
    Busy,
    BackedOff,
    Paused,
    /// An earlier watcher, or the same agent under another id, may have polled it just now.
    Held,
    /// Its partition's lease ended before the poll did.
    Abandoned,
    /// Its CMTS says so.
    Offline,
}

/// What is kept about each device.
#[derive(Clone, Copy, Debug)]
struct Track {
    learned: Learned,
    /// The first cycle in which it may be polled again.
    resume: u32,
    /// When its data turns stale, in tenths of a second since the watcher started.
    fresh_until: u32,
    missed: u8,
    silences: u8,
    /// The slower periods that have come round and not been read.
    owed: Periods,
    busy: bool,
}

const _: () = assert!(size_of::<Track>() <= 24);

impl Track {
    fn new(resume: u32) -> Self {
        Self {
            learned: Learned::default(),
            resume,
            fresh_until: 0,
            missed: 0,
            silences: 0,
            owed: Periods::ALL,
            busy: false,
        }
    }
}

#[derive(Debug)]
pub struct Schedule {
    timing: Timing,
    fleet: Arc<Fleet>,
    /// By the fleet's positions.
    tracks: Vec<Track>,
    /// By the roster's profiles.
    plans: Vec<Plans>,
    clock: Clock,
    /// Every moment before this has been offered. It is whole milliseconds, as a lease records it.
    offered: Duration,
    share: Share,
    started: Instant,
    held_until: Instant,
    /// Agents that a reload took from their id, and the cycle from which another id may poll them.
    vacated: HashMap<AgentHash, (Key, u32)>,
}

impl Schedule {
    /// Starts at the present moment, and skips all moments during `hold`.
    pub fn new(fleet: Arc<Fleet>, now: Instant, wall: SystemTime, hold: Duration) -> Self {
        let clock = Clock::new(fleet.timing, now, wall);
        Self {
            timing: fleet.timing,
            tracks: vec![Track::new(0); fleet.keys.len()],
            plans: plans(&fleet, Vec::new()),
            fleet,
            offered: whole_milliseconds(clock.time()),
            share: Share::whole(),
            clock,
            started: now,
            held_until: now + hold,
            vacated: HashMap::new(),
        }
    }

    pub fn fleet(&self) -> &Arc<Fleet> {
        &self.fleet
    }

    pub fn is_held(&self, now: Instant) -> bool {
        now < self.held_until
    }

    /// The start of some interval, which fixes all the others.
    pub fn interval_start(&self) -> Instant {
        let time = self.clock.time();
        self.clock.instant(time - place_in(self.timing.interval, time) + self.timing.interval)
    }

    /// Whether its moments are those of any other watcher that keeps the same wall clock.
    pub fn is_in_step(&self) -> bool {
        self.clock.skew() <= self.timing.step_tolerance()
    }

    /// Offers a partition's moments from `first` on. If that has just passed, none is lost.
    pub fn take_on(&mut self, partition: Partition, token: Token, first: Timestamp) {
        let from = self.clock.time_of(first);
        self.share.set(partition, Some(Right { token, from }));
        let gap = self.clock.timestamp(self.offered).since(first);
        if from < self.offered && gap <= self.timing.longest_arrears() {
            self.share.owe(partition, from..self.offered);
        }
    }

    /// Offers no more of a partition's moments, and returns the first that is left for others.
    pub fn give_up(&mut self, partition: Partition) -> Timestamp {
        let from = self.share.right(partition).unwrap_or_default().from;
        self.share.set(partition, None);
        self.clock.timestamp(self.offered.max(from))
    }

    fn cycle(&self, time: Duration) -> u32 {
        (time.as_nanos() / self.timing.interval.as_nanos()) as u32
    }

    /// The first moment from `time` on: its cycle and the device's position.
    fn upcoming(&self, time: Duration) -> (u32, usize) {
        let phase = place_in(self.timing.interval, time);
        (self.cycle(time), self.fleet.keys.partition_point(|&key| self.timing.phase(key) < phase))
    }

    /// A moment by its cycle and position. The position after the last is the next cycle's first.
    fn moment(&self, cycle: u32, position: usize) -> Option<(u32, usize, Duration)> {
        let (cycle, position) =
            if position < self.tracks.len() { (cycle, position) } else { (cycle + 1, 0) };
        let phase = self.timing.phase(*self.fleet.keys.get(position)?);
        Some((cycle, position, self.timing.interval * cycle + phase))
    }

    pub fn next_moment(&self) -> Option<Instant> {
        let (cycle, position) = self.upcoming(self.offered);
        self.moment(cycle, position).map(|(.., time)| self.clock.instant(time))
    }

    /// Offers every moment up to `now`.
    pub fn advance(&mut self, now: Instant, wall: SystemTime, mut take: impl FnMut(Turn<'_>)) {
        self.clock.advance(now, wall);
        let until = whole_milliseconds(self.clock.time());
        for arrears in self.share.take_arrears(until.saturating_sub(self.offered)) {
            self.offer(now, arrears.time, arrears.partitions, &mut take);
        }
        // After a long freeze, two cycles of moments say all that there is to say.
        self.offered = self.offered.max(until.saturating_sub(2 * self.timing.interval));
        self.offer(now, self.offered..until, Partitions::ALL, &mut take);
        self.offered = self.offered.max(until);
    }

    fn offer(
        &mut self,
        now: Instant,
        stretch: Range<Duration>,
        partitions: Partitions,
        take: &mut impl FnMut(Turn<'_>),
    ) {
        let mut next = self.upcoming(stretch.start);
        while let Some((cycle, position, time)) =
            self.moment(next.0, next.1).filter(|&(.., time)| time < stretch.end)
        {
            if partitions.contains(self.fleet.keys[position].partition())
                && let Some(turn) = self.turn(now, cycle, position, time)
            {
                take(turn);
            }
            next = (cycle, position + 1);
        }
    }

    /// None if the device is another watcher's.
    fn turn(
        &mut self,
        now: Instant,
        cycle: u32,
        position: usize,
        time: Duration,
    ) -> Option<Turn<'_>> {
        let (key, class) = (self.fleet.keys[position], self.fleet.targets.class(position));
        let (track, plans) = (&mut self.tracks[position], &mut self.plans[class.profile]);
        track.owed.0 |= plans.due(key, cycle).0;
        let (Right { token, from }, moment) =
            (self.share.right(key.partition())?, self.clock.instant(time));
        let start_by = moment + self.timing.lateness_limit();
        Some(Turn::Skip(if class.offline {
            Skip::Offline
        } else if class.paused {
            Skip::Paused
        } else if moment < self.held_until || time < from {
            Skip::Held
        } else if cycle < track.resume {
            if track.silences > 0 { Skip::BackedOff } else { Skip::Held }
        } else if track.busy {
            Skip::Busy
        } else if now > start_by {
            track.missed = track.missed.saturating_add(1);
            Skip::Late
        } else {
            track.busy = true;
            let ticket = Ticket {
                key,
                token,
                moment,
                profile: plans.profile.clone(),
                cycle,
                asked: track.owed,
                reads_mac: class.check_mac,
            };
            let (plan, learned, priority) =
                (plans.plan(track.owed, class.check_mac), track.learned, track.missed);
            return Some(Turn::Poll(Due {
                fleet: &self.fleet,
                position,
                plan,
                learned,
                start_by,
                priority,
                ticket,
            }));
        }))
    }

    /// Takes back a poll that was never attempted.
    pub fn withdraw(&mut self, ticket: &Ticket) {
        if let Some(position) = self.fleet.position(ticket.key) {
            self.tracks[position].busy = false;
        }
    }

    /// Empties the outcome of a modem's poll unless it is known to be that modem's.
    pub fn vet(&self, outcome: &mut Outcome<Ticket>) -> Option<Stranger> {
        let position = outcome.tag.reads_mac.then(|| self.fleet.position(outcome.tag.key))??;
        identity::vet(&self.fleet.targets.devices()[position].id, outcome)
    }

    /// Takes note of how a poll ended, and says whether its device is still in the fleet.
    pub fn finish(&mut self, outcome: &Outcome<Ticket>) -> bool {
        let (ticket, status) = (&outcome.tag, outcome.status());
        let Some(position) = self.fleet.position(ticket.key) else { return false };
        let fresh_until = self.tenths(outcome.started + self.timing.max_age);
        let (track, plans) =
            (&mut self.tracks[position], &self.plans[self.fleet.targets.class(position).profile]);
        track.busy = false;
        if status == Status::Skipped {
            track.missed = track.missed.saturating_add(1);
            return true;
        }
        (track.learned, track.missed) = (outcome.learned, 0);
        track.silences =
            if outcome.learned.was_silent() { track.silences.saturating_add(1) } else { 0 };
        let rest = BACK_OFF[usize::from(track.silences).min(BACK_OFF.len() - 1)];
        track.resume = track.resume.max(ticket.cycle + rest);

        let (unread, lacks_regular) = match status {
            _ if ticket.reads_mac && outcome.snapshot == SnapshotBuf::default() => {
                (Periods::ALL, true)
            }
            Status::Ok if Arc::ptr_eq(&plans.profile, &ticket.profile) => (Periods(0), false),
            _ => plans.unread(outcome.snapshot.as_snapshot()),
        };
        track.owed.0 &= !ticket.asked.0 | unread.0;
        if !lacks_regular {
            track.fresh_until = fresh_until;
        }
        true
    }

    fn tenths(&self, at: Instant) -> u32 {
        ((at - self.started).as_millis() / 100) as u32
    }

    /// Of its own devices, those that this watcher has not read in full within `max_age`, and those that are backing off.
    pub fn stale_and_silent(&self, now: Instant) -> (usize, usize) {
        let now = self.tenths(now);
        let tracks = self.tracks.iter().zip(&self.fleet.keys).enumerate();
        let own = tracks.filter(|(_, (_, key))| self.share.right(key.partition()).is_some());
        own.fold((0, 0), |(stale, silent), (at, (track, _))| {
            (
                stale
                    + usize::from(
                        track.fresh_until <= now && !self.fleet.targets.class(at).offline,
                    ),
                silent + usize::from(track.silences > 1),
            )
        })
    }

    /// Changes to a reloaded fleet. A device that stays keeps its moments and all that is known of it.
    pub fn replace(&mut self, fleet: Arc<Fleet>) {
        let (old, cycle) = (std::mem::replace(&mut self.fleet, fleet), self.cycle(self.offered));
        let new = &self.fleet;
        self.plans = plans(new, std::mem::take(&mut self.plans));
        let same_profile: Vec<Vec<_>> = old
            .targets
            .profiles()
            .iter()
            .map(|old| new.targets.profiles().iter().map(|new| old == new).collect())
            .collect();

        self.vacated.retain(|_, (_, free_from)| *free_from > cycle);
        let mut tracks = vec![Track::new(0); new.keys.len()];
        let mut at = 0;
        for (was_at, (&key, mut track)) in old.keys.iter().zip(self.tracks.drain(..)).enumerate() {
            at += new.keys[at..].iter().take_while(|&&other| other < key).count();
            let (stays, agent) = (new.keys.get(at) == Some(&key), old.targets.agent(was_at));
            if !stays || new.targets.agent(at) != agent {
                self.vacated.insert(agent, (key, cycle + HANDOVER_CYCLES));
                // A wait for an agent to pass from another id outlasts a spell offline.
                let resume = if track.silences == 0 { track.resume } else { 0 };
                track = Track {
                    busy: track.busy,
                    fresh_until: track.fresh_until,
                    ..Track::new(resume)
                };
            }
            if stays {
                if !same_profile[old.targets.class(was_at).profile][new.targets.class(at).profile] {
                    track.owed = Periods::ALL;
                }
                tracks[at] = track;
            }
        }
        for (at, track) in tracks.iter_mut().enumerate().filter(|_| !self.vacated.is_empty()) {
            match self.vacated.get(&new.targets.agent(at)) {
                Some(&(owner, free_from)) if owner != new.keys[at] => {
                    track.resume = track.resume.max(free_from)
                }
                _ => {}
            }
        }
        self.tracks = tracks;
    }
}

/// The plans of a profile that has not changed are kept, for the sizes that they have learned.
fn plans(fleet: &Fleet, mut known: Vec<Plans>) -> Vec<Plans> {
    let plans = |profile: &Arc<Profile>| match known.iter().position(|it| it.profile == *profile) {
        Some(at) => known.swap_remove(at),
        None => Plans::new(profile.clone(), fleet.timing),
    };
    fleet.targets.profiles().iter().map(plans).collect()
}
