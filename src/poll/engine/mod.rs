//! The state machine that polls a fleet, without I/O. The caller passes in the time and received
//! datagrams, and takes out requests to send, outcomes and the next deadline.
//!
//! This file has the state and the intake of jobs. A poll then passes through `transmit`, `receive`
//! and `timeout`, and ends in `finish`. `admission` decides which poll may send, and defines
//! permits.

mod admission;
mod exchange;
mod ids;
mod lanes;
mod overdue;
mod pacer;
mod prefetch;
mod priority_queue;
#[cfg(feature = "v3")]
mod receive_v3;
mod slots;

use std::{
    collections::VecDeque,
    fmt,
    hash::BuildHasher,
    io,
    net::SocketAddr,
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant},
};

use admission::{Admission, Budget, GroupIndex, Queue};
use exchange::Session;
use ids::Ids;
pub use lanes::Lane;
use lanes::Lanes;
use overdue::FirstRequests;
use slots::{SlotIndex, Slots, Ticket};

use super::{
    Config, Failure, Group, Job, Limits, Outcome, Stats, config::LONGEST_WAIT, outcome::Repeatable,
};
use crate::{
    snapshot::SnapshotBuf,
    snmp::{self, Message, Pdu, RequestId},
};

/// No new job is taken while this many outcomes wait for the consumer.
const MAX_OUTCOMES: usize = 256;
/// The most polls that may be parked, that is, waiting for a permit in order to continue. Beyond
/// this number, a device that has not answered at all gets no retries, so that it does not delay
/// devices that do answer.
const MAX_PARKED: usize = 16_384;
/// A poll counts as large once its replies total this many bytes.
const LARGE_POLL: usize = 32 * 1024;
/// The memory that all large polls in progress may hold.
const MAX_LARGE_BYTES: usize = 256 << 20;
/// The size of the request buffer. It fits a frame's worth of the longest OIDs, plus any reasonable
/// community.
const LARGEST_REQUEST: usize = 8192;

/// A request to send.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Transmit<'a> {
    /// The agent's address.
    pub to: SocketAddr,
    /// The socket to send from.
    pub lane: Lane,
    /// The request-id, to pass to [`Engine::handle_send_error`] if sending fails.
    pub id: RequestId,
    /// The bytes. `Debug` does not show them, since they hold the community.
    pub datagram: &'a [u8],
}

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
    spare_sessions: Vec<Box<Session>>,
    outcomes: VecDeque<Outcome<T>>,
    /// Polls that the next `poll_transmit` ends.
    abandoned: Vec<Ticket>,
    /// How many polls have not sent their first request.
    unstarted: usize,
    /// How many started polls are waiting for a permit.
    parked: usize,
    /// The memory held by the values of all large polls.
    large_bytes: usize,
    /// The total time for which the engine was not driven, as passed to `excuse`.
    excused: Duration,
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
    in_line: bool,
    /// A later job for the same device, which waits for this one to end.
    next_in_line: Option<SlotIndex>,
    /// The request state. `None` until the first request is sent.
    session: Option<Box<Session>>,
    /// The poll's permit and socket. `None` before the poll starts, while its first request is
    /// overdue, and while it is parked (waiting for a new permit).
    place: Option<(Budget, Lane)>,
    /// Whether the poll is waiting for a reply, and not for permission to send.
    listening: bool,
    /// Set by `abandon`. A job that is queued behind another ends when that one does.
    abandoned: bool,
}

