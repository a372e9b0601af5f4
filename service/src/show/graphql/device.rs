//! The `Device` type: a device's current state and values.

use std::sync::OnceLock;

use async_graphql::{Context, ID, Object, Result};

use super::{
    changes::{self, Change},
    cmts::{self, CmtsView},
    context::QueryContext,
    events::{self, EventConnection},
    history::{self, Sample},
    modem::{DownstreamChannel, Levels, UpstreamChannel},
    types::{DateTime, Status, Tag, WaitReason},
    value::{ChannelCache, RecordView, Row, Value, weight},
};
use crate::{
    docsis::{Description, stored::uptime_seconds},
    show::database::ReadKind,
    store::{
        self,
        next_poll::{self, NextPoll},
    },
    support::tags::MAC_DOMAIN_TAG,
};

/// The fields of `Device` that are decoded from its record. A query that selects none of them does
/// not load the record.
pub(super) const RECORD_FIELDS: [&str; 10] = [
    "values",
    "rows",
    "downstream",
    "upstream",
    "levels",
    "description",
    "vendor",
    "model",
    "firmware",
    "uptimeSeconds",
];

pub(super) struct Device(pub(super) store::Device, ChannelCache, OnceLock<NextPoll>);

impl From<store::Device> for Device {
    fn from(device: store::Device) -> Self {
        Self(device, ChannelCache::new(), OnceLock::new())
    }
}

impl Device {
    fn stored(&self, context: &Context<'_>) -> RecordView<'_> {
        RecordView {
            record: &self.0.record,
            device: &self.0,
            as_of: QueryContext::of(context).store.now,
            channels: &self.1,
        }
    }

    /// Two fields need it, and it is read only once.
    fn next_poll(&self, context: &Context<'_>) -> Result<NextPoll> {
        QueryContext::resolve(context, |query| {
            query.count_reads(1);
            if let Some(&known) = self.2.get() {
                return Ok(known);
            }
            let store = &query.store;
            let next = store
                .read(ReadKind::States, |it| next_poll::of(it.connection()?, &self.0, store.now))?;
            Ok(*self.2.get_or_init(|| next))
        })
    }
}

/// A device in the inventory, with the latest values that were read from it.
#[Object]
impl Device {
    async fn id(&self) -> ID {
        ID(self.0.id.clone())
    }

    async fn address(&self) -> &str {
        &self.0.address
    }

    async fn group(&self) -> Option<&str> {
        self.0.group.as_deref()
    }

    async fn tags(&self, context: &Context<'_>) -> Result<Vec<Tag>> {
        QueryContext::resolve(context, |query| {
            query.count_values(self.0.tags.len() * weight(context.field()))
        })?;
        let tags = self.0.tags.iter().cloned();
        Ok(tags.map(|store::Tag { name, value }| Tag { name, value }).collect())
    }

    /// The name of the profile that it is polled with.
    async fn profile(&self) -> &str {
        &self.0.profile
    }

    /// Whether an operator has paused its polling.
    async fn paused(&self) -> bool {
        self.0.paused
    }

    /// How its last poll ended. A failed poll leaves the older values in place.
    async fn status(&self) -> Status {
        self.0.status.into()
    }

    /// What went wrong in its last poll.
    async fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }

    /// When its last poll started, however that ended.
    async fn attempted_at(&self) -> Option<DateTime> {
        self.0.attempted_at.map(DateTime)
    }

    /// When the oldest of its sections was read, not counting sections that have their own, longer
    /// period. Null until each of the counted sections has been read once.
    async fn collected_at(&self) -> Option<DateTime> {
        self.0.collected_at.map(DateTime)
    }

    /// The time since `collectedAt`.
    async fn age_seconds(&self, context: &Context<'_>) -> Option<f64> {
        let now = QueryContext::of(context).store.now;
        self.0.collected_at.map(|at| now.since(at).as_millis() as f64 / 1000.0)
    }

    /// True if `collectedAt` is null, or is longer ago than the watcher's `max_age`.
    async fn stale(&self, context: &Context<'_>) -> bool {
        self.0.is_stale(QueryContext::of(context).store.now)
    }

    /// When its next poll is due. Null if it is paused or offline, or has no watcher.
    async fn next_poll_at(&self, context: &Context<'_>) -> Result<Option<DateTime>> {
        Ok(self.next_poll(context)?.at.map(DateTime))
    }

