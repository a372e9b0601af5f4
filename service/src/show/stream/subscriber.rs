//! One open stream: it picks the polls that its consumer wants and may see, and sends them as fast
//! as the client and the rate limit allow.

use std::{sync::Arc, time::Duration};

use axum::{body::Bytes, http::request::Parts};
use metrics::{Counter, counter, gauge};
use tokio::{
    sync::{
        broadcast::{self, error::RecvError},
        mpsc, watch,
    },
    time::{Instant, sleep, timeout},
};

use super::{
    feed::Message,
    source::{Prepared, Source},
};
use crate::{
    output::{LineStart, LineWriter, Selections, Stored},
    show::{
        consumers::consumer::{Consumer, RequestPermit},
        reload::Reloadable,
    },
    store::{
        Device, Restriction,
        follow::{Marks, Novelty, Position},
    },
};

/// A stream that has sent nothing for this long sends its cursor, so that proxies keep it open.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// How often a stream checks its key, even if it has nothing to send.
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// The least wait for the rate limit, so that lines are sent in batches.
const LEAST_WAIT: Duration = Duration::from_millis(20);
/// Lines are sent once they reach this many bytes, and at the end of each page.
const CHUNK: usize = 128 << 10;

/// The client has left, or may no longer have this stream.
struct Ended;

/// The request that opened a stream, whose key is checked again and again.
pub(super) struct Access {
    pub(super) request: Parts,
    pub(super) permit: RequestPermit,
    pub(super) reloadable: Arc<Reloadable>,
}

impl Access {
    /// The consumer with its current rate limit, unless its key is revoked or its scope has changed.
    fn consumer(&self) -> Result<Arc<Consumer>, Ended> {
        let current = self.reloadable.identify(&self.request).ok();
        current.filter(|it| it.scope == self.permit.consumer.scope).ok_or(Ended)
    }
}

pub(super) struct Subscriber {
    access: Access,
    filter: Option<Arc<Restriction>>,
    selections: Selections,
    position: Position,
    lines: LineWriter,
    unsent: Vec<u8>,
    body: mpsc::Sender<Bytes>,
    keep_alive_at: Instant,
    sent: Counter,
    skips: Counter,
}

impl Subscriber {
    pub(super) fn new(
        access: Access,
        filter: Option<Arc<Restriction>>,
        selections: Selections,
        position: Position,
        body: mpsc::Sender<Bytes>,
    ) -> Self {
        Self {
            access,
            filter,
            selections,
            position,
            lines: LineWriter::default(),
            unsent: Vec::new(),
            body,
            keep_alive_at: Instant::now(),
            sent: counter!("cablewatch_stream_lines_total"),
            skips: counter!("cablewatch_stream_skips_total"),
        }
    }

    pub(super) async fn run(
        mut self,
        feed: broadcast::Receiver<Message>,
        source: Source,
        mut stopping: watch::Receiver<()>,
    ) {
        let (open, body) = (gauge!("cablewatch_api_streams"), self.body.clone());
        open.increment(1);
        tokio::select! {
            _ = stopping.changed() => {}
            () = body.closed() => {}
            Err(Ended) = self.follow(feed, &source) => {}
        }
        open.decrement(1);
    }

    async fn follow(
        &mut self,
        mut feed: broadcast::Receiver<Message>,
        source: &Source,
    ) -> Result<(), Ended> {
        // Whether this stream has had every message of the feed's current sweep.
        let mut is_in_step = false;
        loop {
            self.flush().await?;
            let Ok(message) = timeout(CHECK_EVERY, feed.recv()).await else { continue };
            match message {
                Ok(Message::Start { from, to }) => {
                    // The first sweep may only finish one that was interrupted.
                    for _ in 0..2 {
                        if !self.position.has_reached(&from) {
                            self.catch_up(source, &from).await?;
                        }
                    }
                    is_in_step = self.position.has_reached(&from);
                    if is_in_step {
                        self.position.begin_sweep(&to);
                    }
                }
                Ok(Message::Page(page)) if is_in_step => self.send(&page).await?,
                Ok(Message::End) if is_in_step => self.position.end_sweep(),
                Ok(_) => {}
                Err(RecvError::Lagged(_)) => (feed, is_in_step) = (feed.resubscribe(), false),
                Err(RecvError::Closed) => return Err(Ended),
            }
        }
    }

