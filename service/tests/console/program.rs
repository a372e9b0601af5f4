//! The program under test, with the console that it serves.

use std::process::Command;

use tempfile::TempDir;

pub use crate::wait::{PATIENCE, wait_for};
use crate::{client::Client, process::Process};

pub const KEY: &str = "the-key-of-the-night-shift";

/// The worst modem of the demo's noisy node, and one that is offline from the start.
pub const WORST: &str = "02:ca:b1:00:00:00";
pub const OFFLINE: &str = "02:ca:b1:00:00:0d";

/// Every modem's sysDescr. As markup, any part of it would make an element with the id `planted`.
pub const MARKUP: &str = "</dd><img id=planted src=x onerror=\"document.title='run'\"> &amp; \
    <<VENDOR: <b id=planted>Acme</b>; MODEL: <i id=planted>M1</i> x>>";

pub fn cablewatch(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cablewatch"));
    command.args(words).env_clear();
    command
}

pub struct Program {
    pub process: Process,
    pub api: Client,
    pub url: String,
    _folder: TempDir,
}

impl Program {
    pub fn show(db: &str, key: Option<&'static str>) -> Self {
        Self::show_with(&["--db", db], key)
    }

    pub fn show_with(flags: &[&str], key: Option<&'static str>) -> Self {
        Self::start(&[&["show"], flags].concat(), key, |process| process.api().address.to_string())
    }

    /// The demo, once the worst modem has two samples of history.
    pub fn demo() -> Self {
        let words = ["demo", "--devices", "30", "--max-age", "6s", "--sys-descr", MARKUP];
        let program = Self::start(&words, None, |process| {
            wait_for("the welcome", || {
                let output = process.output();
                Some(output.split_once("Console: http://")?.1.split_once("/\n")?.0.to_owned())
            })
        });
        let query = format!(r#"{{ device(id: "{WORST}") {{ history {{ at }} }} }}"#);
        wait_for("history", || {
            program.api.query(&query).json()["data"]["device"]["history"].get(1).cloned()
        });
        program
    }

    fn start(words: &[&str], key: Option<&'static str>, address: fn(&Process) -> String) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = cablewatch(words);
        command.args(["--listen", "127.0.0.1:0"]);
        command.current_dir(&folder).env("TMPDIR", folder.path());
        command.envs(key.map(|key| ("CABLEWATCH_API_KEYS", format!("console={key}"))));
        let process = Process::start(&mut command);
        let address = address(&process);
        let api = Client { address: address.parse().unwrap(), key };
        Self { process, api, url: format!("http://{address}/"), _folder: folder }
    }
}
