//! The root of the schema.

use async_graphql::{Context, ID, Object, Result};

use super::{
    changes::{self, ChangeConnection, Flapping},
    context::QueryContext,
    device::Device,
    events::{EventArgs, EventConnection},
    health::{self, Group, Health, Matches, Node},
    measure::{Extreme, Measure, Thresholds},
    models::{self, ModelCount},
    page::{DeviceConnection, detail, device_id, key},
    plant::{self, Worsening},
    query_cost::page_size,
    ranking::{Ranking, WorstArgs},
    types::{Condition, DateTime, Status, Tag},
    value::check_oids,
};
use crate::{
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::{self, Counts, Filter, Page, Stretch, rankings::Scope},
};

const MAX_TAGS: usize = 16;

pub(super) struct Query;

#[Object]
impl Query {
    /// One device, or null if the inventory has none with this id. A MAC may be in any notation.
    async fn device(&self, context: &Context<'_>, id: ID) -> Result<Option<Device>> {
        QueryContext::resolve(context, |query| {
            let detail = detail(query, &[context.look_ahead()]);
            query.count_reads(1);
            let device = query.store.device(&device_id(&id)?, detail)?;
            if device.is_none() {
                check_oids(query, context.field())?;
            }
            Ok(device.map(Device::from))
        })
    }

