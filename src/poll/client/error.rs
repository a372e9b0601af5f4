//! The error of the async and blocking clients.

use std::{io, sync::Arc};

use crate::{poll::Failure, snapshot::SnapshotBuf};

/// A [`Client`](crate::Client) could not read or write everything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{failure}")]
#[non_exhaustive]
pub struct ClientError {
    /// The cause of the failure.
    pub failure: Failure,
    /// The values that were read despite the failure.
    pub partial: SnapshotBuf,
}

impl ClientError {
    pub(super) fn not_sent(error: io::Error) -> Self {
        Self { failure: Failure::NotSent(Arc::new(error)), partial: SnapshotBuf::default() }
    }
}
