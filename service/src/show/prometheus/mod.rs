//! `GET /snmp?target=ID`: one device in Prometheus's text format.

mod exposition;
mod text;

use std::sync::Arc;

use axum::{extract::Query, http::Uri};
use serde::Deserialize;

use super::{
    consumers::consumer::Ticket,
    database::Source,
    http::{
        error::Refusal,
        executor::{Job, Lane, Stop},
    },
    request_store::Session,
    settings::Limits,
};
use crate::support::{device_id::DeviceId, units::Span};

/// snmp_exporter's `module` and `auth` are ignored like any other: the profile decides what is polled.
#[derive(Deserialize)]
struct Parameters {
    target: String,
}

pub(super) struct Scrape {
    target: DeviceId,
    source: Arc<Source>,
    query_time: Span,
    _ticket: Ticket,
}

impl Scrape {
    pub(super) fn new(
        ticket: Ticket,
        uri: &Uri,
        source: Arc<Source>,
        limits: &Limits,
    ) -> Result<Self, Refusal> {
        let Query(Parameters { target }) = Query::try_from_uri(uri)
            .map_err(|_| Refusal::BadRequest("name one device, as in /snmp?target=ID".into()))?;
        let target = target.parse().map_err(|error| Refusal::BadRequest(format!("{error}")))?;
        Ok(Self { target, source, query_time: limits.query_time, _ticket: ticket })
    }
}

impl Job for Scrape {
    async fn run(&mut self, lane: Lane) -> Result<Vec<u8>, Stop> {
        let session = Session::start(&self.source, lane, self.query_time)?;
        let device =
            session.device(&self.target, session.records())?.ok_or(Refusal::UnknownTarget)?;
        let names = session.database.names(&device.profile);
        Ok(exposition::render(&device, &names, session.now)?.into_bytes())
    }
}