    /// Why it is not polled at its usual interval. Null if it is.
    async fn wait_reason(&self, context: &Context<'_>) -> Result<Option<WaitReason>> {
        Ok(self.next_poll(context)?.wait.map(Into::into))
    }

    /// The changes of its state between `from` and `to`, both inclusive, the newest first.
    async fn changes(
        &self,
        context: &Context<'_>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "How many to return at most. The default is 100.")] first: Option<i32>,
    ) -> Result<Vec<Change>> {
        let (device, from, to) = (Some(self.0.key), from.map(|it| it.0), to.map(|it| it.0));
        let filter = store::changes::Filter { device, from, to, ..Default::default() };
        Ok(changes::read(context, context.look_ahead(), filter, first, None)?.nodes)
    }

    /// Its values in OID order. `oids` limits them to those under these names or numeric prefixes.
    async fn values(
        &self,
        context: &Context<'_>,
        oids: Option<Vec<String>>,
    ) -> Result<Vec<Value<'_>>> {
        self.stored(context).values(context, oids.as_deref())
    }

    /// The values of these tables or columns, joined by index.
    async fn rows(&self, context: &Context<'_>, oids: Vec<String>) -> Result<Vec<Row<'_>>> {
        self.stored(context).rows(context, &oids)
    }

    /// Its history between `from` and `to`, both inclusive, oldest first.
    async fn history(
        &self,
        context: &Context<'_>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "Returns this many of the oldest samples. The default is 100.")]
        first: Option<i32>,
        #[graphql(desc = "Instead of `first`: returns this many of the newest samples.")]
        last: Option<i32>,
        #[graphql(desc = "Instead of `first`: returns this many samples, spread evenly in time.")]
        points: Option<i32>,
    ) -> Result<Vec<Sample<'_>>> {
        history::HistoryArgs { from, to, first, last, points }.read(context, &self.0)
    }

    /// Its fibre node, which is the value of its `node` tag.
    async fn node(&self) -> Option<&str> {
        self.0.node()
    }

    /// The value of its `mac_domain` tag.
    async fn mac_domain(&self) -> Option<&str> {
        self.0.tag(MAC_DOMAIN_TAG)
    }

    /// sysDescr, with any bytes that are not text written as `\xNN`.
    async fn description(&self, context: &Context<'_>) -> Result<Option<String>> {
        self.stored(context).description(context, |whole| Some(whole))
    }

    /// The vendor named in sysDescr. Null unless sysDescr has the format that DOCSIS prescribes.
    async fn vendor(&self, context: &Context<'_>) -> Result<Option<String>> {
        self.stored(context).description(context, |text| Description::parse(text).vendor)
    }

    async fn model(&self, context: &Context<'_>) -> Result<Option<String>> {
        self.stored(context).description(context, |text| Description::parse(text).model)
    }

    async fn firmware(&self, context: &Context<'_>) -> Result<Option<String>> {
        self.stored(context).description(context, |text| Description::parse(text).firmware)
    }

    /// sysUpTime as of the last poll that the device answered.
    async fn uptime_seconds(&self) -> Option<f64> {
        uptime_seconds(&self.0.record)
    }

    /// Its downstream channels in order of frequency. `ifIndex` selects a single channel.
    async fn downstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<DownstreamChannel>> {
        self.stored(context).downstream(context, if_index)
    }

    /// Its upstream channels in order of frequency. `ifIndex` selects a single channel.
    async fn upstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<UpstreamChannel>> {
        self.stored(context).upstream(context, if_index)
    }

    async fn levels(&self, context: &Context<'_>) -> Result<Levels> {
        self.stored(context).levels(context)
    }

    /// What its CMTS reports about it. Null unless discovery found it on a CMTS.
    async fn cmts_view(&self, context: &Context<'_>) -> Result<Option<CmtsView>> {
        cmts::view(context, self.0.key)
    }

    /// The traps and informs that it sent, the newest first.
    async fn events(
        &self,
        context: &Context<'_>,
        #[graphql(desc = "A standard trap's name, or an OID.")] trap: Option<String>,
        from: Option<DateTime>,
        to: Option<DateTime>,
        #[graphql(desc = "The page size. The default is 100.")] first: Option<i32>,
        #[graphql(desc = "The `endCursor` of the previous page.")] after: Option<String>,
    ) -> Result<EventConnection> {
        events::EventArgs { trap, from, to, first, after }.read(context, Some(self.0.id.parse()?))
    }
}
