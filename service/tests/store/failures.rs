//! Locks, backlogs, busy readers and `kill -9`.

use std::{
    env,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use cablewatch::Value;
use cablewatch_service::{store::*, support::units::Size};
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::harness::*;

#[test]
fn while_locked_the_newest_of_each_section_waits_and_writing_resumes() {
    let mut store = Store::new(&["a"]);
    let other = store.sql();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    store.writer.submit(good("a", 0));
    eventually(|| !store.writer.is_ready());
    for poll in [good("a", 20), partial("a", 40, &[NAME]), timeout("a", 60), timeout("a", 80)] {
        store.writer.submit(poll);
    }
    assert_eq!(store.device("a").status, Status::Pending);

    other.execute_batch("ROLLBACK").unwrap();
    eventually(|| store.device("a").attempted_at == Some(at(80)) && store.writer.is_ready());
    let device = store.device("a");
    assert_eq!(device.status, Status::Timeout);
    assert_eq!(times(&device.record), "system@40 place@20 ports@20");
}

#[test]
fn pending_polls_are_capped_and_every_loss_is_counted() {
    let (recorder, ids) = (PrometheusBuilder::new().build_recorder(), ids(1000));
    let mut store = metrics::with_local_recorder(&recorder, || {
        Store::with(&ids, |it| it.max_pending = Size::mebibytes(1))
    });
    let metric = |name: &str| -> u64 {
        let (text, name) = (recorder.handle().render(), format!("cablewatch_store_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&name)).unwrap().parse().unwrap()
    };
    let other = store.sql();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    for now in [0, 20, 40] {
        ids.iter().for_each(|id| store.writer.submit(large(id, now)));
    }
    let errors = metric("errors_total");
    eventually(|| metric("errors_total") >= errors + 3);
    assert!((800_000..=1 << 20).contains(&metric("pending_bytes")));

    other.execute_batch("ROLLBACK").unwrap();
    eventually(|| metric("pending_bytes") == 0);
    let lost = |reason| metric(&format!("lost_polls_total{{reason=\"{reason}\"}}"));
    let written = metric("written_polls_total");
    assert_eq!(written + lost("superseded") + lost("overflow"), 3000);
    assert!(lost("overflow") > 1500);
    assert_eq!(store.reader.counts(at(0)).unwrap().with_status(Status::Ok), written);
}

#[test]
fn closing_on_a_locked_database_gives_up_and_says_what_is_lost() {
    let store = Store::new(&["a"]);
    let other = store.sql();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    store.writer.submit(good("a", 0));
    eventually(|| !store.writer.is_ready());
    assert_eq!(
        store.writer.close(Duration::from_millis(10)).unwrap_err().to_string(),
        "1 polls were not stored before closing: the database is locked by another program"
    );
}

#[test]
fn the_log_stays_bounded_under_overlapping_readers() {
    let ids = ids(20);
    let store = Store::new(&ids);
    let log = file(&store.settings).with_extension("db-wal");
    let (start, done, mut largest) = (Instant::now(), AtomicBool::new(false), 0);
    thread::scope(|scope| {
        for _ in 0..3 {
            let (reader, done) = (store.sql(), &done);
            scope.spawn(move || {
                while !done.load(Relaxed) && start.elapsed() < LONG {
                    reader.execute_batch("BEGIN; SELECT count(*) FROM state").unwrap();
                    thread::sleep(Duration::from_millis(10));
                    reader.execute_batch("COMMIT").unwrap();
                }
            });
        }
        // 240 MB in all.
        for cycle in 0..60 {
            let text = vec![cycle as u8; 100_000];
            store.write(ids.iter().map(|id| reading(id, cycle, &EVERYTHING, &text)));
            largest = largest.max(log.metadata().unwrap().len());
        }
        done.store(true, Relaxed);
    });
    assert!((16 << 20..160 << 20).contains(&largest), "the log reached {largest} bytes");
}

const VICTIM_DB: &str = "CABLEWATCH_TEST_VICTIM_DB";

struct Victim(Child);

impl Drop for Victim {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Runs itself as the writer that gets killed.
#[test]
fn after_kill_9_the_database_is_whole_and_nothing_served_is_lost() {
    let ids = ids(300);
    if let Some(db) = env::var_os(VICTIM_DB) {
        let (writer, start) = (Writer::open(&Settings::at(db)).unwrap(), Instant::now());
        writer.set_fleet(Fleet::of(&ids)).unwrap();
        let last = writer.previous_run().map_or(at(0), |run| run.last_attempt);
        for now in (last.since(at(0)).as_secs() as u32 + 1..).take_while(|_| start.elapsed() < LONG)
        {
            ids.iter().for_each(|id| writer.submit(large(id, now)));
            writer.flush(Duration::from_millis(2));
        }
        return;
    }

    let Store { writer, reader, settings, directory: _directory } = Store::new(&ids);
    drop((reader, writer));
    let read_all = || -> Vec<Device> {
        Reader::open(&settings).unwrap().all_devices().map(Result::unwrap).collect()
    };
    let last_attempt = || Reader::open(&settings).unwrap().info().unwrap().last_attempt;
    for round in 0..6 {
        let before = last_attempt();
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("after_kill_9").env(VICTIM_DB, file(&settings)).stdout(Stdio::null());
        let victim = Victim(command.spawn().unwrap());
        eventually(|| last_attempt() > before);
        assert!(matches!(Writer::open(&settings), Err(StoreError::InUse(_))));
        let served = read_all();
        thread::sleep(Duration::from_millis(round * 23));
        drop(victim);

        let after = read_all();
        assert_eq!(after.len(), ids.len());
        for device in &after {
            let earlier = served.iter().find(|it| it.key == device.key);
            assert!(device.collected_at >= earlier.and_then(|it| it.collected_at));
            if let Some(time) = device.collected_at {
                let speed = Value::Gauge32(time.since(at(0)).as_secs() as u32);
                assert_eq!(readings(&device.record, "ports")[0].0, speed);
            }
        }
    }
    let _writer = Writer::open(&settings).unwrap();
    let sql = rusqlite::Connection::open(file(&settings)).unwrap();
    assert_eq!(sql.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
}
