//! `show` over HTTP on loopback, on databases that a real writer has filled.

mod client;
mod consumers;
mod graphql;
mod lifecycle;
mod limits;
mod records;
mod scrape;
mod world;
