//! Watchers and a database in memory, on a virtual clock. Every poll is checked against the leases.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    store::{
        Key, Partition, Token,
        leases::{ClockReading, LeaseTable, PartitionLease, Peer, Report, WatcherId},
    },
    support::time::Timestamp,
    watch::{
        Fleet,
        cluster::lease_manager::LeaseManager,
        schedule::{decision::Decision, scheduler::Schedule},
    },
};

pub const STEP: Duration = Duration::from_millis(100);

/// What becomes of a watcher's reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Open,
    Cut,
    /// Reports take effect, but their answers are lost.
    OneWay,
}

pub struct Node {
    id: WatcherId,
    pub schedule: Schedule,
    pub leases: LeaseManager,
    pub is_frozen: bool,
    pub path: Path,
    /// The answer to the last report, which is delivered in the watcher's next step.
    answer: Option<Option<LeaseTable>>,
}

pub struct World {
    /// In the order in which they joined.
    pub nodes: Vec<Node>,
    pub lease_table: LeaseTable,
    start: Instant,
    joined: i64,
    has_stepped: bool,
    has_lost_commits: bool,
    /// When each poll started.
    pub polls: BTreeMap<Key, Vec<Duration>>,
}

impl World {
    pub fn new() -> Self {
        let (start, time) = (Instant::now(), Timestamp::from_millis(1_800_000_007_000));
        let unclaimed = |partition| PartitionLease {
            partition,
            token: Token::default(),
            holder: None,
            expires_at: Timestamp::MIN,
            next_moment: Timestamp::MIN,
            cadence: None,
        };
        let lease_table = LeaseTable {
            watchers: Vec::new(),
            leases: Partition::all().map(unclaimed).collect(),
            clock: ClockReading { at: start, time, error: Duration::from_millis(1) },
        };
        Self {
            nodes: Vec::new(),
            lease_table,
            start,
            joined: 0,
            has_stepped: false,
            has_lost_commits: false,
            polls: BTreeMap::new(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.lease_table.clock.at - self.start
    }

    pub fn join(&mut self, fleet: &Arc<Fleet>) {
        self.joined += 1;
        let (id, clock) = (WatcherId(self.joined), self.lease_table.clock);
        let mut schedule =
            Schedule::new(fleet.clone(), clock.at, clock.time.into(), Duration::ZERO);
        let leases = LeaseManager::new(id, String::new(), clock, &mut schedule);
        self.nodes.push(Node {
            id,
            schedule,
            leases,
            is_frozen: false,
            path: Path::Open,
            answer: None,
        });
    }

    pub fn leave(&mut self, at: usize) {
        let Node { mut schedule, leases, .. } = self.nodes.remove(at);
        apply(&mut self.lease_table, leases.leave(&mut schedule));
    }

    pub fn set_paths(&mut self, path: Path) {
        self.nodes.iter_mut().for_each(|node| node.path = path);
    }

    pub fn step_the_clock(&mut self, seconds: i64) {
        let time = &mut self.lease_table.clock.time;
        (*time, self.has_stepped) =
            (Timestamp::from_millis(time.as_millis() + 1000 * seconds), true);
    }

    /// Makes every watcher find this fencing token on every shard.
    pub fn raise_fences(&mut self, token: Token) {
        self.has_lost_commits = true;
        for node in &mut self.nodes {
            node.leases.handle_fences(Partition::all().map(|it| (it, token)).collect());
        }
    }

    pub fn run(&mut self, time: Duration) {
        for _ in 0..time.div_duration_f64(STEP).round() as u32 {
            let clock = &mut self.lease_table.clock;
            (clock.at, clock.time) = (clock.at + STEP, clock.time + STEP);
            (0..self.nodes.len()).for_each(|at| self.step(at));
        }
    }

    fn step(&mut self, at: usize) {
        let (now, elapsed) = (self.lease_table.clock.at, self.elapsed());
        let Node { id, schedule, leases, is_frozen: false, path, answer } = &mut self.nodes[at]
        else {
            return;
        };
        match answer.take() {
            Some(Some(lease_table)) => leases.handle_lease_table(now, &lease_table, schedule),
            Some(None) => leases.handle_failure(now),
            None => {}
        }
        if leases.next_deadline().is_some_and(|deadline| now >= deadline) {
            leases.handle_timeout(now, schedule);
            if let Some(report) = leases.poll_report(now, schedule) {
                if *path != Path::Cut {
                    apply(&mut self.lease_table, report);
                }
                *answer = Some((*path == Path::Open).then(|| self.lease_table.clone()));
            }
        }
        let mut tags = Vec::new();
        schedule.advance(now, leases.clock().at(now), |decision| {
            if let Decision::Poll(due) = decision {
                tags.push(due.tag);
            }
        });
        for tag in tags {
            let lease = &self.lease_table.leases[tag.key.partition().index()];
            // A holder that has asked for a higher token may not have received it yet.
            let token = leases.tenures()[lease.partition.index()].map(|it| it.token);
            assert_eq!((lease.holder, token), (Some(*id), Some(tag.token)), "at {elapsed:?}");
            assert!(tag.token == lease.token || self.has_lost_commits, "at {elapsed:?}");
            assert!(self.has_stepped || self.lease_table.owner(lease).is_some(), "at {elapsed:?}");
            self.polls.entry(tag.key).or_default().push(elapsed);
            schedule.withdraw(&tag);
        }
    }

    /// How many partitions each watcher is polling.
    pub fn shares(&self) -> Vec<usize> {
        self.nodes.iter().map(|node| node.leases.active().len()).collect()
    }

    /// The times from each poll of a device to the one `apart` polls later.
    pub fn gaps(&self, apart: usize) -> impl Iterator<Item = Duration> {
        let runs = self.polls.values().flat_map(move |polls| polls.windows(apart + 1));
        runs.map(move |run| run[apart] - run[0])
    }

    /// How many devices have been polled within this time.
    pub fn polled_within(&self, time: Duration) -> usize {
        let latest = self.polls.values().filter_map(|polls| polls.last());
        latest.filter(|&&at| self.elapsed() - at <= time).count()
    }

    pub fn busiest_second(&self) -> usize {
        let mut seconds = BTreeMap::<_, usize>::new();
        self.polls.values().flatten().for_each(|at| *seconds.entry(at.as_secs()).or_default() += 1);
        seconds.into_values().max().unwrap()
    }
}

/// What [`Report::send`] does in PostgreSQL.
fn apply(lease_table: &mut LeaseTable, report: Report) {
    let Report { id, name, cadence, is_in_step, devices, digest, term, releases, claims, fences } =
        report;
    let (now, expires_at) = (lease_table.clock.time, lease_table.clock.time + term);
    let mut peer = Peer {
        id,
        name,
        cadence,
        devices,
        digest,
        listed_at: now,
        started_at: now,
        seen_at: now,
        expires_at,
    };
    match lease_table.watchers.iter_mut().find(|old| old.id == id) {
        Some(old) => {
            peer.listed_at = if old.digest == peer.digest { old.listed_at } else { now };
            *old = Peer { started_at: old.started_at, ..peer };
        }
        None => lease_table.watchers.push(peer),
    }
    let (holder, cadence) = (Some(id), is_in_step.then_some(cadence));
    for lease in lease_table.leases.iter_mut().filter(|lease| lease.holder == holder) {
        (lease.expires_at, lease.cadence) = (expires_at, cadence);
    }
    for release in releases {
        let lease = &mut lease_table.leases[release.lease.partition.index()];
        if (lease.holder, lease.token) == (holder, release.lease.token) {
            (lease.holder, lease.expires_at, lease.next_moment) = (None, now, release.next_moment);
        }
    }
    for claim in claims {
        let lease = &mut lease_table.leases[claim.lease.partition.index()];
        if (lease.token, lease.expires_at) == (claim.lease.token, claim.lease.expires_at) {
            let (token, next_moment) = (Token(lease.token.0 + 1), claim.next_moment);
            *lease = PartitionLease { token, holder, expires_at, next_moment, cadence, ..*lease };
        }
    }
    for (partition, fence) in fences {
        let lease = &mut lease_table.leases[partition.index()];
        if lease.holder == holder && lease.token < fence {
            lease.token = Token(fence.0 + 1);
        }
    }
    for lease in lease_table.leases.iter_mut().filter(|_| term.is_zero()) {
        lease.holder.take_if(|holder| *holder == id);
    }
}
