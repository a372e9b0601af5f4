//! Joining columns into rows, and decoding indexes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use cablewatch::{
    OidBuf, SnapshotBuf, Value, oid,
    oid::{Implied, Index},
    snapshot::SnapshotBuilder,
};

use crate::inputs::oid;

const ENTRY: OidBuf = oid!("1.3.9.1");

/// Complete runs, each a root and the names in it. A value is its name's position.
fn snapshot(runs: &[(&str, &[&str])]) -> SnapshotBuf {
    let (mut builder, mut positions) = (SnapshotBuilder::new(), 0..);
    for (root, tails) in runs {
        let names: Vec<_> = tails.iter().map(|tail| oid(&format!("{root}{tail}"))).collect();
        let values =
            names.iter().map(|it| (it.as_oid(), Value::Integer(positions.next().unwrap())));
        builder.push_run(oid(root).as_oid(), values).unwrap();
    }
    builder.finish()
}

fn listing<const N: usize>(snapshot: &SnapshotBuf, columns: [u32; N]) -> Vec<String> {
    let rows = snapshot.rows(&ENTRY, columns).map(|row| {
        let cells = row.cells.map(|cell| cell.map_or("-".into(), |it| it.to_string())).join(" ");
        format!("{}: {cells}{}", row.index, if row.is_complete { "" } else { " ?" })
    });
    rows.collect()
}

#[test]
fn rows_are_the_same_from_columns_and_from_a_walk_and_come_in_the_order_of_their_arcs() {
    let columns = snapshot(&[
        ("1.3.9.1.2", &[".1", ".16383", ".16384"]),
        ("1.3.9.1.3", &[".1", ".1.5", ".16384"]),
        ("1.3.9.1.20", &[".9"]),
    ]);
    let walk = snapshot(&[(
        "1.3.9",
        &[".1.2.1", ".1.2.16383", ".1.2.16384", ".1.3.1", ".1.3.1.5", ".1.3.16384", ".1.20.9"],
    )]);
    for snapshot in [columns, walk] {
        assert_eq!(listing(&snapshot, [3, 2]), ["1: 3 0", "1.5: 4 -", "16383: - 1", "16384: 5 2"]);
        assert_eq!(listing(&snapshot, []), [""; 0]);
    }
}

#[test]
fn a_gap_in_a_column_that_was_not_read_whole_is_marked() {
    let snapshot = snapshot(&[("1.3.9.1.2", &[".1", ".2"]), ("1.3.9.1.3.1", &[""])]);
    assert_eq!(listing(&snapshot, [2, 3]), ["1: 0 2", "2: 1 - ?"]);
}

#[test]
fn each_kind_of_index_decodes() {
    let index = |arcs: &[u32]| Index::from_iter(arcs.iter().copied());
    assert_eq!(index(&[7]).decode(), Some(7u32));
    assert_eq!(index(&[2, 104, 105, 9]).decode(), Some(("hi".to_owned(), 9u32)));
    assert_eq!(index(&[9, 104, 105]).decode(), Some((9u32, Implied("hi".to_owned()))));
    assert_eq!(index(&[1, 255, 0]).decode(), Some((vec![255], Vec::new())));
    assert_eq!(index(&[0, 16, 24, 1, 2, 255]).decode(), Some([0, 16, 24, 1, 2, 255u8]));
    assert_eq!(index(&[192, 0, 2, 7]).decode(), Some(Ipv4Addr::new(192, 0, 2, 7)));
    assert_eq!(index(&[1, 4, 192, 0, 2, 7]).decode(), Some((1u32, IpAddr::from([192, 0, 2, 7]))));
    let v6 = [&[16][..], &[0; 15], &[1]].concat();
    assert_eq!(index(&v6).decode(), Some(IpAddr::from(Ipv6Addr::LOCALHOST)));
    assert_eq!(index(&v6[1..]).decode(), Some(Ipv6Addr::LOCALHOST));
    assert_eq!(index(&[3, 1, 3, 6]).decode(), Some(oid!("1.3.6")));

    assert_eq!(index(&[7, 8]).decode::<u32>(), None, "an arc is left over");
    assert_eq!(index(&[u32::MAX, 1]).decode::<Vec<u8>>(), None, "the length is too large");
    assert_eq!(index(&[u32::MAX, 1]).decode::<OidBuf>(), None, "the length is too large");
    assert_eq!(index(&[1, 256]).decode::<Vec<u8>>(), None, "an arc is no byte");
    assert_eq!(index(&[1, 255]).decode::<String>(), None, "the bytes are not UTF-8");
    assert_eq!(index(&[3, 1, 2, 3]).decode::<IpAddr>(), None, "no address has three bytes");
}
