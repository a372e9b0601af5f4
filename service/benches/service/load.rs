//! Puts a server under wrk's load, and measures what each answer costs it.

use std::{fs, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};

use crate::{
    Options,
    support::{
        daemon::{Daemon, Endpoint},
        mebibytes, number_after,
        process::{self, Core},
    },
};

pub const HEADINGS: [&str; 6] =
    ["One core", "answers a second", "CPU an answer", "99% within", "resident", "target"];

/// Counts the answers that hold `wanted`.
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

pub struct Load<'a> {
    pub label: &'a str,
    /// Lua that gives the next request.
    pub request: String,
    pub wanted: &'a str,
    pub connections: u32,
}

pub struct Measured {
    label: String,
    /// Answers a second.
    pub rate: f64,
    /// The server's CPU time for one answer.
    pub cpu: Duration,
    p99: Duration,
    resident: u64,
}

/// Lua that requests `path` followed by one of `targets`, chosen at random.
pub fn random_get(path: &str, targets: &[&str]) -> String {
    let target = format!("({{\"{}\"}})[math.random({})]", targets.join("\",\""), targets.len());
    format!(r#"wrk.format("GET", "{path}" .. {target})"#)
}

impl Load<'_> {
    pub fn measure(
        &self,
        options: &Options,
        folder: &Path,
        server: &Daemon,
        at: Endpoint,
    ) -> Result<Measured> {
        let (script, Self { label, request, wanted, connections }) =
            (folder.join("load.lua"), self);
        fs::write(
            &script,
            format!("local wanted = {wanted:?}\nfunction request() return {request} end{SCRIPT}"),
        )?;
        let cpu_before = server.cpu()?;
        let mut wrk = process::pinned("wrk", Core::Simulator)?;
        wrk.args([
            "--threads=1",
            &format!("--connections={connections}"),
            &format!("--duration={}s", options.api.0.as_secs().max(1)),
        ]);
        let output = wrk
            .arg("--script")
            .arg(script)
            .arg(format!("http://{}", at.0))
            .stderr(Stdio::inherit())
            .output()?;
        let (cpu, output) = (server.cpu()? - cpu_before, String::from_utf8(output.stdout)?);
        let figure =
            |name| number_after(name, &output).with_context(|| format!("wrk said: {output}"));
        let answers = figure("answers")?;
        ensure!(answers > 0 && figure("whole")? == answers, "{label} gave wrong answers: {output}");
        Ok(Measured {
            label: (*label).into(),
            rate: answers as f64 * 1e6 / figure("micros")? as f64,
            cpu: cpu.div_f64(answers as f64),
            p99: Duration::from_micros(figure("p99")?),
            resident: server.memory("VmHWM")?,
        })
    }
}

impl Measured {
    /// A row under [`HEADINGS`]. `target` is a description, and whether it was met.
    pub fn row(&self, target: Option<(String, bool)>) -> [String; 6] {
        [
            self.label.clone(),
            format!("{:.0}", self.rate),
            format!("{} µs", self.cpu.as_micros()),
            format!("{:.1} ms", self.p99.as_secs_f64() * 1000.0),
            format!("{:.0} MiB", mebibytes(self.resident)),
            target.map_or("-".into(), |(target, is_met)| {
                format!("{target}: {}", if is_met { "met" } else { "MISSED" })
            }),
        ]
    }
}
