//! `cablewatch check`: validates the configuration and the files that it names, and predicts the
//! load of `watch`.

mod conntrack;
mod cost;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    num::NonZeroU32,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use indicatif::HumanCount;

use self::cost::{Cost, WIRE_BYTES_A_VALUE};
use crate::{
    config::Config,
    fleet::{
        discovery::Walker,
        inventory::{Address, Device, Inventory},
        targets::{Targets, placeholder_target},
    },
    store,
    support::units::{Size, Span},
    watch::{Fleet, Timing},
};

/// The values that a walk reads for one modem: without `discovery.upstream`, and with it, assuming
/// four single-carrier channels and one OFDMA channel.
const WALKED_VALUES: [f64; 2] = [7.0, 35.0];
/// Fewer than in a modem's reply, since the CMTS's tables have longer OIDs.
const WALKED_VALUES_A_REPLY: f64 = 50.0;
/// A floating-point sum over many devices may exceed the true whole number by this much.
const ROUNDING_ERROR: f64 = 1e-6;

pub(super) use super::watch::Flags;

pub(super) fn run(flags: Flags) -> Result<ExitCode> {
    let config = flags.configure()?;
    config.snmp.poller()?;
    config.watch.timing()?;
    config.store.check()?;
    config.traps.check(&config.credentials)?;
    config.show.check()?;
    config.admin.check()?;
    config.sim.simulator()?;
    let out = &mut io::stdout();
    config.discovery.check()?;
    if config.inventory.is_some() || !config.cmts.is_empty() {
        let fleet = Fleet::load(&config)?;
        if config.inventory.is_some() {
            predict(out, &config, &fleet)?;
        }
        predict_cmtses(out, &config, &fleet)?;
    } else {
        // A placeholder device makes `Targets::new` read and validate the profile and the
        // credentials.
        let wants_something =
            config.profile.is_some() || !config.get.is_empty() || !config.walk.is_empty();
        let mut inventory = Inventory::default();
        inventory.devices.extend(
            wants_something
                .then(|| Device::at(Address::Socket(placeholder_target().address)))
                .transpose()?,
        );
        Targets::new(&config, inventory)?;
        writeln!(out, "no inventory, so no load to predict")?;
    }
    writeln!(out, "ok")?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the load of each CMTS for every 1,000 modems, since their number is not known without
/// asking the CMTS.
fn predict_cmtses(out: &mut impl Write, config: &Config, fleet: &Fleet) -> Result<()> {
    let (targets, interval) = (&fleet.targets, fleet.timing.interval);
    let costs: Vec<_> = targets.profiles().iter().map(|it| Cost::of(it, fleet.timing)).collect();
    let limits: Vec<_> = targets.group_limits().collect();
    for (walker, class) in fleet.walkers.iter().zip(targets.cmts_classes()) {
        let Walker { name, cmts, settings, .. } = walker;
        let (rate, every) = (walker.max_rate(), settings.interval);
        let walk = WALKED_VALUES[usize::from(settings.upstream)] / WALKED_VALUES_A_REPLY;
        writeln!(
            out,
            "cmts      {name} at {}: walked every {every} at up to {rate} requests a second, \
             about {} for each 1,000 modems",
            cmts.address,
            Span(Duration::from_secs_f64(1000.0 * walk / f64::from(rate.get())))
        )?;
        let prefixes: Vec<_> = cmts.prefixes.iter().map(ToString::to_string).collect();
        let profile = targets.profiles()[class.profile].name.escape_debug();
        let paused = if class.paused { ", paused" } else { "" };
        writeln!(
            out,
            "          modems in {}, with profile {profile}{paused}",
            prefixes.join(" ")
        )?;

        let cost = &costs[class.profile];
        let requests = cost.requests(class.target(placeholder_target().address).version)
            + f64::from(u8::from(class.check_mac));
        let requests = requests / interval.as_secs_f64();
        let disk = store::predict(&config.store, 1000, cost.bytes as u64, interval);
        writeln!(
            out,
            "          each 1,000 online take {} requests a second and {} of disk",
            count(1000.0 * requests),
            disk.disk
        )?;
        if let Some(cap) = class.group.and_then(|it| limits[it.0 as usize].1.packets_per_second) {
            let modems = HumanCount((f64::from(cap.get()) / requests + ROUNDING_ERROR) as u64);
            writeln!(out, "          its group's cap of {cap} a second keeps {modems} fresh")?;
        }
    }
    Ok(())
}

fn count(number: f64) -> HumanCount {
    HumanCount((number - ROUNDING_ERROR).ceil() as u64)
}

fn predict(out: &mut impl Write, config: &Config, fleet: &Fleet) -> Result<()> {
    let (targets, Timing { max_age, interval }) = (&fleet.targets, fleet.timing);
    let costs: Vec<_> =
        targets.profiles().iter().map(|profile| Cost::of(profile, fleet.timing)).collect();
    let (mut by_profile, mut by_group) = (vec![0; costs.len()], BTreeMap::new());
    let (mut polled, mut bytes, mut values, mut requests) = (0, 0.0, 0.0, 0.0);
    for (position, device) in targets.devices().iter().enumerate() {
        let class = targets.class(position);
        by_profile[class.profile] += 1;
        if !class.paused {
            let cost = &costs[class.profile];
            let rate = cost.requests(class.target(placeholder_target().address).version)
                / interval.as_secs_f64();
            (polled, bytes, values, requests) =
                (polled + 1, bytes + cost.bytes, values + cost.values, requests + rate);
            if let (Some(name), Some(group)) = (&device.attributes.group, class.group) {
                by_group.entry(name).or_insert((group, 0.0)).1 += rate;
            }
        }
    }

    let devices = targets.devices().len() as u64;
    writeln!(
        out,
        "devices   {}, of which {} paused",
        HumanCount(devices),
        HumanCount(devices - polled)
    )?;
    for ((profile, cost), devices) in targets.profiles().iter().zip(&costs).zip(by_profile) {
        let (name, devices) = (profile.name.escape_debug(), HumanCount(devices));
        writeln!(
            out,
            "profile   {name}: {devices} devices, about {} values each",
            count(cost.values)
        )?;
    }
    let disk = store::predict(&config.store, polled, bytes as u64 / polled.max(1), interval);
    let replies = Size((values * WIRE_BYTES_A_VALUE / interval.as_secs_f64()) as u64);
    writeln!(out, "schedule  every {}, for a max_age of {}", Span(interval), Span(max_age))?;
    writeln!(
        out,
        "network   {} polls, {} requests and {replies} of replies a second",
        count(disk.polls_per_second),
        count(requests)
    )?;
    writeln!(out, "disk      {} in all; {} written a second", disk.disk, disk.written_per_second)?;
    if config.store.history.enabled {
        let span = Span::seconds(disk.history_span.as_secs() / 60 * 60);
        writeln!(out, "history   {}, reaching back {span}", disk.history)?;
        if disk.is_history_cut_short {
            let keep = config.store.history.keep;
            writeln!(out, "          store.history.max_size cuts it short of the {keep} to keep")?;
        }
    }

    let warn = |who: &str, needed: f64, cap: Option<NonZeroU32>| {
        if let Some(cap) = cap.filter(|cap| needed - ROUNDING_ERROR > cap.get().into()) {
            tracing::warn!(
                "{who} needs {} requests a second but is capped at {cap}, so its data will be stale",
                count(needed)
            );
        }
    };
    conntrack::warn_if_outgrown(polled);
    warn("the fleet", requests, config.snmp.max_rate);
    let limits: Vec<_> = targets.group_limits().collect();
    for (name, (group, needed)) in by_group {
        warn(&format!("group {name:?}"), needed, limits[group.0 as usize].1.packets_per_second);
    }
    Ok(())
}
