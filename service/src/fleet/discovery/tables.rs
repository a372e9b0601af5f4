//! Decodes the values read from a CMTS's tables into rows of modems. There is no I/O here.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::Arc,
};

use cablewatch::{Snapshot, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    mib::{self, Cells, Table, number},
    row::Row,
};
use crate::{
    docsis::{ChannelKind, Codewords, Count, Reception},
    store::discovered::{Channel, Mac, State},
};

/// The most upstream channels kept for one modem. DOCSIS 3.1 requires only eight single-carrier and
/// two OFDMA channels.
const MAX_CHANNELS: usize = 32;
/// The most characters in an interface's name, or in the joined names of a service group's nodes.
const MAX_NAME: usize = 128;
/// This many incomplete rows are tolerated at the end of a table, since modems may come or go
/// between the requests for two of its columns.
const RACING_ROWS: usize = 2;

/// Modems by the CMTS's row number, which is meaningful only within one walk.
pub(super) type Rows = BTreeMap<u32, Row>;

/// docsIf3CmtsCmRegStatusTable.
pub(super) fn registrations(table: Snapshot<'_>) -> impl Iterator<Item = (u32, Row)> {
    mib::REGISTRATIONS.rows(table).filter_map(|(index, cells)| {
        let [mac, ipv6, ipv4, state, domain, group, registered] = cells;
        let (id, row) = row(&index, mac, state, [ipv4, ipv6], registered)?;
        Some((id, Row { interface: interface(domain), service_group: number(group), ..row }))
    })
}

/// Decodes docsIfCmtsCmStatusTable. Each row's interface is its downstream channel, until
/// [`find_mac_domains`] replaces it.
pub(super) fn old_registrations(table: Snapshot<'_>) -> impl Iterator<Item = (u32, Row)> {
    mib::OLD_REGISTRATIONS.rows(table).filter_map(|(index, cells)| {
        let [mac, deprecated, downstream, state, address, changed] = cells;
        let (id, row) = row(&index, mac, state, [deprecated, address], changed)?;
        Some((id, Row { interface: interface(downstream), ..row }))
    })
}

/// The number of the first row of a table of modems from which on every row lacks its MAC or its
/// state. This detects an agent that gave up on a column and went on to the next, which otherwise
/// looks like the column's normal end.
pub(super) fn truncated_from<const N: usize>(
    table: Table<N>,
    snapshot: Snapshot<'_>,
) -> Option<u32> {
    let mut tail = None;
    for (index, cells) in table.rows(snapshot) {
        let (&[id], [mac, _, _, state, ..]) = (&index[..], &cells[..]) else { continue };
        let (first, rows) = tail.unwrap_or((id, 0));
        tail = (mac.is_none() || state.is_none()).then_some((first, rows + 1));
    }
    tail.filter(|&(_, rows)| rows > RACING_ROWS).map(|(first, _)| first)
}

fn row(
    index: &[u32],
    mac: Option<Value<'_>>,
    state: Option<Value<'_>>,
    addresses: Cells<'_, 2>,
    registered: Option<Value<'_>>,
) -> Option<(u32, Row)> {
    let (&[id], Value::OctetString(mac)) = (index, mac?) else { return None };
    let state = number(state).map(State).filter(|&it| it != State::UNLISTED);
    let mut row = Row::new(Mac::from_bytes(mac)?, state.unwrap_or(State::OTHER));
    for address in addresses.into_iter().flatten().filter_map(address) {
        match address {
            IpAddr::V4(address) => row.ipv4 = Some(address),
            IpAddr::V6(address) => row.ipv6 = Some(address),
        }
    }
    let ticks = number::<u32>(registered).unwrap_or(0).to_le_bytes();
    let time = if let Some(Value::OctetString(date)) = registered { date } else { &ticks[..] };
    row.session = xxh3_64_with_seed(time, id.into()) as u32;
    Some((id, row))
}

