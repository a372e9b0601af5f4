//! USM for v3 notifications. The authoritative engine is the sender for a trap, and the receiver
//! for an inform (RFC 3414 section 1.5.1). So this module keeps keys and a clock for each engine
//! that sends traps, and for informs one set of keys per user, localised to the local engine.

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

/// The rate limit on Reports to one address. It is needed because anyone can trigger a Report with
/// a spoofed source. It allows for `snmpinform`, which needs two Reports before each inform.
const REPORTS_TO_ONE: Rate = Rate::of(20, 200);
const REPORTS_TO_ALL: Rate = Rate::of(5000, 5000);

/// The SNMPv3 state of a receiver: its own engine, its users, and the engines that send it traps.
pub(super) struct Usm {
    engine: EngineId,
    boots: u32,
    started: Instant,
    /// The configured users with keys for the local engine, sorted by name.
    users: Vec<LocalizedUser>,
    peers: Peers,
    reports: Limiter,
}

/// A user, with its keys for one engine.
struct LocalizedUser {
    user: User,
    keys: Keys,
}

/// An engine that has sent an authentic trap.
#[derive(Default)]
struct Peer {
    /// The users for which this engine has sent a valid digest, with keys localised to it.
    users: Vec<LocalizedUser>,
    /// The engine's clock, set by the first of its traps that could be decoded.
    clock: Option<Clock>,
}

/// A bounded cache of recently seen engines, in two generations. When the newer generation is full,
/// the older is discarded and the newer takes its place.
struct Peers {
    newer: HashMap<EngineId, Peer>,
    older: HashMap<EngineId, Peer>,
    generation: usize,
}

/// A message that passed the USM checks.
pub(super) struct VerifiedMessage<'a> {
    opened: Opened<'a>,
    /// The local engine and the keys with which to seal a response. `None` if the message was not
    /// addressed to the local engine.
    ours: Option<(Authority, Keys)>,
}

/// Why a message failed the USM checks, and what to report to its sender.
#[derive(Clone, Copy)]
pub(super) struct Rejection {
    pub(super) cause: Refusal,
    /// The refusal to put in the Report. It differs from `cause` for a message with another engine
    /// id that may be an inform. Whatever else is wrong with it, its sender first needs the local
    /// engine id.
    pub(super) report: Refusal,
}

impl From<Refusal> for Rejection {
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
            users: Vec::new(),
            peers: Peers { newer: HashMap::new(), older: HashMap::new(), generation },
            reports: Limiter::new(
                now,
                Some(REPORTS_TO_ONE),
                Some(REPORTS_TO_ALL),
                REPORTS_TO_ALL.burst,
            ),
        }
    }

    pub(super) fn set_users(&mut self, accepted: &HashSet<User>) {
        let is_kept = |entry: &LocalizedUser| accepted.contains(&entry.user);
        // There are many peers, so scan them only if a user was removed. They have keys only for
        // configured users.
        if !self.users.iter().all(is_kept) {
            self.users.retain(is_kept);
            let peers = self.peers.newer.values_mut().chain(self.peers.older.values_mut());
            peers.for_each(|peer| peer.users.retain(is_kept));
        }
        for user in accepted {
            if self.users.iter().all(|entry| entry.user != *user) {
                self.users
                    .push(LocalizedUser { user: user.clone(), keys: user.localize(&self.engine) });
            }
        }
        self.users.sort_by(|a, b| a.user.name().cmp(b.user.name()));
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
    ) -> Result<VerifiedMessage<'a>, Rejection> {
        let sealed = Sealed::parse(datagram).map_err(Refusal::Malformed)?;
        let envelope = sealed.envelope;
        if envelope.engine == self.engine {
            let decrypts = |it: &LocalizedUser| sealed.read(&it.keys, plain).is_ok();
            let keys = find_user(&self.users, &sealed, decrypts).map(|it| &it.keys);
            let authority = self.authority(now);
            let opened = authority.accept(&sealed, keys, plain)?;
            return Ok(VerifiedMessage {
                opened,
                ours: keys.map(|keys| (authority, keys.clone())),
            });
        } else if envelope.engine.is_empty() {
            return Err(Refusal::UnknownEngine.into());
        }
        let decrypts = |it: &LocalizedUser| {
            let keys = self.peers.promote(envelope.engine, &it.user).keys_of(&it.user);
            keys.is_some_and(|keys| sealed.read(keys, plain).is_ok())
        };
        let opened = match find_user(&self.users, &sealed, decrypts) {
            Some(entry) => self.peers.open(now, &sealed, &entry.user, plain),
            None => Err(Refusal::UnknownUser),
        };
        // Some agents mark their traps as reportable, so only the PDU tells a trap from an inform.
        let is_trap = |refusal| match envelope.level {
            Level::AuthPriv => refusal == Refusal::NotInTimeWindow,
            _ => sealed.plain().and_then(unless_inform).is_ok(),
        };
        match opened {
            Ok(opened) => Ok(VerifiedMessage { opened, ours: None }),
            Err(refusal) if !envelope.reportable || is_trap(refusal) => Err(refusal.into()),
            Err(cause) => Err(Rejection { cause, report: Refusal::UnknownEngine }),
        }
    }

    /// Builds the Report for a refused message, if one should be sent. `earlier` is the count of
    /// earlier refusals of this kind.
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
        // A message with another engine id that was refused for any other reason is a trap. Traps
        // get no Report, even if their reportable flag is set (RFC 3412 section 6.4).
        let is_due = sealed.envelope.engine == self.engine || refusal == Refusal::UnknownEngine;
        // A receiver without users does not speak v3, and stays silent.
        if self.users.is_empty() || !sealed.envelope.reportable || !is_due {
            return None;
        }
        self.reports.take(now, to, datagram.len()).ok()?;
        // No Report is encrypted, so any privacy key will do.
        let keys = find_user(&self.users, sealed, |_| true).map(|it| &it.keys);
        self.authority(now).report(sealed, refusal, earlier.wrapping_add(1), keys, buffer)
    }
}

