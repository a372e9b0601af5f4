//! The API's routes. Each handler identifies the consumer, applies its limits, and passes the work
//! to the executor.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::{Stream, StreamExt, stream};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::{sync::watch, time};

use super::{
    console,
    error::{Format, Outcome, RequestError},
    executor::Executor,
};
use crate::show::{
    consumers::consumer::Consumer,
    database::DatabaseMonitor,
    graphql::Api,
    prometheus::{Scrape, fleet::FleetScrape, targets::TargetList},
    reload::Reloadable,
    settings::{Limits, Settings},
    stream::Streams,
};

struct Shared {
    reloadable: Arc<Reloadable>,
    monitor: Arc<DatabaseMonitor>,
    api: Arc<Api>,
    executor: Executor,
    streams: Arc<Streams>,
    limits: Limits,
}

/// Open streams end when `stopping` changes.
pub fn router(
    reloadable: Arc<Reloadable>,
    monitor: Arc<DatabaseMonitor>,
    settings: &Settings,
    stopping: watch::Receiver<()>,
) -> Router {
    let limits = &settings.limits;
    let api = Arc::new(Api::new(monitor.clone(), reloadable.clone(), limits));
    let executor = Executor::new(limits).with_light_threads(monitor.connections());
    let streams = Streams::start(monitor.clone(), reloadable.clone(), limits, stopping);
    let shared = Shared { reloadable, monitor, api, executor, streams, limits: limits.clone() };
    Router::new()
        .route("/graphql", post(graphql))
        .route("/snmp", get(snmp))
        .route("/targets", get(targets))
        .route("/fleet", get(fleet))
        .route("/stream", get(polls))
        .fallback((
            StatusCode::NOT_FOUND,
            "cablewatch serves its console at /, POST /graphql, GET /snmp?target=ID, GET /targets, \
             GET /fleet and GET /stream\n",
        ))
        .with_state(Arc::new(shared))
        .merge(console::router())
}

#[tracing::instrument(level = "debug", skip_all)]
async fn graphql(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let consumer = match shared.reloadable.identify(&head) {
        Ok(consumer) => consumer,
        Err(error) => return error.into_response(Format::Json),
    };
    let answer = async {
        let permit = consumer.admit();
        // A rate-limited request still has its body read, so that the connection can be reused.
        if let Err(error @ RequestError::TooManyAtOnce(_)) = permit {
            return Err(error);
        }
        let body = read_body(body, &shared.limits).await;
        shared.executor.run(&consumer, shared.api.job(permit?, body?)).await
    };
    respond(&consumer, Format::Json, answer.await)
}

#[tracing::instrument(level = "debug", skip_all)]
async fn snmp(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let consumer = match shared.reloadable.identify(&head) {
        Ok(consumer) => consumer,
        Err(error) => return error.into_response(Format::Prometheus),
    };
    let answer = async {
        let scrape =
            Scrape::new(consumer.admit()?, &head.uri, shared.monitor.clone(), &shared.limits)?;
        shared.executor.run(&consumer, scrape).await
    };
    respond(&consumer, Format::Prometheus, answer.await)
}

#[tracing::instrument(level = "debug", skip_all)]
async fn fleet(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let consumer = match shared.reloadable.identify(&head) {
        Ok(consumer) => consumer,
        Err(error) => return error.into_response(Format::Prometheus),
    };
    let answer = async {
        let (monitor, thresholds) = (shared.monitor.clone(), shared.reloadable.thresholds());
        let scrape = FleetScrape::new(consumer.admit()?, monitor, thresholds, &shared.limits);
        shared.executor.run(&consumer, scrape).await
    };
    respond(&consumer, Format::Prometheus, answer.await)
}

#[tracing::instrument(level = "debug", skip_all)]
async fn targets(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let consumer = match shared.reloadable.identify(&head) {
        Ok(consumer) => consumer,
        Err(error) => return error.into_response(Format::Json),
    };
    let start = async {
        let list =
            TargetList::new(consumer.admit()?, &head.uri, shared.monitor.clone(), &shared.limits)?;
        Ok((shared.executor.run(&consumer, list.clone()).await?, list))
    };
    match start.await {
        Ok((first, list)) if !list.is_finished() => {
            let pages = stream::iter([Ok(first)]).chain(later_pages(shared, consumer, list));
            (Format::Json.headers(), Body::from_stream(pages)).into_response()
        }
        whole => respond(&consumer, Format::Json, whole.map(|(page, _)| page)),
    }
}

#[tracing::instrument(level = "debug", name = "stream", skip_all)]
async fn polls(State(shared): State<Arc<Shared>>, head: Parts) -> Response {
    let consumer = match shared.reloadable.identify(&head) {
        Ok(consumer) => consumer,
        Err(error) => return error.into_response(Format::Json),
    };
    match async { shared.streams.open(consumer.admit()?, head).await }.await {
        Ok(lines) => {
            consumer.count(Outcome::Answered);
            // This header asks nginx not to hold lines back.
            let unbuffered = [("x-accel-buffering", "no")];
            (Format::JsonLines.headers(), unbuffered, Body::from_stream(lines)).into_response()
        }
        Err(error) => respond(&consumer, Format::Json, Err(error)),
    }
}

/// Reads each page when the client has taken the one before. The status has been sent by then, so
/// an error breaks the connection, and the client cannot take a part of the list for the whole.
fn later_pages(
    shared: Arc<Shared>,
    consumer: Arc<Consumer>,
    list: TargetList,
) -> impl Stream<Item = Result<Bytes, RequestError>> {
    stream::try_unfold((shared, consumer, list), |(shared, consumer, list)| async move {
        if list.is_finished() {
            consumer.count(Outcome::Answered);
            return Ok(None);
        }
        let page = shared.executor.run(&consumer, list.clone()).await;
        let page = page.inspect_err(|error| consumer.count(error.outcome()))?;
        Ok(Some((page, (shared, consumer, list))))
    })
}

fn respond(consumer: &Consumer, format: Format, answer: Result<Bytes, RequestError>) -> Response {
    consumer.count(answer.as_ref().map_or_else(RequestError::outcome, |_| Outcome::Answered));
    match answer {
        Ok(body) => (format.headers(), Body::from(body)).into_response(),
        Err(error) => error.into_response(format),
    }
}

async fn read_body(body: Body, limits: &Limits) -> Result<Bytes, RequestError> {
    if body.size_hint().lower() > limits.body.0 {
        return Err(RequestError::LargeBody(limits.body));
    }
    // Copy each frame into one buffer. Collecting the frames themselves would take many times the
    // body's size if a client sent one-byte chunks.
    let reading = async {
        let (mut body, mut bytes) = (Limited::new(body, limits.body.0 as usize), Vec::new());
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| match error.is::<LengthLimitError>() {
                true => RequestError::LargeBody(limits.body),
                false => RequestError::BadRequest("the request's body is cut short".into()),
            })?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
        Ok(bytes.into())
    };
    let timeout = limits.client_time;
    time::timeout(timeout.0, reading).await.unwrap_or(Err(RequestError::SlowBody(timeout)))
}
