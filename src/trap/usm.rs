//! v3 notifications. A trap's sender is the authoritative engine, and an inform's receiver is
//! (RFC 3414 section 1.5.1). So we keep keys and a clock for each sender of traps, and one set of
//! keys for each user who sends informs.

use std::{
    collections::{HashMap, HashSet},
    mem,
    net::IpAddr,
    time::Instant,
};

use super::{Config, Identity, Rate, Reason, limiter::Limiter};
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
    /// Localised to our engine, in the order of their names.
    accounts: Vec<Account>,
    peers: Peers,
    reports: Limiter,
}

/// A user, with its keys for one engine.
struct Account {
    user: User,
    keys: Keys,
}

/// An engine that has sent an authentic trap.
#[derive(Default)]
struct Peer {
    /// The users whose digests it has sent.
    accounts: Vec<Account>,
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

/// Why a message did not pass, and what its sender is told.
#[derive(Clone, Copy)]
pub(super) struct Refused {
    pub(super) cause: Refusal,
    /// A message for another engine may be an inform that was meant for us, whatever else is wrong
    /// with it. Its sender must then learn our engine id.
    pub(super) report: Refusal,
}

impl From<Refusal> for Refused {
    fn from(cause: Refusal) -> Self {
        Self { cause, report: cause }
    }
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
        let is_kept = |account: &Account| users.contains(&account.user);
        // Peers are many, and have keys only for users that we have too.
        if !self.accounts.iter().all(is_kept) {
            self.accounts.retain(is_kept);
            let peers = self.peers.newer.values_mut().chain(self.peers.older.values_mut());
            peers.for_each(|peer| peer.accounts.retain(is_kept));
        }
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
    ) -> Result<Unsealed<'a>, Refused> {
        let sealed = Sealed::parse(datagram).map_err(Refusal::Malformed)?;
        let envelope = sealed.envelope;
        if envelope.engine == self.engine {
            let decrypts = |it: &Account| sealed.read(&it.keys, plain).is_ok();
            let keys = account(&self.accounts, &sealed, decrypts).map(|it| &it.keys);
            let authority = self.authority(now);
            let opened = authority.accept(&sealed, keys, plain)?;
            return Ok(Unsealed { opened, ours: keys.map(|keys| (authority, keys.clone())) });
        } else if envelope.engine.is_empty() {
            return Err(Refusal::UnknownEngine.into());
        }
        let decrypts = |it: &Account| {
            let keys = self.peers.meet(envelope.engine, &it.user).keys_of(&it.user);
            keys.is_some_and(|keys| sealed.read(keys, plain).is_ok())
        };
        let opened = match account(&self.accounts, &sealed, decrypts) {
            Some(account) => self.peers.open(now, &sealed, &account.user, plain),
            None => Err(Refusal::UnknownUser),
        };
        // Some agents mark their traps as reportable, so only the PDU tells a trap from an inform.
        let is_trap = |refusal| match envelope.level {
            Level::AuthPriv => refusal == Refusal::NotInTimeWindow,
            _ => sealed.plain().and_then(unless_inform).is_ok(),
        };
        match opened {
            Ok(opened) => Ok(Unsealed { opened, ours: None }),
            Err(refusal) if !envelope.reportable || is_trap(refusal) => Err(refusal.into()),
            Err(cause) => Err(Refused { cause, report: Refusal::UnknownEngine }),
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
        // Any other refusal of another engine's message is a trap's, which gets no Report whatever
        // its flag says (RFC 3412 section 6.4).
        let is_due = sealed.envelope.engine == self.engine || refusal == Refusal::UnknownEngine;
        // A receiver without users does not speak v3, and stays silent.
        if self.accounts.is_empty() || !sealed.envelope.reportable || !is_due {
            return None;
        }
        self.reports.take(now, to, datagram.len()).ok()?;
        // No Report is encrypted, so any privacy key will do.
        let keys = account(&self.accounts, sealed, |_| true).map(|it| &it.keys);
        self.authority(now).report(sealed, refusal, earlier.wrapping_add(1), keys, buffer)
    }
}

