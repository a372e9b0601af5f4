//! What a CMTS measures of a modem's upstream signal.

use cablewatch::OidBuf;

use super::{
    ChannelMeasure, Codewords, Count, Reception, Thresholds,
    measure::{Extreme, Measure},
};
use crate::profile::Catalogue;

/// One number for a whole modem, computed from what its CMTS receives on each upstream channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CmtsMeasure {
    LowestSnr,
    /// Uncorrectable upstream codewords per second, summed over the channels.
    UncorrectableRate,
}

impl CmtsMeasure {
    /// Computes the measure. Returns `None` if no channel has the value that it needs.
    pub fn of<'a>(self, channels: impl Iterator<Item = &'a Reception>) -> Option<f64> {
        match self {
            Self::LowestSnr => Extreme::Lowest.of(channels.filter_map(|it| it.snr_db)),
            Self::UncorrectableRate => channels
                .filter_map(|it| it.codewords.uncorrectable?.rate)
                .reduce(|sum, rate| sum + rate),
        }
    }

    /// Whether low or high values are the bad ones.
    pub fn worst(self) -> Extreme {
        match self {
            Self::LowestSnr => Extreme::Lowest,
            Self::UncorrectableRate => Extreme::Highest,
        }
    }

    pub fn unit(self) -> Option<&'static str> {
        match self {
            Self::LowestSnr => ChannelMeasure::UpstreamSnr.unit(),
            Self::UncorrectableRate => Measure::UncorrectableRate.unit(),
        }
    }

    /// The worst value that is still healthy, if the measure has a threshold.
    pub fn limit(self, thresholds: &Thresholds) -> Option<f64> {
        match self {
            Self::LowestSnr => thresholds.of(ChannelMeasure::UpstreamSnr).min,
            Self::UncorrectableRate => None,
        }
    }
}

/// A MIB column that a CMTS fills for each upstream channel of each modem. Discovery stores these
/// values, so they are not in the modem's own record.
#[derive(Clone, Copy, Debug)]
pub enum CmtsObject {
    Level(&'static str, fn(&Reception) -> Option<f64>),
    Codewords(fn(&Codewords) -> Option<Count>),
}

/// Each object's name in DOCS-IF3-MIB and in DOCS-IF-MIB. Both names select the same stored value,
/// whichever of the two tables the CMTS implements.
#[rustfmt::skip]
const CMTS_OBJECTS: [([&str; 2], CmtsObject); 5] = [
    (["docsIf3CmtsCmUsStatusRxPower", "docsIfCmtsCmStatusRxPower"], CmtsObject::Level("dBmV", |it| it.power_dbmv)),
    (["docsIf3CmtsCmUsStatusSignalNoise", "docsIfCmtsCmStatusSignalNoise"], CmtsObject::Level("dB", |it| it.snr_db)),
    (["docsIf3CmtsCmUsStatusUnerroreds", "docsIfCmtsCmStatusExtUnerroreds"], CmtsObject::Codewords(|it| it.unerrored)),
    (["docsIf3CmtsCmUsStatusCorrecteds", "docsIfCmtsCmStatusExtCorrecteds"], CmtsObject::Codewords(|it| it.corrected)),
    (["docsIf3CmtsCmUsStatusUncorrectables", "docsIfCmtsCmStatusExtUncorrectables"], CmtsObject::Codewords(|it| it.uncorrectable)),
];

impl CmtsObject {
    /// Returns the object with this OID, or `None` if it is not one that discovery stores.
    pub fn at(oid: &OidBuf) -> Option<Self> {
        let is_it = |name: &&str| {
            Catalogue::built_in().by_name(name).is_some_and(|it| it.object.oid == *oid)
        };
        CMTS_OBJECTS.iter().find(|(names, _)| names.iter().any(is_it)).map(|&(_, object)| object)
    }

    pub fn is_counter(self) -> bool {
        matches!(self, Self::Codewords(_))
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Level(unit, _) => unit,
            Self::Codewords(_) => "codewords",
        }
    }

    /// The object's value on one channel. With `wants_rate`, a counter's increase per second.
    pub fn value(self, reception: &Reception, wants_rate: bool) -> Option<f64> {
        match self {
            Self::Level(_, level) => level(reception),
            Self::Codewords(count) if wants_rate => count(&reception.codewords)?.rate,
            Self::Codewords(count) => Some(count(&reception.codewords)?.total as f64),
        }
    }
}
