//! The `worst` field. Depending on its arguments, it ranks modems by their stored summaries, by
//! what their CMTS measures, or by decoding their records.

use async_graphql::{Context, Result, SimpleObject};

use super::{
    context::{Abort, QueryContext},
    device::Device,
    measure::Measure,
    object_finder::{NO_COUNTER, ObjectFinder},
    page::{detail, in_order},
    query_cost::{SCAN_COST, SHORT_PAGE, page_size_or},
    scan::{Scan, ScanParams, ScanResult},
    value::check_oids,
};
use crate::{
    docsis::{CmtsObject, measure::Extreme},
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::{
        discovered::{self, Among, Channel, View},
        plant::SampledMeasure,
        rankings::{self, Leaders, Placing, Scope},
    },
};

/// Modems, the worst first.
#[derive(SimpleObject)]
pub(super) struct Ranking {
    /// The unit of each `value`.
    unit: Option<String>,
    entries: Vec<Ranked>,
}

#[derive(SimpleObject)]
struct Ranked {
    value: f64,
    /// For an `object`, the index of the row that has the value.
    index: Option<String>,
    /// Null for an `object`, and for a measure without a threshold.
    past_threshold: Option<bool>,
    device: Device,
}

/// The arguments of `worst`.
pub(super) struct WorstArgs {
    pub(super) by: Option<Measure>,
    pub(super) object: Option<String>,
    pub(super) extreme: Option<Extreme>,
    pub(super) rate: bool,
    pub(super) scope: Scope,
    pub(super) first: Option<i32>,
}

struct RankedIds {
    placings: Vec<Placing>,
    unit: Option<String>,
    /// The worst value that is still healthy, and whether lower or higher values are worse.
    threshold: Option<(f64, Extreme)>,
}

impl WorstArgs {
    pub(super) fn resolve(&self, context: &Context<'_>) -> Result<Ranking> {
        QueryContext::resolve(context, |query| {
            let limit = page_size_or(SHORT_PAGE, self.first.map(Into::into), &query.limits)?;
            let RankedIds { placings, unit, threshold } = match (self.by, &self.object) {
                (Some(_), None) if self.extreme.is_some() || self.rate => {
                    return Err("`extreme` and `rate` go with `object`, and not with `by`".into());
                }
                (Some(measure), None) => self.by_measure(query, measure, limit)?,
                (None, Some(object)) => self.by_object(query, object, limit)?,
                _ => return Err("`worst` needs either `by` or `object`".into()),
            };
            if placings.is_empty() {
                check_oids(query, context.field())?;
            }
            let detail = detail(query, &[context.look_ahead().field("entries").field("device")]);
            let devices =
                in_order(query, placings.iter().map(|it| it.id.clone()).collect(), detail)?;
            let ranked = |(Placing { value, index, .. }, device): (Placing, Option<Device>)| {
                let past_threshold = threshold.map(|(limit, end)| end.is_beyond(value, limit));
                Some(Ranked { value, index, past_threshold, device: device? })
            };
            Ok(Ranking {
                unit,
                entries: placings.into_iter().zip(devices).filter_map(ranked).collect(),
            })
        })
    }

    fn by_measure(
        &self,
        query: &QueryContext,
        measure: Measure,
        limit: usize,
    ) -> Result<RankedIds, Abort> {
        query.count_reads(SEARCH_COST);
        let (placings, unit, threshold) = match measure.sampled() {
            SampledMeasure::Modem(measure) => {
                let now = query.store.now;
                let placings = query.store.read(ReadKind::Summaries, |reader| {
                    rankings::worst(reader, &self.scope, measure, limit, now)
                })?;
                (
                    placings,
                    measure.unit(),
                    measure.limit(&query.thresholds).zip(Some(measure.worst())),
                )
            }
            SampledMeasure::Cmts(measure) => {
                let placings =
                    self.at_cmts(query, Leaders::new(measure.worst(), limit), |channels| {
                        Some((measure.of(channels.iter().map(|it| &it.reception))?, None))
                    })?;
                (
                    placings,
                    measure.unit(),
                    measure.limit(&query.thresholds).zip(Some(measure.worst())),
                )
            }
        };
        Ok(RankedIds { placings, unit: unit.map(Into::into), threshold })
    }

