//! Several writers on one database.

use std::{sync::mpsc, thread};

use cablewatch_service::{store::*, support::units::Span};
use metrics_exporter_prometheus::PrometheusBuilder;

use crate::{
    back_ends::{BACK_END, BackEnd},
    harness::*,
};

fn on_shards(ids: &[impl AsRef<str>]) -> Store {
    BACK_END.set(BackEnd::Shards);
    Store::with(ids, |it| it.history.step = Span::seconds(20))
}

/// Has a writer hold the partitions of these devices, and waits for it.
fn hold(writer: &Writer, ids: &[&str], token: i64, prunes: bool) {
    let mut tenures = [None; Partition::COUNT];
    for id in ids {
        tenures[Key::of_text(id).partition().index()] =
            Some(Tenure { token: Token(token), prunes });
    }
    writer.set_tenures(tenures);
    assert!(writer.flush(LONG));
}

fn stored(reader: &mut Reader) -> String {
    let mut ids = Vec::from_iter(reader.all_devices().map(|device| device.unwrap().id));
    ids.sort();
    ids.concat()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stale_token_writes_nothing_and_the_rest_of_its_batch_lands() {
    let (recorder, ids) = (PrometheusBuilder::new().build_recorder(), ids(20));
    let mut old = metrics::with_local_recorder(&recorder, || on_shards(&ids));
    old.write(ids.iter().map(|id| good(id, 0)));
    let new = Writer::open(&old.settings).unwrap();
    hold(&new, &["cm-0"], TOKEN.0 + 1, true);
    let lost = Key::of_text("cm-0").partition();
    assert_eq!(ids.iter().filter(|id| Key::of_text(id).partition() == lost).count(), 1);

    // The old writer has not been told, and learns of it only inside its transaction.
    old.write(ids.iter().map(|id| good(id, 20)));
    assert_eq!(old.reader.counts(at(40)).unwrap().fresh, 19);
    assert_eq!(times(&old.device("cm-0").record), "system@0 place@0 ports@0");
    assert_eq!(old.reader.all_history(at(20)..=at(20)).count(), 19);
    assert!(recorder.handle().render().contains("{reason=\"fenced\"} 1\n"));

    new.submit(Poll { token: Token(TOKEN.0 + 1), ..good("cm-0", 40) });
    assert!(new.flush(LONG));
    assert_eq!(old.device("cm-0").collected_at, Some(at(40)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stale_token_neither_deletes_nor_changes_a_device() {
    let mut old = on_shards(&["a", "b", "c", "d"]);
    hold(&Writer::open(&old.settings).unwrap(), &["a", "b"], TOKEN.0 + 1, true);
    old.list(Fleet::new(["b", "d"].map(|id| Member { paused: true, ..member(id) })));
    assert_eq!(stored(&mut old.reader), "abd");
    assert_eq!(["b", "d"].map(|id| old.device(id).paused), [false, true]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn watchers_whose_inventories_differ_keep_each_others_devices() {
    let mut first = on_shards(&["a", "b", "c"]);
    first.write([good("b", 0)]);
    let second = Writer::open(&first.settings).unwrap();
    second.set_fleet(Fleet::of(&["a", "d", "e"])).unwrap();
    assert!(second.flush(LONG) && second.is_ready());
    assert_eq!(stored(&mut first.reader), "abc", "it holds nothing yet");

    hold(&second, &["a", "b", "d"], TOKEN.0 + 1, false);
    assert_eq!(stored(&mut first.reader), "abcd");
    assert_eq!(first.device("b").collected_at, Some(at(0)));
    hold(&second, &["a", "b", "d"], TOKEN.0 + 1, true);
    assert_eq!(stored(&mut first.reader), "acd");

    // A disagreement in which nothing was spared causes no new comparison.
    first.connection().execute("UPDATE device SET paused = true", &[]).unwrap();
    for prunes in [false, true] {
        hold(&second, &["a", "b", "d"], TOKEN.0 + 1, prunes);
    }
    assert!(first.device("a").paused);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_writer_that_freezes_in_a_transaction_does_not_hold_up_the_next() {
    BACK_END.set(BackEnd::Postgres);
    let store = Store::new(&["a"]);
    let mut connection = Connection::open(&store.settings).unwrap();
    let ((locked, has_locked), (thaw, frozen)) = (mpsc::channel(), mpsc::channel::<()>());
    let sleeper = thread::spawn(move || {
        connection.transaction(|connection| {
            connection.execute("SELECT token FROM fence FOR SHARE", &[])?;
            locked.send(()).unwrap();
            frozen.recv().unwrap_err();
            Ok(())
        })
    });
    has_locked.recv().unwrap();
    hold(&store.writer, &["a"], TOKEN.0 + 1, true);
    drop(thaw);
    assert!(matches!(sleeper.join().unwrap(), Err(StoreError::Unreachable(_))));
}
