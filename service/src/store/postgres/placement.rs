//! Finds which server holds which partitions, and how to connect to each.

use super::{
    Conninfo,
    catalogue::{self, misplaced},
    conninfo::TLS_FILES,
    ssl_mode::Mode,
};
use crate::store::{Connection, Location, Partitions, Result};

/// A server, and the partitions that it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub partitions: Partitions,
    pub db: Location,
}

/// The servers that hold devices, in the order of their partitions. These are the shards, or the
/// coordinator itself if it has none.
pub fn servers(coordinator: &Connection, ours: &Conninfo) -> Result<Vec<(Partitions, Conninfo)>> {
    let mut shards = coordinator.all(catalogue::SHARDS, &[], |row| {
        let options: Vec<String> = serde_json::from_str(row.get(1)?).map_err(|_| misplaced())?;
        Ok((catalogue::partitions(row)?, shard_conninfo(ours, &options)))
    })?;
    if shards.is_empty() {
        shards.push((Partitions::ALL, ours.clone()));
    }
    shards.sort_by_key(|(partitions, _)| partitions.iter().next());
    let covered = shards.iter().fold(Partitions::NONE, |all, (partitions, _)| all | *partitions);
    (covered == Partitions::ALL).then_some(shards).ok_or_else(misplaced)
}

/// The parameters for connecting to a shard directly. They are the coordinator's, with two
/// exceptions: our own certificate files are used if we have any, and `sslmode` is raised if we
/// require more.
fn shard_conninfo(ours: &Conninfo, options: &[String]) -> Conninfo {
    let mut conninfo = ours.clone();
    conninfo.remove(&["host", "hostaddr", "port", "dbname", "target_session_attrs"]);
    for (name, value) in options.iter().filter_map(|option| option.split_once('=')) {
        if !TLS_FILES.contains(&name) || ours.get(name).is_none() {
            conninfo.set(name, value);
        }
    }
    if let Ok(mode) = ours.stated_mode()
        && mode >= Mode::Require
        && !conninfo.stated_mode().is_ok_and(|theirs| theirs >= mode)
    {
        conninfo.set("sslmode", ours.get("sslmode").unwrap_or("verify-full"));
    }
    conninfo
}
