//! Samples the stack of whichever thread is using the CPU, with pprof-rs.
//!
//! Dropping pprof-rs's guard stops the timer and then sets `SIGPROF` to be ignored. It does not
//! restore the default action, so a signal that is still pending cannot kill the process.

use std::time::Duration;

use nix::sys::signal::{self, SigSet, Signal};
use pprof::{ProfilerGuard, ProfilerGuardBuilder};

use super::Error;
use super::recorder::Requester;
use super::stacks::{Stack, Stacks, Weight};
use super::symbols::{Symbols, instructions};

/// Samples per second of CPU time. At 100, sampling could run in lockstep with periodic work.
const HERTZ: i32 = 99;

/// No sample is taken inside these libraries, because the signal handler calls them and they are
/// not reentrant. libc is often listed too, but that would drop every sample taken in a system
/// call.
const BLOCKED_LIBRARIES: [&str; 2] = ["libgcc", "vdso"];

pub(super) fn sample(duration: Duration, client: &Requester) -> Result<Stacks, Error> {
    warm_up()?;
    let sampler = start(HERTZ)?;
    let report = client.wait(duration).map(|()| sampler.report().build_unresolved());
    drop(sampler);
    // Starting the sampler parses and caches tens of megabytes of debug information. It is not used
    // here, so free it.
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
/// Stopping the sampler also recreates pprof-rs's temporary file, which a tmp cleaner may have
/// removed since the last profile. So this runs before every profile.
fn warm_up() -> Result<(), Error> {
    // At this frequency the timer's interval rounds down to zero, which disables it. The signal
    // raised below is then the only one.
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
