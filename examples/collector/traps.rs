//! Printing traps and informs, and acknowledging the informs.

use std::{
    io::{self, Write, stdout},
    net::SocketAddr,
};

use cablewatch::{
    BufferPool, Community, Connection, Message,
    snmp::{DecodeError, EncodeError, ErrorStatus, Header, Pdu},
};
use tokio::net::UdpSocket;

use super::{Result, options::Endpoint, reply};

/// What went wrong with one datagram. The collector reports it, and goes on.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error("wrong community")]
    WrongCommunity,
    #[error("neither a trap nor an inform")]
    NotANotification,
    #[error("cannot acknowledge the inform: {0}")]
    Response(#[from] EncodeError),
    #[error("cannot acknowledge the inform: {0}")]
    Network(#[from] io::Error),
}

pub(super) async fn listen(
    local: &Endpoint,
    community: Option<&Community>,
    strict: bool,
) -> Result<()> {
    let socket = UdpSocket::bind((&*local.host, local.port)).await;
    let socket = socket.map_err(|error| format!("cannot listen on {}: {error}", local.label))?;
    eprintln!("listening on {}", socket.local_addr()?);
    let (pool, mut out) = (BufferPool::default(), stdout());
    let connection = Connection::new(socket, &pool);
    loop {
        handle_next(&connection, &pool, community, strict, &mut out).await?;
    }
}

/// Receives one datagram and prints it. Without a `community`, any is accepted.
pub async fn handle_next(
    connection: &Connection,
    pool: &BufferPool,
    community: Option<&Community>,
    strict: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let packet = connection.recv_shared().await?;
    let sender = packet.sender();
    if strict {
        reply::check_with_snmp_parser(&packet, sender);
    }
    let outcome = match decode(&packet, community) {
        Ok(message) => {
            print(out, sender, &message)?;
            acknowledge(&message, sender, connection, pool).await
        }
        Err(problem) => Err(problem),
    };
    outcome.unwrap_or_else(|problem| eprintln!("{sender}: {problem}"));
    Ok(())
}

/// Decodes a notification and validates all its varbinds, so that printing cannot fail halfway.
fn decode<'a>(datagram: &'a [u8], community: Option<&Community>) -> Result<Message<'a>, Problem> {
    let message = Message::decode(datagram)?;
    if community.is_some_and(|it| it.expose() != message.header.community) {
        return Err(Problem::WrongCommunity);
    }
    if !matches!(message.header.pdu, Pdu::Trap(_) | Pdu::TrapV1(_) | Pdu::Inform(_)) {
        return Err(Problem::NotANotification);
    }
    message.varbinds().try_for_each(|varbind| varbind.map(drop))?;
    Ok(message)
}

fn print(out: &mut impl Write, sender: SocketAddr, message: &Message<'_>) -> io::Result<()> {
    match message.header.pdu {
        Pdu::TrapV1(trap) => write!(
            out,
            "{sender} v1 trap: enterprise {}, agent {}, generic {}, specific {}, uptime {}",
            trap.enterprise, trap.agent, trap.generic, trap.specific, trap.uptime
        ),
        Pdu::Inform(_) => write!(out, "{sender} inform"),
        _ => write!(out, "{sender} trap"),
    }?;
    for varbind in message.varbinds().flatten() {
        write!(out, "; {} = {}", varbind.name, varbind.value)?;
    }
    writeln!(out)
}

async fn acknowledge(
    message: &Message<'_>,
    sender: SocketAddr,
    connection: &Connection,
    pool: &BufferPool,
) -> Result<(), Problem> {
    let Pdu::Inform(id) = message.header.pdu else { return Ok(()) };
    // RFC 3416 section 4.2.7: the response repeats the varbinds.
    let pdu = Pdu::Response { id, status: ErrorStatus::NO_ERROR, index: 0 };
    let varbinds = message.varbinds().flatten().map(|it| (it.name, it.value));
    let mut buffer = pool.take();
    let response = Header { pdu, ..message.header }.encode(varbinds, &mut buffer)?;
    connection.socket().send_to(response, sender).await?;
    Ok(())
}
