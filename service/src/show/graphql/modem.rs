//! What a modem's record means: its channels, its levels, and who made it.

use async_graphql::{Context, Enum, Object, Result, SimpleObject};
use cablewatch::Value;

use super::{
    context::QueryContext,
    measure::Measure,
    types::DateTime,
    value::{RecordView, weight},
};
use crate::{
    docsis::{
        self, Channels, Summary,
        measure::Measure as Summarised,
        stored::{self, Freshness},
    },
    profile::Role,
    show::names,
};

impl RecordView<'_> {
    pub(super) fn downstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<DownstreamChannel>> {
        self.list(context, |channels, age| {
            let channels = channels.downstream.into_iter();
            let wanted = channels.filter(|it| if_index.is_none_or(|index| index == it.if_index));
            wanted.map(|channel| DownstreamChannel::new(channel, age)).collect()
        })
    }

    pub(super) fn upstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<UpstreamChannel>> {
        self.list(context, |channels, age| {
            let channels = channels.upstream.into_iter();
            let wanted = channels.filter(|it| if_index.is_none_or(|index| index == it.if_index));
            wanted.map(|channel| UpstreamChannel::new(channel, age)).collect()
        })
    }

    pub(super) fn levels(&self, context: &Context<'_>) -> Result<Levels> {
        self.decode(context, |query| {
            query.count_values(weight(context.field()))?;
            let stale = stored::has_stale_levels(self.record, self.as_of, self.device.max_age);
            let summary = stored::levels(self.record, self.role(query)).ok();
            Ok(summary.map(|summary| Levels { summary, stale }))
        })
    }

    fn role(&self, query: &QueryContext) -> Role {
        query.store.database.names(&self.device.profile).role
    }

    /// sysDescr, or one of the fields in it.
    pub(super) fn description(
        &self,
        context: &Context<'_>,
        part: fn(&str) -> Option<&str>,
    ) -> Result<Option<String>> {
        self.decode(context, |query| {
            query.count_values(1)?;
            let Ok(bytes) = stored::sys_descr(self.record) else { return Ok(None) };
            let text = bytes.and_then(|it| names::readable(None, Value::OctetString(it)));
            Ok(Some(text.as_deref().and_then(part).map(Into::into)))
        })
    }

    fn list<T>(
        &self,
        context: &Context<'_>,
        pick: impl FnOnce(Channels, Freshness) -> Vec<T>,
    ) -> Result<Vec<T>> {
        self.decode(context, |query| {
            let channels =
                stored::channels(self.record, self.role(query), self.as_of, self.device.max_age);
            let list = channels.ok().map(|(channels, age)| pick(channels, age));
            query.count_values(list.as_ref().map_or(0, Vec::len) * weight(context.field()))?;
            Ok(list)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub(super) enum ChannelKind {
    /// A single carrier, in either direction.
    ScQam,
    Ofdm,
    Ofdma,
}

impl ChannelKind {
    pub(super) fn upstream(kind: docsis::ChannelKind) -> Self {
        if kind == docsis::ChannelKind::Ofdm { Self::Ofdma } else { Self::ScQam }
    }
}

#[derive(SimpleObject)]
pub(super) struct Codewords {
    /// Codewords that were repaired, since the counter started.
    corrected: Option<f64>,
    /// Codewords that were lost, since the counter started.
    uncorrectable: Option<f64>,
    /// Codewords repaired a second, since the reading before.
    corrected_rate: Option<f64>,
    /// Codewords lost a second, since the reading before.
    uncorrectable_rate: Option<f64>,
    /// The share of codewords lost since the reading before, from 0 to 1.
    uncorrectable_ratio: Option<f64>,
}

impl From<docsis::Codewords> for Codewords {
    fn from(codewords: docsis::Codewords) -> Self {
        Self {
            corrected: total(codewords.corrected),
            uncorrectable: total(codewords.uncorrectable),
            corrected_rate: codewords.corrected.and_then(|it| it.rate),
            uncorrectable_rate: codewords.uncorrectable.and_then(|it| it.rate),
            uncorrectable_ratio: codewords.uncorrectable_ratio(),
        }
    }
}

fn total(count: Option<docsis::Count>) -> Option<f64> {
    count.map(|it| it.total as f64)
}

/// A channel that a modem receives. What its profile does not read is null.
#[derive(SimpleObject)]
pub(super) struct DownstreamChannel {
    /// The modem's own number for it.
    if_index: u32,
    /// The CMTS's number for it, within a MAC domain.
    channel_id: Option<u32>,
    kind: ChannelKind,
    /// Its centre, in Hz.
    frequency: Option<f64>,
    /// In Hz.
    width: Option<f64>,
    modulation: Option<&'static str>,
    /// In dBmV. For OFDM, the mean over its 6 MHz bands.
    power: Option<f64>,
    /// In dB. For OFDM, the mean RxMER.
    snr: Option<f64>,
    #[graphql(flatten)]
    codewords: Codewords,
    /// When the oldest of the modem's channel tables was read, slow ones aside.
    collected_at: DateTime,
    /// Whether any of those tables is stale.
    stale: bool,
}

impl DownstreamChannel {
    fn new(channel: docsis::Downstream, age: Freshness) -> Self {
        let is_ofdm = channel.kind == docsis::ChannelKind::Ofdm;
        Self {
            if_index: channel.if_index,
            channel_id: channel.channel_id,
            kind: if is_ofdm { ChannelKind::Ofdm } else { ChannelKind::ScQam },
            frequency: channel.frequency_hz,
            width: channel.width_hz,
            modulation: channel.modulation,
            power: channel.power_dbmv,
            snr: channel.snr_db,
            codewords: channel.codewords.into(),
            collected_at: DateTime(age.collected_at),
            stale: age.stale,
        }
    }
}

/// A channel that a modem transmits on. What its profile does not read is null.
#[derive(SimpleObject)]
pub(super) struct UpstreamChannel {
    /// The modem's own number for it.
    if_index: u32,
    /// Matches the `channelId` of a channel in `cmtsView`.
    channel_id: Option<u32>,
    kind: ChannelKind,
    /// Its centre, in Hz.
    frequency: Option<f64>,
    /// In Hz.
    width: Option<f64>,
    /// What the modem transmits, in dBmV. For OFDMA, in each 1.6 MHz. Null while it is not sending.
    power: Option<f64>,
    t3_timeouts: Option<f64>,
    t4_timeouts: Option<f64>,
    /// As for a downstream channel.
    collected_at: DateTime,
    stale: bool,
}

impl UpstreamChannel {
    fn new(channel: docsis::Upstream, age: Freshness) -> Self {
        Self {
            if_index: channel.if_index,
            channel_id: channel.channel_id,
            kind: ChannelKind::upstream(channel.kind),
            frequency: channel.frequency_hz,
            width: channel.width_hz,
            power: channel.power_dbmv,
            t3_timeouts: total(channel.t3_timeouts),
            t4_timeouts: total(channel.t4_timeouts),
            collected_at: DateTime(age.collected_at),
            stale: age.stale,
        }
    }
}

#[derive(Default)]
pub(super) struct Levels {
    summary: Summary,
    stale: bool,
}

/// A modem's figures over all its channels, as `Measure` describes them.
#[Object]
impl Levels {
    async fn lowest_snr(&self) -> Option<f64> {
        self.summary.get(Summarised::LowestSnr)
    }

    async fn lowest_power(&self) -> Option<f64> {
        self.summary.get(Summarised::LowestPower)
    }

    async fn highest_power(&self) -> Option<f64> {
        self.summary.get(Summarised::HighestPower)
    }

    async fn lowest_transmit_power(&self) -> Option<f64> {
        self.summary.get(Summarised::LowestTransmitPower)
    }

    async fn highest_transmit_power(&self) -> Option<f64> {
        self.summary.get(Summarised::HighestTransmitPower)
    }

    async fn lowest_ofdma_power(&self) -> Option<f64> {
        self.summary.get(Summarised::LowestOfdmaPower)
    }

    async fn highest_ofdma_power(&self) -> Option<f64> {
        self.summary.get(Summarised::HighestOfdmaPower)
    }

    async fn uncorrectable_rate(&self) -> Option<f64> {
        self.summary.get(Summarised::UncorrectableRate)
    }

    async fn uncorrectable_ratio(&self) -> Option<f64> {
        self.summary.get(Summarised::UncorrectableRatio)
    }

    /// Whether the values behind them are stale, or were never read. In a sample, as at the time.
    async fn stale(&self) -> bool {
        self.stale
    }

    /// The figures that are past their thresholds.
    async fn past_threshold(&self, context: &Context<'_>) -> Vec<Measure> {
        self.summary.breaches(&QueryContext::of(context).thresholds).map(Measure::from).collect()
    }
}
