//! What the test programs share.

#![allow(dead_code, reason = "each test program uses a part of it")]

pub mod client;
pub mod postgres;
pub mod process;
pub mod prometheus;
pub mod wait;
pub mod world;
