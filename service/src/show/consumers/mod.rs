//! The API's consumers: their keys, and the limits on how much each may request.

pub(super) mod consumer;
pub(super) mod keys;
pub(super) mod rate_limit;
