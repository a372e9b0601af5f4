//! `show` and snmp_exporter, each on one core, under wrk on another.

use std::{
    ffi::OsStr,
    fmt::Write,
    fs,
    path::Path,
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result, ensure};
use cablewatch_service::profile::{Access, Profile};
use serde_json::json;

use crate::{
    Options,
    support::{
        CABLEWATCH,
        daemon::{Daemon, Endpoint},
        ensure_whole, mebibytes, number_after,
        process::{self, Core},
        simulator::Simulator,
        table::Table,
    },
};

const EXPORTER: &str = "prometheus-snmp-exporter";
const TARGET_RATE: f64 = 5000.0;
const TEN_VALUES: &str =
    r#"["sysName", "sysUpTime", "docsIf3CmStatusUsTxPower", "docsIf3CmStatusUsT3Timeouts"]"#;
/// The last object of the workload, so an answer that holds it is whole.
const LAST_SERIES: &str = "docsIf3CmStatusUsT4Timeouts{";

/// Asks for random devices, and counts the answers that hold `wanted`.
const SCRIPT: &str = r#"
local threads = {}
good = 0
function setup(thread) table.insert(threads, thread) end
function response(status, headers, body)
  if status == 200 and body:find(wanted, 1, true) then good = good + 1 end
end
function done(summary, latency)
  print(string.format("answers %d whole %d micros %d p99 %d",
    summary.requests, threads[1]:get("good"), summary.duration, latency:percentile(99)))
end
"#;

struct Load<'a> {
    label: &'a str,
    /// Lua that gives the next request.
    request: String,
    wanted: &'a str,
}

pub fn run(options: &Options, simulator: &Simulator, db: &OsStr, folder: &Path) -> Result<()> {
    let mut table = Table::new([
        "One core",
        "answers a second",
        "CPU an answer",
        "99% within",
        "resident",
        "target",
    ]);
    let (api, admin) = (Endpoint::unused()?, Endpoint::unused()?);
    let mut command = process::pinned(CABLEWATCH, Core::Contender)?;
    command.args(["show", "--rate-limit=off", "--profiling", "--db"]).arg(db);
    command.args([format!("--listen={}", api.0), format!("--admin-listen={}", admin.0)]);
    let show = Daemon::start(&mut command, admin, "/readyz")?;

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
    };
    let request = format!(r#"wrk.format("GET", "/snmp?target=" .. {id})"#);
    let scrape = Load { label: "cablewatch show: /snmp, 175 values", request, wanted: LAST_SERIES };
    for (load, name) in [(graphql, "graphql.pb.gz"), (scrape, "snmp.pb.gz")] {
        table.add(measure(options, folder, &show, api, &load, Some(TARGET_RATE))?);
        if let Some(profiles) = &options.save_profiles {
            thread::scope(|scope| {
                let saving =
                    scope.spawn(|| admin.save_profile(options.api.0, &profiles.join(name)));
                measure(options, folder, &show, api, &load, None)
                    .and(saving.join().expect("it does not panic"))
            })?;
        }
    }
    show.stop()?;

    let inventory = fs::read_to_string(simulator.inventory())?;
    let targets: Vec<_> =
        inventory.lines().skip(1).take(1000).filter_map(|row| row.split(',').nth(1)).collect();
    let (exporter, endpoint) = start_exporter(folder)?;
    ensure_whole(&endpoint.text(&format!("/snmp?module=modem&target={}", targets[0]))?)?;
    let target = format!("({{\"{}\"}})[math.random({})]", targets.join("\",\""), targets.len());
    let request = format!(r#"wrk.format("GET", "/snmp?module=modem&target=" .. {target})"#);
    let load = Load { label: "snmp_exporter: /snmp, 175 values", request, wanted: LAST_SERIES };
    table.add(measure(options, folder, &exporter, endpoint, &load, None)?);
    println!("{table}");
    Ok(())
}

fn measure(
    options: &Options,
    folder: &Path,
    server: &Daemon,
    at: Endpoint,
    load: &Load<'_>,
    target: Option<f64>,
) -> Result<[String; 6]> {
    let (script, Load { label, request, wanted }) = (folder.join("load.lua"), load);
    fs::write(
        &script,
        format!("local wanted = {wanted:?}\nfunction request() return {request} end{SCRIPT}"),
    )?;
    let cpu_before = server.cpu()?;
    let mut wrk = process::pinned("wrk", Core::Simulator)?;
    wrk.args([
        "--threads=1",
        "--connections=32",
        &format!("--duration={}s", options.api.0.as_secs().max(1)),
    ]);
    let output = wrk
        .arg("--script")
        .arg(script)
        .arg(format!("http://{}", at.0))
        .stderr(Stdio::inherit())
        .output()?;
    let (cpu, output) = (server.cpu()? - cpu_before, String::from_utf8(output.stdout)?);
    let figure = |name| {
        number_after(name, &output)
            .map(|it| it as f64)
            .with_context(|| format!("wrk said: {output}"))
    };
    let answers = figure("answers")?;
    ensure!(answers > 0.0 && figure("whole")? == answers, "{label} gave wrong answers: {output}");
    let rate = answers * 1e6 / figure("micros")?;
    Ok([
        (*label).into(),
        format!("{rate:.0}"),
        format!("{:.0} µs", cpu.as_secs_f64() * 1e6 / answers),
        format!("{:.1} ms", figure("p99")? / 1000.0),
        format!("{:.0} MiB", mebibytes(server.memory("VmHWM")?)),
        target.map_or("-".into(), |target| {
            format!("{target}: {}", if rate >= target { "met" } else { "MISSED" })
        }),
    ])
}

/// Starts the exporter with a module for the same workload.
fn start_exporter(folder: &Path) -> Result<(Daemon, Endpoint)> {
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
    let module = json!({ "modem": { "get": gets, "walk": walks, "metrics": metrics } });
    let version = Command::new(EXPORTER)
        .arg("--version")
        .output()
        .with_context(|| format!("cannot run {EXPORTER}"))?;
    let mut said = String::from_utf8(version.stdout)?;
    write!(said, "{}", String::from_utf8(version.stderr)?)?;
    let minor: u32 = said.split('.').nth(1).context("no version")?.parse()?;
    // Version 0.23 moved the credentials out of the modules. JSON is YAML too.
    let auths = json!({ "public_v2": { "community": "public", "version": 2 } });
    let config = if minor < 23 { module } else { json!({ "auths": auths, "modules": module }) };
    let (file, endpoint) = (folder.join("snmp.yml"), Endpoint::unused()?);
    fs::write(&file, config.to_string())?;
    let mut command = process::pinned(EXPORTER, Core::Contender)?;
    command
        .args([
            "--log.level=error",
            &format!("--web.listen-address={}", endpoint.0),
            "--config.file",
        ])
        .arg(file);
    Ok((Daemon::start(&mut command, endpoint, "/metrics")?, endpoint))
}
