//! Agents that misbehave, and well-behaved ones, the witnesses, that record how often they are
//! polled.
//!
//! They share a socket. Each has its id as its community, such as `twice-3`.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use cablewatch::{
    OidBuf,
    sim::Agent,
    snmp::{ErrorStatus, Header, Message, Pdu, Value},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{
    Options,
    verdicts::{Check, Verdicts},
};

/// The least that an agent must be able to send (RFC 3417 section 3.2).
const SMALLEST_LIMIT: usize = 484;
/// Made-up rows count from here, above the last arc of any column.
const FIRST_ROW: u32 = 1000;
/// The first name in a collection of the profile.
const SYS_DESCR: [u32; 8] = [1, 3, 6, 1, 2, 1, 1, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Witness,
    Twice,
    OtherPort,
    TooBig,
    Garbage,
    Truncated,
    Echo,
    Backwards,
    Endless,
}

/// Each with its name, and how many there are in 250,000 modems.
const KINDS: [(Kind, &str, u32); 9] = [
    (Kind::Witness, "witness", 500),
    (Kind::Twice, "twice", 25),
    (Kind::OtherPort, "other-port", 25),
    (Kind::TooBig, "too-big", 25),
    (Kind::Garbage, "garbage", 25),
    (Kind::Truncated, "truncated", 25),
    (Kind::Echo, "echo", 25),
    (Kind::Backwards, "backwards", 25),
    (Kind::Endless, "endless", 1),
];

impl Kind {
    pub fn of(id: &str) -> Option<Self> {
        let (name, _) = id.rsplit_once('-')?;
        KINDS.iter().find(|kind| kind.1 == name).map(|kind| kind.0)
    }

    /// What the API must say of its polls.
    pub fn status(self) -> &'static str {
        match self {
            Self::Witness | Self::Twice | Self::OtherPort | Self::TooBig => "OK",
            Self::Garbage | Self::Truncated => "MALFORMED",
            Self::Echo | Self::Backwards | Self::Endless => "PARTIAL",
        }
    }
}

pub struct OddAgents {
    socket: UdpSocket,
    other_port: UdpSocket,
    address: SocketAddr,
    modem: Agent,
    devices: u32,
    started: Instant,
}

/// What a witness has seen.
#[derive(Default)]
struct Collections {
    /// When a first request came that no other has followed yet. Retries do not move it.
    opening: Option<Instant>,
    last_two: [Option<Instant>; 2],
}

impl OddAgents {
    pub fn bind(devices: u32) -> Result<Self> {
        let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
        let (socket, other_port) = (bind()?, bind()?);
        socket.set_read_timeout(Some(Duration::from_millis(100)))?;
        let (address, modem, started) = (socket.local_addr()?, Agent::modem(), Instant::now());
        Ok(Self { socket, other_port, address, modem, devices, started })
    }

    /// Their rows of the inventory, which fit one page of the API.
    pub fn rows(&self) -> Vec<String> {
        let row = |name, number| format!("{name}-{number},{},{name}-{number},odd\n", self.address);
        let count = |most: u32| (most * self.devices.min(250_000)).div_ceil(250_000);
        let kinds = KINDS.iter();
        kinds.flat_map(|&(_, name, most)| (0..count(most)).map(move |it| row(name, it))).collect()
    }

    pub fn serve(&self, options: &Options, verdicts: &Verdicts, over: &AtomicBool) {
        let mut witnesses = HashMap::<String, Collections>::new();
        let (mut datagram, mut buffer) = ([0; 2048], vec![0; 1 << 15]);
        while !over.load(Relaxed) {
            let Ok((len, from)) = self.socket.recv_from(&mut datagram) else { continue };
            let Ok(request) = Message::decode(&datagram[..len]) else { continue };
            let id = String::from_utf8_lossy(request.header.community);
            let Some(kind) = Kind::of(&id) else { continue };
            if kind == Kind::Witness {
                let seen = witnesses.entry(id.to_string()).or_default();
                if let Some(span) = seen.span_of_three(&request) {
                    verdicts.note(Check::PollLimit, ensure_poll_limit(&id, span, options));
                }
            }
            let Some(reply) = self.reply(kind, &datagram[..len], &request, &mut buffer) else {
                continue;
            };
            let socket = if kind == Kind::OtherPort { &self.other_port } else { &self.socket };
            for _ in 0..if kind == Kind::Twice { 2 } else { 1 } {
                // A reply that is not sent is lost, as on a network.
                drop(socket.send_to(&reply, from));
            }
        }
    }

