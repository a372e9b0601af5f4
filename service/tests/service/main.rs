//! The real program, as its operators run it, against a simulated fleet on loopback.

mod admin;
mod check;
mod demo;
mod durability;
mod export;
mod exporter;
mod follow;
mod layers;
mod log;
mod manual;
mod mibs;
mod parquet;
mod polling;
mod prometheus;
mod reload;
mod restraint;
mod status;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod users;

use support::{client, process, wait, world};
