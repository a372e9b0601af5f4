//! Finding, building and running the example collector.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{LazyLock, mpsc},
    thread,
    time::{Duration, SystemTime},
};

/// Plain `cargo test` builds the examples, but `cargo test --test NAME` leaves them missing or
/// stale.
pub static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let built = env::current_exe().unwrap().parent().unwrap().with_file_name("examples/collector");
    let sources = ["src", "build.rs", "Cargo.lock", "examples/collector"];
    if built.exists() && sources.iter().all(|it| last_change(&root.join(it)) < last_change(&built))
    {
        return built;
    }
    let cargo = Command::new(env!("CARGO"))
        .args(["build", "--example", "collector", "--message-format=json-render-diagnostics"])
        .current_dir(root)
        .output()
        .unwrap();
    assert!(cargo.status.success(), "{}", String::from_utf8_lossy(&cargo.stderr));
    serde_json::Deserializer::from_slice(&cargo.stdout)
        .into_iter::<serde_json::Value>()
        .find_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from))
        .expect("cargo names the example that it built")
});

fn last_change(path: &Path) -> Option<SystemTime> {
    match fs::read_dir(path) {
        Ok(entries) => entries.filter_map(|entry| last_change(&entry.unwrap().path())).max(),
        Err(_) => Some(path.metadata().unwrap().modified().unwrap()),
    }
}

pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(&*PATH);
    command.args(args).env_remove("CABLEWATCH_COMMUNITY");
    command
}

/// The result of a program that has exited.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Finished { code: output.status.code(), out, err }
}

/// A collector that listens for traps on loopback until this is dropped.
pub struct Listener {
    pub address: SocketAddr,
    pub out: Lines,
    pub err: Lines,
    _child: Running,
}

impl Listener {
    pub fn start(args: &[&str]) -> Self {
        let mut command = command(args);
        command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Running(command.spawn().unwrap());
        let out = Lines::of(child.0.stdout.take().unwrap());
        let err = Lines::of(child.0.stderr.take().unwrap());
        let address = err.next().strip_prefix("listening on ").unwrap().parse().unwrap();
        Self { address, out, err, _child: child }
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

pub struct Lines(mpsc::Receiver<String>);

impl Lines {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Self(lines)
    }

    /// The next line, without the `ADDRESS ` or `ADDRESS: ` of a sender on loopback.
    pub fn next(&self) -> String {
        let line = self.0.recv_timeout(Duration::from_secs(20)).expect("a line from the collector");
        match line.split_once(' ') {
            Some((sender, rest)) if sender.starts_with("127.0.0.1:") => rest.to_owned(),
            _ => line,
        }
    }
}
