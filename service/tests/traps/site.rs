//! A watcher that receives traps, and simulated modems that send them.

use std::net::{IpAddr, SocketAddr, UdpSocket};

use cablewatch::{
    Message, OidBuf, Value, Version,
    snmp::{Header, Pdu, RequestId},
};
use cablewatch_service::store::{
    Connection, Settings,
    events::{self, Event, Filter},
};

use crate::{
    process::Process,
    wait::PATIENCE,
    world::{World, wait_for},
};

pub const TEXT: &str = "1.3.6.1.2.1.69.1.5.8.1.7.1";

pub struct Site {
    pub watch: Process,
    pub world: World,
    pub address: SocketAddr,
    pub db: String,
}

impl Site {
    /// Four modems, with these further settings. `db` is a path or a URL.
    pub fn new(db: &str, settings: &str) -> Self {
        Self::of(World::new(4), db, settings)
    }

    pub fn of(world: World, db: &str, settings: &str) -> Self {
        world.configure(&format!("profile = 'system'\nstore.db = '{db}'\n{settings}"));
        let db = if db.contains("://") { db.into() } else { world.path(db).display().to_string() };
        let watch = world.watch("--traps 127.0.0.1:0");
        let address = watch.logs("receiving traps on ").parse().unwrap();
        Self { watch, world, address, db }
    }

    pub fn modem_ip(&self, number: u32) -> IpAddr {
        self.world.simulator.device(number).address().ip()
    }

    pub fn modem(&self, number: u32) -> Sender {
        self.sender(self.modem_ip(number))
    }

    pub fn sender(&self, ip: impl Into<IpAddr>) -> Sender {
        let socket = UdpSocket::bind((ip.into(), 0)).unwrap();
        socket.connect(self.address).unwrap();
        Sender(socket)
    }

    pub fn connection(&self) -> Connection {
        Connection::open(&Settings::at(self.db.as_str())).unwrap()
    }

    /// All that is stored now, oldest first.
    pub fn stored(&self) -> Vec<Event> {
        let page = events::read(&mut self.connection(), &Filter::default(), usize::MAX).unwrap();
        page.rows.into_iter().rev().collect()
    }

    /// The same once there are this many.
    #[track_caller]
    pub fn events(&self, count: usize) -> Vec<Event> {
        let events = wait_for("events", || Some(self.stored()).filter(|it| it.len() >= count));
        assert_eq!(events.len(), count, "{events:#?}");
        events
    }

    pub fn dropped(&self, reason: &str) -> u32 {
        self.watch.metric(&format!("cablewatch_traps_dropped_total{{reason=\"{reason}\"}}")) as u32
    }

    #[track_caller]
    pub fn drops(&self, reason: &str, count: u32) {
        wait_for(reason, || (self.dropped(reason) >= count).then_some(()));
    }
}

/// It sends v2c coldStarts.
pub struct Sender(UdpSocket);

impl Sender {
    pub fn send(&self, community: &str, pdu: Pdu<'_>, texts: &[(&str, &str)]) {
        let oid = |text: &str| text.parse::<OidBuf>().unwrap();
        let (name, trap) = (oid("1.3.6.1.6.3.1.1.4.1.0"), oid("1.3.6.1.6.3.1.1.5.1"));
        let texts: Vec<_> = texts.iter().map(|(name, text)| (oid(name), text.as_bytes())).collect();
        let texts = texts.iter().map(|(name, text)| (name.as_oid(), Value::OctetString(text)));
        let varbinds = [(name.as_oid(), Value::Oid(trap.as_oid()))].into_iter().chain(texts);
        let header = Header { version: Version::V2c, community: community.as_bytes(), pdu };
        self.0.send(header.encode(varbinds, &mut [0; 65_000]).unwrap()).unwrap();
    }

    pub fn trap(&self, community: &str, text: &str) {
        self.send(community, Pdu::Trap(RequestId(0)), &[(TEXT, text)]);
    }

    pub fn inform(&self, community: &str, id: i32) {
        self.send(community, Pdu::Inform(RequestId(id)), &[]);
    }

    /// Waits for a response, and returns its id.
    #[track_caller]
    pub fn response(&self) -> i32 {
        let mut buffer = [0; 65_000];
        self.0.set_nonblocking(false).and(self.0.set_read_timeout(Some(PATIENCE))).unwrap();
        let len = self.0.recv(&mut buffer).unwrap();
        match Message::decode(&buffer[..len]).unwrap().header.pdu {
            Pdu::Response { id, .. } => id.0,
            other => panic!("{other:?}"),
        }
    }

    pub fn has_response(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        self.0.peek(&mut [0; 1500]).is_ok()
    }
}

/// The text of each event's first value.
pub fn texts(events: &[Event]) -> Vec<String> {
    events.iter().flat_map(|event| event.values().next()).map(|it| it.1.to_string()).collect()
}
