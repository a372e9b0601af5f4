//! `cablewatch export`: prints the stored values in the formats of `poll`, in constant memory.

use std::{fmt::Display, fs::File, process::ExitCode, time::SystemTime};

use anyhow::{Context, Result, ensure};

use super::process;
use crate::{
    config::{ConfigFlag, DbFlag},
    output::{Format, Heading, Printer},
    profile::Catalogue,
    record::Record,
    store::{Reader, Status, StoreError},
    support::{time::Timestamp, units::Span},
};

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    db: DbFlag,
    /// [default: jsonl]
    #[arg(long)]
    output: Option<Format>,
    /// Print the history instead of the current values
    #[arg(long)]
    history: bool,
    /// Only history from this time on: 2026-01-02T03:04:05Z, or an age such as 2h
    #[arg(long, value_name = "TIME", requires = "history", value_parser = time)]
    since: Option<Timestamp>,
    /// Only history up to this time
    #[arg(long, value_name = "TIME", requires = "history", value_parser = time)]
    until: Option<Timestamp>,
    #[command(flatten)]
    config: ConfigFlag,
}

fn time(text: &str) -> Result<Timestamp> {
    let by_age = |Span(age)| SystemTime::now() - age;
    let time = humantime::parse_rfc3339_weak(text).ok().or_else(|| text.parse().ok().map(by_age));
    time.map(Timestamp::from)
        .context("expected a time in UTC such as 2026-01-02T03:04:05Z, or an age such as 2h")
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = flags.config.read()?;
    flags.db.apply(&mut config);
    let range = flags.since.unwrap_or(Timestamp::MIN)..=flags.until.unwrap_or(Timestamp::MAX);
    ensure!(!range.is_empty(), "--since is after --until");
    let mut reader = Reader::open(&config.store)?;
    let format = flags.output.or(config.export.output).unwrap_or(Format::Jsonl);
    let mut printer = Printer::new(
        process::raw_stdout()?,
        format,
        Catalogue::with_profiles(&reader.profiles()?),
        true,
    );
    if flags.history {
        for point in reader.all_history(range) {
            let point = point?;
            let address = point.address.as_deref().unwrap_or_default();
            let stored = Stored {
                id: &point.id,
                address,
                status: point.status,
                error: None,
                record: &point.record,
            };
            stored.print(&mut printer, Some(point.at))?;
        }
    } else {
        for device in reader.all_devices() {
            let device = device?;
            let (id, address, error) = (&device.id, &device.address, device.error.as_deref());
            let stored =
                Stored { id, address, status: device.status, error, record: &device.record };
            stored.print(&mut printer, device.collected_at)?;
        }
    }
    printer.flush().context("cannot write the export")?;
    let missing = reader.take_missing();
    if missing.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    tracing::error!("the export is incomplete: {}", StoreError::ShardDown(missing));
    Ok(ExitCode::FAILURE)
}

struct Stored<'a> {
    id: &'a str,
    address: &'a str,
    status: Status,
    error: Option<&'a str>,
    record: &'a Record,
}

impl Stored<'_> {
    /// Prints the device. The output has one time for all its values, which is that of the oldest
    /// regular section, or `otherwise` if there is none.
    fn print(&self, printer: &mut Printer<File>, otherwise: Option<Timestamp>) -> Result<()> {
        let regular = self.record.sections().filter(|section| section.period().is_none());
        let collected_at = regular.map(|section| section.collected_at()).min().or(otherwise);
        let snapshots: Result<Vec<_>, _> =
            self.record.sections().map(|section| section.snapshot()).collect();
        let (status, error) = match self.status {
            _ if self.record.is_damaged() || snapshots.is_err() => {
                (Status::Error, Some("the stored values are damaged"))
            }
            Status::Ok => (Status::Ok, None),
            Status::Pending => (Status::Pending, Some("not polled yet")),
            Status::Offline => (Status::Offline, Some("its CMTS reports it offline")),
            failed => (failed, self.error.or(Some("the poll did not read everything"))),
        };
        let mut runs: Vec<_> =
            snapshots.into_iter().flatten().flat_map(|snapshot| snapshot.runs()).collect();
        runs.sort_by(|a, b| a.root().cmp(&b.root()));
        let heading = Heading {
            id: self.id,
            address: &self.address,
            status: status.as_str(),
            error: error.as_ref().map(|error| error as &dyn Display),
            collected_at: collected_at.map(SystemTime::from),
        };
        printer.print(&heading, runs.into_iter()).context("cannot write the export")
    }
}
