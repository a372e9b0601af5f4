//! [`Gate`]: decoding, authenticating and rate-limiting notifications, without a socket or a clock.

use std::{fmt, net::IpAddr, time::Instant};

#[cfg(feature = "v3")]
use super::usm::{self, Usm};
use super::{
    Config, Credentials, Notification, Reason, Stats,
    limiter::{Exceeded, Limiter},
};
use crate::{
    oid::MAX_ARCS,
    snmp::{Community, EncodeError, Encoder, ErrorStatus, Header, Message, Pdu},
};

/// UDP's largest payload over IPv6. A response is no longer than its inform.
const LARGEST_REPLY: usize = 65_527;

/// The logic of a [`Receiver`](super::Receiver) without its I/O, for callers that have their own
/// socket.
///
/// Credentials are checked before rate limits. So a sender without valid credentials can neither
/// use up a device's rate limit nor occupy an entry in memory.
///
/// ```
/// use std::time::Instant;
/// use cablewatch::trap::{Config, Gate, Reason, Verdict};
///
/// # let cold_start = b"\x30\x21\x02\x01\x00\x04\x06public\xa4\x14\x06\x01\x2b\x40\x04\0\0\0\0\
/// #     \x02\x01\x00\x02\x01\x00\x43\x01\x00\x30\x00";
/// let mut config = Config::default();
/// config.credentials.communities.insert("s3cret".into());
/// let mut gate = Gate::new(config, Instant::now());
/// let verdict = gate.handle(Instant::now(), [192, 0, 2, 7].into(), cold_start);
/// assert!(matches!(verdict, Verdict::Dropped { reason: Reason::UnknownCommunity, .. }));
/// ```
pub struct Gate {
    /// The keys come from the configuration and not from the network, so a fast hash is safe.
    communities: foldhash::HashSet<Community>,
    #[cfg(feature = "v3")]
    usm: Usm,
    filter: NotificationFilter,
    stats: Stats,
    /// Scratch buffers for a decrypted PDU, a v1 trap's translated OID, and a reply.
    #[cfg(feature = "v3")]
    plain: Vec<u8>,
    name: Vec<u8>,
    reply: Box<[u8]>,
}

/// The result of [`Gate::handle`] for one datagram.
#[non_exhaustive]
#[must_use = "a verdict may hold a datagram to send back"]
#[cfg_attr(
    feature = "v3",
    expect(clippy::large_enum_variant, reason = "a box would allocate for each trap")
)]
pub enum Verdict<'a> {
    /// The datagram is an accepted trap or inform.
    #[non_exhaustive]
    Accepted {
        /// The decoded notification.
        notification: Notification<'a>,
        /// For an inform, the response. Send it once the inform has been stored or handled.
        response: Option<&'a [u8]>,
    },
    /// The datagram was dropped.
    #[non_exhaustive]
    Dropped {
        /// Why it was dropped.
        reason: Reason,
        /// A v3 Report to send back immediately. It tells the sender the receiver's engine id and
        /// time, or why its message was refused. Reports have their own rate limits.
        report: Option<&'a [u8]>,
    },
}

/// The checks that follow authentication: the message must be a valid notification, and its origin
/// must be within the rate limits.
struct NotificationFilter {
    relays: Vec<IpAddr>,
    limiter: Limiter,
}

impl Gate {
    /// Creates a gate. `now` is the start time of its SNMPv3 engine.
    pub fn new(config: Config, now: Instant) -> Self {
        let mut gate = Self {
            communities: Default::default(),
            #[cfg(feature = "v3")]
            usm: Usm::new(&config, now),
            filter: NotificationFilter {
                relays: config.relays.iter().map(IpAddr::to_canonical).collect(),
                limiter: Limiter::new(now, config.sender_rate, config.total_rate, config.senders),
            },
            stats: Stats::default(),
            #[cfg(feature = "v3")]
            plain: Vec::new(),
            name: Vec::with_capacity(5 * (MAX_ARCS + 2)),
            reply: vec![0; LARGEST_REPLY].into(),
        };
        gate.set_credentials(&config.credentials);
        gate
    }

    /// Replaces the accepted credentials. The state of rate limits and engine clocks is kept.
    pub fn set_credentials(&mut self, credentials: &Credentials) {
        self.communities = credentials.communities.iter().cloned().collect();
        #[cfg(feature = "v3")]
        self.usm.set_users(&credentials.users);
    }

