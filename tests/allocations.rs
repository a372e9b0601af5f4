//! The claims that something allocates nothing, checked with an allocator that counts for each
//! thread.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    hint::black_box,
    io::Write,
    pin::pin,
};

use cablewatch::{
    BufferPool, Connection, Memo, Message, OidBuf, PackedOid, Snapshot, Value, Version,
    oid::OidText,
    snapshot::SnapshotBuilder,
    snmp::{Header, Pdu, RequestId},
};

#[cfg(feature = "sim")]
#[path = "../examples/collector/main.rs"]
#[expect(dead_code, reason = "the command line is tested by running the example")]
mod collector;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });
thread_local!(static FREED_BYTES: Cell<usize> = const { Cell::new(0) });

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every call goes to `System` unchanged, and the counter itself never allocates. The
// provided `realloc` and `alloc_zeroed` call `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        FREED_BYTES.set(FREED_BYTES.get() + layout.size());
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// How often `work` allocates on this thread.
fn allocations<T>(work: impl FnOnce() -> T) -> u64 {
    let before = ALLOCATIONS.get();
    black_box(work());
    ALLOCATIONS.get() - before
}

#[test]
fn the_allocator_counts() {
    assert_eq!(allocations(|| black_box(vec![0u8; 10]).reserve(1000)), 2);
}

#[test]
fn packed_oids_parse_and_format_without_allocating_even_on_errors() {
    for text in ["0", "1.2.3", "999.999.999.999.999", "0001", "", "1.x", "1000", "1.2.3.4.5.6"] {
        let mut out = &mut [0; 100][..];
        let work = || match black_box(text).parse::<PackedOid>() {
            Ok(id) => write!(out, "{id} {}", id.text()).unwrap(),
            Err(error) => write!(out, "{error}").unwrap(),
        };
        assert_eq!(allocations(work), 0, "{text}");
    }
}

#[test]
fn a_memo_allocates_neither_on_a_hit_nor_when_full() {
    let memo = Memo::new(1000);
    let format = |number: u64| black_box(memo.format(number.try_into().unwrap())).len();
    assert!(allocations(|| (0..1000).map(format).sum::<usize>()) > 0);
    assert_eq!(allocations(|| (0..5000).map(format).sum::<usize>()), 0);
    assert_eq!(memo.stats().hits, 1000);
}

#[test]
fn usual_names_parse_compare_and_format_without_allocating() {
    let work = || {
        let column: OidBuf = black_box(".1.3.6.1.4.1.4491.2.1.20.1.2.1.1").parse().unwrap();
        let cell = column.as_oid().join([16_384]).unwrap();
        assert!(cell > column && cell.as_oid().starts_with(column.as_oid()));
        assert!(OidText::new().render(cell.as_oid()).ends_with(".16384"));
        write!(&mut [0; 100][..], "{cell}").unwrap();
    };
    assert_eq!(allocations(work), 0);
}

#[test]
fn the_codec_allocates_for_no_reply_however_odd() {
    let mut values = 0;
    for row in include_str!("data/odd-replies.tsv").lines().skip(1) {
        let hex = row.split('\t').nth(1).unwrap();
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let datagram: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
        let work = || {
            let message = Message::decode(&datagram).ok()?;
            let varbinds = message.varbinds().flatten().inspect(|_| values += 1);
            let mut buffer = [0; 500];
            let encoded =
                message.header.encode(varbinds.map(|it| (it.name, it.value)), &mut buffer);
            Some(encoded.unwrap().len())
        };
        assert_eq!(allocations(work), 0, "{row}");
    }
    assert!(values > 40);
}

#[test]
fn a_snapshot_is_checked_and_read_without_allocating() {
    let column: OidBuf = "1.3.6.1.2.1.10.127.1.1.4.1.5".parse().unwrap();
    let cells: Vec<_> = (0..200).map(|row| column.as_oid().join([row]).unwrap()).collect();
    let mut builder = SnapshotBuilder::new();
    let values = cells.iter().map(|cell| (cell.as_oid(), Value::Integer(380)));
    builder.push_run(column.as_oid(), values).unwrap();
    let bytes = builder.finish().into_bytes();
    let work = || assert_eq!(Snapshot::from_bytes(&bytes).unwrap().values().count(), 200);
    assert_eq!(allocations(work), 0);
}

