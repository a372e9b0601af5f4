//! Reading the store, whether or not a watcher is writing to it.

use std::{ops::RangeInclusive, time::Instant};

use super::{history, queries, statements::Pick};
use crate::{
    profile::Profile,
    store::{
        Connection, Counts, Detail, Device, Filter, HistoryPoint, Info, Key, Page, Partition,
        Partitions, Settings, StoreError, Stretch,
    },
    support::{device_id::DeviceId, time::Timestamp},
};

/// The most rows that a stream reads in one transaction.
const CHUNK: usize = 256;

/// A read-only view of the store, which holds no transaction between calls.
///
/// While a shard is down, reading one of its devices fails with [`StoreError::ShardDown`]. Lists and
/// counts leave its devices out, and [`take_missing`](Self::take_missing) says so.
#[derive(Debug)]
pub struct Reader(Connection);

impl Reader {
    pub fn open(settings: &Settings) -> Result<Self, StoreError> {
        Connection::read_only(settings).map(Self)
    }

    /// For queries of one's own, under the same deadline.
    pub fn connection(&mut self) -> Result<&mut Connection, StoreError> {
        self.0.reopen_if_needed().map(|()| &mut self.0)
    }

    /// The partitions that queries have left out since the last call.
    pub fn take_missing(&mut self) -> Partitions {
        self.0.take_missing()
    }

    /// Makes queries that run past this moment fail with [`StoreError::Deadline`].
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.0.set_deadline(deadline);
    }

    /// Reads one row. Fails if a newer release has migrated the database meanwhile.
    pub fn info(&mut self) -> Result<Info, StoreError> {
        self.connection()?.check_version()?;
        queries::info(&self.0)
    }

    /// The watcher's profiles. Read them again when [`Info::generation`] changes.
    pub fn profiles(&mut self) -> Result<Vec<Profile>, StoreError> {
        queries::profiles(self.connection()?)
    }

    pub fn counts(&mut self, now: Timestamp) -> Result<Counts, StoreError> {
        Ok(queries::counts(self.connection()?, now, false)?
            .into_iter()
            .map(|(_, counts)| counts)
            .sum())
    }

    /// The counts of each partition that has devices, in order.
    pub fn counts_by_partition(
        &mut self,
        now: Timestamp,
    ) -> Result<Vec<(Partition, Counts)>, StoreError> {
        queries::counts(self.connection()?, now, true)
    }

    pub fn device(&mut self, id: &DeviceId, detail: Detail) -> Result<Option<Device>, StoreError> {
        id.with_text(|id| queries::device(self.connection()?, id, detail))
    }

    /// One page of the devices that match, in key order, from one query.
    pub fn devices(
        &mut self,
        filter: &Filter,
        page: Page,
        detail: Detail,
        now: Timestamp,
    ) -> Result<Stretch<Device>, StoreError> {
        queries::devices(self.connection()?, filter, page, detail, now)
    }

    /// Up to `limit` points of a device's history in `range`, oldest first.
    pub fn history(
        &mut self,
        id: &DeviceId,
        range: RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>, StoreError> {
        id.with_text(|id| history::of_device(self.connection()?, id, &range, limit, Pick::Oldest))
    }

    /// The same from the other end: the newest points, newest first.
    pub fn latest_history(
        &mut self,
        id: &DeviceId,
        range: RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>, StoreError> {
        id.with_text(|id| history::of_device(self.connection()?, id, &range, limit, Pick::Newest))
    }

    /// Up to `limit` points spread evenly over those in `range`, the newest among them, oldest first.
    pub fn spread_history(
        &mut self,
        id: &DeviceId,
        range: RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>, StoreError> {
        id.with_text(|id| history::of_device(self.connection()?, id, &range, limit, Pick::Spread))
    }

    /// Every device with its record, in key order. Each is as it was when the stream reached it.
    pub fn all_devices(&mut self) -> impl Iterator<Item = Result<Device, StoreError>> {
        stream(None, move |after: &mut Option<Key>| {
            let page = Page { after: *after, limit: CHUNK };
            let devices =
                self.devices(&Filter::default(), page, Detail::Record, Timestamp::MIN)?.rows;
            *after = devices.last().map(|device| device.key);
            Ok((!devices.is_empty()).then_some(devices))
        })
    }

    /// All history in `range`, slice by slice from the oldest, and in key order within each.
    pub fn all_history(
        &mut self,
        range: RangeInclusive<Timestamp>,
    ) -> impl Iterator<Item = Result<HistoryPoint, StoreError>> {
        stream(history::Position::START, move |at| at.advance(self.connection()?, &range, CHUNK))
    }
}

/// Joins the chunks that `next_chunk` reads from a position, until it has none or fails.
fn stream<P, T>(
    start: P,
    mut next_chunk: impl FnMut(&mut P) -> Result<Option<Vec<T>>, StoreError>,
) -> impl Iterator<Item = Result<T, StoreError>> {
    let mut position = Some(start);
    std::iter::from_fn(move || {
        let (rows, error) = match next_chunk(position.as_mut()?) {
            Ok(rows) => (rows?, None),
            Err(error) => {
                position = None;
                (Vec::new(), Some(error))
            }
        };
        Some(rows.into_iter().map(Ok).chain(error.map(Err)))
    })
    .flatten()
}
