//! The keyboard focus survives changes to a page.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    browser::{ENTER, HOME, RIGHT},
    plant::id,
    program::wait_for,
    site::Site,
    world::{HOUR, PROFILE},
};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_focus_stays_with_its_link_its_row_and_its_sample() {
    const DEVICES: usize = 110;
    let mut site = Site::new();
    let browser = site.open("");

    // The focus follows a row that a refresh moves, and not the same link in another card.
    let by_name = "const nodes = (answer.data.nodes = answer.data.nodes.filter((it) => it.group === 'north'));
        nodes.sort((a, b) => a.name.localeCompare(b.name));";
    browser.alter_answers(by_name);
    let names = "[aria-label='Nodes by trouble'] td:first-child a";
    browser.lists(names, &["mill", "quay"]);
    browser.focus(names);
    browser.shows("[aria-label='Worse than yesterday'] td:first-child a", "mill");
    browser.alter_answers(&format!("{by_name} nodes.reverse()"));
    browser.lists(names, &["quay", "mill"]);
    browser.shows("[aria-label='Nodes by trouble'] tr:last-child a:focus", "mill");

    // A plot's cursor stays on its sample when there are new ones.
    browser.visit(&format!("{}#/device/{}", site.program.url, id(0)));
    browser.reload();
    browser.shows("h1", &id(0));
    let with_samples = |count: usize| {
        browser.alter_answers(&format!(
            "const {{ history }} = answer.data.device;
            const start = (window.start ??= Date.now() - 60000);
            history?.splice(0, Infinity, ...Array.from({{ length: {count} }}, (_, n) => ({{
                status: 'OK', at: new Date(start + 1000 * n).toISOString(),
                levels: {{ lowestPower: n, highestPower: n }},
            }})))"
        ));
        let span = format!("over time, from 0.0 dBmV to {}.0 dBmV", count - 1);
        browser.shows(&format!("[aria-label$='{span}']"), "");
    };
    let reading = || browser.shows("[aria-label=History] figcaption .note", "")[..3].to_owned();
    with_samples(4);
    browser.focus("[aria-label=History] .plot > svg");
    assert_eq!(reading(), "3.0");
    browser.press(&format!("{HOME}{RIGHT}"));
    assert_eq!(reading(), "1.0");
    with_samples(5);
    assert_eq!(reading(), "1.0");
    browser.press(&RIGHT.to_string());
    assert_eq!(reading(), "2.0");
    browser.press("/");
    assert_eq!(reading(), "4.0");

    // Enter alone goes through the three pages of the inventory.
    site.watch.set_fleet(DEVICES, PROFILE, HOUR);
    browser.go("devices");
    browser.reload();
    browser.focus("[aria-label=Pages] a");
    let mut seen = BTreeSet::from_iter(browser.texts("tbody code"));
    for _ in 0..2 {
        browser.shows("a:focus", "Next page");
        browser.press(&ENTER.to_string());
        let page = wait_for("another page", || {
            Some(browser.texts("tbody code")).filter(|ids| !seen.contains(&ids[0]))
        });
        seen.extend(page);
    }
    assert_eq!(seen.len(), DEVICES);
    assert_eq!(browser.texts("[aria-label=Pages] a"), ["First page", "Previous page"]);
    assert_eq!(browser.complaints(), json!([]));
}
