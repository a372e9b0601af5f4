//! The columns of DOCS-IF-MIB, DOCS-IF3-MIB and DOCS-IF31-MIB that describe channels, and the field
//! of an [`Interface`] that each one sets.

use std::sync::LazyLock;

use cablewatch::Value;

use self::InterfaceKind::{Down, Mac, Ofdm, Ofdma, Up};
use super::{Codewords, Count};
use crate::profile::{Catalogue, Object};

/// The row of docsIf31CmDsOfdmChannelPowerTable that measures the PHY Link Channel (PLC). It
/// overlaps the other bands, so it is left out of their mean.
const PLC_BAND: u32 = 0;
/// The row of docsIf31CmDsOfdmProfileStatsTable for Next Codeword Pointers (NCP). They carry no
/// data, so they are left out of the codeword counts.
const NCP_PROFILE: u32 = 255;
/// A DOCSIS 3.1 modem's greatest total transmit power. A true reading for 1.6 MHz is always lower.
const MAX_POWER_DBMV: f64 = 65.0;

/// The columns of [`SETTERS`], sorted by OID for binary search.
pub(super) static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let column = |&(kind, name, set): &(InterfaceKind, &str, Setter)| {
        let entry = Catalogue::built_in().by_name(name).expect("a built-in object");
        let level = LEVELS.iter().find(|(columns, _)| columns.contains(&name)).map(|it| it.1);
        let affects_summary = level.is_some() || kind != Down && !DETAILS.contains(&name);
        Column { kind, object: &entry.object, set, level, affects_summary }
    };
    let mut columns: Vec<_> = SETTERS.iter().map(column).collect();
    columns.sort_by_key(|column| &column.object.oid);
    columns
});

#[derive(Debug)]
pub(super) struct Column {
    pub kind: InterfaceKind,
    pub object: &'static Object,
    pub set: Setter,
    pub level: Option<Level>,
    pub affects_summary: bool,
}

/// A value of a single-carrier downstream channel that a modem's summary depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Frequency,
    Power,
    Snr,
    Mer,
    Unerrored,
    Corrected,
    Uncorrectable,
}

/// Upstream columns that say nothing about a level, and whose rows other columns list too.
const DETAILS: [&str; 3] =
    ["docsIfUpChannelWidth", "docsIf3CmStatusUsT3Timeouts", "docsIf3CmStatusUsT4Timeouts"];

const LEVELS: [(&[&str], Level); 7] = [
    (&["docsIfDownChannelFrequency"], Level::Frequency),
    (&["docsIfDownChannelPower"], Level::Power),
    (&["docsIfSigQSignalNoise"], Level::Snr),
    (&["docsIf3SignalQualityExtRxMER"], Level::Mer),
    (&["docsIfSigQUnerroreds", "docsIfSigQExtUnerroreds"], Level::Unerrored),
    (&["docsIfSigQCorrecteds", "docsIfSigQExtCorrecteds"], Level::Corrected),
    (&["docsIfSigQUncorrectables", "docsIfSigQExtUncorrectables"], Level::Uncorrectable),
];

/// The kind of interface that a column's rows describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InterfaceKind {
    Down,
    Ofdm,
    Up,
    Ofdma,
    /// The MAC interface. Before DOCSIS 3.0 a modem has one upstream channel, and reports its power
    /// and timeouts here.
    Mac,
}

/// The values collected so far for one ifIndex, from all the tables that describe it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Interface {
    pub if_index: u32,
    pub id: Option<f64>,
    pub frequency: Option<f64>,
    pub width: Option<f64>,
    pub modulation: Option<&'static str>,
    pub power: Option<f64>,
    pub snr: Option<f64>,
    pub codewords: Codewords,
    pub t3: Option<Count>,
    pub t4: Option<Count>,
    pub subcarrier_zero: Option<f64>,
    pub first_subcarrier: Option<f64>,
    pub last_subcarrier: Option<f64>,
    pub spacing_khz: Option<f64>,
    /// The sum of the bands' powers, and how many there are.
    pub bands: (f64, u32),
    pub total_codewords: Option<Count>,
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub object: &'static Object,
    pub value: Value<'a>,
    pub rate: Option<f64>,
    /// The second arc of the row's index, if any: the number of an OFDM band or of an OFDM profile.
    pub second_index: Option<u32>,
}

