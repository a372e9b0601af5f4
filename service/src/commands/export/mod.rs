//! `cablewatch export`: prints the stored values, in constant memory.

mod follow;

use std::{
    collections::HashMap,
    fs::File,
    io::{self, IsTerminal},
    ops::RangeInclusive,
    process::ExitCode,
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};

use super::process;
use crate::{
    config::{ConfigFlag, DbFlag},
    output::{ExportFormat, Exporter, Oids, Selections, Stored},
    profile::{
        Profile,
        names::{Names, ProfileNames},
    },
    store::{
        Detail, Filter, HistoryPosition, Page, Reader, Restriction, StoreError, follow::Cursor,
    },
    support::{time::Timestamp, units::Span},
};

const CANNOT_WRITE: &str = "cannot write the export";

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    db: DbFlag,
    /// [default: jsonl]
    #[arg(long)]
    output: Option<ExportFormat>,
    /// Only the devices of this group or CMTS
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Only the devices on this fibre node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Only these objects, instances, tables, sections or numeric prefixes, separated by commas
    #[arg(long, value_name = "NAMES")]
    oids: Vec<String>,
    /// Print a JSON line for each new poll, until stopped
    #[arg(long, conflicts_with = "history")]
    follow: bool,
    /// Resume after the line that had this cursor
    #[arg(long, value_name = "CURSOR", requires = "follow")]
    after: Option<Cursor>,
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
    let restriction = Restriction::filter(flags.group, flags.node).map(Arc::new);
    reader.restrict(restriction.clone());
    let profiles = reader.profiles()?;
    let oids = Oids::new(&flags.oids, &Names::merged(&profiles));
    let selections = Selections::new(oids.map_err(|cause| anyhow!("--oids: {cause}"))?);
    if restriction.is_some() {
        warn_if_no_device(&mut reader)?;
    }
    if flags.follow {
        let is_jsonl = flags.output.is_none_or(|it| it == ExportFormat::Jsonl);
        ensure!(is_jsonl, "--follow prints only jsonl");
        match follow::run(&config.store, restriction, selections, flags.after)? {}
    }

    let format = flags.output.or(config.export.output).unwrap_or(ExportFormat::Jsonl);
    ensure!(
        format != ExportFormat::Parquet || !io::stdout().is_terminal(),
        "Parquet is not text, so redirect it to a file, as in `> modems.parquet`"
    );
    let exporter = Exporter::new(process::raw_stdout()?, format).context(CANNOT_WRITE)?;
    let mut export = Export { reader, profiles, selections, exporter };
    if flags.history { export.history(range) } else { export.devices() }?;
    export.exporter.finish().context(CANNOT_WRITE)?;
    let missing = export.reader.take_missing();
    if missing.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    tracing::error!("the export is incomplete: {}", StoreError::ShardDown(missing));
    Ok(ExitCode::FAILURE)
}

fn warn_if_no_device(reader: &mut Reader) -> Result<()> {
    let page = Page { after: None, limit: 1 };
    if reader.devices(&Filter::default(), page, Detail::State, Timestamp::MIN)?.rows.is_empty() {
        tracing::warn!("no device matches --group and --node; the names are case-sensitive");
    }
    Ok(())
}

struct Export {
    reader: Reader,
    profiles: Vec<Profile>,
    selections: Selections,
    exporter: Exporter<File>,
}

impl Export {
    fn devices(&mut self) -> Result<()> {
        let names = ProfileNames::new(0, &self.profiles);
        for device in self.reader.all_devices() {
            let device = device?;
            let names = names.of_or_built_in(&device.profile);
            let chosen = self.selections.of(&device.profile, &names);
            self.exporter.print(&Stored::of_device(&device), chosen).context(CANNOT_WRITE)?;
        }
        Ok(())
    }

    fn history(&mut self, range: RangeInclusive<Timestamp>) -> Result<()> {
        // A point does not say which profile it was read with.
        let chosen = self.selections.of("", &Arc::new(Names::merged(&self.profiles)));
        let mut position = HistoryPosition::START;
        while let Some(points) = self.reader.next_history(&mut position, &range)? {
            let ids = Vec::from_iter(points.iter().filter_map(|point| point.id.parse().ok()));
            let page = Page { after: None, limit: ids.len() };
            let filter = Filter { ids: Some(ids), ..Filter::default() };
            let devices = self.reader.devices(&filter, page, Detail::State, Timestamp::MIN)?.rows;
            let devices = HashMap::<_, _>::from_iter(devices.iter().map(|it| (&it.id, it)));
            for point in &points {
                let stored = Stored::of_point(point, devices.get(&point.id).copied());
                self.exporter.print(&stored, chosen).context(CANNOT_WRITE)?;
            }
        }
        Ok(())
    }
}
