//! A simulated modem, and the tables that it serves.

use std::{net::IpAddr, sync::LazyLock};

use cablewatch::{
    Value::{Counter32, Counter64, Gauge32, Integer, OctetString},
    sim::Mib,
};

use super::{
    layout::{
        self, CMTSES, DOWNSTREAM_WIDTH_HZ, DOWNSTREAMS, FibreNode, Generation, OFDMA, Registration,
        UPSTREAM_WIDTH_HZ,
    },
    signal::{CodewordCounts, Line},
    tables::{Clock, Columns, Table, integer, tenths, text, ticks},
};

const MAC_INTERFACE: u32 = 2;
const OFDM_INTERFACE: u32 = 159;
const OFDMA_INTERFACE: u32 = 160;
/// The rows of the OFDM power table: the PLC's band, and then the channel's 6 MHz bands.
const OFDM_BANDS: usize = 1 + 16;
/// Each OFDM profile's id and its relative number of codewords: the profile that all modems can
/// receive, a faster one, and the NCP's.
const OFDM_PROFILES: [(u32, f64); 3] = [(0, 0.1), (1, 0.9), (255, 2.0)];

#[derive(Debug)]
pub(super) struct ModemState {
    pub number: u32,
    pub generation: Generation,
    pub line: Line,
    pub fibre_node: &'static FibreNode,
    pub address: IpAddr,
    /// `None` once no CMTS lists it.
    pub registration: Option<Registration>,
    pub is_silent: bool,
    pub clock: Clock,
    /// A sysDescr that overrides that of the modem's model.
    pub description: Option<Box<str>>,
    name: Box<str>,
    /// The MACs of the Ethernet port and of the cable interface.
    macs: [[u8; 6]; 2],
}

pub(super) fn mac(number: u32) -> [u8; 6] {
    let [_, high, middle, low] = number.to_be_bytes();
    [0x02, 0xca, 0xb1, high, middle, low]
}

impl ModemState {
    pub(super) fn new(number: u32, address: IpAddr) -> Self {
        let (line, fibre_node) = (Line::of(number), FibreNode::of(number));
        let is_offline = number % 23 == 13;
        let mut ethernet = mac(number);
        ethernet[2] += 1;
        Self {
            number,
            generation: Generation::of(number),
            line,
            fibre_node,
            address,
            registration: Some(match is_offline {
                true => Registration::Offline,
                false => CMTSES[fibre_node.cmts_index].online,
            }),
            clock: Clock::reading(line.age()),
            is_silent: false,
            description: None,
            name: format!("cm-{number}").into(),
            macs: [ethernet, mac(number)],
        }
    }

    pub(super) fn is_online(&self) -> bool {
        self.registration.is_some_and(Registration::is_online)
    }

    pub(super) fn lend(&self, answer: &mut dyn FnMut(&dyn Mib)) {
        static COLUMNS: LazyLock<Columns<ModemState>> = LazyLock::new(|| Columns::of(TABLES));
        if self.is_online() && !self.is_silent {
            answer(&COLUMNS.view(self, self.clock, |_, _| false));
        }
    }

    fn description(&self) -> &str {
        self.description.as_deref().unwrap_or(match (self.generation, self.number % 3) {
            (Generation::Docsis20, _) => {
                "DOCSIS 2.0 Cable Modem <<HW_REV: 3; VENDOR: Example; BOOTR: 1.9; SW_REV: 2.8.14; MODEL: EX200>>"
            }
            (Generation::Docsis30, 0) => {
                "Wireless Gateway <<HW_REV: 1.2; VENDOR: Specimen; BOOTR: 2.5.0; SW_REV: 7.14.2; MODEL: SG-2404>>"
            }
            (Generation::Docsis30, _) => {
                "DOCSIS 3.0 Cable Modem <<HW_REV: 1.0; VENDOR: Example; BOOTR: 2.4; SW_REV: 9.1.103; MODEL: EX2400>>"
            }
            (Generation::Docsis31, 1) => {
                "DOCSIS 3.1 Gateway <<HW_REV: 2.0; VENDOR: Specimen; BOOTR: 3.1.1; SW_REV: 11.2.40; MODEL: SG-3100>>"
            }
            (Generation::Docsis31, _) => {
                "DOCSIS 3.1 Cable Modem <<HW_REV: 4; VENDOR: Example; BOOTR: 2.7; SW_REV: 10.4.7; MODEL: EX8200>>"
            }
        })
    }

    /// Returns `rows` if the modem is of this generation or later, and otherwise zero.
    fn since(&self, generation: Generation, rows: usize) -> usize {
        if self.generation >= generation { rows } else { 0 }
    }

