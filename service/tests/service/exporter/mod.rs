//! Taking over from snmp_exporter.

mod config;
mod property;
mod series;

use std::{
    fs,
    path::{Path, PathBuf},
};

use cablewatch::sim::{self, Recording};

use crate::{
    client::Client,
    process::Process,
    world::{World, wait_for},
};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/service/exporter/data").join(name)
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

/// A fleet of one device that serves a recording.
fn recorded(path: &Path) -> sim::Config {
    let mut fleet = sim::Config::new(1);
    fleet.agent = Recording::parse(&fs::read(path).unwrap()).unwrap().agent;
    fleet
}

/// `cm-0` serves `device.snmprec`, and is polled for these modules of `older.yml` and `newer.yml`.
fn world(modules: &str) -> World {
    let world = World::of(recorded(&data("device.snmprec")));
    for name in ["older.yml", "newer.yml"] {
        world.write(name, &read(data(name)));
    }
    let files = "exporter_config = ['older.yml', 'newer.yml']";
    world.configure(&format!("{files}\nprofile = 'exporter:{modules}'"));
    world
}

/// A running `watch` and `show`.
struct Service {
    watch: Process,
    _show: Process,
    api: Client,
}

impl Service {
    /// Polls come quickly, so a busy machine may leave a device stale for a moment.
    fn start(world: &World) -> Self {
        let (watch, show) = (world.watch("--max-age 3s"), world.start("show"));
        Self { watch, api: show.api(), _show: show }
    }

    /// Waits until the device is fresh, and gives its scrape.
    #[track_caller]
    fn scrape(&self, query: &str) -> String {
        let reply = wait_for(query, || {
            Some(self.api.get(&format!("/snmp?{query}"))).filter(|reply| reply.status != 503)
        });
        assert_eq!(reply.status, 200, "{query}: {}", reply.body);
        reply.body
    }
}
