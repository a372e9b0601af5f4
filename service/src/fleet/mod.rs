//! Whom to poll: the inventory, the modems found on CMTSes, and the targets that are made of both.

pub(crate) mod discovery;
pub mod inventory;
pub mod targets;
