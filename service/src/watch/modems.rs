//! Combines the modems that the CMTSes list with the inventory's devices, and decides which of the
//! modems may be polled.

use std::{
    cmp::Reverse,
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use crate::{
    fleet::{
        discovery::{Lists, Walker},
        inventory::{Address, Device},
        targets::{Class, Targets},
    },
    store::{Key, discovered::Modem},
    support::tags::{MAC_DOMAIN_TAG, NODE_TAG, NOT_POLLED_TAG},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Eligibility {
    Polled,
    Offline,
    Excluded(&'static str),
}

const NO_ADDRESS: Eligibility = Eligibility::Excluded("no address");
const OUTSIDE: Eligibility = Eligibility::Excluded("address outside the prefixes");
const TAKEN: Eligibility = Eligibility::Excluded("address belongs to another device");

struct Found<'a> {
    modem: &'a Modem,
    walker: &'a Walker,
    class: &'a Class,
    address: SocketAddr,
    eligibility: Eligibility,
}

impl<'a> Found<'a> {
    fn new(modem: &'a Modem, walker: &'a Walker, class: &'a Class) -> Self {
        let allowed = walker.cmts.allowed(modem.ipv4, modem.ipv6);
        let listed = modem.ipv4.map(IpAddr::V4).or(modem.ipv6.map(IpAddr::V6));
        let eligibility = match (allowed, listed) {
            _ if !modem.state.is_online() => Eligibility::Offline,
            (Some(_), _) => Eligibility::Polled,
            (None, Some(_)) => OUTSIDE,
            (None, None) => NO_ADDRESS,
        };
        let shown = (listed.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), walker.cmts.modem_port.get());
        Self { modem, walker, class, address: allowed.unwrap_or(shown.into()), eligibility }
    }

    /// Everything that determines the modem's class. Modems for which this is equal share one
    /// class.
    fn kind(&self) -> (&'a str, Eligibility, Option<&'a str>, Option<&'a str>) {
        let Modem { mac_domain, node, .. } = self.modem;
        (&self.walker.name, self.eligibility, mac_domain.as_deref(), node.as_deref())
    }

    fn own_class(&self) -> Class {
        let mut class = self.class.clone();
        let reason = match self.eligibility {
            Eligibility::Excluded(reason) => Some(Arc::from(reason)),
            Eligibility::Polled | Eligibility::Offline => None,
        };
        class.offline = self.eligibility == Eligibility::Offline;
        class.excluded = reason.is_some();
        class.paused |= class.excluded;
        let tags = [
            (MAC_DOMAIN_TAG, self.modem.mac_domain.clone()),
            (NODE_TAG, self.modem.node.clone()),
            (NOT_POLLED_TAG, reason),
        ];
        class.tags = tags.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        class
    }
}

/// Replaces a fleet's discovered modems with those in `lists`, and keeps its inventory devices.
/// Returns the new keys and targets, in key order.
pub(super) fn join(
    old_keys: &[Key],
    targets: &Targets,
    walkers: &[Walker],
    lists: &Lists,
) -> (Vec<Key>, Targets) {
    let listed: Vec<_> = (0..old_keys.len()).filter(|&at| targets.is_from_inventory(at)).collect();
    let mut found = Vec::new();
    for (walker, class) in walkers.iter().zip(targets.cmts_classes()) {
        found.extend(lists.of(&walker.name).iter().map(|modem| Found::new(modem, walker, class)));
    }
    // Each list is already sorted, so a stable sort only has to merge them.
    found.sort_by_key(|it| it.modem.key);
    Modem::keep_present(&mut found, |it| it.modem);
    // A row of the inventory overrides what the CMTS says.
    found.retain(|it| listed.binary_search_by_key(&it.modem.key, |&at| old_keys[at]).is_err());
    exclude_duplicate_agents(&mut found, &listed, targets);

    let count = listed.len() + found.len();
    let (mut keys, mut next) = (Vec::with_capacity(count), targets.successor(count));
    let (mut listed, mut classes) = (listed.into_iter().peekable(), HashMap::new());
    for it in found.iter().map(Some).chain([None]) {
        let is_before = |&at: &usize| it.is_none_or(|it| old_keys[at] < it.modem.key);
        while let Some(at) = listed.next_if(is_before) {
            keys.push(old_keys[at]);
            next.keep(targets, at);
        }
        let Some(it) = it else { break };
        let class = *classes.entry(it.kind()).or_insert_with(|| next.add_class(it.own_class()));
        let attributes = it.class.attributes.clone();
        keys.push(it.modem.key);
        next.add(Device::new(it.modem.mac.id(), Address::Socket(it.address), attributes), class);
    }
    (keys, next)
}

/// Excludes modems whose agent is also claimed by another device.
///
/// Addresses are reused, and a CMTS's list may be out of date. Polling one agent under several ids
/// would exceed two polls in `max_age`, so only one id is kept: the inventory's, or else the modem
/// that a CMTS listed most recently.
fn exclude_duplicate_agents(found: &mut [Found<'_>], listed: &[usize], targets: &Targets) {
    let polled = found.iter().enumerate().filter(|(_, it)| it.eligibility == Eligibility::Polled);
    let mut claims: Vec<_> = polled
        .map(|(at, it)| (it.class.agent(&Address::Socket(it.address)), Some(at as u32)))
        .chain(listed.iter().map(|&at| (targets.agent(at), None)))
        .collect();
    claims.sort_unstable();
    for rivals in claims.chunk_by_mut(|a, b| a.0 == b.0).filter(|rivals| rivals.len() > 1) {
        let recency = |modem: &Modem| Reverse((modem.listed_at, modem.since));
        rivals.sort_by_key(|(_, at)| at.map(|at| recency(found[at as usize].modem)));
        for at in rivals[1..].iter().filter_map(|(_, at)| *at) {
            found[at as usize].eligibility = TAKEN;
        }
    }
}
