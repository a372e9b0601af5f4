//! The CPU of an `if_mib` scrape of a 48-port switch, in `show` and in snmp_exporter. Both read the
//! same `snmp.yml`, and must give the same series.

use std::{
    fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Options,
    load::{self, HEADINGS, Load},
    servers,
    support::{
        CABLEWATCH,
        daemon::{Daemon, Endpoint},
        process::{self, Core},
        simulator::{Fleet, Simulator},
        table::Table,
        total,
    },
};

/// snmp_exporter must take at least this many times the CPU.
const TARGET_RATIO: f64 = 20.0;
const PORTS: u64 = 48;
/// Few enough that snmp_exporter answers each within wrk's timeout.
const CONNECTIONS: u32 = 4;
const IF_ENTRY: &str = "1.3.6.1.2.1.2.2.1";
const IF_X_ENTRY: &str = "1.3.6.1.2.1.31.1.1.1";

/// Each column's name and syntax, in the order of their numbers.
const IF_TABLE: &str = "Index:index Descr:text Type:type Mtu:small Speed:speed PhysAddress:mac \
    AdminStatus:small OperStatus:small LastChange:ticks InOctets:32 InUcastPkts:32 InNUcastPkts:32 \
    InDiscards:rare InErrors:rare InUnknownProtos:rare OutOctets:32 OutUcastPkts:32 \
    OutNUcastPkts:32 OutDiscards:rare OutErrors:rare OutQLen:speed Specific:oid";
const IF_X_TABLE: &str = "Name:text InMulticastPkts:32 InBroadcastPkts:32 OutMulticastPkts:32 \
    OutBroadcastPkts:32 HCInOctets:64 HCInUcastPkts:64 HCInMulticastPkts:64 HCInBroadcastPkts:64 \
    HCOutOctets:64 HCOutUcastPkts:64 HCOutMulticastPkts:64 HCOutBroadcastPkts:64 \
    LinkUpDownTrapEnable:small HighSpeed:speed PromiscuousMode:small ConnectorPresent:small \
    Alias:text CounterDiscontinuityTime:ticks";

pub fn run(options: &Options, folder: &Path) -> Result<()> {
    let (recording, db) = (folder.join("switch.snmprec"), folder.join("switches.db"));
    fs::write(&recording, switch())?;
    let config = servers::write_modules(folder, json!({ "if_mib": if_mib() }))?;
    let fleet = Fleet { devices: (options.devices / 20).clamp(1, 100), ..Fleet::default() };
    let simulator =
        Simulator::start_with(fleet, &[&format!("--recording={}", recording.display())])?;
    let poll = watch(&simulator, fleet.devices, &config, &db)?;
    let inventory = fs::read_to_string(simulator.inventory())?;
    let cells =
        |at| Vec::from_iter(inventory.lines().skip(1).filter_map(|it| it.split(',').nth(at)));

    let scrape = |label, (server, at): (&Daemon, Endpoint), path: &str, targets: Vec<&str>| {
        let text = at.text(&format!("{path}{}&timestamps=false", targets[0]))?;
        let mut series =
            Vec::from_iter(text.lines().filter(|it| it.starts_with("if")).map(String::from));
        series.sort();
        let request = load::random_get(path, &targets);
        let load = Load { label, request, wanted: "ifType_info{", connections: CONNECTIONS };
        anyhow::Ok((load.measure(options, folder, server, at)?, series))
    };
    let (show, api, _) = servers::start_show(db.as_os_str())?;
    // `watch` has stopped, so that `show` has the core to itself. The values are therefore stale.
    let path = "/snmp?module=if_mib&stale=serve&target=";
    let (ours, our_series) =
        scrape("cablewatch show: if_mib, 48 ports", (&show, api), path, cells(0))?;
    show.stop()?;
    let (exporter, at) = servers::start_exporter(&config)?;
    let path = "/snmp?module=if_mib&target=";
    let (theirs, their_series) =
        scrape("snmp_exporter: if_mib, 48 ports", (&exporter, at), path, cells(1))?;
    ensure!(our_series.len() == 1 + 37 * PORTS as usize, "{} series", our_series.len());
    ensure!(our_series == their_series, "the two servers give different series");

    let (ratio, mut table) = (theirs.cpu.div_duration_f64(ours.cpu), Table::new(HEADINGS));
    let target = format!("1/{TARGET_RATIO} of the exporter's CPU; it is 1/{ratio:.1}");
    table.add(ours.row(Some((target, ratio >= TARGET_RATIO))));
    table.add(theirs.row(None));
    println!("{table}");
    println!(
        "watch takes {} µs to poll and store a switch. With one poll for each scrape, the two \
         together take 1/{:.1} of the exporter's CPU.",
        poll.as_micros(),
        theirs.cpu.div_duration_f64(ours.cpu + poll)
    );
    Ok(())
}

