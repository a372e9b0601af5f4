//! `GET /stream`: a JSON line for each new poll, without end.
//!
//! One [`Feed`] reads the new polls and broadcasts them, so a further stream costs at most its
//! own formatting. The feed never waits for a stream. One that is behind it reads the database itself
//! until it has caught up.

mod feed;
mod source;
mod subscriber;

use std::{convert::Infallible, sync::Arc};

use axum::{body::Bytes, extract::Query, http::request::Parts};
use futures_util::{Stream, stream};
use metrics::{describe_counter, describe_gauge};
use serde::Deserialize;
use tokio::sync::{Semaphore, mpsc, watch};

use self::{feed::Feed, source::Source, subscriber::Subscriber};
use super::{
    consumers::consumer::{RequestPermit, SEARCH_COST},
    database::DatabaseMonitor,
    http::error::RequestError,
    reload::Reloadable,
    settings::Limits,
};
use crate::{
    output::{Oids, Selections},
    store::{
        Restriction,
        follow::{Cursor, Position},
    },
};

/// The query string. An unknown parameter is refused, because a mistyped filter would otherwise
/// select the whole fleet.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Parameters {
    group: String,
    node: String,
    oids: String,
    after: String,
}

pub(super) struct Streams {
    feed: Feed,
    /// For the reads that streams make by themselves.
    source: Source,
    reloadable: Arc<Reloadable>,
    slots: Arc<Semaphore>,
    max_streams: usize,
    stopping: watch::Receiver<()>,
}

impl Streams {
    pub(super) fn start(
        monitor: Arc<DatabaseMonitor>,
        reloadable: Arc<Reloadable>,
        limits: &Limits,
        stopping: watch::Receiver<()>,
    ) -> Arc<Self> {
        describe_gauge!("cablewatch_api_streams", "Open responses of /stream.");
        describe_counter!("cablewatch_stream_lines_total", "Polls sent on /stream.");
        describe_counter!("cablewatch_stream_skips_total", "Polls sent on /stream after a gap.");
        Arc::new(Self {
            feed: Feed::start(Source::new(monitor.clone(), limits.query_time, 1), stopping.clone()),
            source: Source::new(monitor, limits.query_time, limits.heavy_queries),
            reloadable,
            slots: Arc::new(Semaphore::new(limits.streams)),
            max_streams: limits.streams,
            stopping,
        })
    }

    /// Checks a request, and returns the body of its response.
    pub(super) async fn open(
        &self,
        mut permit: RequestPermit,
        request: Parts,
    ) -> Result<impl Stream<Item = Result<Bytes, Infallible>> + use<>, RequestError> {
        let Query(Parameters { group, node, oids, after }) = Query::try_from_uri(&request.uri)
            .map_err(|_| {
                let message = "/stream takes only `group`, `node`, `oids` and `after`, once each";
                RequestError::BadRequest(message.into())
            })?;
        let given = |text: String| (!text.is_empty()).then_some(text);
        let wrong = |name, cause| RequestError::BadRequest(format!("`{name}`: {cause}"));
        let cursor = given(after).map(|text| text.parse::<Cursor>()).transpose();
        let cursor = cursor.map_err(|cause| wrong("after", cause.to_string()))?;
        let oids = Oids::new(&[oids], &*self.source.common_names()?);
        let selections = Selections::new(oids.map_err(|cause| wrong("oids", cause))?);
        let slot = self.slots.clone().try_acquire_owned();
        let slot = slot.map_err(|_| RequestError::TooManyStreams(self.max_streams))?;
        let slots = (slot, permit.consumer.admit_stream()?);
        let filter = Restriction::filter(given(group), given(node)).map(Arc::new);
        let source = self.source.restricted(filter.clone().or(permit.consumer.scope.clone()));

        permit.record_used(SEARCH_COST);
        let position = Position::new(self.source.newest().await?, cursor);
        // The channel holds one chunk, so a client that does not read stops its subscriber.
        let (body, mut chunks) = mpsc::channel(1);
        let subscriber = Subscriber::new(
            subscriber::Access { request, permit, reloadable: self.reloadable.clone() },
            filter,
            selections,
            position,
            body,
        );
        let following = subscriber.run(self.feed.subscribe(), source, self.stopping.clone());
        tokio::spawn(async move {
            following.await;
            drop(slots);
        });
        Ok(stream::poll_fn(move |context| chunks.poll_recv(context).map(|chunk| chunk.map(Ok))))
    }
}
