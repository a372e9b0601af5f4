//! Deletes expired events in a watcher that receives no traps. The events are from earlier runs
//! that did.

use anyhow::Result;

use super::{metrics, queue, recorder::Recorder};
use crate::{
    config::Config,
    store::{
        Connection,
        events::{self, Filter},
    },
    support::essential,
    watch::schedule::clock::WallClock,
};

/// A recorder whose queue stays empty, so that it only enforces retention. Dropping this stops it.
#[derive(Debug)]
pub struct Expiry {
    _running: queue::QueueSender,
}

impl Expiry {
    /// Starts the recorder if the store has events and no [`Traps`](super::Traps) will expire them.
    /// A watcher must have opened the store.
    pub fn start(config: &Config, clock: WallClock) -> Result<Option<Self>> {
        let settings = &config.traps;
        // In a shared database, another watcher may receive traps. Our default retention must not
        // delete events that it was configured to keep.
        let may_expire = config.store.db.file().is_some() || settings.keep.is_some();
        if settings.listen.is_some() || !may_expire {
            return Ok(None);
        }
        let mut connection = Connection::open(&config.store)?;
        // An error is left to the recorder, which reports it and tries again.
        if events::read(&mut connection, &Filter::default(), 0).is_ok_and(|page| !page.has_more) {
            return Ok(None);
        }
        metrics::describe();
        let (queue_sender, queue_receiver) = queue::bounded(settings.max_pending);
        let recorder =
            Recorder::new(connection, queue_receiver, settings.retention(&config.store), clock);
        essential::spawn_thread("trap-store", || recorder.run())?;
        Ok(Some(Self { _running: queue_sender }))
    }
}
