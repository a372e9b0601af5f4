//! A client for programs without an async runtime.

pub use crate::poll::client::blocking::Client;