type Setter = fn(&mut Interface, Cell<'_>);

#[rustfmt::skip]
const SETTERS: &[(InterfaceKind, &str, Setter)] = &[
    (Down, "docsIfDownChannelId", |it, cell| it.id = cell.number()),
    (Down, "docsIfDownChannelFrequency", |it, cell| it.frequency = cell.number()),
    (Down, "docsIfDownChannelWidth", |it, cell| it.width = cell.number()),
    (Down, "docsIfDownChannelModulation", |it, cell| it.modulation = cell.object.label(cell.value)),
    (Down, "docsIfDownChannelPower", |it, cell| it.power = cell.number()),
    (Down, "docsIfSigQSignalNoise", |it, cell| it.snr = cell.number().or(it.snr)),
    (Down, "docsIf3SignalQualityExtRxMER", |it, cell| it.snr = it.snr.or(cell.number())),
    (Down, "docsIfSigQUnerroreds", |it, cell| cell.count_in(&mut it.codewords.unerrored)),
    (Down, "docsIfSigQCorrecteds", |it, cell| cell.count_in(&mut it.codewords.corrected)),
    (Down, "docsIfSigQUncorrectables", |it, cell| cell.count_in(&mut it.codewords.uncorrectable)),
    (Down, "docsIfSigQExtUnerroreds", |it, cell| cell.count_in(&mut it.codewords.unerrored)),
    (Down, "docsIfSigQExtCorrecteds", |it, cell| cell.count_in(&mut it.codewords.corrected)),
    (Down, "docsIfSigQExtUncorrectables", |it, cell| cell.count_in(&mut it.codewords.uncorrectable)),

    (Up, "docsIfUpChannelId", |it, cell| it.id = cell.number()),
    (Up, "docsIfUpChannelFrequency", |it, cell| it.frequency = cell.number()),
    (Up, "docsIfUpChannelWidth", |it, cell| it.width = cell.number()),
    (Up, "docsIf3CmStatusUsTxPower", |it, cell| it.power = cell.number()),
    (Up, "docsIf3CmStatusUsT3Timeouts", |it, cell| it.t3 = cell.count()),
    (Up, "docsIf3CmStatusUsT4Timeouts", |it, cell| it.t4 = cell.count()),

    (Mac, "docsIfCmStatusTxPower", |it, cell| it.power = cell.number()),
    (Mac, "docsIfCmStatusT3Timeouts", |it, cell| it.t3 = cell.count()),
    (Mac, "docsIfCmStatusT4Timeouts", |it, cell| it.t4 = cell.count()),

    (Ofdm, "docsIf31CmDsOfdmChanChannelId", |it, cell| it.id = cell.number()),
    (Ofdm, "docsIf31CmDsOfdmChanSubcarrierZeroFreq", |it, cell| it.subcarrier_zero = cell.number()),
    (Ofdm, "docsIf31CmDsOfdmChanFirstActiveSubcarrierNum", |it, cell| it.first_subcarrier = cell.number()),
    (Ofdm, "docsIf31CmDsOfdmChanLastActiveSubcarrierNum", |it, cell| it.last_subcarrier = cell.number()),
    (Ofdm, "docsIf31CmDsOfdmChanSubcarrierSpacing", |it, cell| it.spacing_khz = cell.number()),
    (Ofdm, "docsIf31CmDsOfdmChannelPowerRxPower", Interface::add_band),
    (Ofdm, "docsPnmCmDsOfdmRxMerMean", |it, cell| it.snr = cell.number()),
    (Ofdm, "docsIf31CmDsOfdmProfileStatsTotalCodewords", |it, cell| cell.add_to(&mut it.total_codewords)),
    (Ofdm, "docsIf31CmDsOfdmProfileStatsCorrectedCodewords", |it, cell| cell.add_to(&mut it.codewords.corrected)),
    (Ofdm, "docsIf31CmDsOfdmProfileStatsUncorrectableCodewords", |it, cell| cell.add_to(&mut it.codewords.uncorrectable)),

    (Ofdma, "docsIf31CmUsOfdmaChanChannelId", |it, cell| it.id = cell.number()),
    (Ofdma, "docsIf31CmUsOfdmaChanSubcarrierZeroFreq", |it, cell| it.subcarrier_zero = cell.number()),
    (Ofdma, "docsIf31CmUsOfdmaChanFirstActiveSubcarrierNum", |it, cell| it.first_subcarrier = cell.number()),
    (Ofdma, "docsIf31CmUsOfdmaChanLastActiveSubcarrierNum", |it, cell| it.last_subcarrier = cell.number()),
    (Ofdma, "docsIf31CmUsOfdmaChanSubcarrierSpacing", |it, cell| it.spacing_khz = cell.number()),
    (Ofdma, "docsIf31CmUsOfdmaChanTxPower", |it, cell| it.power = cell.ofdma_power()),
    (Ofdma, "docsIf31CmStatusOfdmaUsT3Timeouts", |it, cell| it.t3 = cell.count()),
    (Ofdma, "docsIf31CmStatusOfdmaUsT4Timeouts", |it, cell| it.t4 = cell.count()),
];

impl Interface {
    fn add_band(&mut self, cell: Cell<'_>) {
        if let Some(power) = cell.number().filter(|_| cell.second_index != Some(PLC_BAND)) {
            self.bands = (self.bands.0 + power, self.bands.1 + 1);
        }
    }
}

impl Cell<'_> {
    #[inline]
    pub fn number(self) -> Option<f64> {
        self.object.number(self.value)
    }

    #[inline]
    fn count(self) -> Option<Count> {
        Some(Count { total: self.value.as_integer()?.try_into().ok()?, rate: self.rate })
    }

    /// Stores this counter in `slot`. If the modem reports both a 32-bit and a 64-bit version, the
    /// 64-bit one is used.
    #[inline]
    pub fn count_in(self, slot: &mut Option<Count>) {
        if slot.is_none() || matches!(self.value, Value::Counter64(_)) {
            *slot = self.count();
        }
    }

    fn add_to(self, sum: &mut Option<Count>) {
        if let Some(count) = self.count().filter(|_| self.second_index != Some(NCP_PROFILE)) {
            *sum = Some(sum.map_or(count, |sum| sum.plus(count)));
        }
    }

    /// Reads an OFDMA transmit power in dBmV. The 2016 MIB defined it as an INTEGER in tenths, and
    /// later versions as an Unsigned32 in quarters. Agents get the type wrong, so the magnitude
    /// decides: a value that is impossibly high as quarters is read as tenths.
    fn ofdma_power(self) -> Option<f64> {
        let power = self.number()?;
        Some(if power > MAX_POWER_DBMV { self.value.as_integer()? as f64 / 10.0 } else { power })
    }
}
