//! Who keeps dropping, when a modem was down, and why it is not being polled.

use std::sync::Arc;

use cablewatch::snapshot::SnapshotBuilder;
use cablewatch_service::{
    docsis::MIXED_FLEET,
    profile::Profile,
    store::{Key, Member, Poll, Status, Token},
    support::time::Timestamp,
};
use serde_json::json;

use crate::{
    browser::Browser,
    plant::{self, MODEMS, id},
    program::{PATIENCE, wait_for},
    site::{MINUTE, Site, ids},
    world::HOUR,
};

const FLAPPING: &str = "[aria-label='Flapping modems']";
const LASTED: &str = "[aria-label=Outages] td:nth-child(3)";
const SEEN_AS: &str = "[aria-label=Outages] td:nth-child(4)";

#[test]
#[ignore = "needs chromium and chromedriver"]
fn outages_are_ranked_listed_and_plotted() {
    let mut site = Site::new();
    let browser = site.open("");
    flapping_follows_the_place_and_the_period(&browser);
    an_outage_between_two_samples_breaks_the_line(&browser);
    the_changes_of_one_outage_are_one_row(&mut site, &browser);
    offline_since_says_when_that_is_only_a_bound(&mut site, &browser);
    a_stale_modem_says_what_it_waits_for(&mut site, &browser);
    assert_eq!(browser.complaints(), json!([]));
}

fn flapping_follows_the_place_and_the_period(browser: &Browser) {
    let ranks = |modems: &[u8], outages: &[&str]| {
        browser.lists(&format!("{FLAPPING} code"), &ids(modems));
        browser.lists(&format!("{FLAPPING} td.ranked"), outages);
    };
    ranks(&[1, 8, 0], &["3", "2", "1"]);
    browser.click(&format!("{FLAPPING} a[href$='period=1h']"));
    ranks(&[8], &["2"]);
    browser.click(&format!("{FLAPPING} td a"));
    browser.shows("[aria-label=Outages]", "2 outages in the last hour.");

    browser.go("cmts/north");
    ranks(&[1, 0], &["3", "1"]);
    browser.go("node/south/mill");
    ranks(&[8], &["2"]);
    browser.go("node/north/quay");
    browser.shows(FLAPPING, "No modem has dropped in the last 24 hours.");

    browser.go(&format!("device/{}", id(1)));
    browser.lists(LASTED, &["4 min"; 3]);
    browser.shows("[aria-label=Events] tbody", "Stopped answering");
    browser.click("[aria-label=Outages] a[href$='range=6h']");
    browser.shows("[aria-label=Outages]", "No outage was seen in the last 6 hours.");
}

fn an_outage_between_two_samples_breaks_the_line(browser: &Browser) {
    browser.go(&format!("device/{}", id(0)));
    let script = "const plot = document.querySelector('[aria-label=History] .plot');
        const bands = [...plot.querySelectorAll('.outage, .gap')];
        const lines = plot.querySelector('.trace').getAttribute('d').split('M').slice(1);
        return [
            bands.map((it) => [it.classList[0], ...['x', 'width'].map((name) => parseFloat(it.getAttribute(name)))]),
            lines.map((it) => it.split('L').map(parseFloat)),
        ]";
    type Plot = (Vec<(String, f64, f64)>, Vec<Vec<f64>>);
    let (bands, lines): Plot = serde_json::from_value(browser.run(script, json!([]))).unwrap();
    let ([(class, left, width)], [before, after]) = (&bands[..], &lines[..]) else {
        panic!("{bands:?} {lines:?}");
    };
    assert_eq!(class, "outage");
    // Four minutes in the middle of three hours, as percentages.
    assert!((48.0..51.0).contains(left) && (2.1..2.3).contains(width), "{bands:?}");
    assert!(before.iter().all(|it| *it < left + 0.1), "{before:?}");
    assert!(after.iter().all(|it| *it > left + width - 0.1), "{after:?}");
}

/// Stores the inventory again, as discovery does when a modem's state changes.
fn relist(site: &mut Site, place: fn(&mut Member<'_>)) {
    let profile = Profile::load(MIXED_FLEET).unwrap();
    site.watch.set_members((0..MODEMS).map(id).collect(), profile, HOUR, place);
}

fn the_changes_of_one_outage_are_one_row(site: &mut Site, browser: &Browser) {
    site.times_out(2, Timestamp::now());
    relist(site, |member| {
        plant::place(member);
        member.offline |= member.id == id(2);
    });
    browser.go(&format!("device/{}", id(2)));
    browser.lists("[aria-label=Outages] .badge", &["Still down"]);

    relist(site, plant::place);
    site.watch.poll(&id(2), Timestamp::now(), &plant::values(2, 0));
    browser.refresh();
    browser.lists(SEEN_AS, &["Offline at its CMTS, and restarted"]);
    browser.lists("[aria-label=Outages] .badge", &[""; 0]);
    let mut changes = browser.texts("[aria-label=Events] td strong");
    changes.sort();
    let all = ["Answered again", "Came online", "Restarted", "Stopped answering", "Went offline"];
    assert_eq!(changes, all);

    site.watch.poll(&id(4), Timestamp::now(), &plant::values(4, 0));
    browser.go(&format!("device/{}", id(4)));
    browser.lists(LASTED, &["Between two polls"]);

    // A modem that leaves the inventory while it is down, and later returns, has no change for that.
    browser.go(&format!("device/{}", id(8)));
    browser.alter_answers("answer.data.device?.changes.splice(0, 1)");
    browser.lists(LASTED, &["—", "4 min"]);
    browser.shows("[aria-label=Outages] td:nth-child(2)", "Unknown");
    browser.reload();
    browser.lists(LASTED, &["4 min"; 2]);
}

fn offline_since_says_when_that_is_only_a_bound(site: &mut Site, browser: &Browser) {
    browser.go(&format!("device/{}", id(3)));
    browser.shows(".remarks", "Offline since at least 2");
    browser.shows(LASTED, "At least ");

    relist(site, |member| {
        plant::place(member);
        member.offline = false;
    });
    // Two changes of one millisecond would have no order.
    let online_at = Timestamp::now().as_millis();
    wait_for("a later time", || (Timestamp::now().as_millis() > online_at).then_some(()));
    relist(site, plant::place);
    browser.refresh();
    browser.shows(".remarks", "Offline since 2");
    browser.lists("[aria-label=Outages] tr:nth-child(2) td:first-child", &["Unknown"]);
}

fn a_stale_modem_says_what_it_waits_for(site: &mut Site, browser: &Browser) {
    site.watch.writer.submit(Poll {
        key: Key::of_text(&id(7)),
        token: Token(1),
        started: Timestamp::now(),
        status: Status::Timeout,
        error: Some("no reply".into()),
        resume_at: Some(site.now + 2 * HOUR + 10 * MINUTE),
        profile: Arc::new(Profile::load(MIXED_FLEET).unwrap()),
        snapshot: SnapshotBuilder::new().finish(),
    });
    assert!(site.watch.writer.flush(PATIENCE));
    browser.go(&format!("device/{}", id(7)));
    browser.lists(".remarks > :not(:first-child) strong", &["Stale.", "Backed off."]);
    browser.shows(".remarks > :last-child", "Its next poll is due in 2 h");
    browser.shows(".facts", "Next pollin 2 h");

    relist(site, |member| {
        plant::place(member);
        member.paused = true;
    });
    browser.refresh();
    browser.lists(".remarks > :last-child", &["Paused. An operator has paused its polling."]);
}
