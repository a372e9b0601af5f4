//! The engine on tokio: it moves bytes and keeps time, and decides nothing.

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
    rhythm::Rhythm,
    runtime::LastRuntime,
};

/// Checking costs a system call for each socket, and a change needs time to take effect.
const CHECK_DROPS_EVERY: Duration = Duration::from_millis(500);

/// Polls a fleet on a few shared sockets, with no task, socket or timer for each device.
///
/// It spawns nothing, and works only while its outcomes are awaited. A slow consumer therefore slows
/// the polling: replies wait in the sockets, which have room for all of them, and the time does not
/// count against any poll's deadline.
///
/// Use it inside a tokio runtime that has I/O and timers enabled. One poller uses one core.
///
/// Its clock is tokio's, so a test can pause it. After each request, a paused clock waits up to 100 ms
/// of real time for the reply, and then jumps to the timeout. [`Job::start_by`] and
/// [`Outcome::started`] are on that clock too.
///
/// [The module's example](crate::poll) runs a stream of jobs. A caller with a schedule of its own submits
/// them, and hands what each poll found out to the device's next one:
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
    /// A bound on the batches read from one socket in a visit: enough for all the replies that it
    /// can hold, so that only a flood reaches it.
    most_batches: usize,
    /// When the sockets were last checked for drops, and how many timeouts there had been by then.
    drops_checked: (Instant, u64),
    rhythm: Rhythm,
    timer: Option<Pin<Box<Sleep>>>,
    runtime: LastRuntime,
    /// Only while tokio's clock is paused and a reply is awaited.
    hold: Option<clock::Hold>,
    /// A socket was left with data in it, which the runtime will not report again.
    unread: bool,
    /// A visit that waits for the consumer. Polls that start together end together, and their
    /// snapshots would otherwise pile up.
    paused: Option<Tour>,
    /// The time from which the engine has gone undriven, if the consumer has had control since.
    driven_at: Option<Instant>,
}

impl<T> Poller<T> {
    /// Makes a poller.
    ///
    /// If the system's socket buffers are small and its limit on descriptors is low, the caps on
    /// devices in flight are lowered to fit half of that limit.
    ///
    /// # Errors
    ///
    /// If no socket can be opened on a source address of `config`.
    pub fn new(mut config: Config) -> io::Result<Self> {
        let mut sockets = Sockets::new(&config)?;
        config.limits = sockets.afford(config.limits);
        Ok(Self {
            engine: Engine::new(config, sockets.capacity()),
            most_batches: sockets.capacity().get().div_ceil(BATCH) + 1,
            drops_checked: (clock::now(), 0),
            sockets,
            inbox: Inbox::new(&BufferPool::new(BATCH)),
            sender: Sender::new(),
            rhythm: Rhythm::new(clock::now()),
            timer: None,
            runtime: LastRuntime::default(),
            hold: None,
            unread: false,
            paused: None,
            driven_at: None,
        })
    }

