//! What only PostgreSQL has: connections, roles, replicas, fences and shards.

mod access;
mod copy;
mod expiry;
mod fencing;
mod network;
mod shards;
mod tls;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Output, Stdio},
};

use cablewatch_service::store::{Reader, Settings, Writer};

use crate::{harness::*, postgres::PASSWORD};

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
struct Show {
    process: Child,
    address: String,
}

impl Show {
    fn start(url: &str) -> Self {
        let arguments = ["show", "--db", url, "--listen", "127.0.0.1:0", "--rate-limit", "off"];
        let process = cablewatch(&arguments).stderr(Stdio::piped()).spawn().unwrap();
        let mut show = Self { process, address: String::new() };
        let mut log = BufReader::new(show.process.stderr.take().unwrap()).lines();
        let line = log.by_ref().map(Result::unwrap).find(|line| line.contains("http://"));
        let line = line.expect("show ended");
        show.address =
            line.split("http://").nth(1).unwrap().split(['/', ' ']).next().unwrap().into();
        std::thread::spawn(move || log.count());
        show
    }

    /// The whole HTTP answer.
    fn query(&self, query: &str) -> String {
        let body = serde_json::json!({ "query": query }).to_string();
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let request = format!(
            "POST /graphql HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn wait_for(&self, query: &str, expected: &str) {
        wait_for(|| self.query(query).contains(expected));
    }
}

impl Drop for Show {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
