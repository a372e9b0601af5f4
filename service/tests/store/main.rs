//! The store, through its writer and its reader.

mod allocations;
mod back_ends;
mod changes;
mod connection;
mod deltas;
mod events;
mod failures;
mod files;
mod fixture;
mod fleet;
mod follow;
mod full_disk;
mod harness;
mod history;
mod polls;
mod released;
mod restriction;
mod servers;
mod settings;
#[path = "../support/mod.rs"]
mod support;

use support::{client, postgres, process, wait};
