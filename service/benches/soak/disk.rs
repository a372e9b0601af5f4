//! A small disk that the soak can really fill: a tmpfs in a private mount namespace.

use std::{
    env,
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use nix::sys::statvfs::statvfs;
use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};

/// Set once the process is in its namespace.
const INSIDE: &str = "BENCH_SOAK_NAMESPACE";
static ZEROS: [u8; 1 << 18] = [0; _];

/// Starts this program again where it may mount. The mount goes with the last process, however that
/// ends.
pub fn enter_namespace() -> Result<()> {
    if env::var_os(INSIDE).is_some() {
        return Ok(());
    }
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount"]).arg(env::current_exe()?);
    Err(command.args(env::args_os().skip(1)).env(INSIDE, "1").exec()).context("cannot run unshare")
}

pub struct Disk(PathBuf);

impl Disk {
    pub fn mount(at: PathBuf, size: u64) -> Result<Self> {
        fs::create_dir(&at)?;
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", &format!("-osize={size}"), "soak"]).arg(&at);
        ensure!(mount.status().context("cannot run mount")?.success(), "cannot mount a tmpfs");
        Ok(Self(at))
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("cablewatch.db")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("cablewatch.db-wal")
    }

    fn ballast(&self) -> PathBuf {
        self.0.join("ballast")
    }

    /// Close it soon: while it is open, SQLite does not recover the log as it would after a crash.
    pub fn read(&self) -> Result<Connection> {
        Ok(Connection::open_with_flags(self.database(), OpenFlags::SQLITE_OPEN_READ_ONLY)?)
    }

    /// Takes all the free space but `spare`.
    pub fn fill(&self, spare: u64) -> Result<()> {
        let mut ballast = File::options().append(true).create(true).open(self.ballast())?;
        loop {
            let disk = statvfs(&self.0)?;
            if disk.blocks_available() as u128 * disk.fragment_size() as u128 <= spare.into() {
                return Ok(());
            }
            match ballast.write_all(&ZEROS) {
                Err(error) if error.kind() == ErrorKind::StorageFull => return Ok(()),
                written => written?,
            }
        }
    }

    /// One attempt to leave no room for any commit. A store in its steady state overwrites its own
    /// files and would not notice a full disk, so the ballast takes the log's space as well.
    pub fn choke(&self) -> Result<()> {
        let db = Connection::open_with_flags(self.database(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        match db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0)) {
            // A log that cannot be emptied will soon be full too.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DiskFull) => self.fill(0),
            is_blocked => {
                ensure!(!is_blocked?, "the log is in use");
                self.fill(0)?;
                ensure!(size(&self.log()) == 0, "the log took its space back");
                Ok(())
            }
        }
    }

    pub fn empty(&self) -> Result<()> {
        Ok(fs::write(self.ballast(), "")?)
    }
}

/// A file that is missing has none.
pub fn size(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |it| it.len())
}
