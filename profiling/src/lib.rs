//! Profiles of the running process over HTTP, in the shape of Go's `net/http/pprof`.
//!
//! ```
//! use axum::{Router, routing::get};
//!
//! let admin: Router =
//!     Router::new().route("/healthz", get("ok")).merge(cablewatch_profiling::router());
//! ```
//!
//! | Under `/debug/pprof/` | Answer | Also needs |
//! |---|---|---|
//! | `profile?seconds=30` | CPU profile for `go tool pprof` | |
//! | `flamegraph?seconds=30` | The same as an SVG flame graph | |
//! | `heap` | Live allocations for `go tool pprof` | [`heap_allocator!`] and feature `heap-profile` |
//! | `trace?seconds=1` | Timeline of `tracing` spans for Perfetto | [`trace_layer`] |
//! | `tasks` | tokio's runtime metrics, as JSON | |
//! | `cmdline` | The arguments, with secrets masked | |
//!
//! The routes ask for no credentials, so serve them where only operators can connect. The sampler
//! owns `SIGPROF`, and builds on Linux and macOS for x86-64 and AArch64.
//!
//! Use this through cablewatch's feature `profiling`, which has the same items in
//! `cablewatch::profiling`.

#![warn(missing_docs, unreachable_pub)]

mod cmdline;
mod cpu;
mod error;
mod heap;
mod recorder;
mod stacks;
mod symbols;
mod timeline;
mod trace;

use std::collections::HashMap;
use std::time::Duration;

use axum::extract::Query;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Router, routing::get};
use serde_json::json;

use self::error::Error;
use self::recorder::Recorder;
pub use self::trace::trace_layer;
#[doc(inline)]
pub use crate::__heap_allocator as heap_allocator;
#[cfg(feature = "heap-profile")]
#[doc(hidden)]
pub use tikv_jemallocator::Jemalloc;

/// The default durations. They are the same as Go's, which its tools assume.
const PROFILE_SECONDS: u64 = 30;
const TRACE_SECONDS: u64 = 1;
/// The longest recording. Only one runs at a time, so a mistyped duration must not block other
/// users for long.
const MAX_SECONDS: u64 = 300;

const BINARY: &str = "application/octet-stream";
const JSON: &str = "application/json";
const SVG: &str = "image/svg+xml";
const TEXT: &str = "text/plain; charset=utf-8";

/// Allows one CPU profile at a time, because the sampling timer is process-wide. Traces use the
/// same recorder, because tracing would distort a profile.
static TIMED: Recorder = Recorder::new("a CPU profile, flame graph or trace");
/// Heap profiles have their own recorder, because continuous profilers request one while their CPU
/// profile is running.
static HEAP: Recorder = Recorder::new("a heap profile");

type Parameters = Query<HashMap<String, String>>;

/// The routes under `/debug/pprof/`. Nothing runs, and no signal handler is installed, until a
/// request asks for a profile.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:6060").await?;
/// axum::serve(listener, cablewatch_profiling::router::<()>()).await
/// # }
/// ```
pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        // The redirect is relative, like the index's links, so that the router can be nested under
        // a prefix.
        .route("/debug/pprof", get(Redirect::permanent("pprof/")))
        .route("/debug/pprof/", get(Html(include_str!("index.html"))))
        .route("/debug/pprof/profile", get(profile))
        .route("/debug/pprof/flamegraph", get(flamegraph))
        .route("/debug/pprof/heap", get(heap))
        .route("/debug/pprof/trace", get(trace))
        .route("/debug/pprof/tasks", get(tasks))
        .route("/debug/pprof/cmdline", get(cmdline))
}

async fn profile(parameters: Parameters) -> Result<Response, Error> {
    let duration = duration(&parameters, PROFILE_SECONDS)?;
    let profile = TIMED.run(move |client| cpu::sample(duration, client)?.to_pprof()).await?;
    Ok(answer(BINARY, profile))
}

async fn flamegraph(parameters: Parameters) -> Result<Response, Error> {
    let duration = duration(&parameters, PROFILE_SECONDS)?;
    let graph = TIMED.run(move |client| cpu::sample(duration, client)?.to_flamegraph()).await?;
    Ok(answer(SVG, graph))
}

async fn heap(parameters: Parameters) -> Result<Response, Error> {
    // With `seconds`, Go returns the change in the heap over that time. That is not supported, so
    // refuse rather than return a profile that could be mistaken for it.
    if parameters.contains_key("seconds") {
        return Err(Error::HeapSeconds);
    }
    Ok(answer(BINARY, HEAP.run(|_| heap::snapshot()?.to_pprof()).await?))
}

async fn trace(parameters: Parameters) -> Result<Response, Error> {
    let duration = duration(&parameters, TRACE_SECONDS)?;
    let timeline = TIMED.run(move |client| trace::record(duration, client)).await?;
    Ok(answer(JSON, timeline))
}

async fn tasks() -> Response {
    let metrics = tokio::runtime::Handle::current().metrics();
    let worker = |index| {
        json!({
            "busy_seconds": metrics.worker_total_busy_duration(index).as_secs_f64(),
            "parks": metrics.worker_park_count(index),
        })
    };
    let report = json!({
        "alive_tasks": metrics.num_alive_tasks(),
        "global_queue_depth": metrics.global_queue_depth(),
        "workers": (0..metrics.num_workers()).map(worker).collect::<Vec<_>>(),
    });
    answer(JSON, format!("{report:#}\n"))
}

async fn cmdline() -> Response {
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    answer(TEXT, cmdline::masked(arguments).join("\0"))
}

fn duration(parameters: &Parameters, default: u64) -> Result<Duration, Error> {
    match parameters.get("seconds").map_or(Ok(default), |text| text.parse()) {
        Ok(seconds @ 1..=MAX_SECONDS) => Ok(Duration::from_secs(seconds)),
        _ => Err(Error::Seconds),
    }
}

fn answer(content_type: &'static str, body: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}
