//! Creates the schema and assigns the partitions to shards, for `db init`.

use std::{fmt::Write, path};

use super::{
    Conninfo, Placement, Purpose, catalogue,
    connect::{connection, open, url_of},
    conninfo::TLS_FILES,
    placement,
    purpose::PLANNER_OFF,
    schema,
};
use crate::store::{Connection, Location, Partition, Result, StoreError};

/// The relations that a coordinator reads from its shards. The views come first because they depend
/// on the tables, and so must be dropped first.
const SHARDED: [(&str, &str); 9] = [
    ("VIEW", "change_view"),
    ("VIEW", "device_view"),
    ("VIEW", "history_view"),
    ("TABLE", "device"),
    ("TABLE", "state"),
    ("TABLE", "record"),
    ("TABLE", "history"),
    ("TABLE", "change"),
    ("TABLE", "fence"),
];

/// Creates the user mapping with which our role logs in to a shard. A server logs failed
/// statements, and often all DDL. To keep the password out of that log, it is passed in a setting
/// and not in the text of the statement.
const MAPPING: &str = "DO $$ BEGIN
    EXECUTE 'CREATE USER MAPPING FOR CURRENT_USER ' || current_setting('cablewatch.mapping');
    EXCEPTION WHEN OTHERS THEN RAISE '%', SQLERRM;
    END $$";

/// Creates the schema, and gives each shard an equal range of the partitions. Repeating the call
/// changes nothing, and it is safe to retry after a failure.
pub fn init(db: &Location, shards: &[Location]) -> Result<Vec<Placement>> {
    let shards = shards.iter().map(|shard| Ok(url_of(shard)?.conninfo()?));
    let shards = shards.collect::<Result<Vec<_>>>()?;
    if shards.len() > Partition::COUNT {
        return Err(refusal("there are more shards than the 256 partitions"));
    }
    let url = url_of(db)?;
    let mut coordinator = open(url)?;
    let placed = |coordinator: &Connection| -> Result<Vec<Placement>> {
        let servers = placement::servers(coordinator, url.conninfo()?)?.into_iter();
        Ok(servers.map(|(partitions, it)| Placement { partitions, db: (&it).into() }).collect())
    };
    if !shards.is_empty() {
        coordinator.transaction(|coordinator| {
            coordinator.script(schema::LOCK_SCHEMA)?;
            coordinator.script("SET LOCAL idle_in_transaction_session_timeout = 0")?;
            if !is_coordinator(coordinator)? {
                return place(coordinator, db, &shards);
            }
            let present = placement::servers(coordinator, url.conninfo()?)?;
            let is_same =
                present.iter().map(|(_, it)| address(it)).eq(shards.iter().map(|it| address(it)));
            is_same.then_some(()).ok_or_else(|| refusal(format!("{db:?} has other shards already")))
        })?;
    }
    placed(&coordinator)
}

fn place(coordinator: &Connection, db: &Location, shards: &[&Conninfo]) -> Result<()> {
    schema::require_empty(coordinator, db, "db init --shard")?;
    require_wrapper(coordinator)?;
    let mut ids = vec![schema::identity(coordinator)?.id];
    let connections =
        shards.iter().map(|shard| prepare_shard(shard, &mut ids)).collect::<Result<Vec<_>>>()?;

    let mut sql = String::new();
    for (kind, name) in SHARDED {
        let _ = write!(
            sql,
            "CREATE TABLE sharded (LIKE {name}) PARTITION BY RANGE (part);
             DROP {kind} {name};
             ALTER TABLE sharded RENAME TO {name};"
        );
    }
    coordinator.script(&sql)?;
    for (number, (conninfo, mut shard)) in shards.iter().zip(connections).enumerate() {
        let [from, to] = [number, number + 1].map(|it| it * Partition::COUNT / shards.len());
        let user = shard.transaction(|shard| {
            shard.execute("UPDATE meta SET shard_of = $1", &[&ids[0]])?;
            shard.script("DELETE FROM fence")?;
            shard.execute(
                "INSERT INTO fence SELECT generate_series($1::int, $2 - 1), 0",
                &[&from, &to],
            )?;
            shard.one("SELECT current_user", &[], |row| row.get::<String>(0))
        })?;
        let server = format!("cablewatch_shard_{number}");
        create_server(coordinator, &server, &with_planner_settings(conninfo, &shard)?, &user)?;
        let mut sql = String::new();
        for (_, name) in SHARDED {
            let _ = write!(
                sql,
                "CREATE FOREIGN TABLE {name}_{number} PARTITION OF {name}
                 FOR VALUES FROM ({from}) TO ({to})
                 SERVER {server} OPTIONS (schema_name 'cablewatch', table_name '{name}');"
            );
        }
        coordinator.script(&sql)?;
        // Check that the shard's address leads to the same database from the coordinator as it does
        // from here.
        let sql = format!("SELECT count(*) FROM fence_{number}");
        if coordinator.one(&sql, &[], |row| row.get::<usize>(0))? != to - from {
            return Err(refusal(format!("the coordinator finds another database at {conninfo}")));
        }
    }
    Ok(())
}