    fn down(&self, row: usize) -> u32 {
        self.line.downstream_channel(row)
    }

    fn up(&self, row: usize) -> u32 {
        self.line.upstream_channel(row)
    }

    fn codewords(&self, row: usize, seconds: f64) -> CodewordCounts {
        self.line.downstream_codewords(self.down(row), seconds)
    }

    fn ofdm_codewords(&self, row: usize, seconds: f64) -> CodewordCounts {
        self.line.downstream_codewords(DOWNSTREAMS, seconds * OFDM_PROFILES[row].1)
    }
}

/// The ifIndex of a channel. The first channel in each direction has `first`, and the others count
/// up from `second`.
fn interface(row: usize, first: u32, second: u32) -> u32 {
    if row == 0 { first } else { second + row as u32 - 1 }
}

#[rustfmt::skip]
static TABLES: &[Table<ModemState>] = &[
    Table {
        rows: |_| 1,
        index: |_, _, root| root.at([0]),
        columns: &[
            ("sysDescr", |it, _, _| text(it.description())),
            ("sysUpTime", |_, _, now| ticks(now)),
            ("sysName", |it, _, _| text(&it.name)),
        ],
    },
    Table {
        rows: |_| 2,
        index: |_, row, root| root.at([row as u32 + 1]),
        columns: &[
            ("ifDescr", |_, row, _| text(["Ethernet", "Cable MAC"][row])),
            ("ifType", |_, row, _| Integer([6, 127][row])),
            ("ifPhysAddress", |it, row, _| OctetString(&it.macs[row])),
            ("ifOperStatus", |_, _, _| Integer(1)),
        ],
    },
    Table {
        rows: |it| it.generation.channels().0 as usize,
        index: |_, row, root| root.at([interface(row, 3, 48)]),
        columns: &[
            ("docsIfDownChannelId", |it, row, _| integer(it.down(row) + 1)),
            ("docsIfDownChannelFrequency", |it, row, _| Integer(layout::downstream_hz(it.down(row)))),
            ("docsIfDownChannelWidth", |_, _, _| Integer(DOWNSTREAM_WIDTH_HZ)),
            ("docsIfDownChannelModulation", |_, _, _| Integer(4)),
            ("docsIfDownChannelPower", |it, row, now| tenths(it.line.downstream_power(it.down(row), now))),
            ("docsIfSigQSignalNoise", |it, row, now| tenths(it.line.downstream_snr(it.down(row), now))),
            ("docsIfSigQUnerroreds", |it, row, now| Counter32(it.codewords(row, now).unerrored as u32)),
            ("docsIfSigQCorrecteds", |it, row, now| Counter32(it.codewords(row, now).corrected as u32)),
            ("docsIfSigQUncorrectables", |it, row, now| Counter32(it.codewords(row, now).uncorrectable as u32)),
            ("docsIfSigQExtUnerroreds", |it, row, now| Counter64(it.codewords(row, now).unerrored)),
            ("docsIfSigQExtCorrecteds", |it, row, now| Counter64(it.codewords(row, now).corrected)),
            ("docsIfSigQExtUncorrectables", |it, row, now| Counter64(it.codewords(row, now).uncorrectable)),
        ],
    },
    Table {
        rows: |it| it.generation.channels().1 as usize,
        index: |_, row, root| root.at([interface(row, 4, 80)]),
        columns: &[
            ("docsIfUpChannelId", |it, row, _| integer(it.fibre_node.upstream_id(it.up(row)))),
            ("docsIfUpChannelFrequency", |it, row, _| Integer(layout::upstream_hz(it.up(row)))),
            ("docsIfUpChannelWidth", |_, _, _| Integer(UPSTREAM_WIDTH_HZ)),
        ],
    },
    Table {
        rows: |_| 1,
        index: |_, _, root| root.at([MAC_INTERFACE]),
        columns: &[
            ("docsIfCmStatusValue", |_, _, _| Integer(12)),
            ("docsIfCmStatusTxPower", |it, _, now| tenths(it.line.transmit_power(it.up(0), now))),
            ("docsIfCmStatusResets", |_, _, _| Counter32(0)),
            ("docsIfCmStatusLostSyncs", |_, _, _| Counter32(0)),
            ("docsIfCmStatusT3Timeouts", |it, _, now| Counter32(it.line.t3_timeouts(it.up(0), now))),
            ("docsIfCmStatusT4Timeouts", |it, _, now| Counter32(it.line.t4_timeouts(it.up(0), now))),
        ],
    },
    Table {
        rows: |it| it.since(Generation::Docsis30, 1),
        index: |_, _, root| root.at([MAC_INTERFACE]),
        columns: &[
            ("docsIf3CmStatusValue", |_, _, _| Integer(12)),
            ("docsIf3CmStatusResets", |_, _, _| Counter32(0)),
            ("docsIf3CmStatusLostSyncs", |_, _, _| Counter32(0)),
        ],
    },
    Table {
        rows: |it| it.since(Generation::Docsis30, it.generation.channels().1 as usize),
        index: |_, row, root| root.at([interface(row, 4, 80)]),
        columns: &[
            ("docsIf3CmStatusUsTxPower", |it, row, now| tenths(it.line.transmit_power(it.up(row), now))),
            ("docsIf3CmStatusUsT3Timeouts", |it, row, now| Counter32(it.line.t3_timeouts(it.up(row), now))),
            ("docsIf3CmStatusUsT4Timeouts", |it, row, now| Counter32(it.line.t4_timeouts(it.up(row), now))),
            ("docsIf3CmStatusUsRangingStatus", |_, _, _| Integer(4)),
        ],
    },
    // 95 MHz around 808 MHz.
    Table {
        rows: |it| it.since(Generation::Docsis31, 1),
        index: |_, _, root| root.at([OFDM_INTERFACE]),
        columns: &[
            ("docsIf31CmDsOfdmChanChannelId", |_, _, _| integer(DOWNSTREAMS + 1)),
            ("docsIf31CmDsOfdmChanSubcarrierZeroFreq", |_, _, _| Gauge32(705_600_000)),
            ("docsIf31CmDsOfdmChanFirstActiveSubcarrierNum", |_, _, _| Gauge32(1098)),
            ("docsIf31CmDsOfdmChanLastActiveSubcarrierNum", |_, _, _| Gauge32(2998)),
            ("docsIf31CmDsOfdmChanSubcarrierSpacing", |_, _, _| Integer(50)),
            ("docsPnmCmDsOfdmRxMerMean", |it, _, now| Gauge32((it.line.downstream_snr(DOWNSTREAMS, now) * 100.0) as u32)),
        ],
    },
    Table {
        rows: |it| it.since(Generation::Docsis31, OFDM_BANDS),
        index: |_, row, root| root.at([OFDM_INTERFACE, row as u32]),
        columns: &[
            ("docsIf31CmDsOfdmChannelPowerRxPower", |it, row, now| tenths(it.line.downstream_power(DOWNSTREAMS + row as u32, now))),
        ],
    },
    Table {
        rows: |it| it.since(Generation::Docsis31, OFDM_PROFILES.len()),
        index: |_, row, root| root.at([OFDM_INTERFACE, OFDM_PROFILES[row].0]),
        columns: &[
            ("docsIf31CmDsOfdmProfileStatsTotalCodewords", |it, row, now| Counter64(it.ofdm_codewords(row, now).total())),
            ("docsIf31CmDsOfdmProfileStatsCorrectedCodewords", |it, row, now| Counter64(it.ofdm_codewords(row, now).corrected)),
            ("docsIf31CmDsOfdmProfileStatsUncorrectableCodewords", |it, row, now| Counter64(it.ofdm_codewords(row, now).uncorrectable)),
        ],
    },
    // From 41 to 81 MHz.
    Table {
        rows: |it| it.since(Generation::Docsis31, 1),
        index: |_, _, root| root.at([OFDMA_INTERFACE]),
        columns: &[
            ("docsIf31CmUsOfdmaChanChannelId", |it, _, _| Gauge32(it.fibre_node.upstream_id(OFDMA))),
            ("docsIf31CmUsOfdmaChanSubcarrierZeroFreq", |_, _, _| Gauge32(37_300_000)),
            ("docsIf31CmUsOfdmaChanFirstActiveSubcarrierNum", |_, _, _| Gauge32(148)),
            ("docsIf31CmUsOfdmaChanLastActiveSubcarrierNum", |_, _, _| Gauge32(1748)),
            ("docsIf31CmUsOfdmaChanSubcarrierSpacing", |_, _, _| Integer(25)),
            ("docsIf31CmUsOfdmaChanTxPower", |it, _, now| Gauge32((it.line.transmit_power(OFDMA, now) * 4.0).round() as u32)),
            ("docsIf31CmStatusOfdmaUsT3Timeouts", |it, _, now| Counter32(it.line.t3_timeouts(OFDMA, now))),
            ("docsIf31CmStatusOfdmaUsT4Timeouts", |it, _, now| Counter32(it.line.t4_timeouts(OFDMA, now))),
            ("docsIf31CmStatusOfdmaUsRangingStatus", |_, _, _| Integer(4)),
        ],
    },
];