/// Decodes an address. Its length decides the family, whichever column it is in. All zeros mean
/// that the address is not known.
fn address(value: Value<'_>) -> Option<IpAddr> {
    let address = match value {
        Value::IpAddress(address) => address,
        Value::OctetString(bytes) => <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()?,
        _ => return None,
    };
    Some(address.to_canonical()).filter(|address| !address.is_unspecified())
}

fn interface(cell: Option<Value<'_>>) -> Option<u32> {
    number(cell).filter(|&index| index != 0)
}

/// Replaces each downstream channel by the MAC domain that ifStackTable has above it.
pub(super) fn find_mac_domains(rows: &mut Rows, stack: Snapshot<'_>) {
    let used: BTreeSet<_> = rows.values().filter_map(|row| row.interface).collect();
    let above: BTreeMap<_, _> = mib::STACK
        .rows(stack)
        .filter_map(|(index, _)| match index[..] {
            [higher, lower] if higher != 0 && used.contains(&lower) => Some((lower, higher)),
            _ => None,
        })
        .collect();
    for row in rows.values_mut() {
        row.interface = row.interface.and_then(|channel| above.get(&channel).copied());
    }
}

/// Names each modem's node. A service group that spans several has their names joined by `+`.
pub(super) fn name_nodes(rows: &mut Rows, table: Snapshot<'_>) {
    // The table may have millions of rows, so only what can end up in a tag is kept.
    let used = rows.values().filter_map(|row| row.interface.zip(row.service_group));
    let mut groups: BTreeMap<_, _> = used.map(|at| (at, BTreeSet::new())).collect();
    for (index, _) in mib::NODES.rows(table) {
        if let [domain, ref name @ .., group] = index[..]
            && let Some(names) = groups.get_mut(&(domain, group))
        {
            names.extend(node_name(name));
            if names.len() > MAX_NAME / 2 {
                names.pop_last();
            }
        }
    }
    let joined = |names: BTreeSet<Arc<str>>| text(Vec::from_iter(names).join("+").as_bytes());
    let nodes: BTreeMap<_, _> = groups.into_iter().map(|(at, names)| (at, joined(names))).collect();
    for row in rows.values_mut() {
        row.node = row.interface.zip(row.service_group).and_then(|at| nodes.get(&at)?.clone());
    }
}

/// A string in an index starts with its length, which some agents leave out.
fn node_name(arcs: &[u32]) -> Option<Arc<str>> {
    let arcs = match arcs {
        [len, rest @ ..] if *len as usize == rest.len() => rest,
        all => all,
    };
    text(&arcs.iter().map(|&arc| arc.try_into().ok()).collect::<Option<Vec<u8>>>()?)
}

/// Cleans up a name from the CMTS for use as a tag: trimmed, printable and of bounded length.
pub(super) fn text(bytes: &[u8]) -> Option<Arc<str>> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_matches(|it: char| it.is_whitespace() || it == '\0').chars();
    let printable = |it: char| if it.is_control() { char::REPLACEMENT_CHARACTER } else { it };
    let text: String = text.map(printable).take(MAX_NAME).collect();
    (!text.is_empty()).then(|| text.into())
}

/// docsIf3CmtsCmUsStatusTable.
pub(super) fn upstreams(rows: &mut Rows, table: Snapshot<'_>) {
    for (index, cells) in mib::UPSTREAMS.rows(table) {
        if let [id, if_index] = index[..] {
            single_carrier(rows, id, if_index, cells);
        }
    }
}

/// The one upstream channel of docsIfCmtsCmStatusTable.
pub(super) fn old_upstreams(rows: &mut Rows, table: Snapshot<'_>) {
    for (index, [channel, cells @ ..]) in mib::OLD_UPSTREAMS.rows(table) {
        if let (&[id], Some(if_index)) = (&index[..], interface(channel)) {
            single_carrier(rows, id, if_index, cells);
        }
    }
}

fn single_carrier(rows: &mut Rows, id: u32, if_index: u32, cells: Cells<'_, 5>) {
    let Some(channel) = channel(rows, id, if_index) else { return };
    let [power, snr, counters @ ..] = cells;
    channel.wraps = counters.iter().any(|it| matches!(it, Some(Value::Counter32(_))));
    let [unerrored, corrected, uncorrectable] = counters.map(|it| number(it).map(count));
    let codewords = Codewords { unerrored, corrected, uncorrectable };
    channel.reception = levels(power, snr, 10.0, codewords);
}

