//! The health of nodes and groups, and the `search` field.

use async_graphql::{ComplexObject, Context, Object, Result, SimpleObject};

use super::{
    cmts::Discovery,
    context::{Abort, QueryContext},
    device::Device,
    measure::Measure,
    page::{detail, in_order},
    plant::{self, PlantSample},
    query_cost::{SHORT_PAGE, page_size, page_size_or},
    types::DateTime,
    value::{check_oids, weight},
};
use crate::{
    docsis::measure::Measure as Summarised,
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::{
        plant::Place,
        rankings::{self, Area, Scope},
    },
    support::device_id::MAX_NAME,
};

/// The modems on one fibre node. Nodes on different CMTSes may have the same name.
#[derive(SimpleObject)]
#[graphql(complex)]
pub(super) struct Node {
    name: String,
    group: Option<String>,
    health: Health,
}

#[ComplexObject]
impl Node {
    /// Its samples between `from` and `to`, both inclusive, oldest first.
    async fn history(
        &self,
        context: &Context<'_>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "Returns at most this many, spread evenly in time. The default is 100.")]
        points: Option<i32>,
    ) -> Result<Vec<PlantSample>> {
        let place = Place { group: self.group.clone(), node: Some(self.name.clone()) };
        plant::history(context, &place, [from, to], points)
    }
}

/// The devices in one group. A discovered modem's group is the name of its CMTS.
#[derive(SimpleObject)]
#[graphql(complex)]
pub(super) struct Group {
    name: String,
    health: Health,
}

#[ComplexObject]
impl Group {
    /// Its samples between `from` and `to`, both inclusive, oldest first.
    async fn history(
        &self,
        context: &Context<'_>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "Returns at most this many, spread evenly in time. The default is 100.")]
        points: Option<i32>,
    ) -> Result<Vec<PlantSample>> {
        let place = Place { group: Some(self.name.clone()), node: None };
        plant::history(context, &place, [from, to], points)
    }

    /// Null unless the group is a CMTS whose modems are discovered.
    async fn discovery(&self, context: &Context<'_>) -> Result<Option<Discovery>> {
        QueryContext::resolve(context, |query| {
            Ok(query.cmtses()?.iter().find(|cmts| cmts.name == self.name).map(Discovery::from))
        })
    }
}

pub(super) fn nodes(context: &Context<'_>, scope: &Scope, first: Option<i32>) -> Result<Vec<Node>> {
    list(context, scope, first, |areas, limit| nodes_of(areas).take(limit).collect())
}

pub(super) fn groups(
    context: &Context<'_>,
    scope: &Scope,
    first: Option<i32>,
) -> Result<Vec<Group>> {
    list(context, scope, first, |areas, limit| groups_of(areas).take(limit).collect())
}

pub(super) fn of_fleet(context: &Context<'_>) -> Result<Health> {
    QueryContext::resolve(context, |query| {
        query.count_reads(SEARCH_COST);
        let areas = query.store.area_health(&Scope::default(), &query.thresholds)?;
        Ok(Health(rankings::total(&areas)))
    })
}

fn list<T>(
    context: &Context<'_>,
    scope: &Scope,
    first: Option<i32>,
    pick: impl FnOnce(&[Area], usize) -> Vec<T>,
) -> Result<Vec<T>> {
    QueryContext::resolve(context, |query| {
        let limit = page_size(first.map(Into::into), &query.limits)?;
        query.count_reads(SEARCH_COST);
        let list = pick(&query.store.area_health(scope, &query.thresholds)?, limit);
        query.count_values(list.len() * weight(context.field()))?;
        Ok(list)
    })
}

fn nodes_of(areas: &[Area]) -> impl Iterator<Item = Node> {
    areas.iter().filter_map(|Area { group, node, health }| {
        Some(Node { name: node.clone()?, group: group.clone(), health: Health(*health) })
    })
}

fn groups_of(areas: &[Area]) -> impl Iterator<Item = Group> {
    let group = |Area { group, health, .. }| Some(Group { name: group?, health: Health(health) });
    rankings::groups(areas).into_iter().filter_map(group)
}

pub(super) struct Health(rankings::Health);

/// Counts of devices. No device is counted in more than one of `offline`, `stale` and `impaired`.
#[Object]
impl Health {
    async fn devices(&self) -> u64 {
        self.0.devices
    }

    /// Devices that their CMTS lists as offline.
    async fn offline(&self) -> u64 {
        self.0.offline
    }

    /// Devices that have no fresh values, and are not known to be offline.
    async fn stale(&self) -> u64 {
        self.0.stale
    }

