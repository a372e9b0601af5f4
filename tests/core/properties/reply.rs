//! Any response as the answer to every request of a poll. The poller reads a table's rows by a path
//! of its own, which [`Message::varbinds`] does not take.

use std::{num::NonZero, sync::LazyLock, time::Instant};

use cablewatch::{
    Fetch, Job, Message, Oid, OidBuf, Plan, Snapshot, Target, Value,
    poll::{Config, Engine},
    snmp::{Encoder, Header, Pdu},
};

use super::message::{assert_printable, is_same, pairs};

static FETCHES: LazyLock<[Fetch; 4]> = LazyLock::new(|| {
    let name = |arcs| format!("1.3.6.1.{arcs}").parse::<OidBuf>().unwrap();
    [
        Fetch::Get(name("2.1.1.3.0")),
        Fetch::Column(name("2.1.2.2.1.10")),
        Fetch::Column(name("2.1.2.2.1.16")),
        Fetch::Get(name("4.1.99999.1")),
    ]
});

/// Returns how many values the poll kept.
pub fn check(datagram: &[u8]) -> usize {
    let Ok(reply) = Message::decode(datagram) else { return 0 };
    let Pdu::Response { status, index, .. } = reply.header.pdu else { return 0 };
    let (sent, mut buffer) = (pairs(&reply), vec![0; datagram.len() + 20]);

    let mut target = Target::new(([127, 0, 0, 1], 161).into(), "public");
    target.version = reply.header.version;
    let (mut engine, mut now) =
        (Engine::new(Config::default(), NonZero::<usize>::MAX), Instant::now());
    // A plan updates its estimates, so a shared plan would make one input's result depend on
    // another's.
    engine.submit(Job::new(target, &Plan::new(FETCHES.clone()), ()));
    // Each request must end an item, take a value, or make the next one smaller.
    let outcome = (0..200 + 4 * sent.len()).find_map(|_| {
        if let Some((to, id)) = engine.poll_transmit(now).map(|it| (it.to, it.id)) {
            let pdu = Pdu::Response { id, status, index };
            let mut encoder = Encoder::new(&mut buffer);
            encoder.push_all(&reply.varbinds()).unwrap();
            let answer = encoder.finish(&Header { community: b"public", pdu, ..reply.header });
            engine.handle_datagram(now, to, answer.unwrap());
        } else if let Some(deadline) = engine.next_deadline() {
            now = deadline;
            engine.handle_timeout(now);
        }
        engine.poll_outcome()
    });

    let outcome = outcome.expect("the poll does not end");
    outcome.failure.iter().for_each(assert_printable);
    let snapshot = Snapshot::from_bytes(outcome.snapshot.as_snapshot().as_bytes()).unwrap();
    for (name, value) in snapshot.values() {
        let is_this = |it: &(Oid<'_>, Value<'_>)| name == it.0 && is_same(value, it.1);
        assert!(sent.iter().any(is_this), "{name} = {value:?} was not sent");
    }
    snapshot.values().count()
}
