//! Plays traffic to the readers, on a runtime of one thread or several.
//!
//! The clock is virtual. The datagrams of one millisecond, a *burst*, are sent, and then the
//! readers run until they have read them all. Only that second part is timed, so neither sending
//! nor waiting counts.
//!
//! The runtime's own threads do the sending, so that none of them can start to read early. Each
//! counts its reads by itself and reports them when it runs out of work, so the harness adds no
//! contention.

use std::{
    cell::Cell,
    io,
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::{
    runtime::{self, Runtime},
    sync::Notify,
    time::timeout,
};

use super::{
    network::Network,
    traffic::{Arrival, Traffic},
};
use crate::support::{Answer, SpinBarrier};

/// A pass that takes this long has lost a datagram.
const PATIENCE: Duration = Duration::from_secs(60);

thread_local! {
    /// What this thread has read since it last reported.
    static READS: Cell<usize> = const { Cell::new(0) };
    static CHECKSUM: Cell<u64> = const { Cell::new(0) };
}

/// Where a reader hands in each packet. It reads every byte, as a decoder would.
pub fn received(packet: &[u8]) {
    let (words, rest) = packet.as_chunks();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    let sum = words.chain(rest.iter().map(|&byte| byte.into())).fold(0, u64::wrapping_add);
    CHECKSUM.set(CHECKSUM.get().wrapping_add(sum));
    READS.set(READS.get() + 1);
}

/// Starts a `reader` task for each connection, and returns the pass that feeds them.
pub fn start<N: Network, R: Future<Output = io::Result<()>> + Send + 'static>(
    traffic: &Traffic,
    reader: impl Fn(N::Source) -> R,
) -> impl FnMut(&mut Answer) -> Duration {
    let player = Arc::new(Player {
        arrivals: traffic.arrivals.clone(),
        burst: Mutex::default(),
        send: (0..traffic.threads).map(|_| Notify::new()).collect(),
        senders: SpinBarrier::new(traffic.threads),
        all_read: Notify::new(),
    });
    let runtime = player.runtime(traffic.threads);
    runtime.block_on(async {
        let mut network = N::new().expect("the network opens");
        for _ in 0..traffic.connections {
            tokio::spawn(reader(network.open().expect("a connection opens")));
        }
        // Tasks leave the queue in order, so the readers have started once this one has run.
        tokio::spawn(async {}).await.expect("an empty task does not fail");
        let network = Arc::new(network);
        for thread in 0..traffic.threads {
            tokio::spawn(player.clone().send_bursts(thread, network.clone()));
        }
    });
    move |answer| {
        let time = runtime.block_on(async { timeout(PATIENCE, player.play()).await });
        let checksum = std::mem::take(&mut player.burst.lock().unwrap().checksum);
        answer.put_many(player.arrivals.len(), checksum);
        time.expect("a reader failed, or a datagram was lost")
    }
}

struct Player {
    arrivals: Arc<[Arrival]>,
    burst: Mutex<Burst>,
    /// Tells each thread's sender that the next burst is due.
    send: Vec<Notify>,
    senders: SpinBarrier,
    all_read: Notify,
}

#[derive(Default)]
struct Burst {
    arrivals: Range<usize>,
    unread: usize,
    sent_at: Option<Instant>,
    read_in: Duration,
    /// Of all that the pass has read so far.
    checksum: u64,
}

impl Player {
    fn runtime(self: &Arc<Self>, threads: usize) -> Runtime {
        let mut builder = match threads {
            1 => runtime::Builder::new_current_thread(),
            _ => runtime::Builder::new_multi_thread(),
        };
        let player = self.clone();
        builder.worker_threads(threads).on_thread_park(move || player.report_reads());
        builder.enable_all().build().expect("the runtime starts")
    }

    /// Plays every burst, and returns the time spent reading.
    async fn play(&self) -> Duration {
        let (mut time, mut next) = (Duration::ZERO, 0);
        for arrivals in self.arrivals.chunk_by(Arrival::is_simultaneous) {
            {
                let mut burst = self.burst.lock().unwrap();
                burst.arrivals = next..next + arrivals.len();
                (burst.unread, burst.sent_at) = (arrivals.len(), None);
                next = burst.arrivals.end;
            }
            self.send.iter().for_each(Notify::notify_one);
            self.all_read.notified().await;
            time += self.burst.lock().unwrap().read_in;
        }
        time
    }

    /// Sends one thread's share of each burst. The barrier blocks, so each sender has its own
    /// thread.
    async fn send_bursts(self: Arc<Self>, thread: usize, network: Arc<impl Network>) {
        loop {
            self.send[thread].notified().await;
            let burst = self.burst.lock().unwrap().arrivals.clone();
            self.senders.wait();
            for arrival in self.arrivals[burst].iter().skip(thread).step_by(self.send.len()) {
                network.send(arrival.connection, arrival.datagram).expect("a datagram is sent");
            }
            self.senders.wait();
            self.burst.lock().unwrap().sent_at.get_or_insert_with(Instant::now);
        }
    }

    fn report_reads(&self) {
        let reads = READS.take();
        if reads == 0 {
            return;
        }
        let mut burst = self.burst.lock().unwrap();
        burst.unread -= reads;
        burst.checksum = burst.checksum.wrapping_add(CHECKSUM.take());
        if burst.unread == 0 {
            burst.read_in = burst.sent_at.expect("sending ends before reading").elapsed();
            self.all_read.notify_one();
        }
    }
}
