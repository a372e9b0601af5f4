//! A thread that sends this watcher's reports to the database and reads the lease table back, so
//! that polling never waits for the database.

use std::{
    sync::mpsc as blocking,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::sync::mpsc;

use crate::{
    store::{
        self, Connection, StoreError,
        leases::{ClockReading, LeaseTable, Report},
    },
    support::essential,
};

/// At the start, the database's clock is read this many times, and the most exact reading is used.
const FIRST_READINGS: usize = 8;

/// The handle on the thread. Dropping it ends the thread.
#[derive(Debug)]
pub(super) struct LeaseClient {
    reports: blocking::Sender<Report>,
    answers: mpsc::UnboundedReceiver<Result<LeaseTable, StoreError>>,
}

impl LeaseClient {
    /// Connects, and reads the database's clock. Sending a report and reading the lease table back
    /// fails if it takes longer than `time_limit`.
    pub(super) fn start(
        settings: &store::Settings,
        time_limit: Duration,
    ) -> Result<(Self, ClockReading)> {
        let mut connection = Connection::open(settings)?;
        let mut clock = ClockReading::take(&connection)?;
        for _ in 1..FIRST_READINGS {
            clock = std::cmp::min_by_key(clock, ClockReading::take(&connection)?, |it| it.error);
        }
        // Neither channel can grow, since a report is sent only when the previous one has been
        // answered.
        let ((reports, inbox), (outbox, answers)) =
            (blocking::channel::<Report>(), mpsc::unbounded_channel());
        essential::spawn_thread("leases", move || {
            let mut has_failed = false;
            for report in inbox {
                let answer = round(&mut connection, &report, time_limit, has_failed);
                has_failed = answer.is_err();
                let _ = outbox.send(answer);
            }
        })?;
        Ok((Self { reports, answers }, clock))
    }

    pub(super) fn send(&self, report: Report) {
        // If the thread has failed, no answer comes, and the leases lapse.
        let _ = self.reports.send(report);
    }

    /// The next answer, or none if the thread has failed. This is cancel-safe.
    pub(super) async fn answer(&mut self) -> Option<Result<LeaseTable, StoreError>> {
        self.answers.recv().await
    }

    /// Sends a last report, and says whether it arrived.
    pub(super) async fn finish(self, report: Report) -> bool {
        self.send(report);
        let (Self { reports, mut answers }, mut has_arrived) = (self, false);
        drop(reports);
        while let Some(answer) = answers.recv().await {
            has_arrived = answer.is_ok();
        }
        has_arrived
    }
}

fn round(
    connection: &mut Connection,
    report: &Report,
    time_limit: Duration,
    has_failed: bool,
) -> Result<LeaseTable, StoreError> {
    // After a failure, check that reading works before renewing. A watcher that can write but not
    // read, as on a network path that drops large packets, polls nothing. It must not go on
    // renewing leases that other watchers could use.
    if has_failed {
        connection.set_deadline(Some(Instant::now() + time_limit));
        LeaseTable::read(connection)?;
    }
    connection.set_deadline(Some(Instant::now() + time_limit));
    report.send(connection)?;
    LeaseTable::read(connection)
}