    fn reply(
        &self,
        kind: Kind,
        datagram: &[u8],
        request: &Message<'_>,
        buffer: &mut [u8],
    ) -> Option<Vec<u8>> {
        if let Kind::Echo | Kind::Backwards | Kind::Endless = kind {
            return respond(request, ErrorStatus::NO_ERROR, &invent_names(kind, request)?, buffer);
        }
        let elapsed = self.started.elapsed();
        let mut reply = self.modem.answer(datagram, 0, elapsed, buffer)?.to_vec();
        match kind {
            Kind::TooBig if reply.len() > SMALLEST_LIMIT => {
                return respond(request, ErrorStatus::TOO_BIG, &[], buffer);
            }
            Kind::Truncated => reply.truncate(reply.len() - 5),
            Kind::Garbage => {
                // The request-id lies within these, so the reply is matched and then read.
                let sound = request.header.community.len() + 19;
                for (at, byte) in reply.iter_mut().enumerate().skip(sound) {
                    *byte = xxh3_64_with_seed(&at.to_le_bytes(), elapsed.as_micros() as u64) as u8;
                }
            }
            _ => {}
        }
        Some(reply)
    }
}

fn respond(
    request: &Message<'_>,
    status: ErrorStatus,
    names: &[OidBuf],
    buffer: &mut [u8],
) -> Option<Vec<u8>> {
    let pdu = Pdu::Response { id: request.header.pdu.id()?, status, index: 0 };
    let header =
        Header { version: request.header.version, community: request.header.community, pdu };
    let varbinds = names.iter().map(|name| (name.as_oid(), Value::Integer(1)));
    Some(header.encode(varbinds, buffer).ok()?.to_vec())
}

/// The names of a reply whose columns stand still, run backwards in a circle, or never end.
fn invent_names(kind: Kind, request: &Message<'_>) -> Option<Vec<OidBuf>> {
    let asked = request.varbinds().map(|varbind| Some(varbind.ok()?.name.to_buf()));
    let mut names: Vec<_> = asked.collect::<Option<_>>()?;
    let (singles, repetitions) = match request.header.pdu {
        Pdu::GetBulk { non_repeaters, max_repetitions, .. } => (non_repeaters, max_repetitions),
        Pdu::GetNext(_) => (0, 1),
        _ => return Some(names),
    };
    let successor = |name: &OidBuf| {
        let mut arcs: Vec<_> = name.as_oid().arcs().collect();
        match (kind, arcs.pop_if(|last| *last >= FIRST_ROW)) {
            (Kind::Echo, _) => return Some(name.clone()),
            (Kind::Endless, row) => arcs.push(row.map_or(FIRST_ROW, |row| row + 1)),
            (_, None | Some(FIRST_ROW)) => arcs.push(FIRST_ROW + 50),
            (_, Some(row)) => arcs.push(row - 1),
        }
        OidBuf::from_arcs(arcs).ok()
    };
    let mut row = names.split_off(names.len().min(singles as usize));
    names = names.iter().map(|scalar| scalar.as_oid().join([0]).ok()).collect::<Option<_>>()?;
    for _ in 0..repetitions {
        row = row.iter().map(successor).collect::<Option<_>>()?;
        names.extend_from_slice(&row);
    }
    Some(names)
}

impl Collections {
    /// If this request confirms a collection: the time from the start of the last but one to its
    /// own.
    fn span_of_three(&mut self, request: &Message<'_>) -> Option<Duration> {
        if request.varbinds().next()?.ok()?.name.arcs().take(SYS_DESCR.len()).eq(SYS_DESCR) {
            self.opening.get_or_insert_with(Instant::now);
            return None;
        }
        let (start, [earlier, last]) = (self.opening.take()?, self.last_two);
        self.last_two = [last, Some(start)];
        Some(start - earlier?)
    }
}

fn ensure_poll_limit(id: &str, span: Duration, options: &Options) -> Result<()> {
    ensure!(span >= options.max_age.0, "{id} was collected three times in {span:?}");
    Ok(())
}
