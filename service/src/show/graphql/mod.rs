//! `POST /graphql`. A request is parsed, checked against the limits, charged to its consumer's rate
//! limit, and then executed.

mod changes;
mod cmts;
mod context;
mod device;
mod document_cache;
mod events;
mod expansion;
mod health;
mod history;
mod inputs;
mod measure;
mod models;
mod modem;
mod object_finder;
mod page;
mod plant;
mod query;
mod query_cost;
mod ranking;
mod scan;
mod schema;
mod types;
mod value;

use std::sync::{Arc, LazyLock};

use async_graphql::{
    ErrorExtensionValues, Request, Response, ServerError, ValidationMode,
    parser::{parse_query, types::ExecutableDocument},
};
use axum::body::Bytes;

pub use self::schema::sdl;
use self::{
    context::{Abort, MAX_ERRORS, QueryContext},
    document_cache::{CacheKey, DocumentCache},
    schema::{ReadOnlySchema, schema},
};
use super::{
    consumers::consumer::RequestPermit,
    database::DatabaseMonitor,
    http::{
        error::{DAMAGED, RequestError},
        executor::{Job, JobError, QueryClass},
    },
    reload::Reloadable,
    request_store::RequestStore,
    settings::Limits,
};
use crate::store::{Partition, Partitions};

/// A request with a larger body than this, in bytes, is parsed and run as a heavy query.
const LIGHT_BODY: usize = 4096;
/// A request that expands to more bytes than this is run as a heavy query.
const LIGHT_EXPANSION: usize = 64 << 10;
/// Error messages are cut to this length, since one may quote a whole value or a whole line of the
/// query.
const MAX_ERROR_LEN: usize = 1024;

pub(super) struct Api {
    validating: ReadOnlySchema,
    /// Skips most of validation. It runs only cached documents, which `validating` has already
    /// passed.
    prevalidated: ReadOnlySchema,
    documents: DocumentCache,
    monitor: Arc<DatabaseMonitor>,
    limits: Limits,
    reloadable: Arc<Reloadable>,
}

impl Api {
    pub(super) fn new(
        monitor: Arc<DatabaseMonitor>,
        reloadable: Arc<Reloadable>,
        limits: &Limits,
    ) -> Self {
        let (validating, prevalidated) =
            (schema(ValidationMode::Strict), schema(ValidationMode::Fast));
        Self {
            validating,
            prevalidated,
            documents: DocumentCache::default(),
            monitor,
            limits: limits.clone(),
            reloadable,
        }
    }

    pub(super) fn job(self: &Arc<Self>, permit: RequestPermit, body: Bytes) -> impl Job {
        Execution { api: self.clone(), permit, body }
    }
}

struct Execution {
    api: Arc<Api>,
    permit: RequestPermit,
    body: Bytes,
}

impl Job for Execution {
    async fn run(&mut self, class: QueryClass) -> Result<Vec<u8>, JobError> {
        encode(self.execute(class).await)
    }
}

impl Execution {
    async fn execute(&mut self, class: QueryClass) -> Result<Response, Abort> {
        let api = &*self.api;
        let store =
            RequestStore::start(&api.monitor, &self.permit.consumer, class, api.limits.query_time)?;
        if class == QueryClass::Light && self.body.len() > LIGHT_BODY {
            return Err(JobError::TooHeavy.into());
        }
        let mut request = decode(&self.body)?;
        let text = std::mem::take(&mut request.query);
        let key = CacheKey::of(&text);
        let cached = key.as_ref().and_then(|key| api.documents.get(key));
        let is_valid = cached.is_some();
        let document = cached.map_or_else(|| parse(&text), Ok)?;
        let cost = query_cost::estimate(&document, &request.variables, &api.limits)?;
        self.permit.reserve(cost.reads);
        if class == QueryClass::Light && cost.is_heavy {
            return Err(JobError::TooHeavy.into());
        }
        check_inputs(&document, &request, &api.limits, class)?;

        let to_cache = key.filter(|_| !is_valid).map(|key| (key, document.clone()));
        request.set_parsed_query(document);
        let query = Arc::new(QueryContext::new(store, &api.limits, api.reloadable.thresholds()));
        let schema = if is_valid { &api.prevalidated } else { &api.validating };
        let mut response = schema.execute(request.data(query.clone())).await;
        self.permit.record_used(query.reads());
        query.aborted().map_or(Ok(()), Err)?;
        // An argument that does not parse fails only its own field. Return the errors without any
        // data, so that the client cannot mistake the rest for a complete response.
        if response.errors.iter().any(|error| error.message != DAMAGED) {
            let errors = response.errors.into_iter().filter(|error| error.message != DAMAGED);
            return Ok(Response::from_errors(errors.collect()));
        }
        if let Some((key, document)) = to_cache.filter(|_| response.is_ok()) {
            api.documents.insert(key, document);
        }
        let missing = query.store.missing();
        if !missing.is_empty() {
            response.errors.insert(0, incomplete(missing));
        }
        Ok(response)
    }
}

