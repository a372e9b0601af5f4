//! The inside of the `cablewatch` program. It is a library only so that tests can reach it.

pub mod admin;
pub mod commands;
pub mod config;
pub mod device_id;
mod http;
pub mod inventory;
pub mod output;
pub mod profile;
pub mod roster;
pub mod show;
pub mod store;
pub mod text_file;
pub mod units;
pub mod watch;
