//! Children on a core of their own, and what they cost.
//!
//! Each is started by a launcher, which is a fresh copy of the benchmark. A process inherits the
//! peak resident size of the one that starts it, so a benchmark that has grown must not start it
//! directly.

use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::process::CommandExt,
    process::{self, Child, ChildStdout, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use nix::{
    sys::{
        resource::{self, UsageWho, getrusage},
        time::TimeValLike,
    },
    unistd::Pid,
};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// Set for a launcher: which [`Core`] to take.
const CORE: &str = "BENCH_LAUNCH_CORE";
/// Set for a launcher that stays, and writes its child's [`Usage`] to this file.
const REPORT: &str = "BENCH_LAUNCH_REPORT";

/// A position among the cores that the benchmark may use.
#[derive(Clone, Copy, Debug)]
pub enum Core {
    Simulator = 0,
    Contender = 1,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Usage {
    /// User plus system time.
    pub cpu: Duration,
    pub wall: Duration,
    /// In bytes. It is never below the launcher's own, which is a few MiB.
    pub peak_resident: u64,
}

#[derive(Debug)]
pub struct Finished {
    pub usage: Usage,
    pub status: ExitStatus,
    pub stderr: String,
}

/// A command that runs `program` on one core (on Linux), under the process id of its [`Child`].
pub fn pinned(program: impl AsRef<OsStr>, core: Core) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(program).env(CORE, (core as usize).to_string()).stdin(Stdio::null());
    command.env_remove("CABLEWATCH_COMMUNITY");
    Ok(command)
}

/// Runs a [`pinned`] command to its end. If its output is a pipe, `read` gets it.
pub fn measure(
    command: &mut Command,
    read: impl FnOnce(ChildStdout) -> Result<()>,
) -> Result<Finished> {
    let (report, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let mut child = command.env(REPORT, report.path()).stderr(stderr.reopen()?).spawn()?;
    let read = child.stdout.take().map_or(Ok(()), read);
    let status = child.wait()?;
    read?;
    let stderr = fs::read_to_string(stderr)?;
    let usage = serde_json::from_reader(report).with_context(|| format!("no report: {stderr}"))?;
    Ok(Finished { usage, status, stderr })
}

/// Does a launcher's work and exits, if this process is one.
pub fn launch_if_asked() -> Result<()> {
    let Ok(core) = env::var(CORE) else { return Ok(()) };
    pin(core.parse()?)?;
    let mut arguments = env::args_os().skip(1);
    let mut command = Command::new(arguments.next().context("nothing to launch")?);
    command.args(arguments).env_remove(CORE).env_remove(REPORT);
    let Some(report) = env::var_os(REPORT) else { return Err(command.exec().into()) };

    let started = Instant::now();
    let status = command.status()?;
    let (wall, used) = (started.elapsed(), getrusage(UsageWho::RUSAGE_CHILDREN)?);
    let micros = (used.user_time() + used.system_time()).num_microseconds();
    let usage = Usage {
        cpu: Duration::from_micros(micros.try_into()?),
        wall,
        peak_resident: peak_resident(&used)?,
    };
    fs::write(report, serde_json::to_vec(&usage)?)?;
    process::exit(status.code().with_context(|| format!("the child ended with {status}"))?)
}

/// The most memory that this process has had resident so far, in bytes.
pub fn own_peak_resident() -> Result<u64> {
    peak_resident(&getrusage(UsageWho::RUSAGE_SELF)?)
}

fn peak_resident(used: &resource::Usage) -> Result<u64> {
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Ok(u64::try_from(used.max_rss())? * unit)
}

pub fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// The user plus system time of a running child, where the system tells.
pub fn cpu_so_far(child: &Child) -> Option<Duration> {
    #[cfg(target_os = "linux")]
    return Some(nix::time::clock_getcpuclockid(pid(child)).ok()?.now().ok()?.into());
    #[cfg(not(target_os = "linux"))]
    return Some(child).and(None);
}

#[cfg(target_os = "linux")]
fn pin(position: usize) -> Result<()> {
    use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};

    let allowed = sched_getaffinity(Pid::this())?;
    let cores: Vec<_> = (0..CpuSet::count()).filter(|&it| allowed.is_set(it) == Ok(true)).collect();
    let mut only = CpuSet::new();
    only.set(cores[position % cores.len()])?;
    Ok(sched_setaffinity(Pid::this(), &only)?)
}

#[cfg(not(target_os = "linux"))]
fn pin(_: usize) -> Result<()> {
    Ok(())
}