    /// The `stale` devices that have not failed a poll, but are not being polled. Either their
    /// watcher is down, overloaded or holding back its polls, or they are paused, new or just
    /// back online.
    async fn unpolled(&self) -> u64 {
        self.0.unpolled
    }

    /// Devices with fresh values that have at least one of their `levels` past its threshold.
    async fn impaired(&self) -> u64 {
        self.0.impaired
    }

    /// Devices with fresh values that are past the threshold of this measure. Null for the measures
    /// that come from the CMTS.
    async fn past_threshold(&self, measure: Measure) -> Option<u64> {
        Some(self.0.past_threshold(measure.summarised()?))
    }

    /// `offline` as a fraction of `devices`, from 0 to 1.
    async fn offline_share(&self) -> f64 {
        self.0.share(self.0.offline)
    }

    async fn stale_share(&self) -> f64 {
        self.0.share(self.0.stale)
    }

    async fn impaired_share(&self) -> f64 {
        self.0.share(self.0.impaired)
    }

    /// The sum of `offlineShare`, `staleShare` and `impairedShare`. Nodes and groups are sorted by
    /// it.
    async fn trouble_share(&self) -> f64 {
        self.0.share(self.0.troubled())
    }

    /// The part of `troubleShare` that is due to `unpolled` devices. It points to a problem with
    /// polling rather than with the cable plant.
    async fn unpolled_share(&self) -> f64 {
        self.0.share(self.0.unpolled)
    }

    /// The lowest downstream SNR of any fresh device, in dB.
    async fn lowest_snr(&self) -> Option<f64> {
        self.0.worst(Summarised::LowestSnr)
    }
}

/// What a search found.
#[derive(Default, SimpleObject)]
pub(super) struct Matches {
    /// Devices whose whole id or address equals the search text come first.
    devices: Vec<Device>,
    /// The device that has the text as its id, or else the only one that has it as its address.
    exact: Option<Device>,
    nodes: Vec<Node>,
    groups: Vec<Group>,
}

pub(super) fn search(context: &Context<'_>, text: &str, first: Option<i32>) -> Result<Matches> {
    QueryContext::resolve(context, |query| {
        let text = text.trim();
        if text.chars().count() < 2 || text.len() > MAX_NAME || text.contains(char::is_control) {
            let size = format!("from 2 characters to {MAX_NAME} bytes");
            return Err(format!("`text` must have {size}, and no control character").into());
        }
        let limit = page_size_or(SHORT_PAGE, first.map(Into::into), &query.limits)?;
        query.count_reads(SEARCH_COST);
        let (mut matches, ahead) = (Matches::default(), context.look_ahead());
        if ahead.field("devices").exists() || ahead.field("exact").exists() {
            find_devices(context, query, text, limit, &mut matches)?;
        }
        if ahead.field("nodes").exists() || ahead.field("groups").exists() {
            let areas = query.store.area_health(&Scope::default(), &query.thresholds)?;
            let (text, letters) = (text.to_lowercase(), letters_and_digits(text));
            let has_text = |name: &str| {
                name.to_lowercase().contains(&text)
                    || letters.len() >= 2 && letters_and_digits(name).contains(&letters)
            };
            matches.nodes.extend(nodes_of(&areas).filter(|it| has_text(&it.name)).take(limit));
            matches.groups.extend(groups_of(&areas).filter(|it| has_text(&it.name)).take(limit));
            let found = matches.nodes.len() + matches.groups.len();
            query.count_values(found * weight(context.field()))?;
        }
        Ok(matches)
    })
}

/// People write `mill-lane` as `Mill Lane`, so names are compared without their punctuation too.
fn letters_and_digits(text: &str) -> String {
    text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "")
}

fn find_devices(
    context: &Context<'_>,
    query: &QueryContext,
    text: &str,
    limit: usize,
    matches: &mut Matches,
) -> Result<(), Abort> {
    let found =
        query.store.read(ReadKind::States, |reader| rankings::search(reader, text, limit))?;
    if found.ids.is_empty() {
        check_oids(query, context.field())?;
    }
    let read = |field: &str, ids: Vec<_>| {
        let selected = context.look_ahead().field(field);
        let ids = if selected.exists() { ids } else { Vec::new() };
        in_order(query, ids, detail(query, &[selected])).map(|it| it.into_iter().flatten())
    };
    matches.devices = read("devices", found.ids)?.collect();
    matches.exact = read("exact", Vec::from_iter(found.exact))?.next();
    Ok(())
}
