//! `GET /snmp?target=ID`: one device in Prometheus's text format.

mod exporter;
mod exposition;
pub(super) mod fleet;
mod parameters;
mod rows;
mod state;
pub(super) mod targets;
mod text;
mod timestamps;
mod values;

use std::sync::Arc;

use axum::http::Uri;
use parameters::Parameters;
use timestamps::Timestamps;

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
use crate::{store::Device, support::units::Span};

pub(super) struct Scrape {
    parameters: Parameters,
    monitor: Arc<DatabaseMonitor>,
    query_time: Span,
    permit: RequestPermit,
}

impl Scrape {
    pub(super) fn new(
        permit: RequestPermit,
        uri: &Uri,
        monitor: Arc<DatabaseMonitor>,
        limits: &Limits,
    ) -> Result<Self, RequestError> {
        let parameters = Parameters::of(uri)?;
        Ok(Self { parameters, monitor, query_time: limits.query_time, permit })
    }

    fn device(&self, store: &RequestStore) -> Result<Device, JobError> {
        let mut ids = self.parameters.ids.iter();
        let found = ids.find_map(|id| store.device(id, store.records()).transpose());
        found.unwrap_or(Err(RequestError::UnknownTarget.into()))
    }
}

impl Job for Scrape {
    async fn run(&mut self, class: QueryClass) -> Result<Vec<u8>, JobError> {
        let store =
            RequestStore::start(&self.monitor, &self.permit.consumer, class, self.query_time)?;
        let (device, now) = (self.device(&store)?, store.now);
        let names = store.database.names(&device.profile);
        let is_exporter = !names.modules.is_empty();
        let modules = is_exporter.then(|| self.parameters.select(&names.modules)).transpose()?;

        let fails_if_stale = self.parameters.fails_if_stale.unwrap_or(is_exporter);
        if fails_if_stale && device.is_stale(now) {
            return Err(RequestError::StaleTarget(device.status).into());
        }
        let has_timestamps = self.parameters.timestamps.unwrap_or(is_exporter);
        let timestamps = if has_timestamps { Timestamps::AsOf(now) } else { Timestamps::Off };
        let runs = values::runs(&device, timestamps)?;

        let mut out = String::with_capacity(2048);
        // In place of snmp_exporter, add no series unless `up` cannot tell that the device is
        // stale.
        if !(is_exporter && fails_if_stale) {
            state::render(&mut out, &device, now);
        }
        match modules {
            Some(modules) => exporter::render(&mut out, &runs, &modules)?,
            None => exposition::render(&mut out, &runs, &names)?,
        }
        Ok(out.into_bytes())
    }
}
