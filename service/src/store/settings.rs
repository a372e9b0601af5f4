//! The `[store]` table of the configuration, and an estimate of the resulting load on the disk.

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;

use super::{Location, StoreError};
use crate::support::units::{Size, Span};

/// Where the database is, and how much it may hold.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub db: Location,
    /// The most connections that a process's readers open to PostgreSQL.
    pub connections: usize,
    /// The most memory to use for polls that are waiting to be written.
    pub max_pending: Size,
    /// The largest that an SQLite file may grow. Without it, the disk is the limit.
    pub max_size: Option<Size>,
    pub history: HistorySettings,
    pub changes: ChangeSettings,
    pub plant: PlantSettings,
}

/// How often each device's record is copied into history, and for how long.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistorySettings {
    pub enabled: bool,
    pub step: Span,
    pub keep: Span,
    pub max_size: Size,
}

/// How long the changes of devices' states are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeSettings {
    pub keep: Span,
    pub max_size: Size,
}

/// How often groups and nodes are sampled, and how long the samples are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlantSettings {
    pub step: Span,
    pub keep: Span,
    pub max_size: Size,
}

impl Default for ChangeSettings {
    fn default() -> Self {
        Self { keep: Span::seconds(90 * 86_400), max_size: Size::mebibytes(512) }
    }
}

impl Default for PlantSettings {
    fn default() -> Self {
        let (step, keep) = (Span::seconds(3600), Span::seconds(400 * 86_400));
        Self { step, keep, max_size: Size::mebibytes(10 * 1024) }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::at("cablewatch.db")
    }
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self {
            enabled: true,
            step: Span::seconds(15 * 60),
            keep: Span::seconds(14 * 86_400),
            max_size: Size::mebibytes(10 * 1024),
        }
    }
}

impl Settings {
    /// The paths that are relative to the configuration file's folder.
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        match &mut self.db {
            Location::File(path) => Some(path).into_iter(),
            Location::Postgres(_) => None.into_iter(),
        }
    }

    /// The defaults, with the database at this path or URL.
    pub fn at(db: impl Into<Location>) -> Self {
        Self {
            db: db.into(),
            connections: 8,
            max_pending: Size::mebibytes(64),
            max_size: None,
            history: HistorySettings::default(),
            changes: ChangeSettings::default(),
            plant: PlantSettings::default(),
        }
    }

    /// The room for changes or for plant samples: `wanted`, but at most a sixteenth of a database
    /// of limited size.
    pub(super) fn room_for(&self, wanted: Size) -> Size {
        self.max_size.map_or(wanted, |Size(whole)| wanted.min(Size(whole / 16)))
    }

    pub fn check(&self) -> Result<(), StoreError> {
        let require = |holds: bool, name, problem| {
            holds.then_some(()).ok_or(StoreError::Setting { name, problem })
        };
        let (history, least) = (&self.history, Size::mebibytes(1));
        let too_small = "must be at least 1 MiB";
        match &self.db {
            Location::File(path) => {
                require(path.file_name().is_some(), "db", "must be the path of a file, or a URL")?;
            }
            Location::Postgres(url) => {
                url.conninfo()?;
                require(self.max_size.is_none(), "max_size", "is only for SQLite")?;
            }
        }
        require((1..=1000).contains(&self.connections), "connections", "must be from 1 to 1000")?;
        require(self.max_pending >= least, "max_pending", too_small)?;
        require(self.max_size.is_none_or(|size| size >= least), "max_size", too_small)?;
        require(history.step >= Span::seconds(1), "history.step", "must be at least 1s")?;
        require(history.keep >= history.step, "history.keep", "must be at least history.step")?;
        require(history.max_size >= least, "history.max_size", too_small)?;
        require(self.changes.keep >= Span::seconds(1), "changes.keep", "must be at least 1s")?;
        require(self.changes.max_size >= least, "changes.max_size", too_small)?;
        require(self.plant.step >= Span::seconds(1), "plant.step", "must be at least 1s")?;
        require(self.plant.keep >= self.plant.step, "plant.keep", "must be at least plant.step")?;
        require(self.plant.max_size >= least, "plant.max_size", too_small)
    }
}

/// The estimated disk space and write rate for a fleet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The size of the current data.
    pub current: Size,
    /// The size at which history levels off.
    pub history: Size,
    /// How far back a full history reaches. This is less than `keep` if `history.max_size` is
    /// reached first.
    pub history_span: Duration,
    /// Whether `history.max_size` is reached before `keep`.
    pub is_history_cut_short: bool,
    /// Current data, history and the write-ahead log together.
    pub disk: Size,
    pub polls_per_second: f64,
    /// Bytes written to the file system per second, including the write-ahead log.
    pub written_per_second: Size,
}

/// Estimates the load of `devices` devices that each produce `snapshot_bytes` every `interval`.
///
/// The factors assume cable modems, where counters make up a third of the bytes.
pub fn predict(
    settings: &Settings,
    devices: u64,
    snapshot_bytes: u64,
    interval: Duration,
) -> Prediction {
    /// Section headers, and the rows that hold the device's id and state.
    const OVERHEAD: f64 = 250.0;
    const WITH_PREDECESSORS: f64 = 1.4;
    const PAGE_FILL: f64 = 0.88;
    /// A history point's mean size, as a fraction of a device's current data.
    const POINT: f64 = 0.28;

    let row = (snapshot_bytes as f64 * WITH_PREDECESSORS + OVERHEAD) / PAGE_FILL;
    let fleet = devices as f64 * row;
    let interval = interval.as_secs_f64().max(0.001);
    let history = &settings.history;
    let step = history.step.0.as_secs_f64().max(interval);
    let growth = if history.enabled { POINT * fleet / step } else { 0.0 };
    let wanted = growth * history.keep.0.as_secs_f64();
    let kept = wanted.min(history.max_size.0 as f64);
    Prediction {
        current: Size(fleet as u64),
        history: Size(kept as u64),
        history_span: Duration::from_secs((kept / growth).round() as u64),
        is_history_cut_short: kept < wanted,
        disk: Size(((fleet + kept) as u64).saturating_add(super::sqlite::LOG_LIMIT)),
        polls_per_second: devices as f64 / interval,
        // Each page is written twice: to the write-ahead log, and then to the database file.
        written_per_second: Size((2.0 * (fleet / interval + growth)) as u64),
    }
}
