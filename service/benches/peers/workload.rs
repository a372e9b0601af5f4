//! What every contender reads, and the devices that it reads from.

use std::{cell::RefCell, rc::Rc, str::FromStr, time::Duration};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

pub use crate::support::simulator::{Device, devices};

/// The objects of the built-in profile `docsis-modem`.
const WORKLOAD: &str = include_str!("../../../tests/data/workload-modem.txt");

pub const VALUES: usize = 175;
pub const IN_FLIGHT: usize = 5000;
/// With 1% loss, two retries would fail a device in one run of six.
pub const RETRIES: u32 = 3;

/// The first columns have a row for each downstream channel, and the rest for each upstream one.
pub const DOWNSTREAM_COLUMNS: usize = 5;
pub const DOWNSTREAM_ROWS: u32 = 32;
pub const UPSTREAM_ROWS: u32 = 4;

/// The workload in some library's type of OID.
pub struct Workload<Oid> {
    /// The last is sysName.
    pub scalars: Vec<Oid>,
    /// The scalars without their `.0`, as a GETBULK must ask for them.
    pub before_scalars: Vec<Oid>,
    pub columns: Vec<Oid>,
}

impl<Oid: FromStr<Err: std::fmt::Debug>> Workload<Oid> {
    pub fn new() -> Self {
        let listed = |verb| WORKLOAD.lines().filter_map(move |line| line.strip_prefix(verb));
        let oid = |text: &str| text.parse().expect("the workload is valid");
        Self {
            scalars: listed("get ").map(oid).collect(),
            before_scalars: listed("get ")
                .filter_map(|it| it.strip_suffix(".0"))
                .map(oid)
                .collect(),
            columns: listed("walk ").map(oid).collect(),
        }
    }
}

/// The fewest repetitions that read a column and see its end in one request.
///
/// The peers are told this, which is their best case. cablewatch has to learn it.
pub fn repetitions(column: usize) -> u32 {
    1 + if column < DOWNSTREAM_COLUMNS { DOWNSTREAM_ROWS } else { UPSTREAM_ROWS }
}

/// One library's way to poll a device.
pub trait Peer: 'static {
    /// `None` if the device did not answer.
    async fn poll(&self, device: Device, timeout: Duration) -> Result<Option<Reading>>;
}

/// What a peer found. Peers decode each value and keep none, while cablewatch also builds a
/// snapshot.
#[derive(Default)]
pub struct Reading {
    pub values: usize,
    pub has_own_name: bool,
}

/// Runs a contender.
pub fn on_one_thread<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

/// Polls every device from [`IN_FLIGHT`] tasks on a `LocalSet`, and returns how many were read in
/// full.
pub async fn poll_all(peer: Rc<impl Peer>, devices: Vec<Device>, timeout: Duration) -> Result<u32> {
    let workers = devices.len().min(IN_FLIGHT);
    let shared = Rc::new((peer, RefCell::new(devices.into_iter())));
    let mut tasks = JoinSet::new();
    for shared in std::iter::repeat_n(shared, workers) {
        tasks.spawn_local(async move {
            let (peer, queue) = &*shared;
            let (next, mut complete) = (|| queue.borrow_mut().next(), 0);
            while let Some(device) = next() {
                if let Some(Reading { values, has_own_name }) = peer.poll(device, timeout).await? {
                    ensure!(values == VALUES, "{} gave {values} values", device.name);
                    ensure!(has_own_name, "{} gave another's sysName", device.name);
                    complete += 1;
                }
            }
            Ok(complete)
        });
    }
    tasks.join_all().await.into_iter().sum()
}
