//! The discovery thread, which walks each CMTS when it is due and reads the lists that any watcher
//! has stored.
//!
//! A CMTS's lease is held only during a walk. Any watcher that runs fewer than `max_walks` takes
//! the next CMTS that is due, which spreads the work without further coordination.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use metrics::{counter, describe_counter, describe_gauge, gauge};
use tokio::{
    runtime::{Builder, Runtime},
    sync::{oneshot, watch},
    time::timeout,
};

use super::{
    cmts::{Walker, due},
    leased::{LeasedWalk, Saving},
    lists::Lists,
    update::apply_walk,
};
use crate::{
    store::{
        self, Connection, StoreError,
        discovered::{self, CmtsState, Ending},
    },
    support::{essential, time::Timestamp, units::Span},
};

type Result<T = ()> = std::result::Result<T, StoreError>;

const TICK: Duration = Duration::from_millis(500);
/// How long shutdown waits for the leases to be released. After that, they expire by themselves.
const STOP_DEADLINE: Duration = Duration::from_secs(2);

/// The handle on the discovery thread. Dropping it stops the thread.
#[derive(Debug)]
pub struct Discovery {
    events: mpsc::Sender<Event>,
    ended: oneshot::Receiver<()>,
}

#[derive(Debug)]
enum Event {
    Configure(Arc<[Walker]>),
    /// A walk has a result.
    Wake,
    Stop,
}

impl Discovery {
    /// Keeps `lists` up to date from now on.
    pub fn start(
        store: store::Settings,
        walkers: Arc<[Walker]>,
        lists: watch::Sender<Lists>,
    ) -> io::Result<Self> {
        describe_counter!("cablewatch_cmts_walks_total", "Walks of CMTSes, by how they ended.");
        describe_gauge!("cablewatch_cmts_modems", "Modems that a CMTS lists, online or offline.");
        describe_gauge!(
            "cablewatch_cmts_walk_age_seconds",
            "Time since any watcher finished a whole walk of the CMTS."
        );
        for outcome in ["ok", "cut_short", "lease_lost"] {
            count_walk(outcome, 0);
        }
        // Walks have a thread of their own, so that they wait for neither the polls nor the
        // database.
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("walks")
            .enable_all()
            .build()?;
        let ((events, inbox), (end, ended)) = (mpsc::channel(), oneshot::channel());
        let (wake, walks, started) = (events.clone(), BTreeMap::new(), Instant::now());
        let service = Service { runtime, wake, walkers, walks, lists, started };
        essential::spawn_thread("discovery", move || {
            service.run(&store, &inbox);
            let _ = end.send(());
        })?;
        Ok(Self { events, ended })
    }

    /// Replaces the set of CMTSes. A running walk continues unless its CMTS has been removed.
    pub fn configure(&self, walkers: Arc<[Walker]>) {
        let _ = self.events.send(Event::Configure(walkers));
    }

    pub async fn stop(mut self) {
        let _ = self.events.send(Event::Stop);
        let _ = timeout(STOP_DEADLINE, &mut self.ended).await;
    }
}

impl Drop for Discovery {
    fn drop(&mut self) {
        let _ = self.events.send(Event::Stop);
    }
}

struct Service {
    runtime: Runtime,
    wake: mpsc::Sender<Event>,
    walkers: Arc<[Walker]>,
    /// The running walks, by the name of their CMTS.
    walks: BTreeMap<String, LeasedWalk>,
    lists: watch::Sender<Lists>,
    started: Instant,
}

impl Service {
    fn run(mut self, store: &store::Settings, inbox: &mpsc::Receiver<Event>) {
        let (mut connection, mut is_failing) = (None, false);
        loop {
            let opened = connection.take().map_or_else(|| Connection::open(store), Ok);
            let result = opened.and_then(|opened| self.tick(connection.insert(opened)));
            match &result {
                Err(error) if !is_failing => tracing::error!("discovery is held up: {error}"),
                Ok(()) if is_failing => tracing::info!("discovery has resumed"),
                _ => {}
            }
            is_failing = result.is_err();
            match inbox.recv_timeout(TICK) {
                Ok(Event::Configure(walkers)) => self.walkers = walkers,
                Ok(Event::Stop) => break,
                Ok(Event::Wake) | Err(_) => {}
            }
        }
        let leases: Vec<_> = self.walks.into_values().map(|it| it.lease).collect();
        self.runtime.shutdown_background();
        if let Some(connection) = &mut connection {
            let _ = leases.into_iter().try_for_each(|lease| lease.release(connection));
        }
    }

    fn tick(&mut self, connection: &mut Connection) -> Result {
        self.renew(connection)?;
        // One CMTS that cannot be stored must not keep this watcher from following the others.
        let saved = self.save_one(connection);
        let (states, now) = (discovered::cmtses(connection)?, connection.now()?);
        let mut lists = self.lists.borrow().clone();
        if lists.follow(connection, &states)? {
            self.lists.send_replace(lists);
        }
        self.publish(&states, now);
        self.start_due(connection, &states, now)?;
        self.sweep(connection, &states, now)?;
        saved
    }

    fn renew(&mut self, connection: &mut Connection) -> Result {
        self.walks.retain(|name, _| self.walkers.iter().any(|it| it.name == *name));
        let mut lost = Vec::new();
        for (name, leased) in &mut self.walks {
            if !(leased.keep(connection)? && leased.collect()) {
                lost.push(name.clone());
            }
        }
        for name in lost {
            self.walks.remove(&name);
            report_lost_lease(&name);
        }
        Ok(())
    }

