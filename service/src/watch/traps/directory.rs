//! Maps a trap's source address to the senders that the fleet cannot find by address: CMTSes, and
//! devices that the inventory gives by host name.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    convert::Infallible,
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    fleet::{inventory::Address, targets},
    support::device_id::DeviceId,
    watch::fleet::Fleet,
};

/// How often the names are resolved again.
const REFRESH: Duration = Duration::from_secs(300);
/// The same, while some name has never been resolved.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, Default, PartialEq)]
struct Entries {
    named: Vec<Entry>,
    cmtses: Vec<Entry>,
}

type Entry = (Address, DeviceId);

#[derive(Debug, Default)]
pub(super) struct Directory {
    /// The value is `None` where several senders have the same address.
    ids: RefCell<HashMap<IpAddr, Option<DeviceId>>>,
}

impl Directory {
    pub(super) fn find(&self, address: IpAddr) -> Option<DeviceId> {
        self.ids.borrow().get(&address)?.clone()
    }

    /// Keeps the directory up to date, for ever. No trap causes a DNS lookup, or waits for one.
    pub(super) async fn maintain(&self, mut fleets: watch::Receiver<Arc<Fleet>>) -> Infallible {
        let (mut entries, mut answers) = (Entries::default(), HashMap::new());
        let mut due = Instant::now();
        loop {
            let current = Self::entries(&fleets.borrow_and_update());
            if current != entries || Instant::now() >= due {
                entries = current;
                self.fill(&entries, &answers);
                let is_complete = look_up(&entries, &mut answers).await;
                self.fill(&entries, &answers);
                due = Instant::now() + if is_complete { REFRESH } else { RETRY };
            }
            tokio::select! {
                Ok(()) = fleets.changed() => {}
                () = sleep_until(due) => {}
            }
        }
    }

    fn entries(fleet: &Fleet) -> Entries {
        let devices = fleet.targets.devices().iter();
        let named = devices.filter(|device| matches!(device.address, Address::Host { .. }));
        let cmtses = fleet.walkers.iter();
        Entries {
            named: named.map(|it| (it.address.clone(), it.id.clone())).collect(),
            cmtses: cmtses
                .filter_map(|it| Some((it.cmts.address.clone(), it.name.parse().ok()?)))
                .collect(),
        }
    }

    /// Rebuilds the map. A CMTS that is also in the inventory gets the id that it has there.
    fn fill(&self, entries: &Entries, answers: &HashMap<Arc<str>, IpAddr>) {
        let mut ids = by_address(&entries.cmtses, answers);
        ids.extend(by_address(&entries.named, answers));
        self.ids.replace(ids);
    }
}

fn by_address(
    entries: &[Entry],
    answers: &HashMap<Arc<str>, IpAddr>,
) -> HashMap<IpAddr, Option<DeviceId>> {
    let mut ids = HashMap::new();
    for (address, id) in entries {
        let ip = match address {
            Address::Socket(socket) => Some(socket.ip()),
            Address::Host { name, .. } => answers.get(name).copied(),
        };
        if let Some(ip) = ip {
            let entry = ids.entry(ip.to_canonical());
            entry.and_modify(|known| *known = None).or_insert_with(|| Some(id.clone()));
        }
    }
    ids
}

/// Resolves every name again, and keeps the old address where that fails. Returns whether every
/// name now has an address.
async fn look_up(entries: &Entries, answers: &mut HashMap<Arc<str>, IpAddr>) -> bool {
    let names =
        entries.named.iter().chain(&entries.cmtses).filter_map(|(address, _)| match address {
            Address::Host { name, .. } => Some(name),
            Address::Socket(_) => None,
        });
    let names: HashSet<_> = names.collect();
    answers.retain(|name, _| names.contains(name));
    let mut lookups = stream::iter(&names)
        .map(async |&name| (name, targets::resolve(name, 0).await))
        .buffer_unordered(targets::CONCURRENT_LOOKUPS);
    while let Some((name, found)) = lookups.next().await {
        answers.extend(found.map(|address| (name.clone(), address.ip())));
    }
    answers.len() == names.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_listed_by_name_comes_before_a_cmts_at_its_address() {
        let entry = |address: &str, id: &str| (address.parse().unwrap(), id.parse().unwrap());
        let ip = |last: u8| IpAddr::from([192, 0, 2, last]);
        let entries = Entries {
            named: vec![entry("one.test", "row"), entry("two.test", "a"), entry("two.test", "b")],
            cmtses: (1..=3).map(|n| entry(&ip(n).to_string(), &format!("cmts-{n}"))).collect(),
        };
        let directory = Directory::default();
        directory.fill(&entries, &[("one.test".into(), ip(1)), ("two.test".into(), ip(2))].into());
        let found = [1, 2, 3].map(|n| directory.find(ip(n)).map(|id| id.to_string()));
        assert_eq!(found, [Some("row".into()), None, Some("cmts-3".into())]);
    }
}
