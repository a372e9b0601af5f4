//! The watcher's metrics, and its warning when it cannot keep up. No label names a device.

use std::time::{Duration, Instant};

use cablewatch::{poll::Stats, snmp::Oddity};
use metrics::{
    Counter, Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge,
    histogram,
};

use super::{
    pollers::Load,
    schedule::{decision::Skip, scheduler::Schedule},
};
use crate::{store::Status, support::throttle::Throttle};

/// How often lateness is sampled. Devices that are due together are equally late, so one sample
/// stands for all of them.
const SAMPLE_EVERY: Duration = Duration::from_millis(10);
const WARN_EVERY: Duration = Duration::from_secs(10);
const SKIPS: [&str; 7] = ["late", "busy", "backed_off", "paused", "held", "abandoned", "offline"];

type Total = (&'static str, &'static str, fn(&Stats) -> u64);

const TOTALS: [Total; 11] = [
    ("cablewatch_snmp_requests_total", "Requests sent, retries included.", |it| it.requests),
    ("cablewatch_snmp_retries_total", "Requests that repeated an unanswered one.", |it| it.retries),
    ("cablewatch_snmp_timeouts_total", "Requests whose wait ran out.", |it| it.timeouts),
    ("cablewatch_snmp_replies_total", "Replies used.", |it| it.replies),
    ("cablewatch_snmp_strays_total", "Duplicate, late and foreign datagrams.", |it| it.strays),
    ("cablewatch_snmp_malformed_total", "Replies that could not be decoded.", |it| it.malformed),
    ("cablewatch_snmp_refused_total", "Replies refused for coming from another address.", |it| {
        it.refused
    }),
    ("cablewatch_snmp_reports_total", "SNMPv3 Reports, discovery included.", |it| it.reports),
    ("cablewatch_snmp_unauthentic_total", "Replies that SNMPv3's security refused.", |it| {
        it.unauthentic
    }),
    ("cablewatch_snmp_retries_shed_total", "Polls that went without their retries.", |it| {
        it.retries_shed
    }),
    ("cablewatch_snmp_kernel_drops_total", "Replies that the kernel had no room for.", |it| {
        it.kernel_drops
    }),
];
const SEND_DROPS: &str = "cablewatch_snmp_send_drops_total";

pub(super) struct WatcherMetrics {
    /// One counter for each status, from `Ok` to `Error`.
    polls: [Counter; Status::Error as usize],
    skips: [Counter; SKIPS.len()],
    lateness: Histogram,
    sampled_at: Instant,
    /// One for each poller.
    published: Vec<Stats>,
    late: u64,
    warning: Throttle,
}

impl WatcherMetrics {
    pub(super) fn new(now: Instant) -> Self {
        describe_counter!("cablewatch_polls_total", "Polls, by how they ended.");
        describe_counter!(
            "cablewatch_polls_skipped_total",
            "Slots of the schedule that were not used, by reason."
        );
        describe_counter!(
            "cablewatch_snmp_oddities_total",
            "Replies that departed from the standard, by kind."
        );
        describe_counter!(
            "cablewatch_reloads_total",
            "Reloads of the inventory and profiles, by outcome."
        );
        describe_counter!(
            "cablewatch_mac_mismatches_total",
            "Polls of a modem that were thrown away for lacking its MAC."
        );
        counter!("cablewatch_mac_mismatches_total").increment(0);
        describe_histogram!(
            "cablewatch_poll_lateness_seconds",
            "How long after its slot a poll started; sampled."
        );
        describe_gauge!("cablewatch_devices", "Devices in the inventory.");
        describe_gauge!(
            "cablewatch_devices_stale",
            "Devices of this watcher that it has not read in full within max_age."
        );
        describe_gauge!(
            "cablewatch_devices_backed_off",
            "Silent devices that are polled less often."
        );
        describe_gauge!(
            "cablewatch_polls_pending",
            "Polls that are in progress or wait for the caps."
        );
        describe_counter!(SEND_DROPS, "Requests that the kernel had no room for.");
        TOTALS.iter().for_each(|&(name, help, _)| describe_counter!(name, help));
        Self {
            polls: std::array::from_fn(
                |at| counter!("cablewatch_polls_total", "status" => Status::ALL[at + 1].as_str()),
            ),
            skips: SKIPS
                .map(|reason| counter!("cablewatch_polls_skipped_total", "reason" => reason)),
            lateness: histogram!("cablewatch_poll_lateness_seconds"),
            sampled_at: now,
            published: Vec::new(),
            late: 0,
            warning: Throttle::once_in(WARN_EVERY),
        }
    }

    pub(super) fn poll(&mut self, status: Status, slot: Instant, started: Instant) {
        self.polls[status as usize - 1].increment(1);
        if started >= self.sampled_at + SAMPLE_EVERY {
            self.sampled_at = started;
            self.lateness.record(started - slot);
        }
    }

    pub(super) fn skip(&mut self, reason: Skip) {
        self.skips[reason as usize].increment(1);
        self.late += u64::from(reason == Skip::Late);
    }

    /// Publishes the figures that the poller and the schedule keep, and warns if polls were too
    /// late.
    pub(super) fn publish(&mut self, now: Instant, schedule: &Schedule, loads: &[Load]) {
        self.published.resize(loads.len(), Stats::default());
        let pairs = || loads.iter().map(|load| &load.stats).zip(&self.published);
        let growth = |total: &dyn Fn(&Stats) -> u64| {
            pairs().map(|(new, old)| total(new).saturating_sub(total(old))).sum()
        };
        for (name, _, total) in TOTALS {
            counter!(name).increment(growth(&total));
        }
        // Every poller counts the drops of the whole machine, so these must not be added up.
        let drops = pairs().map(|(new, old)| new.send_drops.saturating_sub(old.send_drops));
        counter!(SEND_DROPS).increment(drops.max().unwrap_or(0));
        for &oddity in Oddity::ALL {
            let new = growth(&|it| it.oddity(oddity));
            counter!("cablewatch_snmp_oddities_total", "kind" => oddity.name()).increment(new);
        }
        self.published = loads.iter().map(|load| load.stats.clone()).collect();
        let pending: usize = loads.iter().map(|load| load.pending).sum();
        let (stale, silent) = schedule.stale_and_silent(now);
        gauge!("cablewatch_devices").set(schedule.fleet().keys.len() as f64);
        gauge!("cablewatch_devices_stale").set(stale as f64);
        gauge!("cablewatch_devices_backed_off").set(silent as f64);
        gauge!("cablewatch_polls_pending").set(pending as f64);

        if self.late > 0 && self.warning.is_due(now) {
            let late = std::mem::take(&mut self.late);
            tracing::warn!(
                "cannot keep up: skipped {late} polls that could not start in time, and {stale} devices are stale; \
                 raise max_age, the caps or --threads"
            );
        }
    }
}
