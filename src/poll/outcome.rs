//! How a poll ended.

use std::{fmt, net::SocketAddr, time::Instant};

#[cfg(feature = "v3")]
use super::SecurityFailure;
use super::{Failure, Group, Job, Learned, Plan, Remote, Target};
use crate::snapshot::SnapshotBuf;

/// The result of one [`Job`](super::Job).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The job's tag.
    pub tag: T,
    /// The device's address.
    pub address: SocketAddr,
    /// The values that were read, or nothing if the poll was skipped. There is one run for each
    /// part of the plan, but a part inside a walked subtree shares that walk's run.
    pub snapshot: SnapshotBuf,
    /// The first failure, if anything could not be read. An object that the device does not have is
    /// not a failure.
    pub failure: Option<Failure>,
    /// When the first request left, or the poll was skipped.
    pub started: Instant,
    /// How many requests were sent, retries included.
    pub requests: u32,
    /// The learned request sizes, to pass to the device's next job.
    pub learned: Learned,
    /// The SNMPv3 engine state, to pass to the device's next job.
    pub remote: Remote,
    pub(super) job: JobTemplate,
}

/// The fields of a job that `into_next_job` copies.
#[derive(Clone)]
pub(super) struct JobTemplate {
    pub(super) target: Target,
    pub(super) plan: Plan,
    pub(super) group: Option<Group>,
    pub(super) priority: u8,
}

impl fmt::Debug for JobTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl<T> Outcome<T> {
    /// The device's next job: the same target, plan, tag, group and priority, with the
    /// [`learned`](Self::learned) and [`remote`](Self::remote) of this poll, and no `start_by`.
    ///
    /// To keep the values, first take them with `std::mem::take(&mut outcome.snapshot)`.
    pub fn into_next_job(self) -> Job<T> {
        let Self {
            tag, learned, remote, job: JobTemplate { target, plan, group, priority }, ..
        } = self;
        Job { group, priority, learned, remote, ..Job::new(target, &plan, tag) }
    }

    /// A summary of the outcome.
    pub fn status(&self) -> Status {
        let Some(failure) = &self.failure else { return Status::Ok };
        match failure {
            Failure::Abandoned => Status::Skipped,
            _ if self.snapshot.as_snapshot().runs().any(|run| !run.is_empty()) => Status::Partial,
            Failure::RepeatedName { .. } => Status::Partial,
            Failure::Timeout { .. } | Failure::Deadline | Failure::OtherAddress(_) => {
                Status::Timeout
            }
            #[cfg(feature = "v3")]
            Failure::Security(SecurityFailure::Unanswered) => Status::Timeout,
            Failure::Malformed(_) => Status::Malformed,
            Failure::Skipped => Status::Skipped,
            _ => Status::Error,
        }
    }
}

/// A summary of an [`Outcome`]. No variants will be added: any new [`Failure`] maps to one of these
/// six.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// Everything that the device has was read.
    Ok,
    /// Some values were read, but not all.
    Partial,
    /// No usable reply came.
    Timeout,
    /// The device's replies could not be decoded.
    Malformed,
    /// The device refused, or the request could not be sent.
    Error,
    /// The job's `start_by` passed before it could start, or the caller abandoned it. This says
    /// nothing about the device.
    Skipped,
}

impl Status {
    /// The name of the status, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Partial => "partial",
            Self::Timeout => "timeout",
            Self::Malformed => "malformed",
            Self::Error => "error",
            Self::Skipped => "skipped",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
