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
mod random;
mod recording;
mod recording_error;
mod reply;
mod request;
mod responder;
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
pub use recording::Recording;
pub use recording_error::SnmprecError;
pub use simulator::{Device, Simulator};
