//! v3 notifications. A trap's sender is the authoritative engine, and an inform's receiver is
//! (RFC 3414 section 1.5.1). So we keep keys and a clock for each sender of traps, and one set of
//! keys for each user who sends informs.

use std::{
    collections::{HashMap, HashSet},
    mem,
    net::IpAddr,
    time::Instant,
};

use super::{Config, Rate, Reason, limiter::Limiter};
use crate::snmp::{
    EncodeError, Encoder, Message, Pdu,
    usm::{Authority, Clock, EngineId, EngineTime, Keys, Level, Opened, Refusal, Sealed, User},
};

/// Anybody can ask for a Report, in another's name. `snmpinform` asks for two before each inform.
const REPORTS_TO_ONE: Rate = Rate::of(20, 200);
const REPORTS_TO_ALL: Rate = Rate::of(5000, 5000);

pub(super) struct Usm {
    engine: EngineId,
    boots: u32,
    started: Instant,
    /// In the order of their names.
    accounts: Vec<Account>,
    peers: Peers,
    reports: Limiter,
}

struct Account {
    user: User,
    /// Localised to our engine.
    keys: Keys,
}

/// An engine that has sent an authentic trap.
struct Peer {
    user: User,
    keys: Keys,
    /// From its first trap that could be read.
    clock: Option<Clock>,
}

/// The engines heard most recently, in two generations. When the newer is full, the older is forgotten.
struct Peers {
    newer: HashMap<EngineId, Peer>,
    older: HashMap<EngineId, Peer>,
    generation: usize,
}

/// A message that passed.
pub(super) struct Unsealed<'a> {
    opened: Opened<'a>,
    /// What seals the response, if the message was addressed to our engine.
    ours: Option<(Authority, Keys)>,
}

impl Usm {
    pub(super) fn new(config: &Config, now: Instant) -> Self {
        let generation = config.senders.get() as usize;
        Self {
            engine: config.engine,
            boots: config.boots,
            started: now,
            accounts: Vec::new(),
            peers: Peers { newer: HashMap::new(), older: HashMap::new(), generation },
            reports: Limiter::new(
                now,
                Some(REPORTS_TO_ONE),
                Some(REPORTS_TO_ALL),
                REPORTS_TO_ALL.burst,
            ),
        }
    }

    pub(super) fn set_users(&mut self, users: &HashSet<User>) {
        self.accounts.retain(|account| users.contains(&account.user));
        for user in users {
            if self.accounts.iter().all(|account| account.user != *user) {
                self.accounts
                    .push(Account { user: user.clone(), keys: user.localize(&self.engine) });
            }
        }
        self.accounts.sort_by(|a, b| a.user.name().cmp(b.user.name()));
    }

    fn authority(&self, now: Instant) -> Authority {
        let seconds = now.saturating_duration_since(self.started).as_secs() as u32;
        Authority { engine: self.engine, time: EngineTime { boots: self.boots, seconds } }
    }

    /// Checks the user, the digest and the time, and decrypts into `plain`.
    pub(super) fn open<'a>(
        &mut self,
        now: Instant,
        datagram: &'a [u8],
        plain: &'a mut Vec<u8>,
    ) -> Result<Unsealed<'a>, Refusal> {
        let sealed = Sealed::parse(datagram).map_err(Refusal::Malformed)?;
        let (envelope, account) = (sealed.envelope, account(&self.accounts, &sealed));
        if envelope.engine == self.engine {
            let (authority, keys) = (self.authority(now), account.map(|it| &it.keys));
            let opened = authority.accept(&sealed, keys, plain)?;
            return Ok(Unsealed { opened, ours: keys.map(|keys| (authority, keys.clone())) });
        }
        // Some agents mark their traps as reportable, so only the PDU tells a trap from an inform.
        let opened = match account {
            _ if envelope.engine.is_empty() => Err(Refusal::UnknownEngine),
            Some(account) => self.peers.open(now, &sealed, &account.user, plain),
            None => Err(Refusal::UnknownUser),
        };
        match opened {
            Ok(opened) if matches!(opened.message.header.pdu, Pdu::Trap(_)) => {
                Ok(Unsealed { opened, ours: None })
            }
            Err(refusal) if !envelope.reportable => Err(refusal),
            _ => Err(Refusal::UnknownEngine),
        }
    }

    /// The Report that is due, if any. `earlier` is how often the same has happened before.
    pub(super) fn report<'b>(
        &mut self,
        now: Instant,
        to: IpAddr,
        datagram: &[u8],
        refusal: Refusal,
        earlier: u32,
        buffer: &'b mut [u8],
    ) -> Option<&'b [u8]> {
        let sealed = &Sealed::parse(datagram).ok()?;
        // A receiver without users does not speak v3, and stays silent.
        if self.accounts.is_empty() || !sealed.envelope.reportable {
            return None;
        }
        self.reports.take(now, to, datagram.len()).ok()?;
        let keys = account(&self.accounts, sealed).map(|it| &it.keys);
        self.authority(now).report(sealed, refusal, earlier.wrapping_add(1), keys, buffer)
    }
}

