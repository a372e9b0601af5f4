//! What modems are ranked by.

use std::cmp::Ordering;

use super::thresholds::{ChannelMeasure, Thresholds};

/// A figure of a whole modem, taken over its channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    LowestSnr,
    LowestPower,
    HighestPower,
    LowestTransmitPower,
    HighestTransmitPower,
    LowestOfdmaPower,
    HighestOfdmaPower,
    /// Uncorrectable downstream codewords a second, summed over the channels.
    UncorrectableRate,
    /// The worst channel's share of uncorrectable codewords.
    UncorrectableRatio,
}

impl Measure {
    pub const ALL: [Self; 9] = [
        Self::LowestSnr,
        Self::LowestPower,
        Self::HighestPower,
        Self::LowestTransmitPower,
        Self::HighestTransmitPower,
        Self::LowestOfdmaPower,
        Self::HighestOfdmaPower,
        Self::UncorrectableRate,
        Self::UncorrectableRatio,
    ];

    /// The database column of each measure, in the order of [`Self::ALL`].
    pub(super) const COLUMNS: [&str; Self::ALL.len()] = [
        "min_snr",
        "min_power",
        "max_power",
        "min_tx_power",
        "max_tx_power",
        "min_ofdma_power",
        "max_ofdma_power",
        "uncorrectable_rate",
        "uncorrectable_ratio",
    ];

    /// The end of the scale that is bad.
    pub const fn worst(self) -> Extreme {
        match self {
            Self::LowestSnr
            | Self::LowestPower
            | Self::LowestTransmitPower
            | Self::LowestOfdmaPower => Extreme::Lowest,
            _ => Extreme::Highest,
        }
    }

    /// The figure of a channel that this is the extreme of. A sum has none.
    pub const fn of_channel(self) -> Option<ChannelMeasure> {
        Some(match self {
            Self::LowestSnr => ChannelMeasure::DownstreamSnr,
            Self::LowestPower | Self::HighestPower => ChannelMeasure::DownstreamPower,
            Self::LowestTransmitPower | Self::HighestTransmitPower => ChannelMeasure::UpstreamPower,
            Self::LowestOfdmaPower | Self::HighestOfdmaPower => ChannelMeasure::OfdmaPower,
            Self::UncorrectableRatio => ChannelMeasure::UncorrectableRatio,
            Self::UncorrectableRate => return None,
        })
    }

    pub fn unit(self) -> Option<&'static str> {
        self.of_channel().map_or(Some("codewords/s"), ChannelMeasure::unit)
    }

    /// The worst value that is still in order.
    pub fn limit(self, thresholds: &Thresholds) -> Option<f64> {
        let limits = thresholds.of(self.of_channel()?);
        match self.worst() {
            Extreme::Lowest => limits.min,
            Extreme::Highest => limits.max,
        }
    }

    /// The column of the state row that holds it.
    pub const fn column(self) -> &'static str {
        Self::COLUMNS[self as usize]
    }
}

/// One end of a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Lowest,
    Highest,
}

impl Extreme {
    /// Whether `value` is nearer to this end than `other` is.
    pub fn is_beyond(self, value: f64, other: f64) -> bool {
        self.order(value, other).is_lt()
    }

    /// The one nearest to this end.
    pub fn of(self, values: impl IntoIterator<Item = f64>) -> Option<f64> {
        values.into_iter().min_by(|&a, &b| self.order(a, b))
    }

    /// Sorts this end first.
    pub fn order(self, a: f64, b: f64) -> Ordering {
        // Adding zero turns -0 into 0, which SQL takes for equal.
        let ascending = (a + 0.0).total_cmp(&(b + 0.0));
        match self {
            Self::Lowest => ascending,
            Self::Highest => ascending.reverse(),
        }
    }
}
