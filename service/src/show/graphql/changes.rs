//! The `changes` and `flapping` fields.

use std::time::Duration;

use async_graphql::{Context, Enum, Lookahead, Result, SimpleObject};

use super::{
    context::{Abort, QueryContext},
    device::Device,
    page::{detail, in_order},
    query_cost::{SHORT_PAGE, page_size, page_size_or},
    types::{DateTime, PageInfo},
    value::weight,
};
use crate::{
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::{Stretch, changes, rankings::Scope},
};

/// The period of `flapping` if `from` is not given.
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(remote = "changes::Kind")]
enum ChangeKind {
    /// Its CMTS began to report it offline.
    Offline,
    /// Its CMTS reports it online again.
    Online,
    /// A poll got no reply, after one that did.
    Silent,
    /// A poll got a reply, after one that did not.
    Answering,
    /// Its sysUpTime shows that it started again.
    Restart,
}

/// A change of a device's state. The state in which a device is first seen is no change.
#[derive(SimpleObject)]
pub(super) struct Change {
    /// When it was noticed. For a restart, when the device started.
    at: DateTime,
    kind: ChangeKind,
    /// Null if the device has left the inventory.
    device: Option<Device>,
}

/// One page of changes, the newest first.
#[derive(SimpleObject)]
pub(super) struct ChangeConnection {
    pub(super) nodes: Vec<Change>,
    page_info: PageInfo,
}

#[derive(SimpleObject)]
pub(super) struct Flapping {
    device: Device,
    /// How often it went offline, fell silent or restarted. The changes of one outage count once.
    outages: u64,
}

/// Reads a page of changes. `change` is the part of the query that selects the fields of one.
pub(super) fn read(
    context: &Context<'_>,
    change: Lookahead<'_>,
    filter: changes::Filter,
    first: Option<i32>,
    after: Option<String>,
) -> Result<ChangeConnection> {
    QueryContext::resolve(context, |query| {
        let before = after.map(|cursor| cursor.parse()).transpose();
        let before = before.map_err(|_| Abort::not_a_cursor("after"))?;
        let filter = changes::Filter { before, ..filter };
        let limit = page_size(first.map(Into::into), &query.limits)?;
        let Stretch { rows, has_more } = query
            .store
            .read(ReadKind::Changes, |it| changes::read(it.connection()?, &filter, limit))?;
        query.count_reads(rows.len() + if filter.device.is_some() { 0 } else { SEARCH_COST });
        query.count_values(rows.len() * weight(context.field()))?;

        let device = change.field("device");
        let ids = rows.iter().filter(|_| device.exists()).filter_map(|it| it.device.clone());
        let mut devices = in_order(query, ids.collect(), detail(query, &[device]))?.into_iter();
        let cursor = |change: &changes::Change| change.position().to_string();
        let page_info = PageInfo {
            has_previous_page: before.is_some(),
            has_next_page: has_more,
            start_cursor: rows.first().map(cursor),
            end_cursor: rows.last().map(cursor),
        };
        let nodes = rows.into_iter().map(|it| Change {
            at: DateTime(it.at),
            kind: it.kind.into(),
            device: it.device.and_then(|_| devices.next()?),
        });
        Ok(ChangeConnection { nodes: nodes.collect(), page_info })
    })
}

pub(super) fn flapping(
    context: &Context<'_>,
    scope: Scope,
    from: Option<DateTime>,
    first: Option<i32>,
) -> Result<Vec<Flapping>> {
    QueryContext::resolve(context, |query| {
        let limit = page_size_or(SHORT_PAGE, first.map(Into::into), &query.limits)?;
        let from = from.map_or(query.store.now - DAY, |it| it.0);
        query.count_reads(SEARCH_COST);
        let ranked = query.store.read(ReadKind::Changes, |it| {
            changes::flapping(it.connection()?, scope, from, limit)
        })?;
        let ids = ranked.iter().map(|it| it.device.clone()).collect();
        let devices = in_order(query, ids, detail(query, &[context.look_ahead().field("device")]))?;
        let entries = ranked.into_iter().zip(devices);
        Ok(entries
            .filter_map(|(it, device)| Some(Flapping { device: device?, outages: it.outages }))
            .collect())
    })
}
