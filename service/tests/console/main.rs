//! The web console: its files over HTTP, and its pages in headless Chromium on the demo's plant.

mod browser;
mod files;
mod keyboard;
mod pages;
#[path = "../support/mod.rs"]
mod support;
mod trouble;
mod world;

use support::{client, postgres, process, wait};
