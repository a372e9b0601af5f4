//! The schema's types for modem measures and their thresholds.

use async_graphql::{Enum, SimpleObject};

use crate::{
    docsis::{self, ChannelMeasure, CmtsMeasure, measure::Measure as Summarised},
    store::plant::SampledMeasure,
};

/// One number for a whole modem, computed over its channels.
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
    /// Uncorrectable downstream codewords per second, summed over all channels. It has no
    /// threshold.
    UncorrectableRate,
    /// The fraction of codewords that were uncorrectable, on the worst downstream channel.
    UncorrectableRatio,
    /// The lowest upstream SNR that the CMTS measures, in dB.
    CmtsLowestSnr,
    /// Uncorrectable upstream codewords per second at the CMTS, summed over all channels. It has no
    /// threshold.
    CmtsUncorrectableRate,
}

impl Measure {
    /// The same measure in a modem's stored summary, or `None` if it is one that the CMTS measures.
    pub(super) fn summarised(self) -> Option<Summarised> {
        Summarised::ALL.into_iter().find(|&it| Self::from(it) == self)
    }

    pub(super) fn sampled(self) -> SampledMeasure {
        match self.summarised() {
            Some(measure) => SampledMeasure::Modem(measure),
            None if self == Self::CmtsLowestSnr => SampledMeasure::Cmts(CmtsMeasure::LowestSnr),
            None => SampledMeasure::Cmts(CmtsMeasure::UncorrectableRate),
        }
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

/// Whether low or high values are meant.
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
    /// A modem's transmit power on a single-carrier channel.
    upstream_power: Limits,
    /// A modem's transmit power per 1.6 MHz of an OFDMA channel.
    ofdma_power: Limits,
    /// The upstream power that the CMTS receives.
    received_power: Limits,
    /// The upstream SNR that the CMTS measures.
    upstream_snr: Limits,
    uncorrectable_ratio: Limits,
}

/// A healthy range. Both ends are inclusive, and null means that there is no limit at that end.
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
