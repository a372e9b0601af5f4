//! The kinds of change.

use crate::store::{Cell, FromSql, ToSql};

/// The numbers are stored in the database, and must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Offline = 0,
    Online = 1,
    Silent = 2,
    Answering = 3,
    Restart = 4,
}

impl Kind {
    const ALL: [Self; 5] =
        [Self::Offline, Self::Online, Self::Silent, Self::Answering, Self::Restart];

    pub const fn as_str(self) -> &'static str {
        ["offline", "online", "silent", "answering", "restart"][self as usize]
    }
}

impl ToSql for Kind {
    fn to_sql(&self) -> Cell<'_> {
        Cell::Integer(*self as i64)
    }
}

impl FromSql<'_> for Kind {
    fn from_sql(cell: Cell<'_>) -> Option<Self> {
        Self::ALL.get(usize::from_sql(cell)?).copied()
    }
}
