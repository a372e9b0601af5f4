//! The `tracing` layer that feeds a [`Timeline`] while a trace is running.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Filter, Layer};
use tracing_subscriber::registry::LookupSpan;

use super::Error;
use super::recorder::Requester;
use super::timeline::{Label, Timeline};

/// Whether [`TIMELINE`] takes new slices, readable without its lock.
static RUNNING: AtomicBool = AtomicBool::new(false);
static TIMELINE: Mutex<Option<Timeline>> = Mutex::new(None);

/// The layer behind `/debug/pprof/trace`, for the global subscriber.
///
/// It enables spans of every level while a trace is running, and nothing otherwise. Give each other
/// layer a filter of its own, because a filter on the whole subscriber hides spans from this too.
///
/// ```
/// use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*};
///
/// tracing_subscriber::registry()
///     .with(fmt::layer().with_filter(LevelFilter::INFO))
///     .with(cablewatch_profiling::trace_layer())
///     .init();
/// ```
pub fn trace_layer<S>() -> impl Layer<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    TraceLayer.with_filter(WhileRunning)
}

/// Records for `duration`, and returns the timeline as JSON.
pub(super) fn record(duration: Duration, client: &Requester) -> Result<Vec<u8>, Error> {
    if !tracing::dispatcher::get_default(|subscriber| subscriber.is::<TraceLayer>()) {
        return Err(Error::NotSetUp(
            "this program records no spans: add `cablewatch_profiling::trace_layer()` to its \
             global tracing subscriber",
        ));
    }
    switch(Some(Timeline::start()));
    let waited = client.wait(duration);
    let timeline = switch(None);
    waited?;
    let timeline = timeline.expect("only one trace runs at a time");
    timeline.into_json().map_err(Error::failed("write the trace"))
}

fn switch(next: Option<Timeline>) -> Option<Timeline> {
    let running = next.is_some();
    let previous = std::mem::replace(&mut *timeline(), next);
    RUNNING.store(running, Ordering::Relaxed);
    // Call sites cache the filter's answer, which makes spans free while no trace runs. That cache
    // must be rebuilt after each switch.
    tracing::callsite::rebuild_interest_cache();
    previous
}

fn timeline() -> MutexGuard<'static, Option<Timeline>> {
    TIMELINE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct WhileRunning;

impl WhileRunning {
    fn wants(metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && RUNNING.load(Ordering::Relaxed)
    }
}

impl<S> Filter<S> for WhileRunning {
    fn enabled(&self, metadata: &Metadata<'_>, _: &Context<'_, S>) -> bool {
        Self::wants(metadata)
    }

    fn callsite_enabled(&self, metadata: &'static Metadata<'static>) -> Interest {
        // Never return `always`: a call site that registers just as the trace stops could cache it
        // and stay enabled.
        if Self::wants(metadata) { Interest::sometimes() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(if RUNNING.load(Ordering::Relaxed) { LevelFilter::TRACE } else { LevelFilter::OFF })
    }
}

struct TraceLayer;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TraceLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut label = Label::new(attributes.metadata());
        attributes.record(&mut label);
        span.extensions_mut().replace(Arc::new(label));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let (Some(span), Some(label)) = (context.span(id), label(id, &context)) else { return };
        // Formatting runs the program's own code, so it happens on a copy and under no lock.
        let mut label = Label::clone(&label);
        values.record(&mut label);
        span.extensions_mut().replace(Arc::new(label));
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        with_timeline(id, &context, |timeline, label| {
            timeline.enter(id, label);
            if timeline.is_full() {
                RUNNING.store(false, Ordering::Relaxed);
            }
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        with_timeline(id, &context, |timeline, label| timeline.exit(id, label));
    }
}

/// Calls `act` if a trace is running. The flag is checked first, so that spans that outlive a trace
/// do not contend for the lock.
fn with_timeline<S>(id: &Id, context: &Context<'_, S>, act: impl FnOnce(&mut Timeline, Arc<Label>))
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    if RUNNING.load(Ordering::Relaxed)
        && let Some(label) = label(id, context)
        && let Some(timeline) = timeline().as_mut()
    {
        act(timeline, label);
    }
}

fn label<S>(id: &Id, context: &Context<'_, S>) -> Option<Arc<Label>>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    context.span(id)?.extensions().get().cloned()
}
