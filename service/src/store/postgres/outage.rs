//! Which shards the coordinator cannot reach.
//!
//! postgres_fdw fails a whole query for one dead shard. So after such a failure each shard is tried on
//! its own, and later queries rule out the partitions of the dead ones, which PostgreSQL then prunes.

use std::{
    ops::ControlFlow::Continue,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::{Server, Session, placement};
use crate::store::{Partitions, Result, Row, StoreError};

/// How often dead shards are tried again, while queries come.
const RETRY: Duration = Duration::from_secs(1);
/// A shard that takes longer over one row is down.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Outage(Mutex<Known>);

#[derive(Default)]
struct Known {
    down: Partitions,
    surveyed: Option<Instant>,
    is_surveying: bool,
}

impl Outage {
    /// The partitions that were down when last tried.
    pub fn partitions(&self, server: &Arc<Server>) -> Partitions {
        let down = self.lock().down;
        if !down.is_empty() {
            self.survey_soon(server);
        }
        down
    }

    /// Has another thread try the shards, unless that has just been done.
    pub fn survey_soon(&self, server: &Arc<Server>) {
        let mut known = self.lock();
        if known.is_surveying || known.surveyed.is_some_and(|at| at.elapsed() < RETRY) {
            return;
        }
        let server = Arc::clone(server);
        let survey = move || {
            server.outage.survey(&server, Instant::now() + Duration::from_secs(3600));
            server.outage.lock().is_surveying = false;
        };
        known.is_surveying = thread::Builder::new().name("shards".into()).spawn(survey).is_ok();
    }

    /// Tries every shard, and returns the partitions that are down. There are none if the coordinator
    /// itself fails, or the deadline passes.
    pub fn survey(&self, server: &Arc<Server>, deadline: Instant) -> Partitions {
        let found = dead_shards(server, deadline);
        let mut known = self.lock();
        known.surveyed = Some(Instant::now());
        let Ok(dead) = found else { return Partitions::NONE };
        let mut down = Partitions::NONE;
        for (partitions, cause) in dead {
            if !(partitions - known.down).is_empty() {
                tracing::warn!("answers lack partitions {partitions}, since {cause}");
            }
            down = down | partitions;
        }
        if !(known.down - down).is_empty() {
            tracing::info!("partitions {} can be read again", known.down - down);
        }
        known.down = down;
        down
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn dead_shards(server: &Arc<Server>, deadline: Instant) -> Result<Vec<(Partitions, StoreError)>> {
    let mut session = Session::new(Arc::clone(server));
    let mut ask = |sql: &str, visit: &mut dyn FnMut(&Row<'_>) -> Result<()>| {
        session.set_deadline(Some(deadline.min(Instant::now() + PATIENCE)));
        session.scan_once(sql, &[], &mut |row| visit(row).map(Continue))
    };
    let (mut shards, mut dead) = (Vec::new(), Vec::new());
    ask(placement::CATALOGUE, &mut |row| placement::partitions(row).map(|it| shards.push(it)))?;
    for partitions in shards {
        let first = partitions.iter().next().unwrap_or_default();
        match ask(&format!("SELECT token FROM fence WHERE part = {first}"), &mut |_| Ok(())) {
            Ok(_) => {}
            Err(cause @ (StoreError::Unreachable(_) | StoreError::Deadline)) => {
                // The shard is to blame only if the coordinator answers, and there was time.
                ask("SELECT", &mut |_| Ok(()))?;
                dead.push((partitions, cause));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(dead)
}

/// A condition on a column of partitions that leaves out those that are down.
pub fn avoiding(column: &str, down: Partitions) -> String {
    if down.is_empty() {
        return "true".into();
    }
    // Naming the dead would not prune them: to the planner, 255 is not the last number below 256.
    let runs = (Partitions::ALL - down).runs().into_iter();
    let runs = runs.map(|(first, last)| format!(" OR {column} BETWEEN {first} AND {last}"));
    format!("(false{})", String::from_iter(runs))
}
