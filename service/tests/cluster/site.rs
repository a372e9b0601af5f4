//! A simulated fleet whose watchers share a PostgreSQL database.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use cablewatch_service::{
    store::{Connection, Device, Partition, Reader, Settings, leases::LeaseTable},
    support::time::Timestamp,
};

use crate::{
    process::Process,
    world::{World, wait_for},
};

/// Leases then run for 4 s, which a busy machine does not let lapse by accident.
pub const MAX_AGE: Duration = Duration::from_secs(6);
pub const INTERVAL: Duration = Duration::from_secs(4);

pub struct Site {
    pub world: World,
    pub store: Settings,
}

impl Site {
    pub fn new(devices: u32, url: &str, settings: &str) -> Self {
        let world = World::new(devices);
        world.configure(&format!(
            "profile = 'system'\nwatch.max_age = '{MAX_AGE:?}'\nstore.db = '{url}'\n{settings}"
        ));
        Self { world, store: Settings::at(url) }
    }

    /// A watcher whose wall clock is this many seconds ahead.
    pub fn watch_skewed(&self, seconds: i32) -> Process {
        let mut command = self.world.command("watch");
        command.env("LD_PRELOAD", libfaketime()).env("FAKETIME", format!("{seconds:+}"));
        let watch = Process::start(command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1"));
        watch.reaches("cablewatch_watchers", 1);
        let offset = watch.metric("cablewatch_clock_offset_seconds");
        assert!((offset - f64::from(seconds)).abs() < 1.0, "its clock is {offset} s ahead");
        watch
    }

    pub fn lease_table(&self) -> LeaseTable {
        LeaseTable::read(&Connection::read_only(&self.store).unwrap()).unwrap()
    }

    /// Waits until so many watchers have equal shares of all partitions.
    #[track_caller]
    pub fn balances(&self, watchers: usize) {
        wait_for("equal shares", || {
            let lease_table = self.lease_table();
            let shares: Vec<_> = lease_table
                .live_watchers()
                .map(|peer| lease_table.partitions_of(peer.id).count())
                .collect();
            let is_even = shares.iter().all(|&share| share >= Partition::COUNT / watchers);
            let is_whole = shares.iter().sum::<usize>() == Partition::COUNT;
            (shares.len() == watchers && is_even && is_whole).then_some(())
        });
    }

    /// Those on shards that are up.
    pub fn devices(&self) -> Vec<Device> {
        Reader::open(&self.store).unwrap().all_devices().map(Result::unwrap).collect()
    }

    /// Waits until so many devices are fresh from polls that start after this call, and says how
    /// long that took.
    #[track_caller]
    pub fn refreshes(&self, devices: usize) -> Duration {
        let (started, since) = (Instant::now(), Timestamp::now());
        wait_for("fresh devices", || {
            std::thread::sleep(Duration::from_millis(100));
            let (stored, now) = (self.devices(), Timestamp::now());
            let is_new = |it: &&Device| !it.is_stale(now) && it.collected_at >= Some(since);
            (stored.iter().filter(is_new).count() == devices).then(|| started.elapsed())
        })
    }
}

/// The most of these moments in any window of this length.
pub fn busiest(mut moments: Vec<Instant>, window: Duration) -> usize {
    moments.sort();
    let from = |(first, &at)| moments.partition_point(|&it| it < at + window) - first;
    moments.iter().enumerate().map(from).max().unwrap()
}

fn libfaketime() -> PathBuf {
    let folders = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let mut places = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
    places.find(|path| path.exists()).expect("Debian's libfaketime is installed")
}
