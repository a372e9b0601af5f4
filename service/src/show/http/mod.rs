//! The HTTP server: its listener, its routes and the console's files.

pub(super) mod console;
pub(super) mod lane;
pub(super) mod refusal;
pub(super) mod routes;
pub(super) mod server;
