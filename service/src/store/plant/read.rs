//! Reads the samples of one group or node.

use std::ops::RangeInclusive;

use super::{Place, Sample};
use crate::{
    store::{Connection, Result},
    support::time::Timestamp,
};

/// A choice of rounds. It is the same for every group and node, so a query makes it once.
#[derive(Clone, Debug, Default)]
pub struct Rounds(Vec<Timestamp>);

/// The rounds in `range`. If there are more than `points`, their span is divided into that many
/// equal periods, and each gives its last round.
pub fn rounds(
    connection: &Connection,
    range: RangeInclusive<Timestamp>,
    points: usize,
) -> Result<Rounds> {
    if points == 0 || !connection.is_migrated()? {
        return Ok(Rounds::default());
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
    connection.all(sql, &[&first, &last, &width], |row| row.get::<Timestamp>(0)).map(Rounds)
}

/// The samples of one place in these rounds, oldest first.
pub fn history(
    connection: &Connection,
    place: &Place,
    Rounds(starts): &Rounds,
) -> Result<Vec<Sample>> {
    if starts.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT {}, (SELECT at FROM plant_round r WHERE r.start = s.start) FROM plant_sample s
         WHERE start {} AND group_name = $2 AND node = $3 ORDER BY start",
        Sample::COLUMNS,
        connection.in_list(1)
    );
    let [group, node] = place.columns();
    connection.all(&sql, &[&starts, &group, &node], Sample::read)
}
