//! Simulated agents on loopback, for tests and benchmarks.
//!
//! Requests are read with snmp-parser, a strict decoder written by others, so everything that talks
//! to the simulator also checks our encoder.
//!
//! ```
//! use cablewatch::sim::{Config, Simulator};
//!
//! let simulator = Simulator::start(Config::new(1_000_000))?;
//! println!("the last modem is at {}", simulator.device(999_999).address());
//! # Ok::<(), std::io::Error>(())
//! ```

mod agent;
mod config;
mod fleet;
mod listed;
mod model;
mod modem;
mod reply;
mod request;
mod server;
mod simulator;
mod snmprec;
mod snmpwalk;
#[cfg(feature = "v3")]
mod usm;

pub use agent::Agent;
pub use config::{Addressing, Config};
pub use fleet::{Asked, JournalEntry};
pub use model::{Mib, Model};
pub use simulator::{Device, Simulator};
pub use snmprec::{Recording, SnmprecError};

/// A fixed pseudo-random number for each pair of inputs (the SplitMix64 finaliser).
#[inline]
fn mix(a: u64, b: u64) -> u64 {
    let mut z = (a << 32 ^ b).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
