//! A dozen modems on two CMTSes, each with a fault of its own or none.
//!
//! | Modems | CMTS | Node | State |
//! |---|---|---|---|
//! | 0, 1, 2 | north | mill | Noisy: 0 is the worst, and 2 just passes |
//! | 3 | north | mill | Offline, with terrible values from before |
//! | 4, 5, 6 | north | quay | 5 receives too much power |
//! | 7 | north | quay | Stale, with terrible values from before |
//! | 8, 9, 10 | south | mill | Healthy |
//! | 11 | south | none | Never polled |

use std::time::Duration;

use cablewatch::Value::{self, Counter64, Gauge32, Integer, OctetString, TimeTicks};
use cablewatch_service::{
    docsis::{ChannelKind, Codewords, Count, MIXED_FLEET, Reception},
    profile::{Catalogue, Profile},
    store::{
        Connection, Member,
        discovered::{self, Census, Channel, Ending, Mac, Modem, State, Upstreams},
    },
    support::time::Timestamp,
};

use crate::world::{HOUR, Values, Watch, World};

pub const MODEMS: u8 = 12;
const DESCRIPTION: &[u8] =
    b"<b>Modem</b> <<HW_REV: 2; VENDOR: Example; BOOTR: 1; SW_REV: 7.1\xff; MODEL: CM-31>>";

pub fn id(number: u8) -> String {
    mac(number).to_string()
}

pub fn ids(numbers: &[u8]) -> serde_json::Value {
    numbers.iter().map(|&number| id(number)).collect()
}

fn mac(number: u8) -> Mac {
    Mac([0, 0, 0x5e, 0, 0x53, 0xa0 + number])
}

pub fn place(member: &mut Member<'_>) {
    let number = (0..MODEMS).find(|&number| id(number) == member.id).unwrap();
    member.address = format!("192.0.2.{}:161", number + 1);
    member.group = Some(if number < 8 { "north" } else { "south" });
    member.tags = vec![("mac_domain", "Cable1/0")];
    member.tags.extend(node(number).map(|node| ("node", node)));
    member.offline = number == 3;
}

fn node(number: u8) -> Option<&'static str> {
    (number < 11).then_some(if (4..8).contains(&number) { "quay" } else { "mill" })
}

