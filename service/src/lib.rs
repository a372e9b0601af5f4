//! The inside of the `cablewatch` program.
//!
//! This is no public API, and any release may change it: it is a library only so that tests and
//! benchmarks can reach it. To embed SNMP in a program, use the `cablewatch` crate.

pub mod admin;
pub mod commands;
pub mod config;
pub mod device_id;
pub mod discovery;
mod http;
pub mod inventory;
mod lock;
pub mod output;
pub mod plant;
pub mod profile;
pub mod roster;
pub mod show;
pub mod snmp_version;
pub mod store;
mod tags;
pub mod text_file;
mod throttle;
pub mod traps;
pub mod units;
pub mod watch;
