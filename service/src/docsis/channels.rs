//! A modem's channels, in one shape for every generation of DOCSIS.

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
    /// The modem's own number for its receiver.
    pub if_index: u32,
    /// The CMTS's number for the channel, within a MAC domain.
    pub channel_id: Option<u32>,
    pub kind: ChannelKind,
    /// The centre.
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
    /// What the modem transmits; for OFDMA, in each 1.6 MHz.
    pub power_dbmv: Option<f64>,
    pub t3_timeouts: Option<Count>,
    pub t4_timeouts: Option<Count>,
}

/// How the CMTS hears a modem on one upstream channel.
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

/// A counter, and its growth a second where that is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub total: u64,
    pub rate: Option<f64>,
}

impl Channels {
    /// One number for each channel that has this measure. Those of the CMTS are not among them.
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
    /// From DOCSIS 3.1's counters, which give the total in place of the unerrored.
    pub fn of_total(
        total: Option<Count>,
        corrected: Option<Count>,
        uncorrectable: Option<Count>,
    ) -> Self {
        let less = |all: Option<Count>, part: Option<Count>| Some(all?.minus(part?));
        Self { unerrored: less(less(total, corrected), uncorrectable), corrected, uncorrectable }
    }

    /// The share that was lost since the reading before. It needs all three rates, and some traffic.
    pub fn uncorrectable_ratio(&self) -> Option<f64> {
        let lost = self.uncorrectable?.rate?;
        let all = self.unerrored?.rate? + self.corrected?.rate? + lost;
        (all > 0.0).then(|| lost / all)
    }
}

impl Count {
    /// The sum has a rate only if both parts have.
    pub fn plus(self, other: Self) -> Self {
        let rate = self.rate.zip(other.rate).map(|(a, b)| a + b);
        Self { total: self.total.saturating_add(other.total), rate }
    }

    /// Never negative, though a part that was read a moment later can exceed the whole.
    fn minus(self, other: Self) -> Self {
        let rate = self.rate.zip(other.rate).map(|(a, b)| (a - b).max(0.0));
        Self { total: self.total.saturating_sub(other.total), rate }
    }
}
