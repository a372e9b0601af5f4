//! `cablewatch status`: who polls which partitions, and how fresh they are. It only reads.

mod device;

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use indicatif::HumanCount;

use crate::{
    config::{ConfigFlag, DbFlag},
    store::{Counts, Info, Partition, Partitions, Reader, Status, leases::LeaseTable},
    support::{device_id::DeviceId, time::Timestamp, units::Span},
};

const HEADINGS: [&str; 8] =
    ["WATCHER", "UP", "SEEN", "MAX_AGE", "INVENTORY", "DEVICES", "FRESH", "PARTITIONS"];

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {
    /// A device's id: says how fresh it is, and when it will next be polled
    device: Option<DeviceId>,
    #[command(flatten)]
    db: DbFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = flags.config.read()?;
    flags.db.apply(&mut config);
    let mut reader = Reader::open(&config.store)?;
    if let Some(id) = &flags.device {
        return device::print(&mut reader, id);
    }
    let info = reader.info()?;
    let connection = reader.connection()?;
    let lease_table = connection.is_postgres().then(|| LeaseTable::read(connection)).transpose()?;
    let now = connection.now()?;
    let last_poll = info.last_attempt_by(connection, now)?;
    let counts = reader.counts_by_partition(now)?;
    let fleet_status = FleetStatus { now, info, last_poll, counts, missing: reader.take_missing() };

    let out = &mut io::stdout().lock();
    fleet_status.print_fleet(out)?;
    let is_watched = match &lease_table {
        Some(lease_table) => fleet_status.print_watchers(out, lease_table)?,
        None => fleet_status.print_sole_watcher(out)?,
    };
    Ok(if is_watched && fleet_status.missing.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

struct FleetStatus {
    now: Timestamp,
    info: Info,
    /// The time of the latest poll, not counting polls from before the clock was set back.
    last_poll: Option<Timestamp>,
    counts: Vec<(Partition, Counts)>,
    /// The partitions whose shard did not answer.
    missing: Partitions,
}

impl FleetStatus {
    fn total(&self, partitions: Partitions, count: impl Fn(&Counts) -> u64) -> HumanCount {
        let within = self.counts.iter().filter(|(partition, _)| partitions.contains(*partition));
        HumanCount(within.map(|(_, counts)| count(counts)).sum())
    }

    fn devices_and_fresh(&self, partitions: Partitions) -> [HumanCount; 2] {
        [self.total(partitions, |it| it.devices), self.total(partitions, |it| it.fresh)]
    }

    /// The time since `of`, in whole seconds.
    fn age(&self, of: Timestamp) -> Span {
        Span(Duration::from_secs(self.now.since(of).as_secs()))
    }

    fn print_fleet(&self, out: &mut impl Write) -> io::Result<()> {
        let Info { interval, max_age, .. } = self.info;
        writeln!(out, "schedule  every {}, for a max_age of {}", Span(interval), Span(max_age))?;
        let [devices, fresh] = self.devices_and_fresh(Partitions::ALL);
        writeln!(out, "devices   {devices}, of which {fresh} fresh")?;
        let by_status = Status::ALL
            .map(|it| (it, self.total(Partitions::ALL, |counts| counts.with_status(it))));
        let by_status = by_status.iter().filter(|(_, count)| count.0 > 0);
        let by_status: Vec<_> =
            by_status.map(|(status, count)| format!("{count} {status}")).collect();
        if !by_status.is_empty() {
            writeln!(out, "status    {}", by_status.join(", "))?;
        }
        if !self.missing.is_empty() {
            writeln!(out, "missing   partitions {}, whose shard is down", self.missing)?;
        }
        Ok(())
    }

    /// Prints the state of the watcher on SQLite, which can be seen only from its polls. Returns
    /// whether it has stored one within `max_age`.
    fn print_sole_watcher(&self, out: &mut impl Write) -> io::Result<bool> {
        let recent = |at: &Timestamp| self.now.since(*at) <= self.info.max_age;
        let is_watched = self.last_poll.as_ref().is_some_and(recent);
        let who = if is_watched { "one, with every partition" } else { "none is polling" };
        match self.last_poll.map(|at| self.age(at)) {
            Some(age) => writeln!(out, "watchers  {who}; the last stored poll was {age} ago")?,
            None if self.info.last_attempt.is_some() => {
                writeln!(out, "watchers  {who}; the clock was set back after the last stored poll")?
            }
            None => writeln!(out, "watchers  {who}")?,
        }
        Ok(is_watched)
    }

    /// Prints the table of watchers on PostgreSQL. Returns whether every partition has an owner.
    fn print_watchers(&self, out: &mut impl Write, lease_table: &LeaseTable) -> io::Result<bool> {
        let row = |[name, up, seen, max_age, inventory]: [String; 5], partitions: Partitions| {
            let [devices, fresh] = self.devices_and_fresh(partitions).map(|it| it.to_string());
            let listed = match partitions.len() {
                0 => "0".into(),
                count => format!("{count}: {partitions}"),
            };
            [name, up, seen, max_age, inventory, devices, fresh, listed]
        };
        let (mut rows, mut unheld) = (vec![HEADINGS.map(String::from)], Partitions::ALL);
        for peer in &lease_table.watchers {
            let partitions = lease_table.partitions_of(peer.id).collect();
            unheld = unheld - partitions;
            let about = [
                peer.name.escape_debug().to_string(),
                if lease_table.is_live(peer) {
                    self.age(peer.started_at).to_string()
                } else {
                    "gone".into()
                },
                format!("{} ago", self.age(peer.seen_at)),
                Span(peer.cadence.max_age).to_string(),
                format!("{} ({})", HumanCount(peer.devices), peer.digest),
            ];
            rows.push(row(about, partitions));
        }
        if !unheld.is_empty() {
            rows.push(row(["nobody", "-", "-", "-", "-"].map(String::from), unheld));
        }
        let (watchers, held) =
            (lease_table.live_watchers().count(), Partition::COUNT - unheld.len());
        writeln!(out, "watchers  {watchers}, with {held} of {} partitions\n", Partition::COUNT)?;
        print_table(out, &rows)?;
        Ok(unheld.is_empty())
    }
}

fn print_table(out: &mut impl Write, rows: &[[String; HEADINGS.len()]]) -> io::Result<()> {
    for [cells @ .., last] in rows {
        for (column, cell) in cells.iter().enumerate() {
            let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            write!(out, "{cell:width$}  ")?;
        }
        writeln!(out, "{last}")?;
    }
    Ok(())
}
