//! A small profile, a fleet, and polls whose values tell which poll they came from.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
    time::Duration,
};

use cablewatch::{OidBuf, Value, snapshot::SnapshotBuilder};
use cablewatch_service::{fleet::targets, profile::Profile, store::*};
pub use cablewatch_service::{
    record::{Record, Section},
    support::time::Timestamp,
};

pub(crate) use crate::back_ends::on_every_back_end;
pub use crate::{
    back_ends::{Scratch, scratch},
    wait::eventually,
};

/// Only a hung test waits this long.
pub const LONG: Duration = Duration::from_secs(60);
pub const ALWAYS: std::ops::RangeInclusive<Timestamp> = Timestamp::MIN..=Timestamp::MAX;
pub const TOKEN: Token = Token(5);

pub const UPTIME: &str = "1.3.6.1.2.1.1.3.0";
pub const NAME: &str = "1.3.6.1.2.1.1.5.0";
pub const LOCATION: &str = "1.3.6.1.2.1.1.6.0";
pub const SPEED: &str = "1.3.6.1.2.1.2.2.1.5";
pub const OCTETS: &str = "1.3.6.1.2.1.2.2.1.10";
pub const EVERYTHING: [&str; 5] = [UPTIME, NAME, LOCATION, SPEED, OCTETS];

pub static PROFILE: LazyLock<Arc<Profile>> = LazyLock::new(|| {
    let text = r#"
        name = "test"
        scalars = [
            { name = "system", objects = ["sysName"] },
            { name = "place", every = "1h", objects = ["sysLocation"] },
        ]
        table = [{ name = "ports", objects = ["ifInOctets", "ifSpeed"] }]
    "#;
    Arc::new(Profile::from_toml(text).unwrap())
});

/// Seconds after 2026-01-01T00:00:00Z.
pub fn at(seconds: u32) -> Timestamp {
    Timestamp::from_millis((1_767_225_600 + i64::from(seconds)) * 1000)
}

pub fn oid(text: &str) -> OidBuf {
    text.parse().unwrap()
}

/// A poll of `roots`, in which row `n` of the counter grows by `100 * n` a second.
pub fn reading(id: &str, seconds: u32, roots: &[&str], name: &[u8]) -> Poll {
    let mut builder = SnapshotBuilder::new();
    for &root in roots {
        let row = |row: u32| oid(&format!("{root}.{row}"));
        let values = match root {
            UPTIME => vec![(oid(root), Value::TimeTicks(100_000 + seconds * 100))],
            SPEED => vec![(row(1), Value::Gauge32(seconds))],
            OCTETS => [1, 2].map(|n| (row(n), Value::Counter32(seconds * 100 * n))).into(),
            _ => vec![(oid(root), Value::OctetString(name))],
        };
        let values = values.iter().map(|(name, value)| (name.as_oid(), *value));
        builder.push_run(oid(root).as_oid(), values).unwrap();
    }
    Poll {
        key: Key::of(&id.parse().unwrap()),
        token: TOKEN,
        started: at(seconds),
        resume_at: None,
        status: Status::Ok,
        error: None,
        profile: PROFILE.clone(),
        snapshot: builder.finish(),
    }
}

pub fn good(id: &str, seconds: u32) -> Poll {
    reading(id, seconds, &EVERYTHING, id.as_bytes())
}

/// A good poll of about 2 KB.
pub fn large(id: &str, seconds: u32) -> Poll {
    reading(id, seconds, &EVERYTHING, &[seconds as u8; 1000])
}

pub fn partial(id: &str, seconds: u32, roots: &[&str]) -> Poll {
    let error = Some("cut short".into());
    Poll { status: Status::Partial, error, ..reading(id, seconds, roots, id.as_bytes()) }
}

pub fn timeout(id: &str, seconds: u32) -> Poll {
    Poll { status: Status::Timeout, error: Some("no reply".into()), ..partial(id, seconds, &[]) }
}

pub fn ids(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("cm-{number}")).collect()
}

pub fn member(id: &str) -> Member<'static> {
    let (id, address) = (id.into(), "192.0.2.7:161".into());
    Member {
        id,
        address,
        group: None,
        profile: "test",
        tags: Vec::new(),
        paused: false,
        offline: false,
    }
}

