//! The progress bar and the closing summary of `poll`, on standard error.

use std::{
    fmt::Write,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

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
    counts: [AtomicU64; STATUSES.len()],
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

    pub(super) fn count(&self, status: Status) {
        let position = STATUSES.iter().position(|&it| it == status).unwrap_or(STATUSES.len() - 1);
        self.counts[position].fetch_add(1, Relaxed);
        // The bar is normally drawn when the poller is idle, which under load it never is.
        if self.done().is_multiple_of(1024) {
            self.draw();
        }
    }

    pub(super) fn draw(&self) {
        self.bar.set_position(self.done());
    }

    fn counts(&self) -> impl Iterator<Item = u64> {
        self.counts.iter().map(|count| count.load(Relaxed))
    }

    fn done(&self) -> u64 {
        self.counts().sum()
    }

    pub(super) fn all_ok(&self) -> bool {
        self.counts[0].load(Relaxed) == self.done()
    }

    /// Clears the bar, and returns the summary. `stats` has the totals of each thread.
    pub(super) fn finish(&self, stats: &[Stats]) -> String {
        let sum = |count: &dyn Fn(&Stats) -> u64| stats.iter().map(count).sum::<u64>();
        self.bar.finish_and_clear();
        let elapsed = whole_milliseconds(self.started.elapsed());
        let plural = if self.done() == 1 { "" } else { "s" };
        let statuses = listing(STATUSES.iter().map(|status| status.name()).zip(self.counts()));
        let mut summary =
            format!("{} device{plural} in {elapsed:?}: {statuses}\n", HumanCount(self.done()));
        // Every poller counts the send drops of the whole machine, so these must not be added up.
        let send_drops = stats.iter().map(|it| it.send_drops).max().unwrap_or(0);
        let drops = HumanCount(sum(&|it| it.kernel_drops) + send_drops);
        let [requests, retries, timeouts] =
            [sum(&|it| it.requests), sum(&|it| it.retries), sum(&|it| it.timeouts)].map(HumanCount);
        let _ = write!(
            summary,
            "requests {requests}, retries {retries}, timeouts {timeouts}, kernel drops {drops}"
        );
        let unusual = [
            ("stray datagrams", sum(&|it| it.strays)),
            ("undecodable replies", sum(&|it| it.malformed)),
            ("refused replies", sum(&|it| it.refused)),
            ("unauthentic replies", sum(&|it| it.unauthentic)),
            ("devices not retried", sum(&|it| it.retries_shed)),
        ];
        let oddities =
            Oddity::ALL.iter().map(|&oddity| (oddity.name(), sum(&|it| it.oddity(oddity))));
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
