//! What benchmarks of the `cablewatch` binary share. Their `main` must call
//! [`process::launch_if_asked`] first.

pub mod daemon;
#[cfg(target_os = "linux")]
pub mod floor;
pub mod process;
pub mod simulator;
pub mod table;

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};

pub const CABLEWATCH: &str = env!("CARGO_BIN_EXE_cablewatch");

/// The datagrams that full receive buffers have cost the whole machine, where the system says.
pub fn receive_buffer_errors() -> Option<u64> {
    let counters = fs::read_to_string("/proc/net/snmp").ok()?;
    let mut udp = counters.lines().filter(|line| line.starts_with("Udp:")).map(|it| it.split(' '));
    let (_, count) = udp.next()?.zip(udp.next()?).find(|&(name, _)| name == "RcvbufErrors")?;
    count.parse().ok()
}

/// The number that follows `label` in a summary, such as 1200 in `kernel drops 1,200`.
pub fn number_after(label: &str, text: &str) -> Option<u64> {
    text.split_once(label)?.1.split_whitespace().next()?.replace(',', "").parse().ok()
}

/// The value of one series in Prometheus text.
pub fn total(metrics: &str, series: &str) -> Result<f64> {
    let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    Ok(value.with_context(|| format!("no metric {series}"))?.parse()?)
}

/// Fails unless a scrape holds every value of the `docsis-modem` profile.
pub fn ensure_whole(scrape: &str) -> Result<()> {
    let values =
        scrape.lines().filter(|line| line.starts_with("docsIf") || line.starts_with("sys")).count();
    ensure!(values == 175, "{values} values instead of 175:\n{scrape}");
    Ok(())
}

pub fn micros_each(total: Duration, count: u32) -> f64 {
    total.as_secs_f64() * 1e6 / f64::from(count)
}

pub fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
