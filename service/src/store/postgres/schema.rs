//! The numbered schema migrations. Any number of processes may attempt them at the same time.

use crate::store::{Connection, Location, Result, StoreError};

/// Migration `n` takes the schema from version `n - 1` to `n`. Released ones never change.
const MIGRATIONS: [&str; 2] = [
    concat!(
        include_str!("001-initial.sql"),
        include_str!("../leases/postgres.sql"),
        include_str!("../discovered/postgres.sql"),
        include_str!("../events/postgres.sql"),
    ),
    concat!(
        include_str!("002-deltas.sql"),
        include_str!("002-states.sql"),
        include_str!("../changes/postgres.sql"),
        include_str!("../plant/postgres.sql"),
        include_str!("002-grants.sql")
    ),
];

const VERSION: u32 = MIGRATIONS.len() as u32;

/// Run at the start of a transaction that changes the schema, to exclude all others that do. The
/// advisory lock's number is `CBLW` in ASCII.
pub const LOCK_SCHEMA: &str = "SET LOCAL idle_in_transaction_session_timeout = '20s';
                             SELECT pg_advisory_xact_lock(1128418391)";

/// The schema's version, or 0 if the schema is absent or empty. Fails if it is from a later
/// release.
fn version(connection: &Connection, db: &Location) -> Result<u32> {
    // Query the catalogue directly. A lookup by name could miss tables that another process
    // committed while we waited for the lock.
    let sql = "SELECT count(*), count(*) FILTER (WHERE relname IN ('meta', 'fence'))
               FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE nspname = 'cablewatch'";
    let found =
        match connection.one(sql, &[], |row| Ok((row.get::<u64>(0)?, row.get::<u64>(1)?)))? {
            (0, _) => 0,
            (_, 2) => connection
                .one("SELECT version FROM cablewatch.meta", &[], |row| row.get(0))
                .map_err(|error| while_opening(db, error))?,
            _ => return Err(StoreError::Foreign(db.clone())),
        };
    let newer = || StoreError::Newer { db: db.clone(), found, known: VERSION };
    (found <= VERSION).then_some(found).ok_or_else(newer)
}

/// Fails unless this release can read the schema. It can read every version so far.
pub fn check_version(connection: &Connection, db: &Location) -> Result<()> {
    match version(connection, db)? {
        0 => Err(StoreError::Missing(db.clone())),
        _ => Ok(()),
    }
}

/// Fails with [`StoreError::Older`] unless every migration has been applied.
pub fn require_latest(connection: &Connection, db: &Location) -> Result<()> {
    match connection.one("SELECT version FROM meta", &[], |row| row.get(0))? {
        VERSION.. => Ok(()),
        found => Err(StoreError::Older { db: db.clone(), found, known: VERSION }),
    }
}

/// Applies any missing migrations in one transaction, and checks that our role may write.
pub fn migrate(connection: &mut Connection, db: &Location) -> Result<()> {
    let holds = |connection: &Connection, sql| connection.one(sql, &[], |row| row.get::<bool>(0));
    if holds(connection, "SELECT current_setting('transaction_read_only')::boolean")? {
        return Err(cannot_open(db, "it is read-only, as a replica is"));
    }
    // In another encoding, one character that cannot be represented would fail its whole batch on
    // every retry.
    if !holds(connection, "SELECT current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')")? {
        return Err(cannot_open(db, "its encoding is not UTF8"));
    }
    if version(connection, db)? < VERSION {
        let migration = connection.transaction(|connection| {
            connection.script(LOCK_SCHEMA)?;
            // `CREATE SCHEMA IF NOT EXISTS` needs the privilege to create schemas, even if the
            // schema exists.
            if !holds(
                connection,
                "SELECT count(*) = 1 FROM pg_namespace WHERE nspname = 'cablewatch'",
            )? {
                connection.script("CREATE SCHEMA cablewatch")?;
            }
            let applied = version(connection, db)? as usize;
            MIGRATIONS[applied..].iter().try_for_each(|migration| connection.script(migration))?;
            connection.execute("UPDATE cablewatch.meta SET version = $1", &[&VERSION])
        });
        migration.map_err(|error| while_opening(db, error))?;
    }
    let may_write =
        holds(connection, "SELECT has_table_privilege('cablewatch.overview', 'UPDATE')")?;
    may_write.then_some(()).ok_or_else(|| cannot_open(db, "this role may only read it"))
}

/// Fails if the database is a shard. Used directly, a shard would look like a complete database
/// with most of its devices missing.
pub fn refuse_shard(connection: &Connection, db: &Location) -> Result<()> {
    match identity(connection)?.shard_of {
        Some(_) => Err(cannot_open(db, "it is a shard; give the URL of its coordinator")),
        None => Ok(()),
    }
}

/// Identifies a database independently of its URL. `shard_of` is the id of its coordinator, if it
/// is a shard.
pub struct Identity {
    pub id: String,
    pub shard_of: Option<String>,
}

pub fn identity(connection: &Connection) -> Result<Identity> {
    connection.one("SELECT id, shard_of FROM meta", &[], |row| {
        Ok(Identity { id: row.get(0)?, shard_of: row.get(1)? })
    })
}

/// Fails if the database holds devices or history, which `command` would lose or mix with others.
pub fn require_empty(connection: &Connection, db: &Location, command: &str) -> Result<()> {
    let sql = "SELECT EXISTS (SELECT FROM device) OR EXISTS (SELECT FROM history)";
    if connection.one(sql, &[], |row| row.get(0))? {
        return Err(StoreError::Refused(format!(
            "{db:?} has devices or history already, and `{command}` needs an empty database"
        )));
    }
    Ok(())
}

fn cannot_open(db: &Location, cause: &str) -> StoreError {
    StoreError::Open { db: db.clone(), cause: cause.into() }
}

/// Turns a general database error, such as a missing privilege, into `Open`, because retrying would
/// not help.
fn while_opening(db: &Location, error: StoreError) -> StoreError {
    match error {
        StoreError::Database(cause) => cannot_open(db, &cause),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    /// An edit to a released migration would never reach existing databases. Add a new migration
    /// instead, and add its hash here when it is released.
    #[test]
    fn released_migrations_never_change() {
        assert_eq!(xxh3_64(MIGRATIONS[0].as_bytes()), 0x28a2_f8e6_71f1_479f);
    }
}
