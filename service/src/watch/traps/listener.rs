//! The thread that reads the socket, and turns notifications into events of their devices.

use std::{
    hash::{BuildHasher, RandomState},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use cablewatch::{
    Version,
    snmp::Pdu,
    trap::{Notification, Receipt, Receiver},
};
use tokio::{
    sync::watch,
    time::{MissedTickBehavior, interval, sleep},
};

use super::{
    directory::Directory,
    metrics::{Refusals, TrapMetrics, WARNING},
    queue::{Arrival, Inform, QueueSender},
    secrets::Secrets,
};
use crate::{
    config::Config,
    store::events::NewEvent,
    support::snmp_version::SnmpVersion,
    watch::{fleet::Fleet, schedule::clock::WallClock},
};

const PUBLISH_EVERY: Duration = Duration::from_millis(500);
/// The pause after a socket error, so that a lasting fault does not keep a core busy.
const RETRY_AFTER: Duration = Duration::from_millis(100);

pub(super) struct Listener {
    receiver: Receiver,
    fleets: watch::Receiver<Arc<Fleet>>,
    directory: Directory,
    /// The names of the only credentials to accept.
    only: Option<Vec<String>>,
    handler: Handler,
    metrics: TrapMetrics,
}

/// Turns a notification into an event, and queues it for the recorder.
struct Handler {
    fleet: Arc<Fleet>,
    secrets: Secrets,
    keep_unlisted: bool,
    clock: WallClock,
    hasher: RandomState,
    queue: QueueSender,
    refusals: Refusals,
}

impl Listener {
    pub(super) fn new(
        config: &Config,
        mut receiver: Receiver,
        mut fleets: watch::Receiver<Arc<Fleet>>,
        queue: QueueSender,
        clock: WallClock,
    ) -> Self {
        let (fleet, only) = (fleets.borrow_and_update().clone(), config.traps.credentials.clone());
        let secrets = Secrets::of(&fleet.targets, only.as_deref());
        receiver.set_credentials(&secrets.accepted);
        let (hasher, refusals) = Default::default();
        let keep_unlisted = config.traps.keep_unlisted;
        let handler = Handler { fleet, secrets, keep_unlisted, clock, hasher, queue, refusals };
        Self {
            receiver,
            fleets,
            directory: Directory::default(),
            only,
            handler,
            metrics: TrapMetrics::default(),
        }
    }

    pub(super) async fn run_until(self, stop: impl Future) {
        let Self { mut receiver, mut fleets, directory, only, mut handler, mut metrics } = self;
        let (mut stop, mut upkeep) = (pin!(stop), pin!(directory.maintain(fleets.clone())));
        let (mut publish, mut warning) = (interval(PUBLISH_EVERY), WARNING);
        publish.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = &mut stop => return,
                never = &mut upkeep => match never {},
                Ok(()) = fleets.changed() => {
                    handler.fleet = fleets.borrow_and_update().clone();
                    handler.secrets = Secrets::of(&handler.fleet.targets, only.as_deref());
                    receiver.set_credentials(&handler.secrets.accepted);
                }
                _ = publish.tick() => {
                    let (now, pending) = (Instant::now(), handler.queue.bytes());
                    metrics.publish(now, &receiver.stats(), handler.refusals, pending);
                }
                read = receiver.recv(|it, receipt| handler.handle(&directory, it, receipt)) => {
                    if let Err(error) = read {
                        if warning.is_due(Instant::now()) {
                            tracing::warn!("cannot read the trap socket: {error}");
                        }
                        sleep(RETRY_AFTER).await;
                    }
                }
            }
        }
    }
}

impl Handler {
    fn handle(
        &mut self,
        directory: &Directory,
        notification: &Notification<'_>,
        receipt: Option<Receipt>,
    ) {
        if self.queue.is_full() {
            self.refusals.queue_full += 1;
            return;
        }
        // Unlike a poll, a trap has no MAC check. If its address has passed to another modem since
        // the last walk of the CMTS, it is stored under the modem that had the address before.
        let listed = self.fleet.device_at(notification.origin).map(|(_, id)| id.clone());
        let device = listed.or_else(|| directory.find(notification.origin));
        if device.is_none() && !self.keep_unlisted {
            self.refusals.unlisted += 1;
            return;
        }
        let redact = |(name, value)| (name, self.secrets.redact(name, value));
        let (at, values) = (self.clock.now().into(), notification.values().map(redact));
        let mut event =
            NewEvent::new(at, device, notification.origin, notification.trap.to_buf(), values);
        event.version = match notification.header.version {
            Version::V1 => SnmpVersion::V1,
            Version::V3 => SnmpVersion::V3,
            _ => SnmpVersion::V2c,
        };
        event.is_inform = notification.is_inform();
        event.is_authenticated = notification.is_authenticated;
        event.uptime = notification.uptime;
        let inform = match (notification.header.pdu, receipt) {
            (Pdu::Inform(id), Some(receipt)) => {
                let fingerprint = self.hasher.hash_one((id, event.content()));
                Some(Box::new(Inform { receipt, fingerprint }))
            }
            _ => None,
        };
        self.queue.push(Arrival { event, inform });
    }
}
