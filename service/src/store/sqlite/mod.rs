//! The store on SQLite.

mod database;
mod disk;
mod file;
mod history;
mod identity;
mod log;
mod schema;
mod session;

use rusqlite::{
    ErrorCode, ToSql,
    types::{Assign, FromSql, FromSqlResult, ValueRef},
};

pub(super) use database::Database;
pub(super) use session::Session;

use super::{Key, Result, Status, StoreError};
use crate::support::time::Timestamp;

/// The size of the write-ahead log at which the writer waits for readers so as to start it afresh.
pub(super) const LOG_LIMIT: u64 = 64 << 20;

/// Five modems fill nine tenths of such a page, where two would fill two thirds of 4 KiB.
const PAGE_SIZE: u64 = 8192;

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
