//! `cablewatch poll`: polls every device once, and prints its values.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    fmt::Display,
    fs::File,
    future::ready,
    io::{self, IsTerminal, Write},
    panic::resume_unwind,
    pin::pin,
    process::ExitCode,
    sync::Mutex,
    thread,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use cablewatch::{
    Job, Poller, Snapshot, SnapshotBuf,
    poll::{Limits, Status},
};
use futures_util::{FutureExt, StreamExt, stream};

use super::{absent::AbsentObjects, process, progress::Progress};
use crate::{
    config::{Config, ConfigFlag, FleetFlags},
    fleet::{
        inventory::{Address, Device, Inventory, Options},
        targets::{self, Targets, Threads},
    },
    output::{Format, Heading, Printer},
    profile::Catalogue,
    support::lock::lock,
};

/// By default there are as many threads as it takes to finish in this time, if the machine has
/// them.
const SOON: Duration = Duration::from_secs(3);
const CANNOT_WRITE: &str = "cannot write the results";

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    /// Host names or addresses, each with an optional port
    #[arg(value_name = "TARGET", value_parser = target)]
    targets: Vec<Address>,
    /// [default: text]
    #[arg(long)]
    output: Option<Format>,
    #[command(flatten)]
    config: ConfigFlag,
    #[command(flatten)]
    fleet: FleetFlags,
}

