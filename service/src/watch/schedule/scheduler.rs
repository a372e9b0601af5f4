//! The scheduler, which has no sockets and reads no clock.
//!
//! A device's slots are at `k * interval + phase`. Each slot is offered once, and is either used or
//! skipped; a missed slot is never made up. That rule alone ensures that no device is polled more
//! than twice in `max_age`.

use std::{
    collections::HashMap,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use cablewatch::poll::Outcome;

use super::{
    assignments::{Assignment, Assignments},
    clock::{Clock, offset_in},
    decision::{Decision, DuePoll, PollTag, Skip},
    device::DeviceState,
};
use crate::{
    fleet::targets::AgentHash,
    profile::Profile,
    store::{Key, Partition, Partitions, Token},
    support::{time::Timestamp, units::whole_milliseconds},
    watch::{
        fleet::Fleet,
        identity::{self, MacMismatch},
        plans::{Periods, Plans},
        timing::Timing,
    },
};

/// When an agent gets another id, it is not polled for up to this many cycles, which is longer than
/// `max_age`. That happens in a reload, or when discovery finds that an address has passed to
/// another modem. The wait is not stored, so a watcher that starts during it may poll once too
/// often.
const ID_CHANGE_CYCLES: u32 = 3;

/// The slots of a fleet's devices, and the state that decides whether each is used.
#[derive(Debug)]
pub struct Schedule {
    timing: Timing,
    fleet: Arc<Fleet>,
    /// One for each device, in the fleet's order.
    states: Vec<DeviceState>,
    /// One for each of the fleet's profiles, in the same order.
    plans: Vec<Plans>,
    clock: Clock,
    /// Every slot before this time has been offered. It is in whole milliseconds, because that is
    /// how a lease records it.
    offered: Duration,
    assignments: Assignments,
    started: Instant,
    held_until: Instant,
    /// Agents that a reload separated from their device: the device's key, and the first cycle in
    /// which the agent may be polled under another key.
    vacated: HashMap<AgentHash, (Key, u32)>,
}

impl Schedule {
    /// Starts at `now`, with every partition. The slots during the first `hold` are skipped.
    pub fn new(fleet: Arc<Fleet>, now: Instant, wall: SystemTime, hold: Duration) -> Self {
        let clock = Clock::new(fleet.timing, now, wall);
        Self {
            timing: fleet.timing,
            states: vec![DeviceState::new(0); fleet.keys.len()],
            plans: plans(&fleet, Vec::new()),
            fleet,
            offered: whole_milliseconds(clock.time()),
            assignments: Assignments::all(),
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

    /// When the next interval starts. The starts of all other intervals follow from it.
    pub fn interval_start(&self) -> Instant {
        let time = self.clock.time();
        self.clock.instant(time - offset_in(self.timing.interval, time) + self.timing.interval)
    }

    /// Whether the schedule has slewed close enough to the wall clock that its slots match those of
    /// any other watcher on the same clock.
    pub fn is_in_step(&self) -> bool {
        self.clock.skew() <= self.timing.step_tolerance()
    }

    /// Starts to offer a partition's slots, from `first` on. If `first` has only just passed, the
    /// slots since then are offered late instead of being lost.
    pub fn assign(&mut self, partition: Partition, token: Token, first: Timestamp) {
        let from = self.clock.time_of(first);
        self.assignments.set(partition, Some(Assignment { token, from }));
        let gap = self.clock.timestamp(self.offered).since(first);
        if from < self.offered && gap <= self.timing.longest_backlog() {
            self.assignments.add_backlog(partition, from..self.offered);
        }
    }

    /// Stops offering a partition's slots. Returns the time from which they are left to the next
    /// holder.
    pub fn unassign(&mut self, partition: Partition) -> Timestamp {
        let from = self.assignments.assignment(partition).unwrap_or_default().from;
        self.assignments.set(partition, None);
        self.clock.timestamp(self.offered.max(from))
    }

    fn cycle(&self, time: Duration) -> u32 {
        (time.as_nanos() / self.timing.interval.as_nanos()) as u32
    }

    /// The first slot at or after `time`, as its cycle and its device's position.
    fn upcoming(&self, time: Duration) -> (u32, usize) {
        let phase = offset_in(self.timing.interval, time);
        (self.cycle(time), self.fleet.keys.partition_point(|&key| self.timing.phase(key) < phase))
    }

    /// The cycle, position and time of a slot. A position past the last device wraps to the first
    /// device of the next cycle. `None` if the fleet is empty.
    fn slot(&self, cycle: u32, position: usize) -> Option<(u32, usize, Duration)> {
        let (cycle, position) =
            if position < self.states.len() { (cycle, position) } else { (cycle + 1, 0) };
        let phase = self.timing.phase(*self.fleet.keys.get(position)?);
        Some((cycle, position, self.timing.interval * cycle + phase))
    }

    pub fn next_slot(&self) -> Option<Instant> {
        let (cycle, position) = self.upcoming(self.offered);
        self.slot(cycle, position).map(|(.., time)| self.clock.instant(time))
    }

    /// Passes `take` a decision for every slot up to `now` that has not been offered yet.
    pub fn advance(&mut self, now: Instant, wall: SystemTime, mut take: impl FnMut(Decision<'_>)) {
        self.clock.advance(now, wall);
        let until = whole_milliseconds(self.clock.time());
        for backlog in self.assignments.take_backlog(until.saturating_sub(self.offered)) {
            self.offer(now, backlog.time, backlog.partitions, &mut take);
        }
        // After the process has been suspended for long, go through only the last two cycles. Older
        // slots would all be skipped as late, and would add nothing.
        self.offered = self.offered.max(until.saturating_sub(2 * self.timing.interval));
        self.offer(now, self.offered..until, Partitions::ALL, &mut take);
        self.offered = self.offered.max(until);
    }

    fn offer(
        &mut self,
        now: Instant,
        stretch: Range<Duration>,
        partitions: Partitions,
        take: &mut impl FnMut(Decision<'_>),
    ) {
        let mut next = self.upcoming(stretch.start);
        while let Some((cycle, position, time)) =
            self.slot(next.0, next.1).filter(|&(.., time)| time < stretch.end)
        {
            if partitions.contains(self.fleet.keys[position].partition())
                && let Some(decision) = self.decide(now, cycle, position, time)
            {
                take(decision);
            }
            next = (cycle, position + 1);
        }
    }

    /// Decides whether to use a slot. Returns `None` if the device belongs to another watcher.
    fn decide(
        &mut self,
        now: Instant,
        cycle: u32,
        position: usize,
        time: Duration,
    ) -> Option<Decision<'_>> {
        let (key, class) = (self.fleet.keys[position], self.fleet.targets.class(position));
        let (state, plans) = (&mut self.states[position], &mut self.plans[class.profile]);
        state.owed.0 |= plans.due(key, cycle).0;
        let (Assignment { token, from }, slot) =
            (self.assignments.assignment(key.partition())?, self.clock.instant(time));
        let start_by = slot + self.timing.lateness_limit();
        Some(Decision::Skip(if class.offline {
            Skip::Offline
        } else if class.paused {
            Skip::Paused
        } else if slot < self.held_until || time < from {
            Skip::Held
        } else if cycle < state.resume {
            if state.silences > 0 { Skip::BackedOff } else { Skip::Held }
        } else if state.busy {
            Skip::Busy
        } else if now > start_by {
            state.missed = state.missed.saturating_add(1);
            Skip::Late
        } else {
            state.busy = true;
            let tag = PollTag {
                key,
                token,
                slot,
                profile: plans.profile.clone(),
                cycle,
                asked: state.owed,
                reads_mac: class.check_mac,
            };
            let (plan, learned, priority) =
                (plans.plan(state.owed, class.check_mac), state.learned, state.missed);
            return Some(Decision::Poll(DuePoll {
                fleet: &self.fleet,
                position,
                plan,
                learned,
                start_by,
                priority,
                tag,
            }));
        }))
    }

    /// Takes back a poll that was never attempted.
    pub fn withdraw(&mut self, tag: &PollTag) {
        if let Some(position) = self.fleet.position(tag.key) {
            self.states[position].busy = false;
        }
    }

    /// For a modem whose MAC is checked, discards the outcome's values unless they include that
    /// MAC.
    pub fn verify_mac(&self, outcome: &mut Outcome<PollTag>) -> Option<MacMismatch> {
        let position = outcome.tag.reads_mac.then(|| self.fleet.position(outcome.tag.key))??;
        identity::verify_mac(&self.fleet.targets.devices()[position].id, outcome)
    }

    /// Records how a poll ended, and returns whether its device is still in the fleet.
    pub fn finish(&mut self, outcome: &Outcome<PollTag>) -> bool {
        let Some(position) = self.fleet.position(outcome.tag.key) else { return false };
        let fresh_until = self.tenths(outcome.started + self.timing.max_age);
        let (state, plans) =
            (&mut self.states[position], &self.plans[self.fleet.targets.class(position).profile]);
        state.record(outcome, plans, fresh_until);
        true
    }

    /// When the back-off of the device whose poll this was ends, if it has one.
    pub fn resume_at(&self, tag: &PollTag) -> Option<Timestamp> {
        let resume = self.states[self.fleet.position(tag.key)?].resume;
        (resume > tag.cycle + 1).then(|| self.start_of(resume))
    }

    fn start_of(&self, cycle: u32) -> Timestamp {
        self.clock.timestamp(self.timing.interval * cycle)
    }

    fn tenths(&self, at: Instant) -> u32 {
        ((at - self.started).as_millis() / 100) as u32
    }

    /// Counts two kinds of this watcher's devices: those that it has not read in full within
    /// `max_age`, and those that are backing off.
    pub fn stale_and_silent(&self, now: Instant) -> (usize, usize) {
        let now = self.tenths(now);
        let states = self.states.iter().zip(&self.fleet.keys).enumerate();
        let own =
            states.filter(|(_, (_, key))| self.assignments.assignment(key.partition()).is_some());
        own.fold((0, 0), |(stale, silent), (at, (state, _))| {
            (
                stale
                    + usize::from(
                        state.fresh_until <= now && !self.fleet.targets.class(at).offline,
                    ),
                silent + usize::from(state.silences > 1),
            )
        })
    }

    /// Changes to a reloaded fleet. A device that stays keeps its slots and its state, except that
    /// most of the state is reset if it is now another agent.
    ///
    /// Returns this watcher's devices that must wait because their agent had another id, each with
    /// the time at which that ends.
    pub fn replace(&mut self, fleet: Arc<Fleet>) -> Vec<(Key, Timestamp)> {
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
        let mut states = vec![DeviceState::new(0); new.keys.len()];
        let mut at = 0;
        for (was_at, (&key, mut state)) in old.keys.iter().zip(self.states.drain(..)).enumerate() {
            at += new.keys[at..].iter().take_while(|&&other| other < key).count();
            let (stays, agent) = (new.keys.get(at) == Some(&key), old.targets.agent(was_at));
            if !stays || new.targets.agent(at) != agent {
                self.vacated.insert(agent, (key, cycle + ID_CHANGE_CYCLES));
                // A back-off ends here. A wait for an agent that had another id is kept, even if
                // the modem was offline in between.
                let resume = if state.silences == 0 { state.resume } else { 0 };
                state = DeviceState {
                    busy: state.busy,
                    fresh_until: state.fresh_until,
                    ..DeviceState::new(resume)
                };
            }
            if stays {
                if !same_profile[old.targets.class(was_at).profile][new.targets.class(at).profile] {
                    state.owed = Periods::ALL;
                }
                states[at] = state;
            }
        }
        let mut holds = Vec::new();
        for (at, state) in states.iter_mut().enumerate().filter(|_| !self.vacated.is_empty()) {
            match self.vacated.get(&new.targets.agent(at)) {
                Some(&(owner, free_from)) if owner != new.keys[at] && free_from > state.resume => {
                    state.resume = free_from;
                    if self.assignments.assignment(new.keys[at].partition()).is_some() {
                        holds.push((new.keys[at], self.start_of(free_from)));
                    }
                }
                _ => {}
            }
        }
        self.states = states;
        holds
    }
}

/// The plans for each of the fleet's profiles. Those of an unchanged profile are reused, since they
/// have learned the sizes of replies.
fn plans(fleet: &Fleet, mut known: Vec<Plans>) -> Vec<Plans> {
    let plans = |profile: &Arc<Profile>| match known.iter().position(|it| it.profile == *profile) {
        Some(at) => known.swap_remove(at),
        None => Plans::new(profile.clone(), fleet.timing),
    };
    fleet.targets.profiles().iter().map(plans).collect()
}
