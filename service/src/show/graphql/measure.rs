//! What modems are judged by, and against which limits.

use async_graphql::{Enum, SimpleObject};

use crate::docsis::{self, ChannelMeasure, measure::Measure as Summarised};

/// A figure of a whole modem, taken over its channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub(super) enum Measure {
    /// Downstream, in dB.
    LowestSnr,
    /// Downstream, in dBmV.
    LowestPower,
    /// Downstream, in dBmV.
    HighestPower,
    /// On single-carrier upstream channels, in dBmV.
    LowestTransmitPower,
    /// On single-carrier upstream channels, in dBmV.
    HighestTransmitPower,
    /// In dBmV for each 1.6 MHz.
    LowestOfdmaPower,
    /// In dBmV for each 1.6 MHz.
    HighestOfdmaPower,
    /// Downstream codewords lost a second, over all channels. It has no threshold.
    UncorrectableRate,
    /// The share of codewords lost on the worst downstream channel.
    UncorrectableRatio,
    /// Upstream, as the CMTS hears it, in dB.
    CmtsLowestSnr,
    /// Upstream codewords lost a second at the CMTS, over all channels. It has no threshold.
    CmtsUncorrectableRate,
}

impl Measure {
    /// Its place in a modem's own summary, unless it is the CMTS's.
    pub(super) fn summarised(self) -> Option<Summarised> {
        Summarised::ALL.into_iter().find(|&it| Self::from(it) == self)
    }
}

impl From<Summarised> for Measure {
    fn from(measure: Summarised) -> Self {
        match measure {
            Summarised::LowestSnr => Self::LowestSnr,
            Summarised::LowestPower => Self::LowestPower,
            Summarised::HighestPower => Self::HighestPower,
            Summarised::LowestTransmitPower => Self::LowestTransmitPower,
            Summarised::HighestTransmitPower => Self::HighestTransmitPower,
            Summarised::LowestOfdmaPower => Self::LowestOfdmaPower,
            Summarised::HighestOfdmaPower => Self::HighestOfdmaPower,
            Summarised::UncorrectableRate => Self::UncorrectableRate,
            Summarised::UncorrectableRatio => Self::UncorrectableRatio,
        }
    }
}

/// One end of a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::docsis::measure::Extreme")]
pub(super) enum Extreme {
    Lowest,
    Highest,
}

/// The levels between which a channel is healthy.
#[derive(SimpleObject)]
pub(super) struct Thresholds {
    downstream_power: Limits,
    downstream_snr: Limits,
    /// What a modem transmits on a single-carrier channel.
    upstream_power: Limits,
    /// What it transmits in each 1.6 MHz of an OFDMA channel.
    ofdma_power: Limits,
    /// What reaches the CMTS.
    received_power: Limits,
    /// As the CMTS hears it.
    upstream_snr: Limits,
    uncorrectable_ratio: Limits,
}

/// Both ends are healthy, and null is no limit.
#[derive(SimpleObject)]
struct Limits {
    min: Option<f64>,
    max: Option<f64>,
    unit: Option<&'static str>,
}

impl From<&docsis::Thresholds> for Thresholds {
    fn from(thresholds: &docsis::Thresholds) -> Self {
        let of = |measure: ChannelMeasure| {
            let docsis::Limits { min, max } = thresholds.of(measure);
            Limits { min, max, unit: measure.unit() }
        };
        Self {
            downstream_power: of(ChannelMeasure::DownstreamPower),
            downstream_snr: of(ChannelMeasure::DownstreamSnr),
            upstream_power: of(ChannelMeasure::UpstreamPower),
            ofdma_power: of(ChannelMeasure::OfdmaPower),
            received_power: of(ChannelMeasure::ReceivedPower),
            upstream_snr: of(ChannelMeasure::UpstreamSnr),
            uncorrectable_ratio: of(ChannelMeasure::UncorrectableRatio),
        }
    }
}
