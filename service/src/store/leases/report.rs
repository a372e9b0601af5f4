//! A watcher's periodic report to the database: its heartbeat, and the leases that it renews,
//! releases and claims.

use std::time::Duration;

use super::{Cadence, Digest, PartitionLease, WatcherId};
use crate::{
    store::{Connection, Partition, StoreError, ToSql, Token},
    support::time::Timestamp,
};

/// How long a watcher that has stopped stays in the `watcher` table.
const WATCHER_RETENTION: Duration = Duration::from_secs(3600);

/// One report. It is safe to send a report twice, or late.
#[derive(Clone, Debug)]
pub struct Report {
    pub id: WatcherId,
    pub name: String,
    pub cadence: Cadence,
    /// Whether the watcher's schedule is synchronized with the database's clock.
    pub is_in_step: bool,
    pub devices: u64,
    pub digest: Digest,
    /// The term for which leases are renewed or claimed. Zero means that the watcher is leaving,
    /// and releases all its leases.
    pub term: Duration,
    pub releases: Vec<Handoff>,
    /// A claim succeeds only if the lease has not changed since it was read.
    pub claims: Vec<Handoff>,
    /// Stored fencing tokens that have blocked this watcher's writes. If it still holds such a
    /// partition's lease, the lease gets a higher token.
    pub fences: Vec<(Partition, Token)>,
}

/// A lease as it was last read, and the point in the schedule at which its next holder starts.
#[derive(Clone, Copy, Debug)]
pub struct Handoff {
    pub lease: PartitionLease,
    pub next_moment: Timestamp,
}

const ANNOUNCE: &str = "
    WITH now AS (SELECT lease_clock()), forgotten AS (
        DELETE FROM watcher WHERE id IN (
            SELECT id FROM watcher WHERE id <> $1 AND expires_at < lease_clock() - $8
            FOR UPDATE SKIP LOCKED))
    INSERT INTO watcher AS old
    VALUES ($1, $2, $3, $4, $5, $6, (TABLE now), (TABLE now), (TABLE now), (TABLE now) + $7)
    ON CONFLICT (id) DO UPDATE
    SET devices = $5, digest = $6, seen_at = excluded.seen_at, expires_at = excluded.expires_at,
        listed_at = CASE WHEN old.digest = $6 THEN old.listed_at ELSE excluded.listed_at END";

/// Renews all of a watcher's leases. That includes any that has expired but that nobody else has
/// claimed, which keeps its token.
const RENEW: &str = "
    UPDATE partition_lease SET expires_at = lease_clock() + $2, max_age = $3, interval = $4
    WHERE holder = $1";

const RELEASE: &str = "
    UPDATE partition_lease AS lease
    SET holder = NULL, expires_at = lease_clock(), next_moment = seen.next_moment
    FROM unnest($2::bigint[], $3::bigint[], $4::bigint[]) AS seen (part, token, next_moment)
    WHERE lease.holder = $1 AND lease.part = seen.part AND lease.token = seen.token";

/// Claims leases that are unchanged since they were read. This cannot deadlock: it skips locked
/// rows, and no other statement locks the rows of more than one holder.
const CLAIM: &str = "
    WITH won AS (
        SELECT part, seen.next_moment
        FROM partition_lease AS lease
        JOIN unnest($5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[])
            AS seen (part, token, next_moment, expires_at) USING (part, token, expires_at)
        FOR UPDATE OF lease SKIP LOCKED)
    UPDATE partition_lease AS lease
    SET holder = $1, token = token + 1, next_moment = won.next_moment,
        expires_at = lease_clock() + $2, max_age = $3, interval = $4
    FROM won WHERE lease.part = won.part";

/// Raises a lease's token above the token in the `fence` table. The fence can be ahead only if the
/// coordinator has lost commits that a shard has already seen.
const RAISE_TOKENS: &str = "
    UPDATE partition_lease AS lease SET token = fence.token + 1
    FROM unnest($2::smallint[], $3::bigint[]) AS fence (part, token)
    WHERE lease.holder = $1 AND lease.part = fence.part AND lease.token < fence.token";

/// Releases every remaining lease. A claim may have succeeded without the watcher getting the
/// reply.
const LEAVE: &str = "UPDATE partition_lease SET holder = NULL WHERE holder = $1";

impl Report {
    pub fn send(&self, connection: &Connection) -> Result<(), StoreError> {
        let Self { id: WatcherId(id), name, cadence, devices, term, .. } = self;
        let (Cadence { max_age, interval }, digest) = (cadence, self.digest.to_bytes());
        connection.execute(
            ANNOUNCE,
            &[id, name, max_age, interval, devices, &digest, term, &WATCHER_RETENTION],
        )?;

        let [max_age, interval] = [*max_age, *interval].map(|it| self.is_in_step.then_some(it));
        let terms: [&dyn ToSql; 4] = [id, term, &max_age, &interval];
        connection.execute(RENEW, &terms)?;
        if !self.releases.is_empty() {
            let [parts, tokens, next_moments, _] = columns(&self.releases);
            connection.execute(RELEASE, &[id, &parts, &tokens, &next_moments])?;
        }
        if !self.claims.is_empty() {
            let columns = columns(&self.claims);
            let columns = columns.each_ref().map(|column| column as &dyn ToSql);
            connection.execute(CLAIM, &[terms, columns].concat())?;
        }
        if !self.fences.is_empty() {
            let (parts, tokens): (Vec<Partition>, Vec<Token>) = self.fences.iter().copied().unzip();
            let raised = connection.execute(RAISE_TOKENS, &[id, &parts, &tokens])?;
            if raised > 0 {
                tracing::warn!(
                    "the coordinator has lost changes of owner, so {raised} leases got new tokens"
                );
            }
        }
        if term.is_zero() {
            connection.execute(LEAVE, &[id])?;
        }
        Ok(())
    }
}

fn columns(handoffs: &[Handoff]) -> [Vec<i64>; 4] {
    let column = |cell: fn(&Handoff) -> i64| handoffs.iter().map(cell).collect();
    [
        column(|it| it.lease.partition.get().into()),
        column(|it| it.lease.token.0),
        column(|it| it.next_moment.as_millis()),
        column(|it| it.lease.expires_at.as_millis()),
    ]
}