/// The account that a message names. Among several of one name, it is the one that fits, if any does.
fn account<'a>(accounts: &'a [Account], sealed: &Sealed<'_>) -> Option<&'a Account> {
    let (name, level) = (sealed.envelope.user, sealed.envelope.level);
    let from_first = &accounts[accounts.partition_point(|it| it.user.name() < name)..];
    let namesakes = &from_first[..from_first.partition_point(|it| it.user.name() == name)];
    if let [only] = namesakes {
        return Some(only);
    }
    let fits = |it: &&Account| {
        it.user.level() == level && (level == Level::NoAuthNoPriv || sealed.is_signed_by(&it.user))
    };
    namesakes.iter().find(fits).or(namesakes.first())
}

impl Peers {
    fn open<'a>(
        &mut self,
        now: Instant,
        sealed: &Sealed<'a>,
        user: &User,
        plain: &'a mut Vec<u8>,
    ) -> Result<Opened<'a>, Refusal> {
        let (engine, time) = (sealed.envelope.engine, sealed.envelope.time);
        if sealed.envelope.level != user.level() {
            return Err(Refusal::UnsupportedLevel);
        } else if user.level() == Level::NoAuthNoPriv {
            return sealed.open(&Keys::NONE, plain);
        }
        let peer = match self.newer.get_mut(&engine) {
            Some(peer) if peer.user == *user => peer,
            // Localising can cost a megabyte of hashing, so only those who know the password cause it.
            _ if sealed.is_signed_by(user) => self.meet(engine, user),
            _ => return Err(Refusal::WrongDigest),
        };
        let opened = sealed.open(&peer.keys, plain)?;
        let is_timely = peer.clock.get_or_insert_with(|| Clock::new(now, time)).accept(now, time);
        if is_timely { Ok(opened) } else { Err(Refusal::NotInTimeWindow) }
    }

    /// Puts an engine into the newer generation, with this user's keys and any clock that it had.
    #[cold]
    fn meet(&mut self, engine: EngineId, user: &User) -> &mut Peer {
        let peer = match self.newer.remove(&engine).or_else(|| self.older.remove(&engine)) {
            Some(peer) if peer.user == *user => peer,
            known => {
                let clock = known.and_then(|peer| peer.clock);
                Peer { user: user.clone(), keys: user.localize(&engine), clock }
            }
        };
        if self.newer.len() >= self.generation {
            mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.entry(engine).or_insert(peer)
    }
}

impl<'a> Unsealed<'a> {
    pub(super) fn message(&self) -> &Message<'a> {
        &self.opened.message
    }

    pub(super) fn is_authenticated(&self) -> bool {
        self.opened.envelope.level >= Level::AuthNoPriv
    }

    pub(super) fn respond<'b>(
        &self,
        pdu: Pdu<'_>,
        varbinds: Encoder<'b>,
    ) -> Result<&'b [u8], EncodeError> {
        let (authority, keys) = self.ours.as_ref().ok_or(EncodeError::NoKeys)?;
        authority.respond(&self.opened, keys, pdu, varbinds)
    }
}

pub(super) fn reason(refusal: Refusal) -> Reason {
    match refusal {
        Refusal::UnknownEngine => Reason::UnknownEngine,
        Refusal::UnknownUser => Reason::UnknownUser,
        Refusal::NotInTimeWindow => Reason::OutOfTime,
        Refusal::Malformed(_) => Reason::Malformed,
        Refusal::UnsupportedLevel | Refusal::WrongDigest | Refusal::Undecryptable => {
            Reason::Unauthentic
        }
    }
}
