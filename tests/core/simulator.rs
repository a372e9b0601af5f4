//! The simulator: its answers, and its fleet on real sockets.

use std::{
    net::{SocketAddr, UdpSocket},
    time::{Duration, Instant},
};

use cablewatch::{
    Message, Value, Version,
    sim::{Addressing, Agent, Config, Device, Recording, Simulator},
    snmp::{ErrorStatus, Header, Pdu, RequestId},
};

use crate::inputs::oid;

const ID: RequestId = RequestId(9);
const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";

fn request(version: Version, community: &[u8], pdu: Pdu<'_>, names: &[&str]) -> Vec<u8> {
    let names: Vec<_> = names.iter().map(|name| oid(name)).collect();
    let varbinds = names.iter().map(|name| (name.as_oid(), Value::Null));
    Header { version, community, pdu }.encode(varbinds, &mut [0; 1000]).unwrap().to_vec()
}

fn bulk(non_repeaters: u32, max_repetitions: u32) -> Pdu<'static> {
    Pdu::GetBulk { id: ID, non_repeaters, max_repetitions }
}

fn describe(reply: &[u8]) -> String {
    let message = Message::decode(reply).unwrap();
    let Pdu::Response { id: ID, status, index } = message.header.pdu else { panic!("{message:?}") };
    let values =
        message.varbinds().map(Result::unwrap).map(|it| format!("{}={}", it.name, it.value));
    let error = (status != ErrorStatus::NO_ERROR).then(|| format!("{status}@{index}"));
    error.into_iter().chain(values).collect::<Vec<_>>().join(" ")
}

#[test]
fn requests_are_answered_as_the_rfcs_say() {
    use Version::{V1, V2c};

    let file = format!("1.3.1|2|1\n1.3.2|70|2\n1.3.3|2|3\n1.2.1|4|{}", "x".repeat(200));
    let agent = Recording::parse(file.as_bytes()).unwrap().agent;
    let answer =
        |datagram: &[u8]| agent.answer(datagram, 0, Duration::ZERO, &mut [0; 120]).map(describe);
    for (version, pdu, names, expected) in [
        (V2c, Pdu::Get(ID), &["1.3.2", "1.3.9"][..], "1.3.2=2 1.3.9=NoSuchObject"),
        (V2c, Pdu::GetNext(ID), &["1.3", "1.3.1.5", "1.3.3"], "1.3.1=1 1.3.2=2 1.3.3=EndOfMibView"),
        (V2c, bulk(1, 2), &["1.3.2", "1.3", "1.3.1"], "1.3.3=3 1.3.1=1 1.3.2=2 1.3.2=2 1.3.3=3"),
        (V2c, bulk(0, u32::MAX), &["1.3.1"], "1.3.2=2 1.3.3=3 1.3.3=EndOfMibView"),
        (V2c, bulk(9, u32::MAX), &["1.3"], "1.3.1=1"),
        (V2c, bulk(0, 0), &["1.3"], ""),
        (V2c, bulk(0, 5), &["1.3", "1.2"], "1.3.1=1"),
        (V2c, Pdu::Get(ID), &["1.2.1"], "tooBig@0"),
        (V2c, Pdu::Set(ID), &["1.3.1"], "noAccess@1 1.3.1=Null"),
        (V1, Pdu::Get(ID), &["1.2.1"], "tooBig@0 1.2.1=Null"),
        (V1, Pdu::Get(ID), &["1.3.1", "1.3.2"], "noSuchName@2 1.3.1=Null 1.3.2=Null"),
        (V1, Pdu::GetNext(ID), &["1.3.1"], "1.3.3=3"),
        (V1, Pdu::GetNext(ID), &["1.3.3"], "noSuchName@1 1.3.3=Null"),
    ] {
        assert_eq!(answer(&request(version, b"c", pdu, names)).unwrap(), expected, "{pdu:?}");
    }
    assert_eq!(answer(&request(V1, b"c", bulk(0, 1), &["1.3"])), None);
    assert_eq!(answer(&request(V2c, b"c", Pdu::Trap(ID), &["1.3"])), None);
    assert_eq!(answer(b"not SNMP"), None);
}

#[test]
fn a_modems_counters_move_and_its_levels_are_its_own() {
    let modem = Agent::modem();
    let read = |name, device, seconds| {
        let (request, mut reply) = (request(Version::V2c, b"c", Pdu::Get(ID), &[name]), [0; 200]);
        let reply = modem.answer(&request, device, Duration::from_secs(seconds), &mut reply);
        let varbind = Message::decode(reply.unwrap()).unwrap().varbinds().next().unwrap();
        varbind.unwrap().value.as_integer().unwrap()
    };
    let (uptime, codewords) = ("1.3.6.1.2.1.1.3.0", "1.3.6.1.2.1.10.127.1.1.4.1.8.3");
    let snr = "1.3.6.1.2.1.10.127.1.1.4.1.5.3";
    for device in 0..10 {
        assert_eq!(read(uptime, device, 10) - read(uptime, device, 0), 1000);
        let counted = read(codewords, device, 10) - read(codewords, device, 0);
        assert!((200_000..=400_000).contains(&counted), "{counted}");
        assert_eq!(read(snr, device, 10), read(snr, device, 0));
    }
    assert!((1..10).any(|device| read(snr, device, 0) != read(snr, 0, 0)));
}

struct Client(UdpSocket);

