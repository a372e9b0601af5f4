//! The built-in DOCSIS profiles against the simulated plant, and the plant's disturbances.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket},
    time::Duration,
};

use cablewatch::{Client, Fetch, Message, OidBuf, Plan, SnapshotBuf, Target, Value, Version, poll};
use cablewatch_service::{
    demo::{Cmts, Generation, Modem, NOISY_NODE, OUTSIDE, Plant, Registration},
    docsis::{ChannelKind, ChannelReader, Channels, Description, Measure, Summary, Thresholds},
    fleet::targets,
    profile::{Catalogue, Profile},
};

fn oid(text: &str) -> OidBuf {
    let (name, index) = text.split_at(text.find('.').unwrap_or(text.len()));
    format!("{}{index}", Catalogue::built_in().by_name(name).expect(name).object.oid)
        .parse()
        .unwrap()
}

async fn poll(address: SocketAddr, profile: &str) -> SnapshotBuf {
    let plan = Plan::new(Profile::load(profile).unwrap().objects().map(targets::fetch));
    Client::new(Target::new(address, "public")).unwrap().poll(&plan).await.unwrap()
}

fn address(modem: Modem<'_>) -> SocketAddr {
    modem.agent().unwrap().address()
}

fn channels(snapshot: &SnapshotBuf) -> Channels {
    let mut reader = ChannelReader::default();
    for run in snapshot.as_snapshot().runs() {
        reader.add_run(&run, |_, _| None);
    }
    reader.finish()
}

/// Each row of a column, as its index and the value's text.
async fn rows(address: SocketAddr, column: &str) -> Vec<(String, String)> {
    let client = Client::new(Target::new(address, "public")).unwrap();
    let snapshot = client.walk(oid(column)).await.unwrap();
    let row = |(oid, value): (OidBuf, Value<'_>)| {
        let found = Catalogue::built_in().lookup(oid.as_oid()).unwrap();
        let index = found.decode_index().map(|it| crate::shown(it).join(" "));
        (index.unwrap_or_default(), found.object.format.text(value).unwrap().to_string())
    };
    snapshot.values().map(row).collect()
}

async fn column(address: SocketAddr, column: &str) -> Vec<String> {
    rows(address, column).await.into_iter().map(|(_, value)| value).collect()
}

/// The cells of a CMTS's column that belong to this modem.
async fn listed(cmts: Cmts<'_>, modem: Modem<'_>, name: &str) -> Vec<String> {
    let macs = column(cmts.address(), "docsIfCmtsCmStatusMacAddress").await;
    let rows = macs.into_iter().zip(column(cmts.address(), name).await);
    rows.filter(|(mac, _)| *mac == modem.id().to_string()).map(|(_, value)| value).collect()
}

/// What came of a walk that is expected to end in silence.
async fn until_silent(address: SocketAddr, column: &str) -> usize {
    let mut config = poll::Config::default();
    (config.timeout, config.retries) = (Duration::from_secs(1), 1);
    let client = Client::with_config(Target::new(address, "public"), config).unwrap();
    client.walk(oid(column)).await.unwrap_err().partial.values().count()
}

#[tokio::test]
async fn each_generations_profile_gives_its_channels_and_the_mixed_one_gives_them_all() {
    let plant = Plant::start(20).unwrap();
    for (number, generation, profile, counts) in [
        (8, Generation::Docsis20, "docsis20-modem", (1, 1)),
        (11, Generation::Docsis30, "docsis30-modem", (24, 4)),
        (1, Generation::Docsis31, "docsis31-modem", (33, 5)),
    ] {
        let modem = plant.modem(number);
        assert_eq!(modem.generation(), generation);
        for profile in [profile, "docsis-mixed"] {
            let snapshot = poll(address(modem), profile).await;
            let empty = snapshot.as_snapshot().runs().filter(|run| run.is_empty()).count();
            assert!(empty == 0 || profile == "docsis-mixed", "{profile} asks for too much");

            let channels = channels(&snapshot);
            let Channels { downstream, upstream } = &channels;
            assert_eq!((downstream.len(), upstream.len()), counts, "{profile}");
            for it in downstream {
                let levels = [it.frequency_hz, it.width_hz, it.power_dbmv, it.snr_db];
                assert!(levels.iter().all(Option::is_some) && it.channel_id.is_some(), "{it:?}");
                assert!(it.codewords.unerrored.is_some() && it.snr_db < Some(45.0), "{it:?}");
            }
            for it in upstream {
                let levels = [it.frequency_hz, it.width_hz, it.power_dbmv];
                assert!(levels.iter().all(Option::is_some) && it.t3_timeouts.is_some(), "{it:?}");
            }
            let breach = Summary::of_channels(&channels).breaches(&Thresholds::default()).next();
            assert_eq!(breach, None, "{channels:?}");
            if generation == Generation::Docsis31 {
                let (down, up) = (downstream[32], upstream[4]);
                assert_eq!((down.kind, down.frequency_hz), (ChannelKind::Ofdm, Some(808e6)));
                assert_eq!((up.kind, up.frequency_hz), (ChannelKind::Ofdm, Some(61e6)));
            }
            let text = snapshot.as_snapshot().get(oid("sysDescr.0").as_oid()).unwrap().as_text();
            assert!(Description::parse(text.unwrap()).firmware.is_some());
        }
    }
}