#[test]
fn after_its_first_read_a_connection_waits_reads_and_decodes_without_allocating() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let pool = BufferPool::default();
    let mut reader = runtime.block_on(Connection::bind(([127, 0, 0, 1], 0).into(), &pool)).unwrap();
    let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.connect(reader.socket().local_addr().unwrap()).unwrap();

    let name: OidBuf = "1.3.6.1.2.1.1.1.0".parse().unwrap();
    let header = Header { version: Version::V2c, community: b"c", pdu: Pdu::Trap(RequestId(1)) };
    let mut exchange = async || {
        for size in [0, 400, 1025, 8000] {
            let (value, mut buffer) = (Value::OctetString(&[7; 8000][..size]), [0; 8100]);
            let datagram = header.encode([(name.as_oid(), value)], &mut buffer).unwrap();
            // The read starts first, so that it has to wait.
            let (packet, sent) =
                tokio::join!(biased; reader.recv(), async { sender.send(datagram) });
            let packet = sent.and(packet).unwrap();
            let varbind = Message::decode(&packet).unwrap().varbinds().next().unwrap().unwrap();
            assert_eq!(varbind.value, value);

            drop(packet);
            let read =
                reader.recv_with(|bytes, _| Message::decode(bytes).unwrap().varbinds().count());
            let (count, sent) = tokio::join!(biased; read, async { sender.send(datagram) });
            assert_eq!(sent.and(count).unwrap(), 1);
        }
    };
    // Pinned, because `block_on` would box so large a future.
    runtime.block_on(pin!(exchange()));
    assert_eq!(allocations(|| (0..50).for_each(|_| runtime.block_on(pin!(exchange())))), 0);
}

#[test]
fn a_dropped_pool_frees_its_buffers_though_another_thread_returned_one_and_two_are_out() {
    let buffers_freed_by = |work: Box<dyn FnOnce()>| {
        let before = FREED_BYTES.get();
        work();
        (FREED_BYTES.get() - before) / BufferPool::BUFFER_SIZE
    };
    let pool = BufferPool::new(8);
    let [first, second, here, elsewhere] = [(); 4].map(|()| pool.take());
    drop(here);
    std::thread::spawn(move || drop(elsewhere)).join().unwrap();
    assert_eq!(buffers_freed_by(Box::new(|| drop(pool))), 2);
    assert_eq!(buffers_freed_by(Box::new(|| drop(first))), 1);
    assert_eq!(buffers_freed_by(Box::new(|| drop(second))), 1);
}

#[test]
#[cfg(feature = "sim")]
fn the_collector_allocates_no_more_for_more_rounds() {
    let out = tempfile::tempfile().unwrap();
    let poll = |rounds| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        allocations(|| runtime.block_on(collector::poll_modems(rounds, false, &out)).unwrap())
    };
    // Take the minimum of a few runs, because the runtime's own allocations depend on the timing of
    // replies.
    let [short, long] = [1, 4].map(|rounds| (0..3).map(|_| poll(rounds)).min().unwrap());
    assert!(long < short + 10, "600 more polls took {long} allocations instead of {short}");
}

#[test]
#[cfg(feature = "sim")]
fn the_collector_allocates_for_no_trap_or_inform() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let pool = BufferPool::default();
    let listener = runtime.block_on(Connection::bind(([127, 0, 0, 1], 0).into(), &pool)).unwrap();
    let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.connect(listener.socket().local_addr().unwrap()).unwrap();

    let (name, mut out) = (cablewatch::oid!("1.3.6.1.2.1.1.5.0"), Vec::with_capacity(10_000));
    let mut receive = |pdu| {
        let (header, mut buffer) =
            (Header { version: Version::V2c, community: b"c", pdu }, [0; 99]);
        let varbinds = [(name.as_oid(), Value::OctetString(b"cm-7"))];
        sender.send(header.encode(varbinds, &mut buffer).unwrap()).unwrap();
        let handled = pin!(collector::traps::handle_next(&listener, &pool, None, false, &mut out));
        runtime.block_on(handled).unwrap();
    };
    let both = [Pdu::Trap(RequestId(1)), Pdu::Inform(RequestId(2))];
    both.into_iter().for_each(&mut receive);
    assert_eq!(allocations(|| both.into_iter().cycle().take(40).for_each(receive)), 0);
    assert_eq!(String::from_utf8(out).unwrap().matches("1.5.0 = cm-7\n").count(), 42);
}

/// A walk of the whole modem takes many times the datagrams of a walk of one column.
#[test]
#[cfg(feature = "sim")]
fn a_poller_in_steady_state_allocates_one_snapshot_a_poll_and_nothing_for_a_datagram() {
    assert_one_allocation_a_poll(cablewatch::sim::Config::new(20));
}

#[test]
#[cfg(all(feature = "sim", feature = "v3"))]
fn snmpv3_in_steady_state_allocates_no_more() {
    for (auth, privacy) in [("SHA-256", "AES"), ("MD5", "DES")] {
        let user = cablewatch::User::new("noc").unwrap();
        let user = user.with_auth(auth.parse().unwrap(), "auth secret").unwrap();
        let mut fleet = cablewatch::sim::Config::new(20);
        fleet.user = Some(user.with_privacy(privacy.parse().unwrap(), "priv secret").unwrap());
        assert_one_allocation_a_poll(fleet);
    }
}

