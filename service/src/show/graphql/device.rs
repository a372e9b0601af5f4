//! A device now, and in its history.

use async_graphql::{Context, ID, Object, Result};

use super::{
    survey::page_size,
    types::{DateTime, Status, Tag},
    value::{Row, Stored, Value, check_oids, weight},
    visit::Visit,
};
use crate::{
    show::source::Read,
    store::{self, HistoryPoint, Stretch, Timestamp},
};

pub(super) struct Device(pub(super) store::Device);

impl Device {
    fn stored(&self, context: &Context<'_>) -> Stored<'_> {
        Stored { record: &self.0.record, device: &self.0, as_of: Visit::of(context).session.now }
    }
}

/// A device of the inventory, with its last good values.
#[Object]
impl Device {
    async fn id(&self) -> ID {
        ID(self.0.id.clone())
    }

    async fn address(&self) -> &str {
        &self.0.address
    }

    async fn group(&self) -> Option<&str> {
        self.0.group.as_deref()
    }

    async fn tags(&self, context: &Context<'_>) -> Result<Vec<Tag>> {
        Visit::resolve(context, |visit| {
            visit.count_values(self.0.tags.len() * weight(context.field()))
        })?;
        let tags = self.0.tags.iter().cloned();
        Ok(tags.map(|store::Tag { name, value }| Tag { name, value }).collect())
    }

    /// The name of the profile that it is polled with.
    async fn profile(&self) -> &str {
        &self.0.profile
    }

    /// Whether an operator has paused its polling.
    async fn paused(&self) -> bool {
        self.0.paused
    }

    /// How its last poll ended. A failed poll leaves the older values in place.
    async fn status(&self) -> Status {
        self.0.status.into()
    }

    /// What went wrong in its last poll.
    async fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// When its last poll started, however that ended.
    async fn attempted_at(&self) -> Option<DateTime> {
        self.0.attempted_at.map(DateTime)
    }

    /// When its oldest section was read, slow ones aside. Null until each has been read once.
    async fn collected_at(&self) -> Option<DateTime> {
        self.0.collected_at.map(DateTime)
    }

    /// The time since `collectedAt`.
    async fn age_seconds(&self, context: &Context<'_>) -> Option<f64> {
        let now = Visit::of(context).session.now;
        self.0.collected_at.map(|at| now.since(at).as_millis() as f64 / 1000.0)
    }

    /// Whether `collectedAt` is null, or longer ago than the watcher's `max_age`.
    async fn stale(&self, context: &Context<'_>) -> bool {
        self.0.is_stale(Visit::of(context).session.now)
    }

    /// Its values in OID order: all, or those under these names or numeric prefixes.
    async fn values(
        &self,
        context: &Context<'_>,
        oids: Option<Vec<String>>,
    ) -> Result<Vec<Value<'_>>> {
        self.stored(context).values(context, oids.as_deref())
    }

    /// The values of these tables or columns, joined by index.
    async fn rows(&self, context: &Context<'_>, oids: Vec<String>) -> Result<Vec<Row<'_>>> {
        self.stored(context).rows(context, &oids)
    }

    /// Its samples between two moments, both included, oldest first.
    async fn history(
        &self,
        context: &Context<'_>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "The most samples to give: 100 unless given.")] first: Option<i32>,
    ) -> Result<Vec<Sample<'_>>> {
        Visit::resolve(context, |visit| {
            let range =
                from.map_or(Timestamp::MIN, |it| it.0)..=to.map_or(Timestamp::MAX, |it| it.0);
            let limit = page_size(first.map(Into::into), &visit.limits)?;
            let id = self.0.id.parse().map_err(|error| format!("{error}"))?;
            let Stretch { rows: points, has_more } =
                visit.session.read(Read::History, |reader| reader.history(&id, range, limit))?;
            let found = points.len();
            visit.count_reads(found);
            // A list has no `hasNextPage`, so a short one would pass for the end.
            if has_more && found < limit {
                let advice = format!("ask for {found} at a time with `first`");
                return Err(format!("this device's samples are too large; {advice}").into());
            } else if found == 0 {
                check_oids(visit, context.field())?;
            }
            visit.count_values(found * weight(context.field()))?;
            Ok(points.into_iter().map(|point| Sample { device: &self.0, point }).collect())
        })
    }
}

struct Sample<'a> {
    device: &'a store::Device,
    point: HistoryPoint,
}

impl Sample<'_> {
    fn stored(&self) -> Stored<'_> {
        Stored { record: &self.point.record, device: self.device, as_of: self.point.at }
    }
}

/// A device as it was after one poll. A value here is `stale` if it was so at the time.
#[Object]
impl Sample<'_> {
    /// When the poll started.
    async fn at(&self) -> DateTime {
        DateTime(self.point.at)
    }

    async fn status(&self) -> Status {
        self.point.status.into()
    }

    async fn values(
        &self,
        context: &Context<'_>,
        oids: Option<Vec<String>>,
    ) -> Result<Vec<Value<'_>>> {
        self.stored().values(context, oids.as_deref())
    }

    async fn rows(&self, context: &Context<'_>, oids: Vec<String>) -> Result<Vec<Row<'_>>> {
        self.stored().rows(context, &oids)
    }
}
