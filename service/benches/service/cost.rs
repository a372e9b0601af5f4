//! What a device costs the watcher and PostgreSQL, from the kernel's and the server's own counters.

use std::{fs, process::Command, time::Instant};

use anyhow::{Context, Result, ensure};

use crate::{
    postgres::{Postgres, psql},
    support::{number_after, table::Table},
};

/// Commits are as durable as in production, and the cache holds the fleet.
pub const SERVER_SETTINGS: [&str; 4] =
    ["fsync=on", "full_page_writes=on", "shared_buffers=512MB", "max_wal_size=4GB"];

/// The unit of times in `/proc`, which is fixed in Linux's interface.
const TICKS_A_SECOND: f64 = 100.0;

/// Running totals, and sizes at this moment.
pub struct Totals {
    at: Instant,
    polls: f64,
    watcher: Usage,
    server: Usage,
    /// All that crossed the loopback interface, headers included.
    loopback: f64,
    to_server: f64,
    from_server: f64,
    log: f64,
    database: f64,
}

/// Of a process and its children, past and present.
#[derive(Default)]
struct Usage {
    cpu_seconds: f64,
    /// Shared pages count once.
    memory: f64,
    written: f64,
}

impl Totals {
    pub fn read(watcher: u32, server: &Postgres, polls: f64) -> Result<Self> {
        let filter = format!("dport = :{}", server.port());
        let sockets = Command::new("ss").args(["-tinH", &filter]).output().context("needs ss")?;
        ensure!(sockets.status.success(), "{}", String::from_utf8_lossy(&sockets.stderr));
        let sockets = String::from_utf8(sockets.stdout)?;
        let sum =
            |label| sockets.lines().filter_map(|it| number_after(label, it)).sum::<u64>() as f64;
        let ask = |sql| psql(&server.url(), sql).trim().parse::<f64>();
        Ok(Self {
            at: Instant::now(),
            polls,
            watcher: Usage::of_family(watcher)?,
            server: Usage::of_family(server.pid())?,
            loopback: number_after("lo:", &fs::read_to_string("/proc/net/dev")?)
                .context("no loopback")? as f64,
            to_server: sum("bytes_acked:"),
            from_server: sum("bytes_received:"),
            log: ask("SELECT pg_current_wal_lsn() - '0/0'")?,
            database: ask("SELECT pg_database_size(current_database())")?,
        })
    }

    pub fn table_since(&self, first: &Self, devices: u32) -> Table<3> {
        let growth = |total: fn(&Self) -> f64| total(self) - total(first);
        let (polls, seconds) = (growth(|it| it.polls), (self.at - first.at).as_secs_f64());
        let a_poll = |bytes: f64| format!("{:.0} B", bytes / polls);
        let a_device = |bytes: f64| format!("{:.0} B", bytes / f64::from(devices));
        let cpu = [growth(|it| it.watcher.cpu_seconds), growth(|it| it.server.cpu_seconds)];
        let (sent, read) = (growth(|it| it.to_server), growth(|it| it.from_server));
        let none = || "-".to_owned();

        let mut table = Table::new(["Cost", "watcher", "PostgreSQL"]);
        let mut add = |label: &str, [watcher, server]: [String; 2]| {
            table.add([label.into(), watcher, server])
        };
        add("CPU a poll", cpu.map(|cpu| format!("{:.1} µs", cpu * 1e6 / polls)));
        add("share of one core", cpu.map(|cpu| format!("{:.0}%", 100.0 * cpu / seconds)));
        add("memory a device", [self.watcher.memory, self.server.memory].map(a_device));
        add("SNMP a poll, both ways", [a_poll(growth(|it| it.loopback) - sent - read), none()]);
        add("sent to the other a poll", [sent, read].map(a_poll));
        add(
            "written to disk a poll",
            [growth(|it| it.watcher.written), growth(|it| it.server.written)].map(a_poll),
        );
        add("write-ahead log a poll", [none(), a_poll(growth(|it| it.log))]);
        add("database a device", [none(), a_device(self.database)]);
        table
    }
}

impl Usage {
    fn of_family(parent: u32) -> Result<Self> {
        let mut total = Self::default();
        for entry in fs::read_dir("/proc")? {
            let Ok(pid) = entry?.file_name().to_string_lossy().parse() else { continue };
            // A process that ends meanwhile has no files left.
            if let Some(usage) = Self::of_member(pid, parent) {
                total.cpu_seconds += usage.cpu_seconds;
                total.memory += usage.memory;
                total.written += usage.written;
            }
        }
        ensure!(total.memory > 0.0, "cannot read the counters of process {parent}");
        Ok(total)
    }

    fn of_member(pid: u32, parent: u32) -> Option<Self> {
        let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
        // Of proc_pid_stat(5), field 4 is the parent and 14 to 17 are times; 3 follows the name.
        let stat = read("stat")?;
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u32>().ok();
        (pid == parent || field(4)? == parent).then_some(())?;
        Some(Self {
            cpu_seconds: f64::from((14..=17).map(field).sum::<Option<u32>>()?) / TICKS_A_SECOND,
            memory: 1024.0 * number_after("Pss:", &read("smaps_rollup")?)? as f64,
            written: number_after("write_bytes:", &read("io")?)? as f64,
        })
    }
}
