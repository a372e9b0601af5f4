//! A simulated cable plant on loopback: three CMTSes, their fibre nodes, and modems of three
//! generations. The `demo` command polls it, and tests can change it while it runs.

mod cmts;
mod cmts_tables;
mod files;
mod handles;
mod layout;
mod modem;
mod plant;
mod signal;
mod state;
pub mod story;
mod tables;

pub use handles::{Cmts, Modem};
pub use layout::{Generation, NOISY_NODE, Registration};
pub use plant::{OUTSIDE, Plant};
