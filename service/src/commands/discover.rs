//! `cablewatch discover`: walks each CMTS once. It opens no database and sends nothing to modems.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use indicatif::HumanCount;

use super::process;
use crate::{
    config::{Config, ConfigFlag, FleetFlags},
    fleet::discovery::{self, Lists, Walk},
    output::defuse_formulas,
    store::{FleetSource, discovered::Modem},
    support::{
        tags::{MAC_DOMAIN_TAG, NODE_TAG, NOT_POLLED_TAG},
        time::Timestamp,
    },
    watch::Fleet,
};

const COLUMNS: [&str; 10] = [
    "id",
    "address",
    "group",
    "credentials",
    MAC_DOMAIN_TAG,
    NODE_TAG,
    "state",
    "ipv4",
    "ipv6",
    NOT_POLLED_TAG,
];

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Flags {
    /// The CMTSes to walk, by their names in the configuration [default: all]
    #[arg(value_name = "CMTS")]
    names: Vec<String>,
    /// Also print the modems that would not be polled, with the reason and no address
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let mut config = Config { inventory: None, ..flags.config.read()? };
    // A community in the environment overrides the file's, as it does for `watch`.
    FleetFlags::default().apply(&mut config);
    ensure!(!config.cmts.is_empty(), "no CMTS: give --config with a [cmts.NAME] table in it");
    for name in &flags.names {
        ensure!(config.cmts.contains_key(name), "the configuration has no CMTS {name:?}");
    }
    let fleet = Fleet::load(&config)?;
    let chosen = fleet.walkers.iter();
    let chosen = chosen.filter(|it| flags.names.is_empty() || flags.names.contains(&it.name));
    let (mut lists, mut errors, at) = (Lists::default(), BTreeMap::new(), Timestamp::now());
    process::on_one_thread(async {
        let walks = stream::iter(chosen).map(|it| async move { (it, it.walk().await) });
        let mut walks = walks.buffer_unordered(config.discovery.max_walks.get().into());
        while let Some((walker, walk)) = walks.next().await {
            errors.insert(walker.name.as_str(), walk.error.clone());
            lists.set(&walker.name, modems(walk, at, &config));
        }
        Ok(())
    })?;

    let found = fleet.with_modems(&lists);
    let excluded = print(found.as_ref().unwrap_or(&fleet), &lists, flags.all)?;
    for (name, error) in &errors {
        summarize(name, lists.of(name), excluded.get(*name), error.as_deref())?;
    }
    Ok(u8::from(errors.values().any(Option::is_some)).into())
}

fn modems(walk: Walk, at: Timestamp, config: &Config) -> Vec<Modem> {
    discovery::apply_walk(Vec::new(), walk, at, Duration::ZERO, &config.discovery).modems
}

/// How many online modems are not polled, by the reason.
type ExcludedCounts = BTreeMap<String, u64>;

/// Prints the inventory, sorted by CMTS and MAC. Returns the counts of excluded modems for each
/// CMTS.
fn print(fleet: &Fleet, lists: &Lists, all: bool) -> Result<BTreeMap<String, ExcludedCounts>> {
    let (targets, mut excluded) = (&fleet.targets, BTreeMap::<_, ExcludedCounts>::new());
    let mut order: Vec<_> = (0..fleet.device_count()).collect();
    order.sort_unstable_by_key(|&at| {
        (targets.class(at).group.map(|it| it.0), &targets.devices()[at].id)
    });
    let mut out = csv::Writer::from_writer(process::raw_stdout()?);
    write_row(&mut out, COLUMNS.map(Into::into))?;
    for at in order {
        let (member, class) = (fleet.member(at), targets.class(at));
        let cmts = member.group.unwrap_or_default();
        let tag = |name| member.tags.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        if let Some(reason) = tag(NOT_POLLED_TAG) {
            *excluded.entry(cmts.to_owned()).or_default().entry(reason).or_default() += 1;
        }
        let list = lists.of(cmts);
        let Ok(place) = list.binary_search_by_key(&fleet.key(at), |it| it.key) else { continue };
        if all || !class.is_offline_or_excluded() {
            let Modem { state, ipv4, ipv6, .. } = &list[place];
            let row = [
                Some(member.id.clone()),
                (!class.is_offline_or_excluded()).then(|| member.address.clone()),
                Some(cmts.to_owned()),
                class.attributes.credentials.clone(),
                tag(MAC_DOMAIN_TAG),
                tag(NODE_TAG),
                Some(state.to_string()),
                ipv4.map(|ip| ip.to_string()),
                ipv6.map(|ip| ip.to_string()),
                tag(NOT_POLLED_TAG).or(class.offline.then(|| "offline".into())),
            ];
            write_row(&mut out, row.map(Option::unwrap_or_default))?;
        }
    }
    out.flush()?;
    Ok(excluded)
}

/// Writes a row, and unwraps an [`io::Error`] so that `main` can recognise a closed pipe.
fn write_row(
    out: &mut csv::Writer<impl Write>,
    mut row: [String; COLUMNS.len()],
) -> io::Result<()> {
    row.iter_mut().for_each(defuse_formulas);
    out.write_record(&row).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })
}

fn summarize(
    cmts: &str,
    modems: &[Modem],
    excluded: Option<&ExcludedCounts>,
    error: Option<&str>,
) -> io::Result<()> {
    let (out, mut states) = (&mut io::stderr(), BTreeMap::<_, u64>::new());
    modems.iter().for_each(|modem| *states.entry(modem.state).or_default() += 1);
    let online = states.iter().filter(|(state, _)| state.is_online()).map(|(_, count)| count).sum();
    let (all, online) = (HumanCount(modems.len() as u64), HumanCount(online));
    writeln!(out, "{cmts}: {all} modems, {online} online")?;
    for (state, count) in states {
        writeln!(out, "{:>9} {state}", HumanCount(count).to_string())?;
    }
    for (reason, &count) in excluded.into_iter().flatten() {
        writeln!(out, "{:>9} online but not polled: {reason}", HumanCount(count).to_string())?;
    }
    error.map_or(Ok(()), |error| writeln!(out, "  the walk was cut short: {error}"))
}
