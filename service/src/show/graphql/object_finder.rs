//! Finds the lowest or highest value of one MIB object in a device's record.

use std::sync::Arc;

use cablewatch::{OidBuf, Value};

use crate::{
    docsis::measure::Extreme,
    profile::names::{self, Names},
    record::{Rates, Record},
    show::request_store::RequestStore,
};

/// Finds one object's values in the records of one profile.
pub(super) struct ObjectFinder {
    names: Arc<Names>,
    prefix: OidBuf,
}

/// The result of looking for the object in one record.
pub(super) enum Lookup<'a> {
    Found(ExtremeValue<'a>),
    /// The record has values of the object, but their type cannot be ranked. Holds the error
    /// message.
    WrongType(&'static str),
    Nothing,
}

pub(super) struct ExtremeValue<'a> {
    pub(super) value: f64,
    pub(super) index: String,
    pub(super) unit: Option<&'a str>,
}

const SEVERAL: &str = "`object` must be one scalar or one column, and this holds several";
const NO_NUMBER: &str = "`object` must be a number, and this is not";
pub(super) const NO_COUNTER: &str = "`rate` needs an `object` that is a counter, and this is not";

impl ObjectFinder {
    /// Returns `None` if this profile lacks the object but another profile has it.
    pub(super) fn new(names: Arc<Names>, object: &str) -> Result<Option<Self>, String> {
        let mut prefixes = Vec::new();
        names.select(object, &mut prefixes)?;
        prefixes.dedup();
        if prefixes.len() > 1 {
            return Err(SEVERAL.into());
        }
        Ok(prefixes.pop().map(|prefix| Self { names, prefix }))
    }

    pub(super) fn prefix(&self) -> &OidBuf {
        &self.prefix
    }

    /// Finds the object's lowest or highest value, or rate. It skips damaged sections, and stale
    /// sections that have their own period. The caller has already left out stale devices.
    pub(super) fn extreme_of(
        &self,
        record: &Record,
        extreme: Extreme,
        wants_rate: bool,
        store: &RequestStore,
    ) -> Result<Lookup<'_>, String> {
        let prefix = self.prefix.as_oid();
        let (now, max_age) = (store.now, store.database.max_age());
        let mut worst: Option<(f64, OidBuf, OidBuf)> = None;
        let mut otherwise = Lookup::Nothing;
        for section in
            record.sections().filter(|it| it.period().is_none() || !it.is_stale(now, max_age))
        {
            let runs =
                section.select_runs(|root| root.starts_with(prefix) || prefix.starts_with(root));
            let mut rates = if wants_rate { section.rates() } else { Rates::default() };
            for run in runs.into_iter().flatten() {
                let names = self.names.of_run(run.root());
                for reading in rates.readings(&run).filter(|it| it.oid.as_oid().starts_with(prefix))
                {
                    let found = names.find(reading.oid.as_oid());
                    if found.as_ref().is_some_and(|it| !prefix.starts_with(it.object.oid.as_oid()))
                    {
                        return Err(SEVERAL.into());
                    }
                    match reading.value {
                        Value::Counter32(_) | Value::Counter64(_) => {}
                        _ if wants_rate => otherwise = Lookup::WrongType(NO_COUNTER),
                        other if names::number(found.as_ref(), other).is_none() => {
                            otherwise = Lookup::WrongType(NO_NUMBER);
                        }
                        _ => {}
                    }
                    let value = if wants_rate {
                        reading.rate.map(Value::Double)
                    } else {
                        Some(reading.value)
                    };
                    let number = value.and_then(|it| names::number(found.as_ref(), it));
                    if let Some(number) = number.filter(|it| it.is_finite())
                        && worst.as_ref().is_none_or(|worst| extreme.is_beyond(number, worst.0))
                    {
                        worst = Some((number, run.root().to_buf(), reading.oid));
                    }
                }
            }
        }
        Ok(worst.map_or(otherwise, |(value, root, oid)| {
            let found = self.names.of_run(root.as_oid()).find(oid.as_oid());
            let unit = found.as_ref().and_then(|it| it.object.unit.as_deref());
            let arcs = found.map(|it| it.arcs).or_else(|| oid.as_oid().strip_prefix(root.as_oid()));
            Lookup::Found(ExtremeValue {
                value,
                index: names::dotted(arcs.into_iter().flatten()),
                unit,
            })
        }))
    }
}
