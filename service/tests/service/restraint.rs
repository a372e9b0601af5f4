//! By the simulator's own record, no device has more than two collections in any `max_age`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant, SystemTime},
};

use cablewatch_service::{
    config::Config,
    watch::{Fleet, Watcher},
};
use nix::sys::signal::Signal::{SIGHUP, SIGKILL, SIGTERM};
use tokio::sync::{mpsc, oneshot};

use crate::{wait::PATIENCE, world::World};

const MAX_AGE: Duration = Duration::from_secs(2);
const SETTINGS: &str = "profile = 'docsis-modem'\nwatch.max_age = '2s'";

fn world(devices: u32) -> World {
    let world = World::new(devices);
    world.configure(SETTINGS);
    world
}

#[test]
fn across_restarts() {
    let world = world(30);
    for signal in [SIGTERM, SIGKILL] {
        let mut watch = world.watch("");
        world.rounds(1);
        watch.stop(signal);
        // A loop of crashes.
        for _ in 0..3 {
            world.watch("").stop(signal);
        }
    }
    let _watch = world.watch("");
    world.rounds(1);
    world.assert_restraint(MAX_AGE);
}

#[test]
fn across_a_restart_with_another_max_age() {
    let world = world(30);
    let mut watch = world.watch("--max-age 2500ms");
    world.rounds(2);
    watch.stop(SIGKILL);
    let watch = world.watch("");
    watch.logs("polling starts in");
    world.rounds(2);
    assert!(watch.metric(r#"cablewatch_polls_skipped_total{reason="held"}"#) > 0.0);
    world.assert_restraint(MAX_AGE);
}

#[test]
fn across_reloads_that_also_rename_every_device() {
    let world = world(30);
    let watch = world.watch("");
    for reloads in 1..=5 {
        watch.signal(SIGHUP);
        watch.reaches(r#"cablewatch_reloads_total{outcome="ok"}"#, reloads);
    }
    world.rounds(2);
    world.write("fleet.csv", &world.inventory("renamed", 0..30));
    watch.signal(SIGHUP);
    watch.reaches(r#"cablewatch_polls_skipped_total{reason="held"}"#, 1);
    world.rounds(1);
    assert!(world.export("").iter().all(|it| it["id"].as_str().unwrap().starts_with("renamed-")));
    world.assert_restraint(MAX_AGE);
}

/// A wall clock that is ahead of the real one, by so many milliseconds.
#[derive(Clone)]
struct Ahead(Arc<AtomicU64>);

impl Ahead {
    const AT_FIRST: u64 = 10_000_000;

    fn new() -> Self {
        Self(Arc::new(Self::AT_FIRST.into()))
    }

    fn step(&self, milliseconds: i64) {
        self.0.store(self.0.load(Relaxed).strict_add_signed(milliseconds), Relaxed);
    }

    /// Runs a watcher on this clock, in this process, for as long as `meanwhile` takes.
    fn watch(&self, world: &World, meanwhile: impl FnOnce()) {
        let mut config = Config::read(&world.path("cablewatch.toml")).unwrap();
        config.store.db = world.path("cablewatch.db").into();
        let (ahead, fleet) = (self.0.clone(), Fleet::load(&config).unwrap().into());
        let clock = move || SystemTime::now() + Duration::from_millis(ahead.load(Relaxed));
        let (runtime, (running, stop)) =
            (tokio::runtime::Runtime::new().unwrap(), oneshot::channel::<()>());
        let watching = runtime.spawn(async move {
            Watcher::open_with_clock(&config, fleet, clock)?
                .run_until(mpsc::channel(1).1, stop)
                .await
        });
        meanwhile();
        drop(running);
        runtime.block_on(watching).unwrap().unwrap();
    }
}

#[test]
fn across_steps_of_the_clock() {
    let (world, clock) = (world(30), Ahead::new());
    clock.watch(&world, || {
        world.rounds(1);
        for step in [3_600_900, -7_200_500, -900] {
            clock.step(step);
            world.rounds(1);
        }
    });
    world.assert_restraint(MAX_AGE);
}

#[test]
fn across_a_restart_during_which_the_clock_steps() {
    let (world, clock) = (world(30), Ahead::new());
    clock.watch(&world, || world.rounds(2));
    clock.step(-500);
    clock.watch(&world, || world.rounds(1));
    world.assert_restraint(MAX_AGE);
}

#[test]
fn with_a_hundred_consumers_querying_flat_out() {
    // The consumers keep the simulator waiting too, so its record needs more slack.
    let (world, done) = (world(20), AtomicBool::new(false));
    let _watch = world.watch("--max-age 3s");
    let show = world.start("show");
    let (api, deadline) = (show.api(), Instant::now() + PATIENCE);
    let consume = |consumer: usize| {
        let (id, mut answers) = (format!("cm-{}", consumer % 20), 0);
        let query =
            format!(r#"{{ device(id: "{id}") {{ values(oids: ["sysName"]) {{ value }} }} }}"#);
        while !done.load(Relaxed) && Instant::now() < deadline {
            let reply = match consumer % 2 {
                0 => api.query(&query),
                _ => api.get(&format!("/snmp?target={id}")),
            };
            answers += usize::from(reply.status == 200 && reply.body.contains(&id));
        }
        answers
    };
    thread::scope(|scope| {
        let consumers: Vec<_> = (0..100).map(|it| scope.spawn(move || consume(it))).collect();
        world.rounds(3);
        done.store(true, Relaxed);
        assert!(consumers.into_iter().all(|consumer| consumer.join().unwrap() > 0));
    });
    world.assert_restraint(Duration::from_secs(3));
}
