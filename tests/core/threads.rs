//! The promise that the library's types and futures can move between threads. The compiler checks
//! it.

use std::error::Error;

use cablewatch::*;
use futures_util::stream::Empty;

const fn shared<T: Send + Sync>() {}
const fn error<E: Error + Send + Sync + 'static>() {}

const _: () = {
    shared::<(BufferPool, Connection, net::Packet<'_>, net::PooledBuffer)>();
    shared::<(Memo, Oid<'_>, OidBuf, PackedOid, oid::Arcs<'_>, oid::OidText)>();
    shared::<(Community, Message<'_>, snmp::Encoder<'_>, snmp::Varbind<'_>)>();
    shared::<(SnapshotBuf, snapshot::SnapshotBuilder, snapshot::Runs<'_>, snapshot::Values<'_>)>();
    shared::<(Client, Job<()>, Poller<()>, poll::Engine<()>, poll::Outcome<()>)>();
    shared::<poll::Outcomes<'_, (), Empty<Job<()>>>>();
    shared::<(trap::Config, trap::Gate, trap::Receipt, trap::Receiver, trap::Verdict<'_>)>();
    shared::<(blocking::Client, ValueBuf, snapshot::Table<2>, trap::NotificationBuf)>();
    error::<poll::ClientError>();
    error::<poll::Failure>();
};

#[cfg(feature = "sim")]
const _: () = shared::<(sim::Recording, sim::Simulator, sim::Device<'_>)>();

#[cfg(feature = "v3")]
const _: () = shared::<(User, snmp::usm::Keys, snmp::usm::Opened<'_>, snmp::usm::Sealed<'_>)>();

fn _futures_are_send(
    client: &Client,
    poller: &mut Poller<()>,
    connection: &mut Connection,
    receiver: &mut trap::Receiver,
    name: OidBuf,
) {
    fn send(_: impl Future + Send) {}
    send(client.get([name.clone()]));
    send(client.table(name.clone(), [1, 2]));
    #[cfg(feature = "set")]
    send(client.set([(name.clone(), Value::Null)]));
    send(client.walk(name));
    send(poller.next_outcome());
    send(connection.recv());
    send(connection.recv_shared());
    send(connection.recv_with(|bytes, _| bytes.len()));
    send(receiver.recv(|_, _| ()));
}
