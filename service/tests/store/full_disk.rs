//! What becomes of history when the disk is full and stays so.

use std::{env, fs::File, io, process::Command};

use cablewatch_service::{store::*, support::units::Span};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};

use crate::{
    back_ends::{BACK_END, BackEnd},
    harness::*,
};

/// Eight slices, each with a point of about `2 * bytes` for each of ten devices.
fn with_history(recorder: &PrometheusRecorder, bytes: usize, kept_steps: u64) -> Store {
    let store = metrics::with_local_recorder(recorder, || {
        Store::with(&ids(10), |it| {
            (it.history.step, it.history.keep) =
                (Span::seconds(20), Span::seconds(kept_steps * 20));
        })
    });
    (0..8).for_each(|cycle| store.write(polls(cycle, bytes)));
    store
}

fn polls(cycle: u32, bytes: usize) -> Vec<Poll> {
    // Text that PostgreSQL cannot compress.
    let noise = |at| xxhash_rust::xxh3::xxh3_64_with_seed(&cycle.to_le_bytes(), at as u64);
    let text = Vec::from_iter((0..bytes / 8).flat_map(|at| noise(at).to_le_bytes()));
    Vec::from_iter(ids(10).iter().map(|id| reading(id, cycle * 20, &EVERYTHING, &text)))
}

fn slices(store: &mut Store) -> usize {
    store.reader.all_history(ALWAYS).map(Result::unwrap).filter(|it| it.id == "cm-0").count()
}

/// Waits for more failed writes than there are slices.
fn keeps_failing(recorder: &PrometheusRecorder) {
    eventually(|| {
        let text = recorder.handle().render();
        let errors = text.lines().find_map(|it| it.strip_prefix("cablewatch_store_errors_total "));
        errors.unwrap().parse::<u32>().unwrap() > 10
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgresql_drops_one_table_of_a_large_history_and_none_of_a_small_one() {
    BACK_END.set(BackEnd::Postgres);
    for (bytes, lost) in [(150_000, 1), (1000, 0)] {
        let recorder = PrometheusBuilder::new().build_recorder();
        // With so short a `keep`, each table holds one slice.
        let mut store = with_history(&recorder, bytes, 12);
        let (before, connection) = (slices(&mut store), store.connection());
        for sql in [
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'",
            "CREATE TRIGGER fail BEFORE INSERT ON state EXECUTE FUNCTION fail()",
        ] {
            connection.execute(sql, &[]).unwrap();
        }
        store.writer.submit(good("cm-0", 160));
        keeps_failing(&recorder);
        assert_eq!((before, slices(&mut store)), (8, 8 - lost));

        connection.execute("DROP TRIGGER fail ON state", &[]).unwrap();
        assert!(store.writer.flush(LONG));
        assert_eq!(store.device("cm-0").collected_at, Some(at(160)));
    }
}

/// Runs itself in a mount namespace, with its temporary files on a small file system.
#[test]
#[ignore = "needs unshare and user namespaces"]
fn sqlite_keeps_a_small_history_on_a_disk_that_fills_up() {
    const INSIDE: &str = "CABLEWATCH_TEST_SMALL_DISK";
    if env::var_os(INSIDE).is_none() {
        let folder = tempfile::tempdir().unwrap();
        let script = r#"mount -t tmpfs -o size=160m none "$TMPDIR" && exec "$@""#;
        let mut command = Command::new("unshare");
        command.args(["-rm", "sh", "-c", script, "sh"]).arg(env::current_exe().unwrap());
        command.args(["--ignored", "sqlite_keeps_a_small_history"]);
        let output = command.env(INSIDE, "1").env("TMPDIR", folder.path()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(text.contains("ok. 1 passed"), "{text}");
        return;
    }
    let recorder = PrometheusBuilder::new().build_recorder();
    let mut store = with_history(&recorder, 1000, 32);
    let mut ballast = File::create(file(&store.settings).with_extension("ballast")).unwrap();
    io::copy(&mut io::Read::take(io::repeat(1), 100 << 20), &mut ballast).unwrap();
    (8..20).for_each(|cycle| store.write(polls(cycle, 1000)));
    assert_eq!(slices(&mut store), 8, "while the disk is nearly full");

    io::copy(&mut io::repeat(1), &mut ballast).unwrap_err();
    polls(20, 150_000).into_iter().for_each(|poll| store.writer.submit(poll));
    keeps_failing(&recorder);
    ballast.set_len(0).unwrap();
    assert!(store.writer.flush(LONG));
    assert_eq!(slices(&mut store), 8, "after it was full");
}

#[test]
fn the_newest_slice_outlives_a_max_size_that_current_data_cannot_meet() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let mut store = metrics::with_local_recorder(&recorder, || {
        Store::with(&ids(10), |it| {
            it.history.step = Span::seconds(20);
            it.max_size = Some(cablewatch_service::support::units::Size::mebibytes(2));
        })
    });
    (0..3).for_each(|cycle| store.write(polls(cycle, 1000)));
    polls(3, 150_000).into_iter().for_each(|poll| store.writer.submit(poll));
    keeps_failing(&recorder);
    assert_eq!(slices(&mut store), 1);
}