    /// Stores one finished walk. Storing only one lets its modems be published without waiting for
    /// the other walks. Each finished walk wakes the thread, so none is left waiting.
    fn save_one(&mut self, connection: &mut Connection) -> Result {
        let ready =
            self.walks.iter().find_map(|(name, it)| Some((name.clone(), it.result.clone()?)));
        let Some((name, walk)) = ready else { return Ok(()) };
        let LeasedWalk { walker, started_at, .. } = &self.walks[&name];
        let (at, error, rows) = (connection.now()?, walk.error.clone(), walk.rows.len());
        let (known, took) = (discovered::modems(connection, &name)?, at.since(*started_at));
        let is_first = known.is_empty();
        let update = apply_walk(known, walk, *started_at, took, &walker.settings);
        let ending = Ending { at, error: error.as_deref() };
        let saving = Saving { walks: &mut self.walks, cmts: &name };
        match (discovered::save(connection, saving, &name, update, ending)?, &error) {
            (false, _) => report_lost_lease(&name),
            (true, Some(error)) => {
                tracing::warn!(
                    "the walk of CMTS {name:?} was cut short after {rows} modems: {error}"
                );
                count_walk("cut_short", 1);
            }
            (true, None) => {
                if rows == 0 {
                    tracing::warn!("CMTS {name:?} lists no modems; check what its view allows");
                } else if is_first {
                    tracing::info!("CMTS {name:?} lists {rows} modems, read in {}", Span(took));
                }
                count_walk("ok", 1);
            }
        }
        self.walks.remove(&name).map_or(Ok(()), |leased| leased.lease.release(connection))
    }

    fn start_due(
        &mut self,
        connection: &mut Connection,
        states: &[CmtsState],
        now: Timestamp,
    ) -> Result {
        let walkers = self.walkers.clone();
        let states = by_name(states);
        let when = |it: &Walker| due(states.get(&*it.name).copied(), now, &it.settings);
        let mut waiting: Vec<_> = walkers.iter().map(|it| (when(it), it)).collect();
        waiting.retain(|(due, it)| *due <= now && !self.walks.contains_key(&it.name));
        waiting.sort_by_key(|(due, _)| *due);
        for (_, walker) in waiting {
            if self.walks.len() >= walker.settings.max_walks.get().into() {
                break;
            }
            let Walker { name, settings, .. } = walker;
            let Some(lease) = discovered::lease(connection, name, settings.lease.0)? else {
                continue;
            };
            // Another watcher may have done the whole walk since `states` was read.
            let state = discovered::cmtses(connection)?.into_iter().find(|it| it.name == **name);
            let (is_due, at) = (due(state.as_ref(), now, settings) <= now, connection.now()?);
            if is_due && discovered::begin(connection, &lease, name, at)? {
                let events = self.wake.clone();
                let wake = move || drop(events.send(Event::Wake));
                let leased = LeasedWalk::spawn(&self.runtime, walker.clone(), lease, at, wake);
                self.walks.insert(name.clone(), leased);
            } else {
                lease.release(connection)?;
            }
        }
        Ok(())
    }

    /// Deletes the lists of CMTSes that no watcher has walked for a long time. It is not enough
    /// that a CMTS is missing from our configuration: during a roll-out, another watcher may still
    /// have it.
    fn sweep(&self, connection: &mut Connection, states: &[CmtsState], now: Timestamp) -> Result {
        let Some(Walker { settings, .. }) = self.walkers.first() else { return Ok(()) };
        let abandoned_after = settings.forget_after.0.max(3 * settings.interval.0);
        let is_abandoned = |state: &&CmtsState| {
            now.since(state.started_at.unwrap_or_default()) > abandoned_after
                && self.walkers.binary_search_by(|it| it.name.cmp(&state.name)).is_err()
        };
        for state in states.iter().filter(is_abandoned) {
            if let Some(lease) = discovered::lease(connection, &state.name, settings.lease.0)? {
                discovered::forget(connection, &lease, &state.name)?;
                lease.release(connection)?;
            }
        }
        Ok(())
    }

    fn publish(&self, states: &[CmtsState], now: Timestamp) {
        let states = by_name(states);
        for walker in self.walkers.iter() {
            let (state, name) = (states.get(&*walker.name), || walker.name.clone());
            let (all, online) = state.map_or((0, 0), |it| (it.modems, it.online));
            for (state, modems) in [("online", online), ("offline", all.saturating_sub(online))] {
                gauge!("cablewatch_cmts_modems", "cmts" => name(), "state" => state).set(modems);
            }
            let completed_at = state.and_then(|it| it.completed_at);
            let age = completed_at.map_or(self.started.elapsed(), |at| now.since(at));
            gauge!("cablewatch_cmts_walk_age_seconds", "cmts" => name()).set(age);
        }
    }
}

fn by_name(states: &[CmtsState]) -> HashMap<&str, &CmtsState> {
    states.iter().map(|state| (state.name.as_str(), state)).collect()
}

fn report_lost_lease(cmts: &str) {
    tracing::warn!("the lease on CMTS {cmts:?} ran out, so its walk was dropped");
    count_walk("lease_lost", 1);
}

fn count_walk(outcome: &'static str, walks: u64) {
    counter!("cablewatch_cmts_walks_total", "outcome" => outcome).increment(walks);
}
