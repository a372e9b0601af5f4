//! A running `cablewatch`, which dies with its test.

use std::{
    fs,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;

use super::{client::Client, wait::wait_for};

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::null());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Waits for a line of the log with this text, and gives the rest of the line.
    #[track_caller]
    pub fn logs(&self, text: &str) -> String {
        wait_for(text, || Some(self.log().split_once(text)?.1.split_once('\n')?.0.to_owned()))
    }

    pub fn admin(&self) -> Client {
        Client { address: self.logs("admin listener on http://").parse().unwrap(), key: None }
    }

    pub fn api(&self) -> Client {
        let address = self.logs("serving http://").trim_end_matches("/graphql").parse().unwrap();
        Client { address, key: None }
    }

    /// The value of a series, written with its labels. One that is absent is zero.
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.admin().get("/metrics").body;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    #[track_caller]
    pub fn reaches(&self, series: &str, least: u32) {
        wait_for(series, || (self.metric(series) >= least.into()).then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }

    /// Any signal but SIGKILL must end in a clean exit.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) {
        self.signal(signal);
        assert_eq!(self.exit().code(), (signal != Signal::SIGKILL).then_some(0));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- the log of process {}\n{}", self.child.id(), self.log());
        }
    }
}
