//! Reads the samples of one group or node.

use std::ops::RangeInclusive;

use super::{Place, Sample};
use crate::{
    store::{Connection, Result},
    support::time::Timestamp,
};

/// The samples in `range`, oldest first. If there are more than `points`, the range is divided into
/// that many equal parts, and each gives its last sample.
pub fn history(
    connection: &Connection,
    place: &Place,
    range: RangeInclusive<Timestamp>,
    points: usize,
) -> Result<Vec<Sample>> {
    if points == 0 || !connection.is_migrated()? {
        return Ok(Vec::new());
    }
    let sql = "SELECT count(*), coalesce(min(at), 0), coalesce(max(at), 0)
               FROM plant_round WHERE at BETWEEN $1 AND $2";
    let (rounds, first, last): (usize, i64, i64) =
        connection.one(sql, &[range.start(), range.end()], |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2)?))
        })?;
    let width = if rounds <= points { 1 } else { (last - first) / points as i64 + 1 };
    let sql =
        "SELECT max(start) FROM plant_round WHERE at BETWEEN $1 AND $2 GROUP BY (at - $1) / $3";
    let starts = connection.all(sql, &[&first, &last, &width], |row| row.get::<Timestamp>(0))?;

    let sql = format!(
        "SELECT {}, (SELECT at FROM plant_round r WHERE r.start = s.start) FROM plant_sample s
         WHERE start {} AND group_name = $2 AND node = $3 ORDER BY start",
        Sample::COLUMNS,
        connection.in_list(1)
    );
    let [group, node] = [&place.group, &place.node].map(|it| it.as_deref().unwrap_or_default());
    connection.all(&sql, &[&starts, &group, &node], Sample::read)
}
