//! Headless Chromium, driven through W3C WebDriver on loopback.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    process::Command,
    thread,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    process::Process,
    program::{PATIENCE, wait_for},
};

/// WebDriver's codes for these keys.
pub const ENTER: char = '\u{e007}';
pub const HOME: char = '\u{e011}';
pub const RIGHT: char = '\u{e014}';

pub const REFRESH: &str = "document.dispatchEvent(new Event('visibilitychange'))";

const FLAGS: [&str; 10] = [
    "--headless",
    // The sandbox cannot start as root, or in most containers.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    // With a pipe, the browser ends when its driver does.
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub struct Browser {
    port: u16,
    session: String,
    _driver: Process,
    _folder: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let version = Command::new("chromedriver").arg("--version").output();
        version.expect("install Debian's chromium and chromium-driver");
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", folder.path()).env("TMPDIR", folder.path());
        let driver = Process::start(&mut command);
        let port = wait_for("chromedriver", || {
            driver.output().split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"args": FLAGS},
            "goog:loggingPrefs": {"browser": "WARNING"},
        }}});
        let opened = exchange(port, "POST /session", &wanted).unwrap();
        let session = opened["sessionId"].as_str().unwrap_or_else(|| panic!("{opened}")).to_owned();
        let browser = Self { port, session, _driver: driver, _folder: folder };
        browser.visit(url);
        browser
    }

    pub fn visit(&self, url: &str) {
        self.command("url", json!({"url": url})).unwrap();
    }

    pub fn reload(&self) {
        self.command("refresh", json!({})).unwrap();
    }

    pub fn back(&self) {
        self.command("back", json!({})).unwrap();
    }

    /// Opens the console's page with this path and options, and waits until it is drawn.
    #[track_caller]
    pub fn go(&self, page: &str) {
        let script = "const [page, done] = arguments;
            addEventListener('hashchange', () => done(), { once: true });
            if (location.hash === `#/${page}`) done();
            location.hash = `#/${page}`";
        self.command("execute/async", json!({"script": script, "args": [page]})).unwrap();
        self.shows("main[aria-busy=false]", "");
    }

    /// Makes the page refresh now, as it does when its tab becomes visible.
    pub fn refresh(&self) {
        self.run(REFRESH, json!([]));
    }

    /// Has `change`, the body of a function of `answer`, alter each later answer of the server, and
    /// refreshes the page.
    pub fn alter_answers(&self, change: &str) {
        let script = format!(
            "const real = (window.realFetch ??= window.fetch);
            window.fetch = async (...request) => {{
                const response = await real(...request);
                if (!response.ok) return response;
                const answer = await response.json();
                {change};
                return Response.json(answer);
            }};
            {REFRESH}"
        );
        self.run(&script, json!([]));
    }

    /// Puts the focus on the first match, once there is one.
    #[track_caller]
    pub fn focus(&self, selector: &str) {
        self.shows(selector, "");
        self.run("document.querySelector(arguments[0]).focus()", json!([selector]));
    }

    pub fn become_a_phone(&self) {
        let params = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
        let call = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params});
        self.command("goog/cdp/execute", call).unwrap();
    }

    /// Runs the body of a function in the page.
    #[track_caller]
    pub fn run(&self, script: &str, arguments: Value) -> Value {
        self.command("execute/sync", json!({"script": script, "args": arguments})).unwrap()
    }

    /// The text of each element that matches a CSS selector.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script =
            "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent)";
        serde_json::from_value(self.run(script, json!([selector]))).unwrap()
    }

    /// Waits until the first match holds `text`, and gives all of its text.
    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) -> String {
        wait_for(&format!("{text:?} in {selector}"), || {
            self.texts(selector).into_iter().next().filter(|it| it.contains(text))
        })
    }

    /// Waits until the matches have exactly these texts.
    #[track_caller]
    pub fn lists(&self, selector: &str, texts: &[impl AsRef<str>]) {
        let texts = Vec::from_iter(texts.iter().map(AsRef::as_ref));
        wait_for(&format!("{texts:?} in {selector}"), || {
            (self.texts(selector) == texts).then_some(())
        });
    }

    /// Clicks the first match as a mouse would, once there is one that can be clicked.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        wait_for(&format!("a click on {selector}"), || {
            let found =
                self.command("element", json!({"using": "css selector", "value": selector}));
            let id = found.ok()?.as_object()?.values().next()?.as_str()?.to_owned();
            self.command(&format!("element/{id}/click"), json!({})).ok()
        });
    }

    /// Presses a `mouse` or a `touch` on the first match, and lifts it again. `from` and `to` are
    /// fractions of its width. If they are equal, the pointer does not move in between.
    #[track_caller]
    pub fn drag(&self, pointer: &str, selector: &str, from: f64, to: f64) {
        self.shows(selector, "");
        let script = "const element = document.querySelector(arguments[0]);
            element.scrollIntoView({ block: 'center' });
            const { left, top } = element.getBoundingClientRect();
            return [left, element.clientWidth, top + element.clientHeight / 2]";
        let [left, width, y]: [f64; 3] =
            serde_json::from_value(self.run(script, json!([selector]))).unwrap();
        let move_to = |fraction: f64| json!({"type": "pointerMove", "x": (left + width * fraction) as i32, "y": y as i32});
        let mut steps = vec![move_to(from), json!({"type": "pointerDown", "button": 0})];
        steps.extend((from != to).then(|| move_to(to)));
        steps.push(json!({"type": "pointerUp", "button": 0}));
        let parameters = json!({"pointerType": pointer});
        let source =
            json!({"type": "pointer", "id": pointer, "parameters": parameters, "actions": steps});
        self.command("actions", json!({"actions": [source]})).unwrap();
    }

    /// Presses these keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.command("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Uncaught errors, failed requests and breaches of the Content-Security-Policy since the last
    /// call. A test turns pages fast enough to meet the rate limit, which the console waits out.
    pub fn complaints(&self) -> Value {
        let log = self.command("se/log", json!({"type": "browser"})).unwrap();
        let is_limit = |entry: &Value| entry["message"].to_string().contains("status of 429");
        log.as_array().unwrap().iter().filter(|it| !is_limit(it)).cloned().collect()
    }

    fn command(&self, name: &str, body: Value) -> Result<Value, String> {
        let request = format!("POST /session/{}/{name}", self.session);
        let value = exchange(self.port, &request, &body).map_err(|error| error.to_string())?;
        if value["error"].is_string() { Err(value["message"].to_string()) } else { Ok(value) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() {
            let script = json!({"script": "return location + document.body.innerText", "args": []});
            let log = self.command("se/log", json!({"type": "browser"}));
            eprintln!("--- the page\n{:?}\n{log:?}", self.command("execute/sync", script));
        }
        let _ = exchange(self.port, &format!("DELETE /session/{}", self.session), &json!({}));
    }
}

/// One request to the driver, which insists on a local `host` and spells headers its own way.
fn exchange(port: u16, method_and_path: &str, body: &Value) -> io::Result<Value> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let body = body.to_string();
    let head =
        format!("{method_and_path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;

    let (mut stream, mut len) = (BufReader::new(stream), 0);
    for line in stream.by_ref().lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        } else if let Some(value) = line.strip_prefix("content-length:") {
            len = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    Ok(serde_json::from_reader::<_, Value>(stream.take(len))?["value"].take())
}
