//! The clients of `show`: an ordinary consumer, and a crowd that is slow in three ways.

use std::{
    io::{ErrorKind, Write},
    net::TcpStream,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};

use crate::{
    Options,
    deployment::{Pids, Role},
    support::{daemon::Endpoint, ensure_whole},
    verdicts::{Check, Verdicts},
};

/// Their answers are more than the 4 MiB that Linux buffers for a connection.
const UNREAD_SCRAPES: usize = 500;

/// Asks about `modems` in turn, and checks each answer.
pub fn consume(
    options: &Options,
    api: Endpoint,
    modems: Range<u32>,
    pids: &Pids,
    verdicts: &Verdicts,
    over: &AtomicBool,
) {
    let pause = Duration::from_secs(1) / (options.devices / 2500).clamp(20, 100);
    for (turn, modem) in modems.cycle().enumerate().take_while(|_| !over.load(Relaxed)) {
        if let show @ Some(_) = pids.get(Role::Show) {
            let outcome = ask(api, turn, &format!("cm-{modem}"));
            // A request that a restart cut off says nothing.
            if pids.get(Role::Show) == show {
                verdicts.note(Check::Answers, outcome);
            }
        }
        sleep(pause);
    }
}

fn ask(api: Endpoint, turn: usize, id: &str) -> Result<()> {
    match turn % 400 {
        1 => {
            let found =
                api.query(&format!(r#"{{ search(text: "{id}") {{ devices {{ id }} }} }}"#))?;
            ensure!(found["search"]["devices"][0].is_object(), "a search for {id} gave {found}");
        }
        201 => drop(api.query("{ worst(by: LOWEST_SNR) { entries { value device { id } } } }")?),
        turn if turn % 2 == 0 => {
            let scrape = api.text(&format!("/snmp?target={id}"))?;
            if !scrape.contains("\ncablewatch_device_stale 1") {
                ensure_whole(&scrape)?;
                ensure!(scrape.contains(&format!("sysName=\"{id}\"")), "{id} has another name");
            }
        }
        turn => {
            let name = r#"values(oids: ["sysName"]) { value }"#;
            let history = if turn % 10 == 3 { format!("history {{ {name} }}") } else { "".into() };
            let answer =
                api.query(&format!(r#"{{ device(id: "{id}") {{ stale {name} {history} }} }}"#))?;
            let device = &answer["device"];
            ensure!(
                device["stale"] == true || device["values"][0]["value"] == id,
                "{id}: {device}"
            );
            let mut points = device["history"].as_array().into_iter().flatten();
            let is_own =
                points.all(|it| it["values"].get(0).is_none_or(|name| name["value"] == id));
            ensure!(is_own, "{id} has the history of another: {device}");
        }
    }
    Ok(())
}

/// A slow client: it sends the start of a request, then a byte now and then, and never reads.
struct SlowClient {
    habit: &'static str,
    opening: String,
    connection: Option<Connection>,
}

struct Connection {
    stream: TcpStream,
    opened: Instant,
    show: u32,
}

/// Keeps a constant crowd connected: each one that `show` drops comes back.
pub fn dawdle(
    options: &Options,
    api: Endpoint,
    pids: &Pids,
    verdicts: &Verdicts,
    over: &AtomicBool,
) {
    let scrape = "GET /snmp?target=witness-0 HTTP/1.1\r\nhost: soak\r\n";
    let post = "POST /graphql HTTP/1.1\r\nhost: soak\r\ncontent-length: 100000\r\n\r\n";
    let (head, unread) = (format!("{scrape}x: "), format!("{scrape}\r\n").repeat(UNREAD_SCRAPES));
    let many = (options.devices as usize / 5000).clamp(1, 50);
    let mut crowd = Vec::new();
    for (habit, opening, count) in [
        ("slow headers", head.clone(), many),
        ("a slow body", post.into(), many),
        ("unread answers", unread + &head, many.div_ceil(12)),
    ] {
        let slow_client = |_| SlowClient { habit, opening: opening.clone(), connection: None };
        crowd.extend((0..count).map(slow_client));
    }
    while !over.load(Relaxed) {
        for slow_client in &mut crowd {
            if let Some(outcome) = slow_client.step(options, api, pids) {
                verdicts.note(Check::SlowClients, outcome);
            }
        }
        sleep(options.client_time() / 40);
    }
}

impl SlowClient {
    /// Has an outcome when a connection has been dropped, or should have been.
    fn step(&mut self, options: &Options, api: Endpoint, pids: &Pids) -> Option<Result<()>> {
        let Some(Connection { stream, opened, show }) = &mut self.connection else {
            let (show, mut stream) = (pids.get(Role::Show)?, TcpStream::connect(api.0).ok()?);
            stream.set_write_timeout(Some(Duration::from_secs(1))).ok()?;
            stream.write_all(self.opening.as_bytes()).ok()?;
            self.connection = Some(Connection { stream, opened: Instant::now(), show });
            return None;
        };
        let is_open = stream.write(b"a").err().is_none_or(|it| it.kind() == ErrorKind::WouldBlock);
        let (age, is_same_show) = (opened.elapsed(), pids.get(Role::Show) == Some(*show));
        if is_open && age < options.patience() {
            return None;
        }
        self.connection = None;
        let outstayed = || anyhow!("a client with {} was kept for {age:.0?}", self.habit);
        is_same_show.then(|| if is_open { Err(outstayed()) } else { Ok(()) })
    }
}
