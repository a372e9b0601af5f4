//! Matching a reply to its request.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    io,
    net::SocketAddr,
};

use cablewatch::{
    Message, OidBuf, Value,
    snmp::{DecodeError, EncodeError, ErrorStatus, Pdu, RequestId},
};

/// Why an agent gave no values.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("no reply to {tries} tries; check the address and the community")]
    NoReply { tries: u32 },
    #[error("malformed reply: {0}")]
    Malformed(#[from] DecodeError),
    #[error("the agent answered {0}")]
    Refused(ErrorStatus),
    #[error("cannot write the request: {0}")]
    Request(#[from] EncodeError),
    #[error(transparent)]
    Network(#[from] io::Error),
}

/// The value of one name, if the reply had it. It prints as text that is safe for a terminal.
#[derive(Clone, Copy)]
pub struct Reading<'a>(Option<Value<'a>>);

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(value) => value.fmt(f),
            None => f.pad("(missing)"),
        }
    }
}

pub fn random_request_id() -> RequestId {
    RequestId((RandomState::new().hash_one(()) >> 33) as i32 | 1)
}

/// The value of each of `names`, or `None` if the message does not answer the request `asked`.
pub fn readings<'a, const N: usize>(
    message: &Message<'a>,
    asked: RequestId,
    names: &[OidBuf; N],
) -> Result<Option<[Reading<'a>; N]>, Failure> {
    match message.header.pdu {
        Pdu::Response { id, status: ErrorStatus::NO_ERROR, .. } if id == asked => {}
        Pdu::Response { id, status, .. } if id == asked => return Err(Failure::Refused(status)),
        _ => return Ok(None),
    }
    // Match by name, since agents leave varbinds out and change their order.
    let mut readings = [Reading(None); N];
    for varbind in message.varbinds() {
        let varbind = varbind?;
        if let Some(position) = names.iter().position(|name| *name == varbind.name) {
            readings[position] = Reading(Some(varbind.value));
        }
    }
    Ok(Some(readings))
}

/// For `--strict`: reports a message that an independent decoder refuses. That decoder allocates.
pub fn check_with_snmp_parser(datagram: &[u8], sender: SocketAddr) {
    match snmp_parser::parse_snmp_generic_message(datagram) {
        Ok(([], _)) => {}
        Ok(_) => eprintln!("{sender}: snmp-parser leaves bytes after this message"),
        Err(error) => eprintln!("{sender}: snmp-parser refuses this message: {error}"),
    }
}