/// Parses a target. net-snmp's commands take OIDs after the host, so if the text looks like an OID,
/// the message names the flags to use instead.
fn target(text: &str) -> Result<Address> {
    let address = text.parse::<Address>();
    // Text of up to four numbers is more likely a mistyped IPv4 address than an OID.
    let is_like_ipv4 =
        text.starts_with(|it: char| it.is_ascii_digit()) && text.split('.').count() <= 4;
    let is_oid = !is_like_ipv4 && Catalogue::built_in().oid(text).is_ok();
    let hint = format!("to read an OID, write --walk {0} or --get {0}", text.escape_debug());
    ensure!(address.is_ok() || !is_oid, "it is not an address; {hint}");
    if is_oid && matches!(address, Ok(Address::Host { .. })) {
        _ = writeln!(io::stderr(), "note: {text} is taken for a host name; {hint}");
    }
    Ok(address?)
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = flags.config.read()?;
    if !flags.targets.is_empty() {
        // Targets on the command line replace the configuration's inventory.
        config.inventory = None;
    }
    flags.fleet.apply(&mut config);
    let targets = Targets::new(&config, inventory(&config, flags.targets)?)?;
    let format = flags.output.or(config.poll.output).unwrap_or(Format::Text);
    let devices = targets.devices().len();
    // A bar between lines of results would garble both.
    let with_bar = devices > 1 && (format == Format::None || !io::stdout().is_terminal());
    let (progress, stdout) = (Progress::new(devices, with_bar), Mutex::new(process::raw_stdout()?));
    let threads = Threads::new(&config.snmp, devices as f64 / SOON.as_secs_f64())?;
    let (mut shares, absent) = (Vec::new(), AbsentObjects::new(targets.profiles()));
    let settings = config.snmp.poller()?;
    for (thread, limits) in threads.limits(&targets, settings.limits).into_iter().enumerate() {
        let mut poller = Poller::new(settings.clone())?;
        poller.set_limits(limits);
        targets.group_limits().for_each(|(group, limits)| poller.set_group_limits(group, limits));
        let catalogue =
            Catalogue::with_profiles(targets.profiles().iter().map(|profile| &**profile));
        let mut printer = Printer::new(SharedFile(&stdout), format, catalogue, devices > 1);
        if thread > 0 {
            printer.skip_header();
        }
        shares.push((
            thread,
            poller,
            Report { printer, progress: &progress, absent: absent.clone() },
        ));
    }
    shares[0].2.printer.flush().context(CANNOT_WRITE)?;

    let poll_share = |(thread, mut poller, mut report)| {
        let order = order(&targets, |position| threads.of(&targets, position) == thread);
        process::on_one_thread(async {
            poll_all(&targets, &order, &mut poller, &mut report).await.context(CANNOT_WRITE)?;
            Ok((poller.stats(), report.absent))
        })
    };
    let (stats, absences): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let spawn = |share| {
            thread::Builder::new().name("poll".into()).spawn_scoped(scope, || poll_share(share))
        };
        let others = shares.drain(1..).map(spawn).collect::<io::Result<Vec<_>>>()?;
        let own = Vec::from_iter(shares.drain(..).map(poll_share));
        let others = others.into_iter().map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)));
        own.into_iter().chain(others).collect::<Result<_>>()
    })?;
    let _ = writeln!(io::stderr(), "{}", progress.finish(&stats));
    for warning in absences.into_iter().fold(absent, AbsentObjects::merge).warnings() {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    Ok(if progress.all_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn inventory(config: &Config, targets: Vec<Address>) -> Result<Inventory> {
    let options = Options { keep_tags: false, ..Options::default() };
    let mut inventory = config
        .inventory
        .as_ref()
        .map_or_else(|| Ok(Inventory::default()), |it| Inventory::read(it, options))?;
    let mut named = HashSet::new();
    for target in targets {
        let device = Device::at(target)?;
        ensure!(named.insert(device.id.clone()), "{} is given twice", device.id);
        inventory.devices.push(device);
    }
    if !named.is_empty() {
        let twice =
            inventory.devices.iter().find(|device| device.line > 0 && named.contains(&device.id));
        twice.map_or(Ok(()), |it| {
            Err(anyhow::anyhow!("{} is also on line {} of the inventory", it.id, it.line))
        })?;
    }
    ensure!(!inventory.devices.is_empty(), "no devices: give a TARGET or --inventory");
    Ok(inventory)
}

/// The order in which to poll the devices whose positions are `wanted`. If any group has a cap, the
/// groups are interleaved, so that all of them are busy at once.
fn order(targets: &Targets, wanted: impl Fn(usize) -> bool) -> Vec<u32> {
    let all = 0..targets.devices().len() as u32;
    let mut order: Vec<_> = all.filter(|&position| wanted(position as usize)).collect();
    if targets.group_limits().any(|(_, limits)| limits != Limits::NONE) {
        let mut seen = HashMap::<_, u32>::new();
        let rank = |&position: &u32| {
            *seen
                .entry(targets.class(position as usize).group)
                .and_modify(|it| *it += 1)
                .or_default()
        };
        let mut ranked: Vec<_> = order.iter().map(rank).zip(order.iter().copied()).collect();
        ranked.sort_unstable();
        order = ranked.into_iter().map(|(_, position)| position).collect();
    }
    order
}

async fn poll_all(
    targets: &Targets,
    order: &[u32],
    poller: &mut Poller<u32>,
    report: &mut Report<'_>,
) -> io::Result<()> {
    let plans: Vec<_> = targets.profiles().iter().map(|it| targets::plan(it)).collect();
    let device = |position: u32| &targets.devices()[position as usize];
    let job = |position: u32, address| {
        let class = targets.class(position as usize);
        let mut job = Job::new(class.target(address), &plans[class.profile], position);
        job.group = class.group;
        job
    };
    let numbered = order.iter().filter_map(|&position| match device(position).address {
        Address::Socket(address) => Some(job(position, address)),
        Address::Host { .. } => None,
    });
    let lookups = order.iter().filter_map(|&position| match &device(position).address {
        Address::Host { name, port } => {
            Some(targets::resolve(name, *port).map(move |found| (position, found)))
        }
        Address::Socket(_) => None,
    });
    let unresolved = RefCell::new(Vec::new());
    let named = stream::iter(lookups).buffer_unordered(targets::CONCURRENT_LOOKUPS).filter_map(
        |(position, found)| {
            let found = found.map_err(|error| unresolved.borrow_mut().push((position, error)));
            ready(found.ok().map(|address| job(position, address)))
        },
    );

    let mut outcomes = pin!(poller.run(stream::select(stream::iter(numbered), named)));
    loop {
        let next = match outcomes.next().now_or_never() {
            Some(next) => next,
            None => {
                report.printer.flush()?;
                report.progress.draw();
                outcomes.next().await
            }
        };
        for (position, error) in unresolved.take() {
            let (device, nothing) = (device(position), SnapshotBuf::default());
            let ending =
                Ending { status: Status::Error, error: Some(&error), at: SystemTime::now() };
            report.add(device, &device.address, ending, nothing.as_snapshot())?;
        }
        let Some(outcome) = next else { return report.printer.flush() };
        let error = outcome.failure.as_ref().map(|failure| failure as &dyn Display);
        let ending = Ending {
            status: outcome.status(),
            error,
            at: SystemTime::now() - outcome.started.elapsed(),
        };
        report.add(
            device(outcome.tag),
            &outcome.address,
            ending,
            outcome.snapshot.as_snapshot(),
        )?;
    }
}

/// Where one thread's results go.
struct Report<'a> {
    printer: Printer<SharedFile<'a>>,
    progress: &'a Progress,
    absent: AbsentObjects,
}

/// A file that several threads write to, without mixing the bytes of their writes.
struct SharedFile<'a>(&'a Mutex<File>);

