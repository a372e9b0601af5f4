//! Chooses the sections that a poll reads, and compiles their plan.
//!
//! A regular section is read in every poll. A section with an `every` setting is read less often.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, ensure};
use cablewatch::{Fetch, Plan, Snapshot};

use crate::{
    fleet::targets,
    profile::{Profile, Section},
    store::Key,
    watch::{identity, timing::Timing},
};

/// Every plan reads sysUpTime, since rates need it from the same poll as the counters.
const SYS_UPTIME: &str = "1.3.6.1.2.1.1.3.0";

/// A bit set over a profile's distinct periods, where a period is how often a slower section is
/// read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Periods(pub u8);

impl Periods {
    pub const ALL: Self = Self(u8::MAX);
}

/// One profile's plans.
#[derive(Debug)]
pub struct Plans {
    pub profile: Arc<Profile>,
    timing: Timing,
    /// The distinct periods of the slower sections, in intervals and sorted. A period's position
    /// here is its bit in [`Periods`].
    periods: Vec<u64>,
    /// The plans compiled so far, by their periods and by whether they read the modem's MAC.
    compiled: HashMap<(Periods, bool), Plan>,
}

/// Fails if the profile has more periods than [`Periods`] has bits.
pub fn check(profile: &Profile, timing: Timing) -> Result<()> {
    let periods = periods(profile, timing).len();
    ensure!(
        periods <= u8::BITS as usize,
        "profile {:?} has more than 8 different values of `every`",
        profile.name
    );
    Ok(())
}

/// The section is read once in this many polls. Rounding down ensures that its values are never
/// older than the profile asks.
pub fn period_in_polls(section: &Section, timing: Timing) -> u64 {
    section.every.map_or(1, |every| (every.as_nanos() / timing.interval.as_nanos()).max(1) as u64)
}

fn periods(profile: &Profile, timing: Timing) -> Vec<u64> {
    let mut periods: Vec<_> = profile
        .sections
        .iter()
        .map(|it| period_in_polls(it, timing))
        .filter(|&it| it > 1)
        .collect();
    periods.sort_unstable();
    periods.dedup();
    periods
}

impl Plans {
    pub fn new(profile: Arc<Profile>, timing: Timing) -> Self {
        Self { periods: periods(&profile, timing), profile, timing, compiled: HashMap::new() }
    }

    /// The periods that fall due for a device in this cycle. The device's key offsets the cycle, so
    /// that the fleet does not read its slower sections all at once.
    pub fn due(&self, key: Key, cycle: u32) -> Periods {
        let offset_cycle = u64::from(key.get() as u32) + u64::from(cycle);
        Periods(
            self.periods
                .iter()
                .zip(0..)
                .map(|(&period, bit)| u8::from(offset_cycle.is_multiple_of(period)) << bit)
                .sum(),
        )
    }

    /// The section's bit in [`Periods`], or zero for a regular section.
    fn bit(&self, section: &Section) -> u8 {
        self.periods.binary_search(&period_in_polls(section, self.timing)).map_or(0, |bit| 1 << bit)
    }

    /// The plan for the regular sections and those with these periods.
    pub fn plan(&mut self, periods: Periods, with_mac: bool) -> &Plan {
        let periods = Periods(periods.0 & !(u32::MAX << self.periods.len()) as u8);
        if !self.compiled.contains_key(&(periods, with_mac)) {
            let sections = self.profile.sections.iter().filter(|it| self.bit(it) & !periods.0 == 0);
            let uptime = Fetch::Get(SYS_UPTIME.parse().expect("an OID"));
            let objects = sections.flat_map(|it| &it.objects).map(targets::fetch);
            let plan = Plan::new(objects.chain([uptime]).chain(with_mac.then(identity::fetch)));
            self.compiled.insert((periods, with_mac), plan);
        }
        &self.compiled[&(periods, with_mac)]
    }

    /// What a partial poll did not finish: the periods of the slower sections, and whether any
    /// regular section is incomplete.
    pub fn unread(&self, snapshot: Snapshot<'_>) -> (Periods, bool) {
        let read: Vec<_> = snapshot.runs().filter(|run| run.is_complete()).collect();
        let is_read = |root| read.binary_search_by(|run| run.root().cmp(&root)).is_ok();
        let unread = self
            .profile
            .sections
            .iter()
            .filter(|it| !it.objects.iter().all(|it| is_read(it.target().as_oid())));
        unread
            .map(|section| self.bit(section))
            .fold((Periods(0), false), |(periods, regular), bit| {
                (Periods(periods.0 | bit), regular || bit == 0)
            })
    }
}
