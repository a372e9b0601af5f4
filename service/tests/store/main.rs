//! The store, through its writer and its reader.

mod back_ends;
mod events;
mod failures;
mod files;
mod fixture;
mod fleet;
mod harness;
mod history;
mod link;
mod polls;
#[path = "../support/postgres.rs"]
mod postgres;
mod servers;
mod settings;
