//! Reads devices by id, and pages through them with cursors.

use std::collections::HashMap;

use async_graphql::{Context, ID, Lookahead, Object, SimpleObject};

use super::{
    context::{Abort, QueryContext},
    device::{Device, RECORD_FIELDS},
    types::PageInfo,
};
use crate::{
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::{Detail, Filter, Key, MAX_PAGE_BYTES, Page, Stretch},
    support::device_id::DeviceId,
};

/// Decides how much of each device to load. Records are loaded only if one of these selections has
/// a field that needs them.
pub(super) fn detail(query: &QueryContext, devices: &[Lookahead<'_>]) -> Detail {
    let needs_record =
        |it: &Lookahead<'_>| RECORD_FIELDS.iter().any(|name| it.field(name).exists());
    if devices.iter().any(needs_record) { query.store.records() } else { Detail::State }
}

/// Reads the devices with these ids, in the same order. An entry is `None` if its device was
/// removed after its id was found.
pub(super) fn in_order(
    query: &QueryContext,
    ids: Vec<DeviceId>,
    detail: Detail,
) -> Result<Vec<Option<Device>>, Abort> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    query.count_reads(ids.len());
    let keys: Vec<_> = ids.iter().map(Key::of).collect();
    let (store, page) = (&query.store, Page { after: None, limit: ids.len() });
    let filter = Filter { ids: Some(ids), ..Filter::default() };
    let Stretch { rows, has_more } =
        store.read(detail.into(), |reader| reader.devices(&filter, page, detail, store.now))?;
    if has_more {
        let advice = format!("ask for {} at most with `first`", rows.len());
        return Err(format!("these devices' records are too large; {advice}").into());
    }
    // An id may be listed many times, and each copy of its record takes memory.
    let devices: HashMap<_, _> = rows.into_iter().map(|it| (it.key, it)).collect();
    let bytes: usize = keys.iter().filter_map(|key| Some(devices.get(key)?.record.size())).sum();
    if bytes > 2 * MAX_PAGE_BYTES {
        return Err("these devices' records are too large; ask for fewer with `first`".into());
    }
    Ok(keys.iter().map(|key| devices.get(key).cloned().map(Device::from)).collect())
}

pub(super) fn device_id(id: &ID) -> Result<DeviceId, Abort> {
    id.parse().map_err(|error| format!("{error}").into())
}

fn cursor(device: &Device) -> String {
    format!("{:016x}", device.0.key.get())
}

/// Reads the cursor that was given for this argument.
pub(super) fn key(argument: &str, cursor: &str) -> Result<Key, Abort> {
    let bits = u64::from_str_radix(cursor, 16).ok().filter(|_| cursor.len() == 16);
    bits.map(Key::new).ok_or_else(|| Abort::not_a_cursor(argument))
}

pub(super) struct DeviceConnection {
    pub(super) devices: Vec<Device>,
    pub(super) filter: Filter,
    pub(super) has_previous_page: bool,
    pub(super) has_next_page: bool,
}

impl DeviceConnection {
    fn count(&self, context: &Context<'_>, below: Option<Key>) -> async_graphql::Result<u64> {
        QueryContext::resolve(context, |query| {
            query.count_reads(SEARCH_COST);
            let (store, filter) = (&query.store, Filter { below, ..self.filter.clone() });
            Ok(store.read(ReadKind::Counts, |reader| reader.count(&filter, store.now))?)
        })
    }
}

/// One page of devices.
#[Object]
impl DeviceConnection {
    /// How many devices meet the conditions, on all pages together.
    async fn total_count(&self, context: &Context<'_>) -> async_graphql::Result<u64> {
        self.count(context, None)
    }

    /// How many of them come before this page. Null if the page is empty.
    async fn offset(&self, context: &Context<'_>) -> async_graphql::Result<Option<u64>> {
        self.devices.first().map(|first| self.count(context, Some(first.0.key))).transpose()
    }

    async fn nodes(&self) -> &[Device] {
        &self.devices
    }

    async fn edges(&self) -> Vec<DeviceEdge<'_>> {
        self.devices.iter().map(|node| DeviceEdge { cursor: cursor(node), node }).collect()
    }

    async fn page_info(&self) -> PageInfo {
        PageInfo {
            has_previous_page: self.has_previous_page,
            has_next_page: self.has_next_page,
            start_cursor: self.devices.first().map(cursor),
            end_cursor: self.devices.last().map(cursor),
        }
    }
}

#[derive(SimpleObject)]
struct DeviceEdge<'a> {
    cursor: String,
    node: &'a Device,
}