#[tokio::test]
async fn channels_come_as_well_from_a_whole_walk_or_from_version_1() {
    let plant = Plant::start(10).unwrap();
    let client = Client::new(Target::new(address(plant.modem(1)), "public")).unwrap();
    let walk = client.walk("1.3.6".parse().unwrap()).await.unwrap();
    let mut reader = ChannelReader::default();
    // Each value's own number stands in for its rate, to show that the two stay in step.
    assert!(reader.add_run(&walk.as_snapshot().runs().next().unwrap(), |_, value| {
        value.as_integer().map(|it| it as f64)
    }));
    let Channels { downstream, upstream } = reader.finish();
    assert_eq!((downstream.len(), upstream.len()), (33, 5));
    let mut counts = downstream.iter().map(|it| it.codewords.unerrored.unwrap());
    assert!(counts.all(|it| it.rate == Some(it.total as f64)));

    let mut target = Target::new(address(plant.modem(8)), "public");
    target.version = Version::V1;
    let profile = Profile::load("docsis20-modem").unwrap();
    let wide = Fetch::Walk(oid("docsIfSigQExtUnerroreds"));
    let plan = Plan::new(profile.objects().map(targets::fetch).chain([wide]));
    let snapshot = Client::new(target).unwrap().poll(&plan).await.unwrap();
    assert!(!snapshot.values().any(|(_, value)| matches!(value, Value::Counter64(_))));
    assert!(channels(&snapshot).downstream[0].codewords.uncorrectable.is_some());
}

#[tokio::test]
async fn the_noisy_node_has_the_lowest_snr_and_modem_0_the_lowest_of_all() {
    let plant = Plant::start(62).unwrap();
    let mut ranking = Vec::new();
    for modem in plant.modems().filter(|modem| modem.is_online()) {
        let channels = channels(&poll(address(modem), "docsis-modem").await);
        let lowest = channels.readings(Measure::DownstreamSnr).fold(f64::MAX, f64::min);
        ranking.push((lowest, modem));
    }
    ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_eq!((ranking.len(), ranking[0].1.number()), (59, 0));
    for (snr, modem) in ranking {
        let is_low = Some(snr) < Thresholds::default().of(Measure::DownstreamSnr).min;
        assert_eq!(is_low, modem.node() == Some(NOISY_NODE), "{snr} at {}", modem.number());
    }
}

#[tokio::test]
async fn the_cmtses_list_their_modems_in_new_and_old_tables() {
    let plant = Plant::start(14).unwrap();
    let [north, south, valley] = ["north", "south", "valley"].map(|it| plant.cmts(it).address());
    let states = "docsIf3CmtsCmRegStatusValue";
    assert_eq!(column(north, states).await, ["8", "8", "8", "8", "8", "8", "8", "1"]);
    assert_eq!(column(south, states).await, ["6"; 4]);
    assert_eq!(column(valley, states).await, [""; 0]);
    assert_eq!(column(valley, "docsIfCmtsCmStatusIpAddress").await, ["127.1.0.9", "127.1.0.10"]);
    let nodes =
        rows(north, "docsIf3MdNodeStatusMdDsSgId").await.into_iter().map(|(index, _)| index);
    let expected = ["1000 harbour 2", "1000 mill-lane 1", "1001 old-town 1", "1001 station-road 2"];
    assert_eq!(nodes.collect::<Vec<_>>(), expected);
    assert_eq!(until_silent(address(plant.modem(13)), "sysDescr").await, 0);

    let own = poll(north, "docsis-cmts").await;
    assert!(own.as_snapshot().runs().all(|run| !run.is_empty()));
    assert_eq!(channels(&own), Channels::default());
    for cmts in [north, south, valley] {
        let client = Client::new(Target::new(cmts, "public")).unwrap();
        let all = client.walk("1.3.6".parse().unwrap()).await.unwrap();
        let names: Vec<_> = all.values().map(|(name, _)| name).collect();
        assert!(names.len() > 500 && names.is_sorted_by(|a, b| a < b));
    }
}

