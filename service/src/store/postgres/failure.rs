//! Describes tokio-postgres's errors, and classifies them as transient or permanent.

use std::{error::Error, io};

use tokio_postgres::error::SqlState;

/// Advice for certificates that OpenSSL accepts and rustls rejects, keyed by rustls's name for the
/// error.
const CERTIFICATE_HINTS: [(&str, &str); 2] = [
    (
        "UnsupportedCertVersion",
        "an X.509 version 1 certificate cannot be verified; issue one with a subjectAltName",
    ),
    (
        "CaUsedAsEndEntity",
        "the server's certificate is an authority's (CA:TRUE); issue one with CA:FALSE",
    ),
];

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: String,
    /// Whether a retry may succeed, because the server or a shard behind it is only unavailable. A
    /// wrong password or certificate is not transient.
    pub is_transient: bool,
}

impl Failure {
    pub fn of(error: &tokio_postgres::Error) -> Self {
        Self { cause: describe(error), is_transient: is_transient(error) }
    }

    pub fn transient(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_transient: true }
    }

    /// Appends the failure of a later attempt. The later one decides whether the result is
    /// transient.
    pub fn then(self, attempt: &str, later: Self) -> Self {
        let cause = match self.cause {
            earlier if earlier == later.cause => earlier,
            earlier if earlier.is_empty() => format!("{attempt}: {later}"),
            earlier => format!("{earlier}; {attempt}: {later}"),
        };
        Self { cause, ..later }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::of(&error)
    }
}

/// Whether the error came from TLS, such as a certificate that either side rejected.
pub fn is_tls(error: &tokio_postgres::Error) -> bool {
    io_cause(error).and_then(io::Error::get_ref).is_some_and(|it| it.is::<rustls::Error>())
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn is_transient(error: &tokio_postgres::Error) -> bool {
    if let Some(code) = error.code().map(SqlState::code) {
        // In order: connection exceptions, server shutdowns, too many connections, and the timeout
        // for idle transactions.
        return ["08", "57P", "53300", "25P03"].iter().any(|class| code.starts_with(class));
    }
    error.is_closed() || io_cause(error).is_some() && !is_tls(error)
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        // Include the detail only for the two codes where it says why the coordinator cannot
        // connect to a shard. The details of other errors can quote rows.
        (Some(error), _) => match error
            .detail()
            .filter(|_| matches!(error.code().code(), "08001" | "2F003"))
        {
            Some(detail) => format!("{}: {}", error.message(), detail.lines().next().unwrap_or("")),
            None => error.message().into(),
        },
        (None, Some(cause)) => {
            let cause = cause.to_string();
            let hint = CERTIFICATE_HINTS.iter().find(|(name, _)| cause.contains(name));
            format!("{error}: {}", hint.map_or(&*cause, |(_, hint)| hint))
        }
        (None, None) => error.to_string(),
    }
}
