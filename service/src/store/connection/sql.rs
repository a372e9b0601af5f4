//! The text of a statement.

use std::borrow::Cow;

/// A statement, and what it does when a shard that it needs is down.
#[derive(Clone, Copy)]
pub enum Sql<'a> {
    /// Fails with `StoreError::ShardDown`. Plain strings convert to this.
    Fixed(&'a str),
    /// Returns the rows of the shards that are up. The function is given an SQL condition on the
    /// `part` column that selects their partitions, and returns a statement that includes it. It is
    /// called again if the query is retried without a shard that has just failed.
    Reachable(&'a dyn Fn(&str) -> String),
}

impl<'a> Sql<'a> {
    /// The statement's text. `reachable` supplies the condition for [`Self::Reachable`].
    pub(in crate::store) fn text(self, reachable: impl FnOnce() -> String) -> Cow<'a, str> {
        match self {
            Self::Fixed(text) => text.into(),
            Self::Reachable(build) => build(&reachable()).into(),
        }
    }
}

impl<'a> From<&'a str> for Sql<'a> {
    fn from(text: &'a str) -> Self {
        Self::Fixed(text)
    }
}

impl<'a> From<&'a String> for Sql<'a> {
    fn from(text: &'a String) -> Self {
        Self::Fixed(text)
    }
}

impl std::fmt::Debug for Sql<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text(|| "<reachable>".into()))
    }
}
