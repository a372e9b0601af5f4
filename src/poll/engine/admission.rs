//! Admission control: which poll may send next, under the overall limits and those of its group.
//!
//! A poll needs a *permit* to send. Permits come from two budgets, `Limits::in_flight` and
//! `Limits::retrying`, and a poll normally keeps its permit from one request to the next.
//!
//! Each group has a queue for each kind of request, and the groups with queued requests are served
//! round-robin. A group that has reached its own limits leaves the rotation, so it delays no other
//! group.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    num::NonZeroU32,
    time::Instant,
};

use super::{pacer::Pacer, priority_queue::PriorityQueue, slots::PollKey};
use crate::poll::{Group, Limits};

/// The kinds of request, in order of priority. Polls in progress come before new ones, which keeps
/// each poll short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// The next request of a poll that holds a permit.
    Continue,
    /// A retry of a poll that released its permit when a request timed out.
    Retry,
    /// The first request of a new poll.
    Start,
    /// The first request to a device that did not answer its previous poll.
    StartSilent,
}

const QUEUES: [Queue; 4] = [Queue::Continue, Queue::Retry, Queue::Start, Queue::StartSilent];
/// Under a packet rate limit, one new poll in this many goes to a silent device, so that its
/// recovery is still noticed.
const SILENT_SHARE: u8 = 8;

impl Queue {
    /// The budget from which a poll in this queue needs a permit, or `None` if it already has one.
    pub(super) fn budget(self) -> Option<Budget> {
        match self {
            Self::Continue => None,
            Self::Retry | Self::StartSilent => Some(Budget::Retrying),
            Self::Start => Some(Budget::InFlight),
        }
    }
}

/// The two pools of permits, sized by `Limits::in_flight` and `Limits::retrying`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Budget {
    InFlight,
    Retrying,
}

/// The position of a group in `Admission::groups`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GroupIndex(usize);

/// One set of limits, with the permits held from each budget and the state of the rate limit.
#[derive(Debug)]
struct LimitState {
    limits: Limits,
    held: [u32; 2],
    pacer: Pacer,
}

impl LimitState {
    fn new(limits: Limits) -> Self {
        Self { limits, held: [0; 2], pacer: Pacer::default() }
    }

    /// Returns whether the rate has risen. The pacer is then reset, so that the new rate applies
    /// immediately and not after the old rate's interval.
    fn set(&mut self, limits: Limits) -> bool {
        let rate = |limits: Limits| limits.packets_per_second.unwrap_or(NonZeroU32::MAX);
        let is_faster = rate(limits) > rate(self.limits);
        if is_faster {
            self.pacer = Pacer::default();
        }
        self.limits = limits;
        is_faster
    }

    #[inline]
    fn has_room(&self, budget: Option<Budget>) -> bool {
        match budget {
            None => true,
            Some(Budget::InFlight) => self.held[0] < self.limits.in_flight.get(),
            Some(Budget::Retrying) => self.held[1] < self.limits.retrying.get(),
        }
    }

    #[inline]
    fn acquire(&mut self, now: Instant, budget: Option<Budget>) {
        self.pacer.spend(now, self.limits.packets_per_second);
        if let Some(budget) = budget {
            self.held[budget as usize] += 1;
        }
    }
}

/// One group's limits, and its queued polls for each kind of request.
#[derive(Debug)]
struct GroupState {
    limit_state: LimitState,
    queues: [PriorityQueue; 4],
    in_rotation: [bool; 4],
    is_rate_limited: bool,
}

#[derive(Debug)]
pub(super) struct Admission {
    overall: LimitState,
    group_limits: Limits,
    groups: Vec<GroupState>,
    indexes: foldhash::HashMap<Group, GroupIndex>,
    /// For each kind of request, the groups that have one queued, in round-robin order.
    rotations: [VecDeque<GroupIndex>; 4],
    /// Groups that are blocked by their packet rate limit, with the time at which each may send
    /// again.
    rate_limited: BinaryHeap<Reverse<(Instant, GroupIndex)>>,
    /// When the overall rate limit next allows a request, if one is blocked by it.
    resume_at: Option<Instant>,
    /// How many polls have started since the last poll of a silent device.
    starts: u8,
}

impl Admission {
    const UNGROUPED: GroupIndex = GroupIndex(0);

    pub(super) fn new(overall: Limits, group_limits: Limits) -> Self {
        Self {
            overall: LimitState::new(overall),
            group_limits,
            groups: vec![GroupState::new(Limits::NONE)],
            indexes: Default::default(),
            rotations: Default::default(),
            rate_limited: BinaryHeap::new(),
            resume_at: None,
            starts: 0,
        }
    }

    #[inline]
    pub(super) fn index(&mut self, group: Option<Group>) -> GroupIndex {
        let Some(group) = group else { return Self::UNGROUPED };
        *self.indexes.entry(group).or_insert_with(|| {
            self.groups.push(GroupState::new(self.group_limits));
            GroupIndex(self.groups.len() - 1)
        })
    }

    pub(super) fn set_overall_limits(&mut self, limits: Limits) {
        self.overall.set(limits);
    }

