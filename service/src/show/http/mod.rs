//! The HTTP server: its listener, its routes and the console's files.

pub(super) mod console;
pub(super) mod error;
pub(super) mod executor;
pub(super) mod routes;
pub(super) mod server;