impl Client {
    fn of(simulator: &Simulator) -> Self {
        let socket = UdpSocket::bind((simulator.device(0).address().ip(), 0)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        Self(socket)
    }

    fn send(&self, device: Device<'_>, pdu: Pdu<'_>) {
        let request = request(Version::V2c, device.community().expose(), pdu, &[SYS_NAME]);
        self.0.send_to(&request, device.address()).unwrap();
    }

    fn recv(&self) -> (String, SocketAddr) {
        let mut reply = [0; 2000];
        let (len, sender) = self.0.recv_from(&mut reply).unwrap();
        (describe(&reply[..len]), sender)
    }

    /// Replies keep their order, so this also shows that no earlier request was answered.
    fn next_reply_is_from(&self, device: Device<'_>) {
        self.send(device, Pdu::Get(ID));
        assert_eq!(self.recv(), (format!("{SYS_NAME}=cm-{}", device.number()), device.address()));
    }
}

fn start(devices: u32, change: impl FnOnce(&mut Config)) -> (Simulator, Client) {
    let mut config = Config::new(devices);
    change(&mut config);
    let simulator = Simulator::start(config).unwrap();
    let client = Client::of(&simulator);
    (simulator, client)
}

#[test]
fn each_addressing_mode_tells_devices_apart() {
    for addressing in [Addressing::Address, Addressing::Community, Addressing::CommunityV6] {
        let (simulator, client) = start(70_000, |config| config.addressing = addressing);
        for device in [0, 1, 254, 255, 65_535, 69_999].map(|number| simulator.device(number)) {
            assert!(device.address().ip().is_loopback());
            for wrong in ["private", "publicx", "public@70000", "public@"] {
                let request = request(Version::V2c, wrong.as_bytes(), Pdu::Get(ID), &["1.3"]);
                client.0.send_to(&request, device.address()).unwrap();
            }
            client.next_reply_is_from(device);
        }
        assert_eq!(simulator.asked().requests(), 6);
    }
}

#[test]
fn requests_are_counted_and_the_journal_is_bounded() {
    let (simulator, client) = start(2, |config| config.journal = 3);
    let pdus = [Pdu::Get(ID), Pdu::GetNext(ID), bulk(0, 2), bulk(0, 1), Pdu::Set(ID)];
    for pdu in pdus {
        client.send(simulator.device(1), pdu);
        client.recv();
    }
    let asked = simulator.device(1).asked();
    assert_eq!((asked.gets, asked.get_nexts, asked.get_bulks, asked.sets), (1, 1, 2, 1));
    assert_eq!((simulator.device(0).asked().requests(), simulator.asked()), (0, asked));
    let journal = simulator.take_journal().into_iter().map(|it| (it.device, it.pdu, it.names));
    assert!(journal.eq(pdus[..3].iter().map(|&pdu| (1, pdu, vec![oid(SYS_NAME)]))));
    assert!(simulator.take_journal().is_empty());
}

#[test]
fn dead_devices_count_requests_and_stay_silent() {
    let (simulator, client) = start(8, |config| config.dead = 0.25);
    let dead: Vec<_> = simulator.devices().filter(|device| device.is_dead()).collect();
    assert_eq!(dead.len(), 2);
    client.send(dead[0], Pdu::Get(ID));
    client.next_reply_is_from(simulator.device(0));
    assert_eq!(dead[0].asked().gets, 1);
    dead[0].set_dead(false);
    client.next_reply_is_from(dead[0]);
}

#[test]
fn replies_are_held_back_for_the_delay() {
    let delay = Duration::from_millis(60);
    let (simulator, client) = start(1, |config| config.delay = delay);
    let sent = Instant::now();
    client.next_reply_is_from(simulator.device(0));
    assert!(sent.elapsed() >= delay);
}

#[test]
fn the_stated_share_of_requests_is_lost() {
    for (loss, expected) in [(0.0, 100..=100), (0.3, 55..=85), (1.0, 0..=0)] {
        let (simulator, client) = start(1, |config| config.loss = loss);
        (0..100).for_each(|_| client.send(simulator.device(0), Pdu::Get(ID)));
        let deadline = Instant::now() + Duration::from_secs(20);
        while simulator.asked().gets < 100 {
            assert!(Instant::now() < deadline);
            std::thread::sleep(Duration::from_millis(1));
        }
        // Its thread sends what it has answered before it stops.
        drop(simulator);
        client.0.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
        let replies = (0..).take_while(|_| client.0.recv(&mut [0; 200]).is_ok()).count();
        assert!(expected.contains(&replies), "{replies} replies at a loss of {loss}");
    }
}

#[test]
fn impossible_settings_are_refused() {
    let error = |config| Simulator::start(config).unwrap_err().to_string();
    assert!(error(Config::new(0)).contains("from 1 to 16,777,214 devices"));
    let mut config = Config::new(1);
    config.loss = f64::NAN;
    assert!(error(config).contains("from 0 to 1"));
}

#[test]
fn a_negative_request_id_is_answered_with_that_id() {
    let (simulator, client) = start(2, |_| ());
    for id in [-1, i32::MIN].map(cablewatch::snmp::RequestId) {
        client.send(simulator.device(1), Pdu::Get(id));
        let mut reply = [0; 200];
        let len = client.0.recv(&mut reply).unwrap();
        let reply = cablewatch::Message::decode(&reply[..len]).unwrap();
        assert_eq!(reply.header.pdu.id(), Some(id));
        assert_eq!(reply.varbinds().next().unwrap().unwrap().value.as_str(), Some("cm-1"));
    }
}
