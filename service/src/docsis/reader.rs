//! Joins a modem's tables into channels.

use cablewatch::{Oid, Value, oid::Arcs, snapshot::Run};

use super::{
    ChannelKind, Channels, Codewords, Downstream, Upstream,
    columns::{Cell, Column, Interface, InterfaceKind},
    interfaces::{Indexed, Interfaces},
    source::{Cells, Source},
};

/// RxMER is one byte in quarters of a dB, and 0xFF means "not measured". A higher mean than this is
/// therefore not a measurement.
const MAX_MER_DB: f64 = 63.5;

/// Builds [`Channels`] from a modem's values, which may be added in any order.
#[derive(Clone, Debug, Default)]
pub struct ChannelReader {
    /// The interfaces found so far, indexed by `InterfaceKind`.
    by_kind: [Interfaces<Interface>; 5],
}

impl Cells for ChannelReader {
    #[inline(always)]
    fn set(&mut self, column: &Column, if_index: u32, cell: Cell<'_>) {
        if let Some(interface) = self.by_kind[column.kind as usize].at(if_index) {
            (column.set)(interface, cell);
        }
    }
}

impl ChannelReader {
    /// Adds a run's values, and returns whether the run's root covers or lies in a channel column.
    /// `rate_of` is called for each counter in OID order, with the arcs that follow the run's root.
    pub fn add_run(
        &mut self,
        run: &Run<'_>,
        rate_of: impl FnMut(Arcs<'_>, Value<'_>) -> Option<f64>,
    ) -> bool {
        Source::of(run.root()).map(|source| source.read(run, rate_of, self)).is_some()
    }

    /// Adds one value. For a counter, `rate` is its increase per second.
    pub fn add(&mut self, oid: Oid<'_>, value: Value<'_>, rate: Option<f64>) {
        self.add_value(oid, value, rate);
    }

    /// Returns the single-carrier downstream interface with this ifIndex, if an upstream or an OFDM
    /// channel has that ifIndex too. Only then does the one affect how the other is read.
    #[inline]
    pub(super) fn shared_downstream(&mut self, if_index: u32) -> Option<&mut Interface> {
        let has_it =
            |kind: InterfaceKind| find(&self.by_kind[kind as usize].all, if_index).is_some();
        (has_it(InterfaceKind::Up) || has_it(InterfaceKind::Ofdm)).then_some(())?;
        self.by_kind[InterfaceKind::Down as usize].at(if_index)
    }

    /// Returns the channels in order of frequency. A device that is not a modem has none.
    pub fn finish(mut self) -> Channels {
        let mut channels = Channels::default();
        self.drain_into(&mut channels);
        channels.downstream.sort_by_key(|it| (unknown_last(it.frequency_hz), it.if_index));
        channels.upstream.sort_by_key(|it| (unknown_last(it.frequency_hz), it.if_index));
        channels
    }

    /// Like [`finish`](Self::finish), but leaves the channels unsorted, and keeps the reader's
    /// buffers for the next modem. Returns false if the device is a CMTS.
    pub fn drain_into(&mut self, channels: &mut Channels) -> bool {
        channels.downstream.clear();
        channels.upstream.clear();
        let is_modem = self.join(channels);
        self.by_kind.iter_mut().for_each(Interfaces::clear);
        is_modem
    }

