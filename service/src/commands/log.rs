//! The log, which goes to standard error.
//!
//! A long-running command logs through a bounded queue, so that a stalled reader of the log cannot
//! stall the command. Lines that do not fit in the queue are dropped and counted.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    os::fd::AsFd,
    sync::mpsc,
    thread,
    time::Duration,
};

use metrics::{counter, describe_counter};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::{self, MakeWriter, writer::BoxMakeWriter},
    prelude::*,
};

const QUEUED_LINES: usize = 1024;
/// How long the process waits for the queue to be written before it exits.
const FLUSH_DEADLINE: Duration = Duration::from_millis(1500);
const DROPPED: &str = "cablewatch_log_dropped_lines_total";

pub(super) struct Log(Option<(Queue, WorkerGuard)>);

impl Log {
    /// Writes each line at once, in order with what the command itself prints.
    pub(super) fn direct() -> Self {
        install(BoxMakeWriter::new(io::stderr));
        Self(None)
    }

    pub(super) fn queued() -> Self {
        // A copy of the descriptor, so that a write which blocks does not hold the lock on
        // `stderr`.
        let Ok(stderr) = io::stderr().as_fd().try_clone_to_owned() else { return Self::direct() };
        let (queue, worker) = Queue::start(File::from(stderr));
        install(BoxMakeWriter::new(queue.clone()));
        // The default panic hook writes straight to standard error, and so could block.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!("thread {} {panic}", thread::current().name().unwrap_or("?"));
        }));
        Self(Some((queue, worker)))
    }

    /// Writes why the command failed. If this write fails too, only the exit code reports the
    /// failure.
    pub(super) fn error(&mut self, error: &anyhow::Error) {
        let line = format!("error: {error:#}\n");
        _ = match &mut self.0 {
            Some((queue, _)) => queue.write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let Some((_, worker)) = self.0.take() else { return };
        // If the queue is full, dropping the guard prints to standard output, which may be stalled
        // too. So drop it on another thread, and wait for a limited time.
        let (done, flushed) = mpsc::channel::<()>();
        _ = thread::Builder::new().spawn(|| drop((worker, done)));
        _ = flushed.recv_timeout(FLUSH_DEADLINE);
    }
}

fn install(writer: BoxMakeWriter) {
    let lines = fmt::layer().with_writer(writer).with_ansi(io::stderr().is_terminal());
    // mib-rs logs its progress and counts its faults. We name those faults ourselves.
    let filter =
        Targets::new().with_default(LevelFilter::INFO).with_target("mib_rs", LevelFilter::OFF);
    tracing_subscriber::registry()
        .with(lines.with_target(false).with_filter(filter))
        .with(cablewatch_profiling::trace_layer())
        .init();
}

#[derive(Clone)]
struct Queue(NonBlocking);

impl Queue {
    fn start(sink: impl Write + Send + 'static) -> (Self, WorkerGuard) {
        let builder = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).lossy(true);
        let (queue, worker) = builder.thread_name("log").finish(sink);
        (Self(queue), worker)
    }
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let written = self.0.write(line);
        // The metrics recorder is installed after the log, so the counter is described again with
        // each line.
        describe_counter!(
            DROPPED,
            "Lines of the log that were dropped because its reader was too slow."
        );
        counter!(DROPPED).absolute(self.0.error_counter().dropped_lines() as u64);
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl MakeWriter<'_> for Queue {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        self.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use metrics_exporter_prometheus::PrometheusBuilder;

    use super::*;

    #[test]
    fn each_line_is_either_written_or_counted_as_dropped() {
        const LINES: usize = 5 * QUEUED_LINES;
        let (mut reader, writer) = io::pipe().unwrap();
        let ((mut queue, worker), recorder) =
            (Queue::start(writer), PrometheusBuilder::new().build_recorder());
        metrics::with_local_recorder(&recorder, || {
            (0..LINES).for_each(|_| queue.write_all(&[b'x'; 100]).unwrap())
        });

        let reading = thread::spawn(move || reader.read_to_end(&mut Vec::new()).unwrap() / 100);
        drop((queue, worker));
        let (written, page) = (reading.join().unwrap(), recorder.handle().render());
        assert!(
            written < LINES && page.contains(&format!("{DROPPED} {}\n", LINES - written)),
            "{written}: {page}"
        );
    }
}
