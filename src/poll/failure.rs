//! The reasons for which a poll fails.

use std::{io, net::IpAddr, sync::Arc};

#[cfg(feature = "v3")]
use super::SecurityFailure;
use crate::{
    oid::OidBuf,
    snmp::{DecodeError, ErrorStatus},
};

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
        /// The OID in the plan that the error applies to.
        name: OidBuf,
    },
    /// The agent refused a SET, and changed nothing unless the status is `undoFailed`.
    #[cfg(feature = "set")]
    #[error("the agent answered {status} to the SET{}", name.as_ref().map_or(String::new(), |it| format!(" of {it}")))]
    #[non_exhaustive]
    SetRefused {
        /// The error.
        status: ErrorStatus,
        /// The name that it refused, or `None` if it refused the request as a whole.
        name: Option<OidBuf>,
    },
    /// The agent reported success, but sent nothing for this part of the plan, twice.
    #[error("the agent answered without a value for {name}")]
    #[non_exhaustive]
    EmptyReply {
        /// The first OID of the request.
        name: OidBuf,
    },
    /// A walk returned an OID that it had already returned, so it would never have ended.
    #[error("the agent went round in a circle at {name}")]
    #[non_exhaustive]
    RepeatedName {
        /// The repeated OID.
        name: OidBuf,
    },
    /// The poll reached [`Config::max_values`](super::Config::max_values).
    #[error("stopped at the limit of {0} values")]
    TooManyValues(u32),
    /// The large polls in progress together hold 256 MiB, or a client's call holds that by itself.
    #[error("stopped because the large polls in progress hold 256 MiB")]
    TooManyBytes,
    /// The poll reached [`Config::deadline`](super::Config::deadline).
    #[error("stopped at the poll's deadline")]
    Deadline,
    /// The system would not send the request.
    #[error("cannot send: {0}")]
    NotSent(Arc<io::Error>),
    /// The task behind a [`Client`](super::Client) ended during the call. A request may have been
    /// sent.
    #[error("the tokio runtime has shut down, or does not have I/O and timers enabled")]
    RuntimeFailed,
    /// The job's `start_by` passed while the limits delayed it.
    #[error("skipped, because it could not start in time")]
    Skipped,
    /// The caller ended it, with [`abandon`](super::Poller::abandon) or
    /// [`send_until`](super::Poller::send_until).
    #[error("abandoned")]
    Abandoned,
}

/// Two [`NotSent`](Failure::NotSent) are equal if their errors have the same kind and text.
impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        use Failure::*;

        match self {
            Timeout { tries } => matches!(other, Timeout { tries: it } if it == tries),
            OtherAddress(address) => matches!(other, OtherAddress(it) if it == address),
            Malformed(error) => matches!(other, Malformed(it) if it == error),
            #[cfg(feature = "v3")]
            Security(failure) => matches!(other, Security(it) if it == failure),
            Refused { status, name } => {
                matches!(other, Refused { status: a, name: b } if (a, b) == (status, name))
            }
            #[cfg(feature = "set")]
            SetRefused { status, name } => {
                matches!(other, SetRefused { status: a, name: b } if (a, b) == (status, name))
            }
            EmptyReply { name } => matches!(other, EmptyReply { name: it } if it == name),
            RepeatedName { name } => matches!(other, RepeatedName { name: it } if it == name),
            TooManyValues(limit) => matches!(other, TooManyValues(it) if it == limit),
            NotSent(error) => {
                matches!(other, NotSent(it) if it.kind() == error.kind() && it.to_string() == error.to_string())
            }
            TooManyBytes | Deadline | RuntimeFailed | Skipped | Abandoned => {
                std::mem::discriminant(self) == std::mem::discriminant(other)
            }
        }
    }
}

impl Eq for Failure {}
