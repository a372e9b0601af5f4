//! [`Poller`]: the tokio driver of the [`Engine`]. It does the socket I/O and runs the timer. All
//! polling decisions are made by the engine.

mod clock;
mod sender;
mod sockets;

use std::{
    fmt,
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use futures_core::Stream;
use sender::Sender;
use sockets::Sockets;
use tokio::{task::coop, time::Sleep};

use super::{Config, Engine, Group, Job, Lane, Limits, Outcome, Stats};
use crate::net::{
    BufferPool,
    batch::{BATCH, Inbox},
    read_mode::ReadMode,
    runtime::LastRuntime,
};

/// How often to check the sockets for kernel drops. A check costs a system call for each socket,
/// and a lower capacity needs time to take effect.
const CHECK_DROPS_EVERY: Duration = Duration::from_millis(500);

/// Polls a fleet on a few shared sockets, with no task, socket or timer for each device.
///
/// It spawns no task, and makes progress only while its outcomes are awaited. A slow consumer
/// therefore slows the polling. Meanwhile replies wait in the socket buffers, which have room for
/// all of them, and the delay does not count against any poll's deadline.
///
/// Use it inside a tokio runtime that has I/O and timers enabled. One poller uses one core.
///
/// Its clock is tokio's, so a test can pause it. After each request, a paused clock waits up to 100
/// ms of real time for the reply, and then jumps to the timeout. [`Job::start_by`] and
/// [`Outcome::started`] are on that clock too.
///
/// [The module's example](crate::poll) runs a stream of jobs. A caller with its own schedule
/// submits jobs one at a time instead, and passes what each poll learned to the device's next job:
///
/// ```
/// # #[cfg(not(feature = "sim"))] fn main() {}
/// # #[cfg(feature = "sim")] #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use cablewatch::poll::{Config, Fetch, Job, Plan, Poller, Status};
///
/// # let simulator = cablewatch::sim::Simulator::start(cablewatch::sim::Config::new(1))?;
/// # let target = simulator.device(0).target();
/// let plan = Plan::new([Fetch::Column("1.3.6.1.2.1.2.2.1.10".parse()?)]);
/// let mut poller = Poller::new(Config::default())?;
/// poller.submit(Job::new(target, &plan, 1));
/// while let Some(outcome) = poller.next_outcome().await {
///     assert_eq!(outcome.status(), Status::Ok);
///     if outcome.tag < 3 {
///         let mut job = outcome.into_next_job();
///         job.tag += 1;
///         poller.submit(job);
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Poller<T> {
    engine: Engine<T>,
    sockets: Sockets,
    inbox: Inbox,
    sender: Sender,
    /// The most batches to read from one socket in one pass. It covers all the replies that the
    /// socket can be waiting for, so only a flood of other traffic reaches it.
    max_batches: usize,
    /// When the sockets were last checked for drops, and how many timeouts there had been by then.
    drops_checked: (Instant, u64),
    read_mode: ReadMode,
    timer: Option<Pin<Box<Sleep>>>,
    runtime: LastRuntime,
    /// Set only while tokio's clock is paused and a reply is awaited.
    hold: Option<clock::Hold>,
    /// Whether a socket was left with unread datagrams. The runtime will not report it as ready
    /// again.
    unread: bool,
    /// A read pass that is suspended until the consumer takes the queued outcomes. Polls that start
    /// together also end together, so their snapshots would otherwise pile up in memory.
    suspended_pass: Option<ReadPass>,
    /// When control last passed to the consumer. The time since then is added to the deadlines of
    /// the polls in progress.
    driven_at: Option<Instant>,
}

impl<T> Poller<T> {
    /// Makes a poller.
    ///
    /// If the system grants only small socket buffers and the process's file descriptor limit is
    /// low, the limits on devices in flight are lowered so that the sockets need at most half of
    /// the descriptors.
    ///
    /// # Errors
    ///
    /// If no socket can be opened on a source address of `config`.
    pub fn new(mut config: Config) -> io::Result<Self> {
        let mut sockets = Sockets::new(&config)?;
        config.limits = sockets.fit_descriptor_limit(config.limits);
        Ok(Self {
            engine: Engine::new(config, sockets.capacity()),
            max_batches: sockets.capacity().get().div_ceil(BATCH) + 1,
            drops_checked: (clock::now(), 0),
            sockets,
            inbox: Inbox::new(&BufferPool::new(BATCH)),
            sender: Sender::new(),
            read_mode: ReadMode::new(clock::now()),
            timer: None,
            runtime: LastRuntime::default(),
            hold: None,
            unread: false,
            suspended_pass: None,
            driven_at: None,
        })
    }

    /// Polls every job of a stream, taking each job only when it can start. Outcomes are yielded in
    /// the order in which the polls end.
    ///
    /// Dropping the returned stream loses no job that was already taken. A later call yields its
    /// outcome.
    pub fn run<S: Stream<Item = Job<T>>>(&mut self, jobs: S) -> Outcomes<'_, T, S> {
        Outcomes { poller: self, jobs: Some(Box::pin(jobs)) }
    }

    /// Queues a job immediately, for callers that keep their own schedule. The queue is unbounded,
    /// so the caller must limit how many jobs it submits.
    pub fn submit(&mut self, job: Job<T>) {
        self.engine.submit(job);
    }

    /// Waits for the next poll to end, or returns `None` if there is none. This is cancel-safe.
    pub async fn next_outcome(&mut self) -> Option<Outcome<T>> {
        poll_fn(|cx| self.poll_next_outcome(cx)).await
    }

    pub(super) fn poll_next_outcome(&mut self, cx: &mut Context<'_>) -> Poll<Option<Outcome<T>>> {
        self.poll_outcome(cx, &mut |_| None)
    }

    /// How many jobs have been submitted whose outcomes have not been taken yet.
    pub fn pending(&self) -> usize {
        self.engine.pending()
    }

    /// Replaces [`Config::limits`], and lowers them if need be as [`new`](Self::new) does. Polls
    /// already in flight continue.
    pub fn set_limits(&mut self, limits: Limits) {
        self.engine.set_limits(self.sockets.fit_descriptor_limit(limits));
    }

    /// Sets one group's limits. Polls already in flight continue.
    pub fn set_group_limits(&mut self, group: Group, limits: Limits) {
        self.engine.set_group_limits(group, limits);
    }

    /// See [`Engine::send_until`]. The clock is read again for each batch of requests. So if the
    /// process is suspended past that time, it sends at most the one batch that it was building.
    pub fn send_until(&mut self, time: Option<Instant>) {
        self.engine.send_until(time);
    }

    /// See [`Engine::abandon`].
    pub fn abandon(&mut self, matches: impl FnMut(&T) -> bool) {
        self.engine.abandon(matches);
    }

    /// The totals so far. This costs a system call for each socket, and on Linux reads two small
    /// files.
    pub fn stats(&self) -> Stats {
        let mut stats = self.engine.stats();
        stats.kernel_drops = self.sockets.drops();
        stats.send_drops += self.sender.drops();
        stats
    }

    fn poll_outcome(
        &mut self,
        cx: &mut Context<'_>,
        jobs: &mut Jobs<'_, T>,
    ) -> Poll<Option<Outcome<T>>> {
        loop {
            if let Some(outcome) = self.engine.poll_outcome() {
                return Poll::Ready(Some(outcome));
            }
            // Under load there is always more work, so yield when tokio's cooperative budget is
            // used up.
            ready!(coop::poll_proceed(cx)).made_progress();
            if let Some(driven_at) = self.driven_at.take() {
                self.engine.excuse(clock::now() - driven_at);
            }
            self.send(cx, jobs);
            if let Some(outcome) = self.engine.poll_outcome() {
                self.driven_at = Some(clock::now());
                return Poll::Ready(Some(outcome));
            }
            if self.engine.pending() == 0 {
                return Poll::Ready(None);
            }
            let pass = match self.suspended_pass.take() {
                Some(pass) => pass,
                None => ReadPass::new(ready!(self.poll_wake(cx)), self.engine.in_flight()),
            };
            self.receive(pass, cx, jobs);
            if self.hold.is_some() && self.engine.requests_if_awaiting_reply().is_none() {
                self.hold = None;
            }
            self.driven_at = Some(clock::now());
        }
    }

    /// Waits for a reply, a tick or the engine's deadline.
    fn poll_wake(&mut self, cx: &mut Context<'_>) -> Poll<ReadScope> {
        let (now, deadline) = (clock::now(), self.engine.next_deadline());
        if std::mem::take(&mut self.unread) {
            return Poll::Ready(ReadScope::All);
        }
        if self.runtime.has_changed() {
            self.sockets.deregister();
            self.timer = None;
        }
        if clock::is_paused() {
            self.wait_for_replies_in_real_time(now);
        }
        let wake_at = match self.read_mode.next_tick() {
            Some(tick) => {
                self.sockets.deregister();
                Some(tick)
            }
            None if deadline.is_some_and(|deadline| deadline <= now) => {
                return Poll::Ready(ReadScope::All);
            }
            None => match self.sockets.poll_readable(cx) {
                Ok(true) => return Poll::Ready(ReadScope::Ready),
                Ok(false) => deadline,
                // Registering a socket with the runtime failed, so read on the timer instead.
                Err(_) => Some(self.read_mode.switch_to_timer(now)),
            },
        };
        let Some(wake_at) = wake_at else { return Poll::Pending };
        if wake_at > now {
            let timer = self
                .timer
                .get_or_insert_with(|| Box::pin(tokio::time::sleep_until(wake_at.into())));
            if timer.deadline() != wake_at.into() {
                timer.as_mut().reset(wake_at.into());
            }
            // If the consumer cancels this wait, the time after `wake_at` counts as a stall.
            self.driven_at = Some(wake_at);
            ready!(timer.as_mut().poll(cx));
        }
        Poll::Ready(ReadScope::All)
    }

    /// Holds a paused clock still if requests have been sent since it was last held.
    #[cold]
    fn wait_for_replies_in_real_time(&mut self, now: Instant) {
        // Timers do not fire while the clock is held, so wait for readiness events.
        self.read_mode = ReadMode::new(now);
        let requests = self.engine.requests_if_awaiting_reply();
        if requests != self.hold.as_ref().map(|hold| hold.requests) {
            self.hold = requests.map(clock::Hold::start);
        }
    }

    /// Makes one pass over the sockets. After each batch of replies, it sends the requests that
    /// follow from them.
    fn receive(&mut self, mut pass: ReadPass, cx: &mut Context<'_>, jobs: &mut Jobs<'_, T>) {
        for lane in self.sockets.lanes().skip(pass.lane.0) {
            let mut batches = std::mem::take(&mut pass.batches);
            if self.engine.is_backed_up() {
                self.suspended_pass = Some(ReadPass { lane, batches, ..pass });
                return;
            }
            if batches == 0 && !self.sockets.take_readiness(lane) && pass.scope == ReadScope::Ready
            {
                continue;
            }
            while let Some(socket) = self.sockets.get(lane)
                && socket.receive(&mut self.inbox).is_ok()
                && self.inbox.len() > 0
            {
                let now = clock::now();
                self.engine.prefetch_polls(self.inbox.iter().map(|(datagram, _)| datagram));
                for (datagram, route) in self.inbox.iter() {
                    self.engine.handle_datagram(now, route.peer, datagram);
                }
                (pass.received, batches) = (pass.received + self.inbox.len(), batches + 1);
                self.send(cx, jobs);
                let more = self.inbox.len() == BATCH;
                if !more || batches == self.max_batches {
                    self.unread |= more;
                    break;
                }
                if self.engine.is_backed_up() {
                    self.suspended_pass = Some(ReadPass { lane, batches, ..pass });
                    return;
                }
            }
        }
        // Handle timeouts only after reading every socket, and only up to the time at which the
        // pass began. Otherwise a request could time out while its reply waits in a socket buffer.
        if pass.scope == ReadScope::All {
            self.engine.handle_timeout(pass.began);
            self.adapt_to_drops(pass.began);
        }
        self.read_mode.record(pass.began, pass.received, pass.in_flight);
    }

    /// Spreads requests over more sockets if there have been timeouts and the kernel has dropped
    /// replies.
    fn adapt_to_drops(&mut self, now: Instant) {
        let (checked_at, timeouts) = self.drops_checked;
        if self.engine.timeouts() > timeouts && now >= checked_at + CHECK_DROPS_EVERY {
            self.drops_checked = (now, self.engine.timeouts());
            self.engine.lower_lane_capacity(self.sockets.adapt_to_drops());
        }
    }

    /// Sends every request that the limits allow, taking new jobs when they can start.
    fn send(&mut self, cx: &mut Context<'_>, jobs: &mut Jobs<'_, T>) {
        let mut now = clock::now();
        loop {
            if let Some(transmit) = self.engine.poll_transmit(now) {
                if self.sender.push(transmit, &mut self.sockets) {
                    now = clock::now();
                }
            } else if let Some(job) = self.engine.wants_job().then(|| jobs(cx)).flatten() {
                self.engine.submit(job);
            } else {
                self.sender.flush(&mut self.sockets);
                if self.sender.refused.is_empty() {
                    return;
                }
                // Ending these polls lets others start, so the loop continues.
                for (id, error) in self.sender.refused.drain(..) {
                    self.engine.handle_send_error(now, id, error);
                }
            }
        }
    }
}

