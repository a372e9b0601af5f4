//! The real program, as its operators run it, against a simulated fleet on loopback.

mod admin;
mod check;
#[expect(dead_code, reason = "it is shared with the tests of `show`")]
#[path = "../show/client.rs"]
mod client;
mod demo;
mod durability;
mod export;
mod polling;
mod process;
mod reload;
mod restraint;
mod status;
mod users;
mod world;
