//! The claims that something allocates nothing, checked with an allocator that counts for each thread.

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

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every call goes to `System` unchanged, and the counter itself never allocates. The provided
// `realloc` and `alloc_zeroed` call `alloc`, so they are counted too.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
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
fn a_warm_connection_waits_reads_and_decodes_without_allocating() {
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
        }
    };
    // Pinned, because `block_on` would box so large a future.
    runtime.block_on(pin!(exchange()));
    assert_eq!(allocations(|| (0..50).for_each(|_| runtime.block_on(pin!(exchange())))), 0);
}
