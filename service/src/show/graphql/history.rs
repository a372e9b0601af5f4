//! The `history` field: a device's values at earlier times.

use std::ops::RangeInclusive;

use async_graphql::{Context, Object, Result};

use super::{
    context::QueryContext,
    modem::{DownstreamChannel, Levels, UpstreamChannel},
    query_cost::page_size,
    types::{DateTime, Status},
    value::{ChannelCache, RecordView, Row, Value, check_oids, weight},
};
use crate::{
    docsis::stored::uptime_seconds,
    show::database::ReadKind,
    store::{self, HistoryPoint, Reader, StoreError, Stretch},
    support::{device_id::DeviceId, time::Timestamp},
};

type ReadHistory = fn(
    &mut Reader,
    &DeviceId,
    RangeInclusive<Timestamp>,
    usize,
) -> Result<Stretch<HistoryPoint>, StoreError>;

/// The arguments of `history`.
pub(super) struct HistoryArgs {
    pub(super) from: Option<DateTime>,
    pub(super) to: Option<DateTime>,
    pub(super) first: Option<i32>,
    pub(super) last: Option<i32>,
    pub(super) points: Option<i32>,
}

impl HistoryArgs {
    pub(super) fn read<'a>(
        self,
        context: &Context<'_>,
        device: &'a store::Device,
    ) -> Result<Vec<Sample<'a>>> {
        QueryContext::resolve(context, |query| {
            let (argument, size, read): (_, _, ReadHistory) =
                match (self.first, self.last, self.points) {
                    (first, None, None) => ("first", first, Reader::history),
                    (None, last, None) => ("last", last, Reader::latest_history),
                    (None, None, points) => ("points", points, Reader::spread_history),
                    _ => return Err("give only one of `first`, `last` and `points`".into()),
                };
            let limit = page_size(size.map(Into::into), &query.limits)?;
            let range = self.from.map_or(Timestamp::MIN, |it| it.0)
                ..=self.to.map_or(Timestamp::MAX, |it| it.0);
            let id = device.id.parse().map_err(|error| format!("{error}"))?;
            let Stretch { rows: mut points, has_more } =
                query.store.read(ReadKind::History, |reader| read(reader, &id, range, limit))?;
            points.sort_by_key(|point| point.at);
            let found = points.len();
            query.count_reads(found);
            // The store cut the result short because of its size. A plain list has no
            // `hasNextPage`, so the client would take it for complete. Fail instead.
            if has_more && found < limit {
                let advice = format!("ask for {found} at a time with `{argument}`");
                return Err(format!("this device's samples are too large; {advice}").into());
            } else if found == 0 {
                check_oids(query, context.field())?;
            }
            query.count_values(found * weight(context.field()))?;
            Ok(points
                .into_iter()
                .map(|point| Sample { device, point, channels: ChannelCache::new() })
                .collect())
        })
    }
}

pub(super) struct Sample<'a> {
    device: &'a store::Device,
    point: HistoryPoint,
    channels: ChannelCache,
}

impl Sample<'_> {
    fn stored(&self) -> RecordView<'_> {
        RecordView {
            record: &self.point.record,
            device: self.device,
            as_of: self.point.at,
            channels: &self.channels,
        }
    }
}

/// A device's values after one poll. Here `stale` means that a value was stale at the time of that
/// poll.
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

    /// sysUpTime in that poll.
    async fn uptime_seconds(&self) -> Option<f64> {
        uptime_seconds(&self.point.record)
    }

    /// Its downstream channels in order of frequency. `ifIndex` selects a single channel.
    async fn downstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<DownstreamChannel>> {
        self.stored().downstream(context, if_index)
    }

    /// Its upstream channels in order of frequency. `ifIndex` selects a single channel.
    async fn upstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<UpstreamChannel>> {
        self.stored().upstream(context, if_index)
    }

    async fn levels(&self, context: &Context<'_>) -> Result<Levels> {
        self.stored().levels(context)
    }
}
