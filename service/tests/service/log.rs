//! The log's reader must not be able to stop the service.

use std::{
    io::{BufRead, BufReader, Write, pipe},
    net::SocketAddr,
    process::{Child, Stdio},
    thread,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{
    client::Client,
    world::{World, wait_for},
};

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[test]
fn watch_polls_answers_and_stops_while_the_reader_of_its_log_stalls() {
    let world = World::new(2);
    let (reader, mut writer) = pipe().unwrap();
    let mut command = world.command("watch --max-age 1s");
    command
        .stdin(Stdio::null())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer.try_clone().unwrap());
    let mut watch = KillOnDrop(command.spawn().unwrap());
    let (pid, mut log) = (Pid::from_raw(watch.0.id() as i32), BufReader::new(reader).lines());
    let address =
        |line: String| line.split_once("admin listener on http://")?.1.parse::<SocketAddr>().ok();
    let admin =
        Client { address: log.by_ref().find_map(|it| address(it.unwrap())).unwrap(), key: None };
    world.rounds(1);

    // Nobody reads from here on. This fills the pipe, and ends when the test drops its reader.
    thread::spawn(move || writer.write_all(&vec![b'\n'; 4 << 20]));
    for reloads in 1..=2 {
        // Each reload logs a line.
        kill(pid, Signal::SIGHUP).unwrap();
        let series = format!(r#"cablewatch_reloads_total{{outcome="ok"}} {reloads}"#);
        wait_for("a reload", || admin.get("/metrics").body.contains(&series).then_some(()));
    }
    world.rounds(1);
    assert_eq!(admin.get("/healthz").status, 200);
    kill(pid, Signal::SIGTERM).unwrap();
    assert_eq!(wait_for("watch to end", || watch.0.try_wait().unwrap()).code(), Some(0));
}