pub struct Fleet {
    pub members: Vec<(Key, Member<'static>)>,
    pub profile: Arc<Profile>,
    pub changed: Option<Vec<Key>>,
}

impl Fleet {
    pub fn new(members: impl IntoIterator<Item = Member<'static>>) -> Self {
        let mut members: Vec<_> =
            members.into_iter().map(|it| (Key::of_text(&it.id), it)).collect();
        members.sort_by_key(|(key, _)| *key);
        Self { members, profile: PROFILE.clone(), changed: None }
    }

    pub fn of(ids: &[impl AsRef<str>]) -> Arc<Self> {
        Arc::new(Self::new(ids.iter().map(|id| member(id.as_ref()))))
    }
}

impl FleetSource for Fleet {
    fn max_age(&self) -> Duration {
        Duration::from_secs(33)
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(20)
    }

    fn profiles(&self) -> Vec<Arc<Profile>> {
        vec![self.profile.clone()]
    }

    fn device_count(&self) -> usize {
        self.members.len()
    }

    fn key(&self, position: usize) -> Key {
        self.members[position].0
    }

    fn member(&self, position: usize) -> Member<'_> {
        self.members[position].1.clone()
    }

    fn changed_since(&self, _: u64) -> Option<&[Key]> {
        self.changed.as_deref()
    }
}

/// A writer that holds every partition.
pub fn open(settings: &Settings) -> Writer {
    let writer = Writer::open(settings).unwrap();
    writer.set_tenures([Some(Tenure { token: TOKEN, prunes: true }); _]);
    writer
}

/// The path of an SQLite database.
pub fn file(settings: &Settings) -> &Path {
    settings.db.file().unwrap()
}

/// A running store in a directory of its own.
pub struct Store {
    pub writer: Writer,
    pub reader: Reader,
    pub settings: Settings,
    pub directory: Scratch,
}

impl Store {
    pub fn new(ids: &[impl AsRef<str>]) -> Self {
        Self::with(ids, |_| {})
    }

    pub fn with(ids: &[impl AsRef<str>], adjust: impl FnOnce(&mut Settings)) -> Self {
        let (directory, mut settings) = scratch();
        adjust(&mut settings);
        let writer = open(&settings);
        let store = Self { writer, reader: Reader::open(&settings).unwrap(), settings, directory };
        store.list(Fleet::of(ids));
        store
    }

    pub fn list(&self, fleet: impl Into<Arc<Fleet>>) {
        self.writer.set_fleet(fleet.into() as Arc<Fleet>).unwrap();
        assert!(self.writer.flush(LONG));
    }

    pub fn write(&self, polls: impl IntoIterator<Item = Poll>) {
        polls.into_iter().for_each(|poll| self.writer.submit(poll));
        assert!(self.writer.flush(LONG));
    }

    pub fn device(&mut self, id: &str) -> Device {
        device(&mut self.reader, id)
    }

    pub fn connection(&self) -> Connection {
        Connection::open(&self.settings).unwrap()
    }

    /// A connection such as another program would have.
    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(file(&self.settings)).unwrap()
    }
}

pub fn device(reader: &mut Reader, id: &str) -> Device {
    reader.device(&id.parse().unwrap(), Detail::Record).unwrap().unwrap()
}

/// Each section as `name@seconds`.
pub fn times(record: &Record) -> String {
    let seconds = |section: Section<'_>| section.collected_at().since(at(0)).as_secs();
    Vec::from_iter(record.sections().map(|it| format!("{}@{}", it.name(), seconds(it)))).join(" ")
}

pub fn readings<'a>(record: &'a Record, section: &str) -> Vec<(Value<'a>, Option<f64>)> {
    let section = record.section(section).unwrap();
    let (runs, mut rates) = (section.snapshot().unwrap().runs(), section.rates());
    runs.flat_map(|run| rates.readings(&run)).map(|it| (it.value, it.rate)).collect()
}

/// A poll of a simulated modem, whose counters have been running for `seconds`.
pub fn modem(profile: &Arc<Profile>, id: &str, seconds: u32) -> Poll {
    let elapsed = Duration::from_secs(seconds.into());
    let snapshot = targets::simulate_poll(&targets::plan(profile), 0, elapsed);
    Poll { profile: profile.clone(), snapshot, ..good(id, seconds) }
}
