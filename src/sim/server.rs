//! The simulator's thread: read a batch, answer it, and send what is due.

use std::{
    collections::VecDeque,
    os::fd::AsFd,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, poll};

use super::{fleet::Fleet, responder::Responder};
use crate::net::{
    BufferPool,
    batch::{BATCH, BatchSocket, Inbox, Outbox, Route},
};

/// UDP's largest payload over IPv4.
const LARGEST_REPLY: usize = 65_507;
/// Replies beyond this many delayed bytes are lost, as in a router's full queue.
const MAX_DELAYED_BYTES: usize = 256 << 20;
/// How soon an idle thread notices that it should stop.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

struct Server<'a> {
    responder: Responder<'a>,
    #[cfg(feature = "v3")]
    usm_proxy: Option<super::usm::UsmProxy>,
    reply: Box<[u8]>,
    outbox: Outbox<()>,
    /// Delayed replies. The delay is constant, so they are in the order in which they become due.
    delayed: VecDeque<Delayed<'a>>,
    delayed_bytes: usize,
}

/// A reply that is waiting for the configured delay to pass.
struct Delayed<'a> {
    due: Instant,
    socket: &'a BatchSocket,
    route: Route,
    reply: Box<[u8]>,
}

pub(super) fn serve(fleet: &Fleet, sockets: &[BatchSocket]) {
    let mut inbox = Inbox::new(&BufferPool::new(BATCH));
    let mut waits: Vec<_> =
        sockets.iter().map(|it| PollFd::new(it.as_fd(), PollFlags::POLLIN)).collect();
    let mut server = Server {
        responder: Responder::new(fleet),
        #[cfg(feature = "v3")]
        usm_proxy: fleet.config.user.clone().map(super::usm::UsmProxy::new),
        reply: vec![0; LARGEST_REPLY].into(),
        outbox: Outbox::new(),
        delayed: VecDeque::new(),
        delayed_bytes: 0,
    };
    while !fleet.stopping.load(Relaxed) {
        let wait = server.send_due(Instant::now()).min(LONGEST_WAIT);
        // A signal, such as a profiler's, can interrupt the wait. The loop then simply waits again.
        if poll(&mut waits, wait.as_micros().div_ceil(1000) as u16).is_err() {
            continue;
        }
        for (socket, wait) in sockets.iter().zip(&waits) {
            if wait.any() == Some(true) && socket.receive(&mut inbox).is_ok() {
                let now = Instant::now();
                for (datagram, route) in inbox.iter() {
                    server.answer(now, datagram, socket, route);
                }
                server.flush(socket);
            }
        }
    }
}

impl<'a> Server<'a> {
    fn answer(
        &mut self,
        now: Instant,
        datagram: &[u8],
        socket: &'a BatchSocket,
        route: Route,
    ) -> Option<()> {
        if self.outbox.is_full() {
            self.flush(socket);
        }
        let config = &self.responder.fleet.config;
        let (responder, buffer) = (&mut self.responder, &mut self.reply);
        #[cfg(feature = "v3")]
        let reply = match &mut self.usm_proxy {
            Some(usm_proxy) => usm_proxy.answer(responder, now, datagram, route.local, buffer),
            None => responder.answer(now, datagram, route.local, buffer),
        }?;
        #[cfg(not(feature = "v3"))]
        let reply = responder.answer(now, datagram, route.local, buffer)?;
        if config.delay.is_zero() {
            self.outbox.push(reply, route, ());
        } else if self.delayed_bytes < MAX_DELAYED_BYTES {
            self.delayed_bytes += reply.len() + size_of::<Delayed<'_>>();
            self.delayed.push_back(Delayed {
                due: now + config.delay,
                socket,
                route,
                reply: reply.into(),
            });
        }
        Some(())
    }

    /// Sends the delayed replies whose time has come, and says how long until the next.
    fn send_due(&mut self, now: Instant) -> Duration {
        while let Some(Delayed { socket, route, reply, .. }) =
            self.delayed.pop_front_if(|it| it.due <= now)
        {
            self.delayed_bytes -= reply.len() + size_of::<Delayed<'_>>();
            self.outbox.push(&reply, route, ());
            let more = self
                .delayed
                .front()
                .is_some_and(|it| it.due <= now && std::ptr::eq(it.socket, socket));
            if !more || self.outbox.is_full() {
                self.flush(socket);
            }
        }
        self.delayed.front().map_or(Duration::MAX, |next| next.due - now)
    }

    /// Sends the outbox. Send errors are ignored: the reply is lost, as it might be on a network.
    fn flush(&mut self, socket: &BatchSocket) {
        socket.send(&mut self.outbox, |(), _| ());
    }
}
