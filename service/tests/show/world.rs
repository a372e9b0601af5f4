//! A database with a writer, and a server that reads it.

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use cablewatch::{OidBuf, Value, snapshot::SnapshotBuilder};
use cablewatch_service::{
    profile::Profile,
    show::{RateLimit, Readiness, Server, Settings},
    store::{self, FleetSource, Key, Member, Partition, Poll, Status, Tenure, Token, Writer},
    support::time::Timestamp,
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::{client::Client, wait::PATIENCE};

const TOKEN: Token = Token(1);

pub const HOUR: Duration = Duration::from_secs(3600);

pub const SYS_DESCR: &str = "1.3.6.1.2.1.1.1.0";
pub const UPTIME: &str = "1.3.6.1.2.1.1.3.0";
pub const POWER: &str = "1.3.6.1.2.1.10.127.1.1.1.1.6";
pub const OCTETS: &str = "1.3.6.1.2.1.2.2.1.10";
pub const AWKWARD: &[u8] = b"say \"hi\" C:\\new\nline \xff\xfe caf\xc3\xa9";

pub const PROFILE: &str = r#"
name = "test"
[[scalars]]
name = "identity"
objects = ["sysDescr", "sysUpTime"]
[[table]]
name = "ports"
objects = ["ifOperStatus", "ifInOctets", "ifHCInOctets"]
[[table]]
name = "downstream"
objects = ["docsIfDownChannelPower"]
[[table]]
name = "peers"
index = [{ name = "mac", type = "mac" }, { name = "node", type = "string" }]
objects = [{ name = "peerLoad", oid = "1.3.6.1.4.1.99999.1.1.1", scale = 0.5, unit = "W" }]
[[subtree]]
name = "vendor"
oid = "1.3.6.1.4.1.99999.2"
"#;

pub type Values = Vec<(String, Value<'static>)>;

/// What a device with [`PROFILE`] answers when it has run for this many seconds.
pub fn values(seconds: u32) -> Values {
    [
        (SYS_DESCR.into(), Value::OctetString(b"a modem")),
        (UPTIME.into(), Value::TimeTicks(seconds * 100)),
        ("1.3.6.1.2.1.2.2.1.8.1".into(), Value::Integer(1)),
        ("1.3.6.1.2.1.2.2.1.8.3".into(), Value::Integer(2)),
        (format!("{OCTETS}.3"), Value::Counter32(seconds * 5)),
        (format!("{POWER}.3"), Value::Integer(-23)),
        (format!("{POWER}.48"), Value::Integer(347)),
        ("1.3.6.1.2.1.31.1.1.1.6.3".into(), Value::Counter64(u64::MAX)),
        ("1.3.6.1.4.1.99999.1.1.1.0.0.94.0.83.1.2.97.34".into(), Value::Gauge32(3)),
        ("1.3.6.1.4.1.99999.1.1.1.7".into(), Value::Gauge32(4)),
        ("1.3.6.1.4.1.99999.2.5.0".into(), Value::OctetString(AWKWARD)),
    ]
    .into()
}

struct Fleet {
    ids: Vec<String>,
    profile: Arc<Profile>,
    max_age: Duration,
    place: fn(&mut Member<'_>),
}

impl FleetSource for Fleet {
    fn max_age(&self) -> Duration {
        self.max_age
    }
    fn interval(&self) -> Duration {
        self.max_age * 2 / 3
    }
    fn profiles(&self) -> Vec<Arc<Profile>> {
        vec![self.profile.clone()]
    }
    fn device_count(&self) -> usize {
        self.ids.len()
    }
    fn key(&self, position: usize) -> Key {
        Key::of_text(&self.ids[position])
    }
    /// Ids that end in an even digit are in the north, and those that end in 0 are gold.
    fn member(&self, position: usize) -> Member<'_> {
        let id = self.ids[position].clone();
        let mut member = Member {
            address: "192.0.2.7:161".into(),
            group: id.ends_with(['0', '2', '4', '6', '8']).then_some("north"),
            profile: &self.profile.name,
            tags: vec![("plan", if id.ends_with('0') { "gold" } else { "basic" })],
            paused: false,
            offline: false,
            id,
        };
        (self.place)(&mut member);
        member
    }
}

/// Stands in for `watch`: it writes the inventory and polls to the database.
pub struct Watch {
    pub writer: Writer,
    profile: Arc<Profile>,
}

impl Watch {
    /// Stores an inventory of `cm-0`, `cm-1`, ... and one MAC, none of them polled.
    pub fn set_fleet(&mut self, devices: usize, profile: &str, max_age: Duration) {
        let mut ids: Vec<_> = (0..devices - 1).map(|number| format!("cm-{number}")).collect();
        ids.push("00:00:5e:00:53:01".into());
        self.set_members(ids, Profile::from_toml(profile).unwrap(), max_age, |_| {});
    }

    /// Stores an inventory of these ids, calling `place` to adjust each member.
    pub fn set_members(
        &mut self,
        mut ids: Vec<String>,
        profile: Profile,
        max_age: Duration,
        place: fn(&mut Member<'_>),
    ) {
        self.profile = Arc::new(profile);
        ids.sort_by_key(|id| Key::of_text(id));
        let fleet = Fleet { ids, profile: self.profile.clone(), max_age, place };
        self.writer.set_fleet(Arc::new(fleet)).unwrap();
        self.writer.set_tenures([Some(Tenure { token: TOKEN, prunes: true }); Partition::COUNT]);
        assert!(self.writer.flush(PATIENCE));
    }

    pub fn poll(&self, id: &str, started: Timestamp, values: &Values) {
        self.poll_sections(id, started, Status::Ok, values, |_| true);
    }

    /// Stores a poll that failed with this error.
    pub fn fail(&self, id: &str, error: &str) {
        self.writer.submit(Poll {
            key: Key::of_text(id),
            token: TOKEN,
            started: Timestamp::now(),
            status: Status::Error,
            error: Some(error.into()),
            resume_at: None,
            profile: self.profile.clone(),
            snapshot: SnapshotBuilder::new().finish(),
        });
        assert!(self.writer.flush(PATIENCE));
    }

    /// Stores a poll that read only the sections with these names.
    pub fn poll_sections(
        &self,
        id: &str,
        started: Timestamp,
        status: Status,
        values: &Values,
        was_read: impl Fn(&str) -> bool,
    ) {
        let mut values: Vec<(OidBuf, _)> =
            values.iter().map(|(oid, value)| (oid.parse().unwrap(), *value)).collect();
        values.sort_by(|a, b| a.0.cmp(&b.0));
        let sections = self.profile.sections.iter().filter(|section| was_read(&section.name));
        let mut roots: Vec<_> = sections.flat_map(|it| &it.objects).map(|it| it.target()).collect();
        roots.sort();
        let mut builder = SnapshotBuilder::new();
        for root in roots.into_iter().map(OidBuf::as_oid) {
            let run = values.iter().map(|(oid, value)| (oid.as_oid(), *value));
            builder.push_run(root, run.filter(|(oid, _)| oid.starts_with(root))).unwrap();
        }
        let error = (status != Status::Ok).then(|| "no reply".into());
        let (key, profile, snapshot) = (Key::of_text(id), self.profile.clone(), builder.finish());
        self.writer.submit(Poll {
            key,
            token: TOKEN,
            started,
            resume_at: None,
            status,
            error,
            profile,
            snapshot,
        });
        assert!(self.writer.flush(PATIENCE));
    }
}

/// A directory for one database.
pub struct World {
    pub store: store::Settings,
    pub directory: TempDir,
}

impl World {
    pub fn empty() -> Self {
        let directory = TempDir::new().unwrap();
        Self { store: store::Settings::at(directory.path().join("test.db")), directory }
    }

    pub fn at(url: &str) -> Self {
        Self { store: store::Settings::at(url), ..Self::empty() }
    }

    /// A fleet with an hour's `max_age`, of which `cm-0` has just been polled.
    pub fn with_devices(devices: usize) -> (Self, Watch) {
        let world = Self::empty();
        let watch = world.watch(devices);
        watch.poll("cm-0", Timestamp::now(), &values(1000));
        (world, watch)
    }

    pub fn watch(&self, devices: usize) -> Watch {
        let profile = Arc::new(Profile::from_toml(PROFILE).unwrap());
        let mut watch = Watch { writer: Writer::open(&self.store).unwrap(), profile };
        watch.set_fleet(devices, PROFILE, HOUR);
        watch
    }

    pub fn show(&self) -> Show {
        self.show_with(|_| {})
    }

    /// Starts a server, without a rate limit unless `adjust` sets one, on a thread with its own
    /// metrics.
    pub fn show_with(&self, adjust: impl FnOnce(&mut Settings)) -> Show {
        let listen = "127.0.0.1:0".parse().unwrap();
        let mut settings = Settings { listen, rate_limit: RateLimit::Off, ..Settings::default() };
        adjust(&mut settings);
        let (store, (bound, is_bound), (stop, stopped)) =
            (self.store.clone(), mpsc::channel(), oneshot::channel());
        let thread = thread::spawn(move || {
            let recorder = PrometheusBuilder::new().build_recorder();
            let _local = metrics::set_default_local_recorder(&recorder);
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let server = Server::bind(&settings, &store).await.unwrap();
                bound.send((server.local_addr(), server.readiness(), recorder.handle())).unwrap();
                server.run_until(stopped).await;
            });
        });
        let (address, readiness, metrics) = is_bound.recv().unwrap();
        Show { address, readiness, metrics, stop, thread }
    }
}

/// A running server, which stops when this is dropped.
pub struct Show {
    pub address: SocketAddr,
    pub readiness: Readiness,
    pub metrics: PrometheusHandle,
    stop: oneshot::Sender<()>,
    thread: thread::JoinHandle<()>,
}

impl Show {
    pub fn client(&self) -> Client {
        Client { address: self.address, key: None }
    }

    /// The value of the metric whose line starts with this text.
    pub fn metric(&self, series: &str) -> u64 {
        let text = self.metrics.render();
        let line = text.lines().find(|line| line.starts_with(series));
        line.unwrap_or_else(|| panic!("{series} in {text}"))
            .rsplit(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    /// Queries of the database so far: for states, records, history and counts.
    pub fn store_queries(&self) -> [u64; 4] {
        ["states", "records", "history", "counts"].map(|kind| {
            self.metric(&format!("cablewatch_api_store_queries_total{{reads=\"{kind}\"}}"))
        })
    }

    pub fn stop(self) -> thread::JoinHandle<()> {
        self.stop.send(()).unwrap();
        self.thread
    }
}
