//! The history of nodes and CMTSes, and reading and zooming a plot.

use serde_json::json;

use crate::{
    browser::{Browser, HOME, RIGHT},
    plant::id,
    program::wait_for,
    site::{DAYS, Site},
};

const PLOT: &str = "[aria-label=History] .plot > svg";
const READOUT: &str = "[aria-label=History] figcaption .note";
const TODAY: &str = "low 29.0, median 31.0, high 33.0 at";
const EARLIER: &str = "low 33.0, median 35.0, high 37.0 at";

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_worsened_node_leads_to_plots_that_can_be_read_and_zoomed() {
    let site = Site::new();
    let browser = site.open("");
    the_worsened_node_shows_its_fall(&browser);
    dragging_and_the_keyboard_zoom(&browser);
    a_tap_reads_a_sample(&browser);
    a_refresh_keeps_a_sample_that_it_thins_out(&browser);
    assert_eq!(browser.complaints(), json!([]));
}

/// Waits until the number of samples in the plots is such, and returns it.
#[track_caller]
fn samples(browser: &Browser, is_wanted: impl Fn(u32) -> bool) -> u32 {
    wait_for("the samples", || {
        let footer = browser.texts("[aria-label=History] footer .note").pop()?;
        footer.split(' ').next()?.parse().ok().filter(|it| is_wanted(*it))
    })
}

fn the_worsened_node_shows_its_fall(browser: &Browser) {
    let card = "[aria-label='Worse than yesterday']";
    browser.lists(&format!("{card} td a"), &["mill", "north"]);
    browser.lists(&format!("{card} .past"), &["−4.0"]);
    browser.lists(&format!("{card} td .note"), &["35.0 to 31.0", "32.0 to 32.0", "25.0 to 25.0"]);
    browser.click(&format!("{card} td a"));
    browser.shows(READOUT, TODAY);
    assert_eq!(samples(browser, |_| true), 7);
    let readouts = browser.texts(READOUT);
    assert!(readouts[1].starts_with("3 at "), "{readouts:?}");
    assert!(readouts[2].starts_with("offline 1, stale 0 at "), "{readouts:?}");

    browser.click("[aria-label=History] option[value=CMTS_LOWEST_SNR]");
    browser.shows("[aria-label=History] h3", "Lowest SNR at CMTS");
    browser.shows(READOUT, "low 31.0, median 32.0, high 33.0 at");

    browser.go("cmts/south");
    browser.shows(card, "No node with a day of history has worsened.");
    browser.go("cmts/north");
    browser.lists(&format!("{card} td a"), &["mill"]);
    browser.shows("[aria-label=History] .charts", "offline 1, stale 1 at ");
}

fn dragging_and_the_keyboard_zoom(browser: &Browser) {
    browser.go("node/north/mill");
    browser.click("[aria-label=History] a[href$='range=400d']");
    let thinned = samples(browser, |it| it > 90);
    assert!(thinned < DAYS);

    // Half of the period now has every sample, which is more than half of those before.
    browser.drag("mouse", PLOT, 0.75, 0.25);
    let half = samples(browser, |it| it != thinned);
    assert!(half.abs_diff(DAYS / 2) <= 3, "{half}");
    browser.reload();
    samples(browser, |it| it == half);

    browser.focus(PLOT);
    browser.press(&format!("{HOME}{RIGHT}"));
    let chosen = browser.shows(READOUT, EARLIER);
    browser.press("+");
    samples(browser, |it| it.abs_diff(half / 4) <= 1);
    assert_eq!(browser.shows(READOUT, ""), chosen);
    browser.press("-");
    samples(browser, |it| it == thinned);

    browser.go(&format!("device/{}", id(0)));
    let all = samples(browser, |_| true);
    browser.drag("mouse", PLOT, 0.3, 0.7);
    samples(browser, |it| it < all);
    browser.shows("[aria-label=History] .outage", "");
    browser.click("[aria-label=History] .actions > a");
    samples(browser, |it| it == all);
}

fn a_tap_reads_a_sample(browser: &Browser) {
    browser.become_a_phone();
    browser.go("node/north/mill");
    browser.shows(READOUT, TODAY);
    browser.drag("touch", PLOT, 0.5, 0.5);
    browser.shows(READOUT, EARLIER);
    let cursor = "return getComputedStyle(document.querySelector('.cursor')).visibility";
    wait_for("the cursor", || (browser.run(cursor, json!([])) == "visible").then_some(()));
    assert_eq!(browser.run("return location.hash", json!([])), "#/node/north/mill");
}

fn a_refresh_keeps_a_sample_that_it_thins_out(browser: &Browser) {
    let chosen = browser.shows(READOUT, EARLIER);
    browser.alter_answers("answer.data.nodes[0].history.splice(2, 3)");
    samples(browser, |it| it == 4);
    assert_eq!(browser.shows(READOUT, ""), chosen);
}
