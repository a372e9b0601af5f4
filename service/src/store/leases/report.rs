//! What a watcher writes in each round: that it is alive, and what it gives up and takes.

use std::time::Duration;

use super::{Cadence, Digest, PartitionLease, WatcherId};
use crate::{
    store::{Connection, Partition, StoreError, ToSql, Token},
    support::time::Timestamp,
};

/// How long a watcher that has gone stays on the board.
const WATCHER_RETENTION: Duration = Duration::from_secs(3600);

/// Sending one twice, or late, does no harm.
#[derive(Clone, Debug)]
pub struct Report {
    pub id: WatcherId,
    pub name: String,
    pub cadence: Cadence,
    /// Whether its schedule is in step with the database's clock.
    pub is_in_step: bool,
    pub devices: u64,
    pub digest: Digest,
    /// For how long its leases are renewed or claimed. With zero it leaves, and releases them all.
    pub term: Duration,
    pub releases: Vec<Handoff>,
    /// Each succeeds only if the lease has not changed since it was read.
    pub claims: Vec<Handoff>,
    /// Tokens that have kept it from writing. A lease that it still holds is given a higher one.
    pub fences: Vec<(Partition, Token)>,
}

/// A lease as it was read, and the first moment of the schedule that falls to its next holder.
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

/// An expired lease that nobody has claimed is renewed too, and keeps its token.
const RENEW: &str = "
    UPDATE partition_lease SET expires_at = lease_clock() + $2, max_age = $3, interval = $4
    WHERE holder = $1";

const RELEASE: &str = "
    UPDATE partition_lease AS lease
    SET holder = NULL, expires_at = lease_clock(), next_moment = seen.next_moment
    FROM unnest($2::bigint[], $3::bigint[], $4::bigint[]) AS seen (part, token, next_moment)
    WHERE lease.holder = $1 AND lease.part = seen.part AND lease.token = seen.token";

/// A claim waits for no lock, and nothing else locks the rows of two holders, so none can deadlock.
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

/// A fence is ahead of its lease only if the coordinator has lost commits that a shard has seen.
const RAISE_TOKENS: &str = "
    UPDATE partition_lease AS lease SET token = fence.token + 1
    FROM unnest($2::smallint[], $3::bigint[]) AS fence (part, token)
    WHERE lease.holder = $1 AND lease.part = fence.part AND lease.token < fence.token";

/// For leases that a claim won without its watcher hearing of it.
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
