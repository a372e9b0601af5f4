//! The names of the tags that the service itself sets or interprets.

/// A modem's fibre node. The store gives it an indexed column of its own.
pub const NODE_TAG: &str = "node";
pub const MAC_DOMAIN_TAG: &str = "mac_domain";
/// Why an online modem is not polled.
pub const NOT_POLLED_TAG: &str = "not_polled";
