//! A modem's channels, in the same form for every version of DOCSIS.

use super::ChannelMeasure;

/// Each list is in order of frequency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Channels {
    pub downstream: Vec<Downstream>,
    pub upstream: Vec<Upstream>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ChannelKind {
    #[default]
    SingleCarrier,
    /// DOCSIS 3.1's OFDM downstream, or its OFDMA upstream.
    Ofdm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Downstream {
    /// The channel's ifIndex on the modem.
    pub if_index: u32,
    /// The id that the CMTS gives the channel. It is unique within a MAC domain.
    pub channel_id: Option<u32>,
    pub kind: ChannelKind,
    /// The centre frequency.
    pub frequency_hz: Option<f64>,
    pub width_hz: Option<f64>,
    pub modulation: Option<&'static str>,
    /// For OFDM, the mean over its 6 MHz bands.
    pub power_dbmv: Option<f64>,
    /// For OFDM, the mean RxMER of its subcarriers.
    pub snr_db: Option<f64>,
    /// For OFDM, the sum over its data profiles.
    pub codewords: Codewords,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Upstream {
    pub if_index: u32,
    pub channel_id: Option<u32>,
    pub kind: ChannelKind,
    pub frequency_hz: Option<f64>,
    pub width_hz: Option<f64>,
    /// The modem's transmit power. For OFDMA, per 1.6 MHz.
    pub power_dbmv: Option<f64>,
    pub t3_timeouts: Option<Count>,
    pub t4_timeouts: Option<Count>,
}

/// What the CMTS receives from a modem on one upstream channel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reception {
    pub power_dbmv: Option<f64>,
    pub snr_db: Option<f64>,
    pub codewords: Codewords,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Codewords {
    pub unerrored: Option<Count>,
    pub corrected: Option<Count>,
    pub uncorrectable: Option<Count>,
}

/// A counter's value, and its increase per second if that is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub total: u64,
    pub rate: Option<f64>,
}

impl Channels {
    /// This measure's value on each channel that has one. It is empty for the measures that only a
    /// CMTS takes.
    pub fn readings(&self, measure: ChannelMeasure) -> impl Iterator<Item = f64> {
        let downstream = self.downstream.iter().filter_map(move |it| it.reading(measure));
        downstream.chain(self.upstream.iter().filter_map(move |it| it.reading(measure)))
    }
}

impl Downstream {
    fn reading(&self, measure: ChannelMeasure) -> Option<f64> {
        match measure {
            ChannelMeasure::DownstreamPower => self.power_dbmv,
            ChannelMeasure::DownstreamSnr => self.snr_db,
            ChannelMeasure::UncorrectableRatio => self.codewords.uncorrectable_ratio(),
            _ => None,
        }
    }
}

impl Upstream {
    fn reading(&self, measure: ChannelMeasure) -> Option<f64> {
        match (measure, self.kind) {
            (ChannelMeasure::UpstreamPower, ChannelKind::SingleCarrier)
            | (ChannelMeasure::OfdmaPower, ChannelKind::Ofdm) => self.power_dbmv,
            _ => None,
        }
    }
}

impl Codewords {
    /// Converts DOCSIS 3.1's counters, which count all codewords instead of the unerrored ones.
    pub fn of_total(
        total: Option<Count>,
        corrected: Option<Count>,
        uncorrectable: Option<Count>,
    ) -> Self {
        let less = |all: Option<Count>, part: Option<Count>| Some(all?.minus(part?));
        Self { unerrored: less(less(total, corrected), uncorrectable), corrected, uncorrectable }
    }

    /// The fraction of codewords that were uncorrectable since the previous reading. Returns `None`
    /// if any of the three rates is unknown, or if no codewords arrived.
    pub fn uncorrectable_ratio(&self) -> Option<f64> {
        let lost = self.uncorrectable?.rate?;
        let all = self.unerrored?.rate? + self.corrected?.rate? + lost;
        (all > 0.0).then(|| lost / all)
    }
}

impl Count {
    /// Adds two counters. The sum has a rate only if both of them do.
    pub fn plus(self, other: Self) -> Self {
        let rate = self.rate.zip(other.rate).map(|(a, b)| a + b);
        Self { total: self.total.saturating_add(other.total), rate }
    }

    /// Subtracts, stopping at zero. A counter that was read a moment after the total can exceed it.
    fn minus(self, other: Self) -> Self {
        let rate = self.rate.zip(other.rate).map(|(a, b)| (a - b).max(0.0));
        Self { total: self.total.saturating_sub(other.total), rate }
    }
}
