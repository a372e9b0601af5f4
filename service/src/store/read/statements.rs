//! The reader's statements that differ between the back ends, and a builder for the device query.

use crate::store::{Detail, Key, Tag, ToSql};

/// The columns of a device query. The record follows them as the last column.
pub const DEVICE_COLUMNS: &str =
    "key, id, address, group_name, profile, tags, paused, status, error,
    attempted_at, collected_at, (SELECT max_age FROM overview)";

/// One back end's SQL. A statement need not use all of the parameters that are listed for it.
/// Where a method takes `reachable`, that is the condition which leaves out shards that are down.
pub trait Statements {
    /// The tables of a device query. `by_index` says that the query filters by group or node, which
    /// have indexes.
    fn device_tables(&self, by_index: bool) -> &'static str;

    /// The `SELECT` and `FROM` clauses of a device query.
    fn select_devices(&self, detail: Detail, by_index: bool) -> String;

    /// The condition for one device. Parameters: its key, its id and its partition.
    fn one_device(&self) -> &'static str;

    /// Restricts a device query to these ids, which have these keys.
    fn filter_by_ids(&self, conditions: &mut Conditions<'_>, keys: Vec<Key>, ids: Vec<String>);

    /// Restricts a device query to the devices that have this tag.
    fn filter_by_tag<'a>(&self, conditions: &mut Conditions<'a>, tag: &'a Tag);

    /// The `LIMIT` clause that takes its value from `parameter`.
    fn limit(&self, parameter: &str) -> String;

    /// Whether devices are best counted by partition, even when only the total is wanted.
    fn counts_by_partition(&self) -> bool;

    /// One device's history points. Parameters: key, id, earliest time, latest time, limit,
    /// partition and, for [`Pick::Spread`], the list of times to return.
    fn device_history(&self, pick: Pick) -> String;

    /// The key, slice and bytes of some points. Parameters: lists of slice ids, keys and
    /// partitions, and the lowest and the highest of those ids.
    fn points(&self) -> &'static str;

    /// The start and id of the next history slice. Parameters: the current slice's start, the
    /// earliest time, the latest time and the current slice's id.
    fn next_slice(&self, reachable: &str) -> String;

    /// The points of one slice in key order. Parameters: the slice's id, the first key and a limit.
    fn slice_points(&self, reachable: &str) -> String;
}

/// Which points to return when a range of history has more than the limit.
#[derive(Clone, Copy, Debug)]
pub enum Pick {
    Oldest,
    /// The newest points, newest first.
    Newest,
    /// Points at even intervals by position, oldest first.
    Spread,
}

/// Conditions that are joined by `AND`, and the values of their parameters.
#[derive(Default)]
pub struct Conditions<'a> {
    clauses: Vec<String>,
    pub values: Vec<Box<dyn ToSql + 'a>>,
}

impl<'a> Conditions<'a> {
    /// Adds a parameter, and returns its placeholder, such as `$3`.
    pub fn bind(&mut self, value: impl ToSql + 'a) -> String {
        self.values.push(Box::new(value));
        format!("${}", self.values.len())
    }

    pub fn push(&mut self, clause: String) {
        self.clauses.push(clause);
    }

    /// Adds a comparison, such as `status =`, with `value` as its right-hand side.
    pub fn compare(&mut self, comparison: &str, value: impl ToSql + 'a) {
        let value = self.bind(value);
        self.push(format!("{comparison} {value}"));
    }

    pub fn sql(&self) -> String {
        if self.clauses.is_empty() { "true".into() } else { self.clauses.join(" AND ") }
    }
}
