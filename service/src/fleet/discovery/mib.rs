//! The objects that a walk reads.

use cablewatch::{Fetch, OidBuf, Plan, Snapshot, Value, oid::Index};

pub(super) const SYS_UP_TIME: &[u32] = &[1, 3, 6, 1, 2, 1, 1, 3];
pub(super) const IF_DESCR: &[u32] = &[1, 3, 6, 1, 2, 1, 2, 2, 1, 2];
pub(super) const IF_NAME: &[u32] = &[1, 3, 6, 1, 2, 1, 31, 1, 1, 1, 1];
pub(super) const UP_CHANNEL_ID: &[u32] = &[1, 3, 6, 1, 2, 1, 10, 127, 1, 1, 2, 1, 1];

/// docsIf3CmtsCmRegStatusTable: MacAddr, IPv6Addr, IPv4Addr, Value, MdIfIndex, MdCmSgId,
/// LastRegTime.
pub(super) const REGISTRATIONS: Table<7> =
    Table(&[1, 3, 6, 1, 4, 1, 4491, 2, 1, 20, 1, 3, 1], [2, 3, 5, 6, 7, 8, 14]);
/// docsIf3CmtsCmUsStatusTable: RxPower, SignalNoise, Unerroreds, Correcteds, Uncorrectables.
pub(super) const UPSTREAMS: Table<5> =
    Table(&[1, 3, 6, 1, 4, 1, 4491, 2, 1, 20, 1, 4, 1], [3, 4, 7, 8, 9]);
/// docsIf3MdNodeStatusTable, which is read for its index.
pub(super) const NODES: Table<1> = Table(&[1, 3, 6, 1, 4, 1, 4491, 2, 1, 20, 1, 12, 1], [3]);
/// docsIf31CmtsCmUsOfdmaChannelStatusTable: RxPower, MeanRxMer.
pub(super) const OFDMA: Table<2> = Table(&[1, 3, 6, 1, 4, 1, 4491, 2, 1, 28, 1, 4, 1], [1, 2]);
/// docsIf31CmtsCmUsOfdmaProfileStatusTable: Total, Corrected and UnreliableCodewords.
pub(super) const OFDMA_PROFILES: Table<3> =
    Table(&[1, 3, 6, 1, 4, 1, 4491, 2, 1, 28, 1, 5, 1], [1, 2, 3]);

const CM_STATUS: &[u32] = &[1, 3, 6, 1, 2, 1, 10, 127, 1, 3, 3, 1];
/// docsIfCmtsCmStatusTable: MacAddress, IpAddress, DownChannelIfIndex, Value, InetAddress,
/// ValueLastUpdate.
pub(super) const OLD_REGISTRATIONS: Table<6> = Table(CM_STATUS, [2, 3, 4, 9, 21, 22]);
/// The same table: UpChannelIfIndex, RxPower, SignalNoise, and the three Ext codeword counters.
pub(super) const OLD_UPSTREAMS: Table<6> = Table(CM_STATUS, [5, 6, 13, 15, 16, 17]);
/// ifStackTable, which is read for its index.
pub(super) const STACK: Table<1> = Table(&[1, 3, 6, 1, 2, 1, 31, 1, 2, 1], [3]);

/// Appends one arc to an OID, giving an instance of an object or a column of a table's entry.
pub(super) fn below(parent: &[u32], arc: u32) -> OidBuf {
    OidBuf::from_arcs(parent.iter().copied().chain([arc])).expect("the constants are OIDs")
}

/// A table's entry, and the columns that are wanted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Table<const N: usize>(&'static [u32], [u32; N]);

pub(super) type Cells<'a, const N: usize> = [Option<Value<'a>>; N];

impl<const N: usize> Table<N> {
    pub(super) fn columns(self) -> [OidBuf; N] {
        self.1.map(|column| below(self.0, column))
    }

    pub(super) fn plan(self) -> Plan {
        Plan::new(self.columns().map(Fetch::Column))
    }

    /// Each row's index and cells, in order.
    ///
    /// A row is left out if it lacks a cell in a column that was not walked to its end, since the
    /// CMTS may well have that cell.
    pub(super) fn rows(
        self,
        snapshot: Snapshot<'_>,
    ) -> impl Iterator<Item = (Index, Cells<'_, N>)> {
        let entry = OidBuf::from_arcs(self.0.iter().copied()).expect("the constants are OIDs");
        snapshot
            .rows(&entry, self.1)
            .filter(|row| row.is_complete)
            .map(|row| (row.index, row.cells))
    }
}

/// The value, if it is a whole number that fits.
pub(super) fn number<T: TryFrom<i128>>(cell: Option<Value<'_>>) -> Option<T> {
    cell?.as_integer()?.try_into().ok()
}
