//! The progress bar and the closing summary of `poll`, on standard error.

use std::{fmt::Write, time::Instant};

use cablewatch::{
    poll::{Stats, Status},
    snmp::Oddity,
};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::support::units::whole_milliseconds;

const STATUSES: [Status; 5] =
    [Status::Ok, Status::Partial, Status::Timeout, Status::Malformed, Status::Error];

pub(super) struct Progress {
    bar: ProgressBar,
    started: Instant,
    counts: [u64; STATUSES.len()],
}

impl Progress {
    /// The bar shows only on a terminal, and only if `wanted`.
    pub(super) fn new(devices: usize, wanted: bool) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} devices, {eta} left");
        let bar = if wanted { ProgressBar::new(devices as u64) } else { ProgressBar::hidden() };
        let bar = bar.with_style(style.expect("the template is valid"));
        Self { bar, started: Instant::now(), counts: Default::default() }
    }

    pub(super) fn count(&mut self, status: Status) {
        self.counts[STATUSES.iter().position(|&it| it == status).unwrap_or(STATUSES.len() - 1)] +=
            1;
        // The bar is normally drawn when the poller is idle, which under load it never is.
        if self.done().is_multiple_of(1024) {
            self.draw();
        }
    }

    pub(super) fn draw(&self) {
        self.bar.set_position(self.done());
    }

    fn done(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub(super) fn all_ok(&self) -> bool {
        self.counts[0] == self.done()
    }

    /// Clears the bar, and returns the summary.
    pub(super) fn finish(&self, stats: &Stats) -> String {
        self.bar.finish_and_clear();
        let elapsed = whole_milliseconds(self.started.elapsed());
        let plural = if self.done() == 1 { "" } else { "s" };
        let statuses = listing(STATUSES.iter().map(|status| status.name()).zip(self.counts));
        let mut summary =
            format!("{} device{plural} in {elapsed:?}: {statuses}\n", HumanCount(self.done()));
        let (requests, retries) = (HumanCount(stats.requests), HumanCount(stats.retries));
        let (timeouts, drops) =
            (HumanCount(stats.timeouts), HumanCount(stats.kernel_drops + stats.send_drops));
        let _ = write!(
            summary,
            "requests {requests}, retries {retries}, timeouts {timeouts}, kernel drops {drops}"
        );
        let unusual = [
            ("stray datagrams", stats.strays),
            ("undecodable replies", stats.malformed),
            ("refused replies", stats.refused),
            ("unauthentic replies", stats.unauthentic),
            ("devices not retried", stats.retries_shed),
        ];
        let oddities = Oddity::ALL.iter().map(|&oddity| (oddity.name(), stats.oddity(oddity)));
        match listing(unusual.into_iter().chain(oddities)) {
            odd if odd.is_empty() => summary,
            odd => format!("{summary}\nodd: {odd}"),
        }
    }
}

/// The counts above zero, as `3 ok, 1 timeout`.
fn listing(counts: impl Iterator<Item = (&'static str, u64)>) -> String {
    let parts = counts
        .filter(|&(_, count)| count > 0)
        .map(|(name, count)| format!("{} {name}", HumanCount(count)));
    parts.collect::<Vec<_>>().join(", ")
}