/// docsIf31CmtsCmUsOfdmaChannelStatusTable. It overrides a row for the same channel in the 3.0
/// table.
pub(super) fn ofdma(rows: &mut Rows, table: Snapshot<'_>) {
    for (index, [power, mer]) in mib::OFDMA.rows(table) {
        if let [id, if_index] = index[..]
            && let Some(channel) = channel(rows, id, if_index)
        {
            (channel.kind, channel.wraps) = (ChannelKind::Ofdm, false);
            channel.reception = levels(power, mer, 100.0, Codewords::default());
        }
    }
}

/// docsIf31CmtsCmUsOfdmaProfileStatusTable, summed over each channel's profiles.
pub(super) fn ofdma_profiles(rows: &mut Rows, table: Snapshot<'_>) {
    for (index, cells) in mib::OFDMA_PROFILES.rows(table) {
        if let [id, if_index, _] = index[..]
            && let [Some(all), Some(corrected), Some(unreliable)] = cells.map(number::<u64>)
            && let Some(channel) = channel(rows, id, if_index)
        {
            let add = |sum: &mut Option<Count>, more: u64| {
                *sum = Some(count(sum.map_or(0, |it| it.total).saturating_add(more)));
            };
            channel.kind = ChannelKind::Ofdm;
            let words = &mut channel.reception.codewords;
            add(&mut words.unerrored, all.saturating_sub(corrected).saturating_sub(unreliable));
            add(&mut words.corrected, corrected);
            add(&mut words.uncorrectable, unreliable);
        }
    }
}

/// Finds or adds a modem's channel. An offline modem gets none, since the CMTS only repeats its
/// last values.
fn channel(rows: &mut Rows, id: u32, if_index: u32) -> Option<&mut Channel> {
    let channels = &mut rows.get_mut(&id).filter(|row| row.state.is_online())?.channels;
    let at = channels.iter().position(|it| it.if_index == if_index).unwrap_or(channels.len());
    if at == channels.len() && at < MAX_CHANNELS {
        let (kind, reception) = (ChannelKind::SingleCarrier, Reception::default());
        channels.push(Channel {
            if_index,
            channel_id: None,
            name: None,
            kind,
            reception,
            wraps: false,
        });
    }
    channels.get_mut(at)
}

/// Converts a channel's levels to dB. In these MIBs, an SNR of zero means that it was not measured.
fn levels(
    power: Option<Value<'_>>,
    snr: Option<Value<'_>>,
    snr_steps: f64,
    codewords: Codewords,
) -> Reception {
    Reception {
        power_dbmv: number::<i32>(power).map(|tenths| f64::from(tenths) / 10.0),
        snr_db: number::<i32>(snr).filter(|&it| it != 0).map(|it| f64::from(it) / snr_steps),
        codewords,
    }
}

fn count(total: u64) -> Count {
    Count { total, rate: None }
}

#[cfg(test)]
mod tests {
    use Value::{Counter64, Gauge32, Integer, OctetString};
    use cablewatch::{SnapshotBuf, snapshot::SnapshotBuilder};

    use super::*;

    const MAC: Option<Value<'_>> = Some(OctetString(&[2, 0, 0, 0, 0, 1]));

