//! The web console: its files over HTTP, and its pages in headless Chromium on the demo's plant.

mod browser;
#[expect(dead_code, reason = "it is shared with the tests of `show`")]
#[path = "../show/client.rs"]
mod client;
mod files;
mod keyboard;
mod pages;
#[path = "../support/postgres.rs"]
mod postgres;
#[expect(dead_code, reason = "it is shared with the tests of the service")]
#[path = "../service/process.rs"]
mod process;
mod trouble;
mod world;