    /// Polls every job of a stream, taking each only when it can start. Outcomes come as polls end.
    ///
    /// Dropping the result loses no job that was taken: its outcome comes from a later call.
    pub fn run<S: Stream<Item = Job<T>>>(&mut self, jobs: S) -> Outcomes<'_, T, S> {
        Outcomes { poller: self, jobs: Some(Box::pin(jobs)) }
    }

    /// Queues a job at once, for callers that keep their own schedule. The queue is theirs to bound.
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

    /// The jobs whose outcomes have not been taken yet.
    pub fn pending(&self) -> usize {
        self.engine.pending()
    }

    /// Sets one group's caps. Polls in flight go on.
    pub fn set_group_limits(&mut self, group: Group, limits: Limits) {
        self.engine.set_group_limits(group, limits);
    }

    /// See [`Engine::send_until`]. The clock is read for each batch, so a process that is stopped
    /// and later continued sends only the batch that it was gathering.
    pub fn send_until(&mut self, time: Option<Instant>) {
        self.engine.send_until(time);
    }

    /// See [`Engine::abandon`].
    pub fn abandon(&mut self, matches: impl FnMut(&T) -> bool) {
        self.engine.abandon(matches);
    }

    /// The totals so far. This costs a system call for each socket, and on Linux reads two small files.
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
            // Under load something is always ready, so give other tasks their turn.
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
            let tour = match self.paused.take() {
                Some(tour) => tour,
                None => Tour::new(ready!(self.poll_wake(cx)), self.engine.in_flight()),
            };
            self.receive(tour, cx, jobs);
            if self.hold.is_some() && self.engine.requests_if_listening().is_none() {
                self.hold = None;
            }
            self.driven_at = Some(clock::now());
        }
    }

    /// Waits for a reply, a tick or the engine's deadline.
    fn poll_wake(&mut self, cx: &mut Context<'_>) -> Poll<Visit> {
        let (now, deadline) = (clock::now(), self.engine.next_deadline());
        if std::mem::take(&mut self.unread) {
            return Poll::Ready(Visit::All);
        }
        if self.runtime.has_changed() {
            self.sockets.unwatch();
            self.timer = None;
        }
        if clock::is_paused() {
            self.wait_for_replies_in_real_time(now);
        }
        let wake_at = match self.rhythm.next_tick() {
            Some(tick) => {
                self.sockets.unwatch();
                Some(tick)
            }
            None if deadline.is_some_and(|deadline| deadline <= now) => {
                return Poll::Ready(Visit::All);
            }
            None => match self.sockets.poll_readable(cx) {
                Ok(true) => return Poll::Ready(Visit::Reported),
                Ok(false) => deadline,
                // The runtime cannot watch another socket, so fall back on the timer.
                Err(_) => Some(self.rhythm.start_ticking(now)),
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
            // If the consumer cancels this wait, it is away from then on.
            self.driven_at = Some(wake_at);
            ready!(timer.as_mut().poll(cx));
        }
        Poll::Ready(Visit::All)
    }

    /// Holds a paused clock still if requests have been sent since it was last held.
    #[cold]
    fn wait_for_replies_in_real_time(&mut self, now: Instant) {
        // No tick would come while the clock is held, so the runtime must watch the sockets.
        self.rhythm = Rhythm::new(now);
        let requests = self.engine.requests_if_listening();
        if requests != self.hold.as_ref().map(|hold| hold.requests) {
            self.hold = requests.map(clock::Hold::start);
        }
    }

    /// Reads sockets, answering each batch with the requests that follow from it.
    fn receive(&mut self, mut tour: Tour, cx: &mut Context<'_>, jobs: &mut Jobs<'_, T>) {
        for lane in self.sockets.lanes().skip(tour.lane.0) {
            let mut batches = std::mem::take(&mut tour.batches);
            if self.engine.is_backed_up() {
                self.paused = Some(Tour { lane, batches, ..tour });
                return;
            }
            if batches == 0 && !self.sockets.take_readiness(lane) && tour.visit == Visit::Reported {
                continue;
            }
            while let Some(socket) = self.sockets.get(lane)
                && socket.receive(&mut self.inbox).is_ok()
                && self.inbox.len() > 0
            {
                let now = clock::now();
                self.engine.warm(self.inbox.iter().map(|(datagram, _)| datagram));
                for (datagram, route) in self.inbox.iter() {
                    self.engine.handle_datagram(now, route.peer, datagram);
                }
                (tour.received, batches) = (tour.received + self.inbox.len(), batches + 1);
                self.send(cx, jobs);
                let more = self.inbox.len() == BATCH;
                if !more || batches == self.most_batches {
                    self.unread |= more;
                    break;
                }
                if self.engine.is_backed_up() {
                    self.paused = Some(Tour { lane, batches, ..tour });
                    return;
                }
            }
        }
        // A request has timed out only if its reply was in no socket when the visit began.
        if tour.visit == Visit::All {
            self.engine.handle_timeout(tour.began);
            self.adapt_to_drops(tour.began);
        }
        self.rhythm.record(tour.began, tour.received, tour.in_flight);
    }

    /// Spreads requests over more sockets if timeouts have come from replies that found no room.
    fn adapt_to_drops(&mut self, now: Instant) {
        let (checked_at, timeouts) = self.drops_checked;
        if self.engine.timeouts() > timeouts && now >= checked_at + CHECK_DROPS_EVERY {
            self.drops_checked = (now, self.engine.timeouts());
            self.engine.lower_lane_capacity(self.sockets.adapt_to_drops());
        }
    }

    /// Sends all that the caps allow, taking new jobs as they can start.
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
                // These polls end and free their places, so go round again.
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

/// Which sockets to read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Reported,
    All,
}

/// How far a visit has come.
#[derive(Clone, Copy)]
struct Tour {
    visit: Visit,
    began: Instant,
    /// The requests in flight when it began.
    in_flight: usize,
    received: usize,
    lane: Lane,
    /// Those read from that lane.
    batches: usize,
}

impl Tour {
    fn new(visit: Visit, in_flight: usize) -> Self {
        Self { visit, began: clock::now(), in_flight, received: 0, lane: Lane(0), batches: 0 }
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
    /// None once the stream has ended.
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
            // An idle engine has just asked the stream for a job, so the stream will wake us.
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