    pub(super) fn set_limits(&mut self, group: Group, limits: Limits) {
        let index = self.index(Some(group));
        let group = &mut self.groups[index.0];
        if group.limit_state.set(limits) {
            group.is_rate_limited = false;
        }
        self.rejoin(index);
    }

    /// How many polls hold a permit.
    #[inline]
    pub(super) fn in_flight(&self) -> usize {
        self.overall.held.iter().map(|&held| held as usize).sum()
    }

    /// How many new polls the overall limits would allow to start now.
    #[inline]
    pub(super) fn free_permits(&self) -> usize {
        let free = self.overall.limits.in_flight.get().saturating_sub(self.overall.held[0]);
        if self.resume_at.is_some() { 0 } else { free as usize }
    }

    /// Whether a new poll is waiting that is not blocked by its own group's limits.
    #[inline]
    pub(super) fn has_start_waiting(&self) -> bool {
        !self.rotations[Queue::Start as usize].is_empty()
    }

    /// Queues a poll behind those of its group that have the same priority or a higher one.
    #[inline]
    pub(super) fn push(&mut self, index: GroupIndex, queue: Queue, key: PollKey, priority: u8) {
        self.groups[index.0].queues[queue as usize].push(key, priority);
        self.rejoin_queue(index, queue);
    }

    #[inline]
    fn rejoin_queue(&mut self, index: GroupIndex, queue: Queue) {
        let (group, at) = (&mut self.groups[index.0], queue as usize);
        if !group.in_rotation[at] && !group.is_rate_limited && !group.queues[at].is_empty() {
            group.in_rotation[at] = true;
            self.rotations[at].push_back(index);
        }
    }

    fn rejoin(&mut self, index: GroupIndex) {
        QUEUES.into_iter().for_each(|queue| self.rejoin_queue(index, queue));
    }

    /// Chooses the next poll that may send, and takes a permit for it if its queue requires one.
    /// Keys for which `is_valid` returns false are discarded.
    #[inline]
    pub(super) fn grant(
        &mut self,
        now: Instant,
        is_valid: impl Fn(PollKey) -> bool,
    ) -> Option<(PollKey, Queue)> {
        while let Some(&Reverse((until, index))) = self.rate_limited.peek()
            && until <= now
        {
            self.rate_limited.pop();
            self.groups[index.0].is_rate_limited = false;
            self.rejoin(index);
        }
        self.resume_at = None;
        let mut order = QUEUES;
        if self.starts >= SILENT_SHARE - 1 {
            order.swap(Queue::Start as usize, Queue::StartSilent as usize);
        }
        for queue in order {
            while !self.rotations[queue as usize].is_empty()
                && self.overall.has_room(queue.budget())
            {
                self.resume_at = self.overall.pacer.blocked_until(now);
                if self.resume_at.is_some() {
                    return None;
                }
                if let Some(key) = self.take_turn(now, queue, &is_valid) {
                    self.overall.acquire(now, queue.budget());
                    self.starts = match queue {
                        Queue::Start => self.starts.saturating_add(1),
                        Queue::StartSilent => 0,
                        _ => self.starts,
                    };
                    return Some((key, queue));
                }
            }
        }
        None
    }

    #[inline]
    fn take_turn(
        &mut self,
        now: Instant,
        queue: Queue,
        is_valid: impl Fn(PollKey) -> bool,
    ) -> Option<PollKey> {
        let index = self.rotations[queue as usize].pop_front()?;
        let group = &mut self.groups[index.0];
        group.in_rotation[queue as usize] = false;
        if group.is_rate_limited || !group.limit_state.has_room(queue.budget()) {
            return None;
        }
        if let Some(until) = group.limit_state.pacer.blocked_until(now) {
            group.is_rate_limited = true;
            self.rate_limited.push(Reverse((until, index)));
            return None;
        }
        let key = group.queues[queue as usize].pop(is_valid)?;
        group.limit_state.acquire(now, queue.budget());
        self.rejoin_queue(index, queue);
        Some(key)
    }

    #[inline]
    pub(super) fn release(&mut self, index: GroupIndex, budget: Budget) {
        self.overall.held[budget as usize] -= 1;
        self.groups[index.0].limit_state.held[budget as usize] -= 1;
        self.rejoin(index);
    }

    /// Exchanges a poll's in-flight permit for a retrying permit. Returns false if none is free.
    pub(super) fn demote(&mut self, index: GroupIndex) -> bool {
        let limit_states = [&mut self.overall, &mut self.groups[index.0].limit_state];
        let has_room =
            limit_states.iter().all(|limit_state| limit_state.has_room(Some(Budget::Retrying)));
        if has_room {
            limit_states
                .into_iter()
                .for_each(|limit_state| limit_state.held[Budget::Retrying as usize] += 1);
            self.release(index, Budget::InFlight);
        }
        has_room
    }

    /// When a rate limit next allows a waiting request to be sent.
    #[inline]
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.rate_limited
            .peek()
            .map(|&Reverse((until, _))| until)
            .into_iter()
            .chain(self.resume_at)
            .min()
    }
}

impl GroupState {
    fn new(limits: Limits) -> Self {
        Self {
            limit_state: LimitState::new(limits),
            queues: Default::default(),
            in_rotation: [false; 4],
            is_rate_limited: false,
        }
    }
}
