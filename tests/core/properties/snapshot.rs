//! Any bytes as a snapshot, against a plain reading of `docs/development/formats.md`.

use cablewatch::{
    Oid, OidBuf, Snapshot, SnapshotBuf, Value,
    snapshot::{SnapshotBuilder, SnapshotError},
};

use super::{
    message::{assert_printable, assert_same, is_same},
    oid::arcs_of,
};

pub fn check(bytes: &[u8]) {
    // Unchecked bytes may be read and compared, whatever they are.
    if let Ok(trusted) = Snapshot::from_trusted_bytes(bytes) {
        let ascending = trusted.values().zip(trusted.values().skip(1)).filter(|(a, b)| a.0 < b.0);
        assert!(ascending.count() < bytes.len());
    }
    let (snapshot, expected) = (Snapshot::from_bytes(bytes).map_err(assert_printable), read(bytes));
    assert_eq!(snapshot.is_ok(), expected.is_some());
    let Some((snapshot, expected)) = snapshot.ok().zip(expected) else { return };

    assert_eq!(snapshot.runs().count(), expected.len());
    let mut rebuilt = SnapshotBuilder::new();
    for (run, (root, complete, cells)) in snapshot.runs().zip(&expected) {
        assert_eq!((run.root(), run.is_complete()), (root.as_oid(), *complete));
        assert_same(&Vec::from_iter(run.values()), cells);

        let (mut indexed, mut bare) = (run.values(), run.values().without_names());
        for (name, value) in cells {
            let (index, same) = indexed.next_with_index().unwrap();
            assert_eq!(run.root().join(index).as_ref(), Ok(name));
            assert!(is_same(same, *value) && is_same(bare.next().unwrap(), *value));
        }
        assert!(indexed.next().is_none() && bare.next().is_none());
        if let Some((name, value)) = cells.last() {
            assert!(is_same(snapshot.get(name.as_oid()).unwrap(), *value));
        }
        rebuilt.push_run(run.root(), cells.iter().map(|it| (it.0.as_oid(), it.1))).unwrap();
    }

    let rebuilt = rebuilt.finish().into_bytes();
    assert!(rebuilt.len() <= bytes.len(), "the builder's form is not the shortest");
    let again = Snapshot::from_bytes(&rebuilt).unwrap();
    assert_same(&Vec::from_iter(again.values()), &Vec::from_iter(snapshot.values()));
    assert!(copy(snapshot).unwrap().as_snapshot().runs().eq(snapshot.runs()));
}

pub fn copy(snapshot: Snapshot<'_>) -> Result<SnapshotBuf, SnapshotError> {
    let mut builder = SnapshotBuilder::new();
    snapshot.runs().try_for_each(|run| builder.copy_run(&run))?;
    Ok(builder.finish())
}

/// A root, whether it is complete, and its cells.
type Run<'a> = (OidBuf, bool, Vec<(OidBuf, Value<'a>)>);

fn read(bytes: &[u8]) -> Option<Vec<Run<'_>>> {
    let mut bytes = Bytes(bytes.strip_prefix(&[1])?);
    let (mut runs, mut root, mut latest) = (Vec::new(), Vec::new(), Vec::new());
    let mut ascending = |ber: &[u8]| {
        let arcs = arcs_of(ber).filter(|arcs| *arcs > latest)?;
        latest.clone_from(&arcs);
        OidBuf::from_arcs(arcs).ok().filter(|name| name.as_ber() == ber)
    };
    while !bytes.0.is_empty() {
        bytes.change(&mut root)?;
        let (root_name, size) = (ascending(&root)?, bytes.varint()?);
        let (mut body, mut tail, mut cells) = (Bytes(bytes.take(size / 2)?), vec![], vec![]);
        while let Some([head]) = body.fixed() {
            let value = body.value(head & 15)?;
            match head >> 4 {
                0 if cells.is_empty() => {
                    cells.push((root_name.clone(), value));
                    continue;
                }
                0 => return None,
                15 => body.change(&mut tail)?,
                step => *tail.last_mut()? = Some(tail.last()? + step).filter(|&it| it < 128)?,
            }
            cells.push((ascending(&[&root[..], &tail].concat())?, value));
        }
        runs.push((root_name, size % 2 == 1, cells));
    }
    Some(runs)
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..len.try_into().ok()?)
    }

    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    fn varint(&mut self) -> Option<u64> {
        let len = 1 + self.0.iter().take(10).position(|&byte| byte < 0x80)?;
        let bytes = self.take(len as u64)?.iter();
        bytes.rfold(0, |number, byte| number << 7 | u128::from(byte & 0x7f)).try_into().ok()
    }

    fn narrow(&mut self) -> Option<u32> {
        self.varint()?.try_into().ok()
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        self.varint().and_then(|len| self.take(len))
    }

    fn change(&mut self, name: &mut Vec<u8>) -> Option<()> {
        *name = [name.get(..self.varint()?.try_into().ok()?)?, self.counted()?].concat();
        Some(())
    }

    fn value(&mut self, kind: u8) -> Option<Value<'a>> {
        Some(match kind {
            0 => Value::Integer(match self.narrow()? {
                even if even % 2 == 0 => (even / 2) as i32,
                odd => -1 - (odd / 2) as i32,
            }),
            1 => Value::OctetString(self.counted()?),
            2 => Value::Null,
            3 => Value::Oid(Oid::from_ber(self.counted()?).ok()?),
            4 => Value::IpAddress(self.fixed::<4>()?.into()),
            5 => Value::IpAddress(self.fixed::<16>()?.into()),
            6 => Value::Counter32(self.narrow()?),
            7 => Value::Gauge32(self.narrow()?),
            8 => Value::TimeTicks(self.narrow()?),
            9 => Value::Counter64(self.varint()?),
            10 => Value::Opaque(self.counted()?),
            11 => Value::Float(f32::from_le_bytes(self.fixed()?)),
            12 => Value::Double(f64::from_le_bytes(self.fixed()?)),
            13 => Value::Invalid,
            _ => return None,
        })
    }
}