    /// The totals so far.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Decides whether to accept one datagram, and counts it in the statistics.
    pub fn handle<'a>(&'a mut self, now: Instant, from: IpAddr, datagram: &'a [u8]) -> Verdict<'a> {
        let (from, len) = (from.to_canonical(), datagram.len());
        let verdict = match Message::decode(datagram) {
            Ok(message) if self.communities.contains(message.header.community) => {
                let admitted = self.filter.admit(now, from, len, &message, &mut self.name);
                Verdict::of(admitted, &message, &mut self.reply, |pdu, varbinds| {
                    varbinds.finish(&Header { pdu, ..message.header })
                })
            }
            Ok(_) => Verdict::unreported(Reason::UnknownCommunity),
            #[cfg(feature = "v3")]
            Err(crate::snmp::DecodeError::UnsupportedVersion) => {
                match self.usm.open(now, datagram, &mut self.plain) {
                    Ok(opened) => {
                        let message = opened.message();
                        let admitted = self.filter.admit(now, from, len, message, &mut self.name);
                        let is_authenticated = opened.is_authenticated();
                        let admitted = admitted.map(|mut notification| {
                            notification.is_authenticated = is_authenticated;
                            notification.identity = Some(opened.identity());
                            notification
                        });
                        Verdict::of(admitted, message, &mut self.reply, |pdu, varbinds| {
                            opened.respond(pdu, varbinds)
                        })
                    }
                    Err(usm::Rejection { cause, report: refusal }) => {
                        let reason = usm::reason(cause);
                        let count = self.stats.dropped(usm::reason(refusal)) as u32;
                        let report =
                            self.usm.report(now, from, datagram, refusal, count, &mut self.reply);
                        Verdict::Dropped { reason, report }
                    }
                }
            }
            Err(_) => Verdict::unreported(Reason::Malformed),
        };
        self.stats.datagrams += 1;
        match verdict {
            Verdict::Accepted { response: None, .. } => self.stats.traps += 1,
            Verdict::Accepted { response: Some(_), .. } => self.stats.informs += 1,
            Verdict::Dropped { reason, report } => {
                self.stats.count_drop(reason, from);
                self.stats.reports += u64::from(report.is_some());
            }
        }
        verdict
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").field("stats", &self.stats).finish_non_exhaustive()
    }
}

impl NotificationFilter {
    #[inline]
    fn admit<'a>(
        &mut self,
        now: Instant,
        from: IpAddr,
        len: usize,
        message: &Message<'a>,
        name: &'a mut Vec<u8>,
    ) -> Result<Notification<'a>, Reason> {
        let notification = Notification::read(message, from, self.relays.contains(&from), name)?;
        match self.limiter.take(now, notification.origin, len) {
            Ok(()) => Ok(notification),
            Err(Exceeded::Sender) => Err(Reason::SenderRate),
            Err(Exceeded::Total) => Err(Reason::TotalRate),
        }
    }
}

impl<'a> Verdict<'a> {
    fn unreported(reason: Reason) -> Self {
        Self::Dropped { reason, report: None }
    }

    /// Builds the verdict, including the response to an inform. That response repeats the inform's
    /// varbinds (RFC 3416 section 4.2.7), and `wrap` adds the header for its SNMP version.
    #[inline]
    fn of(
        admitted: Result<Notification<'a>, Reason>,
        message: &Message<'_>,
        reply: &'a mut [u8],
        wrap: impl FnOnce(Pdu<'static>, Encoder<'a>) -> Result<&'a [u8], EncodeError>,
    ) -> Self {
        let notification = match admitted {
            Ok(notification) => notification,
            Err(reason) => return Verdict::unreported(reason),
        };
        let Pdu::Inform(id) = message.header.pdu else {
            return Self::Accepted { notification, response: None };
        };
        let pdu = Pdu::Response { id, status: ErrorStatus::NO_ERROR, index: 0 };
        let mut varbinds = Encoder::new(reply);
        match varbinds.push_all(&message.varbinds()).and_then(|()| wrap(pdu, varbinds)) {
            Ok(response) => Self::Accepted { notification, response: Some(response) },
            Err(_) => Verdict::unreported(Reason::Malformed),
        }
    }
}

/// Omits the replies, because they contain the community.
impl fmt::Debug for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted { notification, .. } => {
                f.debug_tuple("Accepted").field(notification).finish()
            }
            Self::Dropped { reason, .. } => f.debug_tuple("Dropped").field(reason).finish(),
        }
    }
}
