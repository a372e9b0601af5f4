//! Ranks modems by an arbitrary MIB object, which requires decoding each modem's record.

use std::collections::HashMap;

use super::object_finder::{Lookup, ObjectFinder};
use crate::{
    docsis::measure::Extreme,
    record::Record,
    show::request_store::RequestStore,
    store::{
        Key,
        rankings::{Leaders, Placing},
    },
    support::device_id::DeviceId,
};

/// What modems are ranked by, and how many are wanted.
#[derive(Clone, Copy)]
pub(super) struct ScanParams<'a> {
    pub(super) object: &'a str,
    pub(super) extreme: Extreme,
    pub(super) rate: bool,
    pub(super) limit: usize,
}

/// The ranking of the records that have been scanned so far.
pub(super) struct Scan<'a> {
    params: ScanParams<'a>,
    store: &'a RequestStore,
    /// A finder for each profile, by profile name. `None` if the profile lacks the object.
    finders: HashMap<String, Option<ObjectFinder>>,
    leaders: Leaders,
    unit: Option<String>,
    error: Option<String>,
    type_error: Option<&'static str>,
}

/// The worst modems, and the unit of the object.
pub(super) struct ScanResult {
    pub(super) placings: Vec<Placing>,
    pub(super) unit: Option<String>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(params: ScanParams<'a>, store: &'a RequestStore) -> Self {
        let leaders = Leaders::new(params.extreme, params.limit);
        let (finders, unit, error, type_error) = Default::default();
        Self { params, store, finders, leaders, unit, error, type_error }
    }

    pub(super) fn add(&mut self, id: DeviceId, profile: &str, record: &Record) {
        if self.error.is_none() {
            self.error = self.rank(id, profile, record).err();
        }
    }

    fn rank(&mut self, id: DeviceId, profile: &str, record: &Record) -> Result<(), String> {
        let ScanParams { object, extreme, rate, .. } = self.params;
        if !self.finders.contains_key(profile) {
            let finder = ObjectFinder::new(self.store.database.names(profile), object)?;
            self.finders.insert(profile.to_owned(), finder);
        }
        let Some(finder) = &self.finders[profile] else { return Ok(()) };
        match finder.extreme_of(record, extreme, rate, self.store)? {
            Lookup::Found(found) => {
                self.unit = self.unit.take().or_else(|| found.unit.map(String::from));
                let (value, index) = (found.value, Some(found.index));
                self.leaders.offer(Placing { key: Key::of(&id), id, value, index });
            }
            Lookup::WrongType(why) => self.type_error = Some(why),
            Lookup::Nothing => {}
        }
        Ok(())
    }

    /// Merges scans that each covered different modems into one ranking.
    pub(super) fn finish(params: ScanParams<'_>, scans: Vec<Self>) -> Result<ScanResult, String> {
        let mut leaders = Leaders::new(params.extreme, params.limit);
        let (mut unit, mut type_error) = (None, None);
        for scan in scans {
            scan.error.map_or(Ok(()), Err)?;
            (unit, type_error) = (unit.or(scan.unit), type_error.or(scan.type_error));
            scan.leaders.finish().into_iter().for_each(|placing| leaders.offer(placing));
        }
        let placings = leaders.finish();
        // A wrong type is an error only if nothing could be ranked, so that a few faulty agents do
        // not fail the whole query.
        match type_error.filter(|_| placings.is_empty() && params.limit > 0) {
            Some(why) => Err(why.into()),
            None => Ok(ScanResult { placings, unit }),
        }
    }
}