#[cfg(feature = "sim")]
fn assert_one_allocation_a_poll(fleet: cablewatch::sim::Config) {
    use cablewatch::{Fetch, Job, Plan, Poller, poll::Config, sim};

    let mut remotes = vec![Default::default(); fleet.devices as usize];
    let simulator = sim::Simulator::start(fleet).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for (root, least_requests) in [("1.3.6.1.2.1.10.127.1.1.4.1.5", 1), ("1.3.6.1", 9)] {
        let plan = Plan::new([Fetch::Walk(root.parse().unwrap())]);
        let mut config = Config::default();
        config.timeout = std::time::Duration::from_secs(60);
        let mut poller = Poller::new(config).unwrap();
        let mut round = || {
            let job = |device: sim::Device<'_>| {
                let mut job = Job::new(device.target(), &plan, device.number() as usize);
                job.remote = std::mem::take(&mut remotes[job.tag]);
                job
            };
            let jobs: Vec<_> = simulator.devices().map(job).collect();
            let work = pin!(async {
                jobs.into_iter().for_each(|job| poller.submit(job));
                while let Some(outcome) = poller.next_outcome().await {
                    assert!(outcome.failure.is_none() && outcome.requests >= least_requests);
                    remotes[outcome.tag] = outcome.remote;
                }
            });
            allocations(|| runtime.block_on(work))
        };
        // The queues grow to their final size in the first few rounds. Which round depends on
        // timing.
        assert_eq!((0..8).map(|_| round()).min(), Some(20));
    }
}

#[test]
fn a_receiver_allocates_for_no_trap_inform_or_stray_datagram() {
    use cablewatch::{snmp::TrapV1, trap};

    let [name, kind]: [OidBuf; 2] =
        ["1.3.6.1.6.3.1.1.4.1.0", "1.3.6.1.4.1.4491.2.1.20.0.1"].map(|it| it.parse().unwrap());
    let (id, value, agent) = (RequestId(1), Value::Oid(kind.as_oid()), [0; 4].into());
    let v1 = TrapV1 { enterprise: kind.as_oid(), agent, generic: 6, specific: 1, uptime: 0 };
    let mut config = trap::Config::default();
    config.credentials.communities.insert("c".into());
    config.sender_rate.as_mut().unwrap().burst = 1000.try_into().unwrap();
    let mut datagrams = vec![b"not SNMP".to_vec()];
    for (version, pdu) in [
        (Version::V1, Pdu::TrapV1(v1)),
        (Version::V2c, Pdu::Trap(id)),
        (Version::V2c, Pdu::Inform(id)),
    ] {
        let header = Header { version, community: b"c", pdu };
        datagrams.push(header.encode([(name.as_oid(), value)], &mut [0; 200]).unwrap().to_vec());
    }
    #[cfg(feature = "v3")]
    {
        use cablewatch::snmp::{Encoder, usm::*};

        let user = User::new("u").and_then(|it| it.with_auth(AuthProtocol::Sha256, "password"));
        let user = user.and_then(|it| it.with_privacy(PrivProtocol::Aes128, "password")).unwrap();
        for (engine, pdu) in [(EngineId::random(), Pdu::Trap(id)), (config.engine, Pdu::Inform(id))]
        {
            let envelope = Envelope {
                id,
                max_size: MAX_MESSAGE,
                level: user.level(),
                reportable: pdu == Pdu::Inform(id),
                engine,
                time: EngineTime { boots: config.boots, seconds: 0 },
                user: user.name(),
            };
            let mut buffer = [0; 300];
            let mut encoder = Encoder::new(&mut buffer);
            encoder.push(name.as_oid(), value).unwrap();
            let sealed = encoder.seal(&envelope, &user.localize(&engine), Context::default(), pdu);
            datagrams.push(sealed.unwrap().to_vec());
        }
        config.credentials.users.insert(user);
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let local = ([127, 0, 0, 1], 0).into();
    let mut receiver = trap::Receiver::bind(local, config, &BufferPool::default()).unwrap();
    let sender = std::net::UdpSocket::bind(local).unwrap();
    sender.connect(receiver.local_addr().unwrap()).unwrap();
    let mut round = || {
        let work = pin!(async {
            let mut expected = 10 * (datagrams.len() - 1);
            for datagram in datagrams.iter().cycle().take(10 * datagrams.len()) {
                sender.send(datagram).unwrap();
            }
            while expected > 0 {
                let batch = receiver.recv(|_, receipt| {
                    receipt.map_or(Ok(()), trap::Receipt::send).unwrap();
                    expected -= 1;
                });
                batch.await.unwrap();
            }
        });
        allocations(|| runtime.block_on(work))
    };
    // A new v3 sender allocates, and so does each re-registration of the socket with the runtime.
    assert_eq!((0..8).map(|_| round()).min(), Some(0));
}
