//! A small SNMP collector, built from the library's low-level parts: a `Connection` for each
//! device, the message codec, and a `Memo` for device ids. It does not allocate per packet.
//!
//! Run `cargo run --release --example collector`, and add `-- --help` for its other uses.

mod agents;
mod options;
mod reply;
pub(crate) mod traps;

use std::{
    error::Error,
    io::{Write, stdout},
    process::ExitCode,
    time::Duration,
};

use cablewatch::{
    BufferPool, Community, Connection, Memo, Message, OidBuf, PackedOid, Value, Version, oid,
    sim::{Config, Simulator},
    snmp::{Header, Pdu},
};
use futures_util::future::try_join_all;
use options::{Mode, Options, USAGE};
use reply::{Failure, Reading};
use tokio::time::{Instant, sleep_until, timeout_at};

/// The number of simulated modems. Their sockets and the simulator's together stay below macOS's
/// default limit of 256 file descriptors.
const MODEMS: usize = 200;
const PERIOD: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(1);
const TRIES: u32 = 3;

static MODEM_NAMES: [OidBuf; 4] = [
    oid!("1.3.6.1.2.1.1.5.0"),              // sysName
    oid!("1.3.6.1.2.1.1.3.0"),              // sysUpTime
    oid!("1.3.6.1.2.1.10.127.1.1.4.1.5.3"), // the first channel's signal-to-noise ratio
    oid!("1.3.6.1.2.1.10.127.1.1.4.1.2.3"), // and its codewords without errors
];

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Ok(Options { mode, community, strict }) =
        Options::parse().inspect_err(|error| eprintln!("collector: {error}\n\n{USAGE}"))
    else {
        return ExitCode::from(2);
    };
    let outcome = match mode {
        Mode::Help => writeln!(stdout(), "{USAGE}").map_err(Into::into),
        Mode::Simulate => poll_modems(3, strict, &stdout()).await,
        Mode::Poll(agents) => agents::poll(&agents, &community.unwrap_or_default(), strict).await,
        Mode::Listen(local) => traps::listen(&local, community.as_ref(), strict).await,
    };
    outcome.inspect_err(|error| eprintln!("collector: {error}")).map_or(1, |()| 0).into()
}

/// Polls simulated modems, all at once, and prints every fiftieth.
pub(crate) async fn poll_modems(
    rounds: u32,
    strict: bool,
    mut out: impl Write + Copy,
) -> Result<()> {
    let simulator = Simulator::start(Config::new(MODEMS as u32))?;
    let (pool, memo, start) = (&BufferPool::default(), &Memo::new(MODEMS), Instant::now());
    writeln!(out, "round  id       name     uptime  SNR (0.1 dB)   codewords")?;

    try_join_all(simulator.devices().map(|modem| async move {
        let (node, tap) = (1 + modem.number() / 50, 1 + modem.number() % 50);
        let id: PackedOid = format!("12.{node}.{tap}").parse()?;
        let mut connection = Connection::connect(modem.address(), pool).await?;
        let (community, mut out) = (modem.community(), out);
        for round in 1..=rounds {
            sleep_until(start + PERIOD * round).await;
            get(
                &mut connection,
                &community,
                &MODEM_NAMES,
                strict,
                |[name, uptime, snr, codewords]| {
                    let id = memo.format(id);
                    if tap > 1 {
                        return Ok(());
                    }
                    writeln!(
                        out,
                        "{round:<5}  {id:<7}  {name:<6} {uptime:>8}  {snr:>12}  {codewords:>10}"
                    )
                },
            )
            .await??;
        }
        Result::<()>::Ok(())
    }))
    .await?;

    let (ids, pooled) = (memo.stats(), pool.stats().peak);
    let used = (MODEMS * Connection::BUFFER_SIZE + pooled * BufferPool::BUFFER_SIZE) / 1024;
    let fixed = MODEMS * BufferPool::BUFFER_SIZE / 1024;
    writeln!(out, "\n{rounds} rounds of {MODEMS} modems, of which 4 are shown")?;
    writeln!(out, "memo:    {} ids, {:.0}% hits", ids.len, 100.0 * ids.hit_rate())?;
    writeln!(out, "buffers: {used} KiB, where 64 KiB a connection would take {fixed} KiB")?;
    Ok(())
}

/// Sends a GET for `names`, and calls `show` with the values, which borrow the reply datagram.
async fn get<const N: usize, T>(
    connection: &mut Connection,
    community: &Community,
    names: &[OidBuf; N],
    strict: bool,
    show: impl FnOnce([Reading<'_>; N]) -> T,
) -> Result<T, Failure> {
    // The id is positive and hard to guess. Retries reuse it, so a late reply to an earlier try is
    // accepted.
    let id = reply::random_request_id();
    let header = Header { version: Version::V2c, community: community.expose(), pdu: Pdu::Get(id) };
    let mut buffer = [0; 512];
    let request = header.encode(names.iter().map(|it| (it.as_oid(), Value::Null)), &mut buffer)?;

    let mut failure = Failure::NoReply { tries: TRIES };
    for _ in 0..TRIES {
        connection.socket().send(request).await?;
        let deadline = Instant::now() + TIMEOUT;
        while let Ok(packet) = timeout_at(deadline, connection.recv()).await {
            let packet = packet?;
            if strict {
                reply::check_with_snmp_parser(&packet, packet.sender());
            }
            let reply = Message::decode(&packet).map_err(Failure::Malformed);
            match reply.and_then(|reply| reply::readings(&reply, id, names)) {
                Ok(Some(readings)) => return Ok(show(readings)),
                Ok(None) => {} // a duplicate of an earlier reply, or another program's traffic
                Err(error @ Failure::Malformed(_)) => failure = error, // a good one may follow
                Err(error) => return Err(error),
            }
        }
    }
    Err(failure)
}
