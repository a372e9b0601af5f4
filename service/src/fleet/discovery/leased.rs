//! A walk that runs only while its CMTS's lease is held.

use std::{collections::BTreeMap, time::Instant};

use tokio::{
    runtime::Runtime,
    sync::{
        oneshot::{self, error::TryRecvError},
        watch,
    },
    time::sleep_until,
};

use super::{cmts::Walker, walk::Walk};
use crate::{
    store::{Connection, StoreError, discovered::Holder, leases::Lease},
    support::time::Timestamp,
};

/// A walk, from when its lease is taken until its result is stored. Dropping this stops the walk.
pub(super) struct LeasedWalk {
    pub(super) walker: Walker,
    pub(super) lease: Lease,
    pub(super) started_at: Timestamp,
    /// The finished walk, which is kept until it has been stored.
    pub(super) result: Option<Walk>,
    /// Tells the walk how long it may go on sending.
    held_until: watch::Sender<Instant>,
    receiver: oneshot::Receiver<Walk>,
}

impl LeasedWalk {
    /// Starts the walk as a task. The task calls `wake` when the walk ends or the lease runs out.
    pub(super) fn spawn(
        runtime: &Runtime,
        walker: Walker,
        lease: Lease,
        started_at: Timestamp,
        wake: impl FnOnce() + Send + 'static,
    ) -> Self {
        let (held_until, holding) = watch::channel(Instant::now() + lease.remaining());
        let ((result, receiver), own) = (oneshot::channel(), walker.clone());
        runtime.spawn(async move {
            tokio::select! {
                biased;
                () = lapse(holding) => {}
                walk = own.walk() => drop(result.send(walk)),
            }
            wake();
        });
        Self { walker, lease, started_at, result: None, held_until, receiver }
    }

    /// Renews the lease if it is running out, and says whether it is still held.
    pub(super) fn keep(&mut self, connection: &Connection) -> Result<bool, StoreError> {
        let is_running_out = self.lease.remaining() < self.walker.settings.lease.0 * 3 / 4;
        let is_held = !is_running_out || self.lease.renew(connection)?;
        self.held_until.send_replace(Instant::now() + self.lease.remaining());
        Ok(is_held)
    }

    /// Fetches the task's result, if there is one yet.
    ///
    /// Returns false if the task ended without a result, because the lease ran out or the task
    /// panicked. The caller then drops the walk with a warning, and the CMTS is walked again when
    /// its lease has expired. A panic therefore costs one walk, and not all later ones.
    pub(super) fn collect(&mut self) -> bool {
        if self.result.is_none() {
            match self.receiver.try_recv() {
                Ok(walk) => self.result = Some(walk),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
        true
    }
}

/// Renews the leases of all running walks while the result of one is being stored.
pub(super) struct Saving<'a> {
    pub(super) walks: &'a mut BTreeMap<String, LeasedWalk>,
    pub(super) cmts: &'a str,
}

impl Holder for Saving<'_> {
    fn lease(&mut self, connection: &mut Connection) -> Result<&Lease, StoreError> {
        self.walks.values_mut().try_for_each(|it| it.keep(connection).map(drop))?;
        Ok(&self.walks[self.cmts].lease)
    }
}

/// Ends when the lease runs out or is given up.
async fn lapse(mut held_until: watch::Receiver<Instant>) {
    loop {
        let until = *held_until.borrow_and_update();
        tokio::select! {
            biased;
            renewed = held_until.changed() => if renewed.is_err() { return },
            () = sleep_until(until.into()) => return,
        }
    }
}
