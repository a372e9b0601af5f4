//! Keys that are wrong, revoked or limited to some groups.

use serde_json::json;

use crate::{
    browser::{Browser, ENTER},
    plant::id,
    program::KEY,
    site::{SOUTH_KEY, Site, ids},
};

const EDIT: &str = "# not run yet";

fn enter(browser: &Browser, key: &str) {
    browser.focus("[name=key]");
    browser.press(&format!("{key}{ENTER}"));
}

#[track_caller]
fn has_edit(browser: &Browser) -> bool {
    browser.shows(".outcome", "OK in");
    browser.run(
        "return document.querySelector('textarea').value.includes(arguments[0])",
        json!([EDIT]),
    ) == true
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_change_of_key_keeps_the_operators_input_and_none_of_the_data() {
    let site = Site::with_keys();
    let browser = site.open("query?example=nodes");
    browser.click("[name=remember]");
    enter(&browser, "a-key-that-nobody-has");
    browser.shows("[role=alert]", "does not know that key");
    assert_eq!(browser.texts("[name=remember]:checked").len(), 1);
    enter(&browser, KEY);
    browser.shows(".answer", "north");
    assert_eq!(browser.run("return Object.values(localStorage)", json!([])), json!([KEY]));

    // An edit belongs to its entry in the browser's history.
    browser.focus("textarea");
    browser.run("document.activeElement.setSelectionRange(1e6, 1e6)", json!([]));
    browser.press(EDIT);
    browser.go("query?example=models");
    assert!(!has_edit(&browser));
    browser.back();
    browser.shows("[aria-label=Examples] [aria-current]", "Nodes in trouble");
    assert!(has_edit(&browser));

    site.revoke_key();
    browser.click("button.primary");
    browser.shows("h1", "needs an API key");
    enter(&browser, SOUTH_KEY);
    assert!(has_edit(&browser));
    assert!(!browser.shows(".answer", "south").contains("north"));

    for page in ["", "cmts/south", "node/south/mill", "devices", "events", "models"] {
        browser.go(page);
        let text = browser.shows("body:has(tbody)", "");
        assert!(!text.contains("north") && !text.contains(&id(1)), "{page}: {text}");
        assert_eq!(browser.texts("#notices > *"), [""; 0], "{page}");
    }
    browser.go(&format!("device/{}", id(0)));
    browser.shows("h1", "No such device");

    // Another tab changes the remembered key, and the next refresh fails.
    browser.go("");
    browser.lists("[aria-label='Flapping modems'] code", &ids(&[8]));
    let script = "localStorage.setItem(localStorage.key(0), 'the-key-of-another-tab');
        window.fetch = () => Promise.reject(new TypeError())";
    browser.run(script, json!([]));
    browser.refresh();
    browser.shows("h1", "This page cannot be shown");
}
