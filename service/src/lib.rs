//! The inside of the `cablewatch` program. It is a library only so that tests can reach it.

pub mod admin;
pub mod commands;
pub mod config;
pub mod device_id;
pub mod discovery;
mod http;
pub mod inventory;
pub mod output;
pub mod plant;
pub mod profile;
pub mod roster;
pub mod show;
pub mod store;
pub mod text_file;
pub mod traps;
pub mod units;
pub mod watch;
