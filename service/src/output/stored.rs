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
    /// `None` if the record is damaged.
    pub(super) record: Option<&'a Record>,
}

impl<'a> Stored<'a> {
    pub fn of_device(device: &'a Device) -> Self {
        Self::unvalidated(device).validated()
    }

    /// Leaves the sections to be validated by whoever formats their values.
    pub(super) fn unvalidated(device: &'a Device) -> Self {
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
        .validated()
    }

    fn with_record(self, record: &'a Record) -> Self {
        let regular = record.sections().filter(|section| section.period().is_none());
        let collected_at = regular.map(|it| it.collected_at()).min().or(self.collected_at);
        let error = match self.status {
            Status::Ok => None,
            Status::Pending => Some("not polled yet"),
            Status::Offline => Some("its CMTS reports it offline"),
            _ => self.error.or(Some("the poll did not read everything")),
        };
        let stored = Self { error, collected_at, record: Some(record), ..self };
        if record.is_damaged() { stored.damaged() } else { stored }
    }

    fn validated(self) -> Self {
        let mut sections = self.record.into_iter().flat_map(Record::sections);
        if sections.all(|it| it.snapshot().is_ok()) { self } else { self.damaged() }
    }

    fn damaged(self) -> Self {
        Self {
            status: Status::Error,
            error: Some("the stored values are damaged"),
            record: None,
            ..self
        }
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
