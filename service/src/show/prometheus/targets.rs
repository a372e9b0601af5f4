//! `GET /targets?group=&node=`: the devices, in the form of Prometheus's HTTP service discovery.
//!
//! The list is read and sent one page at a time, so its memory does not grow with the fleet. Each
//! page is a heavy query of its own, which lets other queries run in between.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Arc, Mutex},
};

use axum::{extract::Query, http::Uri};
use serde::{Deserialize, Serialize};

use crate::{
    show::{
        consumers::consumer::{RequestPermit, SEARCH_COST},
        database::{DatabaseMonitor, ReadKind},
        http::{
            error::RequestError,
            executor::{Job, JobError, QueryClass},
        },
        request_store::RequestStore,
        settings::Limits,
    },
    store::{Detail, Device, Filter, Key, Page, Tag},
    support::{lock::lock, tags::NODE_TAG, units::Span},
};

/// Devices in a page. That is about 200 KiB of JSON, and a few milliseconds of work.
const PAGE: usize = 1000;
/// Labels that Prometheus, this list or a device's scrape already uses.
const RESERVED_LABELS: [&str; 8] =
    ["job", "instance", "group", "status", "section", "oid", "index", "text"];

/// The query string. An unknown parameter is refused, because a mistyped filter would otherwise
/// select the whole fleet.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Parameters {
    group: String,
    node: String,
}

/// One request's list. Each run of it as a [`Job`] gives the next part of the response's body.
#[derive(Clone)]
pub(in crate::show) struct TargetList(Arc<Listing>);

struct Listing {
    filter: Filter,
    position: Mutex<Position>,
    monitor: Arc<DatabaseMonitor>,
    query_time: Span,
    permit: RequestPermit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Start,
    After(Key),
    End,
}

impl TargetList {
    pub(in crate::show) fn new(
        mut permit: RequestPermit,
        uri: &Uri,
        monitor: Arc<DatabaseMonitor>,
        limits: &Limits,
    ) -> Result<Self, RequestError> {
        let Query(Parameters { group, node }) = Query::try_from_uri(uri).map_err(|_| {
            RequestError::BadRequest("/targets takes only `group` and `node`, once each".into())
        })?;
        let given = |text: String| (!text.is_empty()).then_some(text);
        let node = given(node).map(|value| Tag { name: NODE_TAG.into(), value });
        let filter =
            Filter { group: given(group), tags: Vec::from_iter(node), ..Filter::default() };
        // The charge does not grow with the list. The same consumer scrapes the devices, and a
        // charge for each would get those scrapes refused after every refresh.
        permit.record_used(SEARCH_COST);
        let (position, query_time) = (Mutex::new(Position::Start), limits.query_time);
        Ok(Self(Arc::new(Listing { filter, position, monitor, query_time, permit })))
    }

    pub(in crate::show) fn is_finished(&self) -> bool {
        *lock(&self.0.position) == Position::End
    }
}

impl Job for TargetList {
    async fn run(&mut self, class: QueryClass) -> Result<Vec<u8>, JobError> {
        if class == QueryClass::Light {
            return Err(JobError::TooHeavy);
        }
        let Listing { filter, position, monitor, query_time, permit } = &*self.0;
        let after = match *lock(position) {
            Position::Start => None,
            Position::After(key) => Some(key),
            Position::End => return Ok(Vec::new()),
        };
        let store = RequestStore::start(monitor, &permit.consumer, class, *query_time)?;
        let page = store.read(ReadKind::States, |reader| {
            reader.devices(filter, Page { after, limit: PAGE }, Detail::State, store.now)
        })?;
        // Prometheus keeps its last list after an error, but would forget the devices that a
        // partial list leaves out.
        if !store.missing().is_empty() {
            return Err(RequestError::Incomplete(store.missing()).into());
        }

        let mut body = Vec::from(if after.is_none() { "[" } else { "" });
        for (row, device) in page.rows.iter().enumerate() {
            body.extend(if after.is_none() && row == 0 { "\n" } else { ",\n" }.bytes());
            serde_json::to_writer(&mut body, &TargetGroup::of(device))
                .map_err(|error| RequestError::Failed(error.to_string()))?;
        }
        *lock(position) = match page.rows.last().filter(|_| page.has_more) {
            Some(last) => Position::After(last.key),
            None => {
                body.extend(b"\n]\n");
                Position::End
            }
        };
        Ok(body)
    }
}

#[derive(Serialize)]
struct TargetGroup<'a> {
    targets: [&'a str; 1],
    labels: BTreeMap<String, &'a str>,
}

impl<'a> TargetGroup<'a> {
    fn of(device: &'a Device) -> Self {
        let mut labels = BTreeMap::from([
            ("__meta_cablewatch_profile".into(), device.profile.as_str()),
            ("__param_timestamps".into(), "true"),
        ]);
        labels.extend(device.group.as_deref().map(|group| ("group".into(), group)));
        let mut tags = Vec::from_iter(device.tags.iter().map(|tag| (label_name(&tag.name), tag)));
        // If two tags get the same label, the one whose name needed no change keeps it.
        tags.sort_by_key(|(label, tag)| *label != tag.name);
        for (mut label, tag) in tags {
            while labels.contains_key(&label) {
                label.push('_');
            }
            labels.insert(label, &tag.value);
        }
        Self { targets: [&device.id], labels }
    }
}

/// The label for a tag. Prometheus refuses the whole list if one name is invalid, and takes names
/// that start with `__` as settings of the scrape.
fn label_name(tag: &str) -> String {
    let is_free =
        tag.starts_with(|it: char| it.is_ascii_alphabetic()) && !RESERVED_LABELS.contains(&tag);
    let mut label = String::from(if is_free { "" } else { "tag_" });
    for character in tag.chars() {
        match character {
            _ if character.is_ascii_alphanumeric() => label.push(character),
            _ if character.is_ascii() => label.push('_'),
            // Underscores would give all the words of one length in another script the same label.
            _ => _ = write!(label, "u{:04x}", u32::from(character)),
        }
    }
    label
}
