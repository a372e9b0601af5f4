//! Builds and runs an example as its user would.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};

use tempfile::TempDir;

use crate::http::{TIMEOUT, eventually};

pub struct Example {
    pub address: SocketAddr,
    pub process: Child,
    /// Its `TMPDIR`.
    pub temporary: TempDir,
    lines: mpsc::Receiver<String>,
}

impl Example {
    pub fn waste() -> Self {
        Self::start(&mut command("waste"))
    }

    pub fn start(command: &mut Command) -> Self {
        let temporary = TempDir::new().unwrap();
        command.env("TMPDIR", temporary.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        let greeting: String = lines.recv_timeout(TIMEOUT).unwrap();
        let address = greeting.split('/').nth(2).unwrap().parse().unwrap();
        Self { address, process, temporary, lines }
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Gives `waste` a command and returns its answer.
    pub fn ask(&mut self, line: &str) -> String {
        self.type_line(line);
        let is_answer = |line: &String| line.contains(':') || line.starts_with("holding");
        std::iter::repeat_with(|| self.lines.recv_timeout(TIMEOUT).unwrap())
            .find(is_answer)
            .unwrap()
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the example exits", || self.process.try_wait().unwrap())
    }
}

impl Drop for Example {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The example, told to listen on any free port.
pub fn command(name: &str) -> Command {
    static BUILT: LazyLock<Vec<PathBuf>> = LazyLock::new(build);
    let mut command = Command::new(BUILT.iter().find(|path| path.ends_with(name)).unwrap());
    command.arg("0");
    command
}

/// `cargo test --test profiling` builds no examples, and would leave old ones to be tested.
fn build() -> Vec<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--example=waste", "--example=leftpad", "--message-format=json"]);
    // From the workspace's root, Cargo chooses the features that `cargo test` has already built
    // with.
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    cargo.args(cfg!(feature = "heap-profile").then_some("--features=heap-profile"));
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Cargo sets these for a test. Build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    messages
        .map(Result::unwrap)
        .filter_map(|message: serde_json::Value| message["executable"].as_str().map(PathBuf::from))
        .collect()
}
