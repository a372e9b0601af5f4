//! The poller that the clients on one tokio runtime share, and the task that drives it.
//!
//! A socket and a timer belong to one runtime, so each runtime gets a poller of its own when a
//! client is first used there. Clients whose socket settings differ cannot share one either.

use std::{
    future::poll_fn,
    io,
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll},
};

use tokio::{
    runtime::{self, Handle},
    sync::{mpsc, oneshot},
};

use super::{
    device::{Device, lock},
    error::ClientError,
};
use crate::{
    poll::{Config, Failure, Group, Job, Limits, Plan, Poller},
    snapshot::SnapshotBuf,
};

/// The pollers that some client still holds.
static POLLERS: Mutex<Vec<Weak<SharedPoller>>> = Mutex::new(Vec::new());
/// The allocator of group numbers for clients. Numbers are reused, because an engine never frees
/// the state of a group.
static GROUPS: Mutex<Groups> = Mutex::new(Groups { count: 0, free: Vec::new() });

struct Groups {
    count: u32,
    free: Vec<Group>,
}

/// Finds the current runtime's poller for one client.
pub(super) struct PollerHandle {
    /// The pollers that the client has used. These references keep them running.
    used: Mutex<Vec<Arc<SharedPoller>>>,
    /// A client with non-default limits gets its own group, so that its limits affect no other
    /// client.
    group: Option<Group>,
}

/// A handle to a poller task, with the runtime and settings that identify it.
struct SharedPoller {
    runtime: runtime::Id,
    config: Config,
    /// Commands for the poller's task. The task ends when this sender is dropped.
    commands: mpsc::UnboundedSender<Command>,
}

enum Command {
    Submit(Job<Call>),
    /// A call's future was dropped. The task then abandons every job whose result channel is
    /// closed.
    Cancelled,
}

/// The tag of a client's job.
struct Call {
    device: Arc<Device>,
    result: oneshot::Sender<Result<SnapshotBuf, ClientError>>,
}

impl PollerHandle {
    pub(super) fn new(config: &Config) -> Self {
        let new_group = || {
            let mut groups = lock(&GROUPS);
            groups.free.pop().unwrap_or_else(|| {
                groups.count += 1;
                Group(groups.count)
            })
        };
        let has_own_caps = config.limits != Config::default().limits;
        Self { used: Mutex::default(), group: has_own_caps.then(new_group) }
    }

    pub(super) async fn poll(
        &self,
        device: &Arc<Device>,
        plan: &Plan,
    ) -> Result<SnapshotBuf, ClientError> {
        let poller = self.current(&device.config).map_err(ClientError::not_sent)?;
        let (result, receiver) = oneshot::channel();
        let job = device.job(plan, Call { device: device.clone(), result });
        // If the task has ended, the job and its result sender are dropped here, and awaiting the
        // receiver below fails.
        _ = poller.commands.send(Command::Submit(Job { group: self.group, ..job }));
        let mut waiting = CancelOnDrop { poller: &poller, receiver };
        (&mut waiting.receiver).await.unwrap_or_else(|_| {
            Err(ClientError { failure: Failure::RuntimeFailed, partial: SnapshotBuf::default() })
        })
    }

    /// The poller for the current runtime, which is started if there is none.
    fn current(&self, config: &Config) -> io::Result<Arc<SharedPoller>> {
        let runtime = Handle::try_current().map_err(|_| {
            io::Error::other("a Client needs a tokio runtime; blocking::Client works without one")
        })?;
        let config = poller_config(config);
        let fits = |poller: &Arc<SharedPoller>| {
            poller.runtime == runtime.id()
                && poller.config == config
                && !poller.commands.is_closed()
        };
        let mut used = lock(&self.used);
        if let Some(poller) = used.iter().find(|poller| fits(poller)) {
            return Ok(poller.clone());
        }
        let mut pollers = lock(&POLLERS);
        pollers.retain(|poller| poller.strong_count() > 0);
        let poller = match pollers.iter().filter_map(Weak::upgrade).find(fits) {
            Some(poller) => poller,
            None => SharedPoller::start(&runtime, config)
                .inspect(|it| pollers.push(Arc::downgrade(it)))?,
        };
        used.retain(|poller| !poller.commands.is_closed());
        used.push(poller.clone());
        Ok(poller)
    }
}

impl SharedPoller {
    fn start(runtime: &Handle, config: Config) -> io::Result<Arc<Self>> {
        let (commands, mut receiver) = mpsc::unbounded_channel();
        let mut poller = Poller::new(config.clone())?;
        runtime.spawn(poll_fn(move |cx| drive(cx, &mut poller, &mut receiver)));
        Ok(Arc::new(Self { runtime: runtime.id(), config, commands }))
    }
}

impl Drop for PollerHandle {
    fn drop(&mut self) {
        lock(&GROUPS).free.extend(self.group);
    }
}

/// The configuration of a shared poller: the client's socket settings, with no limits. The client's
/// other settings are passed with each job.
fn poller_config(client: &Config) -> Config {
    let Config { source_v4, source_v6, socket_buffer, batch_system_calls, .. } = *client;
    let limits = Limits::NONE;
    Config { source_v4, source_v6, socket_buffer, batch_system_calls, limits, ..Config::default() }
}

/// Notifies the poller's task if a call is dropped before its result arrives.
struct CancelOnDrop<'a> {
    poller: &'a SharedPoller,
    receiver: oneshot::Receiver<Result<SnapshotBuf, ClientError>>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if !self.receiver.is_terminated() {
            self.receiver.close();
            _ = self.poller.commands.send(Command::Cancelled);
        }
    }
}

/// The body of the poller's task. It submits jobs and delivers their results, until every client
/// has been dropped.
fn drive(
    cx: &mut Context<'_>,
    poller: &mut Poller<Call>,
    commands: &mut mpsc::UnboundedReceiver<Command>,
) -> Poll<()> {
    let mut any_cancelled = false;
    while let Poll::Ready(command) = commands.poll_recv(cx) {
        match command {
            Some(Command::Submit(job)) => {
                if let Some(group) = job.group {
                    poller.set_group_limits(group, job.tag.device.config.limits);
                }
                any_cancelled |= job.tag.result.is_closed();
                poller.submit(job);
            }
            Some(Command::Cancelled) => any_cancelled = true,
            None => return Poll::Ready(()),
        }
    }
    if any_cancelled {
        poller.abandon(|call| call.result.is_closed());
    }
    while let Poll::Ready(Some(outcome)) = poller.poll_next_outcome(cx) {
        let (call, result) = outcome.tag.device.clone().finish(outcome);
        _ = call.result.send(result);
    }
    Poll::Pending
}
