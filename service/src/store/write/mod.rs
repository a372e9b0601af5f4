//! Writing polls and the inventory, on either back end.

pub(super) mod backend;
pub(super) mod device_row;
pub(super) mod history_schedule;
mod holds;
pub(super) mod input;
pub(super) mod inventory_sync;
mod layout;
pub(super) mod metrics;
pub(super) mod queue;
pub(super) mod reclaim;
pub(super) mod record_update;
pub(super) mod size_limit;
pub(super) mod stamper;
pub(super) mod worker;
pub(super) mod writer;