    /// Makes a sweep of its own, at least up to the feed's marks. If a query fails, the feed's next
    /// sweep leads here again.
    async fn catch_up(&mut self, source: &Source, feed_marks: &Marks) -> Result<(), Ended> {
        let start = self.position.next_sweep(Some(feed_marks));
        let Ok((mut sweep, _)) = source.start(start).await else { return Ok(()) };
        self.position.begin_sweep(sweep.to());
        loop {
            match source.next_page(sweep).await {
                Ok(Some((rest, page))) => {
                    self.send(&page).await?;
                    sweep = rest;
                }
                Ok(None) => break self.position.end_sweep(),
                Err(_) => break,
            }
        }
        Ok(())
    }

    async fn send(&mut self, page: &[Prepared]) -> Result<(), Ended> {
        let mut consumer = self.access.consumer()?;
        for prepared in page {
            let device = &prepared.polled.device;
            let mut limits = consumer.scope.iter().chain(&self.filter);
            if !limits.all(|it| it.allows(device.group.as_deref(), device.node()))
                || self.position.novelty(&prepared.polled) == Novelty::Seen
            {
                continue;
            }
            while let Err(wait) = consumer.take_read() {
                self.flush().await?;
                sleep(wait.clamp(LEAST_WAIT, CHECK_EVERY)).await;
                consumer = self.access.consumer()?;
            }
            self.write_line(prepared, &consumer);
            if self.unsent.len() >= CHUNK {
                self.flush().await?;
            }
        }
        self.flush().await
    }

    fn write_line(&mut self, Prepared { polled, start, names }: &Prepared, consumer: &Consumer) {
        let (novelty, device) = (self.position.advance(polled), &polled.device);
        let in_stream = Some((self.position.cursor(), novelty));
        if self.unsent.is_empty() {
            self.unsent.reserve(CHUNK + CHUNK / 8);
        }
        let chosen = self.selections.of(&device.profile, names);
        let mut write = |start: &LineStart| {
            self.lines.write(&mut self.unsent, start, &device.record, chosen, in_stream)
        };
        // The shared start does not fit if its error must be hidden, or the record proves damaged.
        let redacted = device.redacted_error().filter(|_| consumer.scope.is_some());
        if redacted.is_some() || write(start).is_err() {
            let error = redacted.map(Into::into).or(device.error.clone());
            let own = LineStart::new(&Stored::of_device(&Device { error, ..device.clone() }));
            write(&own).expect("it has been validated");
        }
        consumer.count_reads(1);
        self.sent.increment(1);
        if novelty == Novelty::AfterGap {
            self.skips.increment(1);
        }
    }

    /// Sends the lines that are waiting, or the cursor if the stream has been quiet.
    async fn flush(&mut self) -> Result<(), Ended> {
        if self.unsent.is_empty() && Instant::now() >= self.keep_alive_at {
            let cursor = self.position.cursor().to_ascii();
            self.unsent = [br#"{"cursor":""#, &cursor[..], b"\"}\n"].concat();
        }
        // The key is checked after the wait for the client, which may be long.
        let has_lines = !self.unsent.is_empty();
        let room =
            if has_lines { Some(self.body.reserve().await.map_err(|_| Ended)?) } else { None };
        self.access.consumer()?;
        if let Some(room) = room {
            room.send(std::mem::take(&mut self.unsent).into());
            self.keep_alive_at = Instant::now() + KEEP_ALIVE;
        }
        Ok(())
    }
}
