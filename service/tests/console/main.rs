//! The web console: its files over HTTP, and its pages in headless Chromium, on the demo's plant
//! or on a stored one.

mod browser;
mod files;
mod keyboard;
mod keys;
mod lists;
mod outages;
mod pages;
#[expect(dead_code, reason = "the API's tests use the rest")]
#[path = "../show/plant.rs"]
mod plant;
mod plots;
mod program;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod trouble;
#[expect(dead_code, reason = "the API's tests use the rest")]
#[path = "../show/world.rs"]
mod world;

use support::{client, postgres, process, wait};