impl Write for SharedFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(self.0).write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Ending<'a> {
    status: Status,
    error: Option<&'a dyn Display>,
    at: SystemTime,
}

impl Report<'_> {
    fn add(
        &mut self,
        device: &Device,
        address: &dyn Display,
        ending: Ending<'_>,
        values: Snapshot<'_>,
    ) -> io::Result<()> {
        let Ending { status, error, at } = ending;
        self.progress.count(status);
        self.absent.note(values);
        device.id.with_text(|id| {
            let heading =
                Heading { id, address, status: status.name(), error, collected_at: Some(at) };
            self.printer.print(&heading, values.runs())
        })
    }
}

#[cfg(test)]
mod tests {
    use cablewatch::sim::{self, Simulator};
    use serde_json::Value as Json;

    use super::*;

    /// The test uses a name with a NUL in it, which fails without a query to a name server. No name
    /// that the command line accepts is sure to do that.
    #[tokio::test]
    async fn a_host_that_does_not_resolve_fails_alone() {
        let simulator = Simulator::start(sim::Config::new(1)).unwrap();
        let config = Config { get: vec!["sysName".into()], ..Config::default() };
        let targets =
            vec!["nowhere".parse().unwrap(), Address::Socket(simulator.device(0).address())];
        let mut inventory = inventory(&config, targets).unwrap();
        inventory.devices[0].address = Address::Host { name: "no\0where".into(), port: 161 };
        let targets = Targets::new(&config, inventory).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let catalogue = Catalogue::with_profiles([]);
        let (sink, progress) = (Mutex::new(file.reopen().unwrap()), &Progress::new(2, false));
        let mut report = Report {
            printer: Printer::new(SharedFile(&sink), Format::Jsonl, catalogue, true),
            progress,
            absent: AbsentObjects::new(targets.profiles()),
        };
        let mut poller = Poller::new(config.snmp.poller().unwrap()).unwrap();
        poll_all(&targets, &[0, 1], &mut poller, &mut report).await.unwrap();

        let lines = serde_json::Deserializer::from_reader(file).into_iter();
        let mut devices: Vec<Json> = lines.map(Result::unwrap).collect();
        devices.sort_by_key(|device| device["id"] == "nowhere");
        let [found, lost] = &devices[..] else { panic!("{devices:?}") };
        assert_eq!([&found["status"], &lost["status"]], ["ok", "error"]);
        assert!(lost["error"].as_str().unwrap().starts_with("cannot resolve "));
        assert!(!report.progress.all_ok());
    }
}
