//! The store, through its writer and its reader.

mod failures;
mod files;
mod fixture;
mod fleet;
mod harness;
mod history;
mod polls;
mod settings;
