//! The tables that a simulated CMTS serves.

use std::sync::LazyLock;

use cablewatch::{
    OidBuf,
    Value::{self, Counter32, Counter64, Gauge32, Integer, IpAddress, OctetString},
    sim::Mib,
};

use super::{
    cmts::{CmtsState, Listing},
    layout::{self, DOWNSTREAM_WIDTH_HZ, UPSTREAM_WIDTH_HZ},
    signal::{CodewordCounts, Line},
    tables::{Columns, Root, Table, integer, tenths, text, ticks},
};

/// The OFDMA profile that carries every modem's data.
const DATA_IUC: u32 = 13;

impl CmtsState {
    /// Calls `answer` with the CMTS's current objects, unless the CMTS is set to be silent.
    pub(super) fn lend(&self, answer: &mut dyn FnMut(&dyn Mib)) {
        static COLUMNS: LazyLock<Columns<CmtsState>> = LazyLock::new(|| Columns::of(TABLES));
        let hangs = |column: &str, row: usize| {
            self.row_limit.is_some_and(|rows| row >= rows && column.contains("CmtsCm"))
        };
        if !self.is_silent {
            answer(&COLUMNS.view(self, self.clock, hangs));
        }
    }

    /// The row count of a DOCSIS 3.0 table: `rows`, or zero on a CMTS that is too old to have it.
    fn if_modern(&self, rows: usize) -> usize {
        if self.spec.is_modern { rows } else { 0 }
    }

    /// The modem in `row`, on its first upstream. docsIfCmtsCmStatusTable reports no other channel.
    fn primary(&self, row: usize) -> ModemChannel<'_> {
        let listing = &self.listings[row];
        ModemChannel { listing, channel: listing.line.upstream_channel(0) }
    }

    fn on_single_carrier(&self, row: usize) -> ModemChannel<'_> {
        let (position, channel) = self.single_carrier[row];
        ModemChannel { listing: &self.listings[position as usize], channel }
    }

    fn on_ofdma(&self, row: usize) -> ModemChannel<'_> {
        let (position, channel) = self.ofdma[row];
        ModemChannel { listing: &self.listings[position as usize], channel }
    }

    /// A measurement of an upstream channel as a whole, and not of one modem on it.
    fn upstream<T>(&self, row: usize, now: f64, measure: fn(Line, u32, f64) -> T) -> T {
        measure(self.upstreams[row].typical_line(), self.upstreams[row].channel, now)
    }
}

/// One modem on one upstream. Every measurement is zero while the modem is offline.
#[derive(Clone, Copy)]
struct ModemChannel<'a> {
    listing: &'a Listing,
    channel: u32,
}

impl ModemChannel<'_> {
    fn interface(self) -> u32 {
        self.listing.fibre_node.upstream_interface(self.channel)
    }

    /// The OID of a cell: the column, the modem's row number, the channel's ifIndex, then `more`.
    fn index(self, root: Root<'_>, more: Option<u32>) -> OidBuf {
        root.at([self.listing.row, self.interface()].into_iter().chain(more))
    }

    fn measure<T: Default>(self, now: f64, measure: fn(Line, u32, f64) -> T) -> T {
        let Listing { line, registration, .. } = *self.listing;
        if registration.is_online() { measure(line, self.channel, now) } else { T::default() }
    }

    fn power(self, now: f64) -> Value<'static> {
        tenths(self.measure(now, Line::received_power))
    }

    fn snr(self, now: f64) -> f64 {
        self.measure(now, Line::upstream_snr)
    }

    fn codewords(self, now: f64) -> CodewordCounts {
        self.measure(now, Line::upstream_codewords)
    }
}

/// A modem's InetAddressType and InetAddress. IPv6 is reported if the modem has such an address.
fn inet_address(listing: &Listing) -> (i32, &[u8]) {
    if listing.ipv6 == [0; 16] { (1, &listing.ipv4) } else { (2, &listing.ipv6) }
}

