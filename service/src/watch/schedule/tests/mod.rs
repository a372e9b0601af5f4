//! The schedule on a virtual clock. A stand-in for the poller answers at once, or not at all.

mod discovered;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    net::IpAddr,
    num::NonZeroUsize,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use cablewatch::{
    poll::{self, Engine, Status},
    sim::Agent,
};

use super::{
    decision::{Decision, PollTag, Skip},
    scheduler::Schedule,
};
use crate::{config::Config, watch::Fleet};

const STEP: Duration = Duration::from_millis(50);
const MAX_AGE: Duration = Duration::from_secs(30);
const INTERVAL: Duration = Duration::from_secs(20);

pub fn fleet(rows: impl IntoIterator<Item = String>, profile: &str) -> Arc<Fleet> {
    let folder = tempfile::tempdir().unwrap();
    let [inventory, profile_file] =
        ["devices.csv", "test.toml"].map(|name| folder.path().join(name));
    fs::write(&inventory, format!("id,address\n{}", rows.into_iter().collect::<String>())).unwrap();
    fs::write(&profile_file, profile).unwrap();
    let profile = Some(if profile.is_empty() { "system".into() } else { profile_file });
    Fleet::load(&Config { inventory: Some(inventory), profile, ..Config::default() })
        .unwrap()
        .into()
}

/// Devices are known to the tests by their ports.
pub fn rows(prefix: &str, devices: u16) -> impl Iterator<Item = String> {
    (1..=devices).map(move |port| format!("{prefix}{port},127.0.0.1:{port}\n"))
}

struct World {
    schedule: Schedule,
    engine: Engine<PollTag>,
    agent: Agent,
    start: Instant,
    elapsed: Duration,
    wall: SystemTime,
    alive: bool,
    /// By port: when each poll started, and how many values it read.
    polls: BTreeMap<u16, Vec<(Duration, usize)>>,
    late: usize,
    /// Where the engine wanted to send anything.
    asked: BTreeSet<IpAddr>,
}

impl World {
    fn new(fleet: Arc<Fleet>, packets_per_second: u32) -> Self {
        let mut config = poll::Config::default();
        config.limits.packets_per_second = packets_per_second.try_into().ok();
        let (start, wall) =
            (Instant::now(), SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_007));
        Self {
            schedule: Schedule::new(fleet, start, wall, Duration::ZERO),
            engine: Engine::new(config, NonZeroUsize::MAX),
            agent: Agent::modem(),
            start,
            elapsed: Duration::ZERO,
            wall,
            alive: true,
            polls: BTreeMap::new(),
            late: 0,
            asked: BTreeSet::new(),
        }
    }

    fn pass(&mut self, time: Duration) {
        (self.elapsed, self.wall) = (self.elapsed + time, self.wall + time);
    }

    fn run(&mut self, time: Duration) {
        let (until, mut buffer) = (self.elapsed + time, vec![0; 4096]);
        while self.elapsed < until {
            self.pass(STEP);
            let now = self.start + self.elapsed;
            self.schedule.advance(now, self.wall, |decision| match decision {
                Decision::Skip(reason) => self.late += usize::from(reason == Skip::Late),
                Decision::Poll(due) => {
                    let address = due.fleet.targets.devices()[due.position].address.to_string();
                    self.engine.submit(due.into_job(address.parse().unwrap()));
                }
            });
            self.engine.handle_timeout(now);
            while let Some(request) = self.engine.poll_transmit(now) {
                self.asked.insert(request.to.ip());
                let (from, reply) =
                    (request.to, self.agent.answer(request.datagram, 0, self.elapsed, &mut buffer));
                reply
                    .into_iter()
                    .filter(|_| self.alive)
                    .for_each(|reply| self.engine.handle_datagram(now, from, reply));
            }
            while let Some(outcome) = self.engine.poll_outcome() {
                self.schedule.finish(&outcome);
                let poll = (outcome.started - self.start, outcome.snapshot.values().count());
                match outcome.status() {
                    Status::Skipped => self.late += 1,
                    _ => self.polls.entry(outcome.address.port()).or_default().push(poll),
                }
            }
        }
    }

    /// The times from each poll of a device to the one `apart` polls later.
    fn gaps(&self, apart: usize) -> impl Iterator<Item = Duration> {
        self.polls
            .values()
            .flat_map(move |polls| polls.windows(apart + 1).map(move |it| it[apart].0 - it[0].0))
    }

    fn assert_poll_limit_kept(&self) {
        assert!(self.gaps(2).min().unwrap() > MAX_AGE);
    }

    fn busiest_second(&self) -> usize {
        let mut seconds = BTreeMap::<_, usize>::new();
        self.polls
            .values()
            .flatten()
            .for_each(|(at, _)| *seconds.entry(at.as_secs()).or_default() += 1);
        seconds.into_values().max().unwrap()
    }

    /// Whether each device's last poll was at its slot on the wall clock.
    fn is_on_the_wall_clock(&self) -> bool {
        let fleet = self.schedule.fleet();
        fleet.targets.devices().iter().zip(&fleet.keys).all(|(device, &key)| {
            let port = device.address.to_string().rsplit(':').next().unwrap().parse().unwrap();
            let wall = self.wall
                - (self.elapsed - self.polls[&port].last().unwrap().0)
                - fleet.timing.phase(key);
            wall.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis() % INTERVAL.as_millis()
                <= STEP.as_millis()
        })
    }
}

