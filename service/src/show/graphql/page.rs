//! Reads devices by id, and pages through them with cursors.

use std::collections::HashMap;

use async_graphql::{ID, Lookahead, Object, SimpleObject};

use super::{
    context::{Abort, QueryContext},
    device::{Device, RECORD_FIELDS},
    types::PageInfo,
};
use crate::{
    store::{Detail, Filter, Key, Page, Stretch},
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
    let mut devices: HashMap<_, _> =
        rows.into_iter().map(|it| (it.key, Device::from(it))).collect();
    Ok(keys.iter().map(|key| devices.remove(key)).collect())
}

pub(super) fn device_id(id: &ID) -> Result<DeviceId, Abort> {
    id.parse().map_err(|error| format!("{error}").into())
}

fn cursor(device: &Device) -> String {
    format!("{:016x}", device.0.key.get())
}

pub(super) fn key(cursor: &str) -> Result<Key, Abort> {
    let bits = u64::from_str_radix(cursor, 16).ok().filter(|_| cursor.len() == 16);
    bits.map(Key::new).ok_or_else(|| "`after` is not a cursor from this API".to_owned().into())
}

pub(super) struct DeviceConnection {
    pub(super) devices: Vec<Device>,
    pub(super) has_previous_page: bool,
    pub(super) has_next_page: bool,
}

/// One page of devices.
#[Object]
impl DeviceConnection {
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
