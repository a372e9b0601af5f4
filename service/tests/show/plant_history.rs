//! The samples of groups and nodes, and the nodes that have worsened.

use cablewatch_service::{
    store::{
        Connection,
        plant::{self as samples, Round},
    },
    support::{
        time::Timestamp,
        units::{Size, Span},
    },
};
use serde_json::json;

use crate::{
    client::column,
    plant::{self, id},
    world::{HOUR, World},
};

on_both_back_ends!(
    a_sample_has_the_counts_and_the_spread_of_the_fresh_devices,
    samples_are_spread_over_time_and_expire,
    nodes_are_compared_with_the_same_hour_yesterday,
);

/// Stores the plant as it is now, as the sample of this time.
fn sample(world: &World, at: Timestamp) {
    let mut connection = Connection::open(&world.store).unwrap();
    let taken = samples::take(&connection, Timestamp::now).unwrap();
    Round::at(at, HOUR).store(&mut connection, &taken).unwrap();
}

fn a_sample_has_the_counts_and_the_spread_of_the_fresh_devices(world: World) {
    let (_watch, now) = (plant::polled(&world), Timestamp::now());
    plant::walk_north(&world, now);
    // The second is another watcher's, and is not stored.
    (0..2).for_each(|_| sample(&world, now));
    let history = "history { at devices offline stale unpolled
        snr: spread(measure: LOWEST_SNR) { low median high }
        cmts: spread(measure: CMTS_LOWEST_SNR) { low median high } }";
    let query = format!(
        r#"{{ north: nodes(name: "mill", group: "north") {{ {history} }}
              south: nodes(name: "mill", group: "south") {{ {history} }}
              groups(name: "north") {{ {history} }} }}"#
    );
    let data = world.show().client().query(&query).data();
    let spread =
        |low: f64, median: f64, high: f64| json!({"low": low, "median": median, "high": high});
    let expected = |[devices, offline, stale]: [u8; 3], snr, cmts| {
        json!([{"at": now.to_string(), "devices": devices, "offline": offline, "stale": stale,
                "unpolled": stale, "snr": snr, "cmts": cmts}])
    };
    let of = |place: &str| data[place][0]["history"].clone();
    assert_eq!(
        of("north"),
        expected([4, 1, 0], spread(29.0, 31.0, 33.0), spread(31.0, 32.0, 33.0))
    );
    assert_eq!(of("south"), expected([3, 0, 0], spread(38.8, 38.9, 39.0), json!(null)));
    assert_eq!(
        of("groups"),
        expected([8, 1, 1], spread(29.0, 35.7, 38.6), spread(27.0, 30.0, 33.0))
    );
}

fn samples_are_spread_over_time_and_expire(mut world: World) {
    let (_watch, now) = (plant::polled(&world), Timestamp::now());
    let ages = [0, 1, 2, 3, 50, 100, 399 * 24, 401 * 24];
    ages.into_iter().for_each(|hours| sample(&world, now - hours * HOUR));
    let show = world.show();
    let expect = |arguments: &str, ages: &[u32]| {
        let query = format!(r#"{{ groups(name: "south") {{ history({arguments}) {{ at }} }} }}"#);
        let times = column(&show.client().query(&query).data()["groups"][0]["history"], "at");
        assert_eq!(
            times,
            json!(Vec::from_iter(ages.iter().map(|&it| (now - it * HOUR).to_string())))
        );
    };
    expect(&format!("points: 3, from: \"{}\"", now - 100 * HOUR), &[100, 50, 0]);
    expect(&format!("to: \"{}\"", now - 100 * HOUR), &[401 * 24, 399 * 24, 100]);

    let mut connection = Connection::open(&world.store).unwrap();
    samples::expire(&mut connection, &world.store, now, || ()).unwrap();
    expect("points: 10", &[399 * 24, 100, 50, 3, 2, 1, 0]);
    let round = connection.one("SELECT max(size) FROM plant_round", &[], |row| row.get::<u64>(0));
    (world.store.plant.keep, world.store.plant.max_size) =
        (Span::seconds(1 << 30), Size(2 * round.unwrap()));
    samples::expire(&mut connection, &world.store, now, || ()).unwrap();
    expect("points: 10", &[1, 0]);
}

fn nodes_are_compared_with_the_same_hour_yesterday(world: World) {
    let (watch, now) = (plant::polled(&world), Timestamp::now());
    let show = world.show();
    let worsened = || {
        let query = "{ worsened { group node before { at }
            latest { stale unpolled spread(measure: LOWEST_SNR) { median } } } }";
        show.client().query(query).data()["worsened"].take()
    };
    [20, 24, 27].into_iter().for_each(|hours| sample(&world, now - hours * HOUR));
    assert_eq!(worsened(), json!([]));

    // South's mill gets noisy, and two of quay's four modems stops answering.
    (8..11).for_each(|number| watch.poll(&id(number), now, &plant::values(2, 1040)));
    watch.fail(&id(7), "no route");
    sample(&world, now - HOUR);
    assert_eq!(column(&worsened(), "node"), json!(["mill"]), "one modem is too few");
    watch.poll(&id(5), now - 2 * HOUR, &plant::values(5, 9000));
    watch.fail(&id(5), "no route");
    sample(&world, now);
    let before = json!({"at": (now - 24 * HOUR).to_string()});
    let expected = json!([
        {"group": "north", "node": "quay", "before": before,
         "latest": {"stale": 2, "unpolled": 0, "spread": {"median": 38.5}}},
        {"group": "south", "node": "mill", "before": before,
         "latest": {"stale": 0, "unpolled": 0, "spread": {"median": 33.0}}},
    ]);
    assert_eq!(worsened(), expected);
}