/// Polls each switch about five times, and returns the CPU of a poll after the first.
fn watch(simulator: &Simulator, switches: u32, config: &Path, db: &Path) -> Result<Duration> {
    let (admin, started) = (Endpoint::unused()?, Instant::now());
    let mut command = process::pinned(CABLEWATCH, Core::Contender)?;
    command.args(["watch", "--max-age=2s", "--profile=exporter:if_mib", "--exporter-config"]);
    command.arg(config).arg("--inventory").arg(simulator.inventory()).arg("--db").arg(db);
    let watch =
        Daemon::start(command.arg(format!("--admin-listen={}", admin.0)), admin, "/readyz")?;
    let after_rounds = |rounds: u32| loop {
        let polls = total(&admin.text("/metrics")?, r#"cablewatch_polls_total{status="ok"}"#)?;
        if polls >= f64::from(rounds * switches) {
            return Ok((polls, watch.cpu()?));
        }
        ensure!(started.elapsed() < Duration::from_secs(120), "the switches are not being polled");
        sleep(Duration::from_millis(500));
    };
    let (first, last) = (after_rounds(1)?, after_rounds(5)?);
    watch.stop()?;
    Ok((last.1 - first.1).div_f64(last.0 - first.0))
}

/// Each column's OID, name and syntax.
fn columns() -> impl Iterator<Item = (String, String, &'static str)> {
    [(IF_ENTRY, IF_TABLE), (IF_X_ENTRY, IF_X_TABLE)].into_iter().flat_map(|(entry, table)| {
        let columns = table.split(' ').filter_map(|column| column.split_once(':')).zip(1..);
        columns
            .map(move |((name, syntax), at)| (format!("{entry}.{at}"), format!("if{name}"), syntax))
    })
}

/// A recording of a busy switch.
fn switch() -> String {
    let cells = columns().flat_map(|column| (1..=PORTS).map(move |port| (column.clone(), port)));
    let lines = cells.zip(1u64..).map(|(((oid, name, syntax), port), position)| {
        let scattered = position.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let value = match (syntax, name.as_str()) {
            ("text", "ifName") => format!("4|Gi1/0/{port}"),
            ("text", "ifDescr") => format!("4|GigabitEthernet1/0/{port}"),
            ("text", _) => format!("4|rack 7, server {port}"),
            ("index", _) => format!("2|{port}"),
            ("type", _) => "2|6".into(),
            ("small", _) => "2|1".into(),
            ("speed", _) => "66|1000000000".into(),
            ("mac", _) => format!("4x|00005e0053{port:02x}"),
            ("ticks", _) => format!("67|{}", scattered >> 40),
            ("rare", _) => format!("65|{}", scattered >> 60),
            ("32", _) => format!("65|{}", scattered >> 32),
            ("64", _) => format!("70|{}", scattered >> 20),
            _ => "6|0.0".into(),
        };
        format!("{oid}.{port}|{value}\n")
    });
    format!("1.3.6.1.2.1.2.1.0|2|{PORTS}\n{}", String::from_iter(lines))
}

/// A module with the walks, the metrics and the lookups of snmp_exporter's own `if_mib`.
fn if_mib() -> Value {
    let lookup = |(oid, name, _)| json!({ "labels": ["ifIndex"], "labelname": name, "oid": oid, "type": "DisplayString" });
    let lookups = Vec::from_iter(columns().filter(|it| it.2 == "text").map(lookup));
    let mut metrics = vec![
        json!({ "name": "ifNumber", "oid": "1.3.6.1.2.1.2.1", "type": "gauge", "help": "Ports" }),
    ];
    for (oid, name, syntax) in columns() {
        let kind = match syntax {
            "text" | "oid" => continue,
            "type" => "EnumAsInfo",
            "mac" => "PhysAddress48",
            "32" | "64" | "rare" => "counter",
            _ => "gauge",
        };
        metrics.push(json!({
            "name": name, "oid": oid, "type": kind, "help": format!("{name} of a port - {oid}"),
            "indexes": [{ "labelname": "ifIndex", "type": "gauge" }], "lookups": lookups,
        }));
    }
    json!({ "walk": ["1.3.6.1.2.1.2", "1.3.6.1.2.1.31.1.1"], "metrics": metrics })
}
