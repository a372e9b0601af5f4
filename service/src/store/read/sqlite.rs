//! The reader's statements for SQLite.

use super::statements::{Conditions, DEVICE_COLUMNS, Pick, Statements};
use crate::store::{Detail, Key, Tag};

pub struct Sqlite;

impl Statements for Sqlite {
    fn device_tables(&self, by_index: bool) -> &'static str {
        // `CROSS JOIN` fixes the join order, so a record is looked up only for rows that match.
        // The indexes are on `device`, so that table goes first when one of them applies.
        match by_index {
            true => "device CROSS JOIN state USING (key)",
            false => "state CROSS JOIN device USING (key)",
        }
    }

    fn select_devices(&self, detail: Detail, by_index: bool) -> String {
        let record = match detail {
            Detail::State => "NULL",
            // SQLite knows the length of a blob without reading it.
            Detail::SmallRecord => {
                "(SELECT iif(length(bytes) <= 16384, bytes, x'00') FROM record WHERE key = state.key)"
            }
            Detail::Record => "(SELECT bytes FROM record WHERE key = state.key)",
        };
        format!("SELECT {DEVICE_COLUMNS}, {record} FROM {}", self.device_tables(by_index))
    }

    fn one_device(&self) -> &'static str {
        "key = $1 AND id = $2"
    }

    fn filter_by_ids(&self, conditions: &mut Conditions<'_>, keys: Vec<Key>, ids: Vec<String>) {
        let (keys, ids) = (conditions.bind(keys), conditions.bind(ids));
        conditions.push(format!("key IN (SELECT value FROM json_each({keys}))"));
        // The unary `+` stops SQLite from using the id for a lookup.
        conditions.push(format!("+id IN (SELECT value FROM json_each({ids}))"));
    }

    fn filter_by_tag<'a>(&self, conditions: &mut Conditions<'a>, tag: &'a Tag) {
        // A quoted name in a JSON path has the syntax of a JSON string, including its escapes.
        let path = conditions.bind(format!("$.{}", serde_json::Value::from(&*tag.name)));
        conditions.compare(&format!("tags ->> {path} ="), &tag.value);
    }

    fn limit(&self, parameter: &str) -> String {
        // Without the unary `+`, SQLite would plan the query again for each value of the limit.
        format!("LIMIT +{parameter}")
    }

    fn counts_by_partition(&self) -> bool {
        false
    }

    fn device_history(&self, pick: Pick) -> String {
        let (filter, order) = match pick {
            Pick::Oldest => ("", "ASC"),
            Pick::Newest => ("", "DESC"),
            Pick::Spread => ("AND h.at IN (SELECT value FROM json_each($7))", "ASC"),
        };
        // The outer query fetches the records after the sort, which would otherwise hold them all
        // in memory. `OFFSET 0` stops SQLite from flattening the two queries into one.
        format!(
            "SELECT $2, (SELECT address FROM device WHERE key = $1 AND id = $2), at, status,
                    (SELECT bytes FROM history WHERE rowid = place), $1, slice
             FROM (SELECT h.at, h.status, h.slice, h.rowid AS place
                   FROM slice s CROSS JOIN history h ON h.slice = s.id AND h.key = $1
                   WHERE NOT s.expired AND s.last_at >= $3 AND s.start <= $4
                     AND h.id = $2 AND h.at BETWEEN $3 AND $4 {filter}
                   ORDER BY h.at {order} LIMIT +$5 OFFSET 0)"
        )
    }

    fn points(&self) -> &'static str {
        "SELECT key, slice, bytes FROM history
         WHERE slice IN (SELECT value FROM json_each($1)) AND key IN (SELECT value FROM json_each($2))"
    }

    fn next_slice(&self, _reachable: &str) -> String {
        "SELECT start, id FROM slice
         WHERE (start, id) > ($1, $4) AND NOT expired AND last_at >= $2 AND start <= $3
         ORDER BY start, id LIMIT 1"
            .into()
    }

    fn slice_points(&self, _reachable: &str) -> String {
        "SELECT h.id, d.address, h.at, h.status, h.bytes, h.key, h.slice
         FROM history h LEFT JOIN device d ON d.key = h.key AND d.id = h.id
         WHERE h.slice = $1 AND h.key >= $2 ORDER BY h.key LIMIT +$3"
            .into()
    }
}
