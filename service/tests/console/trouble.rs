//! What the console shows when data is old, missing or out of reach.

use std::{io::Write, net::UdpSocket};

use cablewatch_service::store;
use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGSTOP};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{
    browser::{Browser, REFRESH},
    postgres::Postgres,
    process::Process,
    program::{Program, WORST, cablewatch, wait_for},
    site::Site,
};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn what_is_missing_or_old_looks_so() {
    let mut program = Program::demo();
    let browser = Browser::open(&format!("{}#/device/{WORST}", program.url));
    browser.shows("h1", WORST);

    // One channel has no power, and the next has exactly 0 dBmV.
    let power = "[aria-label=Downstream] figure:first-child";
    browser.alter_answers(
        "const [first, second] = answer.data.device.downstream ?? [{}, {}];
        [first.power, second.power] = [null, 0]",
    );
    browser.shows(&format!("{power} .channel:not(:has(.cap))"), "no value");
    assert!(browser.texts(&format!("{power} .channel"))[1].contains(": 0.0 dBmV"));
    let cells = browser.texts("[aria-label=Downstream] td:nth-child(6)");
    assert_eq!(cells[..2], ["—", "0.0"]);

    // A failed poll in the middle of the history breaks the line.
    browser.alter_answers(
        "const { history } = answer.data.device;
        const at = (n) => new Date(Date.now() - 10000 * (4 - n)).toISOString();
        history?.splice(0, Infinity, ...['OK', 'OK', 'TIMEOUT', 'OK', 'OK'].map((status, n) =>
            ({ ...history[0], status, at: at(n) })))",
    );
    let path = "return document.querySelector('.trace').getAttribute('d').replace(/[^ML]/g, '')";
    wait_for("a gap", || (browser.run(path, json!([])) == "MLML").then_some(()));

    // The state that a CMTS reports for a modem is only as recent as its last walk.
    browser.alter_answers("Object.assign(answer.data.device.cmtsView ?? {}, { stale: true })");
    wait_for("a stale state", || {
        browser.texts(".facts .stale dt").contains(&"State at CMTS".into()).then_some(())
    });

    // After a long pause, the page is grey until the server answers.
    browser.click("#pause");
    browser.shows("#notices", "Paused. This is the page as of");
    let resume_later = "const then = Date.now();
        Date.now = () => then + 3600000;
        document.querySelector('#pause').click();
        return document.querySelector('main').className";
    assert_eq!(browser.run(resume_later, json!([])), "outdated");
    browser.reload();
    browser.shows("main:not(.outdated)", WORST);

    // A frozen server neither answers nor refuses. The page says so before its request times out.
    program.process.signal(SIGSTOP);
    browser.shows("#notices", "The server has not answered yet");
    let age = || {
        let text = browser.shows("main.outdated .facts [data-form=ago]", " s ago");
        text.trim_end_matches(" s ago").parse::<u32>().unwrap()
    };
    let when_greyed = age();
    assert!(when_greyed >= 6, "it was grey after {when_greyed} s, which is within max_age");
    wait_for("the age to go on", || (age() > when_greyed).then_some(()));
    program.process.signal(SIGCONT);
    browser.shows("main:not(.outdated)", WORST);

    program.process.stop(SIGINT);
    browser.shows("#notices", "The server cannot be reached");
    browser.shows("main.outdated", WORST);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_shown() {
    let site = Site::new();
    let browser = site.open("query?query=%7B__typename%7D");
    let limit_next_request = |seconds: u32, then: &str| {
        let script = "const real = window.fetch;
            window.fetch = async () => {
                window.fetch = real;
                const refusal = { status: 429, headers: { 'retry-after': arguments[0] } };
                return Response.json({ errors: [{ message: 'this consumer is over the limit' }] }, refusal);
            };";
        browser.run(&format!("{script}{then}"), json!([seconds]));
    };
    browser.shows(".outcome", "OK in");
    for (seconds, outcome) in [(60, "Status 429"), (1, "OK in")] {
        limit_next_request(seconds, "");
        browser.click("button.primary");
        browser.shows(".outcome", outcome);
    }

    browser.click("a.brand");
    browser.shows("h1", "Fleet");
    limit_next_request(60, REFRESH);
    browser.shows("#notices", "The console is over its rate limit");
    browser.shows("main.outdated", "quay");
}

#[test]
#[ignore = "needs chromium, chromedriver and PostgreSQL"]
fn a_shard_that_is_down_is_named_as_the_reason_for_what_is_missing() {
    const DEVICES: usize = 20;
    let (steady, failing) = (Postgres::start(), Postgres::start());
    let db = steady.url();
    let shards = [steady.create_database().into(), failing.url().into()];
    store::init(&db.clone().into(), &shards).unwrap();

    let silent: Vec<_> = (0..DEVICES).map(|_| UdpSocket::bind("127.0.0.1:0").unwrap()).collect();
    let mut inventory = NamedTempFile::new().unwrap();
    writeln!(inventory, "id,address").unwrap();
    for (number, socket) in silent.iter().enumerate() {
        writeln!(inventory, "cm-{number},{}", socket.local_addr().unwrap()).unwrap();
    }
    let mut watch = cablewatch(&["watch", "--db", &db, "--profile", "docsis-modem", "--inventory"]);
    let _watch = Process::start(watch.arg(inventory.path()));
    let program = Program::show(&db, None);

    let browser = Browser::open(&format!("{}#/devices", program.url));
    let listed = || browser.texts("tbody code");
    let all = wait_for("the whole fleet", || Some(listed()).filter(|it| it.len() == DEVICES));
    assert_eq!(browser.texts("#notices > *"), [""; 0]);

    failing.crash();
    browser.reload();
    browser.shows("#notices", "A shard is down, so this page leaves out the devices of 128 of");
    let left = listed();
    assert!((1..DEVICES).contains(&left.len()), "{left:?}");
    browser.click("a.brand");
    assert_eq!(browser.shows(".tile strong", ""), left.len().to_string());
    browser.shows("#notices", "A shard is down");

    // An unavailable device is not reported as unknown, and its page recovers by itself.
    let lost = all.iter().find(|id| !left.contains(id)).unwrap();
    browser.visit(&format!("{}#/device/{lost}", program.url));
    browser.shows("main", "shard that holds this device is down");
    failing.resume();
    browser.shows("h1", lost);
}
