//! What a watcher concludes from the board. All read the same board, so they agree without talking.

use crate::{
    store::{
        Partition, Token,
        leases::{Cadence, Digest, LeaseTable, PartitionLease, Peer, WatcherId},
    },
    support::time::Timestamp,
    watch::Timing,
};

/// A watcher's due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Quota {
    pub(super) partitions: usize,
    /// How many of the free partitions it leaves to watchers that joined before it.
    pub(super) spoken_for: usize,
}

/// Equal shares. The remainder goes to the oldest, so a newcomer moves nothing between the others.
pub(super) fn quota(lease_table: &LeaseTable, id: WatcherId) -> Quota {
    let (watchers, mut spoken_for) = (lease_table.live_watchers().count(), 0);
    for (rank, peer) in lease_table.live_watchers().enumerate() {
        let partitions = (Partition::COUNT + watchers - 1 - rank) / watchers;
        if peer.id == id {
            return Quota { partitions, spoken_for };
        }
        spoken_for += partitions.saturating_sub(lease_table.partitions_of(peer.id).count());
    }
    Quota { partitions: 0, spoken_for }
}

/// The first moment that a new holder may take without breaking restraint.
///
/// `cadence` is the new holder's, and `is_in_step` says whether it keeps the database's time.
pub(super) fn first_moment(
    lease: &PartitionLease,
    cadence: Cadence,
    is_in_step: bool,
    now: Timestamp,
) -> Timestamp {
    let has_same_moments = is_in_step && lease.cadence == Some(cadence);
    let earliest = match lease.holder {
        _ if lease.token == Token::default() => now,
        // A release says exactly where the last holder stopped.
        None if has_same_moments => lease.next_moment,
        Some(_) if has_same_moments => now,
        _ => {
            // A holder that was still waiting for its first moment says nothing of the last polls.
            let old = lease.cadence.filter(|_| lease.next_moment <= lease.expires_at);
            let gap = old.map(|it| it.max_age.saturating_sub(it.interval)).unwrap_or_default();
            let Cadence { max_age, interval } = cadence;
            lease.expires_at + Timing { max_age, interval }.hold_after(gap)
        }
    };
    // Anything later was written before the clock was set back.
    earliest.max(lease.next_moment).min(now + cadence.max_age)
}

/// Whether a watcher may delete the devices of a partition that its inventory lacks.
///
/// Not while another lists something else there. One that has gone still counts if its inventory is
/// the newer, since it is probably being restarted in a roll-out. So does one that has fallen silent,
/// unless it `could_report`, which nobody can while the database is down.
pub(super) fn may_prune(
    lease_table: &LeaseTable,
    id: WatcherId,
    digest: &Digest,
    partition: Partition,
    could_report: bool,
) -> bool {
    let may_be_running =
        |peer: &Peer| lease_table.is_live(peer) || !could_report && !peer.has_left();
    lease_table.watchers.iter().find(|peer| peer.id == id).is_some_and(|own| {
        let mut counted = lease_table
            .watchers
            .iter()
            .filter(|it| may_be_running(it) || it.listed_at > own.listed_at);
        counted.all(|peer| peer.digest.agrees_on(digest, partition))
    })
}