fn require_wrapper(coordinator: &Connection) -> Result<()> {
    let sql = "SELECT current_setting('is_superuser')::boolean OR EXISTS (
                   SELECT FROM pg_foreign_data_wrapper
                   WHERE fdwname = 'postgres_fdw' AND has_foreign_data_wrapper_privilege(oid, 'USAGE')),
               quote_ident(current_user)";
    let (is_allowed, role): (bool, String) =
        coordinator.one(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))?;
    if !is_allowed {
        return Err(refusal(format!(
            "a superuser must first run this in the coordinator's database: CREATE EXTENSION IF NOT \
             EXISTS postgres_fdw; GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO {role};"
        )));
    }
    coordinator.script("CREATE EXTENSION IF NOT EXISTS postgres_fdw")
}

/// Creates the schema in a database, and checks that it is free to become a shard. `ids` holds the
/// ids of the databases seen so far, starting with the coordinator's, and this shard's is added.
fn prepare_shard(conninfo: &Conninfo, ids: &mut Vec<String>) -> Result<Connection> {
    let (mut shard, db) = (connection(conninfo, Purpose::Writing)?, Location::from(conninfo));
    schema::migrate(&mut shard, &db)?;
    let schema::Identity { id, shard_of } = schema::identity(&shard)?;
    if ids.contains(&id) {
        return Err(refusal(format!("{db:?} is given twice, or is a copy of another that is")));
    } else if shard_of.is_some_and(|owner| owner != ids[0]) || is_coordinator(&shard)? {
        return Err(refusal(format!("{db:?} is part of another installation")));
    }
    schema::require_empty(&shard, &db, "db init --shard")?;
    ids.push(id);
    Ok(shard)
}

/// Makes the coordinator's sessions on a shard use our planner settings, and returns the parameters
/// with which the coordinator should connect.
///
/// The settings are passed in the startup parameter `options`, if that reaches the server. A
/// connection pooler refuses or ignores the parameter, and in that case they are made defaults on
/// the shard.
fn with_planner_settings(conninfo: &Conninfo, shard: &Connection) -> Result<Conninfo> {
    let mut with_options = conninfo.clone();
    let planner = PLANNER_OFF.map(|name| format!("-c {name}=off ")).concat();
    with_options.set("options", &(planner + conninfo.get("options").unwrap_or_default()));
    let sql = format!(
        "SELECT bool_and(reset_val = 'off') FROM pg_settings WHERE name IN ('{}')",
        PLANNER_OFF.join("', '")
    );
    match connection(&with_options, Purpose::Writing)?.one(&sql, &[], |row| row.get(0)) {
        Ok(true) => return Ok(with_options),
        // We have already connected without `options`, so that parameter must be why this failed.
        Ok(false) | Err(StoreError::Unreachable(_) | StoreError::Open { .. }) => {}
        Err(error) => return Err(error),
    }
    // Only a database's owner can set defaults for every role.
    let sql = "SELECT CASE WHEN pg_has_role(datdba, 'USAGE') THEN 'DATABASE '
                           ELSE 'ROLE CURRENT_USER IN DATABASE ' END || quote_ident(datname)
               FROM pg_database WHERE datname = current_database()";
    let scope: String = shard.one(sql, &[], |row| row.get(0))?;
    shard.script(&PLANNER_OFF.map(|name| format!("ALTER {scope} SET {name} = off;")).concat())?;
    Ok(conninfo.clone())
}

fn create_server(
    coordinator: &Connection,
    name: &str,
    conninfo: &Conninfo,
    user: &str,
) -> Result<()> {
    let mut server = conninfo.clone();
    server.remove(&["user", "password", "passfile", "application_name"]);
    for (name, value) in [("dbname", user), ("connect_timeout", "2")] {
        server.set(name, conninfo.get(name).unwrap_or(value));
    }
    // Make the paths absolute, because the coordinator and the watchers run in other directories.
    for name in TLS_FILES {
        let file = conninfo.get(name).filter(|&file| file != "system");
        let file = file.and_then(|file| path::absolute(file).ok()).unwrap_or_default();
        server.set(name, &file.to_string_lossy());
    }
    let password = conninfo.hosts().iter().find_map(Conninfo::password);
    let identity =
        [("user", user)].into_iter().chain(password.as_deref().map(|it| ("password", it)));
    coordinator.script(&format!(
        "CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({}, fetch_size '300')",
        options(server.iter())
    ))?;
    let mapping = format!("SERVER {name} OPTIONS ({})", options(identity));
    coordinator.execute("SELECT set_config('cablewatch.mapping', $1, true)", &[&mapping])?;
    coordinator.script(MAPPING)
}

/// Formats the contents of an `OPTIONS` clause. The values are quoted here because DDL cannot take
/// parameters.
fn options<'a>(pairs: impl Iterator<Item = (&'static str, &'a str)>) -> String {
    let quote = |value: &str| value.replace('\\', "\\\\").replace('\'', "''");
    Vec::from_iter(pairs.map(|(name, value)| format!("\"{name}\" E'{}'", quote(value)))).join(", ")
}

fn is_coordinator(connection: &Connection) -> Result<bool> {
    Ok(connection.first(catalogue::SHARDS, &[], |_| Ok(()))?.is_some())
}

fn address(conninfo: &Conninfo) -> [Option<&str>; 4] {
    let database = conninfo.get("dbname").or(conninfo.get("user"));
    [conninfo.get("host"), conninfo.get("hostaddr"), conninfo.get("port"), database]
}

fn refusal(why: impl Into<String>) -> StoreError {
    StoreError::Refused(why.into())
}
