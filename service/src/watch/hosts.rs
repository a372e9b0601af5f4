//! Resolves host names in the background, so that no poll waits for DNS.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use tokio::task::JoinSet;

use super::fleet::Fleet;
use crate::{
    fleet::{inventory::Address, targets},
    support::lock::lock,
};

/// How long a resolved address is used. A name that failed to resolve is tried again every
/// interval.
const LIFETIME: Duration = Duration::from_secs(300);

type Answers = Arc<Mutex<HashMap<Arc<str>, Answer>>>;

#[derive(Clone, Debug)]
struct Answer {
    address: Result<IpAddr, Box<str>>,
    expires: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Hosts {
    answers: Answers,
    /// The task that refreshes the answers. A `JoinSet` aborts it when dropped.
    task: JoinSet<()>,
    names: HashSet<Arc<str>>,
}

impl Hosts {
    /// Keeps the names of this fleet resolved, and forgets all others.
    pub(super) fn follow(&mut self, fleet: &Fleet) {
        let names = fleet.targets.devices().iter().filter_map(|device| match &device.address {
            Address::Host { name, .. } => Some(name.clone()),
            Address::Socket(_) => None,
        });
        let names: HashSet<_> = names.collect();
        // Every walk of a CMTS makes a new fleet. If each restarted the task, it might never get
        // through a long list of names.
        if names == self.names {
            return;
        }
        self.names = names.clone();
        lock(&self.answers).retain(|name, _| names.contains(name));
        self.task = JoinSet::new();
        if !names.is_empty() {
            self.task.spawn(refresh(self.answers.clone(), names, fleet.timing.interval));
        }
    }

    /// The socket address to poll, or the resolver's error. `None` until the name's first lookup
    /// has ended.
    pub(super) fn find(&self, address: &Address) -> Option<Result<SocketAddr, Box<str>>> {
        match address {
            Address::Socket(address) => Some(Ok(*address)),
            Address::Host { name, port } => {
                let answer = lock(&self.answers).get(name)?.clone();
                Some(answer.address.map(|ip| SocketAddr::new(ip, *port)))
            }
        }
    }
}

async fn refresh(answers: Answers, names: HashSet<Arc<str>>, interval: Duration) {
    loop {
        let now = Instant::now();
        let is_due =
            |name: &&Arc<str>| lock(&answers).get(*name).is_none_or(|answer| answer.expires <= now);
        let due: Vec<_> = names.iter().filter(is_due).cloned().collect();
        let look_up = |name: Arc<str>| async {
            let found = targets::resolve(&name, 0).await;
            let (address, expires) = match found {
                Ok(address) => (Ok(address.ip()), now + LIFETIME),
                Err(error) => (Err(error.to_string().into()), now),
            };
            // An outage of DNS should not stop the polling of a device whose address is known.
            let known = lock(&answers).get(&name).and_then(|answer| answer.address.clone().ok());
            let address = address.or_else(|error| known.ok_or(error));
            lock(&answers).insert(name, Answer { address, expires });
        };
        stream::iter(due).for_each_concurrent(targets::CONCURRENT_LOOKUPS, look_up).await;
        tokio::time::sleep(interval.min(LIFETIME)).await;
    }
}