/// Fails as [`Poller::new`] would, but keeps no socket open.
pub(super) fn check_sources(config: &Config) -> io::Result<()> {
    Sockets::new(config).map(drop)
}

/// Gives the next job, if one is ready.
type Jobs<'a, T> = dyn FnMut(&mut Context<'_>) -> Option<Job<T>> + 'a;

/// Which sockets a pass reads: those that the runtime reported as ready, or all of them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadScope {
    Ready,
    All,
}

/// The progress of one pass over the sockets.
#[derive(Clone, Copy)]
struct ReadPass {
    scope: ReadScope,
    began: Instant,
    /// How many requests were in flight when the pass began.
    in_flight: usize,
    received: usize,
    lane: Lane,
    /// How many batches have been read from `lane`.
    batches: usize,
}

impl ReadPass {
    fn new(scope: ReadScope, in_flight: usize) -> Self {
        Self { scope, began: clock::now(), in_flight, received: 0, lane: Lane(0), batches: 0 }
    }
}

impl<T> fmt::Debug for Poller<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Poller").field(&self.engine).finish()
    }
}

/// The stream that [`Poller::run`] returns. It ends after the last job's outcome.
#[must_use = "nothing is polled until the outcomes are awaited"]
pub struct Outcomes<'a, T, S> {
    poller: &'a mut Poller<T>,
    /// The stream of jobs, or `None` once it has ended.
    jobs: Option<Pin<Box<S>>>,
}

impl<T, S: Stream<Item = Job<T>>> Stream for Outcomes<'_, T, S> {
    type Item = Outcome<T>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outcome<T>>> {
        let Self { poller, jobs } = self.get_mut();
        let mut next_job = |cx: &mut Context<'_>| {
            let Poll::Ready(job) = jobs.as_mut()?.as_mut().poll_next(cx) else { return None };
            jobs.take_if(|_| job.is_none());
            job
        };
        match ready!(poller.poll_outcome(cx, &mut next_job)) {
            // The engine is idle and has just polled the job stream, so that stream will wake this
            // task.
            None if jobs.is_some() => Poll::Pending,
            outcome => Poll::Ready(outcome),
        }
    }
}

impl<T, S> fmt::Debug for Outcomes<'_, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Outcomes").field(&self.poller).finish()
    }
}
