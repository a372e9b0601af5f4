//! Answers consumers from the store, as GraphQL and as Prometheus text. It only ever reads the
//! database, so nothing that a consumer does can reach a device. `docs/api.md` is its manual.

mod console;
mod consumer;
mod graphql;
mod kept;
mod keys;
mod lane;
mod meter;
mod names;
mod refusal;
mod reload;
mod routes;
mod scrape;
mod server;
mod session;
mod settings;
mod source;

pub use graphql::{dry_run, sdl};
pub(crate) use reload::Reloader;
pub use server::{Readiness, Server};
pub use settings::{Flags, Limits, RateLimit, RateLimitError, Settings};