#[tokio::test]
async fn a_restart_renumbers_every_row_and_a_walk_can_be_cut_short() {
    let plant = Plant::start(12).unwrap();
    let (north, macs) = (plant.cmts("north"), "docsIf3CmtsCmRegStatusMacAddr");
    let before = rows(north.address(), macs).await;
    north.restart();
    let after = rows(north.address(), macs).await;
    assert_eq!((before.len(), after.len()), (6, 6));
    assert!(before.iter().zip(&after).all(|(old, new)| old.0 == new.0 && old.1 != new.1));
    assert!(column(north.address(), "sysUpTime").await[0].parse::<u32>().unwrap() < 360_000);

    north.cut_walks_short(Some(4));
    assert_eq!(until_silent(north.address(), macs).await, 4);
    north.cut_walks_short(None);
    assert_eq!(rows(north.address(), macs).await, after);
}

#[tokio::test]
async fn modems_move_and_change_addresses() {
    let plant = Plant::start(10).unwrap();
    let (north, south) = (plant.cmts("north"), plant.cmts("south"));
    let [a, b, c] = [0, 1, 2].map(|number| plant.modem(number));
    let (state, ip) = ("docsIf3CmtsCmRegStatusValue", "docsIfCmtsCmStatusInetAddress");
    let name_at = async |ip: IpAddr| column((ip, plant.port()).into(), "sysName").await;

    c.move_to("south");
    assert_eq!([listed(north, c, state).await, listed(south, c, state).await], [["1"], ["6"]]);
    assert_eq!((c.cmts().name(), c.node()), ("south", Some("market-square")));
    c.set_state(Registration::Ranging);
    assert_eq!(listed(south, c, state).await, ["2"]);
    c.remove();
    assert!(listed(north, c, state).await.is_empty() && listed(south, c, state).await.is_empty());

    a.swap_addresses(b);
    assert_eq!(name_at([127, 1, 0, 1].into()).await, ["cm-1"]);
    assert_eq!(listed(north, a, ip).await, ["127.1.0.1"]);
    plant.update_tables();
    assert_eq!(listed(north, a, ip).await, ["127.1.0.2"]);

    for (address, is_allowed) in [(OUTSIDE, false), (Ipv6Addr::LOCALHOST.into(), true)] {
        a.set_address(address).unwrap();
        assert_eq!(plant.prefixes().iter().any(|it| it.contains(&address)), is_allowed);
        assert_eq!(listed(north, a, ip).await, [address.to_string()]);
        assert_eq!(plant.requests_to(address), 0);
        assert_eq!(name_at(address).await, ["cm-0"]);
        assert!(plant.requests_to(address) > 0);
    }
}

#[tokio::test]
async fn a_reboot_restarts_the_counters_and_sends_a_cold_start() {
    let plant = Plant::start(14).unwrap();
    let (modem, receiver) = (plant.modem(13), UdpSocket::bind("127.0.0.1:0").unwrap());
    receiver.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    plant.send_traps_to(receiver.local_addr().unwrap());
    modem.set_description("<b>new</b>");
    modem.reboot().unwrap();

    let mut buffer = [0; 512];
    let (len, sender) = receiver.recv_from(&mut buffer).unwrap();
    let trap = Message::decode(&buffer[..len]).unwrap().varbinds().last().unwrap().unwrap();
    assert_eq!(trap.value.to_string(), "1.3.6.1.6.3.1.1.5.1");
    assert_eq!(sender.ip(), modem.address());

    assert_eq!(column(address(modem), "sysDescr").await, ["<b>new</b>"]);
    let codewords = column(address(modem), "docsIfSigQExtUnerroreds").await;
    assert!(codewords[0].parse::<u64>().unwrap() < 40_000 * 3600);
}
