//! Sweeps the database while any stream is open, and broadcasts the new polls.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::{
    sync::{broadcast, watch},
    time::{Instant, sleep, sleep_until},
};

use super::source::{Prepared, Source};
use crate::{
    show::http::error::RequestError,
    store::follow::Marks,
    support::{essential, throttle::Throttle},
};

/// How many messages a stream may be behind before it must read for itself. A page has at most a
/// mebibyte of records, so this also bounds the memory that slow streams hold on to.
const BACKLOG: usize = 16;
/// The pause while no stream is open, and after an error.
const IDLE: Duration = Duration::from_millis(100);
const WARNING_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) enum Message {
    /// A sweep starts. If the one before it had no `End`, that one failed.
    Start {
        from: Marks,
        to: Marks,
    },
    Page(Arc<[Prepared]>),
    End,
}

pub(super) struct Feed(broadcast::Sender<Message>);

impl Feed {
    pub(super) fn start(source: Source, mut stopping: watch::Receiver<()>) -> Self {
        let sender = broadcast::Sender::new(BACKLOG);
        let feed = Self(sender.clone());
        essential::spawn_task("stream", async move {
            tokio::select! {
                _ = stopping.changed() => {}
                never = feed.run(source) => match never {},
            }
        });
        Self(sender)
    }

    pub(super) fn subscribe(&self) -> broadcast::Receiver<Message> {
        self.0.subscribe()
    }

    async fn run(self, source: Source) -> Infallible {
        let (mut marks, mut warning) = (None, Throttle::once_in(WARNING_PAUSE));
        loop {
            if self.0.receiver_count() == 0 {
                marks = None;
                sleep(IDLE).await;
            } else if let Err(error) = self.sweep(&source, &mut marks).await {
                if warning.is_due(std::time::Instant::now()) {
                    tracing::warn!("streams wait, since new polls cannot be read: {error}");
                }
                sleep(IDLE).await;
            }
        }
    }

    /// Sends the polls since `marks`, advances those, and waits until the next sweep is due.
    async fn sweep(&self, source: &Source, marks: &mut Option<Marks>) -> Result<(), RequestError> {
        let from = match marks {
            Some(marks) => marks.clone(),
            None => source.newest().await?,
        };
        let started = Instant::now();
        let (mut sweep, pause) = source.start(from.clone().into()).await?;
        let to = sweep.to().clone();
        self.send(Message::Start { from, to: to.clone() });
        // The pages are spread out, since a burst would overrun streams that keep up on average.
        let sending_time = pause * 2 / 5;
        let (gap, mut due) = (sending_time / (sweep.pages() as u32).max(1), started);
        while let Some((rest, page)) = source.next_page(sweep).await? {
            sleep_until(due).await;
            self.send(Message::Page(page));
            (sweep, due) = (rest, (due + gap).min(started + sending_time));
        }
        self.send(Message::End);
        *marks = Some(to);
        sleep_until(started + pause).await;
        Ok(())
    }

    fn send(&self, message: Message) {
        // This fails only if the last stream has just closed.
        _ = self.0.send(message);
    }
}