/// Handles a request without a database, for the fuzz target. It runs every check under the default
/// limits, then validation and introspection. All other fields resolve to null.
pub async fn dry_run(body: &[u8]) -> Option<Vec<u8>> {
    static SCHEMA: LazyLock<ReadOnlySchema> = LazyLock::new(|| schema(ValidationMode::Strict));
    let run = async {
        let (mut request, limits) = (decode(body)?, Limits::default());
        let document = parse(&request.query)?;
        query_cost::estimate(&document, &request.variables, &limits)?;
        check_inputs(&document, &request, &limits, QueryClass::Heavy)?;
        request.set_parsed_query(document);
        Ok(SCHEMA.execute(request.only_introspection()).await)
    };
    encode(run.await).ok()
}

fn decode(body: &[u8]) -> Result<Request, RequestError> {
    serde_json::from_slice(body).map_err(|error| {
        let mut message = format!("expected JSON such as {{\"query\": \"...\"}}: {error}");
        shorten(&mut message);
        RequestError::BadRequest(message)
    })
}

fn parse(query: &str) -> Result<ExecutableDocument, Abort> {
    query_cost::check_text(query)?;
    parse_query(query).map_err(|error| Abort::Query(ServerError::from(error)))
}

/// The checks that follow the cost estimate. The expansion is measured first, because checking the
/// inputs expands them.
fn check_inputs(
    document: &ExecutableDocument,
    request: &Request,
    limits: &Limits,
    class: QueryClass,
) -> Result<(), Abort> {
    let bytes = expansion::measure(document, &request.variables, limits)?;
    if class == QueryClass::Light && bytes > LIGHT_EXPANSION {
        return Err(JobError::TooHeavy.into());
    }
    Ok(inputs::check(document, request)?)
}

fn encode(outcome: Result<Response, Abort>) -> Result<Vec<u8>, JobError> {
    let mut response = match outcome {
        Ok(response) => response,
        Err(Abort::Query(error)) => Response::from_errors(vec![error]),
        Err(Abort::Job(error)) => return Err(error),
    };
    response.errors.truncate(MAX_ERRORS);
    response.errors.iter_mut().for_each(|error| shorten(&mut error.message));
    let mut body = Vec::with_capacity(2048);
    serde_json::to_writer(&mut body, &response)
        .map_err(|it| RequestError::Failed(it.to_string()))?;
    Ok(body)
}

/// Cuts the middle out of a long message, since the useful part may be at either end.
fn shorten(message: &mut String) {
    const GAP: &str = " ... ";
    if message.len() > MAX_ERROR_LEN {
        let half = (MAX_ERROR_LEN - GAP.len()) / 2;
        let (start, end) =
            (message.floor_char_boundary(half), message.ceil_char_boundary(message.len() - half));
        message.replace_range(start..end, GAP);
    }
}

/// The error that accompanies a response which lacks the devices of these partitions.
fn incomplete(missing: Partitions) -> ServerError {
    let (count, all) = (missing.len(), Partition::COUNT);
    let message = format!(
        "this answer is incomplete: a shard is down, and the devices of {count} of the {all} \
         partitions are missing from it ({missing})"
    );
    let mut extensions = ErrorExtensionValues::default();
    extensions.set("code", "INCOMPLETE");
    extensions.set("missingPartitions", missing.iter().map(Partition::index).collect::<Vec<_>>());
    extensions.set("partitions", all);
    ServerError { extensions: Some(extensions), ..ServerError::new(message, None) }
}
