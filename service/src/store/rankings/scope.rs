//! Selects the devices of a group or node, in SQL that works on both back ends.

use crate::{
    store::{Reader, Status, StoreError, ToSql, read::statements::Conditions},
    support::time::Timestamp,
};

/// The devices in this group and on this node. A field that is `None` does not restrict them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub group: Option<String>,
    pub node: Option<String>,
}

/// An SQL condition that is true for a device that has fresh values and is not offline. It uses the
/// first two parameters of a [`Selection`].
///
/// The `CASE` hides the condition from PostgreSQL's planner. Poll times are always newer than its
/// statistics, so it would expect no fresh devices. It would then start from all the fresh devices
/// in the fleet, and look each one up in the group.
pub(super) const FRESH: &str =
    "CASE WHEN collected_at BETWEEN $1 AND $2 AND status <> 6 THEN true ELSE false END";
const _: () = assert!(Status::Offline as u8 == 6);

/// A scope, with the range of collection times that currently count as fresh.
pub(super) struct Selection<'a> {
    scope: &'a Scope,
    fresh: (Timestamp, Timestamp),
}

impl Scope {
    pub fn is_whole_fleet(&self) -> bool {
        self.group.is_none() && self.node.is_none()
    }

    /// Restricts a query of a view that has the columns `group_name` and `node`.
    pub(in crate::store) fn add_to<'a>(&'a self, conditions: &mut Conditions<'a>) {
        if let Some(node) = &self.node {
            conditions.compare("node =", node);
        }
        if let Some(group) = &self.group {
            conditions.compare(&format!("{} =", self.group_column()), group);
        }
    }

    /// A node is much smaller than its group, but SQLite does not know that. The concatenation
    /// stops it from choosing the index on the group.
    fn group_column(&self) -> &'static str {
        if self.node.is_some() { "group_name || ''" } else { "group_name" }
    }

    pub(super) fn at(
        &self,
        reader: &mut Reader,
        now: Timestamp,
    ) -> Result<Selection<'_>, StoreError> {
        Ok(Selection { scope: self, fresh: now.fresh_range(reader.info()?.max_age) })
    }
}

impl Selection<'_> {
    /// The condition that selects the scope from `device_view`, and its parameters. The first two
    /// parameters are those of [`FRESH`].
    pub(super) fn sql(&self) -> (String, Vec<&dyn ToSql>) {
        let mut sql = String::from("true");
        let mut parameters: Vec<&dyn ToSql> = vec![&self.fresh.0, &self.fresh.1];
        if let Some(node) = &self.scope.node {
            parameters.push(node);
            sql += " AND node = $3";
        }
        if let Some(group) = &self.scope.group {
            parameters.push(group);
            sql += &format!(" AND {} = ${}", self.scope.group_column(), parameters.len());
        }
        (sql, parameters)
    }
}
