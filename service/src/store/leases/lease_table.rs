//! Who is watching and who holds which partition, as every watcher reads it.

use std::{
    fmt,
    time::{Duration, Instant},
};

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    store::{Connection, Key, Partition, Row, StoreError, Token},
    support::time::Timestamp,
};

/// No lease on a partition is longer, whatever `max_age` is.
pub const LONGEST_TERM: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct LeaseTable {
    /// In the order in which they joined, with those that left within the last hour.
    pub watchers: Vec<Peer>,
    /// One for each partition, in order.
    pub leases: Vec<PartitionLease>,
    /// Read after the rest.
    pub clock: ClockReading,
}

/// One run of one watcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatcherId(pub i64);

#[derive(Clone, Debug)]
pub struct Peer {
    pub id: WatcherId,
    /// Its host and process id.
    pub name: String,
    pub cadence: Cadence,
    /// How many devices its inventory lists, in all partitions.
    pub devices: u64,
    pub digest: Digest,
    /// When its digest last changed.
    pub listed_at: Timestamp,
    pub started_at: Timestamp,
    pub seen_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionLease {
    pub partition: Partition,
    /// The default until it is first claimed.
    pub token: Token,
    /// None once it is released. A holder whose lease expires stays here until another claims it.
    pub holder: Option<WatcherId>,
    /// Or when it was released.
    pub expires_at: Timestamp,
    /// Earlier moments of the schedule belong to earlier holders.
    pub next_moment: Timestamp,
    /// The last holder's, if its schedule was in step with the database's clock.
    pub cadence: Option<Cadence>,
}

/// Two watchers with the same cadence and the same clock give a device the same moments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cadence {
    pub max_age: Duration,
    pub interval: Duration,
}

/// The database's time at a moment of this machine's monotonic clock, give or take `error`.
#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub at: Instant,
    pub time: Timestamp,
    pub error: Duration,
}

/// Which devices an inventory lists: for each partition, the sum of the high halves of their keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Digest(Box<[u32; Partition::COUNT]>);

impl LeaseTable {
    /// Only PostgreSQL has one.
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

    /// A report from the future is from before the clock was set back, and no sign of life.
    pub fn is_live(&self, peer: &Peer) -> bool {
        let now = self.clock.time;
        now < peer.expires_at && peer.seen_at <= now + peer.term() / 10
    }

    /// The holder, unless the lease has expired.
    pub fn owner(&self, lease: &PartitionLease) -> Option<WatcherId> {
        lease.holder.filter(|_| self.is_running(lease.expires_at))
    }

    pub fn partitions_of(&self, id: WatcherId) -> impl Iterator<Item = Partition> {
        self.leases.iter().filter(move |it| self.owner(it) == Some(id)).map(|it| it.partition)
    }

    /// An expiry that is two terms away was written before the clock was set back.
    fn is_running(&self, expires_at: Timestamp) -> bool {
        let now = self.clock.time;
        now < expires_at && expires_at <= now + 2 * LONGEST_TERM
    }
}

impl Peer {
    /// Whether it said that it was stopping. One that merely fell silent may still be running.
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

/// Eight hex digits, by which people can tell inventories apart.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", xxh3_64(&self.to_bytes()) as u32)
    }
}
