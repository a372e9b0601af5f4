//! The measures by which modems are ranked and compared with thresholds.

use std::cmp::Ordering;

use super::thresholds::{ChannelMeasure, Thresholds};

/// One number for a whole modem, computed over its channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    LowestSnr,
    LowestPower,
    HighestPower,
    LowestTransmitPower,
    HighestTransmitPower,
    LowestOfdmaPower,
    HighestOfdmaPower,
    /// Uncorrectable downstream codewords per second, summed over the channels.
    UncorrectableRate,
    /// The fraction of codewords that were uncorrectable, on the worst downstream channel.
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

    /// Whether low or high values are the bad ones.
    pub const fn worst(self) -> Extreme {
        match self {
            Self::LowestSnr
            | Self::LowestPower
            | Self::LowestTransmitPower
            | Self::LowestOfdmaPower => Extreme::Lowest,
            _ => Extreme::Highest,
        }
    }

    /// The per-channel measure of which this is the minimum or maximum. `None` if this is a sum.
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

    /// The worst value that is still healthy, if the measure has a threshold.
    pub fn limit(self, thresholds: &Thresholds) -> Option<f64> {
        let limits = thresholds.of(self.of_channel()?);
        match self.worst() {
            Extreme::Lowest => limits.min,
            Extreme::Highest => limits.max,
        }
    }

    /// The database column that stores this measure for each device.
    pub const fn column(self) -> &'static str {
        Self::COLUMNS[self as usize]
    }
}

/// The low or the high end of a range of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Lowest,
    Highest,
}

impl Extreme {
    /// Whether `value` is lower than `other` for `Lowest`, or higher for `Highest`.
    pub fn is_beyond(self, value: f64, other: f64) -> bool {
        self.order(value, other).is_lt()
    }

    /// The lowest or the highest of `values`.
    pub fn of(self, values: impl IntoIterator<Item = f64>) -> Option<f64> {
        values.into_iter().min_by(|&a, &b| self.order(a, b))
    }

    /// Compares two values so that the more extreme one sorts first.
    pub fn order(self, a: f64, b: f64) -> Ordering {
        // Adding zero turns -0 into 0. SQL treats the two as equal, and this order must match
        // SQL's.
        let ascending = (a + 0.0).total_cmp(&(b + 0.0));
        match self {
            Self::Lowest => ascending,
            Self::Highest => ascending.reverse(),
        }
    }
}
