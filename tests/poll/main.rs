//! The engine on a virtual clock, and its driver on loopback.

mod clients;
mod driver;
mod harness;
mod limits;
mod matching;
mod plans;
mod sizes;
#[cfg(feature = "v3")]
mod v3;
#[cfg(feature = "v3")]
mod v3_agent;
#[cfg(feature = "v3")]
mod v3_replies;
mod walks;
