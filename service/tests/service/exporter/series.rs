//! A scrape has the series that snmp_exporter gives for the same module.

use std::{collections::BTreeMap, env, fs, net::TcpListener, path::PathBuf, process::Command};

use cablewatch::sim::Simulator;
use cablewatch_service::{config::ExporterConfig, profile::Profile};
use serde_json::json;

use super::{Service, data, read, recorded, world};
use crate::{
    client::Client,
    process::Process,
    world::{COMMUNITY, World},
};

const OLDER: [&str; 4] = ["values", "ports", "uplink", "indexes"];

/// A scrape's lines, with each family's samples sorted. snmp_exporter orders them by their labels,
/// and cablewatch by their OIDs.
fn lines(scrape: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(scrape.split('\n').filter(|it| !it.contains("snmp_scrape_")));
    lines.chunk_by_mut(|a, b| !a.starts_with('#') && !b.starts_with('#')).for_each(|it| it.sort());
    lines.retain(|line| !line.is_empty());
    lines
}

fn samples(scrape: &str) -> Vec<&str> {
    scrape.lines().filter(|line| !line.starts_with('#')).collect()
}

#[test]
fn every_type_of_value_and_index_gives_the_recorded_series() {
    let world = world(&OLDER.join("+"));
    let service = Service::start(&world);
    let scrape = |modules: &str| service.scrape(&format!("target=cm-0&timestamps=false{modules}"));
    let scrapes = OLDER.map(|module| scrape(&format!("&module={module}")));
    assert_eq!(lines(&scrapes.concat()), lines(&read(data("older.prom"))));

    let both = scrape("&module=values,uplink");
    assert_eq!(samples(&both).len(), samples(&scrapes[0]).len() + samples(&scrapes[2]).len());
    assert_eq!(scrape("&module=uplink&module=values&module=,uplink&auth=any"), both);
    assert_eq!(samples(&scrape("")).len(), samples(&scrapes.concat()).len());
}

#[test]
fn what_later_exporters_added_works_and_equal_series_are_told_apart() {
    let world = world("newer+twins");
    let service = Service::start(&world);
    assert_eq!(
        samples(&service.scrape("target=cm-0&timestamps=false")),
        [
            "broken{broken=\"a\u{fffd}b\u{fffd}\"} 1",
            "built 1.7091648e+09",
            "clock 1.709207744e+09",
            r#"hinted{hinted="233.138-EF4080-000000"} 1"#,
            "kelvin 307.7",
            "offsetCelsius 44",
            r#"portOctets{slot="10"} 5"#,
            r#"portOctets{slot="10",cablewatch_oid="1.3.6.1.4.1.32473.2.1.8.2"} 1e+06"#,
            r#"portOctets{slot=""} 4"#,
            r#"portOctets{slot="-1"} 999999"#,
            r#"portState{address="192.0.2.1",family="ipv4",mac="00-00-5E-00-53-0A",port="1"} 1"#,
            r#"portState{address="2001:0DB8:0000:0000:0000:0000:0000:00AB",family="2",mac="",port="2"} 2"#,
            &format!(
                r#"portState{{address="0x612E6578616D706C65{}",family="16",mac="00-00-5E-00-53-0B-0C-0D",port="300"}} 9"#,
                "00".repeat(39)
            ),
        ]
    );
}

#[test]
fn the_metrics_have_their_names_in_graphql_export_and_poll() {
    let world = world("newer");
    let service = Service::start(&world);
    service.scrape("target=cm-0");
    let query = r#"{ device(id: "cm-0") {
        rows(oids: ["portState"]) { indexParts { name value } values { name label } } } }"#;
    assert_eq!(
        service.api.query(query).data()["device"]["rows"][1],
        json!({
            "indexParts": [{"name": "port", "value": "2"}],
            "values": [{"name": "portState", "label": "down"}],
        })
    );
    for command in ["poll", "export --output text"] {
        let output = world.run(command, 0).output();
        assert!(output.contains("portState.1 = INTEGER: up(1)\n"), "{output}");
    }
}

#[test]
fn poll_warns_of_an_absent_walk_but_not_of_each_absent_metric() {
    let world = world("ports+uplink");
    let older = read(data("older.yml"));
    // The device has neither the column 2.1.9 nor the subtree 30.
    let older = older.replace("32473.2.1.7", "32473.2.1.9").replace("32473.3", "32473.30");
    world.write("older.yml", &older);
    let log = world.run("poll", 0).log();
    let absent = Vec::from_iter(log.lines().filter_map(|it| Some(it.split_once("had ")?.1)));
    assert_eq!(absent, ["1.3.6.1.4.1.32473.30"]);
}