#[test]
fn the_load_is_flat_and_on_the_wall_clock() {
    let mut world = World::new(fleet(rows("cm-", 1000), ""), 0);
    world.run(3 * INTERVAL);
    assert!(world.polls.len() == 1000 && world.gaps(1).all(|gap| gap == INTERVAL));
    assert!(world.busiest_second() < 75 && world.is_on_the_wall_clock());
    assert_eq!(world.schedule.stale_and_silent(world.start + world.elapsed), (0, 0));
}

#[test]
fn a_clock_step_breaks_neither_promise_and_is_slewed_out() {
    for seconds in [-86_409, -19, -1, 1, 9, 19, 31_536_011i64] {
        let mut world = World::new(fleet(rows("cm-", 40), ""), 0);
        world.run(2 * INTERVAL);
        let (usual, step) = (world.busiest_second(), Duration::from_secs(seconds.unsigned_abs()));
        world.wall = if seconds < 0 { world.wall - step } else { world.wall + step };
        world.run(53 * INTERVAL);
        world.assert_poll_limit_kept();
        assert!(world.gaps(1).all(|gap| gap.abs_diff(INTERVAL) < INTERVAL / 50), "{seconds}");
        assert!(world.busiest_second() <= 2 * usual && world.is_on_the_wall_clock(), "{seconds}");
    }
}

#[test]
fn slots_lost_in_a_freeze_are_skipped_and_never_made_up() {
    for seconds in [8, 15, 25, 3600] {
        let mut world = World::new(fleet(rows("cm-", 200), ""), 0);
        world.run(2 * INTERVAL);
        world.pass(Duration::from_secs(seconds));
        world.run(3 * INTERVAL);
        world.assert_poll_limit_kept();
        assert_eq!(world.late > 0, seconds > 9);
        assert_eq!(world.schedule.stale_and_silent(world.start + world.elapsed), (0, 0));
    }
}

#[test]
fn overload_is_shared_evenly_and_starves_nobody() {
    // The cap allows 40 polls an interval, a fifth of what is due.
    let mut world = World::new(fleet(rows("cm-", 200), ""), 2);
    world.run(40 * INTERVAL);
    world.assert_poll_limit_kept();
    let counts: Vec<_> = world.polls.values().map(Vec::len).collect();
    assert!(
        counts.len() == 200 && counts.iter().all(|count| (6..=10).contains(count)),
        "{counts:?}"
    );
    assert!(world.gaps(1).max().unwrap() < 8 * INTERVAL && world.late > 6000);
}

#[test]
fn a_dead_device_backs_off_to_ten_intervals_and_returns() {
    let mut world = World::new(fleet(rows("cm-", 1), ""), 0);
    world.alive = false;
    world.run(40 * INTERVAL);
    assert_eq!(world.schedule.stale_and_silent(world.start + world.elapsed), (1, 1));
    world.alive = true;
    world.run(8 * INTERVAL);
    let intervals: Vec<_> = world.gaps(1).map(|gap| gap.as_secs() / INTERVAL.as_secs()).collect();
    assert_eq!(intervals, [1, 2, 4, 8, 10, 10, 10, 1, 1]);
}

#[test]
fn a_reload_adds_no_poll_even_when_it_renames_the_devices() {
    let mut world = World::new(fleet(rows("cm-", 100), ""), 0);
    world.run(INTERVAL * 5 / 2);
    world.schedule.replace(fleet(rows("cm-", 150), ""));
    world.run(2 * INTERVAL);
    assert!(world.polls.len() == 150 && world.gaps(1).all(|gap| gap == INTERVAL));
    world.schedule.replace(fleet(rows("modem-", 150), ""));
    world.run(5 * INTERVAL);
    world.assert_poll_limit_kept();
    assert_eq!(world.schedule.stale_and_silent(world.start + world.elapsed), (0, 0));
}

#[test]
fn a_slower_section_is_read_at_first_and_then_once_in_its_period() {
    let profile = r#"table = [{ name = "ifTable", every = "100s", objects = ["ifDescr"] }]"#;
    let mut world = World::new(fleet(rows("cm-", 50), profile), 0);
    world.run(11 * INTERVAL);
    for polls in world.polls.values() {
        let with_it =
            |polls: &[(Duration, usize)]| polls.iter().filter(|&&(_, values)| values > 1).count();
        assert_eq!(
            (with_it(&polls[..1]), with_it(&polls[1..6]), with_it(&polls[6..11])),
            (1, 1, 1)
        );
    }
    let in_second_poll = world.polls.values().filter(|polls| polls[1].1 > 1).count();
    assert!((1..25).contains(&in_second_poll), "{in_second_poll}");
}
