//! Reads the list of watchers and the leases on partitions.

use std::{
    fmt,
    time::{Duration, Instant},
};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    store::{Connection, Key, Partition, Row, StoreError, Token},
    support::time::Timestamp,
};

/// The longest term of a lease on a partition, however large `max_age` is.
pub const LONGEST_TERM: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct LeaseTable {
    /// In the order in which they joined. Includes watchers that left within the last hour.
    pub watchers: Vec<Peer>,
    /// One lease for each partition, in the order of the partitions.
    pub leases: Vec<PartitionLease>,
    /// The database's clock, read after the watchers and the leases.
    pub clock: ClockReading,
}

/// Identifies one watcher process. A watcher gets a new id each time it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatcherId(pub i64);

#[derive(Clone, Debug)]
pub struct Peer {
    pub id: WatcherId,
    /// The watcher's host name and process id.
    pub name: String,
    pub cadence: Cadence,
    /// The number of devices in the watcher's inventory, across all partitions.
    pub devices: u64,
    pub digest: Digest,
    /// When `digest` last changed.
    pub listed_at: Timestamp,
    pub started_at: Timestamp,
    pub seen_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionLease {
    pub partition: Partition,
    /// The fencing token. It has the default value until the partition is first claimed.
    pub token: Token,
    /// `None` after a release. If the lease expires instead, the old holder stays here until
    /// another watcher claims it.
    pub holder: Option<WatcherId>,
    /// When the lease expires, or when it was released.
    pub expires_at: Timestamp,
    /// The point in the schedule at which the current or next holder starts. Polls that were due
    /// earlier were the responsibility of earlier holders.
    pub next_moment: Timestamp,
    /// The cadence of the last holder, if its schedule was synchronized with the database's clock.
    pub cadence: Option<Cadence>,
}

/// The timing of a watcher's schedule. Two watchers with the same cadence and the same clock poll
/// any given device at the same times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cadence {
    pub max_age: Duration,
    pub interval: Duration,
}

/// The database's time at one instant of this machine's monotonic clock, accurate to within
/// `error`.
#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub at: Instant,
    pub time: Timestamp,
    pub error: Duration,
}

/// A fingerprint of the devices in an inventory. For each partition, it holds the wrapping sum of
/// the high 32 bits of the devices' keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(Box<[u32; Partition::COUNT]>);

impl LeaseTable {
    /// Reads the lease table, which exists only on PostgreSQL.
    pub fn read(connection: &Connection) -> Result<Self, StoreError> {
        let sql = "SELECT max_age, interval, id, name, devices, digest, listed_at, started_at,
                          seen_at, expires_at
                   FROM watcher ORDER BY started_at, id";
        let watchers = connection.all(sql, &[], Peer::read)?;
        let sql = "SELECT max_age, interval, part, token, holder, expires_at, next_moment
                   FROM partition_lease ORDER BY part";
        let leases = connection.all(sql, &[], PartitionLease::read)?;
        if !leases.iter().map(|lease| lease.partition).eq(Partition::all()) {
            let problem = "the table partition_lease does not have one row for each partition";
            return Err(StoreError::Damaged(problem.into()));
        }
        Ok(Self { watchers, leases, clock: ClockReading::take(connection)? })
    }

    pub fn live_watchers(&self) -> impl Iterator<Item = &Peer> {
        self.watchers.iter().filter(|peer| self.is_live(peer))
    }

    /// Whether a watcher's last report is still valid. A report dated in the future was written
    /// before the clock was set back, so it does not show that the watcher is alive.
    pub fn is_live(&self, peer: &Peer) -> bool {
        let now = self.clock.time;
        now < peer.expires_at && peer.seen_at <= now + peer.term() / 10
    }

    /// The lease's holder, unless the lease has expired.
    pub fn owner(&self, lease: &PartitionLease) -> Option<WatcherId> {
        lease.holder.filter(|_| self.is_running(lease.expires_at))
    }

    pub fn partitions_of(&self, id: WatcherId) -> impl Iterator<Item = Partition> {
        self.leases.iter().filter(move |it| self.owner(it) == Some(id)).map(|it| it.partition)
    }

    /// Whether a lease has yet to expire. An expiry more than two terms ahead was written before
    /// the clock was set back, and counts as expired.
    fn is_running(&self, expires_at: Timestamp) -> bool {
        let now = self.clock.time;
        now < expires_at && expires_at <= now + 2 * LONGEST_TERM
    }
}

impl Peer {
    /// Whether the watcher announced that it was stopping. One that only stopped reporting may
    /// still be running.
    pub fn has_left(&self) -> bool {
        self.term().is_zero()
    }

    fn term(&self) -> Duration {
        self.expires_at.since(self.seen_at)
    }

    fn read(row: &Row<'_>) -> Result<Self, StoreError> {
        Ok(Self {
            cadence: Cadence { max_age: row.get(0)?, interval: row.get(1)? },
            id: WatcherId(row.get(2)?),
            name: row.get(3)?,
            devices: row.get(4)?,
            digest: Digest::from_bytes(row.get(5)?),
            listed_at: row.get(6)?,
            started_at: row.get(7)?,
            seen_at: row.get(8)?,
            expires_at: row.get(9)?,
        })
    }
}

impl PartitionLease {
    fn read(row: &Row<'_>) -> Result<Self, StoreError> {
        let cadence = Option::zip(row.get(0)?, row.get(1)?);
        Ok(Self {
            cadence: cadence.map(|(max_age, interval)| Cadence { max_age, interval }),
            partition: row.get(2)?,
            token: row.get(3)?,
            holder: row.get::<Option<i64>>(4)?.map(WatcherId),
            expires_at: row.get(5)?,
            next_moment: row.get(6)?,
        })
    }
}

impl ClockReading {
    pub fn take(connection: &Connection) -> Result<Self, StoreError> {
        let (asked_at, time) = (Instant::now(), connection.now()?);
        let one_way = asked_at.elapsed() / 2;
        Ok(Self { at: asked_at + one_way, time, error: one_way + Duration::from_millis(1) })
    }
}

impl Digest {
    pub fn of(keys: &[Key]) -> Self {
        let mut sums = Box::new([0u32; Partition::COUNT]);
        for key in keys {
            let sum = &mut sums[key.partition().index()];
            *sum = sum.wrapping_add((key.get() >> 32) as u32);
        }
        Self(sums)
    }

    pub fn agrees_on(&self, other: &Self, partition: Partition) -> bool {
        self.0[partition.index()] == other.0[partition.index()]
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|sum| sum.to_le_bytes()).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let mut sums = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        Self(Box::new(std::array::from_fn(|_| sums.next().unwrap_or_default())))
    }
}

/// Displays as eight hex digits, so that an operator can see whether two inventories differ.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", xxh3_64(&self.to_bytes()) as u32)
    }
}
