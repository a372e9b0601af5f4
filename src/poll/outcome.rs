//! How a poll ended.

use std::{
    fmt, io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Instant,
};

#[cfg(feature = "v3")]
use super::SecurityFailure;
use super::{Learned, Remote};
use crate::{
    oid::OidBuf,
    snapshot::SnapshotBuf,
    snmp::{DecodeError, ErrorStatus},
};

/// The result of one [`Job`](super::Job).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The job's tag.
    pub tag: T,
    /// The device's address.
    pub address: SocketAddr,
    /// What was read: one run for each part of the plan, or none if the poll was skipped.
    pub snapshot: SnapshotBuf,
    /// The first reason why something was not read. An object that the device lacks is no failure.
    pub failure: Option<Failure>,
    /// When the first request left, or the poll was skipped.
    pub started: Instant,
    /// How many requests were sent, retries included.
    pub requests: u32,
    /// Give this to the device's next job.
    pub learned: Learned,
    /// Give this to the device's next job too, if it speaks SNMPv3.
    pub remote: Remote,
}

impl<T> Outcome<T> {
    /// The outcome in one word.
    pub fn status(&self) -> Status {
        let Some(failure) = &self.failure else { return Status::Ok };
        match failure {
            Failure::Abandoned => Status::Skipped,
            _ if self.snapshot.as_snapshot().runs().any(|run| !run.is_empty()) => Status::Partial,
            Failure::RepeatedName { .. } => Status::Partial,
            Failure::Timeout { .. } | Failure::Deadline | Failure::OtherAddress(_) => {
                Status::Timeout
            }
            #[cfg(feature = "v3")]
            Failure::Security(SecurityFailure::Unanswered) => Status::Timeout,
            Failure::Malformed(_) => Status::Malformed,
            Failure::Skipped => Status::Skipped,
            _ => Status::Error,
        }
    }
}

/// An [`Outcome`] in one word. These six are all: a new [`Failure`] falls under one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// Everything that the device has was read.
    Ok,
    /// Some of it was read.
    Partial,
    /// No usable reply came.
    Timeout,
    /// The device's replies could not be decoded.
    Malformed,
    /// The device refused, or the request could not be sent.
    Error,
    /// It says nothing of the device: the job's `start_by` passed first, or the caller abandoned it.
    Skipped,
}

impl Status {
    /// The word, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Partial => "partial",
            Self::Timeout => "timeout",
            Self::Malformed => "malformed",
            Self::Error => "error",
            Self::Skipped => "skipped",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why a poll did not read everything.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// A request and its retries got no reply. An agent is also silent when the community is wrong.
    #[error("no reply after {tries} {}", if *tries == 1 { "try" } else { "tries" })]
    #[non_exhaustive]
    Timeout {
        /// How often the request was sent.
        tries: u16,
    },
    /// The only replies came from this other address. See
    /// [`Target::any_reply_address`](super::Target::any_reply_address).
    #[error("refused a reply from another address, {0}")]
    OtherAddress(IpAddr),
    /// The only replies could not be decoded.
    #[error("undecodable reply: {0}")]
    Malformed(DecodeError),
    /// SNMPv3's security refused a request or its replies.
    #[cfg(feature = "v3")]
    #[error(transparent)]
    Security(SecurityFailure),
    /// The agent answered with an error.
    #[error("the agent answered {status} for {name}")]
    #[non_exhaustive]
    Refused {
        /// The error.
        status: ErrorStatus,
        /// The part of the plan that it was about.
        name: OidBuf,
    },
    /// The agent reported success, but sent nothing for this part of the plan, twice.
    #[error("the agent answered without a value for {name}")]
    #[non_exhaustive]
    EmptyReply {
        /// The first name that it was asked for.
        name: OidBuf,
    },
    /// A walk came back to a name that it had passed, and would never have ended.
    #[error("the agent went round in a circle at {name}")]
    #[non_exhaustive]
    RepeatedName {
        /// That name.
        name: OidBuf,
    },
    /// The poll reached [`Config::max_values`](super::Config::max_values).
    #[error("stopped at the limit of {0} values")]
    TooManyValues(u32),
    /// The large polls in progress together hold 256 MiB.
    #[error("stopped because the large polls in progress hold 256 MiB")]
    TooManyBytes,
    /// The poll reached [`Config::deadline`](super::Config::deadline).
    #[error("stopped at the poll's deadline")]
    Deadline,
    /// The system would not send the request.
    #[error("cannot send: {0}")]
    NotSent(Arc<io::Error>),
    /// The job's `start_by` passed while the caps held it back.
    #[error("skipped, because it could not start in time")]
    Skipped,
    /// The caller ended it, with [`abandon`](super::Poller::abandon) or
    /// [`send_until`](super::Poller::send_until).
    #[error("abandoned")]
    Abandoned,
}
