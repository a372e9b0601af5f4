//! The inside of the `cablewatch` program.
//!
//! This is no public API, and any release may change it: it is a library only so that tests and
//! benchmarks can reach it. To embed SNMP in a program, use the `cablewatch` crate.

mod admin;
pub mod commands;
pub mod config;
pub mod device_id;
mod discovery;
mod essential;
mod http;
pub mod inventory;
mod lock;
mod output;
pub mod plant;
pub mod profile;
pub mod roster;
pub mod show;
pub mod snmp_version;
pub mod store;
mod tags;
mod text_file;
mod throttle;
mod traps;
pub mod units;
pub mod watch;
mod watched_files;
