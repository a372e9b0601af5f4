//! The columns of DOCS-IF-MIB, DOCS-IF3-MIB and DOCS-IF31-MIB that tell of channels, and what each adds.

use std::sync::LazyLock;

use cablewatch::Value;

use super::{Codewords, Count};
use crate::profile::{Catalogue, Object};

/// The band of docsIf31CmDsOfdmChannelPowerTable that measures the PLC, and overlaps the others.
const PLC_BAND: u32 = 0;
/// The profile of docsIf31CmDsOfdmProfileStatsTable that carries pointers, and no data.
const NCP_PROFILE: u32 = 255;
/// All that a DOCSIS 3.1 modem can transmit, so more than it can put in 1.6 MHz.
const MOST_POWER_DBMV: f64 = 65.0;

/// In OID order.
pub(super) static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let column = |&(part, name, keep): &(Part, &str, Keep)| {
        let entry = Catalogue::built_in().by_name(name).expect("a built-in object");
        Column { part, object: &entry.object, keep }
    };
    let mut columns: Vec<_> = SOURCES.iter().map(column).collect();
    columns.sort_by_key(|column| &column.object.oid);
    columns
});

pub(super) struct Column {
    pub part: Part,
    pub object: &'static Object,
    pub keep: Keep,
}

/// The kind of interface that a column's rows describe.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Down,
    Ofdm,
    Up,
    Ofdma,
    /// Before DOCSIS 3.0, the one upstream's power and timeouts belong to the MAC interface.
    Mac,
}

/// What is known so far about one interface.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Draft {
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
    /// The second part of the index: a band or a profile.
    pub within: Option<u32>,
}

