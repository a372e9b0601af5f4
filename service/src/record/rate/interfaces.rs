//! Uses IF-MIB to check an interface's counters: ifSpeed bounds how fast they can grow, and
//! ifCounterDiscontinuityTime says when they were cleared.

use cablewatch::{
    Oid, OidBuf, Snapshot, SnapshotBuf, Value, oid,
    oid::Arcs,
    snapshot::{Run, SnapshotBuilder, Values},
};

use super::Moment;

static IF_SPEED: OidBuf = oid!("1.3.6.1.2.1.2.2.1.5");
/// ifInOctets and ifOutOctets.
static OCTETS: [OidBuf; 2] = [oid!("1.3.6.1.2.1.2.2.1.10"), oid!("1.3.6.1.2.1.2.2.1.16")];
static IF_ENTRY: OidBuf = oid!("1.3.6.1.2.1.2.2.1");
static DISCONTINUITY_TIME: OidBuf = oid!("1.3.6.1.2.1.31.1.1.1.19");
/// The table entries whose counters ifCounterDiscontinuityTime covers: those of ifTable, ifXTable
/// and docsIfSignalQualityTable. Each is indexed by ifIndex alone.
static ENTRIES: [OidBuf; 3] =
    [oid!("1.3.6.1.2.1.2.2.1"), oid!("1.3.6.1.2.1.31.1.1.1"), oid!("1.3.6.1.2.1.10.127.1.1.4.1")];

/// The length of the shortest Ethernet frame, in bytes.
const SHORTEST_PACKET: f64 = 64.0;
/// How far a rate may exceed the interface's speed. Agents refresh their counters only every few
/// seconds, so a saturated link can appear to run faster than it can.
const HEADROOM: f64 = 1.5;

/// Finds the ifSpeed column in a section's snapshot. Returns `None` without looking if `counters`
/// has no column of ifTable.
pub fn speeds<'a>(counters: Snapshot<'_>, section: &'a [u8]) -> Option<Run<'a>> {
    counters.runs().find(|run| run.root().starts_with(IF_ENTRY.as_oid()))?;
    Snapshot::from_trusted_bytes(section).ok()?.runs().find(|run| run.root() == IF_SPEED.as_oid())
}

/// The highest possible rate of one ifTable counter on each interface, derived from ifSpeed.
#[derive(Clone, Debug)]
pub struct LineRates<'a> {
    speeds: Values<'a>,
    bits_per_count: f64,
}

impl<'a> LineRates<'a> {
    pub fn new(column: Oid<'_>, speeds: &Run<'a>) -> Option<Self> {
        column.starts_with(IF_ENTRY.as_oid()).then(|| Self {
            speeds: speeds.values(),
            bits_per_count: if OCTETS.iter().any(|it| *it == column) {
                8.0
            } else {
                8.0 * SHORTEST_PACKET
            },
        })
    }

    /// The highest possible rate on the interface with this index. Indexes must ascend from call to
    /// call.
    pub fn ceiling(&mut self, index: Arcs<'_>) -> Option<f64> {
        loop {
            let mut ahead = self.speeds.clone();
            let (at, speed) = ahead.next_with_index()?;
            let order = at.cmp(index.clone());
            if order.is_ge() {
                // An ifSpeed of zero means unknown, and the maximum means too fast for a Gauge32.
                let is_known = |&it: &i128| order.is_eq() && 0 < it && it < u32::MAX.into();
                let speed = speed.as_integer().filter(is_known)?;
                return Some(speed as f64 * HEADROOM / self.bits_per_count);
            }
            self.speeds = ahead;
        }
    }
}

/// A poll's ifCounterDiscontinuityTime: the sysUpTime at which each interface's counters were
/// cleared.
pub struct Discontinuities {
    /// Each ifIndex that has had a discontinuity, in ascending order, with the number of ticks
    /// between the discontinuity and the poll.
    ages: Vec<(u32, u32)>,
    uptime: u32,
}

impl Discontinuities {
    /// Whether a run with this root is that column.
    pub fn are_in(root: Oid<'_>) -> bool {
        root == DISCONTINUITY_TIME.as_oid()
    }

    pub fn of_run(run: &Run<'_>, poll: Moment) -> Option<Self> {
        let (mut times, uptime) = (run.values(), poll.uptime?);
        let mut ages = Vec::new();
        while let Some((mut index, time)) = times.next_with_index() {
            // A discontinuity later than the poll's sysUpTime wraps to a very large age. It is
            // ignored now, and takes effect in the next poll.
            if let (Some(if_index), Value::TimeTicks(time @ 1..)) = (index.next(), time) {
                ages.push((if_index, uptime.wrapping_sub(time)));
            }
        }
        Some(Self { ages, uptime })
    }

    /// Copies `counters`, which were read at `then`, without the interfaces that have been cleared
    /// since. Those interfaces then get no rate. Returns `None` if no interface has been cleared.
    pub fn prune(&self, counters: &[u8], then: Moment) -> Option<SnapshotBuf> {
        let elapsed = self.uptime.wrapping_sub(then.uptime?);
        let recent = self.ages.iter().filter(|&&(_, age)| age < elapsed);
        let cleared: Vec<u32> = recent.map(|&(if_index, _)| if_index).collect();
        if cleared.is_empty() {
            return None;
        }
        let is_cleared = |name: Oid<'_>| {
            let if_index =
                ENTRIES.iter().find_map(|entry| name.strip_prefix(entry.as_oid())?.nth(1));
            if_index.is_some_and(|it| cleared.binary_search(&it).is_ok())
        };
        let mut builder = SnapshotBuilder::new();
        for run in Snapshot::from_bytes(counters).ok()?.runs() {
            let kept: Vec<_> =
                run.values().filter(|(name, _)| !is_cleared(name.as_oid())).collect();
            builder
                .push_run(run.root(), kept.iter().map(|(name, it)| (name.as_oid(), *it)))
                .ok()?;
        }
        Some(builder.finish())
    }
}
