//! The inside of the `cablewatch` program.
//!
//! This is no public API, and any release may change it: it is a library only so that tests and
//! benchmarks can reach it. To embed SNMP in a program, use the `cablewatch` crate.

pub mod commands;
pub mod config;
pub mod demo;
pub mod docsis;
pub mod fleet;
mod output;
pub mod profile;
pub mod record;
pub mod show;
pub mod store;
pub mod support;
pub mod watch;
