//! Several watchers on real PostgreSQL servers, against a simulated fleet on loopback.

mod failover;
mod leases;
mod outages;
mod sharing;
mod site;
#[path = "../support/mod.rs"]
mod support;

use support::{postgres, process, world};
