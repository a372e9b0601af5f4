//! Answers consumers from the store, as GraphQL and as Prometheus text. It only ever reads the
//! database, so nothing that a consumer does can reach a device. `docs/api.md` is its manual.

mod cache;
mod consumers;
mod database;
mod graphql;
mod http;
mod names;
mod prometheus;
mod reload;
mod request_store;
mod settings;

pub use graphql::{dry_run, sdl};
pub use http::server::{Readiness, Server};
pub(crate) use reload::Reloader;
pub use settings::{Flags, Limits, RateLimit, RateLimitError, Settings};
