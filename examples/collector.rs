//! A small SNMP collector, made of a `Connection` for each device, the codec and the memo.
//!
//! Run `cargo run --release --example collector`, and add `-- --help` for its other uses.

use std::{
    env,
    error::Error,
    hash::{BuildHasher, RandomState},
    io::{Write, stdout},
    net::{IpAddr, SocketAddr},
    process::ExitCode,
    time::Duration,
};

use cablewatch::{
    BufferPool, Community, Connection, Memo, Message, OidBuf, PackedOid, Value, Version,
    sim::{Config, Simulator},
    snmp::{ErrorStatus, Header, Pdu, RequestId},
};
use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, timeout_at};

const USAGE: &str = "\
usage: collector                           poll simulated modems
       collector [OPTIONS] HOST[:PORT]...  poll SNMP v2c agents (port 161 by default)
       collector [OPTIONS] --listen ADDR   print traps and informs (port 162 by default)

  --community TEXT  or set CABLEWATCH_COMMUNITY; by default polls use `public`, and traps any
  --strict          also report messages that snmp-parser refuses

Exits 0 on success, 1 if an agent or the network fails, and 2 on a usage error.";

const TIMEOUT: Duration = Duration::from_secs(1);
const TRIES: u32 = 3;

const SYS_DESCR: &str = "1.3.6.1.2.1.1.1.0";
const SYS_UPTIME: &str = "1.3.6.1.2.1.1.3.0";
const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";
const FIRST_CHANNEL_SNR: &str = "1.3.6.1.2.1.10.127.1.1.4.1.5.3";
const FIRST_CHANNEL_CODEWORDS: &str = "1.3.6.1.2.1.10.127.1.1.4.1.2.3";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = match Options::parse() {
        Ok(options) => options,
        Err(error) => {
            eprintln!("collector: {error}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let pool = BufferPool::default();
    let outcome = match &options.listen {
        _ if options.help => writeln!(stdout(), "{USAGE}").map_err(Into::into),
        Some(local) => print_traps(local, &options, &pool).await,
        None if options.agents.is_empty() => poll_simulated_modems(&options, &pool).await,
        None => poll_agents(&options, &pool).await,
    };
    outcome.inspect_err(|error| eprintln!("collector: {error}")).map_or(1, |()| 0).into()
}

async fn poll_simulated_modems(options: &Options, pool: &BufferPool) -> Result<()> {
    // With the simulator's own sockets, this stays below macOS's limit of 256 descriptors.
    const MODEMS: usize = 200;
    const ROUNDS: usize = 3;
    let simulator = Simulator::start(Config::new(MODEMS as u32))?;
    let mut modems = Vec::new();
    for device in simulator.devices() {
        let (node, tap) = (1 + device.number() / 50, 1 + device.number() % 50);
        let id: PackedOid = format!("12.{node}.{tap}").parse()?;
        let connection = Connection::connect(device.address(), pool).await?;
        modems.push((id, connection, device.community()));
    }

    let (memo, mut out) = (&Memo::new(MODEMS), stdout());
    writeln!(out, "round  id       name     uptime  SNR (0.1 dB)   codewords")?;
    for round in 1..=ROUNDS {
        let rows = try_join_all(modems.iter_mut().map(async |(id, connection, community)| {
            let names = [SYS_NAME, SYS_UPTIME, FIRST_CHANNEL_SNR, FIRST_CHANNEL_CODEWORDS];
            let values = get(connection, community, names, options.strict).await?;
            Result::Ok((memo.format(*id), values))
        }));
        for (id, [name, uptime, snr, codewords]) in rows.await?.into_iter().step_by(MODEMS / 4) {
            writeln!(
                out,
                "{round:<5}  {id:<7}  {name:<6} {uptime:>8}  {snr:>12}  {codewords:>10}"
            )?;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }

    let (ids, pooled) = (memo.stats(), pool.stats().peak);
    let used = (MODEMS * Connection::BUFFER_SIZE + pooled * BufferPool::BUFFER_SIZE) / 1024;
    let fixed = MODEMS * BufferPool::BUFFER_SIZE / 1024;
    writeln!(out, "\n{ROUNDS} rounds of {MODEMS} modems, of which 4 are shown")?;
    writeln!(out, "memo:    {} ids, {:.0}% hits", ids.len, 100.0 * ids.hit_rate())?;
    writeln!(out, "buffers: {used} KiB, where 64 KiB a connection would take {fixed} KiB")?;
    Ok(())
}

async fn poll_agents(options: &Options, pool: &BufferPool) -> Result<()> {
    let community = options.community.clone().unwrap_or_default();
    let poll = async |agent: &Endpoint| {
        // `localhost` is often both ::1 and 127.0.0.1, with an agent on only one of them.
        let mut outcome = Err("the name has no address".into());
        for address in tokio::net::lookup_host((&*agent.host, agent.port)).await? {
            outcome = match Connection::connect(address, pool).await {
                Ok(mut connection) => {
                    let names = [SYS_DESCR, SYS_NAME, SYS_UPTIME];
                    get(&mut connection, &community, names, options.strict).await
                }
                Err(error) => Err(error.into()),
            };
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    };
    let mut failed = 0;
    for agents in options.agents.chunks(100) {
        for (Endpoint { label, .. }, outcome) in
            agents.iter().zip(join_all(agents.iter().map(&poll)).await)
        {
            match outcome {
                Ok([descr, name, uptime]) => writeln!(
                    stdout(),
                    "{label}\n  sysDescr   {descr}\n  sysName    {name}\n  sysUpTime  {uptime}"
                )?,
                Err(error) => {
                    eprintln!("{label}: {error}");
                    failed += 1;
                }
            }
        }
    }
    match failed {
        0 => Ok(()),
        _ => Err(format!("{failed} of {} agents failed", options.agents.len()).into()),
    }
}

/// Asks for `names`, and returns their values as text that is safe for a terminal.
async fn get<const N: usize>(
    connection: &mut Connection,
    community: &Community,
    names: [&str; N],
    strict: bool,
) -> Result<[String; N]> {
    let names = names.map(|name| name.parse::<OidBuf>().expect("the names are constants"));
    // Positive and hard to guess. Retries keep it, so that a late answer to the first try counts.
    let asked = RequestId((RandomState::new().hash_one(()) >> 33) as i32 | 1);
    let header =
        Header { version: Version::V2c, community: community.expose(), pdu: Pdu::Get(asked) };
    let mut buffer = [0; 512];
    let request = header.encode(names.iter().map(|it| (it.as_oid(), Value::Null)), &mut buffer)?;

    let mut failure = format!("no reply to {TRIES} tries; check the address and the community");
    for _ in 0..TRIES {
        connection.socket().send(request).await?;
        let deadline = Instant::now() + TIMEOUT;
        while let Ok(packet) = timeout_at(deadline, connection.recv()).await {
            let packet = packet?;
            if strict {
                report_if_refused(&packet, packet.sender());
            }
            match Message::decode(&packet) {
                Ok(reply) => match reply.header.pdu {
                    Pdu::Response { id, status, .. } if id == asked => {
                        return values_of(&reply, status, &names);
                    }
                    _ => {} // a duplicate of an earlier reply, or another program's traffic
                },
                Err(error) => failure = format!("malformed reply: {error}"),
            }
        }
    }
    Err(failure.into())
}

/// Matches by name, since agents leave varbinds out and change their order.
fn values_of<const N: usize>(
    reply: &Message<'_>,
    status: ErrorStatus,
    names: &[OidBuf; N],
) -> Result<[String; N]> {
    if status != ErrorStatus::NO_ERROR {
        return Err(format!("the agent answered {status}").into());
    }
    let mut values = std::array::from_fn(|_| "(missing)".to_owned());
    for varbind in reply.varbinds() {
        let varbind = varbind.map_err(|error| format!("malformed reply: {error}"))?;
        if let Some(position) = names.iter().position(|name| *name == varbind.name) {
            values[position] = varbind.value.to_string();
        }
    }
    Ok(values)
}

async fn print_traps(local: &Endpoint, options: &Options, pool: &BufferPool) -> Result<()> {
    let socket = tokio::net::UdpSocket::bind((&*local.host, local.port)).await;
    let socket = socket.map_err(|error| format!("cannot listen on {}: {error}", local.label))?;
    eprintln!("listening on {}", socket.local_addr()?);
    let mut connection = Connection::new(socket, pool);
    loop {
        let packet = connection.recv().await?.into_owned();
        let sender = packet.sender();
        if options.strict {
            report_if_refused(&packet, sender);
        }
        match read_trap(&packet, &connection, options).await {
            Ok(line) => writeln!(stdout(), "{sender} {line}")?,
            Err(error) => eprintln!("{sender}: {error}"),
        }
    }
}

/// Describes a notification on one line, and acknowledges it if it is an inform.
async fn read_trap(
    packet: &cablewatch::net::Packet<'_>,
    connection: &Connection,
    options: &Options,
) -> Result<String> {
    let message = Message::decode(packet)?;
    if options.community.as_ref().is_some_and(|it| it.expose() != message.header.community) {
        return Err("wrong community".into());
    }
    let mut line = match message.header.pdu {
        Pdu::Trap(_) => "trap".to_owned(),
        Pdu::Inform(_) => "inform".to_owned(),
        Pdu::TrapV1(trap) => format!(
            "v1 trap: enterprise {}, agent {}, generic {}, specific {}, uptime {}",
            trap.enterprise, trap.agent, trap.generic, trap.specific, trap.uptime
        ),
        _ => return Err("neither a trap nor an inform".into()),
    };
    for varbind in message.varbinds() {
        let varbind = varbind?;
        line += &format!("; {} = {}", varbind.name, varbind.value);
    }
    if let Pdu::Inform(id) = message.header.pdu {
        // RFC 3416 section 4.2.7: the response repeats the varbinds.
        let pdu = Pdu::Response { id, status: ErrorStatus::NO_ERROR, index: 0 };
        let varbinds = message.varbinds().flatten().map(|it| (it.name, it.value));
        let mut buffer = vec![0; BufferPool::BUFFER_SIZE];
        let response = Header { pdu, ..message.header }.encode(varbinds, &mut buffer)?;
        connection.socket().send_to(response, packet.sender()).await?;
    }
    Ok(line)
}

fn report_if_refused(datagram: &[u8], sender: SocketAddr) {
    match snmp_parser::parse_snmp_generic_message(datagram) {
        Ok(([], _)) => {}
        Ok(_) => eprintln!("{sender}: snmp-parser leaves bytes after this message"),
        Err(error) => eprintln!("{sender}: snmp-parser refuses this message: {error}"),
    }
}

#[derive(Default)]
struct Options {
    agents: Vec<Endpoint>,
    listen: Option<Endpoint>,
    community: Option<Community>,
    strict: bool,
    help: bool,
}

impl Options {
    fn parse() -> Result<Self> {
        let secret = |text: std::ffi::OsString| Community::new(text.as_encoded_bytes());
        let community = env::var_os("CABLEWATCH_COMMUNITY").map(secret);
        let mut options = Self { community, ..Self::default() };
        let mut args = env::args_os().skip(1);
        while let Some(arg) = args.next() {
            let arg = arg.into_string().map_err(|_| "an argument is not UTF-8")?;
            // What follows `=` may be a secret, so errors name only the flag.
            let (flag, joined) = arg.split_once('=').map_or((&*arg, None), |(a, b)| (a, Some(b)));
            let mut value = || {
                let value = joined.map(Into::into).or_else(|| args.next());
                value.ok_or(format!("{flag} needs a value"))
            };
            match flag {
                "--community" => options.community = Some(secret(value()?)),
                "--listen" => {
                    options.listen = Some(Endpoint::parse(&value()?.to_string_lossy(), 162)?);
                }
                "--strict" => options.strict = true,
                "--help" | "-h" => options.help = true,
                _ if flag.starts_with('-') => return Err(format!("unknown option {flag:?}").into()),
                _ => options.agents.push(Endpoint::parse(&arg, 161)?),
            }
        }
        if options.listen.is_some() && !options.agents.is_empty() {
            return Err("give agents to poll or --listen, not both".into());
        }
        Ok(options)
    }
}

struct Endpoint {
    label: String,
    host: String,
    port: u16,
}

impl Endpoint {
    /// Reads a name or an address, with an optional port. An IPv6 address needs brackets to take one.
    fn parse(text: &str, default_port: u16) -> Result<Self> {
        let label = text.escape_debug().to_string();
        let without_zone = text.split('%').next().unwrap_or(text);
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port))
                if without_zone.parse::<IpAddr>().is_err() && !text.ends_with(']') =>
            {
                (host, port.parse().map_err(|_| format!("{label}: the port is not 0 to 65535"))?)
            }
            _ => (text, default_port),
        };
        match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host) {
            "" => Err(format!("\"{label}\" names no host").into()),
            host => Ok(Self { host: host.to_owned(), label, port }),
        }
    }
}