#[test]
#[ignore = "needs prometheus-snmp-exporter"]
fn debians_exporter_gives_the_same_series_for_the_same_file() {
    let world = world(&OLDER.join("+"));
    let with_auth = format!("  auth: {{ community: {COMMUNITY} }}\n  metrics:");
    world.write("older.yml", &read(data("older.yml")).replace("  metrics:", &with_auth));
    // The device has no community but its modules'.
    let target = world.simulator.device(0).address();
    world.write("fleet.csv", &format!("{target}\n"));
    world.write("community", "wrong");
    let service = Service::start(&world);

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("prometheus-snmp-exporter");
    command.arg(format!("--web.listen-address={address}")).arg("--config.file");
    let exporter = Process::start(command.arg(world.path("older.yml")));
    exporter.logs("Listening on");
    for module in OLDER {
        let query = format!("target={target}&module={module}");
        let theirs = Client { address, key: None }.get(&format!("/snmp?{query}")).body;
        assert!(!samples(&theirs).is_empty());
        assert_eq!(lines(&service.scrape(&format!("{query}&timestamps=false"))), lines(&theirs));
    }
}

/// A folder with snmp_exporter's `snmp.yml`, and its answers as `DEVICE.MODULE.prom`.
fn third_party(name: &str) -> PathBuf {
    let folder = env::var_os("CABLEWATCH_EXPORTER_DATA").expect("CABLEWATCH_EXPORTER_DATA is set");
    PathBuf::from(folder).join(name)
}

#[test]
#[ignore = "needs CABLEWATCH_EXPORTER_DATA"]
fn every_stock_module_loads_and_survives_the_store() {
    let files = [third_party("snmp.yml")];
    let (mut config, text) = (ExporterConfig::read(&files).unwrap(), read(files[0].clone()));
    let modules = text.split_once("\nmodules:\n").unwrap().1.lines();
    let names = modules.filter_map(|it| it.strip_prefix("  ")?.strip_suffix(':'));
    let names = Vec::from_iter(names.filter(|name| !name.starts_with(' ')));
    assert_eq!(names.len(), 53);
    for name in names {
        let profile = config.profile(name).unwrap();
        assert!(Profile::from_toml(&profile.to_toml()).unwrap() == profile, "{name}");
    }
}

#[test]
#[ignore = "needs CABLEWATCH_EXPORTER_DATA and CABLEWATCH_RECORDINGS"]
fn every_stock_module_gives_the_exporters_series_for_real_devices() {
    let mut devices = BTreeMap::<String, Vec<String>>::new();
    for entry in fs::read_dir(third_party("")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some((device, module)) = name.strip_suffix(".prom").and_then(|it| it.split_once('.'))
        {
            devices.entry(device.into()).or_default().push(module.into());
        }
    }
    assert_eq!(devices.values().flatten().count(), 13);

    let (mut inventory, mut simulators) = ("id,address,credentials,profile\n".to_owned(), vec![]);
    for (device, modules) in &devices {
        let folders = [third_party(""), env::var_os("CABLEWATCH_RECORDINGS").unwrap().into()];
        let files = folders.map(|folder| folder.join(format!("{device}.snmprec")));
        let fleet = recorded(files.iter().find(|it| it.exists()).unwrap());
        let simulator = Simulator::start(fleet).unwrap();
        let (address, modules) = (simulator.device(0).address(), modules.join("+"));
        for auth in ["public_v1", "public_v2"] {
            inventory += &format!("{device}.{auth},{address},exporter:{auth},exporter:{modules}\n");
        }
        simulators.push(simulator);
    }
    let world = World::new(1);
    world.write("fleet.csv", &inventory);
    world.configure(&format!("exporter_config = {:?}", third_party("snmp.yml")));
    let service = Service::start(&world);
    for (device, modules) in &devices {
        for module in modules {
            let theirs = read(third_party(&format!("{device}.{module}.prom")));
            let scrape = |auth| {
                service.scrape(&format!("target={device}.{auth}&module={module}&timestamps=false"))
            };
            assert_eq!(lines(&scrape("public_v2")), lines(&theirs), "{device}, {module}");
            // SNMPv1 cannot carry a Counter64.
            let (over_v1, theirs) = (scrape("public_v1"), lines(&theirs));
            assert!(!over_v1.is_empty() && lines(&over_v1).iter().all(|it| theirs.contains(it)));
        }
    }
}
