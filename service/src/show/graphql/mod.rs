//! `POST /graphql`: measure the query, charge for it, then run it in the lane that it needs.

mod cmts;
mod device;
mod documents;
mod events;
mod health;
mod history;
mod measure;
mod modem;
mod page;
mod probe;
mod query;
mod ranking;
mod scan;
mod survey;
mod types;
mod value;
mod visit;

use std::sync::Arc;

use async_graphql::{
    EmptyMutation, EmptySubscription, ErrorExtensionValues, Request, Response, Schema, ServerError,
    ValidationMode, parser::parse_query,
};
use axum::body::Bytes;

use self::{
    documents::{Documents, Shape},
    query::Query,
    visit::{Abort, Visit},
};
use super::{
    consumer::Ticket,
    lane::{Job, Lane, Stop},
    refusal::{DAMAGED, Refusal},
    session::Session,
    settings::{Limits, Settings},
    source::Source,
};
use crate::{
    profile::docsis::Thresholds,
    store::{Partition, Partitions},
};

/// The largest body that is parsed in the light lane.
const LIGHT_BODY: usize = 4096;
/// One fault can repeat for every device of a page.
const MOST_ERRORS: usize = 20;

type ReadOnlySchema = Schema<Query, EmptyMutation, EmptySubscription>;

fn schema(validation: ValidationMode) -> ReadOnlySchema {
    // The survey has applied the configured depth by the time that this one is checked.
    let builder = Schema::build(Query, EmptyMutation, EmptySubscription).limit_recursive_depth(64);
    builder.validation_mode(validation).finish()
}

/// The schema in GraphQL's own language, as `schema.graphql` holds it.
pub fn sdl() -> String {
    schema(ValidationMode::Strict).sdl()
}

pub(super) struct Api {
    validating: ReadOnlySchema,
    /// Runs the documents that `validating` has passed before.
    trusting: ReadOnlySchema,
    documents: Documents,
    source: Arc<Source>,
    limits: Limits,
    thresholds: Arc<Thresholds>,
}

impl Api {
    pub(super) fn new(source: Arc<Source>, settings: &Settings) -> Self {
        let (validating, trusting) = (schema(ValidationMode::Strict), schema(ValidationMode::Fast));
        Self {
            validating,
            trusting,
            documents: Documents::default(),
            source,
            limits: settings.limits.clone(),
            thresholds: Arc::new(settings.thresholds),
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
        let mut response = match self.execute(lane).await {
            Ok(response) => response,
            Err(Abort::Query(error)) => Response::from_errors(vec![error]),
            Err(Abort::Stop(stop)) => return Err(stop),
        };
        response.errors.truncate(MOST_ERRORS);
        let mut body = Vec::with_capacity(2048);
        serde_json::to_writer(&mut body, &response)
            .map_err(|it| Refusal::Failed(it.to_string()))?;
        Ok(body)
    }
}

impl Execution {
    async fn execute(&mut self, lane: Lane) -> Result<Response, Abort> {
        let api = &*self.api;
        let session = Session::start(&api.source, lane, api.limits.query_time)?;
        if lane == Lane::Light && self.body.len() > LIGHT_BODY {
            return Err(Stop::TooHeavy.into());
        }
        let mut request: Request = serde_json::from_slice(&self.body).map_err(|error| {
            Refusal::BadRequest(format!("expected JSON such as {{\"query\": \"...\"}}: {error}"))
        })?;
        let text = std::mem::take(&mut request.query);
        let shape = Shape::of(&text);
        let kept = shape.as_ref().and_then(|shape| api.documents.get(shape));
        let is_valid = kept.is_some();
        let document = match kept {
            Some(document) => document,
            None => {
                survey::check_text(&text)?;
                parse_query(&text).map_err(|error| Abort::Query(ServerError::from(error)))?
            }
        };
        let cost = survey::survey(&document, &request.variables, &api.limits)?;
        self.ticket.pay_for(cost.reads);
        if lane == Lane::Light && cost.is_heavy {
            return Err(Stop::TooHeavy.into());
        }

        let to_keep = shape.filter(|_| !is_valid).map(|shape| (shape, document.clone()));
        request.set_parsed_query(document);
        let visit = Arc::new(Visit::new(session, &api.limits, api.thresholds.clone()));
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
