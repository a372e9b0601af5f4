//! The resolvers and types for a modem's channels, levels and description. `crate::docsis` computes
//! the values.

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
    profile::{Role, names},
};

impl RecordView<'_> {
    pub(super) fn downstream(
        &self,
        context: &Context<'_>,
        if_index: Option<u32>,
    ) -> Result<Vec<DownstreamChannel>> {
        self.list(context, |channels, age| {
            let channels = channels.downstream.iter().copied();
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
            let channels = channels.upstream.iter().copied();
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

    /// Resolves sysDescr, or the field of it that `part` picks out.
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
        pick: impl FnOnce(&Channels, Freshness) -> Vec<T>,
    ) -> Result<Vec<T>> {
        self.decode(context, |query| {
            let channels = self.channels.get_or_init(|| {
                stored::channels(self.record, self.role(query), self.as_of, self.device.max_age)
                    .ok()
            });
            let list = channels.as_ref().map(|(channels, age)| pick(channels, *age));
            query.count_values(list.as_ref().map_or(0, Vec::len) * weight(context.field()))?;
            Ok(list)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub(super) enum ChannelKind {
    /// Single-carrier QAM, downstream or upstream.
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
    /// Corrected codewords, since the counter started.
    corrected: Option<f64>,
    /// Uncorrectable codewords, since the counter started.
    uncorrectable: Option<f64>,
    /// Corrected codewords per second, since the previous reading.
    corrected_rate: Option<f64>,
    /// Uncorrectable codewords per second, since the previous reading.
    uncorrectable_rate: Option<f64>,
    /// The fraction of codewords that were uncorrectable since the previous reading, from 0 to 1.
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

/// A channel that a modem receives. A field is null if the modem's profile does not read it.
#[derive(SimpleObject)]
pub(super) struct DownstreamChannel {
    /// The channel's ifIndex on the modem.
    if_index: u32,
    /// The id that the CMTS gives the channel. It is unique within a MAC domain.
    channel_id: Option<u32>,
    kind: ChannelKind,
    /// The centre frequency, in Hz.
    frequency: Option<f64>,
    /// In Hz.
    width: Option<f64>,
    modulation: Option<&'static str>,
    /// The received power, in dBmV. For OFDM, the mean over the channel's 6 MHz bands.
    power: Option<f64>,
    /// The signal-to-noise ratio, in dB. For OFDM, the mean RxMER.
    snr: Option<f64>,
    #[graphql(flatten)]
    codewords: Codewords,
    /// When the oldest of the modem's channel tables was read, not counting tables that have their
    /// own, longer period.
    collected_at: DateTime,
    /// Whether any of the modem's channel tables is stale.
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

/// A channel that a modem transmits on. A field is null if the modem's profile does not read it.
#[derive(SimpleObject)]
pub(super) struct UpstreamChannel {
    /// The channel's ifIndex on the modem.
    if_index: u32,
    /// Matches the `channelId` of a channel in `cmtsView`.
    channel_id: Option<u32>,
    kind: ChannelKind,
    /// The centre frequency, in Hz.
    frequency: Option<f64>,
    /// In Hz.
    width: Option<f64>,
    /// The transmit power, in dBmV. For OFDMA, per 1.6 MHz. Null while the modem is not
    /// transmitting on this channel.
    power: Option<f64>,
    t3_timeouts: Option<f64>,
    t4_timeouts: Option<f64>,
    /// When the oldest of the modem's channel tables was read, not counting tables that have their
    /// own, longer period.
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

/// A modem's worst levels over all its channels. `Measure` describes each of them.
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

    /// Whether the values behind these levels are stale or were never read. In a history sample,
    /// whether they were stale at the time of the sample.
    async fn stale(&self) -> bool {
        self.stale
    }

    /// The measures that are past their thresholds.
    async fn past_threshold(&self, context: &Context<'_>) -> Vec<Measure> {
        self.summary.breaches(&QueryContext::of(context).thresholds).map(Measure::from).collect()
    }
}