/// What a modem answers when it has run for this many seconds: two channels down and one up, an
/// idle tuner, and one OFDM and one OFDMA channel. Its faults are on the channel with ifIndex 48.
pub fn values(number: u8, seconds: u32) -> Values {
    let snr = match number {
        0..=2 => 290 + 20 * i32::from(number),
        3 | 7 => 100,
        _ => 380 + i32::from(number),
    };
    let lost = |each: u64| Counter64(each * u64::from(seconds));
    let losses = if number < 2 { 20 - 10 * u64::from(number) } else { 0 };
    let values: &[(&str, &str, Value<'static>)] = &[
        ("sysDescr", "0", OctetString(DESCRIPTION)),
        ("sysUpTime", "0", TimeTicks(seconds * 100)),
        ("docsIfDownChannelId", "3", Integer(9)),
        ("docsIfDownChannelId", "48", Integer(1)),
        ("docsIfDownChannelFrequency", "3", Integer(603_000_000)),
        ("docsIfDownChannelFrequency", "48", Integer(555_000_000)),
        ("docsIfDownChannelFrequency", "49", Integer(0)),
        ("docsIfDownChannelModulation", "48", Integer(4)),
        ("docsIfDownChannelPower", "3", Integer(-23)),
        ("docsIfDownChannelPower", "48", Integer(if number == 5 { 125 } else { 31 })),
        ("docsIfDownChannelPower", "49", Integer(0)),
        ("docsIfSigQSignalNoise", "3", Integer(405)),
        ("docsIfSigQSignalNoise", "48", Integer(snr)),
        ("docsIfSigQSignalNoise", "49", Integer(0)),
        ("docsIfSigQExtUnerroreds", "48", lost(1000 - losses)),
        ("docsIfSigQExtCorrecteds", "48", Counter64(7)),
        ("docsIfSigQExtUncorrectables", "48", lost(losses)),
        ("docsIfUpChannelId", "4", Integer(2)),
        ("docsIfUpChannelFrequency", "4", Integer(30_600_000)),
        ("docsIf3CmStatusUsTxPower", "4", Integer(440)),
        ("docsIf3CmStatusUsT3Timeouts", "4", Value::Counter32(number.into())),
        ("docsIf31CmDsOfdmChannelPowerRxPower", "160.1", Integer(10)),
        ("docsIf31CmDsOfdmChannelPowerRxPower", "160.2", Integer(20)),
        ("docsPnmCmDsOfdmRxMerMean", "160", Gauge32(4150)),
        ("docsIf31CmUsOfdmaChanTxPower", "200", Gauge32(150)),
    ];
    let oid = |name| &Catalogue::built_in().by_name(name).unwrap().object.oid;
    values.iter().map(|&(name, index, value)| (format!("{}.{index}", oid(name)), value)).collect()
}

/// Stores the inventory, with no polls.
pub fn listed(world: &World) -> Watch {
    let mut watch = world.watch(2);
    let profile = Profile::load(MIXED_FLEET).unwrap();
    watch.set_members((0..MODEMS).map(id).collect(), profile, HOUR, place);
    watch
}

/// Stores the inventory and two polls of each modem, so that counters have rates.
pub fn polled(world: &World) -> Watch {
    let (watch, now) = (listed(world), Timestamp::now());
    for number in 0..11 {
        let last = if number == 7 { now - HOUR * 2 } else { now };
        watch.poll(&id(number), last - Duration::from_secs(20), &values(number, 1000));
        watch.poll(&id(number), last, &values(number, 1020));
    }
    watch
}

/// Stores two walks of `north`, in which higher-numbered modems have a worse upstream signal.
pub fn walk_north(world: &World, now: Timestamp) {
    let mut connection = Connection::open(&world.store).unwrap();
    let lease = discovered::lease(&mut connection, "north", HOUR).unwrap().unwrap();
    let first = now - Duration::from_secs(100);
    for (at, seconds) in [(first, 1000), (now, 1100)] {
        let mut census = Census::default();
        for number in 0..8 {
            let (mac, is_online) = (mac(number), number != 3);
            census.modems.push(Modem {
                key: mac.key(),
                mac,
                state: State(if is_online { 8 } else { 2 }),
                ipv4: None,
                ipv6: None,
                mac_domain: None,
                node: node(number).map(Into::into),
                since: first,
                listed_at: at,
                online_at: is_online.then_some(at),
            });
            let (uptime, channels) = (Some(seconds * 100), vec![heard(number, seconds)]);
            let upstreams = Upstreams { at, max_age: HOUR, uptime, session: 1, channels };
            census.upstreams.insert(mac.key(), is_online.then_some(upstreams));
        }
        census.modems.sort_by_key(|modem| modem.key);
        assert!(discovered::begin(&mut connection, &lease, "north", at).unwrap());
        let ending = Ending { at, error: None };
        assert!(discovered::save(&mut connection, &lease, "north", census, ending).unwrap());
    }
}

fn heard(number: u8, seconds: u32) -> Channel {
    let uncorrectable = Some(Count { total: u64::from(number) * u64::from(seconds), rate: None });
    Channel {
        if_index: 4001,
        channel_id: Some(2),
        name: Some("Cable1/0-upstream1".into()),
        kind: ChannelKind::SingleCarrier,
        reception: Reception {
            power_dbmv: Some(-0.5),
            snr_db: Some(33.0 - f64::from(number)),
            codewords: Codewords { uncorrectable, ..Codewords::default() },
        },
        wraps: false,
    }
}
