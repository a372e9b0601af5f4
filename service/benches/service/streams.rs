//! What `/stream` costs `show`, while `watch` keeps the fleet fresh.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Shutdown, TcpStream},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::support::{
    daemon::{Daemon, Endpoint},
    mebibytes,
    table::{Table, Targets},
    total,
};

/// Ten values of a simulated modem, in whole columns.
const OIDS: &str = "sysName,sysUpTime,docsIf3CmStatusUsTxPower,docsIf3CmStatusUsT3Timeouts";
const MANY: usize = 20;
/// From this ifIndex on, a simulated modem has 31 downstream channels in a row.
const FIRST_ROW: usize = 48;

struct Load {
    share_of_core: f64,
    /// Lines of the stream that got fewest, over the polls that were stored.
    delivered: f64,
    skips: u64,
    resident: u64,
}

/// `admin` is the watcher's. Each load is measured for `interval`, in which every modem is polled.
pub fn run(show: &Daemon, api: Endpoint, admin: Endpoint, interval: Duration) -> Result<()> {
    let mut table = Table::new([
        "Streams of ten values",
        "share of a core",
        "lines to polls",
        "skips",
        "resident",
    ]);
    let same = |streams| vec![OIDS.to_owned(); streams];
    // Streams share the formatting of whole columns, but not that of single rows.
    let ten_rows = |stream: usize| {
        let row = |it: usize| format!("docsIfSigQSignalNoise.{}", FIRST_ROW + stream + it);
        Vec::from_iter((0..10).map(row)).join(",")
    };
    let one = measure(show, api, admin, interval, &same(1))?;
    let many = measure(show, api, admin, interval, &same(MANY))?;
    let unlike = measure(show, api, admin, interval, &Vec::from_iter((0..MANY).map(ten_rows)))?;
    for (streams, load) in [("1", &one), ("20", &many), ("20, each of other rows", &unlike)] {
        table.add([
            streams.to_string(),
            format!("{:.1}%", 100.0 * load.share_of_core),
            format!("{:.2}", load.delivered),
            load.skips.to_string(),
            format!("{:.0} MiB", mebibytes(load.resident)),
        ]);
    }
    let mut targets = Targets::new();
    targets.at_most("one stream, of a core", 25.0, Some(100.0 * one.share_of_core), "%");
    for (what, load) in [("twenty streams", &many), ("twenty of other rows", &unlike)] {
        let ratio = load.share_of_core / one.share_of_core;
        targets.at_most(&format!("{what}, to one"), 5.0, Some(ratio), "x");
    }
    targets.at_most("skips", 0.0, Some((one.skips + many.skips + unlike.skips) as f64), "");
    println!("{table}\n{targets}");
    Ok(())
}

fn measure(
    show: &Daemon,
    api: Endpoint,
    admin: Endpoint,
    interval: Duration,
    streams: &[String],
) -> Result<Load> {
    let sockets =
        streams.iter().map(|_| TcpStream::connect(api.0)).collect::<Result<Vec<_>, _>>()?;
    let (lines, skips) =
        (Vec::from_iter(sockets.iter().map(|_| AtomicU64::new(0))), AtomicU64::new(0));
    let sample = || -> Result<_> {
        let polls = total(&admin.text("/metrics")?, "cablewatch_store_written_polls_total")?;
        Ok((
            Instant::now(),
            show.cpu()?,
            polls,
            Vec::from_iter(lines.iter().map(|it| it.load(Relaxed))),
        ))
    };
    let (first, last) = thread::scope(|scope| {
        let readers = sockets
            .iter()
            .zip(streams)
            .zip(&lines)
            .map(|((socket, oids), lines)| scope.spawn(|| read(socket, oids, lines, &skips)));
        let readers = Vec::from_iter(readers);
        sleep(interval / 4);
        let samples = sample().and_then(|first| {
            sleep(interval);
            Ok((first, sample()?))
        });
        sockets.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        readers.into_iter().try_for_each(|it| it.join().expect("it does not panic")).and(samples)
    })?;
    let fewest = last.3.iter().zip(first.3).map(|(last, first)| last - first).min().unwrap_or(0);
    ensure!(fewest > 0, "a stream gave no poll");
    Ok(Load {
        share_of_core: (last.1 - first.1).div_duration_f64(last.0 - first.0),
        delivered: fewest as f64 / (last.2 - first.2),
        skips: skips.into_inner(),
        resident: show.memory("VmRSS")?,
    })
}

/// Counts a stream's lines until its socket is shut down. Only the first is parsed, since the
/// readers share the machine with the service.
fn read(mut socket: &TcpStream, oids: &str, lines: &AtomicU64, skips: &AtomicU64) -> Result<()> {
    write!(socket, "GET /stream?oids={oids} HTTP/1.0\r\n\r\n")?;
    let (mut reader, mut line) = (BufReader::with_capacity(1 << 18, socket), Vec::new());
    while reader.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
        if line.starts_with(br#"{"id":"#) {
            if lines.fetch_add(1, Relaxed) == 0 {
                let poll: Value = serde_json::from_slice(&line)?;
                ensure!(
                    poll["values"].as_array().map(Vec::len) == Some(10),
                    "not ten values: {poll}"
                );
            }
            let before_cursor = &line[..line.len() - r#","cursor":""}"#.len() - 41];
            if before_cursor.ends_with(br#""skipped":true"#) {
                skips.fetch_add(1, Relaxed);
            }
        }
        line.clear();
    }
    Ok(())
}
