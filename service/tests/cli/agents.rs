//! Devices for the binary to poll, in the test's own process.

use std::{
    fmt::Write,
    net::{SocketAddr, UdpSocket},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use cablewatch::{
    Message, OidBuf, Value, Version,
    sim::{Addressing, Config, Recording, Simulator},
    snmp::{ErrorStatus, Header, Pdu},
};

pub const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";

pub fn modems(devices: u32) -> Simulator {
    Simulator::start(Config::new(devices)).unwrap()
}

/// One device at 127.0.0.1 that serves an snmprec file to the community `public`.
pub fn recorded(snmprec: impl AsRef<[u8]>) -> Simulator {
    let mut config = Config::new(1);
    config.agent = Recording::parse(snmprec.as_ref()).unwrap().agent;
    config.addressing = Addressing::Community;
    Simulator::start(config).unwrap()
}

/// An inventory in which each device's id is its sysName.
pub fn inventory(simulator: &Simulator) -> String {
    simulator.devices().fold("id,address,community\n".into(), |mut rows, device| {
        let community = device.community().expose().escape_ascii().to_string();
        writeln!(rows, "cm-{},{},{community}", device.number(), device.address()).unwrap();
        rows
    })
}

/// How a [`Scripted`] agent treats every request.
#[derive(Clone, Copy)]
pub enum Script {
    /// Answers with this value under each name that was asked for.
    Echo(Value<'static>),
    /// Answers with this value under this name, whatever was asked.
    Always(&'static str, Value<'static>),
    Refuse(ErrorStatus),
    /// Sends a good header, and a list of values that is cut short.
    Garble,
    Silent,
}

/// An agent that takes any community, and notes the credentials of each request.
pub struct Scripted {
    pub address: SocketAddr,
    heard: Arc<Mutex<Vec<(Version, String)>>>,
}

impl Scripted {
    pub fn start(script: Script) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        let agent = Self { address: socket.local_addr().unwrap(), heard: Arc::default() };
        let heard = Arc::downgrade(&agent.heard);
        thread::spawn(move || {
            let mut buffer = [0; 2048];
            while let Some(heard) = heard.upgrade() {
                let Ok((len, peer)) = socket.recv_from(&mut buffer) else { continue };
                let request = Message::decode(&buffer[..len]).unwrap();
                let community = request.header.community.escape_ascii().to_string();
                heard.lock().unwrap().push((request.header.version, community));
                if let Some(reply) = script.reply(&request) {
                    socket.send_to(&reply, peer).unwrap();
                }
            }
        });
        agent
    }

    /// The version and community of each request since the last call.
    pub fn take_heard(&self) -> Vec<(Version, String)> {
        std::mem::take(&mut self.heard.lock().unwrap())
    }
}

impl Script {
    fn reply(self, request: &Message<'_>) -> Option<Vec<u8>> {
        let (Pdu::Get(id) | Pdu::GetNext(id) | Pdu::GetBulk { id, .. }) = request.header.pdu else {
            panic!("a poller sent {:?}", request.header.pdu);
        };
        let encode = |status, names: &[OidBuf], value| {
            let pdu = Pdu::Response { id, status, index: 0 };
            let varbinds = names.iter().map(|name| (name.as_oid(), value));
            Header { pdu, ..request.header }.encode(varbinds, &mut [0; 2048]).unwrap().to_vec()
        };
        let asked: Vec<_> = request.varbinds().map(|it| it.unwrap().name.to_buf()).collect();
        Some(match self {
            Self::Echo(value) => encode(ErrorStatus::NO_ERROR, &asked, value),
            Self::Always(name, it) => encode(ErrorStatus::NO_ERROR, &[name.parse().unwrap()], it),
            Self::Refuse(status) => encode(status, &asked, Value::Null),
            Self::Garble => {
                let mut reply = encode(ErrorStatus::NO_ERROR, &asked, Value::Null);
                reply.truncate(reply.len() - 4);
                reply
            }
            Self::Silent => return None,
        })
    }
}
