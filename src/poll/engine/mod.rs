//! The state machine that polls a fleet, without I/O. The caller passes in the time and received
//! datagrams, and takes out requests to send, outcomes and the next deadline.
//!
//! This file has the state and the intake of jobs. A poll then passes through `transmit`, `receive`
//! and `timeout`, and ends in `finish`. `admission` decides which poll may send, and defines
//! permits.

mod admission;
mod exchange;
mod finish;
mod ids;
mod lanes;
mod overdue;
mod pacer;
mod prefetch;
mod priority_queue;
mod receive;
#[cfg(feature = "v3")]
mod receive_v3;
mod slots;
mod timeout;
mod transmit;

use std::{
    collections::VecDeque,
    fmt,
    hash::BuildHasher,
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use admission::{Admission, Budget, GroupIndex, Queue};
use exchange::Exchange;
use ids::Ids;
pub use lanes::Lane;
use lanes::Lanes;
use overdue::FirstRequests;
use slots::{PollKey, SlotIndex, Slots};
pub use transmit::Transmit;

use super::{Config, Group, Job, Limits, Outcome, Stats, config::LONGEST_WAIT};

/// No new job is taken while this many outcomes wait for the consumer.
const MAX_OUTCOMES: usize = 256;
/// The size of the request buffer. It fits a frame's worth of the longest OIDs, plus any reasonable
/// community.
const LARGEST_REQUEST: usize = 8192;

/// Polls any number of devices, without sockets, tasks or a clock. [`Poller`](super::Poller) drives
/// one on tokio; use this directly with another runtime or in a simulation.
///
/// After any `handle_*` call, [`submit`](Self::submit) or [`abandon`](Self::abandon), call
/// [`poll_transmit`](Self::poll_transmit)
/// and [`poll_outcome`](Self::poll_outcome) until they return `None`, then wait for a datagram or
/// [`next_deadline`](Self::next_deadline).
///
/// ```
/// # #[cfg(feature = "sim")] {
/// use std::{num::NonZeroUsize, time::{Duration, Instant}};
/// use cablewatch::poll::{Config, Engine, Fetch, Job, Plan, Status, Target};
///
/// let plan = Plan::new([Fetch::Walk("1.3.6.1.2.1.1".parse()?)]);
/// let mut engine = Engine::new(Config::default(), NonZeroUsize::MAX);
/// engine.submit(Job::new(Target::new("192.0.2.7:161".parse()?, "public"), &plan, ()));
///
/// // A simulated agent stands in for the network.
/// let (modem, now, mut buffer) = (cablewatch::sim::Agent::modem(), Instant::now(), [0; 1472]);
/// while let Some(request) = engine.poll_transmit(now) {
///     let from = request.to;
///     if let Some(reply) = modem.answer(request.datagram, 0, Duration::ZERO, &mut buffer) {
///         engine.handle_datagram(now, from, reply);
///     }
/// }
/// assert_eq!(engine.poll_outcome().map(|it| it.status()), Some(Status::Ok));
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Engine<T> {
    config: Config,
    polls: Slots<Poll<T>>,
    admission: Admission,
    lanes: Lanes,
    ids: Ids,
    first_requests: FirstRequests,
    /// The most recently submitted poll of each device that has one. A new job for the device is
    /// chained behind it.
    devices: foldhash::HashMap<DeviceKey, SlotIndex>,
    #[expect(clippy::vec_box, reason = "the boxes move between here and the polls")]
    spare_exchanges: Vec<Box<Exchange>>,
    outcomes: VecDeque<Outcome<T>>,
    /// Polls that the next `poll_transmit` ends.
    abandoned: Vec<PollKey>,
    /// How many polls have not sent their first request.
    unstarted: usize,
    /// How many started polls are waiting for a permit.
    parked: usize,
    /// The memory held by the values of all large polls.
    large_bytes: usize,
    /// The total time for which the engine was not driven, as passed to `excuse`.
    stalled: Duration,
    send_until: Option<Instant>,
    request: Box<[u8]>,
    /// The last reply that was decrypted.
    #[cfg(feature = "v3")]
    plaintext: Vec<u8>,
    stats: Stats,
}

/// A hash of [`Target::agent`](super::Target::agent). A collision is harmless: the two devices are
/// polled one after the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DeviceKey(u64);

/// A submitted job and its scheduling state.
struct Poll<T> {
    job: Job<T>,
    group: GroupIndex,
    /// `None` for a client's job, which does not wait for other jobs of the same device.
    device: Option<DeviceKey>,
    /// Whether this poll is waiting for an earlier job of the same device to end.
    waits_for_device: bool,
    /// A later job for the same device, which waits for this one to end.
    next_for_device: Option<SlotIndex>,
    /// The request state. `None` until the first request is sent.
    exchange: Option<Box<Exchange>>,
    /// The poll's permit and socket. `None` before the poll starts, while its first request is
    /// overdue, and while it is parked (waiting for a new permit).
    permit: Option<(Budget, Lane)>,
    /// Whether the poll is waiting for a reply, and not for permission to send.
    awaiting_reply: bool,
    /// Set by `abandon`. A job that is queued behind another ends when that one does.
    abandoned: bool,
}

impl<T> Poll<T> {
    /// Whether the poll holds an in-flight permit, and its first request has had no reply of any
    /// kind.
    fn may_become_overdue(&self) -> bool {
        let is_unanswered = |exchange: &Exchange| exchange.requests == 1 && !exchange.got_reply;
        self.awaiting_reply
            && matches!(self.permit, Some((Budget::InFlight, _)))
            && self.exchange.as_deref().is_some_and(is_unanswered)
    }
}

impl<T> Engine<T> {
    /// Makes an engine that keeps at most `lane_capacity` requests in flight on one [`Lane`].
    pub fn new(config: Config, lane_capacity: NonZeroUsize) -> Self {
        Self {
            polls: Slots::new(),
            admission: Admission::new(config.limits, config.group_limits),
            lanes: Lanes::new(lane_capacity),
            ids: Ids::new(),
            first_requests: FirstRequests::new(config.timeout.min(LONGEST_WAIT)),
            devices: Default::default(),
            spare_exchanges: Vec::new(),
            outcomes: VecDeque::new(),
            abandoned: Vec::new(),
            unstarted: 0,
            parked: 0,
            large_bytes: 0,
            stalled: Duration::ZERO,
            send_until: None,
            request: vec![0; LARGEST_REQUEST].into(),
            #[cfg(feature = "v3")]
            plaintext: Vec::new(),
            stats: Stats::default(),
            config: config.bounded(),
        }
    }

    /// Replaces [`Config::limits`]. Polls already in flight continue.
    pub fn set_limits(&mut self, limits: Limits) {
        self.admission.set_overall_limits(limits);
    }

    /// Sets one group's limits. Polls already in flight continue.
    pub fn set_group_limits(&mut self, group: Group, limits: Limits) {
        self.admission.set_limits(group, limits);
    }

    /// Sets a time after which nothing is sent. From then on, a poll that has a request to send
    /// ends as [`Failure::Abandoned`](super::Failure::Abandoned). This is for a caller that polls
    /// under a lease, and extends the time whenever it renews the lease.
    pub fn send_until(&mut self, time: Option<Instant>) {
        self.send_until = time;
    }

    /// Sends nothing more for the jobs whose tags match, and does not wait for their replies. The
    /// next [`poll_transmit`](Self::poll_transmit) ends them as
    /// [`Failure::Abandoned`](super::Failure::Abandoned). One that waits for an earlier job of its
    /// agent ends when that job does.
    pub fn abandon(&mut self, mut matches: impl FnMut(&T) -> bool) {
        for (key, poll) in self.polls.iter_mut() {
            if matches(&poll.job.tag)
                && !std::mem::replace(&mut poll.abandoned, true)
                && !poll.waits_for_device
            {
                self.abandoned.push(key);
            }
        }
    }

    /// Whether to submit another job. Submitting only while this holds keeps memory bounded.
    ///
    /// It is true if the overall limits would let more polls start than are waiting, or if no job
    /// is waiting for the overall limits. It is false once [`Config::backlog`] jobs are waiting, or
    /// 256 outcomes are unread.
    pub fn wants_job(&self) -> bool {
        // The keys of skipped jobs stay in the queues until they reach the front. They must not
        // count as waiting jobs, or no new job would be taken.
        let none_waits = self.unstarted == 0 || !self.admission.has_start_waiting();
        (none_waits || self.unstarted < self.admission.free_permits())
            && self.unstarted < self.config.backlog
            && !self.is_backed_up()
    }

    /// Whether so many outcomes are unread that the driver should stop producing more.
    pub(super) fn is_backed_up(&self) -> bool {
        self.outcomes.len() >= MAX_OUTCOMES
    }

    /// Queues a job. Jobs for one [agent](super::Target::agent) run one after another.
    pub fn submit(&mut self, mut job: Job<T>) {
        let address = &mut job.target.address;
        address.set_ip(address.ip().to_canonical());
        let device_key = || DeviceKey(self.devices.hasher().hash_one(job.target.agent()));
        let device = job.client_config.is_none().then(device_key);
        let group = self.admission.index(job.group);
        let poll = Poll {
            job,
            group,
            device,
            waits_for_device: true,
            next_for_device: None,
            exchange: None,
            permit: None,
            awaiting_reply: false,
            abandoned: false,
        };
        let slot = self.polls.insert(poll);
        self.unstarted += 1;
        match device.and_then(|device| self.devices.insert(device, slot)) {
            Some(earlier) => self.polls[earlier].next_for_device = Some(slot),
            None => self.queue_start(slot),
        }
    }

    fn queue_start(&mut self, slot: SlotIndex) {
        self.polls[slot].waits_for_device = false;
        let Poll { ref job, group, abandoned, .. } = self.polls[slot];
        if abandoned {
            return self.abandoned.push(self.polls.key(slot));
        }
        let queue = if job.learned.is_probably_dead() { Queue::StartSilent } else { Queue::Start };
        self.admission.push(group, queue, self.polls.key(slot), job.priority);
        if let Some(start_by) = job.start_by {
            self.polls.set_timer(slot, start_by);
        }
    }

    /// Lowers how many requests one lane may have in flight. Requests already in flight are
    /// unaffected.
    pub(super) fn lower_lane_capacity(&mut self, capacity: NonZeroUsize) {
        self.lanes.lower_capacity(capacity);
    }

    /// How many requests have timed out.
    pub(super) fn timeouts(&self) -> u64 {
        self.stats.timeouts
    }

    /// How many jobs have been submitted whose outcomes have not been taken yet.
    pub fn pending(&self) -> usize {
        self.polls.len() + self.outcomes.len()
    }

    /// How many polls hold a permit, from either budget.
    pub(super) fn in_flight(&self) -> usize {
        self.admission.in_flight()
    }

    /// The total number of requests sent, or `None` if no poll is waiting for a reply. This scans
    /// all polls.
    pub(super) fn requests_if_awaiting_reply(&mut self) -> Option<u64> {
        self.polls.iter_mut().any(|(_, poll)| poll.awaiting_reply).then_some(self.stats.requests)
    }

    /// The totals so far. The engine has no sockets, so the only drops counted are those passed to
    /// `handle_send_error`.
    pub fn stats(&self) -> Stats {
        self.stats.clone()
    }
}

impl<T> fmt::Debug for Engine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("pending", &self.pending())
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}