    /// The devices that meet all the given conditions. The order is stable but arbitrary.
    #[expect(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn devices(
        &self,
        context: &Context<'_>,
        ids: Option<Vec<ID>>,
        group: Option<String>,
        status: Option<Status>,
        stale: Option<bool>,
        tags: Option<Vec<Tag>>,
        #[graphql(desc = "The page size. The default is 100.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
        condition: Option<Condition>,
        #[graphql(desc = "Instead of `first`: the size of a page that ends at `before`.")]
        last: Option<i32>,
        #[graphql(desc = "Instead of `after`: the `startCursor` of the next page.")] before: Option<
            String,
        >,
    ) -> Result<DeviceConnection> {
        QueryContext::resolve(context, |query| {
            let is_backward = last.is_some() || before.is_some();
            if is_backward && (first.is_some() || after.is_some()) {
                return Err("give either `first` and `after`, or `last` and `before`".into());
            }
            let filtered = group.is_some()
                || status.is_some()
                || stale.is_some()
                || tags.is_some()
                || condition.is_some();
            let search_cost = if filtered && ids.is_none() { SEARCH_COST } else { 0 };
            let tags =
                tags.into_iter().flatten().map(|Tag { name, value }| store::Tag { name, value });
            let filter = Filter {
                ids: ids.map(|ids| ids.iter().map(device_id).collect()).transpose()?,
                group,
                status: status.map(Into::into),
                stale,
                tags: tags.collect(),
                condition: condition.map(|it| (it.into(), *query.thresholds)),
                below: before.map(|cursor| key("before", &cursor)).transpose()?,
            };
            if filter.tags.len() > MAX_TAGS {
                return Err(format!("a filter has at most {MAX_TAGS} tags").into());
            }
            let limit = page_size(first.or(last).map(Into::into), &query.limits)?;
            let mut page =
                Page { after: after.map(|cursor| key("after", &cursor)).transpose()?, limit };
            let ahead = context.look_ahead();
            let detail = detail(query, &[ahead.field("nodes"), ahead.field("edges").field("node")]);

            let store = &query.store;
            let read = store.read(ReadKind::from(detail), |reader| {
                if is_backward {
                    page = reader.last_page(&filter, limit, store.now)?;
                }
                reader.devices(&filter, page, detail, store.now)
            });
            let found = read.as_ref().map_or(0, |it| it.rows.len());
            query.count_reads(found.max(1) + search_cost);
            let Stretch { rows, has_more } = read?;
            if rows.is_empty() {
                check_oids(query, context.field())?;
            }
            Ok(DeviceConnection {
                devices: rows.into_iter().map(Device::from).collect(),
                has_previous_page: page.after.is_some(),
                has_next_page: has_more || filter.below.is_some(),
                filter,
            })
        })
    }

    /// How many devices there are. For a large fleet the counts can be up to two seconds old.
    async fn fleet(&self, context: &Context<'_>) -> Result<Fleet> {
        QueryContext::resolve(context, |query| {
            query.count_reads(1);
            Ok(Fleet(query.store.counts()?))
        })
    }

    /// Ranks the modems that have fresh values, worst first, by a measure or by any MIB object.
    #[expect(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn worst(
        &self,
        context: &Context<'_>,
        by: Option<Measure>,
        #[graphql(desc = "Instead of `by`: the name or OID of a scalar or a column.")]
        object: Option<String>,
        #[graphql(
            desc = "Whether low or high values are worst. With `rate`, the default is `HIGHEST`."
        )]
        extreme: Option<Extreme>,
        #[graphql(desc = "Ranks a counter by its increase per second.")] rate: Option<bool>,
        group: Option<String>,
        node: Option<String>,
        #[graphql(desc = "How many modems to return at most. The default is 20.")] first: Option<
            i32,
        >,
    ) -> Result<Ranking> {
        let (extreme, rate) = (extreme.map(Into::into), rate.unwrap_or(false));
        WorstArgs { by, object, extreme, rate, scope: Scope { group, node }, first }
            .resolve(context)
    }

    /// Fibre nodes, sorted by their `troubleShare`, highest first.
    async fn nodes(
        &self,
        context: &Context<'_>,
        group: Option<String>,
        name: Option<String>,
        #[graphql(desc = "How many nodes to return at most. The default is 100.")] first: Option<
            i32,
        >,
    ) -> Result<Vec<Node>> {
        health::nodes(context, &Scope { group, node: name }, first)
    }

    /// Groups, such as CMTSes, sorted by their `troubleShare`, highest first.
    async fn groups(
        &self,
        context: &Context<'_>,
        name: Option<String>,
        #[graphql(desc = "How many groups to return at most. The default is 100.")] first: Option<
            i32,
        >,
    ) -> Result<Vec<Group>> {
        health::groups(context, &Scope { group: name, node: None }, first)
    }

    /// Searches for part of a device's id, MAC (in any notation) or address, or of the name of a
    /// node or group.
    async fn search(
        &self,
        context: &Context<'_>,
        text: String,
        #[graphql(desc = "How many of each kind to return at most. The default is 20.")]
        first: Option<i32>,
    ) -> Result<Matches> {
        health::search(context, &text, first)
    }

    /// The traps and informs of all senders, the newest first.
    async fn events(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A standard trap's name, or an OID.")] trap: Option<String>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "The page size. The default is 100.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<EventConnection> {
        EventArgs { trap, from, to, first, after }.read(context, None)
    }

    /// The changes of devices' states, the newest first. A device counts for the group and node
    /// that it is in now.
    #[expect(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn changes(
        &self,
        context: &Context<'_>,
        group: Option<String>,
        node: Option<String>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "The page size. The default is 100.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<ChangeConnection> {
        let (scope, from, to) = (Scope { group, node }, from.map(|it| it.0), to.map(|it| it.0));
        let filter = store::changes::Filter { scope, from, to, ..Default::default() };
        changes::read(context, context.look_ahead().field("nodes"), filter, first, after)
    }

    /// The devices with the most outages. Those with none are left out.
    async fn flapping(
        &self,
        context: &Context<'_>,
        group: Option<String>,
        node: Option<String>,
        #[graphql(desc = "The start of the period. The default is 24 hours ago.")] from: Option<
            DateTime,
        >,
        #[graphql(desc = "How many to return at most. The default is 20.")] first: Option<i32>,
    ) -> Result<Vec<Flapping>> {
        changes::flapping(context, Scope { group, node }, from, first)
    }

    /// Counts of devices by vendor, model and firmware, the most common first.
    async fn models(
        &self,
        context: &Context<'_>,
        group: Option<String>,
        node: Option<String>,
    ) -> Result<Vec<ModelCount>> {
        models::read(context, &Scope { group, node })
    }

    /// The nodes whose SNR has fallen markedly since the same hour yesterday, or that have markedly
    /// more devices down. The worst comes first.
    async fn worsened(
        &self,
        context: &Context<'_>,
        group: Option<String>,
        #[graphql(desc = "How many to return at most. The default is 20.")] first: Option<i32>,
    ) -> Result<Vec<Worsening>> {
        plant::worsened(context, group.as_deref(), first)
    }

    /// The configured limits that decide `pastThreshold` and `impaired`.
    async fn thresholds(&self, context: &Context<'_>) -> Thresholds {
        Thresholds::from(&*QueryContext::of(context).thresholds)
    }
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

    /// Devices whose `stale` field is true. This includes offline devices, which `health` counts
    /// separately.
    async fn stale(&self) -> u64 {
        self.0.stale
    }

    /// The number of devices whose last poll ended with this status.
    async fn with_status(&self, status: Status) -> u64 {
        self.0.with_status(status.into())
    }

    /// The age past which values are stale.
    async fn max_age_seconds(&self, context: &Context<'_>) -> f64 {
        QueryContext::of(context).store.database.max_age().as_secs_f64()
    }

    /// The health of the whole fleet. For a large fleet the counts can be up to ten seconds old.
    async fn health(&self, context: &Context<'_>) -> Result<Health> {
        health::of_fleet(context)
    }
}