/// Finds the user that a message names. If several users have that name, it picks the one that
/// passes the most checks: digest, then security level, then decryption. `decrypts` is called only
/// for users whose digest matches.
fn find_user<'a>(
    users: &'a [LocalizedUser],
    sealed: &Sealed<'_>,
    mut decrypts: impl FnMut(&LocalizedUser) -> bool,
) -> Option<&'a LocalizedUser> {
    let (name, level) = (sealed.envelope.user, sealed.envelope.level);
    let from_first = &users[users.partition_point(|it| it.user.name() < name)..];
    let same_name = &from_first[..from_first.partition_point(|it| it.user.name() == name)];
    if let [only] = same_name {
        return Some(only);
    }
    let is_signer =
        |it: &&LocalizedUser| level == Level::NoAuthNoPriv || sealed.is_signed_by(&it.user);
    let mut best_match = None;
    for signer in same_name.iter().filter(is_signer) {
        if signer.user.level() != level {
            // Keep this user as a fallback: a sender of informs may synchronise its clock at a
            // lower level than its own.
            best_match = best_match.or(Some(signer));
        } else if level != Level::AuthPriv || decrypts(signer) {
            return Some(signer);
        } else {
            best_match = Some(signer);
        }
    }
    best_match.or(same_name.first())
}

/// Refuses an inform that carries another engine's id, because informs must be addressed to the
/// local engine. Other PDU types pass, and are checked by the gate as in v1 and v2c.
fn unless_inform(opened: Opened<'_>) -> Result<Opened<'_>, Refusal> {
    match opened.message.header.pdu {
        Pdu::Inform(_) => Err(Refusal::UnknownEngine),
        _ => Ok(opened),
    }
}

impl Peer {
    fn keys_of(&self, user: &User) -> Option<&Keys> {
        self.users.iter().find(|it| it.user == *user).map(|it| &it.keys)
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
            // Localising a privacy key can hash a megabyte. So it is done only after the digest has
            // been verified, and the result is cached.
            _ if sealed.is_signed_by(user) => self.promote(engine, user),
            _ => return Err(Refusal::WrongDigest),
        };
        let keys = peer.keys_of(user).ok_or(Refusal::UnknownUser)?;
        let opened = sealed.open(keys, plain).and_then(unless_inform)?;
        let is_timely = peer.clock.get_or_insert_with(|| Clock::new(now, time)).accept(now, time);
        if is_timely { Ok(opened) } else { Err(Refusal::NotInTimeWindow) }
    }

    /// Moves an engine into the newer generation, or adds it there, and makes sure that it has keys
    /// for `user`.
    #[cold]
    fn promote(&mut self, engine: EngineId, user: &User) -> &mut Peer {
        let known = self.newer.remove(&engine).or_else(|| self.older.remove(&engine));
        let mut peer = known.unwrap_or_default();
        if peer.keys_of(user).is_none() {
            // Nearly every engine has one user.
            peer.users.reserve_exact(1);
            peer.users.push(LocalizedUser { user: user.clone(), keys: user.localize(&engine) });
        }
        if self.newer.len() >= self.generation {
            mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.entry(engine).or_insert(peer)
    }
}

impl<'a> VerifiedMessage<'a> {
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

    /// If only one user's keys were kept, replaying two traps alternately would force the keys to
    /// be derived again each time.
    #[test]
    fn an_engine_keeps_the_keys_of_each_user_that_is_still_accepted() {
        let (users, engine) = (["a", "b"].map(|it| User::new(it).unwrap()), EngineId::random());
        let mut usm = Usm::new(&Config::default(), Instant::now());
        usm.set_users(&users.clone().into());
        let kept = [0, 1, 0, 1].map(|at| usm.peers.promote(engine, &users[at]).users.len());
        assert_eq!(kept, [1, 2, 2, 2]);
        usm.set_users(&[users[1].clone()].into());
        assert_eq!(users.map(|it| usm.peers.newer[&engine].keys_of(&it).is_some()), [false, true]);
    }
}