impl<T> Poll<T> {
    /// Whether the poll holds an in-flight permit, and its first request has had no reply of any
    /// kind.
    fn may_become_overdue(&self) -> bool {
        let is_unheard = |session: &Session| session.requests == 1 && !session.heard;
        self.listening
            && matches!(self.place, Some((Budget::Prompt, _)))
            && self.session.as_deref().is_some_and(is_unheard)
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
            spare_sessions: Vec::new(),
            outcomes: VecDeque::new(),
            abandoned: Vec::new(),
            unstarted: 0,
            parked: 0,
            large_bytes: 0,
            excused: Duration::ZERO,
            send_until: None,
            request: vec![0; LARGEST_REQUEST].into(),
            #[cfg(feature = "v3")]
            plaintext: Vec::new(),
            stats: Stats::default(),
            config: config.bounded(),
        }
    }

    /// Sets one group's limits. Polls already in flight continue.
    pub fn set_group_limits(&mut self, group: Group, limits: Limits) {
        self.admission.set_limits(group, limits);
    }

    /// Sets a time after which nothing is sent. From then on, a poll that has a request to send
    /// ends as [`Failure::Abandoned`]. This is for a caller that polls under a lease, and extends
    /// the time whenever it renews the lease.
    pub fn send_until(&mut self, time: Option<Instant>) {
        self.send_until = time;
    }

    /// Sends nothing more for the jobs whose tags match, and does not wait for their replies. The next
    /// [`poll_transmit`](Self::poll_transmit) ends them as [`Failure::Abandoned`]. One that waits for
    /// an earlier job of its agent ends when that job does.
    pub fn abandon(&mut self, mut matches: impl FnMut(&T) -> bool) {
        for (ticket, poll) in self.polls.iter_mut() {
            if matches(&poll.job.tag)
                && !std::mem::replace(&mut poll.abandoned, true)
                && !poll.in_line
            {
                self.abandoned.push(ticket);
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
        (none_waits || self.unstarted < self.admission.free_places())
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
        let key = || DeviceKey(self.devices.hasher().hash_one(job.target.agent()));
        let device = job.client_config.is_none().then(key);
        let group = self.admission.index(job.group);
        let poll = Poll {
            job,
            group,
            device,
            in_line: true,
            next_in_line: None,
            session: None,
            place: None,
            listening: false,
            abandoned: false,
        };
        let slot = self.polls.insert(poll);
        self.unstarted += 1;
        match device.and_then(|device| self.devices.insert(device, slot)) {
            Some(earlier) => self.polls[earlier].next_in_line = Some(slot),
            None => self.queue_start(slot),
        }
    }

    fn queue_start(&mut self, slot: SlotIndex) {
        self.polls[slot].in_line = false;
        let Poll { ref job, group, abandoned, .. } = self.polls[slot];
        if abandoned {
            return self.abandoned.push(self.polls.ticket(slot));
        }
        let queue = if job.learned.is_probably_dead() { Queue::StartSilent } else { Queue::Start };
        self.admission.push(group, queue, self.polls.ticket(slot), job.priority);
        if let Some(start_by) = job.start_by {
            self.polls.set_timer(slot, start_by);
        }
    }

    /// The next request that the limits allow to be sent at `now`.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit<'_>> {
        loop {
            while let Some(ticket) = self.abandoned.pop() {
                if self.polls.is_valid(ticket) {
                    self.end(now, ticket.slot, Some(Failure::Abandoned));
                }
            }
            let (ticket, queue) =
                self.admission.grant(now, |ticket| self.polls.is_valid(ticket))?;
            match self.prepare(now, ticket.slot, queue) {
                Ok((transmit, len)) => {
                    return Some(Transmit { datagram: &self.request[..len], ..transmit });
                }
                Err(failure) => self.end(now, ticket.slot, failure),
            }
        }
    }

    /// Encodes a poll's next request into `self.request`, and returns its destination and length.
    /// `Err` means that the poll ends instead, with or without a failure.
    fn prepare(
        &mut self,
        now: Instant,
        slot: SlotIndex,
        queue: Queue,
    ) -> Result<(Transmit<'static>, usize), Option<Failure>> {
        let Poll { job, session, place, listening, .. } = &mut self.polls[slot];
        let is_first_request = session.is_none();
        if let Some(budget) = queue.budget() {
            *place = Some((budget, self.lanes.take(job.target.address)));
            self.parked -= usize::from(!is_first_request);
        }
        if self.send_until.is_some_and(|until| now >= until) {
            return Err(Some(Failure::Abandoned));
        }
        if session.is_none() && job.start_by.is_some_and(|start_by| now > start_by) {
            return Err(Some(Failure::Skipped));
        }
        let session = session.get_or_insert_with(|| {
            self.unstarted -= 1;
            #[cfg(feature = "v3")]
            job.remote.begin(now, job.target.v3_user());
            Session::start(self.spare_sessions.pop(), now, self.excused, &job.plan, job.learned)
        });
        let (false, Some((_, lane))) = (session.collection.is_finished(), *place) else {
            return Err(None);
        };

        let config = job.config(&self.config);
        let wait = config.wait(session.tries as u8);
        let (ids, buffer) = (&mut self.ids, &mut self.request);
        let (id, len) = session.write_try(now, job, config.retries, ids, slot, buffer)?;
        self.stats.requests += 1;
        self.stats.retries += u64::from(session.tries > 1);
        *listening = true;

        let transmit = Transmit { to: job.target.address, lane, id, datagram: &[] };
        session.reply_by = now + wait;
        let due = session.reply_by.min(deadline(config, self.excused, session));
        if is_first_request && queue == Queue::Start && job.client_config.is_none() {
            self.first_requests.sent(now, self.polls.ticket(slot));
            self.trim_first_requests();
        }
        self.polls.set_timer(slot, due);
        Ok((transmit, len))
    }

    #[inline]
    fn trim_first_requests(&mut self) {
        let polls = &self.polls;
        self.first_requests
            .trim(|ticket| polls.is_valid(ticket) && polls[ticket.slot].may_become_overdue());
    }

    /// Processes a datagram that was received on any lane.
    pub fn handle_datagram(&mut self, now: Instant, from: SocketAddr, datagram: &[u8]) {
        let message = Message::decode(datagram);
        let id = match message.as_ref().map(|message| message.header.pdu) {
            Ok(Pdu::Response { id, .. }) => Some(id),
            Ok(_) => None,
            Err(_) => {
                #[cfg(feature = "v3")]
                if let Some(id) = snmp::usm::message_id(datagram) {
                    return self.handle_sealed(now, from, id, datagram);
                }
                snmp::response_id(datagram)
            }
        };
        let Some((id, slot)) = id.and_then(|id| Some((id, self.ids.owner(id)?))) else {
            self.stats.strays += 1;
            return;
        };
        let Poll { job, session: Some(session), .. } = &mut self.polls[slot] else { return };
        if session.receive_plain(job, from, id, message, &mut self.stats) {
            self.advance(now, slot, datagram.len());
        }
    }

    /// Handles an answered request: ends the poll if it is finished or over a limit, and otherwise
    /// queues its next request. `received` is the size of the reply in bytes.
    #[inline]
    fn advance(&mut self, now: Instant, slot: SlotIndex, received: usize) {
        let Poll { job, session: Some(session), place, listening, group, .. } =
            &mut self.polls[slot]
        else {
            return;
        };
        if session.requests == 1 && job.client_config.is_none() {
            self.first_requests.answered(session.started, now);
        }
        session.close_request(&mut self.ids, true);
        session.received += received;
        if session.received > LARGE_POLL {
            let bytes = session.collection.bytes();
            self.large_bytes = self.large_bytes - session.charged + bytes;
            session.charged = bytes;
        }

        let config = job.config(&self.config);
        let (deadline, max_values) = (deadline(config, self.excused, session), config.max_values);
        // Clients share an engine, so the memory limit applies to each client call separately. One
        // client's large walk must not end another's.
        let large_bytes =
            if job.client_config.is_some() { session.charged } else { self.large_bytes };
        if session.collection.is_finished() {
            self.end(now, slot, None);
        } else if session.collection.values() >= max_values {
            self.end(now, slot, Some(Failure::TooManyValues(max_values)));
        } else if session.charged > 0 && large_bytes > MAX_LARGE_BYTES {
            self.end(now, slot, Some(Failure::TooManyBytes));
        } else if now >= deadline {
            self.end(now, slot, Some(Failure::Deadline));
        } else if std::mem::take(listening) {
            // If the poll was not awaiting a reply, this one was late and a retry is already
            // queued. That queue entry then sends the next request, so nothing is queued here.
            if let Some((budget @ Budget::Prompt, _)) = place
                && now > session.started + config.timeout
                && self.admission.demote(*group)
            {
                *budget = Budget::Retrying;
            }
            let (group, was_overdue) = (*group, place.is_none());
            // An overdue poll has released its permit. The device answered after all, so it gets
            // the next free one.
            let (queue, priority) =
                if was_overdue { (Queue::Start, u8::MAX) } else { (Queue::Continue, 0) };
            self.first_requests.overdue -= usize::from(was_overdue);
            self.parked += usize::from(was_overdue);
            self.polls.set_timer(slot, deadline);
            self.admission.push(group, queue, self.polls.ticket(slot), priority);
        }
    }

    /// Processes the timers that have expired. Pass in all received datagrams first, so that no
    /// request times out whose reply has already arrived.
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(slot) = self.polls.pop_due(now) {
            if let Some(failure) = self.time_out(now, slot) {
                self.end(now, slot, Some(failure));
            }
        }
        loop {
            self.trim_first_requests();
            let Some(Ticket { slot, .. }) = self.first_requests.pop_overdue(now) else { return };
            self.release_place(slot);
        }
    }

    fn release_place(&mut self, slot: SlotIndex) {
        let Poll { job, place, group, .. } = &mut self.polls[slot];
        if let Some((budget, lane)) = place.take() {
            self.admission.release(*group, budget);
            self.lanes.release(lane, job.target.address);
        }
    }

    /// Handles the expiry of one poll's timer. Queues a retry, or returns the failure that ends the
    /// poll.
    fn time_out(&mut self, now: Instant, slot: SlotIndex) -> Option<Failure> {
        let ticket = self.polls.ticket(slot);
        let Poll { job, session, place, listening, group, .. } = &mut self.polls[slot];
        let Some(session) = session else { return Some(Failure::Skipped) };
        let config = job.config(&self.config);
        let (deadline, timeout) = (deadline(config, self.excused, session), config.timeout);
        let due = session.reply_by.min(deadline);
        if *listening && now < due {
            // The timer was set for a deadline that has since been extended.
            self.polls.set_timer(slot, due);
            return None;
        }
        let missed_a_reply = std::mem::take(listening);
        self.stats.timeouts += u64::from(missed_a_reply);
        let was_overdue = missed_a_reply && place.is_none();
        self.first_requests.overdue -= usize::from(was_overdue);
        self.parked += usize::from(was_overdue);
        if now >= deadline || session.tries > config.retries.into() {
            return Some(session.out_of_time(now >= deadline));
        }
        let (group, heard) = (*group, session.heard);
        let must_park = was_overdue || matches!(place, Some((Budget::Prompt, _)));
        let can_park = self.parked - usize::from(was_overdue) < MAX_PARKED;
        if !missed_a_reply {
            // The poll is already queued to send, so there is nothing to retry.
        } else if must_park && !can_park && !heard {
            self.stats.retries_shed += 1;
            return Some(session.out_of_time(false));
        } else if must_park && (can_park || was_overdue) {
            self.parked += usize::from(!was_overdue);
            self.release_place(slot);
            // A device that has answered before has probably just lost a packet, so its retry gets
            // priority.
            self.admission.push(group, Queue::Retry, ticket, heard.into());
        } else {
            self.admission.push(group, Queue::Continue, ticket, 0);
        }
        // Set the timer at most one timeout ahead, or one second if that is longer. An entry for
        // the distant deadline would stay in the heap long after the retry had replaced it.
        self.polls.set_timer(slot, deadline.min(now + timeout.max(Duration::from_secs(1))));
        None
    }

    /// Fails the poll whose request the system refused to send.
    ///
    /// `EPERM` is treated as a lost request instead, because Linux returns it while the conntrack
    /// table is full. The poll fails with that error only if its last try gets it too.
    pub fn handle_send_error(&mut self, now: Instant, id: RequestId, error: io::Error) {
        let Some(slot) = self.ids.owner(id) else { return };
        let (may_pass, failure) =
            (error.raw_os_error() == Some(libc::EPERM), Failure::NotSent(Arc::new(error)));
        let poll = &mut self.polls[slot];
        match &mut poll.session {
            // An earlier try may have been applied, so the poll must not end as if nothing was sent.
            #[cfg(feature = "set")]
            Some(session) if session.tries > 1 && poll.job.plan.assignments().is_some() => {}
            Some(session) if may_pass => {
                self.stats.send_drops += 1;
                session.instead = Some(failure);
            }
            _ => self.end(now, slot, Some(failure)),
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

    /// Extends the deadline of every poll in progress by `stall`, a period in which the engine was
    /// not driven. A slow consumer then delays polls instead of making them fail.
    pub fn excuse(&mut self, stall: Duration) {
        self.excused += stall.min(Duration::from_secs(u32::MAX.into()));
    }

    /// Removes a poll, releases what it holds, and queues its outcome.
    fn end(&mut self, now: Instant, slot: SlotIndex, failure: Option<Failure>) {
        let Poll { job, group, device, next_in_line, session, place, listening, .. } =
            self.polls.remove(slot);
        let retries = job.config(&self.config).retries;
        let Job { target, plan, tag, learned, remote, group: job_group, priority, .. } = job;
        let address = target.address;
        let job = Repeatable { target, plan, group: job_group, priority };
        if let Some((budget, lane)) = place {
            self.admission.release(group, budget);
            self.lanes.release(lane, address);
        }
        match next_in_line {
            Some(next) => self.queue_start(next),
            None => drop(device.and_then(|device| self.devices.remove(&device))),
        }
        let Some(mut session) = session else {
            self.unstarted -= 1;
            let (snapshot, started, requests) = (SnapshotBuf::default(), now, 0);
            let skipped = Outcome {
                tag,
                address,
                snapshot,
                failure,
                started,
                requests,
                learned,
                remote,
                job,
            };
            return self.outcomes.push_back(skipped);
        };
        self.first_requests.overdue -= usize::from(place.is_none() && listening);
        self.parked -= usize::from(place.is_none() && !listening);
        self.large_bytes -= session.charged;
        // The device is not marked as silent if the poll was abandoned before any request timed
        // out, or if its requests could not be sent.
        let says_nothing = match failure {
            Some(Failure::Abandoned) => session.tries <= 1,
            Some(Failure::NotSent(_)) => true,
            _ => session.requests == 0,
        };
        let (was_silent, went_without_retries) =
            (learned.silent, session.requests == 1 && retries > 0);
        session.close_request(&mut self.ids, false);
        if let Some(failure) = failure {
            #[cfg(feature = "v3")]
            let failure = remote.explain(failure);
            session.collection.fail(failure);
        }
        let (snapshot, failure, mut learned) = session.collection.finish(&job.plan);
        learned.silent = !session.heard && (was_silent || !says_nothing);
        learned.may_be_loss = learned.silent && !was_silent && went_without_retries;
        let Session { started, requests, .. } = *session;
        self.outcomes.push_back(Outcome {
            tag,
            address,
            snapshot,
            failure,
            started,
            requests,
            learned,
            remote,
            job,
        });
        self.spare_sessions.push(session);
    }

    /// The outcome of the next poll that has ended.
    pub fn poll_outcome(&mut self) -> Option<Outcome<T>> {
        self.outcomes.pop_front()
    }

    /// The latest time at which to call [`handle_timeout`](Self::handle_timeout). It can be early,
    /// in which case that call does nothing.
    pub fn next_deadline(&self) -> Option<Instant> {
        let deadlines = self.polls.next_timer().into_iter().chain(self.admission.next_deadline());
        deadlines.chain(self.first_requests.next_deadline()).min().filter(|_| self.polls.len() > 0)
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
    pub(super) fn requests_if_listening(&mut self) -> Option<u64> {
        self.polls.iter_mut().any(|(_, poll)| poll.listening).then_some(self.stats.requests)
    }

    /// The totals so far. The engine has no sockets, so the only drops counted are those passed to
    /// `handle_send_error`.
    pub fn stats(&self) -> Stats {
        self.stats.clone()
    }
}

/// When a poll must end, allowing for the time for which the engine was not driven since it
/// started.
fn deadline(config: &Config, excused: Duration, session: &Session) -> Instant {
    session.started + config.deadline + (excused - session.excused_before)
}

impl<T> fmt::Debug for Engine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("pending", &self.pending())
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Transmit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transmit")
            .field("to", &self.to)
            .field("lane", &self.lane)
            .finish_non_exhaustive()
    }
}
