//! `--profile-time N`: a flame graph and a pprof file for each variant.

use std::{
    cell::{Cell, RefCell},
    error::Error,
    fs::{self, File},
    path::Path,
    sync::Once,
};

use pprof::{ProfilerGuard, ProfilerGuardBuilder, protos::Message};

/// Samples per second. It is prime, so that sampling does not run in lockstep with periodic work.
/// Linux delivers at most one sample per tick, which may be 100 a second, so a higher rate would
/// understate every time.
const FREQUENCY: i32 = 97;

thread_local! {
    static ASKED: Cell<bool> = const { Cell::new(false) };
    static RUNNING: RefCell<Option<ProfilerGuard<'static>>> = const { RefCell::new(None) };
}

/// pprof's own adapter is for an older criterion.
pub(super) struct Pprof;

impl criterion::profiler::Profiler for Pprof {
    /// Criterion calls this before the variant's setup, which does not belong in the profile.
    fn start_profiling(&mut self, _: &str, _: &Path) {
        ASKED.set(true);
    }

    fn stop_profiling(&mut self, id: &str, folder: &Path) {
        let guard = RUNNING.take().expect("the variant started the profiler");
        match write(guard, folder) {
            Ok(()) => println!("{id}: flamegraph.svg and profile.pb are in {}", folder.display()),
            Err(error) => panic!("cannot write the profile to {}: {error}", folder.display()),
        }
    }
}

pub(super) fn start_if_asked() {
    static WARM_UP: Once = Once::new();
    if ASKED.take() {
        WARM_UP.call_once(warm_up);
        RUNNING.set(Some(start(FREQUENCY)));
    }
}

fn start(frequency: i32) -> ProfilerGuard<'static> {
    // Blocking libc as well would drop every sample in `malloc` or in a system call.
    let builder = ProfilerGuardBuilder::default().frequency(frequency);
    builder.blocklist(&["libgcc", "vdso"]).build().expect("the profiler starts")
}

/// The unwinder allocates in its first signal handler, which would deadlock had that interrupted
/// `malloc`.
#[expect(unsafe_code, reason = "raising a signal")]
fn warm_up() {
    let _guard = start(2);
    // SAFETY: `raise` has no preconditions, and the guard has installed a handler for the signal.
    unsafe { libc::raise(libc::SIGPROF) };
}

fn write(guard: ProfilerGuard<'_>, folder: &Path) -> Result<(), Box<dyn Error>> {
    let report = guard.report().build()?;
    drop(guard);
    fs::create_dir_all(folder)?;
    report.flamegraph(File::create(folder.join("flamegraph.svg"))?)?;
    Ok(fs::write(folder.join("profile.pb"), report.pprof()?.encode_to_vec())?)
}
