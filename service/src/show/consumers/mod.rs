//! Who is asking, and how much they may ask.

pub(super) mod consumer;
pub(super) mod keys;
pub(super) mod rate_limit;
