//! The thread that samples the groups and nodes once a step, and expires those samples and the
//! changes of state. It has its own connection, so it never holds up a poll.

use std::{
    convert::Infallible,
    io,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use super::{schedule::clock::WallClock, timing::Timing};
use crate::{
    store::{Connection, Settings, StoreError, changes, leases::Lease, plant},
    support::{essential, throttle::Throttle},
};

/// The longest time between two looks at the database.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The pause between two deletions, in which the polls' writer can take SQLite's lock.
const EXPIRY_PAUSE: Duration = Duration::from_millis(20);
const WARNING_PAUSE: Duration = Duration::from_secs(600);

/// Dropping this stops the thread.
#[derive(Debug)]
pub(super) struct Sampler {
    _running: mpsc::Sender<Infallible>,
}

impl Sampler {
    pub(super) fn start(settings: &Settings, timing: Timing, clock: WallClock) -> io::Result<Self> {
        let (settings, (running, stopped)) = (settings.clone(), mpsc::channel());
        let (step, mut warning) = (settings.plant.step.0, Throttle::once_in(WARNING_PAUSE));
        let pause = (step.min(settings.changes.keep.0) / 4).min(LONGEST_PAUSE);
        // A sample that is taken before every device has had its turn would show them as stale.
        let first_sample = Instant::now() + (2 * timing.max_age).min(step);
        essential::spawn_thread("sampler", move || {
            while let Err(RecvTimeoutError::Timeout) = stopped.recv_timeout(pause) {
                if let Err(error) = work(&settings, &clock, pause, Instant::now() >= first_sample)
                    && warning.is_due(Instant::now())
                {
                    tracing::warn!(
                        "cannot sample the plant, or expire samples and changes: {error}"
                    );
                }
            }
        })?;
        Ok(Self { _running: running })
    }
}

/// Expiry comes first, since it may free the room that a sample needs.
fn work(
    settings: &Settings,
    clock: &WallClock,
    every: Duration,
    may_sample: bool,
) -> Result<(), StoreError> {
    let (mut connection, pause) = (Connection::open(settings)?, || thread::sleep(EXPIRY_PAUSE));
    // The lease is left to expire, so that all watchers together do this once in that time.
    if Lease::acquire(&connection, "plant sampler", every * 9 / 10)?.is_none() {
        return Ok(());
    }
    plant::expire(&mut connection, settings, clock.now().into(), pause)?;
    changes::expire(&connection, settings, clock.now().into(), pause)?;
    let round = plant::Round::at(clock.now().into(), settings.plant.step.0);
    if may_sample && !round.is_stored(&connection)? {
        let samples = plant::take(&connection, || clock.now().into())?;
        round.store(&mut connection, &samples)?;
    }
    Ok(())
}
