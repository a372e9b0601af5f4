//! OIDs, the reader, the codec, snapshots, the simulator and the example, through the public API.

mod codec;
#[cfg(feature = "sim")]
#[path = "../support/collector.rs"]
mod collector;
#[path = "../support/damage.rs"]
mod damage;
#[cfg(feature = "sim")]
mod example;
mod inputs;
mod memo;
mod odd_replies;
mod oids;
mod packed;
mod pool;
mod properties;
mod reader;
#[cfg(feature = "sim")]
mod simulator;
mod snapshots;
#[cfg(feature = "sim")]
mod snmprec;
#[cfg(feature = "sim")]
mod snmpwalk;
mod tables;
mod threads;
#[cfg(feature = "v3")]
mod usm;
mod values;
