//! The pooled UDP reader, on real sockets.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use cablewatch::{BufferPool, Connection, net::Packet};
use futures_util::FutureExt;

const V4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

async fn pair(ip: IpAddr, pool: &BufferPool) -> (UdpSocket, Connection) {
    let reader = Connection::bind((ip, 0).into(), pool).await.unwrap();
    let sender = UdpSocket::bind((ip, 0)).unwrap();
    // The BSDs refuse a datagram that is larger than the send buffer.
    socket2::SockRef::from(&sender).set_send_buffer_size(1 << 17).unwrap();
    sender.connect(reader.socket().local_addr().unwrap()).unwrap();
    (sender, reader)
}

async fn recv(reader: &mut Connection) -> io::Result<Packet<'_>> {
    tokio::time::timeout(Duration::from_secs(20), reader.recv()).await.expect("the read hangs")
}

#[tokio::test]
async fn every_size_arrives_whole() {
    let bytes: Vec<u8> = (0..66_000u32).map(|at| (at % 251) as u8).collect();
    for (ip, largest) in [(V4, 65_507), (V6, 65_527)] {
        let pool = BufferPool::default();
        let (sender, mut reader) = pair(ip, &pool).await;
        for size in 0..=largest {
            // Each datagram starts elsewhere in the pattern, so that stale bytes cannot pass.
            let sent = &bytes[size % 251..][..size];
            sender.send(sent).unwrap();
            let packet = recv(&mut reader).await.unwrap();
            assert!(*packet == *sent, "{size} bytes over {ip}");
        }
        assert!(sender.send(&bytes[..largest + 1]).is_err());
        assert_eq!((pool.stats().peak, pool.stats().in_use), (1, 0));
    }
}

#[tokio::test]
async fn only_a_packet_above_1024_bytes_keeps_a_buffer() {
    for ip in [V4, V6] {
        let pool = BufferPool::default();
        let (sender, mut reader) = pair(ip, &pool).await;
        for (size, kept) in [(0, 0), (1023, 0), (1024, 0), (1025, 1), (1024, 0)] {
            sender.send(&vec![size as u8; size]).unwrap();
            let packet = recv(&mut reader).await.unwrap();
            assert_eq!(packet.sender(), sender.local_addr().unwrap());
            assert_eq!(pool.stats().in_use, kept, "{size}");
            let packet = packet.into_owned();
            assert_eq!((&*packet, pool.stats().in_use), (&*vec![size as u8; size], 0));
            drop(packet);
            assert_eq!(pool.stats().in_use, 0);
        }
    }
}

#[tokio::test]
async fn a_cancelled_read_loses_no_datagram_and_no_buffer() {
    let pool = BufferPool::default();
    let (sender, mut reader) = pair(V4, &pool).await;
    for size in [10, 5000, 0, 1025] {
        {
            let mut read = pin!(reader.recv());
            assert!(read.as_mut().now_or_never().is_none());
            assert_eq!(pool.stats().in_use, 0, "a waiting read holds a buffer");
            // The read is woken, and then dropped before it runs.
            sender.send(&vec![1; size]).unwrap();
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        assert_eq!(pool.stats().in_use, 0);
        assert_eq!(recv(&mut reader).await.unwrap().len(), size);
    }
    assert_eq!(pool.stats().peak, 1);
}

#[tokio::test]
async fn a_refused_connection_is_an_error_and_the_next_read_works() {
    for ip in [V4, V6] {
        let pool = BufferPool::default();
        let (peer, _elsewhere) = pair(ip, &pool).await;
        // A socket that is connected elsewhere refuses us, and keeps its port from other tests.
        let mut reader = Connection::connect(peer.local_addr().unwrap(), &pool).await.unwrap();
        reader.socket().send(b"?").await.unwrap();
        assert_eq!(recv(&mut reader).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
        assert_eq!(pool.stats().in_use, 0);

        assert!(reader.recv().now_or_never().is_none());
        peer.connect(reader.socket().local_addr().unwrap()).unwrap();
        peer.send(b"back").unwrap();
        assert_eq!(&*recv(&mut reader).await.unwrap(), b"back");
    }
}

#[tokio::test]
async fn holding_more_large_packets_than_the_pool_keeps_stops_no_read() {
    let pool = BufferPool::new(2);
    let (sender, reader) = pair(V4, &pool).await;
    let mut held = Vec::new();
    for fill in 0..20 {
        sender.send(&[fill; 3000]).unwrap();
        held.push(reader.recv_shared().await.unwrap());
    }
    assert!(held.iter().zip(0..).all(|(packet, fill)| **packet == [fill; 3000]));
    let stats = pool.stats();
    assert_eq!((stats.in_use, stats.idle, stats.peak, stats.misses), (20, 0, 20, 20));

    drop(reader);
    std::thread::spawn(move || drop(held)).join().unwrap();
    assert_eq!((pool.stats().in_use, pool.stats().idle), (0, 2));
}

#[tokio::test]
async fn recv_with_reads_in_place_and_holds_no_buffer_while_it_waits() {
    let pool = BufferPool::default();
    let (sender, reader) = pair(V4, &pool).await;
    for size in [0, 1024, 1472, 65_507] {
        let sent = vec![size as u8; size];
        let mut read =
            pin!(reader.recv_with(|bytes, from| (bytes == sent, from, pool.stats().in_use)));
        assert!(read.as_mut().now_or_never().is_none());
        assert_eq!(pool.stats().in_use, 0);
        sender.send(&sent).unwrap();
        assert_eq!(read.await.unwrap(), (true, sender.local_addr().unwrap(), 1));
    }
    assert_eq!((pool.stats().peak, pool.stats().in_use), (1, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn several_tasks_share_a_socket_and_answer_while_they_hold_a_packet() {
    const TASKS: u8 = 4;
    let (client, server) = pair(V4, &BufferPool::default()).await;
    let (server, all_hold_one) =
        (Arc::new(server), Arc::new(tokio::sync::Barrier::new(TASKS.into())));
    for _ in 0..TASKS {
        let (server, all_hold_one) = (server.clone(), all_hold_one.clone());
        tokio::spawn(async move {
            while let Ok(packet) = server.recv_shared().await {
                all_hold_one.wait().await;
                server.socket().send_to(&packet, packet.sender()).await.unwrap();
            }
        });
    }
    client.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    for _ in 0..100 {
        (0..TASKS).for_each(|number| assert_eq!(client.send(&[number]).unwrap(), 1));
        let mut echoes = [[0]; TASKS as usize];
        echoes.iter_mut().for_each(|echo| assert_eq!(client.recv(echo).unwrap(), 1));
        echoes.sort();
        assert_eq!(echoes, [[0], [1], [2], [3]]);
    }
}

/// This compiles only while dropping a `Packet` does not use its borrow of the connection.
async fn _a_second_read_may_follow_an_unused_packet(reader: &mut Connection) -> io::Result<()> {
    let _first = reader.recv().await?;
    let _second = reader.recv().await?;
    Ok(())
}
