//! The span timeline, beside a logger with a filter of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{MutexGuard, Once};
use std::{io, net::SocketAddr, thread, time::Duration};

use serde_json::Value;
use tracing::{debug_span, field, trace_span};
use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*};

use crate::http::{debug, eventually, send, server};

static LOGGED: AtomicUsize = AtomicUsize::new(0);

fn traced_server() -> MutexGuard<'static, SocketAddr> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let logger = fmt::layer().with_writer(|| {
            LOGGED.fetch_add(1, Relaxed);
            io::sink()
        });
        tracing_subscriber::registry()
            .with(logger.with_filter(LevelFilter::INFO))
            .with(cablewatch_profiling::trace_layer())
            .init();
    });
    server()
}

/// All spans come from one call site, so that its cached interest is tested too.
fn spans_are_enabled() -> bool {
    !trace_span!("probe").is_disabled()
}

/// Takes a trace during which `work` runs once, on a thread named `worker`.
fn trace<T: Send>(address: SocketAddr, seconds: u32, work: impl FnOnce() -> T + Send) -> Value {
    thread::scope(|scope| {
        let worker = thread::Builder::new().name("worker".into()).spawn_scoped(scope, || {
            eventually("the trace starts", || spans_are_enabled().then_some(()));
            work()
        });
        let trace = debug(address, &format!("trace?seconds={seconds}")).json(200);
        worker.unwrap().join().unwrap();
        trace
    })
}

fn named<'a>(trace: &'a Value, name: &str) -> Vec<&'a Value> {
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == name).collect()
}

#[test]
fn spans_are_enabled_only_during_a_trace_and_the_log_is_unchanged() {
    let server = traced_server();
    assert!(!spans_are_enabled());
    assert_eq!(LevelFilter::current(), LevelFilter::INFO);
    let logged = LOGGED.load(Relaxed);
    trace(*server, 1, || {
        tracing::debug!("not for the log");
        tracing::info!("for the log");
    });
    assert_eq!(LOGGED.load(Relaxed) - logged, 1);
    assert!(!spans_are_enabled());
    assert_eq!(LevelFilter::current(), LevelFilter::INFO);
}

#[test]
fn a_trace_ends_when_its_client_leaves() {
    let server = traced_server();
    let client = send(*server, "/debug/pprof/trace?seconds=300");
    eventually("the trace starts", || spans_are_enabled().then_some(()));
    drop(client);
    eventually("the trace ends", || (!spans_are_enabled()).then_some(()));
    eventually("the recorder is free", || (debug(*server, "trace").status == 200).then_some(()));
}

#[test]
fn slices_nest_and_carry_their_thread_and_fields() {
    let server = traced_server();
    let trace = trace(*server, 1, || {
        let _outer = debug_span!("outer", text = "\"\n\\", long = "é".repeat(1000)).entered();
        let inner = debug_span!("inner", rows = field::Empty).entered();
        thread::sleep(Duration::from_millis(5));
        inner.record("rows", 7);
        drop(inner);
        eventually("the trace ends", || (!spans_are_enabled()).then_some(()));
    });
    let (outer, inner) = (named(&trace, "outer")[0], named(&trace, "inner")[0]);
    let time = |slice: &Value, key| slice[key].as_f64().unwrap();
    assert_eq!((&outer["ph"], &outer["tid"]), (&"X".into(), &inner["tid"]));
    assert!(time(outer, "ts") <= time(inner, "ts") && time(inner, "dur") >= 5000.0);
    assert!(time(outer, "dur") > time(inner, "dur"));
    assert!(time(outer, "ts") + time(outer, "dur") >= 1e6, "an open span lasts to the end");
    assert_eq!(inner["args"]["rows"], "7");
    assert_eq!(outer["args"]["text"], "\"\n\\");
    assert_eq!(outer["args"]["long"], "é".repeat(126) + "…");
    let thread = named(&trace, "thread_name")[0];
    assert_eq!((&thread["tid"], &thread["args"]["name"]), (&outer["tid"], &"worker".into()));
    assert_eq!(trace["otherData"]["truncated"], false);
}

#[test]
fn a_flood_of_spans_is_cut_short() {
    let server = traced_server();
    // A slow machine needs longer to reach the limit.
    let mut traces = [2, 8, 32].into_iter().map(|seconds| {
        trace(*server, seconds, || {
            while spans_are_enabled() {
                let span = debug_span!("flood");
                (0..1000).for_each(|_| span.in_scope(|| ()));
            }
        })
    });
    let trace = traces.find(|trace| trace["otherData"]["truncated"] == true).unwrap();
    assert_eq!(named(&trace, "flood").len(), 100_000);
    assert_eq!(named(&trace, "trace cut short at 100000 slices").len(), 1);
}
