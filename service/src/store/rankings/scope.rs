//! Which devices a question is about, as SQL for either back end.

use crate::{
    store::{Reader, Status, StoreError, ToSql},
    support::time::Timestamp,
};

/// The devices that meet every condition that is given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub group: Option<String>,
    pub node: Option<String>,
}

/// Holds for a device whose values may be judged, given the parameters of a [`Selection`].
///
/// Times of polls outrun their statistics. The `CASE` hides the condition from PostgreSQL's planner,
/// which would expect no device to be fresh, and look each one of the fleet up in the group.
pub(super) const FRESH: &str =
    "CASE WHEN collected_at BETWEEN $1 AND $2 AND status <> 6 THEN true ELSE false END";
const _: () = assert!(Status::Offline as u8 == 6);

/// A scope at one moment.
pub(super) struct Selection<'a> {
    scope: &'a Scope,
    fresh: (Timestamp, Timestamp),
}

impl Scope {
    pub fn is_whole_fleet(&self) -> bool {
        self.group.is_none() && self.node.is_none()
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
            // A node is far smaller than its group, which SQLite cannot know: hide the group's index.
            let column = if self.scope.node.is_some() { "group_name || ''" } else { "group_name" };
            sql += &format!(" AND {column} = ${}", parameters.len());
        }
        (sql, parameters)
    }
}
