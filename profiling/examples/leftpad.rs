//! The smallest real service that embeds the profiler, with its request metrics sent to StatsD.
//!
//! ```text
//! cargo run --release --example leftpad [PORT [STATSD_ADDRESS]]
//! curl 'http://127.0.0.1:8080/v1/leftpad/?str=test&len=10&chr=*'
//! ```

use std::error::Error;
use std::iter;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::{Json, Router, routing::get};
use metrics_exporter_dogstatsd::DogStatsDBuilder;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// In characters. Without a bound, one short request could ask for all the memory there is.
const MAX_LEN: usize = 10_000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let port = arguments.next().map_or(Ok(8080), |port| port.parse());
    let port: u16 = port.map_err(|_| "usage: leftpad [PORT [STATSD_ADDRESS]]")?;

    // Requests only add to memory; a thread sends the totals, many lines to a datagram.
    DogStatsDBuilder::default()
        .with_remote_address(arguments.next().as_deref().unwrap_or("127.0.0.1:8125"))?
        .with_flush_interval(Duration::from_secs(1))
        .with_histogram_sampling(true)
        .send_histograms_as_distributions(false)
        .with_telemetry(false)
        .install()?;

    let app = Router::new()
        .route("/v1/leftpad/", get(leftpad))
        .route_layer(middleware::from_fn(measure))
        .merge(cablewatch_profiling::router());

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    println!("Listening on http://{}/v1/leftpad/", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

#[derive(Deserialize)]
struct Padding {
    str: String,
    len: usize,
    chr: Option<char>,
}

async fn leftpad(query: Result<Query<Padding>, QueryRejection>) -> (StatusCode, Json<Value>) {
    let error = match query {
        Ok(Query(Padding { str, len: len @ ..=MAX_LEN, chr })) => {
            return (StatusCode::OK, Json(json!({ "str": pad(&str, len, chr.unwrap_or(' ')) })));
        }
        Ok(_) => format!("len must be at most {MAX_LEN}"),
        Err(rejection) => rejection.body_text(),
    };
    (StatusCode::BAD_REQUEST, Json(json!({ "error": error })))
}

fn pad(text: &str, characters: usize, fill: char) -> String {
    let missing = characters.saturating_sub(text.chars().count());
    let mut padded = String::with_capacity(missing * fill.len_utf8() + text.len());
    padded.extend(iter::repeat_n(fill, missing));
    padded + text
}

async fn measure(request: Request, next: Next) -> Response {
    let start = Instant::now();
    let response = next.run(request).await;
    let status = response.status().as_str().to_owned();
    metrics::counter!("leftpad.requests", "status" => status).increment(1);
    metrics::histogram!("leftpad.request_seconds").record(start.elapsed());
    response
}
