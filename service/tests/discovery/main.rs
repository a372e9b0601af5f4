//! The real program against a simulated cable plant on loopback.
#![cfg(target_os = "linux")]

mod changes;
#[expect(dead_code, reason = "it is shared with the tests of `show`")]
#[path = "../show/client.rs"]
mod client;
mod commands;
#[path = "../support/postgres.rs"]
mod postgres;
#[expect(dead_code, reason = "it is shared with the tests of the service")]
#[path = "../service/process.rs"]
mod process;
mod shared;
mod site;
mod watching;
#[expect(dead_code, reason = "it is shared with the tests of the service")]
#[path = "../service/world.rs"]
mod world;
