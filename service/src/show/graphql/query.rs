//! The root of the schema: one device, a page of them, and the fleet's counts.

use async_graphql::{Context, ID, Lookahead, Object, Result, SimpleObject};

use super::{
    device::Device,
    survey::{SEARCH_COST, page_size},
    types::{Status, Tag},
    value::check_oids,
    visit::{Abort, Visit},
};
use crate::{
    device_id::DeviceId,
    show::source::Read,
    store::{self, Counts, Detail, Filter, Key, Page, Stretch},
};

const MOST_TAGS: usize = 16;

pub(super) struct Query;

#[Object]
impl Query {
    /// One device, or null if the inventory has none with this id. A MAC may be in any notation.
    async fn device(&self, context: &Context<'_>, id: ID) -> Result<Option<Device>> {
        Visit::resolve(context, |visit| {
            let detail = detail(visit, &[context.look_ahead()]);
            visit.count_reads(1);
            let device = visit.session.device(&device_id(&id)?, detail)?;
            if device.is_none() {
                check_oids(visit, context.field())?;
            }
            Ok(device.map(Device))
        })
    }

    /// The devices that meet every condition given, in a fixed order that has no meaning.
    #[expect(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn devices(
        &self,
        context: &Context<'_>,
        ids: Option<Vec<ID>>,
        group: Option<String>,
        status: Option<Status>,
        stale: Option<bool>,
        tags: Option<Vec<Tag>>,
        #[graphql(desc = "The most devices in the page: 100 unless given.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the page before.")] after: Option<String>,
    ) -> Result<DeviceConnection> {
        Visit::resolve(context, |visit| {
            let filtered = group.is_some() || status.is_some() || stale.is_some() || tags.is_some();
            let search_cost = if filtered && ids.is_none() { SEARCH_COST } else { 0 };
            let tags =
                tags.into_iter().flatten().map(|Tag { name, value }| store::Tag { name, value });
            let ids = ids.map(|ids| ids.iter().map(device_id).collect()).transpose()?;
            let filter =
                Filter { ids, group, status: status.map(Into::into), stale, tags: tags.collect() };
            if filter.tags.len() > MOST_TAGS {
                return Err(format!("a filter has at most {MOST_TAGS} tags").into());
            }
            let size = page_size(first.map(Into::into), &visit.limits)?;
            let page = Page { after: after.as_deref().map(key).transpose()?, limit: size };
            let ahead = context.look_ahead();
            let detail = detail(visit, &[ahead.field("nodes"), ahead.field("edges").field("node")]);

            let session = &visit.session;
            let read = session.read(Read::from(detail), |reader| {
                reader.devices(&filter, page, detail, session.now)
            });
            let found = read.as_ref().map_or(0, |it| it.rows.len());
            visit.count_reads(found.max(1) + search_cost);
            let Stretch { rows, has_more } = read?;
            if rows.is_empty() {
                check_oids(visit, context.field())?;
            }
            Ok(DeviceConnection {
                devices: rows.into_iter().map(Device).collect(),
                has_previous_page: page.after.is_some(),
                has_next_page: has_more,
            })
        })
    }

    /// How many devices there are. For a large fleet the counts can be up to two seconds old.
    async fn fleet(&self, context: &Context<'_>) -> Result<Fleet> {
        Visit::resolve(context, |visit| {
            visit.count_reads(1);
            Ok(Fleet(visit.session.counts()?))
        })
    }
}

/// Records are read only if one of these selections of a device needs them.
fn detail(visit: &Visit, devices: &[Lookahead<'_>]) -> Detail {
    let needs_record =
        |it: &Lookahead<'_>| it.field("values").exists() || it.field("rows").exists();
    if devices.iter().any(needs_record) { visit.session.records() } else { Detail::State }
}

fn device_id(id: &ID) -> Result<DeviceId, Abort> {
    id.parse().map_err(|error| format!("{error}").into())
}

fn cursor(device: &Device) -> String {
    format!("{:016x}", device.0.key.get())
}

fn key(cursor: &str) -> Result<Key, Abort> {
    let bits = u64::from_str_radix(cursor, 16).ok().filter(|_| cursor.len() == 16);
    bits.map(Key::new).ok_or_else(|| "`after` is not a cursor from this API".to_owned().into())
}

struct DeviceConnection {
    devices: Vec<Device>,
    has_previous_page: bool,
    has_next_page: bool,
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

#[derive(SimpleObject)]
struct PageInfo {
    has_previous_page: bool,
    has_next_page: bool,
    start_cursor: Option<String>,
    end_cursor: Option<String>,
}

struct Fleet(Counts);

/// Every device in the inventory is either fresh or stale.
#[Object]
impl Fleet {
    async fn devices(&self) -> u64 {
        self.0.devices
    }

    async fn fresh(&self) -> u64 {
        self.0.fresh
    }

    async fn stale(&self) -> u64 {
        self.0.stale
    }

    /// The devices whose last poll ended this way.
    async fn with_status(&self, status: Status) -> u64 {
        self.0.with_status(status.into())
    }
}
