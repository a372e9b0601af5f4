//! How the partitions are divided among the watchers.
//!
//! Every watcher applies these functions to the same lease table, so they agree without talking to
//! each other.

use crate::{
    store::{
        Partition, Token,
        leases::{Cadence, Digest, LeaseTable, PartitionLease, Peer, WatcherId},
    },
    support::time::Timestamp,
    watch::timing::Timing,
};

/// How many partitions a watcher should hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Quota {
    pub(super) partitions: usize,
    /// How many of the free partitions the watcher leaves to those that joined before it.
    pub(super) reserved: usize,
}

/// Divides the partitions equally among the live watchers. The remainder goes to the oldest
/// watchers, so that a new one causes no partition to move between the others.
pub(super) fn quota(lease_table: &LeaseTable, id: WatcherId) -> Quota {
    let (watchers, mut reserved) = (lease_table.live_watchers().count(), 0);
    for (rank, peer) in lease_table.live_watchers().enumerate() {
        let partitions = (Partition::COUNT + watchers - 1 - rank) / watchers;
        if peer.id == id {
            return Quota { partitions, reserved };
        }
        reserved += partitions.saturating_sub(lease_table.partitions_of(peer.id).count());
    }
    Quota { partitions: 0, reserved }
}

/// The earliest time at which the new holder of a lease may poll, such that no device is polled
/// more than twice in `max_age`.
///
/// `cadence` is the new holder's. `is_in_step` says whether its schedule agrees with the database's
/// clock.
pub(super) fn first_slot(
    lease: &PartitionLease,
    cadence: Cadence,
    is_in_step: bool,
    now: Timestamp,
) -> Timestamp {
    let has_same_slots = is_in_step && lease.cadence == Some(cadence);
    let earliest = match lease.holder {
        _ if lease.token == Token::default() => now,
        // The previous holder released the lease, and recorded exactly where it stopped.
        None if has_same_slots => lease.next_moment,
        Some(_) if has_same_slots => now,
        _ => {
            // If the previous holder was still waiting for its first slot, the last polls were
            // someone else's, and its cadence says nothing about them.
            let old = lease.cadence.filter(|_| lease.next_moment <= lease.expires_at);
            let gap = old.map(|it| it.max_age.saturating_sub(it.interval)).unwrap_or_default();
            let Cadence { max_age, interval } = cadence;
            lease.expires_at + Timing { max_age, interval }.hold_after(gap)
        }
    };
    // A time more than `max_age` ahead can only have been written before the clock was set back.
    earliest.max(lease.next_moment).min(now + cadence.max_age)
}

/// Whether a watcher may delete those stored devices of a partition that its own inventory lacks.
///
/// It may not while another watcher has a different inventory for that partition. A watcher that
/// has left still counts if its inventory is the newer, since it is probably being restarted in a
/// roll-out. That lasts for an hour, until it is removed from the lease table. A watcher that has
/// merely stopped reporting also counts, unless `could_report` says that the database has been up
/// for a whole lease term, which is long enough to hear from it.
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
