//! A configured CMTS: the settings for walking it, and when its next walk is due.

use std::{collections::HashMap, num::NonZeroU32, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use cablewatch::{Client, Target, poll};

use super::walk::{self, Walk};
use crate::{
    config::{Cmts, Config, DiscoverySettings, GroupSettings},
    fleet::{
        inventory::Address,
        targets::{self, Targets},
    },
    store::discovered::CmtsState,
    support::{device_id::MAX_NAME, time::Timestamp},
};

/// Bounds the values read from one table, for each of `max_modems`. It allows five columns for each
/// of 12 channels.
const VALUES_A_MODEM: u32 = 64;
/// How soon a CMTS that has never listed a modem is tried again after a failure.
const RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Walker {
    pub name: String,
    pub cmts: Cmts,
    pub settings: DiscoverySettings,
    /// The CMTS's credentials. The address in it is a placeholder.
    target: Target,
    poller: poll::Config,
}

impl Walker {
    /// One for each `[cmts.NAME]`, in the order of their names.
    pub fn all(config: &Config, targets: &Targets) -> Result<Vec<Self>> {
        config.discovery.check()?;
        let (mut walkers, mut agents) = (Vec::new(), HashMap::new());
        for ((name, cmts), target) in config.cmts.iter().zip(targets.cmts_targets()) {
            let walker = Self::new(name, cmts, target.clone(), config);
            let walker = walker.with_context(|| format!("CMTS {name:?}"))?;
            if let Some(twin) = agents.insert((&cmts.address, target.agent()), name) {
                bail!("the CMTSes {twin:?} and {name:?} have the same address");
            }
            walkers.push(walker);
        }
        Ok(walkers)
    }

    fn new(name: &str, cmts: &Cmts, target: Target, config: &Config) -> Result<Self> {
        let is_plain = name == name.trim() && !name.contains(char::is_control);
        ensure!(
            is_plain && !["", GroupSettings::EVERY].contains(&name),
            "that name cannot be a group's"
        );
        // The CMTS's traps are stored with its name as the device id.
        ensure!(name.len() <= MAX_NAME, "a name has at most {MAX_NAME} bytes");
        let (settings, mut poller) = (config.discovery.clone(), config.snmp.poller()?);
        poller.limits.packets_per_second = Some(cmts.max_rate.unwrap_or(settings.max_rate));
        (poller.limits.in_flight, poller.limits.retrying) = (NonZeroU32::MIN, NonZeroU32::MIN);
        poller.deadline = settings.deadline.0;
        poller.max_values = settings.max_modems.get().saturating_mul(VALUES_A_MODEM).max(100_000);
        Ok(Self { name: name.into(), cmts: cmts.clone(), settings, target, poller })
    }

    /// The most requests a second.
    pub fn max_rate(&self) -> NonZeroU32 {
        self.cmts.max_rate.unwrap_or(self.settings.max_rate)
    }

    /// Reads the CMTS's tables. Nothing is sent to a modem.
    pub async fn walk(&self) -> Walk {
        match self.client().await {
            Ok(client) => walk::walk(client, &self.settings).await,
            Err(error) => Walk { error: Some(error.to_string()), ..Walk::default() },
        }
    }

    async fn client(&self) -> std::io::Result<Client> {
        let address = match &self.cmts.address {
            Address::Socket(address) => *address,
            Address::Host { name, port } => targets::resolve(name, *port).await?,
        };
        Client::with_config(targets::target_at(&self.target, address), self.poller.clone())
    }
}

/// When a CMTS is next to be walked.
pub(super) fn due(
    state: Option<&CmtsState>,
    now: Timestamp,
    settings: &DiscoverySettings,
) -> Timestamp {
    let interval = settings.interval.0;
    let Some((state, started)) = state.and_then(|it| Some((it, it.started_at?))) else {
        return Timestamp::MIN;
    };
    let due = match state.ended_at.filter(|&ended| ended >= started) {
        // The last walk has not ended. Either it is still running, and its lease keeps others out,
        // or its watcher has died.
        None => started + settings.lease.0.min(interval),
        Some(ended) if state.error.is_some() && state.modems == 0 => ended + RETRY.min(interval),
        // However long a walk takes, the CMTS gets a quarter of an interval without one.
        Some(ended) => (started + interval).max(ended + interval / 4),
    };
    // A time this far ahead can only mean that the clock was set back, so walk at once.
    if due > now + 2 * interval { Timestamp::MIN } else { due }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All in seconds, at the default interval of 300.
    fn due_after(started: i64, ended: i64, modems: u32, has_failed: bool, now: i64) -> i64 {
        let at = |seconds| Timestamp::from_millis(seconds * 1000);
        let state = CmtsState {
            started_at: Some(at(started)),
            ended_at: Some(at(ended)),
            error: has_failed.then(String::new),
            modems,
            ..CmtsState::default()
        };
        due(Some(&state), at(now), &DiscoverySettings::default()).as_millis() / 1000
    }

    #[test]
    fn a_cmts_is_walked_once_an_interval_and_always_rests() {
        assert_eq!(due_after(1000, 1060, 9, false, 1100), 1300);
        assert_eq!(due_after(1000, 1060, 9, true, 1100), 1300);
        assert_eq!(due_after(1000, 1400, 9, false, 1400), 1475);
    }

    #[test]
    fn it_is_walked_sooner_if_nothing_is_known_or_its_walker_died_or_the_clock_fell() {
        assert_eq!(due_after(1000, 1010, 0, true, 1010), 1040);
        assert_eq!(due_after(1000, 760, 9, false, 1010), 1030);
        assert_eq!(due_after(9000, 9060, 9, false, 1100), 0);
    }
}
