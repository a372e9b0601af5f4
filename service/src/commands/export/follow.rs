//! `export --follow`: prints each new poll.

use std::{
    convert::Infallible,
    fs::File,
    io::Write,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use crate::{
    commands::process,
    output::{LineStart, LineWriter, Selections, Stored},
    profile::names::ProfileNames,
    store::{
        Reader, Restriction, Settings, StoreError,
        follow::{Cursor, Novelty, Position, Sweep, pause_between_sweeps},
    },
    support::throttle::Throttle,
};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const WARNING_PAUSE: Duration = Duration::from_secs(60);

/// Runs until the output is closed, or the database fails in a way that waiting cannot mend.
pub(super) fn run(
    settings: &Settings,
    restriction: Option<Arc<Restriction>>,
    selections: Selections,
    after: Option<Cursor>,
) -> Result<Infallible> {
    let newest = Sweep::newest(Reader::open(settings)?.connection()?)?;
    let mut follower = Follower {
        position: Position::new(newest, after),
        selections,
        names: ProfileNames::default(),
        lines: LineWriter::default(),
        stdout: process::raw_stdout()?,
    };
    let mut warning = Throttle::once_in(WARNING_PAUSE);
    loop {
        let started = Instant::now();
        // Each sweep opens the database again, since an SQLite file may have been replaced.
        let swept = Reader::open(settings).map_err(Into::into).and_then(|mut reader| {
            reader.restrict(restriction.clone());
            follower.sweep(&mut reader)
        });
        let pause = match swept {
            Ok(pause) => pause,
            Err(error) if error.downcast_ref().is_some_and(is_transient) => {
                if warning.is_due(started) {
                    tracing::warn!("trying again: {error}");
                }
                RETRY_PAUSE
            }
            Err(error) => return Err(error),
        };
        thread::sleep(pause.saturating_sub(started.elapsed()));
    }
}

fn is_transient(error: &StoreError) -> bool {
    use StoreError::{Locked, Missing, ShardDown, Unreachable};
    matches!(error, Locked | Missing(_) | ShardDown(_) | Unreachable(_))
}

struct Follower {
    position: Position,
    selections: Selections,
    names: ProfileNames,
    lines: LineWriter,
    stdout: File,
}

impl Follower {
    /// Prints the new polls, and returns the time from this sweep to the next.
    fn sweep(&mut self, reader: &mut Reader) -> Result<Duration> {
        let Self { position, selections, names, lines, stdout } = self;
        let mut sweep = Sweep::start(reader.connection()?, position.next_sweep(None))?;
        let info = reader.info()?;
        if !names.has_generation(info.generation) {
            *names = ProfileNames::new(info.generation, &reader.profiles()?);
        }
        position.begin_sweep(sweep.to());
        let mut out = Vec::new();
        while let Some(page) = sweep.next_page(reader.connection()?)? {
            out.clear();
            for polled in page {
                let (novelty, device) = (position.advance(&polled), &polled.device);
                if novelty != Novelty::Seen {
                    let names = names.of_or_built_in(&device.profile);
                    let chosen = selections.of(&device.profile, &names);
                    let (start, cursor) =
                        (LineStart::new(&Stored::of_device(device)), position.cursor());
                    lines
                        .write(&mut out, &start, &device.record, chosen, Some((cursor, novelty)))
                        .expect("it has been validated");
                }
            }
            stdout.write_all(&out).context("cannot write the export")?;
        }
        position.end_sweep();
        Ok(pause_between_sweeps(info.interval))
    }
}
