//! The store on PostgreSQL: one server, or a coordinator and its shards.

mod catalogue;
mod client;
mod connect;
mod connector;
mod conninfo;
mod copy;
mod database;
mod failure;
mod fence;
mod history_partition;
mod init;
mod outage;
mod placement;
mod points;
mod purpose;
mod schema;
mod server;
mod ssl_mode;
mod target;
mod tls;
mod url;
mod wait;
mod wire;

pub(super) use client::PostgresClient;
pub(super) use connect::{open, read_only};
pub(super) use conninfo::Conninfo;
pub use copy::{Copied, copy};
pub(super) use database::backends;
pub use init::init;
pub(super) use outage::{Outage, ShardFilter};
pub use placement::Placement;
use purpose::Purpose;
pub(super) use schema::{check_version, require_latest};
use server::Server;
pub(super) use url::InvalidUrl;
pub use url::Url;
