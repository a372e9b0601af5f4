//! Limits a connection to some of the devices. This is the one place where a consumer's scope is
//! enforced on queries.
//!
//! Each statement gets a `WITH` clause that hides the tables it names behind filtered ones of the
//! same names. A query therefore needs to know nothing of scopes, and cannot forget one.

use crate::store::write::device_row::clean;

/// The devices that a connection may read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Restriction {
    /// Sorted. `None` allows every group.
    groups: Option<Vec<String>>,
    node: Option<String>,
    is_confidential: bool,
}

/// How to tell whose rows a table holds.
#[derive(Clone, Copy)]
enum Owner {
    /// The table has the columns `group_name` and `node`.
    GroupAndNode,
    /// Its `key` is a device's.
    Key,
    /// This column is the name of a group. A CMTS's name is the group of its modems.
    Group(&'static str),
    /// Its `device` is a device's id or a CMTS's name.
    Sender,
}

const TABLES: &[(&str, Owner)] = &[
    ("device", Owner::GroupAndNode),
    ("device_view", Owner::GroupAndNode),
    ("change_view", Owner::GroupAndNode),
    ("change", Owner::Key),
    ("state", Owner::Key),
    ("record", Owner::Key),
    ("history", Owner::Key),
    ("history_view", Owner::Key),
    ("cmts", Owner::Group("name")),
    ("cmts_modem", Owner::Group("cmts")),
    ("cmts_upstream", Owner::Group("cmts")),
    ("plant_sample", Owner::Group("group_name")),
    ("event", Owner::Sender),
];

impl Restriction {
    /// A consumer's scope. Nothing about the devices of other groups may be revealed.
    pub fn confidential(groups: &[String]) -> Self {
        let mut groups = groups.to_vec();
        groups.sort();
        groups.dedup();
        Self { groups: Some(groups), node: None, is_confidential: true }
    }

    /// A filter that a user has chosen, or `None` if it would select every device.
    pub fn filter(group: Option<String>, node: Option<String>) -> Option<Self> {
        let filter = Self { groups: group.map(|it| vec![it]), node, is_confidential: false };
        (filter.groups.is_some() || filter.node.is_some()).then_some(filter)
    }

    /// Whether a device in this group and on this node may be read.
    pub fn allows(&self, group: Option<&str>, node: Option<&str>) -> bool {
        let has_group = |groups: &Vec<String>| groups.iter().any(|it| Some(&**it) == group);
        self.groups.as_ref().is_none_or(has_group)
            && self.node.as_deref().is_none_or(|it| Some(it) == node)
    }

    pub fn is_confidential(&self) -> bool {
        self.is_confidential
    }

    /// Whether this table or view is filtered. A test checks it for each one in the schema.
    pub fn covers(table: &str) -> bool {
        TABLES.iter().any(|(name, _)| *name == table)
    }

    /// Returns the statement with its `WITH` clause. It must not have one already. `reachable` is
    /// the condition on `part` that leaves out the shards which the statement does without.
    pub(super) fn apply(&self, sql: &str, reachable: &str, is_postgres: bool) -> String {
        let words = Vec::from_iter(sql.split(|it: char| it != '_' && !it.is_ascii_alphanumeric()));
        let named = TABLES.iter().filter(|(table, _)| words.contains(table));
        let tables = Vec::from_iter(named.map(|&(table, owner)| {
            let select = self.select(table, owner, reachable, is_postgres);
            format!("{table} AS NOT MATERIALIZED ({select})")
        }));
        if tables.is_empty() { sql.into() } else { format!("WITH {} {sql}", tables.join(", ")) }
    }

    fn select(&self, table: &str, owner: Owner, reachable: &str, is_postgres: bool) -> String {
        let schema = if is_postgres { "cablewatch" } else { "main" };
        let in_groups = |column: &str| match &self.groups {
            None => "true".to_owned(),
            Some(groups) if groups.is_empty() => "false".to_owned(),
            Some(groups) => {
                let names = Vec::from_iter(groups.iter().map(|it| literal(it, is_postgres)));
                format!("{column} IN ({})", names.join(", "))
            }
        };
        let mut in_place = in_groups("group_name");
        if let Some(node) = &self.node {
            in_place += &format!(" AND node = {}", literal(node, is_postgres));
        }
        let condition = match owner {
            Owner::GroupAndNode => in_place,
            Owner::Key => format!(
                "EXISTS (SELECT 1 FROM {schema}.device d
                         WHERE d.key = t.key AND {} AND {reachable} AND {in_place})",
                if is_postgres { "d.part = t.part" } else { "true" }
            ),
            Owner::Group(column) => in_groups(column),
            Owner::Sender => format!(
                "device IN (SELECT id FROM {schema}.device WHERE {reachable} AND {in_place}
                            UNION ALL SELECT name FROM {schema}.cmts WHERE {})",
                in_groups("name")
            ),
        };
        // SQLite's queries of history use the rowid, which `*` leaves out.
        let rowid = if table == "history" && !is_postgres { ", rowid" } else { "" };
        format!("SELECT *{rowid} FROM {schema}.{table} t WHERE {condition}")
    }
}

/// Quotes a name. It cannot be a parameter, because statements leave some of theirs unused, and
/// PostgreSQL allows that only of the last ones.
fn literal(text: &str, is_postgres: bool) -> String {
    let text = clean(text).replace('\'', "''");
    if is_postgres { format!("E'{}'", text.replace('\\', "\\\\")) } else { format!("'{text}'") }
}
