//! The levels between which a channel counts as healthy.

use serde::Deserialize;

/// A quantity that is measured on each channel, and has [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ChannelMeasure {
    DownstreamPower,
    DownstreamSnr,
    /// The modem's transmit power on a single-carrier channel.
    UpstreamPower,
    /// The modem's transmit power per 1.6 MHz of an OFDMA channel.
    OfdmaPower,
    /// The upstream power that the CMTS receives.
    ReceivedPower,
    /// The upstream SNR that the CMTS measures.
    UpstreamSnr,
    /// The fraction of codewords that were uncorrectable between two readings.
    UncorrectableRatio,
}

impl ChannelMeasure {
    pub fn unit(self) -> Option<&'static str> {
        match self {
            Self::DownstreamSnr | Self::UpstreamSnr => Some("dB"),
            Self::UncorrectableRatio => None,
            _ => Some("dBmV"),
        }
    }
}

/// A healthy range. Both ends are inclusive, and `None` means that there is no limit at that end.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Limits {
    pub min: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unchecked {
    min: Option<f64>,
    max: Option<f64>,
}

impl TryFrom<Unchecked> for Limits {
    type Error = &'static str;

    fn try_from(Unchecked { min, max }: Unchecked) -> Result<Self, Self::Error> {
        if !min.into_iter().chain(max).all(f64::is_finite) {
            Err("a threshold must be a finite number")
        } else if min.zip(max).is_some_and(|(min, max)| min > max) {
            Err("a threshold's `min` is above its `max`")
        } else {
            Ok(Self { min, max })
        }
    }
}

/// [`Limits`] for each [`ChannelMeasure`]. The defaults are rules of thumb for 256-QAM downstream
/// and 64-QAM upstream.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    downstream_power: Limits,
    downstream_snr: Limits,
    upstream_power: Limits,
    ofdma_power: Limits,
    received_power: Limits,
    upstream_snr: Limits,
    uncorrectable_ratio: Limits,
}

impl Default for Thresholds {
    fn default() -> Self {
        let between = |min, max| Limits { min: Some(min), max: Some(max) };
        let at_least = |min| Limits { min: Some(min), max: None };
        Self {
            downstream_power: between(-10.0, 10.0),
            downstream_snr: at_least(33.0),
            upstream_power: between(35.0, 51.0),
            // The same power density as `upstream_power`: 1.6 MHz carries 6 dB less than a 6.4 MHz
            // channel.
            ofdma_power: between(29.0, 45.0),
            received_power: between(-4.0, 4.0),
            upstream_snr: at_least(27.0),
            uncorrectable_ratio: Limits { min: None, max: Some(1e-4) },
        }
    }
}

impl Thresholds {
    pub fn of(&self, measure: ChannelMeasure) -> Limits {
        match measure {
            ChannelMeasure::DownstreamPower => self.downstream_power,
            ChannelMeasure::DownstreamSnr => self.downstream_snr,
            ChannelMeasure::UpstreamPower => self.upstream_power,
            ChannelMeasure::OfdmaPower => self.ofdma_power,
            ChannelMeasure::ReceivedPower => self.received_power,
            ChannelMeasure::UpstreamSnr => self.upstream_snr,
            ChannelMeasure::UncorrectableRatio => self.uncorrectable_ratio,
        }
    }
}
