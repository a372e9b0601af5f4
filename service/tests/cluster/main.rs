//! Several watchers on real PostgreSQL servers, against a simulated fleet on loopback.

#[expect(dead_code, reason = "it is shared with the tests of `show`")]
#[path = "../show/client.rs"]
mod client;
mod failover;
mod leases;
mod outages;
#[path = "../support/postgres.rs"]
mod postgres;
#[path = "../service/process.rs"]
mod process;
mod sharing;
mod site;
#[expect(dead_code, reason = "it is shared with the tests of one watcher")]
#[path = "../service/world.rs"]
mod world;
