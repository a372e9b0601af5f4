//! Ranking by any object, for which each modem's record is read.

use std::collections::HashMap;

use super::object_finder::{Probe, Probed};
use crate::{
    docsis::measure::Extreme,
    record::Record,
    show::request_store::Session,
    store::{
        Key,
        rankings::{Leaders, Placing},
    },
    support::device_id::DeviceId,
};

/// What modems are ranked by, and how many are wanted.
#[derive(Clone, Copy)]
pub(super) struct Sought<'a> {
    pub(super) object: &'a str,
    pub(super) extreme: Extreme,
    pub(super) rate: bool,
    pub(super) limit: usize,
}

/// What the records so far have given.
pub(super) struct Scan<'a> {
    sought: Sought<'a>,
    session: &'a Session,
    /// By the name of the profile.
    probes: HashMap<String, Option<Probe>>,
    leaders: Leaders,
    unit: Option<String>,
    fault: Option<String>,
    unfit: Option<&'static str>,
}

/// The worst modems, and the unit of the object.
pub(super) struct Scanned {
    pub(super) placings: Vec<Placing>,
    pub(super) unit: Option<String>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(sought: Sought<'a>, session: &'a Session) -> Self {
        let leaders = Leaders::new(sought.extreme, sought.limit);
        let (probes, unit, fault, unfit) = Default::default();
        Self { sought, session, probes, leaders, unit, fault, unfit }
    }

    pub(super) fn add(&mut self, id: DeviceId, profile: &str, record: &Record) {
        if self.fault.is_none() {
            self.fault = self.rank(id, profile, record).err();
        }
    }

    fn rank(&mut self, id: DeviceId, profile: &str, record: &Record) -> Result<(), String> {
        let Sought { object, extreme, rate, .. } = self.sought;
        if !self.probes.contains_key(profile) {
            let probe = Probe::new(self.session.database.names(profile), object)?;
            self.probes.insert(profile.to_owned(), probe);
        }
        let Some(probe) = &self.probes[profile] else { return Ok(()) };
        match probe.extreme_of(record, extreme, rate, self.session)? {
            Probed::Found(found) => {
                self.unit = self.unit.take().or_else(|| found.unit.map(String::from));
                let (value, index) = (found.value, Some(found.index));
                self.leaders.offer(Placing { key: Key::of(&id), id, value, index });
            }
            Probed::Unfit(why) => self.unfit = Some(why),
            Probed::Nothing => {}
        }
        Ok(())
    }

    /// Joins the scans of different modems.
    pub(super) fn finish(sought: Sought<'_>, scans: Vec<Self>) -> Result<Scanned, String> {
        let mut leaders = Leaders::new(sought.extreme, sought.limit);
        let (mut unit, mut unfit) = (None, None);
        for scan in scans {
            scan.fault.map_or(Ok(()), Err)?;
            (unit, unfit) = (unit.or(scan.unit), unfit.or(scan.unfit));
            scan.leaders.finish().into_iter().for_each(|placing| leaders.offer(placing));
        }
        let placings = leaders.finish();
        // A few agents with the wrong type do not spoil a ranking of the rest.
        match unfit.filter(|_| placings.is_empty() && sought.limit > 0) {
            Some(why) => Err(why.into()),
            None => Ok(Scanned { placings, unit }),
        }
    }
}
