//! What only PostgreSQL has: connections, roles, replicas, fences and shards.

mod access;
mod copy;
mod expiry;
mod fencing;
mod hosts;
mod network;
mod pooler;
mod shards;
mod tls;

use std::process::{Command, Output};

use cablewatch_service::store::{Reader, Settings, Writer};

use crate::{client::Reply, harness::*, postgres::PASSWORD, process::Process};

/// The program, with no `PG*` variable and no home folder of the person who runs the tests.
fn cablewatch(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cablewatch"));
    command.args(arguments).env_clear().env("HOME", "/nonexistent");
    command
}

/// Runs to the end, and returns the exit code and both outputs, neither of which has the password.
fn finish(command: &mut Command) -> (i32, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [out, log] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!out.contains(PASSWORD) && !log.contains(PASSWORD), "{out}{log}");
    (status.code().unwrap(), out, log)
}

fn succeed(command: &mut Command) -> String {
    let (code, out, log) = finish(command);
    assert_eq!(code, 0, "{log}");
    out
}

#[track_caller]
fn assert_refused(command: &mut Command, complaint: &str) {
    let (code, _, log) = finish(command);
    assert!(code == 2 && log.contains(complaint), "{code}: {log}");
}

fn export(url: &str) -> Command {
    cablewatch(&["export", "--db", url])
}

/// Stores one good poll of each device.
fn fill(url: &str, ids: &[impl AsRef<str>]) -> (Writer, Reader) {
    let settings = Settings::at(url);
    let writer = open(&settings);
    writer.set_fleet(Fleet::of(ids)).unwrap();
    ids.iter().for_each(|id| writer.submit(good(id.as_ref(), 0)));
    assert!(writer.flush(LONG));
    (writer, Reader::open(&settings).unwrap())
}

/// `cablewatch show`, until it is dropped.
struct Show(Process);

impl Show {
    fn start(url: &str) -> Self {
        let arguments = ["show", "--db", url, "--listen", "127.0.0.1:0", "--rate-limit", "off"];
        let process = Process::start(&mut cablewatch(&arguments));
        process.logs("serving http://");
        Self(process)
    }

    fn query(&self, query: &str) -> Reply {
        self.0.api().query(query)
    }

    #[track_caller]
    fn wait_for(&self, query: &str, expected: &str) {
        eventually(|| self.query(query).body.contains(expected));
    }
}
