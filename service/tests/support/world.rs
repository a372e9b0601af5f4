//! A folder, a simulated fleet, and what the fleet has been asked.

use std::{
    fs,
    ops::Range,
    path::PathBuf,
    process::Command,
    sync::Mutex,
    time::{Duration, Instant},
};

use cablewatch::sim::{self, JournalEntry, Simulator};
use serde_json::Value;
use tempfile::TempDir;

use super::process::Process;
pub use super::wait::wait_for;

pub const COMMUNITY: &str = "s3cret-c0mmunity";
/// Every profile of these tests reads it, in the first request of a collection and in no other.
const SYS_DESCR: &str = "1.3.6.1.2.1.1.1";

/// Without retries, a slow reply cannot make one collection look like two.
const SETTINGS: &str = r#"
inventory = "fleet.csv"
snmp = { community_file = "community", retries = 0 }
show = { listen = "127.0.0.1:0", rate_limit = "off" }
admin = { listen = "127.0.0.1:0" }
"#;

pub struct World {
    pub folder: TempDir,
    pub simulator: Simulator,
    journal: Mutex<Vec<JournalEntry>>,
}

impl World {
    /// Modems called `cm-0` and so on, of which the even ones are in the group `even`.
    pub fn new(devices: u32) -> Self {
        Self::of(sim::Config::new(devices))
    }

    pub fn of(mut fleet: sim::Config) -> Self {
        (fleet.community, fleet.journal) = (COMMUNITY.into(), 1 << 20);
        let (devices, simulator) = (fleet.devices, Simulator::start(fleet).unwrap());
        let world = Self { folder: TempDir::new().unwrap(), simulator, journal: Mutex::default() };
        world.write("community", COMMUNITY);
        world.write("fleet.csv", &world.inventory("cm", 0..devices));
        world.configure("profile = 'docsis-modem'");
        world
    }

    pub fn inventory(&self, prefix: &str, devices: Range<u32>) -> String {
        let row = |number| {
            let (device, group) =
                (self.simulator.device(number), ["even", "odd"][number as usize % 2]);
            // Where the simulator has one address, it tells its devices apart by community.
            let community = device.community().expose().escape_ascii().to_string();
            format!("{prefix}-{number},{},{community},{group}\n", device.address())
        };
        format!("id,address,community,group\n{}", devices.map(row).collect::<String>())
    }

    pub fn configure(&self, more: &str) {
        self.write("cablewatch.toml", &format!("{SETTINGS}{more}\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path("new"), text).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    /// The program with these words, in the folder and with its configuration file.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cablewatch"));
        command.args(words.split_whitespace()).args(["--config", "cablewatch.toml"]);
        command.current_dir(&self.folder).env_clear();
        command
    }

    pub fn start(&self, words: &str) -> Process {
        Process::start(&mut self.command(words))
    }

    /// Runs a command that must end with this code.
    #[track_caller]
    pub fn run(&self, words: &str, code: i32) -> Process {
        let mut process = self.start(words);
        assert_eq!(process.exit().code(), Some(code), "{words}");
        process
    }

    /// A watcher whose fleet is in the database.
    #[track_caller]
    pub fn watch(&self, flags: &str) -> Process {
        let watch = self.start(&format!("watch {flags}"));
        wait_for("readiness", || (watch.admin().get("/readyz").status == 200).then_some(()));
        watch
    }

    pub fn export(&self, flags: &str) -> Vec<Value> {
        let lines = self.run(&format!("export {flags}"), 0).output();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// For each device, when it was asked for this object.
    pub fn requests_for(&self, object: &str) -> Vec<Vec<Instant>> {
        let mut journal = self.journal.lock().unwrap();
        journal.extend(self.simulator.take_journal());
        let names = [object.to_owned(), format!("{object}.0")].map(|name| name.parse().unwrap());
        let mut times = vec![Vec::new(); self.simulator.devices().len()];
        for entry in journal.iter().filter(|it| it.names.iter().any(|name| names.contains(name))) {
            times[entry.device as usize].push(entry.at);
        }
        times
    }

    /// For each device, when its collections started.
    pub fn collections(&self) -> Vec<Vec<Instant>> {
        self.requests_for(SYS_DESCR)
    }

    /// Waits until each of these devices has had this many more collections.
    #[track_caller]
    pub fn collects(&self, devices: impl Iterator<Item = usize> + Clone, more: usize) {
        let before = self.collections();
        wait_for("collections", || {
            let now = self.collections();
            devices.clone().all(|at| now[at].len() >= before[at].len() + more).then_some(())
        });
    }

    #[track_caller]
    pub fn rounds(&self, more: usize) {
        self.collects(0..self.simulator.devices().len(), more);
    }

    /// No device has had three collections within `max_age`, and each has had enough to tell.
    #[track_caller]
    pub fn assert_restraint(&self, max_age: Duration) {
        for (device, starts) in self.collections().iter().enumerate() {
            let shortest = starts.windows(3).map(|three| three[2] - three[0]).min();
            let shortest = shortest.expect("three collections");
            assert!(shortest >= max_age, "device {device} had three collections in {shortest:?}");
        }
    }
}
