//! Reading the store, whether or not a watcher is writing to it.

use std::{ops::RangeInclusive, sync::Arc, time::Instant};

use super::{history, queries, statements::Pick};
use crate::{
    profile::Profile,
    store::{
        Connection, Counts, Detail, Device, Filter, HistoryPoint, Info, Key, Page, Partition,
        Partitions, Restriction, Settings, StoreError, Stretch,
    },
    support::{device_id::DeviceId, time::Timestamp},
};

/// The most rows that a stream reads in one transaction.
const CHUNK: usize = 256;

/// A read-only view of the store. It holds no transaction between calls.
///
/// While a shard is down, reading one of its devices fails with [`StoreError::ShardDown`]. Lists
/// and counts omit its devices, and [`take_missing`](Self::take_missing) reports the omitted
/// partitions.
#[derive(Debug)]
pub struct Reader(Connection);

impl Reader {
    pub fn open(settings: &Settings) -> Result<Self, StoreError> {
        Connection::read_only(settings).map(Self)
    }

    /// The underlying connection, for other queries. The reader's deadline applies to them.
    pub fn connection(&mut self) -> Result<&mut Connection, StoreError> {
        self.0.reopen_if_needed().map(|()| &mut self.0)
    }

    /// The partitions that queries have left out since the last call, because their shard was down.
    pub fn take_missing(&mut self) -> Partitions {
        self.0.take_missing()
    }

    /// Makes queries that are still running at `deadline` fail with [`StoreError::Deadline`].
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.0.set_deadline(deadline);
    }

    /// Hides from every later query the devices that `restriction` does not allow.
    pub fn restrict(&mut self, restriction: Option<Arc<Restriction>>) {
        self.0.restrict(restriction);
    }

    /// Reads the watcher's timing and progress, which is a single row. Fails if a newer release has
    /// migrated the database since it was opened.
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

    /// How many devices match.
    pub fn count(&mut self, filter: &Filter, now: Timestamp) -> Result<u64, StoreError> {
        queries::count(self.connection()?, filter, now)
    }

    /// The page of the last `limit` devices that match.
    pub fn last_page(
        &mut self,
        filter: &Filter,
        limit: usize,
        now: Timestamp,
    ) -> Result<Page, StoreError> {
        Ok(Page { after: queries::key_before_last(self.connection()?, filter, limit, now)?, limit })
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

    /// Up to `limit` of the newest points of a device's history in `range`, newest first.
    pub fn latest_history(
        &mut self,
        id: &DeviceId,
        range: RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>, StoreError> {
        id.with_text(|id| history::of_device(self.connection()?, id, &range, limit, Pick::Newest))
    }

    /// Up to `limit` points, spread evenly over a device's history in `range`, oldest first. The
    /// newest point is always included.
    pub fn spread_history(
        &mut self,
        id: &DeviceId,
        range: RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>, StoreError> {
        id.with_text(|id| history::of_device(self.connection()?, id, &range, limit, Pick::Spread))
    }

    /// Streams every device with its record, in key order. The devices are read in chunks, so they
    /// are not all from the same moment.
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
        stream(history::Position::START, move |at| self.next_history(at, &range))
    }

    /// The next chunk of [`all_history`](Self::all_history), for a caller that makes other queries
    /// in between.
    pub fn next_history(
        &mut self,
        position: &mut history::Position,
        range: &RangeInclusive<Timestamp>,
    ) -> Result<Option<Vec<HistoryPoint>>, StoreError> {
        position.advance(self.connection()?, range, CHUNK)
    }
}

/// Calls `next_chunk` repeatedly and yields the rows of each chunk, until it returns `None` or an
/// error.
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
