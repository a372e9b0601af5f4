//! Navigates the pages as an operator would.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    browser::{Browser, ENTER},
    program::{KEY, MARKUP, OFFLINE, Program, WORST, wait_for},
    site::Site,
};

/// Follows the link in a ranking's first row, once that is the link to `name`.
fn follow_first(browser: &Browser, ranking: &str, name: &str) {
    browser.click(&format!("[aria-label='{ranking}'] tr:first-child a[href$='/{name}']"));
    browser.shows("h1", name);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_demo_can_be_explored_on_a_desktop_and_a_phone() {
    let program = Program::demo();
    let browser = Browser::open(&program.url);
    the_fleet_leads_to_the_worst_modem_whose_markup_stays_text(&program, &browser);
    every_page_fits_a_phone(&browser);
    assert_eq!(browser.complaints(), json!([]));
}

fn the_fleet_leads_to_the_worst_modem_whose_markup_stays_text(
    program: &Program,
    browser: &Browser,
) {
    follow_first(browser, "Nodes by trouble", "mill-lane");
    follow_first(browser, "Worst modems", WORST);

    assert_eq!(browser.shows(".description dd", "planted"), MARKUP);
    browser.click("[aria-label='All values'] header a");
    browser.shows("[aria-label='All values'] tbody", MARKUP);
    assert_eq!(browser.texts("#planted"), [""; 0]);
    assert_eq!(browser.run("return document.title", json!([])), format!("{WORST} · cablewatch"));

    // Power and SNR each have a column for every channel, and the noise shows as past the limit.
    let query = format!(r#"{{ device(id: "{WORST}") {{ downstream {{ ifIndex }} }} }}"#);
    let channels = program.api.query(&query).data()["device"]["downstream"].take();
    let columns = browser.texts("[aria-label=Downstream] .channel");
    assert_eq!(columns.len(), 2 * channels.as_array().unwrap().len());
    browser.shows("[aria-label=Downstream] figure:last-child .channel.bad", "dB, too low");
    browser.shows("[aria-label='Upstream at the CMTS'] .plot", "Ch 1");
    browser.shows("[aria-label=History] .trace[d*=L]", "");

    // A view can be shared by its URL.
    browser.shows("[aria-label=Period] [aria-current]", "24h");
    browser.click("option[value^=down-]");
    browser.shows("[aria-label=History] .charts", "Corrected codewords");
    browser.reload();
    browser.shows("[aria-label=History] .charts", "Corrected codewords");

    // A refresh leaves the focus where it was, and an opened table open.
    browser.click("summary");
    let updated = browser.shows("#updated", "Updated");
    wait_for("a refresh", || (browser.shows("#updated", "Updated") != updated).then_some(()));
    browser.shows("details[open] > summary:focus", "channels");

    // The keyboard alone finds a modem by its MAC in another notation.
    browser.press(&format!("/02CA.B100.000D{ENTER}"));
    browser.shows("h1", OFFLINE);
    browser.shows(".remarks", "Offline");

    // A whole address opens its modem, although ten others begin with it.
    for (text, page) in [("127.1.0.2", "02:ca:b1:00:00:01"), ("mill lane", "mill-lane")] {
        browser.press(&format!("/{text}{ENTER}"));
        browser.shows("h1", page);
    }
    // Every MAC has these digits, but across a byte boundary, and every address has this port.
    let query = format!(r#"{{ device(id: "{WORST}") {{ address }} }}"#);
    let address = program.api.query(&query).data()["device"]["address"].take();
    for text in ["ab:10", address.as_str().unwrap().rsplit(':').next().unwrap()] {
        browser.press(&format!("/{text}{ENTER}"));
        browser.shows("h1", text);
        browser.shows("main", "No device, address, node or CMTS matches.");
    }

    browser.go("models");
    browser.shows("tbody", "<b id=planted>Acme</b>");
    assert_eq!(browser.texts("#planted"), [""; 0]);
}

fn every_page_fits_a_phone(browser: &Browser) {
    browser.become_a_phone();
    let modem = format!("device/{WORST}?values=all");
    for (page, text) in [
        ("", "market-square"),
        ("cmts/north", "Last complete walk"),
        ("node/north/mill-lane?by=CMTS_LOWEST_SNR", "Allowed: 27 or more"),
        (&modem, "sysDescr"),
        ("devices?show=OFFLINE", OFFLINE),
        ("search?q=02:ca:b1", "Search for"),
        ("models", "Firmware"),
        ("events?trap=coldStart", "Time"),
        ("events", "Restarted"),
        ("device/02:ca:b1:00:00:01", "Lasted"),
        ("?period=1h", "Outages"),
        ("node/north/mill-lane?range=400d", "samples since"),
        ("query", "OK in"),
        ("query?query=%7B__typename%7D&variables=%5B", "The variables are not a JSON object"),
        ("device/%3Cb%20id=planted%3E%", "No such device"),
        ("node/north/nowhere", "No such node"),
        ("nowhere", "No such page"),
    ] {
        browser.go(page);
        browser.shows("main[aria-busy=false]", text);
        let width = browser.run("return document.documentElement.scrollWidth", json!([]));
        assert_eq!(width, 360, "{page}");
        assert_eq!(browser.texts("#planted, #notices > *"), [""; 0], "{page}");
    }
}

#[test]
#[ignore = "needs chromium, chromedriver and curl"]
fn with_a_key_every_example_runs_and_so_does_its_curl_command() {
    let site = Site::with_keys();
    let browser = site.open("query");
    browser.shows("h1", "needs an API key");
    browser.press(&format!("a-key-that-nobody-has{ENTER}"));
    browser.shows("[role=alert]", "does not know that key");
    browser.press(&format!("{KEY}{ENTER}"));
    browser.shows("h1", "Query");

    let examples = browser.texts("[aria-label=Examples] a");
    assert!(examples.len() >= 5, "{examples:?}");
    // The first is on the screen already, so nothing would tell its new page from the old one.
    for (place, title) in examples.iter().enumerate().rev() {
        browser.click(&format!("[aria-label=Examples] a:nth-child({})", place + 1));
        browser.shows("[aria-label=Examples] [aria-current]", title);
        let answer = browser.shows(".answer", "{");
        assert!(is_an_answer(answer.as_bytes()), "{title}: {answer}");

        // The comment has what a shell or a terminal would act on, were it not quoted.
        let comment = "\n# it's $(exit) `here` \\ \"quoted\" \u{7f}\u{9b}\u{202e}";
        browser.run("document.querySelector('textarea').value += arguments[0]", json!([comment]));
        browser.click("button.copy");
        browser.shows(".actions", "Copied.");
        let command = browser.shows(".command", "curl");
        assert!(!command.contains(KEY));
        assert!(command.chars().all(|it| matches!(it, '\n' | ' '..='~')), "{command:?}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &command]).env("CABLEWATCH_KEY", KEY).env("no_proxy", "*");
        assert!(is_an_answer(&shell.output().unwrap().stdout), "{command}");
    }

    browser.click("#forget");
    browser.shows("h1", "needs an API key");
}

/// Whether this has no errors, and something in each field of its data.
fn is_an_answer(json: &[u8]) -> bool {
    fn is_filled(value: &Value) -> bool {
        match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => fields.values().all(|it| it.is_null() || is_filled(it)),
            other => !other.is_null(),
        }
    }
    let answer: Value = serde_json::from_slice(json).unwrap_or_default();
    let data = answer["data"].as_object();
    answer["errors"].is_null() && data.is_some_and(|data| data.values().all(is_filled))
}
