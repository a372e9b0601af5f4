//! The history of groups and nodes, and the `worsened` field.

use async_graphql::{Context, Object, Result, SimpleObject};

use super::{
    context::QueryContext,
    measure::Measure,
    query_cost::{SAMPLES_PER_READ, SHORT_PAGE, page_size, page_size_or},
    types::DateTime,
    value::weight,
};
use crate::{
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::plant::{self, Place},
    support::time::Timestamp,
};

pub(super) fn history(
    context: &Context<'_>,
    place: &Place,
    [from, to]: [Option<DateTime>; 2],
    points: Option<i32>,
) -> Result<Vec<PlantSample>> {
    QueryContext::resolve(context, |query| {
        let points = page_size(points.map(Into::into), &query.limits)?;
        let range = from.map_or(Timestamp::MIN, |it| it.0)..=to.map_or(Timestamp::MAX, |it| it.0);
        let rounds = query.plant_rounds(range, points)?;
        let samples = query
            .store
            .read(ReadKind::Samples, |it| plant::history(it.connection()?, place, &rounds))?;
        query.count_reads(samples.len().div_ceil(SAMPLES_PER_READ));
        query.count_values(samples.len() * weight(context.field()))?;
        Ok(samples.into_iter().map(PlantSample).collect())
    })
}

pub(super) fn worsened(
    context: &Context<'_>,
    group: Option<&str>,
    first: Option<i32>,
) -> Result<Vec<Worsening>> {
    QueryContext::resolve(context, |query| {
        let limit = page_size_or(SHORT_PAGE, first.map(Into::into), &query.limits)?;
        query.count_reads(SEARCH_COST);
        let store = &query.store;
        let mut nodes = store
            .read(ReadKind::Samples, |it| plant::worsened(it.connection()?, group, store.now))?;
        nodes.truncate(limit);
        query.count_values(nodes.len() * weight(context.field()))?;
        Ok(nodes.into_iter().map(Worsening).collect())
    })
}

pub(super) struct PlantSample(plant::Sample);

/// A group or node at one time. The counts are those of `Health`.
#[Object]
impl PlantSample {
    async fn at(&self) -> DateTime {
        DateTime(self.0.at)
    }

    async fn devices(&self) -> u64 {
        self.0.devices
    }

    async fn offline(&self) -> u64 {
        self.0.offline
    }

    async fn stale(&self) -> u64 {
        self.0.stale
    }

    async fn unpolled(&self) -> u64 {
        self.0.unpolled
    }

    /// The values of a measure among the fresh devices. Null if none of them had it.
    async fn spread(&self, measure: Measure) -> Option<Spread> {
        // Rounding to the precision of an `f32` gives 34.7, where a cast gives 34.70000076293945.
        let decimal = |number: f32| format!("{number:.5e}").parse().unwrap_or(f64::NAN);
        let plant::Spread { low, median, high } = self.0.spread(measure.sampled())?;
        Some(Spread { low: decimal(low), median: decimal(median), high: decimal(high) })
    }
}

/// The lowest, the median and the highest value of a measure, to six significant digits.
#[derive(SimpleObject)]
struct Spread {
    low: f64,
    median: f64,
    high: f64,
}

pub(super) struct Worsening(plant::Worsening);

/// A node's latest sample, beside the one from the same hour of the day before.
#[Object]
impl Worsening {
    async fn node(&self) -> &str {
        self.0.latest.place.node.as_deref().unwrap_or_default()
    }

    async fn group(&self) -> Option<&str> {
        self.0.latest.place.group.as_deref()
    }

    async fn before(&self) -> PlantSample {
        PlantSample(self.0.before.clone())
    }

    async fn latest(&self) -> PlantSample {
        PlantSample(self.0.latest.clone())
    }
}
