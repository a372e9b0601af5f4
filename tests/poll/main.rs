//! The engine on a virtual clock, and its driver on loopback.

mod driver;
mod harness;
mod matching;
mod plans;
mod restraint;
mod sizes;
mod walks;