/// The account that a message names. Among several of one name, it is the one that comes nearest to
/// opening it. `decrypts` is asked only about those whose digest is right.
fn account<'a>(
    accounts: &'a [Account],
    sealed: &Sealed<'_>,
    mut decrypts: impl FnMut(&Account) -> bool,
) -> Option<&'a Account> {
    let (name, level) = (sealed.envelope.user, sealed.envelope.level);
    let from_first = &accounts[accounts.partition_point(|it| it.user.name() < name)..];
    let namesakes = &from_first[..from_first.partition_point(|it| it.user.name() == name)];
    if let [only] = namesakes {
        return Some(only);
    }
    let is_signer = |it: &&Account| level == Level::NoAuthNoPriv || sealed.is_signed_by(&it.user);
    let mut nearest = None;
    for signer in namesakes.iter().filter(is_signer) {
        if signer.user.level() != level {
            // A sender of informs may ask for the time below its level.
            nearest = nearest.or(Some(signer));
        } else if level != Level::AuthPriv || decrypts(signer) {
            return Some(signer);
        } else {
            nearest = Some(signer);
        }
    }
    nearest.or(namesakes.first())
}

/// An inform in another engine's name was meant for ours. Any other PDU is for the gate to judge, as it
/// is in v1 and v2c.
fn unless_inform(opened: Opened<'_>) -> Result<Opened<'_>, Refusal> {
    match opened.message.header.pdu {
        Pdu::Inform(_) => Err(Refusal::UnknownEngine),
        _ => Ok(opened),
    }
}

impl Peer {
    fn keys_of(&self, user: &User) -> Option<&Keys> {
        self.accounts.iter().find(|it| it.user == *user).map(|it| &it.keys)
    }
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
            return sealed.open(&Keys::NONE, plain).and_then(unless_inform);
        }
        let peer = match self.newer.get_mut(&engine) {
            Some(peer) if peer.keys_of(user).is_some() => peer,
            // Localising can cost a megabyte of hashing, so it takes a right digest, and is kept.
            _ if sealed.is_signed_by(user) => self.meet(engine, user),
            _ => return Err(Refusal::WrongDigest),
        };
        let keys = peer.keys_of(user).ok_or(Refusal::UnknownUser)?;
        let opened = sealed.open(keys, plain).and_then(unless_inform)?;
        let is_timely = peer.clock.get_or_insert_with(|| Clock::new(now, time)).accept(now, time);
        if is_timely { Ok(opened) } else { Err(Refusal::NotInTimeWindow) }
    }

    /// Puts an engine into the newer generation, with all that it had and this user's keys.
    #[cold]
    fn meet(&mut self, engine: EngineId, user: &User) -> &mut Peer {
        let known = self.newer.remove(&engine).or_else(|| self.older.remove(&engine));
        let mut peer = known.unwrap_or_default();
        if peer.keys_of(user).is_none() {
            // Nearly every engine has one user.
            peer.accounts.reserve_exact(1);
            peer.accounts.push(Account { user: user.clone(), keys: user.localize(&engine) });
        }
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

    pub(super) fn identity(&self) -> Identity<'a> {
        let Opened { envelope, context, .. } = self.opened;
        Identity { user: envelope.user, engine: envelope.engine, context }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Otherwise two traps, replayed in turn, would have their keys made again each time.
    #[test]
    fn an_engine_keeps_the_keys_of_each_user_that_is_still_accepted() {
        let (users, engine) = (["a", "b"].map(|it| User::new(it).unwrap()), EngineId::random());
        let mut usm = Usm::new(&Config::default(), Instant::now());
        usm.set_users(&users.clone().into());
        let kept = [0, 1, 0, 1].map(|at| usm.peers.meet(engine, &users[at]).accounts.len());
        assert_eq!(kept, [1, 2, 2, 2]);
        usm.set_users(&[users[1].clone()].into());
        assert_eq!(users.map(|it| usm.peers.newer[&engine].keys_of(&it).is_some()), [false, true]);
    }
}
