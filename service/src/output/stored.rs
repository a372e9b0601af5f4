//! A device as the database holds it, in the form that `export` and `/stream` print.

use std::{collections::BTreeMap, fmt::Display, time::SystemTime};

use super::Heading;
use crate::{
    record::Record,
    store::{Device, HistoryPoint, Status, Tag},
    support::{tags::NODE_TAG, time::Timestamp},
};

/// A device's latest poll, or a point of its history.
#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    pub(super) id: &'a str,
    pub(super) address: &'a str,
    pub(super) status: Status,
    pub(super) error: Option<&'a str>,
    /// The output has one time for all values, which is that of the oldest regular section.
    pub(super) collected_at: Option<Timestamp>,
    pub(super) attempted_at: Option<Timestamp>,
    pub(super) group: Option<&'a str>,
    tags: &'a [Tag],
    /// The validated record, or `None` if it is damaged.
    pub(super) record: Option<&'a Record>,
}

impl<'a> Stored<'a> {
    pub fn of_device(device: &'a Device) -> Self {
        let Device { status, collected_at, attempted_at, .. } = *device;
        Self {
            id: &device.id,
            address: &device.address,
            status,
            error: device.error.as_deref(),
            collected_at,
            attempted_at,
            group: device.group.as_deref(),
            tags: &device.tags,
            record: None,
        }
        .with_record(&device.record)
    }

    /// The group and tags are those that the device has now, and none if it has been removed.
    pub fn of_point(point: &'a HistoryPoint, device: Option<&'a Device>) -> Self {
        Self {
            id: &point.id,
            address: point.address.as_deref().unwrap_or_default(),
            status: point.status,
            error: None,
            collected_at: Some(point.at),
            attempted_at: Some(point.at),
            group: device.and_then(|it| it.group.as_deref()),
            tags: device.map_or(&[], |it| &it.tags),
            record: None,
        }
        .with_record(&point.record)
    }

    fn with_record(self, record: &'a Record) -> Self {
        let (mut oldest, mut is_intact) = (None, !record.is_damaged());
        for section in record.sections() {
            let at = section.period().is_none().then(|| section.collected_at());
            oldest = oldest.into_iter().chain(at).min();
            is_intact &= section.snapshot().is_ok();
        }
        let collected_at = oldest.or(self.collected_at);
        let (status, error) = match self.status {
            _ if !is_intact => (Status::Error, Some("the stored values are damaged")),
            Status::Ok => (Status::Ok, None),
            Status::Pending => (Status::Pending, Some("not polled yet")),
            Status::Offline => (Status::Offline, Some("its CMTS reports it offline")),
            failed => (failed, self.error.or(Some("the poll did not read everything"))),
        };
        Self { status, error, collected_at, record: is_intact.then_some(record), ..self }
    }

    pub(super) fn heading(&self) -> Heading<'_> {
        Heading {
            id: self.id,
            address: &self.address,
            status: self.status.as_str(),
            error: self.error.as_ref().map(|error| error as &dyn Display),
            collected_at: self.collected_at.map(SystemTime::from),
        }
    }

    pub(super) fn node(&self) -> Option<&'a str> {
        self.tags.iter().find(|tag| tag.name == NODE_TAG).map(|tag| &*tag.value)
    }

    /// The tags as a JSON object.
    pub(super) fn tags(&self) -> String {
        let tags = BTreeMap::from_iter(self.tags.iter().map(|tag| (&tag.name, &tag.value)));
        serde_json::to_string(&tags).expect("a map of strings is JSON")
    }
}
