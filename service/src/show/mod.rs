//! Serves the stored values to consumers, as GraphQL and as Prometheus text. It only reads the
//! database, so no request can cause traffic to a device. `docs/reference/api.md` describes the
//! API.

mod cache;
mod consumers;
mod database;
mod graphql;
mod http;
mod prometheus;
mod reload;
mod request_store;
mod settings;
mod stream;

pub use graphql::{dry_run, sdl};
pub use http::server::{Readiness, Server};
pub(crate) use reload::Reloader;
pub use settings::{ConsumerSettings, Flags, Limits, RateLimit, RateLimitError, Settings};