    fn join(&mut self, channels: &mut Channels) -> bool {
        // Too many interfaces mean that this is a CMTS. The next check could miss a large one,
        // because the rows that it looks for may be among those dropped.
        if self.by_kind.iter().any(|interfaces| interfaces.has_overflowed) {
            return false;
        }
        let [down, ofdm, up, ofdma, mac] =
            self.by_kind.each_mut().map(|interfaces| &mut interfaces.all);
        // A CMTS that is polled with a modem's profile fills the same tables. Unlike a modem, it
        // reports an SNR for its upstream interfaces.
        if down.iter().any(|it| known(it.snr).is_some() && find(up, it.if_index).is_some()) {
            return false;
        }
        // An OFDM or OFDMA channel may also have a row, mostly of zeros, in the single-carrier
        // tables. Use that row's SNR if the OFDM tables have none, and then drop the row.
        for interface in ofdm.iter_mut() {
            let older = find(down, interface.if_index).and_then(|older| older.snr);
            let mut candidates = interface.snr.into_iter().chain(older);
            interface.snr = candidates.find(|&mer| mer > 0.0 && mer <= MAX_MER_DB);
        }
        down.retain(|it| is_in_use(it.frequency, it.snr) && find(ofdm, it.if_index).is_none());
        up.retain(|it| is_in_use(it.frequency, it.power) && find(ofdma, it.if_index).is_none());
        for interfaces in [&mut *ofdm, &mut *ofdma] {
            interfaces.retain(|it| it.last_subcarrier != Some(0.0));
            interfaces.iter_mut().for_each(Interface::combine_subcarriers);
        }
        match (mac.first(), &mut up[..]) {
            (Some(status), []) if ofdma.is_empty() => up.push(*status),
            (Some(status), [only]) if ofdma.is_empty() => {
                only.power = only.power.or(status.power);
                (only.t3, only.t4) = (only.t3.or(status.t3), only.t4.or(status.t4));
            }
            _ => {}
        }
        channels.downstream.extend(of_kinds(down, ofdm).map(downstream));
        channels.upstream.extend(of_kinds(up, ofdma).map(upstream));
        true
    }
}

fn find(interfaces: &[Interface], if_index: u32) -> Option<&Interface> {
    interfaces.iter().find(|interface| interface.if_index == if_index)
}

fn of_kinds<'a>(
    single: &'a [Interface],
    ofdm: &'a [Interface],
) -> impl Iterator<Item = (ChannelKind, &'a Interface)> {
    let single = single.iter().map(|interface| (ChannelKind::SingleCarrier, interface));
    single.chain(ofdm.iter().map(|interface| (ChannelKind::Ofdm, interface)))
}

fn unknown_last(frequency: Option<f64>) -> u64 {
    frequency.map_or(u64::MAX, |hz| hz as u64)
}

/// The MIBs give zero for an id, a frequency or a width that is not known.
fn known(number: Option<f64>) -> Option<f64> {
    number.filter(|&number| number > 0.0)
}

fn downstream((kind, interface): (ChannelKind, &Interface)) -> Downstream {
    Downstream {
        if_index: interface.if_index,
        channel_id: known(interface.id).map(|id| id as u32),
        kind,
        frequency_hz: known(interface.frequency),
        width_hz: known(interface.width),
        modulation: interface.modulation,
        power_dbmv: interface.power,
        snr_db: interface.snr,
        codewords: interface.codewords,
    }
}

fn upstream((kind, interface): (ChannelKind, &Interface)) -> Upstream {
    Upstream {
        if_index: interface.if_index,
        channel_id: known(interface.id).map(|id| id as u32),
        kind,
        frequency_hz: known(interface.frequency),
        width_hz: known(interface.width),
        // Modems report 0 dBmV for a transmitter that is off. No working transmitter is that low.
        power_dbmv: known(interface.power),
        t3_timeouts: interface.t3,
        t4_timeouts: interface.t4,
    }
}

/// Modems also list their idle tuners and transmitters. Those have a frequency of zero and no
/// signal.
pub(super) fn is_in_use(frequency: Option<f64>, signal: Option<f64>) -> bool {
    frequency != Some(0.0) || known(signal).is_some()
}

impl Indexed for Interface {
    fn new(if_index: u32) -> Self {
        Self { if_index, ..Self::default() }
    }

    fn if_index(&self) -> u32 {
        self.if_index
    }
}

impl Interface {
    fn combine_subcarriers(&mut self) {
        if let (Some(first), Some(last), Some(spacing)) =
            (self.first_subcarrier, self.last_subcarrier, self.spacing_khz)
            && first <= last
        {
            // The MIB's values are in kHz, but one of its UNITS clauses says Hz, so accept either.
            let spacing = if spacing < 1000.0 { spacing * 1000.0 } else { spacing };
            self.frequency = self.subcarrier_zero.map(|zero| zero + first.midpoint(last) * spacing);
            self.width = Some((last - first + 1.0) * spacing);
        }
        if let (sum, bands @ 1..) = self.bands {
            self.power = Some((sum / f64::from(bands) * 10.0).round() / 10.0);
        }
        let Codewords { corrected, uncorrectable, .. } = self.codewords;
        self.codewords = Codewords::of_total(self.total_codewords, corrected, uncorrectable);
    }
}