    fn by_object(
        &self,
        query: &QueryContext,
        object: &str,
        limit: usize,
    ) -> Result<RankedIds, Abort> {
        let extreme = self.extreme.or(self.rate.then_some(Extreme::Highest));
        let extreme = extreme.ok_or("`object` needs `extreme`, to say which end is the bad one")?;
        if self.scope.is_whole_fleet() {
            return Err(NEEDS_SCOPE.into());
        }
        query.count_reads(SCAN_COST);
        let per_second = |unit: Option<String>| match self.rate {
            true => Some(format!("{}/s", unit.as_deref().unwrap_or("1"))),
            false => unit,
        };
        let database = &query.store.database;
        let finder = ObjectFinder::new(database.common_names(), object)?;
        if let Some(cmts_object) = finder.and_then(|it| CmtsObject::at(it.prefix())) {
            if self.rate && !cmts_object.is_counter() {
                return Err(NO_COUNTER.into());
            }
            let placings = self.at_cmts(query, Leaders::new(extreme, limit), |channels| {
                let values = channels.iter().filter_map(|it| {
                    Some((cmts_object.value(&it.reception, self.rate)?, Some(it.if_index)))
                });
                values.reduce(|worst, it| if extreme.is_beyond(it.0, worst.0) { it } else { worst })
            })?;
            return Ok(RankedIds {
                placings,
                unit: per_second(Some(cmts_object.unit().into())),
                threshold: None,
            });
        }

        let (params, store) =
            (ScanParams { object, extreme, rate: self.rate, limit }, &query.store);
        let scans = store.read(ReadKind::Records, |reader| {
            let start = || Scan::new(params, store);
            rankings::fold_records(reader, &self.scope, store.now, start, Scan::add)
        })?;
        let ScanResult { placings, unit } = Scan::finish(params, scans)?;
        let unit = per_second(unit).filter(|_| !placings.is_empty());
        Ok(RankedIds { placings, unit, threshold: None })
    }

    /// Ranks modems by what their CMTS measures. `value_of` computes a modem's value from its
    /// upstream channels, with the ifIndex of the channel if the value comes from a single one.
    ///
    /// As in every ranking, only modems with fresh values of their own are included. A CMTS goes on
    /// reporting its last measurements of a modem that has gone.
    fn at_cmts(
        &self,
        query: &QueryContext,
        mut leaders: Leaders,
        value_of: impl Fn(&[Channel]) -> Option<(f64, Option<u32>)>,
    ) -> Result<Vec<Placing>, Abort> {
        let Scope { group, node } = &self.scope;
        let among = node.as_deref().map(Among::Node).or(group.as_deref().map(Among::Cmts));
        let among = among.ok_or(NEEDS_SCOPE)?;
        let store = &query.store;
        let views = store.read(ReadKind::Discovery, |reader| {
            let mut views = discovered::views(reader.connection()?, among)?;
            let keys = Vec::from_iter(views.iter().map(|it| it.modem.key));
            let fresh = rankings::fresh_among(reader, &keys, store.now)?;
            views.retain(|it| fresh.contains(&it.modem.key));
            Ok(views)
        })?;
        for View { cmts, modem, upstreams } in views {
            let is_in_scope = group.as_ref().is_none_or(|group| *group == cmts);
            let fresh = upstreams.filter(|it| is_in_scope && !it.is_stale(store.now));
            if let Some((value, if_index)) = fresh.and_then(|it| value_of(&it.channels)) {
                let index = if_index.map(|it| it.to_string());
                leaders.offer(Placing { key: modem.key, id: modem.mac.id(), value, index });
            }
        }
        Ok(leaders.finish())
    }
}

const NEEDS_SCOPE: &str = "this ranking reads each modem's values, and needs `group` or `node`";
