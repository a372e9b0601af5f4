//! Reading devices and their history, on either back end.

pub(super) mod device;
pub(super) mod history;
pub(super) mod queries;
pub(super) mod reader;
