//! Which sections of a profile a poll reads, since some are read less often than others.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, ensure};
use cablewatch::{Fetch, Plan, Snapshot};

use crate::{
    fleet::targets,
    profile::{Profile, Section},
    store::Key,
    watch::{Timing, identity},
};

/// Rates need it from the same poll as the counters.
const SYS_UPTIME: &str = "1.3.6.1.2.1.1.3.0";

/// A set of a profile's slower periods.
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
    /// Each slower period, in intervals. Its position is its bit in [`Periods`].
    strides: Vec<u64>,
    /// By the periods, and whether it reads the MAC.
    compiled: HashMap<(Periods, bool), Plan>,
}

pub fn check(profile: &Profile, timing: Timing) -> Result<()> {
    let periods = strides(profile, timing).len();
    ensure!(
        periods <= u8::BITS as usize,
        "profile {:?} has more than 8 different values of `every`",
        profile.name
    );
    Ok(())
}

/// The section is read in every so many polls. Rounding down keeps it no older than asked.
pub fn stride(section: &Section, timing: Timing) -> u64 {
    section.every.map_or(1, |every| (every.as_nanos() / timing.interval.as_nanos()).max(1) as u64)
}

fn strides(profile: &Profile, timing: Timing) -> Vec<u64> {
    let mut strides: Vec<_> =
        profile.sections.iter().map(|it| stride(it, timing)).filter(|&it| it > 1).collect();
    strides.sort_unstable();
    strides.dedup();
    strides
}

impl Plans {
    pub fn new(profile: Arc<Profile>, timing: Timing) -> Self {
        Self { strides: strides(&profile, timing), profile, timing, compiled: HashMap::new() }
    }

    /// The periods that come round for a device in this cycle. Its key spreads them over the cycles.
    pub fn due(&self, key: Key, cycle: u32) -> Periods {
        let turn = u64::from(key.get() as u32) + u64::from(cycle);
        Periods(
            self.strides
                .iter()
                .zip(0..)
                .map(|(&stride, bit)| u8::from(turn.is_multiple_of(stride)) << bit)
                .sum(),
        )
    }

    /// The section's bit; none for one that every poll reads.
    fn bit(&self, section: &Section) -> u8 {
        self.strides.binary_search(&stride(section, self.timing)).map_or(0, |bit| 1 << bit)
    }

    /// The plan for the regular sections and those with these periods.
    pub fn plan(&mut self, periods: Periods, with_mac: bool) -> &Plan {
        let periods = Periods(periods.0 & !(u32::MAX << self.strides.len()) as u8);
        if !self.compiled.contains_key(&(periods, with_mac)) {
            let sections = self.profile.sections.iter().filter(|it| self.bit(it) & !periods.0 == 0);
            let uptime = Fetch::Get(SYS_UPTIME.parse().expect("an OID"));
            let objects = sections.flat_map(|it| &it.objects).map(targets::fetch);
            let plan = Plan::new(objects.chain([uptime]).chain(with_mac.then(identity::fetch)));
            self.compiled.insert((periods, with_mac), plan);
        }
        &self.compiled[&(periods, with_mac)]
    }

    /// What a partial poll left unread: the periods, and whether any regular section.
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
