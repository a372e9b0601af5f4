//! The inside of the `cablewatch` program. It is a library only so that tests can reach it.

pub mod units;
