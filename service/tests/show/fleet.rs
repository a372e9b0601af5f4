//! `/fleet`, on the plant that `plant.rs` describes.

use crate::{plant, world::World};

on_both_back_ends!(the_fleet_its_groups_and_its_nodes_have_their_states_and_worst_levels);

/// The value of the series `cablewatch_SERIES`.
fn value(text: &str, series: &str) -> Option<f64> {
    let start = format!("cablewatch_{series} ");
    text.lines().find_map(|line| line.strip_prefix(&start)).map(|it| it.parse().unwrap())
}

fn the_fleet_its_groups_and_its_nodes_have_their_states_and_worst_levels(world: World) {
    let _watch = plant::polled(&world);
    let text = world.show().client().get("/fleet").body;
    for (family, expected) in [
        (r#"fleet_devices{"#, [6.0, 3.0, 2.0, 1.0]),
        (r#"group_devices{group="north","#, [3.0, 3.0, 1.0, 1.0]),
        (r#"group_devices{group="south","#, [3.0, 0.0, 1.0, 0.0]),
        (r#"node_devices{group="north",node="mill","#, [1.0, 2.0, 0.0, 1.0]),
        (r#"node_devices{group="north",node="quay","#, [2.0, 1.0, 1.0, 0.0]),
        (r#"node_devices{group="south",node="mill","#, [3.0, 0.0, 0.0, 0.0]),
    ] {
        let counts = ["healthy", "impaired", "stale", "offline"]
            .map(|state| value(&text, &format!("{family}state=\"{state}\"}}")));
        assert_eq!(counts, expected.map(Some), "{family}");
    }
    assert_eq!(text.matches("cablewatch_node_devices{").count(), 3 * 4);

    // The offline and the stale modem had an SNR of 10 dB, which must not count.
    for (series, expected) in [
        ("fleet_lowest_snr_db", 29.0),
        (r#"group_lowest_snr_db{group="south"}"#, 38.8),
        (r#"node_lowest_snr_db{group="north",node="quay"}"#, 38.4),
        ("fleet_lowest_power_dbmv", -2.3),
        ("fleet_highest_power_dbmv", 12.5),
        (r#"node_highest_power_dbmv{group="north",node="mill"}"#, 3.1),
        ("fleet_highest_transmit_power_dbmv", 44.0),
        ("fleet_lowest_ofdma_power_dbmv", 37.5),
        ("fleet_highest_uncorrectable_rate", 20.0),
        (r#"group_highest_uncorrectable_ratio{group="north"}"#, 0.02),
        ("fleet_unpolled_devices", 2.0),
        ("fleet_missing_partitions", 0.0),
        (concat!("build_info{version=\"", env!("CARGO_PKG_VERSION"), "\"}"), 1.0),
    ] {
        assert_eq!(value(&text, series), Some(expected), "{series}");
    }
}

#[test]
fn devices_without_levels_have_only_counts() {
    let world = World::empty();
    let _watch = plant::listed(&world);
    let text = world.show().client().get("/fleet").body;
    assert_eq!(value(&text, r#"fleet_devices{state="stale"}"#), Some(11.0));
    assert_eq!(value(&text, "fleet_lowest_snr_db"), None);
}
