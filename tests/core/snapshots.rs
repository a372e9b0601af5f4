//! Snapshots: round trips, the stored format, and damage.

use std::collections::BTreeMap;

use cablewatch::{
    Oid, OidBuf, Snapshot, SnapshotBuf, Value,
    snapshot::{SnapshotBuilder, SnapshotError},
};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
};

use crate::{
    inputs::{Owned, arc, damaged, oid, seeded, unhex, value},
    properties::{self, snapshot::copy},
};

/// Values by column and then by index.
type Table = BTreeMap<u32, BTreeMap<Vec<u32>, Owned>>;

fn table() -> impl Strategy<Value = Table> {
    let odd = odd_value().prop_map(Owned::Plain);
    btree_map(arc(), btree_map(vec(arc(), 0..3), prop_oneof![9 => value(), 1 => odd], 0..6), 0..4)
}

fn odd_value() -> impl Strategy<Value = Value<'static>> {
    prop_oneof![Just(Value::Invalid), any::<[u8; 16]>().prop_map(|it| Value::IpAddress(it.into()))]
}

fn build(table: &Table) -> (SnapshotBuf, Vec<(OidBuf, Value<'_>)>) {
    let (mut builder, mut all) = (SnapshotBuilder::new(), Vec::new());
    for (&column, cells) in table {
        let (root, start) = (OidBuf::from_arcs([1, 3, column]).unwrap(), all.len());
        let name = |index: &[u32]| root.as_oid().join(index.iter().copied()).unwrap();
        all.extend(cells.iter().map(|(index, value)| (name(index), value.get())));
        let run = all[start..].iter().map(|(name, value)| (name.as_oid(), *value));
        builder.push_run(root.as_oid(), run).unwrap();
    }
    (builder.finish(), all)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_type_round_trips(table in table()) {
        let (built, values) = build(&table);
        let snapshot = Snapshot::from_bytes(built.as_snapshot().as_bytes())?;
        prop_assert_eq!(&Vec::from_iter(snapshot.values()), &values);
        prop_assert_eq!(snapshot.runs().count(), table.len());
        properties::snapshot::check(snapshot.as_bytes());
        prop_assert_eq!(snapshot.get(Oid::ZERO), None);
        prop_assert_eq!(&copy(snapshot)?, &built);
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn whatever_is_accepted_reads_back_in_order(bytes in damaged(prop_oneof![
        4 => Just(unhex(GOLDEN)),
        1 => table().prop_map(|table| build(&table).0.into_bytes()),
    ])) {
        properties::snapshot::check(&bytes);
    }
}

/// Format version 1, worked out from `docs/development/formats.md`. Stored data depends on these
/// bytes.
const GOLDEN: &str = "01
    00 03 2b0100  07  08 ac02
    01 01 02      01
    01 01 03      9501
        f0 05 00 01 01    11 02 6869    12    13 02 2b06    14 c0000201
        15 20010db8000000000000000000000001    16 8001    17 07    19 ffffffffffffffffff01
        1a 01 ff    1b 0000ac41    ec 000000000000f83f    fd 00 02 8100";

#[test]
fn the_bytes_of_version_1_do_not_change() {
    let target = oid("1.3.6");
    let cells = [
        (1, Value::Integer(-3)),
        (2, Value::OctetString(b"hi")),
        (3, Value::Null),
        (4, Value::Oid(target.as_oid())),
        (5, Value::IpAddress("192.0.2.1".parse().unwrap())),
        (6, Value::IpAddress("2001:db8::1".parse().unwrap())),
        (7, Value::Counter32(128)),
        (8, Value::Gauge32(7)),
        (9, Value::Counter64(u64::MAX)),
        (10, Value::Opaque(b"\xff")),
        (11, Value::Float(21.5)),
        (25, Value::Double(1.5)),
        (128, Value::Invalid),
    ]
    .map(|(row, value)| (oid(&format!("1.3.3.{row}")), value));
    let (mut builder, scalar) = (SnapshotBuilder::new(), oid("1.3.1.0"));
    builder.push_run(scalar.as_oid(), [(scalar.as_oid(), Value::TimeTicks(300))]).unwrap();
    builder.push_run(oid("1.3.2").as_oid(), []).unwrap();
    builder.push_run(oid("1.3.3").as_oid(), cells.iter().map(|it| (it.0.as_oid(), it.1))).unwrap();

    let golden = unhex(GOLDEN);
    assert_eq!(builder.finish().into_bytes(), golden);
    let expected = [(scalar, Value::TimeTicks(300))].into_iter().chain(cells);
    assert!(Snapshot::from_bytes(&golden).unwrap().values().eq(expected));
}

#[test]
fn an_incomplete_run_stays_incomplete() {
    let bytes = unhex("01 00012b 02 02");
    let copied = copy(Snapshot::from_bytes(&bytes).unwrap()).unwrap();
    assert!(!copied.as_snapshot().runs().next().unwrap().is_complete());
    assert_eq!(copied.into_bytes(), bytes);
}

fn push(builder: &mut SnapshotBuilder, root: &str, names: &[&str]) -> Result<(), SnapshotError> {
    let names: Vec<_> = names.iter().map(|name| oid(name)).collect();
    builder.push_run(oid(root).as_oid(), names.iter().map(|name| (name.as_oid(), Value::Null)))
}

#[test]
fn names_out_of_order_are_refused_and_change_nothing() {
    let mut builder = SnapshotBuilder::new();
    push(&mut builder, "1.3.5", &["1.3.5.1", "1.3.5.7"]).unwrap();
    for (root, names) in [
        ("1.3.4", &[][..]),
        ("1.3.5", &[]),
        ("1.3.5.2", &["1.3.5.2"]),
        ("1.3.5.7", &["1.3.5.7"]),
        ("1.3.6", &["1.3.7.1"]),
        ("1.3.6", &["1.3.6.2", "1.3.6.1"]),
        ("1.3.6", &["1.3.6.2", "1.3.6.2"]),
        ("1.3.6", &["1.3.6", "1.3.6"]),
    ] {
        assert_eq!(push(&mut builder, root, names), Err(SnapshotError::OutOfOrder), "{root}");
    }
    push(&mut builder, "1.3.5.8", &["1.3.5.8"]).unwrap();
    let bytes = builder.finish().into_bytes();
    assert_eq!(Snapshot::from_bytes(&bytes).unwrap().values().count(), 3);
}

#[test]
fn bad_bytes_are_refused() {
    let error = |hex| Snapshot::from_bytes(&unhex(hex)).unwrap_err().to_string();
    assert_eq!(error("02"), "the snapshot has format version 2, and this release reads version 1");
    // Nothing; a cut; an unknown type; and a run for 1.3.2 after a value of 1.3.7.
    for hex in ["", "01 00012b 05 02", "01 00012b 03 0e", "01 00012b 09 f2000107 010102 03 02"] {
        assert_eq!(error(hex), "the snapshot is damaged", "{hex}");
    }
}