#[rustfmt::skip]
static TABLES: &[Table<CmtsState>] = &[
    Table {
        rows: |_| 1,
        index: |_, _, root| root.at([0]),
        columns: &[
            ("sysDescr", |it, _, _| text(it.spec.description)),
            ("sysUpTime", |_, _, now| ticks(now)),
            ("sysName", |it, _, _| text(it.spec.name)),
        ],
    },
    Table {
        rows: |it| it.interfaces.len(),
        index: |it, row, root| root.at([it.interfaces[row].index]),
        columns: &[
            ("ifDescr", |it, row, _| text(&it.interfaces[row].name)),
            ("ifType", |it, row, _| Integer(it.interfaces[row].if_type)),
            ("ifOperStatus", |_, _, _| Integer(1)),
            ("ifName", |it, row, _| text(&it.interfaces[row].name)),
        ],
    },
    Table {
        rows: |it| it.stack.len(),
        index: |it, row, root| root.at(it.stack[row]),
        columns: &[("ifStackStatus", |_, _, _| Integer(1))],
    },
    Table {
        rows: |it| it.downstreams.len(),
        index: |it, row, root| root.at([it.downstreams[row].index]),
        columns: &[
            ("docsIfDownChannelId", |it, row, _| integer(it.downstreams[row].channel + 1)),
            ("docsIfDownChannelFrequency", |it, row, _| Integer(layout::downstream_hz(it.downstreams[row].channel))),
            ("docsIfDownChannelWidth", |_, _, _| Integer(DOWNSTREAM_WIDTH_HZ)),
            ("docsIfDownChannelModulation", |_, _, _| Integer(4)),
            ("docsIfDownChannelPower", |_, _, _| tenths(38.0)),
        ],
    },
    Table {
        rows: |it| it.upstreams.len(),
        index: |it, row, root| root.at([it.upstreams[row].index]),
        columns: &[
            ("docsIfUpChannelId", |it, row, _| integer(it.upstreams[row].fibre_node.upstream_id(it.upstreams[row].channel))),
            ("docsIfUpChannelFrequency", |it, row, _| Integer(layout::upstream_hz(it.upstreams[row].channel))),
            ("docsIfUpChannelWidth", |_, _, _| Integer(UPSTREAM_WIDTH_HZ)),
            ("docsIfSigQSignalNoise", |it, row, now| tenths(it.upstream(row, now, Line::upstream_snr))),
            ("docsIfSigQExtUnerroreds", |it, row, now| Counter64(it.upstream(row, now, Line::upstream_codewords).unerrored)),
            ("docsIfSigQExtCorrecteds", |it, row, now| Counter64(it.upstream(row, now, Line::upstream_codewords).corrected)),
            ("docsIfSigQExtUncorrectables", |it, row, now| Counter64(it.upstream(row, now, Line::upstream_codewords).uncorrectable)),
        ],
    },
    Table {
        rows: |it| it.if_modern(it.upstreams.len()),
        index: |it, row, root| root.at([it.upstreams[row].index]),
        columns: &[
            ("docsIf3CmtsSignalQualityExtCNIR", |it, row, now| tenths(it.upstream(row, now, Line::upstream_snr) + 2.0)),
        ],
    },
    Table {
        rows: |it| it.upstreams.len(),
        index: |it, row, root| {
            let upstream = &it.upstreams[row];
            root.at([upstream.index, upstream.if_type as u32, upstream.fibre_node.upstream_id(upstream.channel)])
        },
        columns: &[
            ("docsIfCmtsChannelUtUtilization", |_, row, now| Integer((35.0 + 20.0 * (now / 60.0 + row as f64).sin()) as i32)),
        ],
    },
    Table {
        rows: |it| it.listings.len(),
        index: |it, row, root| root.at([it.listings[row].row]),
        columns: &[
            ("docsIfCmtsCmStatusMacAddress", |it, row, _| OctetString(&it.listings[row].mac)),
            ("docsIfCmtsCmStatusIpAddress", |it, row, _| IpAddress(it.listings[row].ipv4.into())),
            ("docsIfCmtsCmStatusDownChannelIfIndex", |it, row, _| {
                let Listing { fibre_node, line, .. } = it.listings[row];
                integer(fibre_node.downstream_interface(line.downstream_channel(0)))
            }),
            ("docsIfCmtsCmStatusUpChannelIfIndex", |it, row, _| integer(it.primary(row).interface())),
            ("docsIfCmtsCmStatusRxPower", |it, row, now| it.primary(row).power(now)),
            ("docsIfCmtsCmStatusValue", |it, row, _| Integer(it.listings[row].registration as i32)),
            ("docsIfCmtsCmStatusSignalNoise", |it, row, now| tenths(it.primary(row).snr(now))),
            ("docsIfCmtsCmStatusExtUnerroreds", |it, row, now| Counter64(it.primary(row).codewords(now).unerrored)),
            ("docsIfCmtsCmStatusExtCorrecteds", |it, row, now| Counter64(it.primary(row).codewords(now).corrected)),
            ("docsIfCmtsCmStatusExtUncorrectables", |it, row, now| Counter64(it.primary(row).codewords(now).uncorrectable)),
            ("docsIfCmtsCmStatusInetAddressType", |it, row, _| Integer(inet_address(&it.listings[row]).0)),
            ("docsIfCmtsCmStatusInetAddress", |it, row, _| OctetString(inet_address(&it.listings[row]).1)),
        ],
    },
    Table {
        rows: |it| it.if_modern(it.listings.len()),
        index: |it, row, root| root.at([it.listings[row].row]),
        columns: &[
            ("docsIf3CmtsCmRegStatusMacAddr", |it, row, _| OctetString(&it.listings[row].mac)),
            ("docsIf3CmtsCmRegStatusIPv6Addr", |it, row, _| OctetString(&it.listings[row].ipv6)),
            ("docsIf3CmtsCmRegStatusIPv4Addr", |it, row, _| OctetString(&it.listings[row].ipv4)),
            ("docsIf3CmtsCmRegStatusValue", |it, row, _| Integer(it.listings[row].registration as i32)),
            ("docsIf3CmtsCmRegStatusMdIfIndex", |it, row, _| integer(it.listings[row].fibre_node.domain_interface())),
            ("docsIf3CmtsCmRegStatusMdCmSgId", |it, row, _| Gauge32(it.listings[row].fibre_node.group + 1)),
        ],
    },
    Table {
        rows: |it| it.single_carrier.len(),
        index: |it, row, root| it.on_single_carrier(row).index(root, None),
        columns: &[
            ("docsIf3CmtsCmUsStatusRxPower", |it, row, now| it.on_single_carrier(row).power(now)),
            ("docsIf3CmtsCmUsStatusSignalNoise", |it, row, now| tenths(it.on_single_carrier(row).snr(now))),
            ("docsIf3CmtsCmUsStatusUnerroreds", |it, row, now| Counter32(it.on_single_carrier(row).codewords(now).unerrored as u32)),
            ("docsIf3CmtsCmUsStatusCorrecteds", |it, row, now| Counter32(it.on_single_carrier(row).codewords(now).corrected as u32)),
            ("docsIf3CmtsCmUsStatusUncorrectables", |it, row, now| Counter32(it.on_single_carrier(row).codewords(now).uncorrectable as u32)),
        ],
    },
    Table {
        rows: |it| it.nodes.len(),
        index: |it, row, root| root.at(it.nodes[row].iter().copied()),
        columns: &[
            ("docsIf3MdNodeStatusMdDsSgId", |_, _, _| Gauge32(1)),
            ("docsIf3MdNodeStatusMdUsSgId", |it, row, _| Gauge32(it.nodes[row].last().copied().unwrap_or(1))),
        ],
    },
    Table {
        rows: |it| it.ofdma.len(),
        index: |it, row, root| it.on_ofdma(row).index(root, None),
        columns: &[
            ("docsIf31CmtsCmUsOfdmaChannelRxPower", |it, row, now| it.on_ofdma(row).power(now)),
            ("docsIf31CmtsCmUsOfdmaChannelMeanRxMer", |it, row, now| Integer((it.on_ofdma(row).snr(now) * 100.0) as i32)),
        ],
    },
    Table {
        rows: |it| it.ofdma.len(),
        index: |it, row, root| it.on_ofdma(row).index(root, Some(DATA_IUC)),
        columns: &[
            ("docsIf31CmtsCmUsOfdmaProfileTotalCodewords", |it, row, now| Counter64(it.on_ofdma(row).codewords(now).total())),
            ("docsIf31CmtsCmUsOfdmaProfileCorrectedCodewords", |it, row, now| Counter64(it.on_ofdma(row).codewords(now).corrected)),
            ("docsIf31CmtsCmUsOfdmaProfileUnreliableCodewords", |it, row, now| Counter64(it.on_ofdma(row).codewords(now).uncorrectable)),
        ],
    },
];
