//! Reads every fresh record in a scope.
//!
//! Keys are hashes, so the records of a group are scattered over the SQLite file. A single reader
//! would wait for the disk once for each page that is not cached. Several readers, each with its
//! own range of keys, overlap those waits.

use std::{panic, thread};

use super::{Scope, scope::FRESH, worst::stored_id};
use crate::{
    record::Record,
    store::{Connection, Key, Reader, Result, Sql, StoreError},
    support::{device_id::DeviceId, time::Timestamp},
};

/// The number of threads that read an SQLite file in parallel.
const READERS: u64 = 4;

/// Calls `visit` with the id, profile name and record of each fresh device. The devices may be
/// divided among several threads. Each thread gets its own state from `start`, and all the states
/// are returned.
pub fn fold_records<S: Send>(
    reader: &mut Reader,
    scope: &Scope,
    now: Timestamp,
    start: impl Fn() -> S + Sync,
    visit: impl Fn(&mut S, DeviceId, &str, &Record) + Sync,
) -> Result<Vec<S>> {
    let selection = scope.at(reader, now)?;
    let fold = |connection: &Connection, keys: Option<[Key; 2]>| {
        let (mut in_scope, mut parameters) = selection.sql();

        if let Some([first, last]) = &keys {
            let at = parameters.len();
            in_scope += &format!(" AND key BETWEEN ${} AND ${}", at + 1, at + 2);
            parameters.push(first);
            parameters.push(last);
        }
        let sql = |reachable: &str| {
            format!(
                "SELECT id, profile, bytes FROM device_view
                 WHERE {reachable} AND {in_scope} AND {FRESH}"
            )
        };
        let mut state = start();
        connection.each(Sql::Reachable(&sql), &parameters, |row| {
            let record = row.get(2)?;
            visit(&mut state, stored_id(row.get(0)?)?, row.get(1)?, &record);
            Ok(())
        })?;
        Ok(state)
    };
    let connection = reader.connection()?;
    // A node has too few modems for extra threads to be worth starting.
    let connections = match scope.node {
        Some(_) => None,
        None => {
            (1..READERS).map(|_| connection.another_reader()).collect::<Result<Option<Vec<_>>>>()?
        }
    };
    let Some(connections) = connections else { return Ok(vec![fold(connection, None)?]) };
    thread::scope(|threads| {
        let spawn = |(connection, number)| {
            let work = move || fold(&connection, Some(key_range(number)));
            let thread = thread::Builder::new().name("records".into()).spawn_scoped(threads, work);
            thread.map_err(|error| StoreError::Database(format!("cannot start a reader: {error}")))
        };
        let others = connections.into_iter().zip(1..).map(spawn).collect::<Result<Vec<_>>>()?;
        let first = fold(connection, Some(key_range(0)));
        let others =
            others.into_iter().map(|it| it.join().unwrap_or_else(|it| panic::resume_unwind(it)));
        [first].into_iter().chain(others).collect()
    })
}

/// The first and the last key that the reader with this number reads.
fn key_range(number: u64) -> [Key; 2] {
    const _: () = assert!(READERS.is_power_of_two());
    let last_offset = u64::MAX / READERS;
    let first = number * (last_offset + 1);
    [first, first + last_offset].map(Key::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_exactly_one_reader() {
        let mut next = Some(Key::new(0));
        for [first, last] in (0..READERS).map(key_range) {
            assert!(Some(first) == next && first < last);
            next = last.successor();
        }
        assert_eq!(next, None);
    }
}
