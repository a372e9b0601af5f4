//! `show` and snmp_exporter, each on one core, under wrk on another.

use std::{ffi::OsStr, fs, path::Path, thread};

use anyhow::{Result, ensure};
use cablewatch_service::profile::{Access, Profile};
use serde_json::{Value, json};

use crate::{
    Options,
    load::{self, HEADINGS, Load},
    servers,
    support::{ensure_whole, simulator::Simulator, table::Table},
};

const CONNECTIONS: u32 = 32;
const TARGET_RATE: f64 = 5000.0;
const TEN_VALUES: &str =
    r#"["sysName", "sysUpTime", "docsIf3CmStatusUsTxPower", "docsIf3CmStatusUsT3Timeouts"]"#;
/// The last object of the workload, so an answer that holds it is whole.
const LAST_SERIES: &str = "docsIf3CmStatusUsT4Timeouts{";

pub fn run(options: &Options, simulator: &Simulator, db: &OsStr, folder: &Path) -> Result<()> {
    let mut table = Table::new(HEADINGS);
    let (show, api, admin) = servers::start_show(db)?;

    let selection = format!("{{ stale values(oids: {TEN_VALUES}) {{ name value number }} }}");
    let sample = api.query(&format!("{{ device(id: \"cm-0\") {selection} }}"))?;
    ensure!(
        sample["device"]["values"].as_array().map(Vec::len) == Some(10),
        "not ten values: {sample}"
    );
    ensure_whole(&api.text("/snmp?target=cm-0")?)?;
    let id = format!("\"cm-\" .. math.random(0, {})", options.devices - 1);
    let query = json!(format!("query($id: ID!) {{ device(id: $id) {selection} }}"));
    let body = format!(r#"[=[{{"query": {query}, "variables": {{"id": "]=] .. {id} .. '"}}}}'"#);
    let graphql = Load {
        label: "cablewatch show: GraphQL, 10 values",
        request: format!(
            r#"wrk.format("POST", "/graphql", {{["Content-Type"] = "application/json"}}, {body})"#
        ),
        wanted: "docsIf3CmStatusUsT3Timeouts",
        connections: CONNECTIONS,
    };
    let request = format!(r#"wrk.format("GET", "/snmp?target=" .. {id})"#);
    let scrape = Load {
        label: "cablewatch show: /snmp, 175 values",
        request,
        wanted: LAST_SERIES,
        connections: CONNECTIONS,
    };
    for (load, name) in [(graphql, "graphql.pb.gz"), (scrape, "snmp.pb.gz")] {
        let measured = load.measure(options, folder, &show, api)?;
        table.add(measured.row(Some((TARGET_RATE.to_string(), measured.rate >= TARGET_RATE))));
        if let Some(profiles) = &options.save_profiles {
            thread::scope(|scope| {
                let saving =
                    scope.spawn(|| admin.save_profile(options.api.0, &profiles.join(name)));
                load.measure(options, folder, &show, api)
                    .and(saving.join().expect("it does not panic"))
            })?;
        }
    }
    show.stop()?;

    let inventory = fs::read_to_string(simulator.inventory())?;
    let targets: Vec<_> =
        inventory.lines().skip(1).take(1000).filter_map(|row| row.split(',').nth(1)).collect();
    let (exporter, endpoint) =
        servers::start_exporter(&servers::write_modules(folder, modules()?)?)?;
    ensure_whole(&endpoint.text(&format!("/snmp?module=modem&target={}", targets[0]))?)?;
    let request = load::random_get("/snmp?module=modem&target=", &targets);
    let load = Load {
        label: "snmp_exporter: /snmp, 175 values",
        request,
        wanted: LAST_SERIES,
        connections: CONNECTIONS,
    };
    table.add(load.measure(options, folder, &exporter, endpoint)?.row(None));
    println!("{table}");
    Ok(())
}

/// The same workload, as a module of snmp_exporter.
fn modules() -> Result<Value> {
    let (mut gets, mut walks, mut metrics) = (Vec::new(), Vec::new(), Vec::new());
    for object in Profile::load("docsis-modem")?.objects() {
        let kind =
            if matches!(&*object.name, "sysDescr" | "sysName") { "DisplayString" } else { "gauge" };
        let mut metric =
            json!({ "name": object.name, "oid": object.oid, "type": kind, "help": object.name });
        match &object.access {
            Access::Get(name) => gets.push(name.clone()),
            _ => {
                walks.push(object.oid.clone());
                metric["indexes"] = json!([{ "labelname": "ifIndex", "type": "gauge" }]);
            }
        }
        metrics.push(metric);
    }
    Ok(json!({ "modem": { "get": gets, "walk": walks, "metrics": metrics } }))
}
