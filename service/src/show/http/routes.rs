//! The endpoints, and what every request goes through: who asks, their limits, and a lane.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time;

use super::{
    console,
    error::{Format, Outcome, Refusal},
    executor::Lanes,
};
use crate::show::{
    consumers::consumer::{Consumer, Peer},
    database::Source,
    graphql::Api,
    prometheus::Scrape,
    reload::Reloadable,
    settings::{Limits, Settings},
};

struct Shared {
    reloadable: Arc<Reloadable>,
    source: Arc<Source>,
    api: Arc<Api>,
    lanes: Lanes,
    limits: Limits,
}

pub fn router(reloadable: Arc<Reloadable>, source: Arc<Source>, settings: &Settings) -> Router {
    let limits = &settings.limits;
    let api = Arc::new(Api::new(source.clone(), reloadable.clone(), limits));
    let lanes = Lanes::new(limits).with_light_threads(source.connections());
    Router::new()
        .route("/graphql", post(graphql))
        .route("/snmp", get(snmp))
        .fallback((
            StatusCode::NOT_FOUND,
            "cablewatch serves its console at /, POST /graphql and GET /snmp?target=ID\n",
        ))
        .with_state(Arc::new(Shared { reloadable, source, api, lanes, limits: limits.clone() }))
        .merge(console::router())
}

#[tracing::instrument(level = "debug", skip_all)]
async fn graphql(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let consumer = match shared.identify(&head) {
        Ok(consumer) => consumer,
        Err(refusal) => return refusal.into_response(Format::Json),
    };
    let answer = async {
        let ticket = consumer.admit();
        // Reading the body of a rate-limited request keeps its connection usable.
        if let Err(refusal @ Refusal::TooManyAtOnce(_)) = ticket {
            return Err(refusal);
        }
        let body = read_body(body, &shared.limits).await;
        shared.lanes.run(&consumer, shared.api.job(ticket?, body?)).await
    };
    respond(&consumer, Format::Json, answer.await)
}

#[tracing::instrument(level = "debug", skip_all)]
async fn snmp(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let consumer = match shared.identify(&head) {
        Ok(consumer) => consumer,
        Err(refusal) => return refusal.into_response(Format::Prometheus),
    };
    let answer = async {
        let scrape =
            Scrape::new(consumer.admit()?, &head.uri, shared.source.clone(), &shared.limits)?;
        shared.lanes.run(&consumer, scrape).await
    };
    respond(&consumer, Format::Prometheus, answer.await)
}

impl Shared {
    fn identify(&self, head: &Parts) -> Result<Arc<Consumer>, Refusal> {
        let key_holders = self.reloadable.key_holders();
        let anonymous = head.extensions.get::<Arc<Peer>>().and_then(|peer| peer.anonymous.as_ref());
        // Once a reload has brought keys, connections that were opened before it need one too.
        let anonymous = anonymous.filter(|_| key_holders.is_empty());
        anonymous.map_or_else(|| key_holders.identify(&head.headers), Ok).cloned()
    }
}

fn respond(consumer: &Consumer, format: Format, answer: Result<Bytes, Refusal>) -> Response {
    consumer.count(answer.as_ref().map_or_else(Refusal::outcome, |_| Outcome::Answered));
    match answer {
        Ok(body) => (format.headers(), Body::from(body)).into_response(),
        Err(refusal) => refusal.into_response(format),
    }
}

async fn read_body(body: Body, limits: &Limits) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > limits.body.0 {
        return Err(Refusal::LargeBody(limits.body));
    }
    // Copied frame by frame, since keeping a body's one-byte chunks would multiply its size.
    let reading = async {
        let (mut body, mut bytes) = (Limited::new(body, limits.body.0 as usize), Vec::new());
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| match error.is::<LengthLimitError>() {
                true => Refusal::LargeBody(limits.body),
                false => Refusal::BadRequest("the request's body is cut short".into()),
            })?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
        Ok(bytes.into())
    };
    let patience = limits.client_time;
    time::timeout(patience.0, reading).await.unwrap_or(Err(Refusal::SlowBody(patience)))
}
