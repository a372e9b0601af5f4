//! `POST /graphql`: measure the query, charge for it, then run it in the lane that it needs.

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
mod modem;
mod object_finder;
mod page;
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
    context::{Abort, MOST_ERRORS, Visit},
    document_cache::{Documents, Shape},
    schema::{ReadOnlySchema, schema},
};
use super::{
    consumers::consumer::Ticket,
    database::Source,
    http::{
        error::{DAMAGED, Refusal},
        executor::{Job, Lane, Stop},
    },
    reload::Reloadable,
    request_store::Session,
    settings::Limits,
};
use crate::store::{Partition, Partitions};

/// The largest body that is parsed in the light lane.
const LIGHT_BODY: usize = 4096;
/// The largest expansion of a request that runs there.
const LIGHT_EXPANSION: usize = 64 << 10;
/// An error may quote a whole value, or a whole line of the query.
const LONGEST_ERROR: usize = 1024;

pub(super) struct Api {
    validating: ReadOnlySchema,
    /// Runs the documents that `validating` has passed before.
    trusting: ReadOnlySchema,
    documents: Documents,
    source: Arc<Source>,
    limits: Limits,
    reloadable: Arc<Reloadable>,
}

impl Api {
    pub(super) fn new(source: Arc<Source>, reloadable: Arc<Reloadable>, limits: &Limits) -> Self {
        let (validating, trusting) = (schema(ValidationMode::Strict), schema(ValidationMode::Fast));
        Self {
            validating,
            trusting,
            documents: Documents::default(),
            source,
            limits: limits.clone(),
            reloadable,
        }
    }

    pub(super) fn job(self: &Arc<Self>, ticket: Ticket, body: Bytes) -> impl Job {
        Execution { api: self.clone(), ticket, body }
    }
}

struct Execution {
    api: Arc<Api>,
    ticket: Ticket,
    body: Bytes,
}

impl Job for Execution {
    async fn run(&mut self, lane: Lane) -> Result<Vec<u8>, Stop> {
        encode(self.execute(lane).await)
    }
}

impl Execution {
    async fn execute(&mut self, lane: Lane) -> Result<Response, Abort> {
        let api = &*self.api;
        let session = Session::start(&api.source, lane, api.limits.query_time)?;
        if lane == Lane::Light && self.body.len() > LIGHT_BODY {
            return Err(Stop::TooHeavy.into());
        }
        let mut request = decode(&self.body)?;
        let text = std::mem::take(&mut request.query);
        let shape = Shape::of(&text);
        let kept = shape.as_ref().and_then(|shape| api.documents.get(shape));
        let is_valid = kept.is_some();
        let document = kept.map_or_else(|| parse(&text), Ok)?;
        let cost = query_cost::survey(&document, &request.variables, &api.limits)?;
        self.ticket.pay_for(cost.reads);
        if lane == Lane::Light && cost.is_heavy {
            return Err(Stop::TooHeavy.into());
        }
        check_inputs(&document, &request, &api.limits, lane)?;

        let to_keep = shape.filter(|_| !is_valid).map(|shape| (shape, document.clone()));
        request.set_parsed_query(document);
        let visit = Arc::new(Visit::new(session, &api.limits, api.reloadable.thresholds()));
        let schema = if is_valid { &api.trusting } else { &api.validating };
        let mut response = schema.execute(request.data(visit.clone())).await;
        self.ticket.has_used(visit.reads());
        visit.aborted().map_or(Ok(()), Err)?;
        // An argument that does not parse fails only its own field, and would leave half an answer.
        if response.errors.iter().any(|error| error.message != DAMAGED) {
            let faults = response.errors.into_iter().filter(|error| error.message != DAMAGED);
            return Ok(Response::from_errors(faults.collect()));
        }
        if let Some((shape, document)) = to_keep.filter(|_| response.is_ok()) {
            api.documents.keep(shape, document);
        }
        let missing = visit.session.missing();
        if !missing.is_empty() {
            response.errors.insert(0, incomplete(missing));
        }
        Ok(response)
    }
}

/// Answers a request as far as that needs no database: every check under the default limits, then
/// validation and introspection. Other fields are null. This is what the fuzz target runs.
pub async fn dry_run(body: &[u8]) -> Option<Vec<u8>> {
    static SCHEMA: LazyLock<ReadOnlySchema> = LazyLock::new(|| schema(ValidationMode::Strict));
    let run = async {
        let (mut request, limits) = (decode(body)?, Limits::default());
        let document = parse(&request.query)?;
        query_cost::survey(&document, &request.variables, &limits)?;
        check_inputs(&document, &request, &limits, Lane::Heavy)?;
        request.set_parsed_query(document);
        Ok(SCHEMA.execute(request.only_introspection()).await)
    };
    encode(run.await).ok()
}

fn decode(body: &[u8]) -> Result<Request, Refusal> {
    serde_json::from_slice(body).map_err(|error| {
        let mut message = format!("expected JSON such as {{\"query\": \"...\"}}: {error}");
        shorten(&mut message);
        Refusal::BadRequest(message)
    })
}

fn parse(query: &str) -> Result<ExecutableDocument, Abort> {
    query_cost::check_text(query)?;
    parse_query(query).map_err(|error| Abort::Query(ServerError::from(error)))
}

/// The checks that follow the survey. Nothing is expanded until its size is known.
fn check_inputs(
    document: &ExecutableDocument,
    request: &Request,
    limits: &Limits,
    lane: Lane,
) -> Result<(), Abort> {
    let bytes = expansion::measure(document, &request.variables, limits)?;
    if lane == Lane::Light && bytes > LIGHT_EXPANSION {
        return Err(Stop::TooHeavy.into());
    }
    Ok(inputs::check(document, request)?)
}

fn encode(outcome: Result<Response, Abort>) -> Result<Vec<u8>, Stop> {
    let mut response = match outcome {
        Ok(response) => response,
        Err(Abort::Query(error)) => Response::from_errors(vec![error]),
        Err(Abort::Stop(stop)) => return Err(stop),
    };
    response.errors.truncate(MOST_ERRORS);
    response.errors.iter_mut().for_each(|error| shorten(&mut error.message));
    let mut body = Vec::with_capacity(2048);
    serde_json::to_writer(&mut body, &response).map_err(|it| Refusal::Failed(it.to_string()))?;
    Ok(body)
}

/// Cuts the middle out of a long message, since its cause may be at either end.
fn shorten(message: &mut String) {
    const GAP: &str = " ... ";
    if message.len() > LONGEST_ERROR {
        let half = (LONGEST_ERROR - GAP.len()) / 2;
        let (start, end) =
            (message.floor_char_boundary(half), message.ceil_char_boundary(message.len() - half));
        message.replace_range(start..end, GAP);
    }
}

/// Says that the data beside it lacks the devices of these partitions.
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
