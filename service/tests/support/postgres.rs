//! A PostgreSQL server of one's own on a loopback port, for tests and benchmarks.

#![allow(dead_code, reason = "each test program uses a part of it")]

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

pub const PASSWORD: &str = "hunter2-of-postgres";
/// PostgreSQL refuses to run as root, who therefore runs it as this user.
const NOBODY: u32 = 65_534;

/// It stops when it is dropped.
#[derive(Debug)]
pub struct Postgres {
    process: Mutex<Option<Child>>,
    port: u16,
    settings: Vec<String>,
    databases: AtomicU32,
    data: PathBuf,
    home: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With settings such as `shared_buffers=256MB`. `fsync` is off unless they turn it on.
    pub fn start_with(settings: &[&str]) -> Self {
        let server = Self::unborn(settings.iter().map(|&it| it.into()).collect());
        fs::write(server.home.path().join("password"), PASSWORD).unwrap();
        // SCRAM takes a tenth of a second for each connection of an unoptimised client.
        let options = "-D data -U postgres --pwfile=password -A md5 -E UTF8 --locale=C --no-sync";
        run(server.program("initdb").args(options.split(' ')));
        server.on_a_free_port()
    }

    /// One server for all the tests that are running and need only databases of their own.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
        let mut shared = lock(&SHARED);
        shared.upgrade().unwrap_or_else(|| {
            let server = Arc::new(Self::start_with(&["max_connections=400"]));
            *shared = Arc::downgrade(&server);
            server
        })
    }

    /// A streaming replica of this server.
    pub fn replica(&self) -> Self {
        let replica = Self::unborn(self.settings.clone());
        let options = ["-D", "data", "-R", "--checkpoint=fast", "--no-sync", "-d", &self.url()];
        run(replica.program("pg_basebackup").args(options));
        replica.on_a_free_port()
    }

    /// The superuser's URL of the database `postgres`.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// Returns the URL of a new, empty database.
    pub fn create_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Relaxed));
        psql(&self.url(), &format!("CREATE DATABASE {name}"));
        self.url_of(&name)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The postmaster's.
    pub fn pid(&self) -> u32 {
        lock(&self.process).as_ref().expect("the server is stopped").id()
    }

    /// The data directory.
    pub fn folder(&self) -> &Path {
        &self.data
    }

    /// Ends the sessions and shuts down cleanly.
    pub fn stop(&self) {
        self.end(Signal::SIGINT);
    }

    /// Stops at once, so that the next start has to recover.
    pub fn crash(&self) {
        self.end(Signal::SIGQUIT);
    }

    /// Stops every process of the server until the result is dropped. The kernel still accepts its
    /// connections, as it does for a machine whose disk hangs.
    pub fn freeze(&self) -> Frozen {
        let postmaster = self.pid();
        let stop = |pid: u32| {
            let pid = Pid::from_raw(pid as i32);
            kill(pid, Signal::SIGSTOP).is_ok().then_some(pid)
        };
        let mut frozen = Vec::from_iter(stop(postmaster));
        let parent = format!("\nPPid:\t{postmaster}\n");
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            if fs::read_to_string(entry.path().join("status")).is_ok_and(|it| it.contains(&parent))
            {
                frozen.extend(entry.file_name().to_string_lossy().parse().ok().and_then(stop));
            }
        }
        Frozen(frozen)
    }

    /// PgBouncer in session mode in front of this server, with these further lines of settings.
    pub fn pooler(&self, settings: &str) -> Pooler {
        let home = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\npool_mode = session\nauth_type = md5\n\
             auth_file = users\n{settings}\n",
            self.port
        );
        fs::write(home.path().join("config"), config).unwrap();
        let users = ["postgres", "tenant"].map(|user| format!("\"{user}\" \"{PASSWORD}\"\n"));
        fs::write(home.path().join("users"), users.concat()).unwrap();
        let debian = Some("/usr/sbin/pgbouncer").filter(|path| Path::new(path).exists());
        let mut command = self.program(debian.unwrap_or("pgbouncer"));
        let owner = self.home.path().metadata().unwrap();
        chown(home.path(), Some(owner.uid()), Some(owner.gid())).unwrap();
        let process = command.args(["-q", "config"]).current_dir(&home).spawn();
        let process = process.expect("PgBouncer is not installed");
        let (mut pooler, start) = (Pooler { process, port, _home: home }, Instant::now());
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            let is_running = pooler.process.try_wait().unwrap().is_none();
            assert!(is_running && start.elapsed().as_secs() < 60, "PgBouncer did not start");
            thread::sleep(Duration::from_millis(10));
        }
        pooler
    }

    /// Starts again on the same port.
    pub fn resume(&self) {
        assert!(self.launch(), "PostgreSQL did not start:\n{}", self.log());
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://postgres:{PASSWORD}@127.0.0.1:{}/{database}", self.port)
    }

    fn unborn(settings: Vec<String>) -> Self {
        let home = tempfile::tempdir().unwrap();
        if home.path().metadata().unwrap().uid() == 0 {
            chown(home.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let (process, databases) = Default::default();
        Self { process, port: 0, settings, databases, data: home.path().join("data"), home }
    }

    /// Below the ports that the kernel hands out, so that none takes this one during a restart.
    fn on_a_free_port(mut self) -> Self {
        for attempt in 0..20 {
            self.port = 20_000 + (RandomState::new().hash_one(attempt) % 12_000) as u16;
            let is_free = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).is_ok();
            if is_free && self.launch() {
                return self;
            }
        }
        panic!("PostgreSQL did not start:\n{}", self.log());
    }

    fn launch(&self) -> bool {
        let port = format!("port={}", self.port);
        let ours = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", &port];
        let settings = ours.into_iter().chain(["shared_buffers=32MB"]);
        let settings = settings.chain(self.settings.iter().map(String::as_str));
        let log = File::options().append(true).create(true).open(self.home.path().join("log"));
        let mut command = self.program("postgres");
        command.args(["-D", "data"]).args(settings.flat_map(|setting| ["-c", setting]));
        let mut slot = lock(&self.process);
        assert!(slot.is_none(), "the server is running");
        let process =
            slot.insert(command.stdout(Stdio::null()).stderr(log.unwrap()).spawn().unwrap());
        let (start, pid) = (Instant::now(), process.id().to_string());
        while process.try_wait().unwrap().is_none() {
            let status = fs::read_to_string(self.data.join("postmaster.pid")).unwrap_or_default();
            if status.lines().next() == Some(&pid) && status.trim_end().ends_with("ready") {
                return true;
            }
            assert!(start.elapsed() < Duration::from_secs(120), "{}", self.log());
            thread::sleep(Duration::from_millis(10));
        }
        *slot = None;
        false
    }

    fn end(&self, signal: Signal) {
        if let Some(mut process) = lock(&self.process).take() {
            let pid = Pid::from_raw(process.id() as i32);
            // A test may have frozen it.
            let _ = kill(pid, signal).and_then(|()| kill(pid, Signal::SIGCONT));
            let _ = process.wait();
        }
    }

    /// One of PostgreSQL's programs, run by the owner of the server's files.
    fn program(&self, name: &str) -> Command {
        let (mut command, owner) = (program(name), self.home.path().metadata().unwrap());
        if owner.uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.home.path()).env("HOME", self.home.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The processes of a frozen server.
#[derive(Debug)]
pub struct Frozen(Vec<Pid>);

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|&pid| _ = kill(pid, Signal::SIGCONT));
    }
}

/// It stops when it is dropped.
#[derive(Debug)]
pub struct Pooler {
    process: Child,
    pub port: u16,
    _home: TempDir,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Runs SQL, and returns its rows with `|` between the columns.
pub fn psql(url: &str, sql: &str) -> String {
    run(program("psql").args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", sql]))
}

/// Runs SQL that is too long for an argument.
pub fn psql_script(url: &str, sql: &[u8]) {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, sql).unwrap();
    run(program("psql").args(["-Xq", "-v", "ON_ERROR_STOP=1", "-d", url, "-f"]).arg(script.path()));
}

/// Like [`psql`], but gives `None` where that would fail.
pub fn try_psql(url: &str, sql: &str) -> Option<String> {
    let output = program("psql").args(["-XAtqw", "-d", url, "-c", sql]).output().unwrap();
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().into())
}

/// From the newest of Debian's folders, or else from the path.
fn program(name: &str) -> Command {
    let debian = (14..40).rev().map(|major| format!("/usr/lib/postgresql/{major}/bin/{name}"));
    let found = debian.into_iter().find(|path| Path::new(path).exists());
    let mut command = Command::new(found.as_deref().unwrap_or(name));
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("TZ", "UTC").stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().expect("PostgreSQL is not installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
