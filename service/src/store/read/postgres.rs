//! The reader's statements for PostgreSQL.

use super::statements::{Conditions, DEVICE_COLUMNS, Pick, Statements};
use crate::store::{Detail, Key, Tag, write::device_row::clean};

pub struct Postgres;

impl Statements for Postgres {
    fn device_tables(&self, _by_index: bool) -> &'static str {
        "device_view"
    }

    fn select_devices(&self, detail: Detail, _by_index: bool) -> String {
        let record = match detail {
            Detail::State => "NULL::bytea",
            // The view tests the record's length, which PostgreSQL knows without reading the
            // record.
            Detail::SmallRecord => "small_bytes",
            Detail::Record => "bytes",
        };
        format!("SELECT {DEVICE_COLUMNS}, {record} FROM device_view")
    }

    fn one_device(&self) -> &'static str {
        "key = $1 AND id = $2 AND part = $3"
    }

    fn filter_by_ids(&self, conditions: &mut Conditions<'_>, keys: Vec<Key>, ids: Vec<String>) {
        let parts = conditions.bind(Vec::from_iter(keys.iter().map(|key| key.partition())));
        let (keys, ids) = (conditions.bind(keys), conditions.bind(ids));
        conditions.push(format!("part = ANY({parts}) AND key = ANY({keys}) AND id = ANY({ids})"));
    }

    fn filter_by_tag<'a>(&self, conditions: &mut Conditions<'a>, tag: &'a Tag) {
        // postgres_fdw pushes a containment test down to the shards, but not a comparison of text
        // that is extracted from JSON.
        let pair = serde_json::json!({ clean(&tag.name): clean(&tag.value) });
        let pair = conditions.bind(pair.to_string());
        conditions.push(format!("tag_map @> {pair}::text::jsonb"));
    }

    fn limit(&self, parameter: &str) -> String {
        format!("LIMIT {parameter}")
    }

    fn counts_by_partition(&self) -> bool {
        // An aggregate is pushed down to the shards only if it is grouped by partition.
        true
    }

    fn device_history(&self, pick: Pick) -> String {
        let (filter, order) = match pick {
            Pick::Oldest => ("", "ASC"),
            Pick::Newest => ("", "DESC"),
            Pick::Spread => ("AND at = ANY($7)", "ASC"),
        };
        format!(
            "SELECT id, address, at, status, bytes, key, slice FROM history_view
             WHERE part = $6 AND key = $1 AND id = $2 AND at BETWEEN $3 AND $4
               AND slice BETWEEN $3 - (SELECT history_reach FROM overview) AND $4 {filter}
             ORDER BY at {order} LIMIT $5"
        )
    }

    fn points(&self) -> &'static str {
        "SELECT key, slice, bytes FROM history
         WHERE slice = ANY($1) AND key = ANY($2) AND part = ANY($3) AND slice BETWEEN $4 AND $5"
    }

    fn next_slice(&self, reachable: &str) -> String {
        format!(
            "SELECT slice, slice FROM history WHERE {reachable} AND slice > $1
               AND slice BETWEEN $2 - (SELECT history_reach FROM overview) AND $3
             ORDER BY 1 LIMIT 1"
        )
    }

    fn slice_points(&self, reachable: &str) -> String {
        format!(
            "SELECT id, address, at, status, bytes, key, slice FROM history_view
             WHERE {reachable} AND slice = $1 AND key >= $2 ORDER BY key LIMIT $3"
        )
    }
}
