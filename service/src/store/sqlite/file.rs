//! Opens and identifies database files, and locks out a second writer. Identifying a file never
//! modifies it.
//!
//! Only SQLite may open the database file itself. Closing any other descriptor of that file would
//! release the POSIX locks of every connection in this process.

use std::{
    fmt::{Display, Write},
    fs::{self, File, Metadata, TryLockError},
    io::ErrorKind,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};

use super::{Result, StoreError, schema};

pub fn cannot_open(path: &Path, cause: impl Display) -> StoreError {
    StoreError::Open { db: path.into(), cause: cause.to_string() }
}

/// Resolves the symbolic links in a path. SQLite keeps its write-ahead log beside the resolved
/// path.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|error| match error.kind() {
        ErrorKind::NotFound => StoreError::Missing(path.into()),
        _ => cannot_open(path, error),
    })
}

pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens a file for writing, and creates it if need be.
pub fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    // An absolute path cannot be mistaken for `:memory:` or a `file:` URI.
    let absolute = std::path::absolute(path).map_err(|error| cannot_open(path, error))?;
    let connection = Connection::open_with_flags(absolute, flags);
    let connection = connection.map_err(|error| cannot_open(path, error))?;
    // Not checkpointing on close also leaves the `-wal` and `-shm` files in place. A reader needs
    // them, and cannot create them without write permission.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.set_prepared_statement_cache_capacity(48);
    Ok(connection)
}

/// Opens a resolved path read-only, without locks, and without reading or creating a write-ahead
/// log.
pub fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    uri.push_str("?immutable=1");
    let flags = OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(uri, flags | OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// Checks that the file at a resolved path is a cablewatch database, and returns its schema
/// version. An empty file counts as missing.
pub fn identify(path: &Path) -> Result<u32> {
    let metadata = fs::metadata(path).map_err(|error| cannot_open(path, error))?;
    if !metadata.is_file() {
        return Err(cannot_open(path, "it is not a regular file"));
    } else if metadata.len() == 0 {
        return Err(StoreError::Missing(path.into()));
    }
    let header = open_immutable(path).and_then(|connection| {
        // During a checkpoint, the header can count pages that are still only in the log. SQLite
        // reports that as corruption unless this pragma is set.
        connection.pragma_update(None, "writable_schema", true)?;
        let field = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        Ok((field("application_id")? as u32, field("user_version")? as u32))
    });
    match header {
        Ok((schema::APPLICATION_ID, version)) => {
            known(path, version.max(logged_version(path).unwrap_or(0)))
        }
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(cannot_open(path, error))
        }
        _ => Err(StoreError::Foreign(path.into())),
    }
}

/// Returns the schema version `found`, or fails if it is from a later release.
pub fn known(path: &Path, found: u32) -> Result<u32> {
    let known = schema::VERSION;
    (found <= known).then_some(found).ok_or_else(|| StoreError::Newer {
        db: path.into(),
        found,
        known,
    })
}

/// The highest schema version in the write-ahead log. A release that is killed just after migrating
/// leaves its version only there.
///
/// The frames are parsed here because SQLite would rebuild the `-shm` file to read them, and a
/// database from a later release must be left untouched. The format is described at
/// <https://sqlite.org/fileformat2.html#the_write_ahead_log>.
fn logged_version(path: &Path) -> Option<u32> {
    const LOG_HEADER: u64 = 32;
    const FRAME_HEADER: usize = 24;
    const USER_VERSION: usize = FRAME_HEADER + 60;
    let word = |bytes: &[u8], at: usize| bytes[at..].first_chunk().copied().map(u32::from_be_bytes);

    let log = File::open(beside(path, "-wal")).ok()?;
    let (mut header, mut frame) = ([0; LOG_HEADER as usize], [0; USER_VERSION + 4]);
    log.read_exact_at(&mut header, 0).ok()?;
    let frame_len = FRAME_HEADER + word(&header, 8)? as usize;
    let mut highest = None;
    for offset in (LOG_HEADER..).step_by(frame_len) {
        // A frame whose salt differs from the header's is left over from before the log was
        // restarted.
        if log.read_exact_at(&mut frame, offset).is_err() || frame[8..16] != header[16..24] {
            break;
        }
        if word(&frame, 0) == Some(1) {
            highest = highest.max(word(&frame, USER_VERSION));
        }
    }
    highest
}

/// An exclusive lock that makes this process the database's only writer. The kernel releases it
/// however the process ends.
#[derive(Debug)]
pub struct WriterLock(File, PathBuf);

impl WriterLock {
    pub fn take(resolved: &Path) -> Result<Self> {
        let path = beside(resolved, ".lock");
        let file = File::options().append(true).create(true).open(&path);
        let file = file.map_err(|error| cannot_open(&path, error))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file, path)),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(resolved.into())),
            Err(TryLockError::Error(error)) => Err(cannot_open(&path, error)),
        }
    }

    /// Whether the lock file's path still leads to the file that we locked. If not, the lock
    /// excludes nobody.
    pub fn is_in_place(&self) -> bool {
        self.0.metadata().is_ok_and(|ours| FileId::at(&self.1) == Some(FileId::of(&ours)))
    }
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        // Unlock explicitly. After a mere close, a child process that has forked but not yet called
        // exec would still hold the lock.
        let _ = self.0.unlock();
    }
}

/// Identifies a file independently of its path.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}
