//! Samples the stack of whichever thread is using the CPU, with pprof-rs.
//!
//! Dropping its guard disarms the timer and then sets `SIGPROF` to be ignored. It does not restore
//! the default action, so a signal that is still on its way cannot end the process.

use std::time::Duration;

use nix::sys::signal::{self, SigSet, Signal};
use pprof::{ProfilerGuard, ProfilerGuardBuilder};

use super::Error;
use super::recorder::Client;
use super::stacks::{Stack, Stacks, Weight};
use super::symbols::{Symbols, instructions};

/// Samples per second of CPU time. Not 100, which would keep step with periodic work.
const HERTZ: i32 = 99;

/// The handler calls into both, and must not do so on top of themselves. Blocking libc, as is often
/// advised, would drop every sample taken in a system call.
const BLOCKED_LIBRARIES: [&str; 2] = ["libgcc", "vdso"];

pub(super) fn sample(duration: Duration, client: &Client) -> Result<Stacks, Error> {
    warm_up()?;
    let sampler = start(HERTZ)?;
    let report = client.wait(duration).map(|()| sampler.report().build_unresolved());
    drop(sampler);
    // Starting the sampler parses debug information, tens of megabytes that nothing here reads.
    backtrace::clear_symbol_cache();
    let report = report?.map_err(Error::failed("read the samples"))?;

    let samples = report.data.keys();
    let symbols = Symbols::resolve(
        samples.flat_map(|sample| instructions(sample.frames.iter().map(|frame| frame.ip))),
    );
    let stacks = report.data.iter().map(|(sample, &count)| {
        let thread = String::from_utf8_lossy(&sample.thread_name[..sample.thread_name_length]);
        Stack {
            functions: symbols.functions(instructions(sample.frames.iter().map(|frame| frame.ip))),
            thread: Some(thread.into()),
            weight: count as i64,
        }
    });
    let period = Duration::from_secs(1) / HERTZ.unsigned_abs();
    Ok(Stacks {
        stacks: stacks.collect(),
        weight: Weight::CpuSamples { period },
        start: report.timing.start_time,
        duration: report.timing.duration,
    })
}

/// Takes one sample here, where it is safe to allocate. The unwinder loads its tables in the first
/// signal handler that runs, which deadlocks if that signal interrupted `malloc`.
///
/// Stopping also renews pprof-rs's temporary file, which a cleaner may have removed since the last
/// profile, so this comes before every one.
fn warm_up() -> Result<(), Error> {
    // The timer's interval rounds down to zero, which leaves it off: ours is the only signal.
    let _sampler = start(i32::MAX)?;
    SigSet::from(Signal::SIGPROF)
        .thread_unblock()
        .and_then(|()| signal::raise(Signal::SIGPROF))
        .map_err(Error::failed("raise SIGPROF"))
}

fn start(hertz: i32) -> Result<ProfilerGuard<'static>, Error> {
    let builder = ProfilerGuardBuilder::default().frequency(hertz).blocklist(&BLOCKED_LIBRARIES);
    builder.build().map_err(Error::failed(
        "start the sampler, which needs a writable TMPDIR and no other user of pprof-rs",
    ))
}