type Keep = fn(&mut Draft, Cell<'_>);

#[rustfmt::skip]
const SOURCES: &[(Part, &str, Keep)] = &[
    (Part::Down, "docsIfDownChannelId", |it, cell| it.id = cell.number()),
    (Part::Down, "docsIfDownChannelFrequency", |it, cell| it.frequency = cell.number()),
    (Part::Down, "docsIfDownChannelWidth", |it, cell| it.width = cell.number()),
    (Part::Down, "docsIfDownChannelModulation", |it, cell| it.modulation = cell.object.label(cell.value)),
    (Part::Down, "docsIfDownChannelPower", |it, cell| it.power = cell.number()),
    (Part::Down, "docsIfSigQSignalNoise", |it, cell| it.snr = cell.number().or(it.snr)),
    (Part::Down, "docsIf3SignalQualityExtRxMER", |it, cell| it.snr = it.snr.or(cell.number())),
    (Part::Down, "docsIfSigQUnerroreds", |it, cell| cell.count_in(&mut it.codewords.unerrored)),
    (Part::Down, "docsIfSigQCorrecteds", |it, cell| cell.count_in(&mut it.codewords.corrected)),
    (Part::Down, "docsIfSigQUncorrectables", |it, cell| cell.count_in(&mut it.codewords.uncorrectable)),
    (Part::Down, "docsIfSigQExtUnerroreds", |it, cell| cell.count_in(&mut it.codewords.unerrored)),
    (Part::Down, "docsIfSigQExtCorrecteds", |it, cell| cell.count_in(&mut it.codewords.corrected)),
    (Part::Down, "docsIfSigQExtUncorrectables", |it, cell| cell.count_in(&mut it.codewords.uncorrectable)),

    (Part::Up, "docsIfUpChannelId", |it, cell| it.id = cell.number()),
    (Part::Up, "docsIfUpChannelFrequency", |it, cell| it.frequency = cell.number()),
    (Part::Up, "docsIfUpChannelWidth", |it, cell| it.width = cell.number()),
    (Part::Up, "docsIf3CmStatusUsTxPower", |it, cell| it.power = cell.number()),
    (Part::Up, "docsIf3CmStatusUsT3Timeouts", |it, cell| it.t3 = cell.count()),
    (Part::Up, "docsIf3CmStatusUsT4Timeouts", |it, cell| it.t4 = cell.count()),

    (Part::Mac, "docsIfCmStatusTxPower", |it, cell| it.power = cell.number()),
    (Part::Mac, "docsIfCmStatusT3Timeouts", |it, cell| it.t3 = cell.count()),
    (Part::Mac, "docsIfCmStatusT4Timeouts", |it, cell| it.t4 = cell.count()),

    (Part::Ofdm, "docsIf31CmDsOfdmChanChannelId", |it, cell| it.id = cell.number()),
    (Part::Ofdm, "docsIf31CmDsOfdmChanSubcarrierZeroFreq", |it, cell| it.subcarrier_zero = cell.number()),
    (Part::Ofdm, "docsIf31CmDsOfdmChanFirstActiveSubcarrierNum", |it, cell| it.first_subcarrier = cell.number()),
    (Part::Ofdm, "docsIf31CmDsOfdmChanLastActiveSubcarrierNum", |it, cell| it.last_subcarrier = cell.number()),
    (Part::Ofdm, "docsIf31CmDsOfdmChanSubcarrierSpacing", |it, cell| it.spacing_khz = cell.number()),
    (Part::Ofdm, "docsIf31CmDsOfdmChannelPowerRxPower", Draft::add_band),
    (Part::Ofdm, "docsPnmCmDsOfdmRxMerMean", |it, cell| it.snr = cell.number()),
    (Part::Ofdm, "docsIf31CmDsOfdmProfileStatsTotalCodewords", |it, cell| cell.add_to(&mut it.total_codewords)),
    (Part::Ofdm, "docsIf31CmDsOfdmProfileStatsCorrectedCodewords", |it, cell| cell.add_to(&mut it.codewords.corrected)),
    (Part::Ofdm, "docsIf31CmDsOfdmProfileStatsUncorrectableCodewords", |it, cell| cell.add_to(&mut it.codewords.uncorrectable)),

    (Part::Ofdma, "docsIf31CmUsOfdmaChanChannelId", |it, cell| it.id = cell.number()),
    (Part::Ofdma, "docsIf31CmUsOfdmaChanSubcarrierZeroFreq", |it, cell| it.subcarrier_zero = cell.number()),
    (Part::Ofdma, "docsIf31CmUsOfdmaChanFirstActiveSubcarrierNum", |it, cell| it.first_subcarrier = cell.number()),
    (Part::Ofdma, "docsIf31CmUsOfdmaChanLastActiveSubcarrierNum", |it, cell| it.last_subcarrier = cell.number()),
    (Part::Ofdma, "docsIf31CmUsOfdmaChanSubcarrierSpacing", |it, cell| it.spacing_khz = cell.number()),
    (Part::Ofdma, "docsIf31CmUsOfdmaChanTxPower", |it, cell| it.power = cell.ofdma_power()),
    (Part::Ofdma, "docsIf31CmStatusOfdmaUsT3Timeouts", |it, cell| it.t3 = cell.count()),
    (Part::Ofdma, "docsIf31CmStatusOfdmaUsT4Timeouts", |it, cell| it.t4 = cell.count()),
];

impl Draft {
    fn add_band(&mut self, cell: Cell<'_>) {
        if let Some(power) = cell.number().filter(|_| cell.within != Some(PLC_BAND)) {
            self.bands = (self.bands.0 + power, self.bands.1 + 1);
        }
    }
}

impl Cell<'_> {
    fn number(self) -> Option<f64> {
        self.object.number(self.value)
    }

    fn count(self) -> Option<Count> {
        Some(Count { total: self.value.as_integer()?.try_into().ok()?, rate: self.rate })
    }

    /// A 64-bit counter wins over the 32-bit one beside it.
    fn count_in(self, slot: &mut Option<Count>) {
        if slot.is_none() || matches!(self.value, Value::Counter64(_)) {
            *slot = self.count();
        }
    }

    fn add_to(self, sum: &mut Option<Count>) {
        if let Some(count) = self.count().filter(|_| self.within != Some(NCP_PROFILE)) {
            *sum = Some(sum.map_or(count, |sum| sum.plus(count)));
        }
    }

    /// The 2016 MIB had tenths as an INTEGER, where later ones have quarters as an Unsigned32. The
    /// size tells them apart more surely than the type, which agents get wrong.
    fn ofdma_power(self) -> Option<f64> {
        let power = self.number()?;
        Some(if power > MOST_POWER_DBMV { self.value.as_integer()? as f64 / 10.0 } else { power })
    }
}
