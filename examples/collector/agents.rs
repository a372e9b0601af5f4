//! Polling the agents that the command line names.

use std::io::{Write, stdout};

use cablewatch::{BufferPool, Community, Connection, OidBuf, oid};
use futures_util::{StreamExt, stream};

use super::{Result, get, options::Endpoint};

/// How many agents are polled at once. Each needs a file descriptor while it is polled.
const AT_ONCE: usize = 100;

static NAMES: [OidBuf; 3] = [
    oid!("1.3.6.1.2.1.1.1.0"), // sysDescr
    oid!("1.3.6.1.2.1.1.5.0"), // sysName
    oid!("1.3.6.1.2.1.1.3.0"), // sysUpTime
];

/// Prints each agent's sysDescr, sysName and sysUpTime as the replies arrive.
pub async fn poll(agents: &[Endpoint], community: &Community, strict: bool) -> Result<()> {
    let pool = &BufferPool::default();
    let mut outcomes = stream::iter(agents)
        .map(|agent| async move { (agent, poll_one(agent, community, strict, pool).await) })
        .buffer_unordered(AT_ONCE);
    let mut failed = 0;
    while let Some((agent, outcome)) = outcomes.next().await {
        if let Err(error) = outcome {
            eprintln!("{}: {error}", agent.label);
            failed += 1;
        }
    }
    match failed {
        0 => Ok(()),
        _ => Err(format!("{failed} of {} agents failed", agents.len()).into()),
    }
}

async fn poll_one(
    agent: &Endpoint,
    community: &Community,
    strict: bool,
    pool: &BufferPool,
) -> Result<()> {
    let Endpoint { label, host, port } = agent;
    let poll_at = async |address| {
        let mut connection = Connection::connect(address, pool).await?;
        get(&mut connection, community, &NAMES, strict, |[descr, name, uptime]| {
            writeln!(
                stdout(),
                "{label}\n  sysDescr   {descr}\n  sysName    {name}\n  sysUpTime  {uptime}"
            )
        })
        .await
    };
    // `localhost` is often both ::1 and 127.0.0.1, with an agent on only one of them.
    let mut failure = "the name has no address".into();
    for address in tokio::net::lookup_host((host.as_str(), *port)).await? {
        match poll_at(address).await {
            Ok(printed) => return Ok(printed?),
            Err(error) => failure = error.into(),
        }
    }
    Err(failure)
}
