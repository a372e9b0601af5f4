//! The errors that fail a whole request, and their HTTP responses.

use std::time::Duration;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::{
    store::{Partitions, Status, StoreError},
    support::units::{Size, Span},
};

pub const DAMAGED: &str = "this device's stored values are damaged";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("{0}")]
    BadRequest(String),
    #[error("this server needs an API key, sent as \"Authorization: Bearer KEY\"")]
    Unauthorized,
    #[error(
        "the inventory has no such device; add it to the inventory of `cablewatch watch`, or if it \
         is there with an `id`, use that as the target"
    )]
    UnknownTarget,
    #[error(
        "this device has no fresh values, and its status is {}; stale=serve gives the last ones",
        .0.as_str()
    )]
    StaleTarget(Status),
    #[error("the request's body did not arrive within {0}")]
    SlowBody(Span),
    #[error("the request's body is larger than {0}")]
    LargeBody(Size),
    #[error("this consumer has used up its rate limit; try again in {} s", whole_seconds(*.0))]
    RateLimited(Duration),
    #[error("this consumer already has {0} requests under way")]
    TooManyAtOnce(usize),
    #[error("this consumer already has {0} open streams, which is its limit")]
    TooManyOwnStreams(usize),
    #[error("the server already has {0} open streams, which is its limit")]
    TooManyStreams(usize),
    #[error("the server is overloaded; try again shortly")]
    Overloaded,
    #[error("the query ran for longer than {0}; ask for less")]
    OutOfTime(Span),
    #[error("the database is not ready: {0}")]
    Unavailable(&'static str),
    #[error("the shard that holds this device is down, and with it partitions {0}")]
    ShardDown(Partitions),
    #[error("the list would be incomplete: a shard is down, and with it partitions {0}")]
    Incomplete(Partitions),
    #[error("{0}")]
    Failed(String),
}

/// How a request ended. It is the `outcome` label of `cablewatch_requests_total`.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    Answered,
    Invalid,
    Limited,
    Shed,
    Failed,
    Stale,
}

impl Outcome {
    pub const LABELS: [&str; 6] = ["answered", "invalid", "limited", "shed", "failed", "stale"];
}

impl RequestError {
    /// The response to a query that failed, and that was allowed to take `query_time`.
    pub fn of_store(error: StoreError, query_time: Span) -> Self {
        match error {
            StoreError::Deadline => Self::OutOfTime(query_time),
            StoreError::ShardDown(partitions) => Self::ShardDown(partitions),
            StoreError::Unreachable(_) => Self::Unavailable("its server does not answer"),
            StoreError::Locked => Self::Unavailable("another program has locked it"),
            StoreError::Older { .. } => {
                Self::Unavailable("this needs the schema that `cablewatch watch` migrates it to")
            }
            StoreError::Damaged(_) | StoreError::Database(_) => Self::Failed(error.to_string()),
            _ => Self::Unavailable("it cannot be opened"),
        }
    }

    fn kind(&self) -> (StatusCode, Outcome) {
        match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, Outcome::Invalid),
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, Outcome::Invalid),
            Self::UnknownTarget => (StatusCode::NOT_FOUND, Outcome::Invalid),
            Self::StaleTarget(_) => (StatusCode::SERVICE_UNAVAILABLE, Outcome::Stale),
            Self::SlowBody(_) => (StatusCode::REQUEST_TIMEOUT, Outcome::Invalid),
            Self::LargeBody(_) => (StatusCode::PAYLOAD_TOO_LARGE, Outcome::Invalid),
            Self::RateLimited(_) | Self::TooManyAtOnce(_) | Self::TooManyOwnStreams(_) => {
                (StatusCode::TOO_MANY_REQUESTS, Outcome::Limited)
            }
            Self::Overloaded | Self::TooManyStreams(_) | Self::OutOfTime(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Outcome::Shed)
            }
            Self::Unavailable(_) | Self::ShardDown(_) | Self::Incomplete(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, Outcome::Failed)
            }
            Self::Failed(_) => (StatusCode::INTERNAL_SERVER_ERROR, Outcome::Failed),
        }
    }

    pub fn outcome(&self) -> Outcome {
        self.kind().1
    }

    pub fn into_response(self, format: Format) -> Response {
        let body = match format {
            Format::Json | Format::JsonLines => {
                serde_json::json!({"errors": [{"message": self.to_string()}]}).to_string()
            }
            Format::Prometheus => format!("{self}\n"),
        };
        let mut response = (self.kind().0, format.headers(), body).into_response();
        let advice = match self {
            Self::Unauthorized => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            Self::RateLimited(wait) => Some((header::RETRY_AFTER, whole_seconds(wait).into())),
            Self::TooManyAtOnce(_)
            | Self::TooManyOwnStreams(_)
            | Self::TooManyStreams(_)
            | Self::Overloaded
            | Self::Unavailable(_)
            | Self::ShardDown(_)
            | Self::Incomplete(_) => Some((header::RETRY_AFTER, 1.into())),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

/// Rounds up, so that a client that obeys `Retry-After` does not retry too early.
fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs() + 1
}

/// The format of an endpoint's responses.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    Json,
    JsonLines,
    Prometheus,
}

impl Format {
    pub fn headers(self) -> [(header::HeaderName, HeaderValue); 2] {
        let content_type = match self {
            Self::Json => const { HeaderValue::from_static("application/json") },
            Self::JsonLines => const { HeaderValue::from_static("application/x-ndjson") },
            Self::Prometheus => {
                const { HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8") }
            }
        };
        // Responses contain text from devices, so a browser must never guess that one is HTML.
        let no_sniffing = const { HeaderValue::from_static("nosniff") };
        [(header::CONTENT_TYPE, content_type), (header::X_CONTENT_TYPE_OPTIONS, no_sniffing)]
    }
}
