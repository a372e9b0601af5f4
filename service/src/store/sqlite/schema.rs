//! The numbered migrations.

use rusqlite::{Connection, TransactionBehavior};

use super::Result;

/// SQLite's `application_id` for a cablewatch database: `CBLW` in ASCII.
pub const APPLICATION_ID: u32 = 0x4342_4c57;

/// Migration `n` takes the schema from version `n - 1` to `n`. Released ones never change.
const MIGRATIONS: [&str; 2] = [
    concat!(
        include_str!("001-initial.sql"),
        include_str!("../discovered/sqlite.sql"),
        include_str!("../events/sqlite.sql"),
    ),
    concat!(
        include_str!("002-segments.sql"),
        include_str!("002-states.sql"),
        include_str!("../changes/sqlite.sql"),
        include_str!("../plant/sqlite.sql")
    ),
];

pub const VERSION: u32 = MIGRATIONS.len() as u32;

/// The oldest version that can be read without migrating it.
pub const OLDEST_READABLE: u32 = 1;

pub fn version(connection: &Connection) -> Result<u32> {
    let number: i32 =
        connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
    Ok(number as u32)
}

/// Applies any missing migrations in one transaction.
pub fn migrate(connection: &mut Connection) -> Result<()> {
    let applied = version(connection)?;
    if applied < VERSION {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in &MIGRATIONS[applied as usize..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
        transaction.commit()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    /// An edit to a released migration would never reach existing databases. Add a new migration
    /// instead, and add its hash here when it is released.
    #[test]
    fn released_migrations_never_change() {
        assert_eq!(xxh3_64(MIGRATIONS[0].as_bytes()), 0x8b18_0b6b_aaa3_c8e6);
    }
}
