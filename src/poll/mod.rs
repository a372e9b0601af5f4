//! Polling one agent or millions.
//!
//! - A [`Plan`] says what to read, and packs it into as few requests as fit.
//! - A [`Client`] reads one agent. [`blocking::Client`](crate::blocking::Client) does so without a runtime.
//! - A [`Poller`] turns a stream of [`Job`]s into a stream of [`Outcome`]s on a few shared sockets.
//! - The [`Engine`] inside it makes every decision, and has neither sockets nor a clock.
//!
//! ```
//! # #[cfg(not(feature = "sim"))] fn main() {}
//! # #[cfg(feature = "sim")] #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use cablewatch::poll::{Config, Fetch, Job, Plan, Poller, Status, Target};
//! use futures_util::{StreamExt, stream};
//!
//! # let simulator = cablewatch::sim::Simulator::start(cablewatch::sim::Config::new(100))?;
//! # let targets = simulator.devices().map(|it| Target::new(it.address(), it.community()));
//! let plan = Plan::new([Fetch::Get("1.3.6.1.2.1.1.3.0".parse()?), Fetch::Column("1.3.6.1.2.1.2.2.1.10".parse()?)]);
//! let jobs = targets.enumerate().map(|(number, target)| Job::new(target, &plan, number));
//! let mut poller = Poller::new(Config::default())?;
//! let mut outcomes = poller.run(stream::iter(jobs));
//! while let Some(outcome) = outcomes.next().await {
//!     assert_eq!(outcome.status(), Status::Ok, "device {}", outcome.tag);
//! }
//! # Ok(()) }
//! ```

pub(crate) mod client;
mod collection;
mod config;
mod driver;
mod engine;
mod failure;
mod job;
mod learned;
mod outcome;
mod plan;
mod remote;
#[cfg(feature = "v3")]
mod security;
mod stats;

pub use client::{Client, ClientError};
pub use config::{Config, Limits};
pub use driver::{Outcomes, Poller};
pub use engine::{Engine, Lane, Transmit};
pub use failure::Failure;
pub use job::{Group, Job, Target};
pub use learned::Learned;
pub use outcome::{Outcome, Status};
pub use plan::{Fetch, Plan};
pub use remote::Remote;
#[cfg(feature = "v3")]
pub use security::SecurityFailure;
pub use stats::Stats;
