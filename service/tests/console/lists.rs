//! Lists of devices, events and models: what they hold, and how to move through them.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use crate::{
    browser::Browser,
    plant::id,
    program::wait_for,
    site::{Site, ids},
    world::{HOUR, PROFILE},
};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn lists_hold_what_their_links_promise() {
    let mut site = Site::new();
    let browser = site.open("");
    tiles_and_filters_agree_with_the_badges(&browser);
    the_cmts_ranks_only_fresh_modems(&browser);
    models_have_their_share_of_impaired_modems(&browser);
    nothing_found_is_said_plainly(&browser);
    events_are_merged_and_paged_without_loss(&site, &browser);
    site.watch.set_fleet(70, PROFILE, HOUR);
    paging_goes_both_ways_and_back_returns_to_the_row(&browser);
    assert_eq!(browser.complaints(), json!([]));
}

#[track_caller]
fn lists_modems(browser: &Browser, modems: &[u8]) {
    let wanted = BTreeSet::from_iter(ids(modems));
    wait_for(&format!("the modems {modems:?}"), || {
        let listed = BTreeSet::from_iter(browser.texts("main > .card:last-child tbody code"));
        (listed == wanted).then_some(())
    });
}

fn tiles_and_filters_agree_with_the_badges(browser: &Browser) {
    let states: [(_, _, &[u8]); 5] = [
        ("", "Impaired", &[0, 1, 5]),
        ("", "Stale", &[7, 11]),
        ("", "Offline", &[3]),
        ("cmts/north", "Stale", &[7]),
        ("node/north/mill", "Impaired", &[0, 1]),
    ];
    for (page, state, modems) in states {
        browser.go(page);
        let place = browser.texts(".tile > :first-child").iter().position(|it| it == state);
        let tile = format!(".tile:nth-child({})", place.unwrap() + 1);
        browser.lists(&format!("{tile} strong"), &[modems.len().to_string()]);
        browser.click(&tile);
        browser.shows("[aria-label=State] [aria-current]", state);
        lists_modems(browser, modems);
        browser.lists(".badge:first-child", &vec![state; modems.len()]);
    }
    browser.click("[aria-label=State] a[href$=healthy]");
    lists_modems(browser, &[2]);
    browser.lists(".badge", &["Healthy"]);

    browser.go("");
    browser.shows(".tile:nth-child(2)", "9 read within");
    browser.click(".tile:nth-child(2)");
    lists_modems(browser, &[0, 1, 2, 4, 5, 6, 8, 9, 10]);

    // These links were released before there were states, and keep their meaning.
    let released: [(_, &[u8]); 3] =
        [("stale", &[3, 7, 11]), ("PENDING", &[11]), ("OK&node=quay", &[4, 5, 6, 7])];
    for (show, modems) in released {
        browser.go(&format!("devices?show={show}"));
        lists_modems(browser, modems);
    }
}

/// The CMTS hears modem 7 worst of all, but the modem's own values are stale.
fn the_cmts_ranks_only_fresh_modems(browser: &Browser) {
    for by in ["CMTS_LOWEST_SNR", "CMTS_UNCORRECTABLE_RATE"] {
        for (page, modems) in
            [("cmts/north", &[6, 5, 4, 2, 1, 0][..]), ("node/north/quay", &[6, 5, 4])]
        {
            browser.go(&format!("{page}?by={by}"));
            browser.shows("[aria-label='Worst modems'] th.ranked", "at CMTS");
            browser.lists("[aria-label='Worst modems'] code", &ids(modems));
        }
    }
}

fn models_have_their_share_of_impaired_modems(browser: &Browser) {
    browser.click("nav a[href='#/models']");
    let row = ["Example CM-31", r"7.1\xff", "10", "100%", "30.0%3 impaired", "1", "0"];
    browser.lists("tbody tr:first-child td", &row);
    browser.lists("tbody td:first-child", &["Example CM-31", "Unknown"]);
    browser.go("node/north/mill");
    browser.click(".heading a[href^='#/models']");
    browser.shows("h1", "Models on mill");
    browser.lists(".share > span", &["66.7%", "0%"]);
}

fn nothing_found_is_said_plainly(browser: &Browser) {
    let long = "x".repeat(2000);
    for (page, text) in [
        ("devices?cmts=south&state=offline", "No device matches these filters."),
        ("events?trap=warmStart", "No event matches this filter."),
        ("devices?after=nonsense", "The list has no such page."),
        ("events?changesAfter=nonsense", "The list has no such page."),
        ("events?trap=nonsense", "The server cannot look that up."),
        ("events?until=nonsense", "The server cannot look that up."),
        (&format!("device/{long}"), "The server cannot look that up."),
    ] {
        browser.go(page);
        browser.shows("main .empty", text);
    }
}

fn events_are_merged_and_paged_without_loss(site: &Site, browser: &Browser) {
    browser.go("events");
    browser.lists("tbody tr:first-child .prose", &["linkDown"]);
    browser.click("tbody tr:first-child a");
    browser.shows(".heading", "northLast complete walk");

    // Six modems change at the same times, so a page of changes ends among equal times.
    for round in 1..=12 {
        let at = site.now + Duration::from_millis(60 * round);
        for modem in [2, 4, 5, 6, 9, 10] {
            if round % 2 == 1 { site.times_out(modem, at) } else { site.answers(modem, at) }
        }
    }
    (1..=60).for_each(|it| site.trap(&id(9), site.now + Duration::from_millis(15 * it)));
    let (changes, traps) = (12 * 6 + 2 * 6, 61);

    let rows_of = |page: &str| {
        browser.go(page);
        let script = "return [
            [...document.querySelectorAll('tbody tr')].map((it) => Date.parse(it.querySelector('time').dateTime) + it.textContent),
            [...document.querySelectorAll('[aria-label=Pages] a')].find((it) => it.text === 'Next page')?.hash,
        ]";
        let mut rows = Vec::new();
        loop {
            let (page, next): (Vec<String>, Option<String>) =
                serde_json::from_value(browser.run(script, json!([]))).unwrap();
            rows.extend(page);
            let Some(next) = next else { break };
            browser.go(&next[2..]);
        }
        assert!(rows.is_sorted_by(|a, b| a[..13] >= b[..13]), "{rows:#?}");
        assert_eq!(BTreeSet::from_iter(&rows).len(), rows.len(), "{rows:#?}");
        rows.len()
    };
    assert_eq!(rows_of("events"), changes + traps);
    assert_eq!(rows_of("events?kind=changes"), changes);
    assert_eq!(rows_of("events?kind=traps"), traps);
    assert_eq!(rows_of(&format!("events?device={}", id(9))), 12 + 60);
}

fn paging_goes_both_ways_and_back_returns_to_the_row(browser: &Browser) {
    browser.go("devices");
    browser.shows("footer", "1 to 50 of 70");
    let first_page = browser.texts("tbody code");
    browser.click("[aria-label=Pages] a[href*=after]");
    browser.shows("footer", "51 to 70 of 70");
    browser.click("[aria-label=Pages] a[href*=before]");
    browser.shows("footer", "1 to 50 of 70");
    assert_eq!(browser.texts("tbody code"), first_page);

    let row = "tbody tr:nth-child(46) a";
    let scroll = "document.querySelector(arguments[0]).scrollIntoView(); return scrollY";
    let top = browser.run(scroll, json!([row]));
    assert_ne!(top, 0);
    browser.click(row);
    browser.shows("h1", &first_page[45]);
    browser.back();
    browser.shows("tbody a:focus", &first_page[45]);
    assert_eq!(browser.run("return scrollY", json!([])), top);
}
