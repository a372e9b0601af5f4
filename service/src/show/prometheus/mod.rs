//! `GET /snmp?target=ID`: one device in Prometheus's text format.

mod exposition;
pub(super) mod fleet;
pub(super) mod targets;
mod text;

use std::sync::Arc;

use axum::{extract::Query, http::Uri};
use serde::Deserialize;

use super::{
    consumers::consumer::RequestPermit,
    database::DatabaseMonitor,
    http::{
        error::RequestError,
        executor::{Job, JobError, QueryClass},
    },
    request_store::RequestStore,
    settings::Limits,
};
use crate::support::{device_id::DeviceId, units::Span};

/// The query string. Other parameters, including snmp_exporter's `module` and `auth`, are ignored,
/// because the device's profile decides what is polled.
#[derive(Deserialize)]
struct Parameters {
    target: String,
}

pub(super) struct Scrape {
    target: DeviceId,
    monitor: Arc<DatabaseMonitor>,
    query_time: Span,
    _permit: RequestPermit,
}

impl Scrape {
    pub(super) fn new(
        permit: RequestPermit,
        uri: &Uri,
        monitor: Arc<DatabaseMonitor>,
        limits: &Limits,
    ) -> Result<Self, RequestError> {
        let Query(Parameters { target }) = Query::try_from_uri(uri).map_err(|_| {
            RequestError::BadRequest("name one device, as in /snmp?target=ID".into())
        })?;
        let target =
            target.parse().map_err(|error| RequestError::BadRequest(format!("{error}")))?;
        Ok(Self { target, monitor, query_time: limits.query_time, _permit: permit })
    }
}

impl Job for Scrape {
    async fn run(&mut self, class: QueryClass) -> Result<Vec<u8>, JobError> {
        let store = RequestStore::start(&self.monitor, class, self.query_time)?;
        let device =
            store.device(&self.target, store.records())?.ok_or(RequestError::UnknownTarget)?;
        let names = store.database.names(&device.profile);
        Ok(exposition::render(&device, &names, store.now)?.into_bytes())
    }
}
