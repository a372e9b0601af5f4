//! Reading devices and their history, on either back end.

pub(super) mod condition;
pub(super) mod device;
pub(super) mod history;
mod points;
mod postgres;
pub(super) mod queries;
pub(super) mod reader;
mod sqlite;
pub(super) mod statements;
