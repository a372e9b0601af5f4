//! Running the binary in a folder of its own, with a limit on every wait.

use std::{
    fs, io,
    process::{Child, ChildStdout, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value as Json;
use tempfile::{NamedTempFile, TempDir};

pub const CABLEWATCH: &str = env!("CARGO_BIN_EXE_cablewatch");
/// Only a program that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// A working directory, which is removed when this is dropped.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Any program, to be run here without the user's own settings.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).stdin(Stdio::null());
        for secret in ["COMMUNITY", "AUTH_PASSWORD", "PRIVACY_PASSWORD"] {
            command.env_remove(format!("CABLEWATCH_{secret}"));
        }
        command
    }

    /// `cablewatch` with these arguments, which are split at blanks.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(CABLEWATCH);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Done {
        run(&mut self.command(arguments))
    }
}

/// Runs `cablewatch` in an empty folder.
pub fn cablewatch(arguments: &str) -> Done {
    Folder::new().run(arguments)
}

pub fn run(command: &mut Command) -> Done {
    let out = NamedTempFile::new().unwrap();
    let done = Running::with_output(command, out.reopen().unwrap().into()).wait();
    Done { out: fs::read_to_string(out).unwrap(), ..done }
}

/// A program in the background, which is killed when this is dropped.
pub struct Running {
    child: Child,
    err: NamedTempFile,
}

impl Running {
    /// Its standard output is a pipe.
    pub fn start(command: &mut Command) -> Self {
        Self::with_output(command, Stdio::piped())
    }

    pub fn with_output(command: &mut Command, out: Stdio) -> Self {
        let err = NamedTempFile::new().unwrap();
        let child = command.stdout(out).stderr(err.reopen().unwrap()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), err }
    }

    pub fn take_output(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// Reads its standard output until it is closed.
    pub fn read_output(&mut self) -> String {
        io::read_to_string(self.take_output()).unwrap()
    }

    /// Sends SIGTERM, and waits.
    pub fn stop(self) -> Done {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).unwrap();
        self.wait()
    }

    /// The result's `out` is empty.
    pub fn wait(mut self) -> Done {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                let err = fs::read_to_string(&self.err).unwrap();
                return Done { code: status.code(), out: String::new(), err };
            }
            assert!(Instant::now() < deadline, "it hangs: {:?}", fs::read_to_string(&self.err));
            thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

#[derive(Debug)]
pub struct Done {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{:.2000}", self.err, self.out);
        self
    }

    /// Asserts exit code 2, no results, and an error that holds `cause`.
    #[track_caller]
    pub fn refuses(self, cause: &str) -> Self {
        assert!(self.err.contains(cause), "{cause:?} is not in: {}", self.err);
        assert_eq!(self.out, "");
        self.exits(2)
    }

    /// The JSON lines, in order of their `id`.
    pub fn devices(&self) -> Vec<Json> {
        let mut devices: Vec<Json> =
            self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        devices.sort_by_cached_key(|device| device["id"].as_str().unwrap().to_owned());
        devices
    }

    /// The only JSON line.
    #[track_caller]
    pub fn device(&self) -> Json {
        let [device] = self.devices().try_into().expect("one device");
        device
    }
}

/// The `value` under this name in a device's JSON, or null.
pub fn value_of<'a>(device: &'a Json, oid: &str) -> &'a Json {
    let found = device["values"].as_array().unwrap().iter().find(|value| value["oid"] == oid);
    found.map_or(&Json::Null, |found| &found["value"])
}
