//! Polls the library's simulated modem in memory, to predict or to measure what a poll stores.

use std::{
    num::NonZeroUsize,
    sync::LazyLock,
    time::{Duration, Instant},
};

use cablewatch::{Community, Job, Plan, SnapshotBuf, Target, poll::Engine, sim::Agent};

/// A placeholder target. Nothing is sent to it.
pub fn placeholder_target() -> Target {
    Target::new(([127, 0, 0, 1], 161).into(), Community::default())
}

/// What the modem with this number answers when the simulation has run for `elapsed`.
pub fn simulate_poll(plan: &Plan, device: u32, elapsed: Duration) -> SnapshotBuf {
    static MODEM: LazyLock<Agent> = LazyLock::new(Agent::modem);
    let (now, mut buffer) = (Instant::now(), vec![0; 65_507]);
    let mut engine = Engine::new(Default::default(), NonZeroUsize::MAX);
    engine.submit(Job::new(placeholder_target(), plan, ()));
    while let Some(request) = engine.poll_transmit(now) {
        if let Some(reply) = MODEM.answer(request.datagram, device, elapsed, &mut buffer) {
            engine.handle_datagram(now, placeholder_target().address, reply);
        }
    }
    engine.poll_outcome().map(|outcome| outcome.snapshot).unwrap_or_default()
}
