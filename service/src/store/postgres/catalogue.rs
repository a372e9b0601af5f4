//! Reads the list of shards from the coordinator's system catalogue.

use crate::store::{Partition, Partitions, Result, Row, StoreError};

/// Lists each shard's partition bounds, and its connection options including those of our user
/// mapping. Returns no rows on a server without shards.
pub const SHARDS: &str = "
    SELECT pg_get_expr(c.relpartbound, c.oid),
           array_to_json(s.srvoptions || coalesce(m.umoptions, '{}'))::text
    FROM pg_inherits i
    JOIN pg_class c ON c.oid = i.inhrelid
    JOIN pg_foreign_table f ON f.ftrelid = c.oid
    JOIN pg_foreign_server s ON s.oid = f.ftserver
    LEFT JOIN pg_user_mappings m ON m.srvid = s.oid AND m.usename = current_user
    WHERE i.inhparent = 'cablewatch.fence'::regclass";

/// Parses the partitions from a row of [`SHARDS`], where they read like `FOR VALUES FROM ('0') TO
/// ('128')`.
pub fn partitions(row: &Row<'_>) -> Result<Partitions> {
    let words = row.get::<&str>(0)?.split(|letter: char| !letter.is_ascii_digit());
    let bounds: Vec<usize> = words.filter_map(|digits| digits.parse().ok()).collect();
    let [from, to] = bounds[..] else { return Err(misplaced()) };
    Ok(Partition::all().take(to).skip(from).collect())
}

pub fn misplaced() -> StoreError {
    StoreError::Damaged("the foreign tables of `fence` do not cover the partitions".into())
}
