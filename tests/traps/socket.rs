//! The receiver on real sockets.

use std::{
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    time::Duration,
};

use cablewatch::{
    BufferPool, Message, Value,
    snmp::Pdu,
    trap::{Config, Receipt, Receiver},
};
use futures_util::FutureExt;
use tokio::time::timeout;

use crate::messages::*;

const PATIENCE: Duration = Duration::from_secs(30);

/// A receiver on `ip`, and a socket that is connected to its port at `to`.
fn pair(ip: IpAddr, to: IpAddr, config: Config) -> (Receiver, UdpSocket) {
    let receiver = Receiver::bind((ip, 0).into(), config, &BufferPool::default()).unwrap();
    let from: IpAddr = if to.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { to };
    let sender = UdpSocket::bind((from, 0)).unwrap();
    sender.connect(SocketAddr::new(to, receiver.local_addr().unwrap().port())).unwrap();
    (receiver, sender)
}

fn on_loopback(config: Config) -> (Receiver, UdpSocket) {
    pair(Ipv4Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into(), config)
}

async fn receive(receiver: &mut Receiver, count: usize) -> Vec<(IpAddr, Option<Receipt>)> {
    let mut heard = Vec::new();
    while heard.len() < count {
        let batch = receiver.recv(|it, receipt| heard.push((it.origin, receipt)));
        timeout(PATIENCE, batch).await.unwrap().unwrap();
    }
    heard
}

#[tokio::test]
async fn an_inform_is_answered_only_by_its_receipt_and_from_the_address_that_it_went_to() {
    let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
    let mut ends: Vec<(IpAddr, IpAddr)> = vec![(v4, v4), (v6, v6)];
    if cfg!(target_os = "linux") {
        let other = [127, 9, 9, 9].into();
        ends.extend([(Ipv4Addr::UNSPECIFIED.into(), other), (Ipv6Addr::UNSPECIFIED.into(), other)]);
    }
    for (ip, to) in ends {
        let (mut receiver, sender) = pair(ip, to, config());
        let large = [("1.3.6.1.2.1.1.1.0", Value::OctetString(&[7; 9000]))];
        sender.send(&link_down(COMMUNITY, Pdu::Inform(ID), &large)).unwrap();
        let (origin, receipt) = receive(&mut receiver, 1).await.remove(0);
        assert_eq!(origin, sender.local_addr().unwrap().ip());

        let mut buffer = [0; 10_000];
        sender.set_nonblocking(true).unwrap();
        assert_eq!(sender.recv(&mut buffer).unwrap_err().kind(), ErrorKind::WouldBlock);
        receipt.unwrap().send().unwrap();
        sender.set_nonblocking(false).and(sender.set_read_timeout(Some(PATIENCE))).unwrap();
        let len = sender.recv(&mut buffer).unwrap();
        let response = Message::decode(&buffer[..len]).unwrap();
        assert!(matches!(response.header.pdu, Pdu::Response { id: ID, .. }));
        assert_eq!(response.varbinds().last().unwrap().unwrap().value, large[0].1);
    }
}

#[tokio::test]
async fn bursts_silences_and_cancelled_reads_lose_nothing() {
    let ((mut receiver, sender), trap) = (on_loopback(config()), trap());
    for burst in [1, 32, 100, 1, 64, 1] {
        assert!(receiver.recv(|_, _| panic!("nothing was sent")).now_or_never().is_none());
        (0..burst).for_each(|_| assert!(sender.send(&trap).is_ok()));
        assert_eq!(receive(&mut receiver, burst).await.len(), burst);
        // Long enough for the receiver to switch from its timer back to readiness events.
        let silence = timeout(Duration::from_millis(80), receiver.recv(|_, _| ())).await;
        assert!(silence.is_err());
    }
    assert_eq!(receiver.stats().traps, 199);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn what_the_kernel_drops_is_counted() {
    let mut config = config();
    config.socket_buffer = 4096;
    let ((mut receiver, sender), trap) = (on_loopback(config), trap());
    (0..200).for_each(|_| assert!(sender.send(&trap).is_ok()));
    while receiver.stats().traps + receiver.stats().kernel_drops < 200 {
        receive(&mut receiver, 1).await;
    }
    let stats = receiver.stats();
    assert!(stats.kernel_drops > 100 && stats.traps + stats.kernel_drops == 200, "{stats:?}");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_broadcast_inform_is_answered_from_the_interfaces_own_address() {
    let any = (Ipv4Addr::UNSPECIFIED, 0).into();
    let mut receiver = Receiver::bind(any, config(), &BufferPool::default()).unwrap();
    let port = receiver.local_addr().unwrap().port();
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.set_broadcast(true).and_then(|()| sender.set_read_timeout(Some(PATIENCE))).unwrap();
    sender.send_to(&link_down(COMMUNITY, Pdu::Inform(ID), &[]), ("127.255.255.255", port)).unwrap();
    receive(&mut receiver, 1).await.remove(0).1.unwrap().send().unwrap();
    assert_eq!(sender.recv_from(&mut [0; 200]).unwrap().1, (Ipv4Addr::LOCALHOST, port).into());
}
