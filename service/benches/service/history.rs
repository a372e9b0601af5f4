//! The room that history takes. Eight hours at the default step are simulated in memory, and
//! written by the real store.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use cablewatch_service::{
    fleet::targets,
    profile::Profile,
    store::{
        Connection, FleetSource, Key, Location, Member, Poll, Reader, Settings, Status, Tenure,
        Token, Writer,
    },
    support::time::Timestamp,
};

use crate::support::table::{Table, Targets};

const STEPS: u32 = 32;
const INTERVAL: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(60);

struct Modems {
    /// Each modem's key and id, in key order. The ids are MAC addresses, as discovery gives them.
    devices: Vec<(Key, String)>,
    profile: Arc<Profile>,
}

pub fn run(db: Location, devices: u32) -> Result<()> {
    let id = |number: u32| format!("02:00:00:00:{:02x}:{:02x}", number >> 8, number & 0xff);
    let mut devices = Vec::from_iter((0..devices).map(id).map(|id| (Key::of_text(&id), id)));
    devices.sort();
    let modems = Arc::new(Modems { devices, profile: Profile::load("docsis-modem")?.into() });
    let (settings, plan) = (Settings::at(db), targets::plan(&modems.profile));
    let (writer, step, token) = (Writer::open(&settings)?, settings.history.step.0, Token(1));
    writer.set_tenures([Some(Tenure { token, prunes: true }); _]);
    writer.set_fleet(modems.clone())?;

    // A point is made by a device's first poll after it is due. The poll before that gives it its
    // rates, and the rest change nothing in history, so they are left out.
    let start = Timestamp::from_millis(1_767_225_600_000);
    for (cycle, before) in
        (1..=STEPS).flat_map(|cycle| [INTERVAL, Duration::ZERO].map(|it| (cycle, it)))
    {
        for (&(key, _), number) in modems.devices.iter().zip(0..) {
            let due = step.mul_f64(key.get() as f64 / u64::MAX as f64) + Duration::from_secs(1);
            let elapsed = step * cycle + due - before;
            let (profile, snapshot) =
                (modems.profile.clone(), targets::simulate_poll(&plan, number, elapsed));
            let (started, status) = (start + elapsed, Status::Ok);
            writer.submit(Poll {
                key,
                token,
                started,
                resume_at: None,
                status,
                error: None,
                profile,
                snapshot,
            });
        }
        ensure!(writer.flush(PATIENCE), "the store is stuck");
    }
    writer.close(PATIENCE)?;

    let (mut points, mut whole) = (0.0, 0.0);
    for point in Reader::open(&settings)?.all_history(Timestamp::MIN..=Timestamp::MAX) {
        let record = point?.record;
        let values = record.sections().map(|it| Ok(it.snapshot()?.values().count()));
        ensure!(values.sum::<Result<usize>>()? == 175, "a point has lost values");
        (points, whole) = (points + 1.0, whole + record.size() as f64);
    }
    let on_disk = size(&Connection::read_only(&settings)?)? / points;
    let mut table = Table::new([&format!("history: {} modems", modems.devices.len()), ""]);
    table.add(["points".into(), points.to_string()]);
    table.add(["a whole record".into(), format!("{:.0} B", whole / points)]);
    let mut targets = Targets::new();
    targets.at_most("a point on disk, with its indexes", 500.0, Some(on_disk.round()), " B");
    println!("{table}\n{targets}");
    Ok(())
}

fn size(connection: &Connection) -> Result<f64> {
    let sql = connection.pick(
        "SELECT sum(pgsize) FROM dbstat WHERE name GLOB 'history*'",
        "SELECT sum(pg_total_relation_size('history_' || start))::bigint FROM era",
    );
    Ok(connection.one(sql, &[], |row| row.get::<u64>(0)).context("no size")? as f64)
}

impl FleetSource for Modems {
    fn max_age(&self) -> Duration {
        INTERVAL * 3 / 2
    }

    fn interval(&self) -> Duration {
        INTERVAL
    }

    fn profiles(&self) -> Vec<Arc<Profile>> {
        vec![self.profile.clone()]
    }

    fn device_count(&self) -> usize {
        self.devices.len()
    }

    fn key(&self, position: usize) -> Key {
        self.devices[position].0
    }

    fn member(&self, position: usize) -> Member<'_> {
        Member {
            id: self.devices[position].1.clone(),
            address: "192.0.2.7:161".into(),
            group: None,
            profile: &self.profile.name,
            tags: Vec::new(),
            paused: false,
            offline: false,
        }
    }
}
