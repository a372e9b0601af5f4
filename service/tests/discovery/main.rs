//! The real program against a simulated cable plant on loopback.
#![cfg(target_os = "linux")]

mod changes;
mod commands;
mod shared;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod watching;

use support::{postgres, process, world};
