//! The store on SQLite.

mod appender;
mod client;
mod database;
mod disk;
mod file;
mod history;
mod identity;
mod polls;
mod schema;
mod sizes;
mod wal;

use rusqlite::{
    ErrorCode, ToSql,
    types::{Assign, FromSql, FromSqlResult, ValueRef},
};

pub(super) use client::SqliteClient;
pub(super) use database::Database;
pub(super) use sizes::LOG_LIMIT;
use sizes::PAGE_SIZE;

use super::{Key, Result, Status, StoreError};
use crate::support::time::Timestamp;

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => Self::Deadline,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseCorrupt) => Self::Damaged(error.to_string()),
            _ => Self::Database(error.to_string()),
        }
    }
}

macro_rules! stored_as_integer {
    ($type:ty, $to:expr, $from:expr) => {
        impl ToSql for $type {
            fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
                target.assign_int($to(*self))
            }
        }

        impl FromSql for $type {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map($from)
            }
        }
    };
}

stored_as_integer!(Key, Key::to_signed, Key::from_signed);
stored_as_integer!(Timestamp, Timestamp::as_millis, Timestamp::from_millis);
stored_as_integer!(Status, |status| status as i64, Status::from_code);