    fn snapshot<const N: usize>(table: Table<N>, rows: &[(&[u32], Cells<'_, N>)]) -> SnapshotBuf {
        let mut builder = SnapshotBuilder::new();
        for (at, root) in table.columns().iter().enumerate() {
            let name = |index: &[u32]| root.as_oid().join(index.iter().copied()).unwrap();
            let cells: Vec<_> =
                rows.iter().filter_map(|(index, cells)| Some((name(index), cells[at]?))).collect();
            let cells = cells.iter().map(|(name, value)| (name.as_oid(), *value));
            builder.push_run(root.as_oid(), cells).unwrap();
        }
        builder.finish()
    }

    fn online(id: u32, service_group: u32) -> (u32, Row) {
        let row = Row::new(Mac([2; 6]), State(8));
        (id, Row { interface: Some(1), service_group: Some(service_group), ..row })
    }

    #[test]
    fn columns_are_joined_by_index_and_odd_rows_are_left_out() {
        let (ipv6, zeros) = (std::net::Ipv6Addr::LOCALHOST.octets(), [0; 16]);
        let bytes = |bytes| Some(OctetString(bytes));
        let table = snapshot(
            mib::REGISTRATIONS,
            &[
                (&[1], [MAC, bytes(&ipv6), bytes(&zeros[..4]), Some(Integer(6)), None, None, None]),
                (&[2], [None, None, bytes(&[192, 0, 2, 2]), Some(Integer(8)), None, None, None]),
                (&[3], [bytes(&zeros[..6]), None, None, Some(Integer(8)), None, None, None]),
                (&[4], [bytes(&[2, 0, 0]), None, None, Some(Integer(8)), None, None, None]),
                (&[5, 1], [MAC, None, None, Some(Integer(8)), None, None, None]),
                (&[16_384], [MAC, bytes(&zeros), bytes(&[192, 0, 2, 6]), None, None, None, None]),
            ],
        );
        let found: Vec<_> = registrations(table.as_snapshot())
            .map(|(id, row)| (id, row.state, row.ipv4, row.ipv6))
            .collect();
        assert_eq!(
            found,
            [
                (1, State(6), None, Some(ipv6.into())),
                (16_384, State::OTHER, Some([192, 0, 2, 6].into()), None)
            ]
        );
    }

    #[test]
    fn node_names_come_from_the_index() {
        let indexes: [&[u32]; 5] = [
            &[1, 1, 66, 1],
            &[1, 2, 65, 49, 1],
            &[1, 2, 65, 999, 4],
            &[1, 2, 120, 27, 2],
            &[1, 78, 55, 3],
        ];
        let table = snapshot(mib::NODES, &indexes.map(|index| (index, [Some(Gauge32(1))])));
        let mut rows: Rows = (1..=5).map(|id| online(id, id)).collect();
        name_nodes(&mut rows, table.as_snapshot());
        let nodes: Vec<_> = rows.values().map(|row| row.node.as_deref()).collect();
        assert_eq!(nodes, [Some("A1+B"), Some("x\u{fffd}"), Some("N7"), None, None]);
    }

    #[test]
    fn a_service_group_of_very_many_nodes_keeps_the_first_names() {
        let indexes = Vec::from_iter((b'0'..=b'~').map(|name| [1, 1, u32::from(name), 1]));
        let table = Vec::from_iter(indexes.iter().map(|it| (&it[..], [Some(Gauge32(1))])));
        let mut rows = Rows::from([online(1, 1)]);
        name_nodes(&mut rows, snapshot(mib::NODES, &table).as_snapshot());
        let node = rows[&1].node.as_deref().unwrap();
        assert!(node.starts_with("0+1+") && node.ends_with("+n+o"), "{node}");
    }

    #[test]
    fn ofdma_has_its_own_scale_and_sums_its_profiles() {
        let mut rows = Rows::from([online(1, 1)]);
        let levels = [Some(Integer(-15)), Some(Integer(4125))];
        ofdma(&mut rows, snapshot(mib::OFDMA, &[(&[1, 9], levels)]).as_snapshot());
        let words = [100, 10, 1].map(|count| Some(Counter64(count)));
        let profiles = snapshot(mib::OFDMA_PROFILES, &[(&[1, 9, 5], words), (&[1, 9, 13], words)]);
        ofdma_profiles(&mut rows, profiles.as_snapshot());
        let [unerrored, corrected, uncorrectable] = [178, 20, 2].map(|total| Some(count(total)));
        let codewords = Codewords { unerrored, corrected, uncorrectable };
        let expected = Reception { power_dbmv: Some(-1.5), snr_db: Some(41.25), codewords };
        assert_eq!(rows[&1].channels[0].reception, expected);
    }
}
