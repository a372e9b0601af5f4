//! The errors of the profiling routes. Each message says how to fix the problem.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{MAX_SECONDS, TEXT, answer};

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("`seconds` must be a whole number from 1 to {MAX_SECONDS}")]
    Seconds,
    #[error("a heap profile takes no `seconds`: fetch two, and compare them with `pprof -base`")]
    HeapSeconds,
    #[error("{0} is already being recorded: try again when it has ended")]
    Busy(&'static str),
    #[error("{0}")]
    NotSetUp(&'static str),
    #[error("the client left before the recording ended")]
    ClientLeft,
    #[error("cannot {action}: {cause}")]
    Failed { action: &'static str, cause: String },
}

impl Error {
    /// For `map_err`: `action` completes "cannot ...".
    pub(super) fn failed<E: ToString>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Failed { action, cause: cause.to_string() }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Seconds | Self::HeapSeconds => StatusCode::BAD_REQUEST,
            Self::Busy(_) => StatusCode::CONFLICT,
            Self::NotSetUp(_) => StatusCode::NOT_IMPLEMENTED,
            Self::ClientLeft | Self::Failed { .. } => StatusCode::INTERNAL_SERVER_ERROR,
        };
        // Go's pprof shows the text of an error only if it comes with this header.
        (status, [("x-go-pprof", "1")], answer(TEXT, format!("{self}\n"))).into_response()
    }
}
