//! Reading the store, whether or not a watcher is writing to it.

use std::{ops::RangeInclusive, time::Instant};

use super::{
    Counts, Detail, Device, Filter, HistoryPoint, Info, Key, Page, Settings, StoreError, Stretch,
    Timestamp, sqlite::Queries,
};
use crate::{device_id::DeviceId, profile::Profile};

/// The most rows that a stream reads in one transaction.
const CHUNK: usize = 256;

/// One read-only connection. It changes no stored data, and holds no transaction between calls.
#[derive(Debug)]
pub struct Reader(Queries);

impl Reader {
    pub fn open(settings: &Settings) -> Result<Self, StoreError> {
        settings.check()?;
        Queries::open(&settings.db).map(Self)
    }

    /// Makes queries that run past this moment fail with [`StoreError::Deadline`].
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.0.set_deadline(deadline);
    }

    /// Reads one row. Fails if a newer release has migrated the database meanwhile.
    pub fn info(&mut self) -> Result<Info, StoreError> {
        self.0.info()
    }

    /// The watcher's profiles. Read them again when [`Info::generation`] changes.
    pub fn profiles(&mut self) -> Result<Vec<Profile>, StoreError> {
        self.0.profiles()
    }

    pub fn counts(&mut self, now: Timestamp) -> Result<Counts, StoreError> {
        self.0.counts(now)
    }

    pub fn device(&mut self, id: &DeviceId, detail: Detail) -> Result<Option<Device>, StoreError> {
        id.with_text(|id| self.0.device(id, detail))
    }

    /// One page of the devices that match, in key order, from one query.
    pub fn devices(
        &mut self,
        filter: &Filter,
        page: Page,
        detail: Detail,
        now: Timestamp,
    ) -> Result<Stretch<Device>, StoreError> {
        self.0.devices(filter, page, detail, now)
    }

    /// Up to `limit` points of a device's history in `range`, oldest first.
    pub fn history(
        &mut self,
        id: &DeviceId,
        range: RangeInclusive<Timestamp>,
        limit: usize,
    ) -> Result<Stretch<HistoryPoint>, StoreError> {
        id.with_text(|id| self.0.history(id, &range, limit))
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
        stream(Default::default(), move |position| self.0.history_after(position, &range, CHUNK))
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
