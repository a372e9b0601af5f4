//! Wastes the CPU, memory and disk that it is told to, so that there is something to profile.
//!
//! ```text
//! cargo run --release --features heap-profile --example waste [PORT]
//! ```

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use bytesize::ByteSize;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing_subscriber::prelude::*;

cablewatch_profiling::heap_allocator!();

const HELP: &str = "\
cpu 2         keep two threads searching for primes
mem 512 mib   hold that much memory
disk 1 gib    hold that much in a temporary folder
quit          or Ctrl-C, or Ctrl-D
Each amount replaces the one before, so 0 lets go.";

const MAX_THREADS: usize = 64;
const MAX_MEMORY: ByteSize = ByteSize::gib(4);
const MAX_DISK: ByteSize = ByteSize::gib(16);
/// Memory and disk are filled in pieces of this size, so that Ctrl-C is handled between pieces.
const PIECE_BYTES: u64 = 1 << 20;

type Failure = Box<dyn Error>;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let port = std::env::args().nth(1).map_or(Ok(6060), |port| port.parse());
    let port: u16 = port.map_err(|_| "usage: waste [PORT]")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    let address = listener.local_addr()?;

    tracing_subscriber::registry().with(cablewatch_profiling::trace_layer()).init();
    tokio::spawn(axum::serve(listener, cablewatch_profiling::router()).into_future());

    // Install the signal handlers before creating the folder, so that no signal can leave it
    // behind.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let folder = tempfile::Builder::new().prefix("waste-").tempdir()?;
    // The sampler keeps its own temporary file. Put it in this folder, so that it is removed too.
    let _ = tempfile::env::override_temp_dir(folder.path());

    println!("Profiles are at http://{address}/debug/pprof/\n{HELP}");
    let waste = Waste { searchers: vec![], memory: vec![], file: folder.path().join("waste") };
    tokio::select! {
        () = waste.obey(lines()) => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    Ok(folder.close()?)
}

/// The lines of standard input. A detached thread reads them, because tokio's stdin would delay the
/// exit.
fn lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let mut lines = io::BufRead::split(io::stdin().lock(), b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.blocking_send(String::from_utf8_lossy(&line).into()))
    });
    receiver
}

struct Waste {
    searchers: Vec<Searcher>,
    memory: Vec<Vec<u8>>,
    file: PathBuf,
}

impl Waste {
    async fn obey(mut self, mut lines: mpsc::Receiver<String>) {
        while let Some(line) = lines.recv().await {
            let line = line.trim().to_lowercase();
            let (command, amount) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            let outcome = match command {
                "cpu" => self.cpu(amount.trim()),
                "mem" => self.memory(amount.trim()).await,
                "disk" => self.disk(amount.trim()).await,
                "help" => Ok(HELP.into()),
                "quit" | "exit" => return,
                "" => continue,
                _ => Err(format!("{command:?} is not a command: try help").into()),
            };
            println!("{}", outcome.unwrap_or_else(|error| format!("error: {error}")));
        }
    }

    fn cpu(&mut self, amount: &str) -> Result<String, Failure> {
        let threads = amount.parse().ok().filter(|threads| *threads <= MAX_THREADS);
        let threads = threads.ok_or(format!("cpu takes from 0 to {MAX_THREADS} threads"))?;
        self.searchers.truncate(threads);
        while self.searchers.len() < threads {
            self.searchers.push(Searcher::start()?);
        }
        Ok(format!("threads searching for primes: {threads}"))
    }

    async fn memory(&mut self, amount: &str) -> Result<String, Failure> {
        let size = size(amount, MAX_MEMORY)?;
        self.memory.clear();
        for length in pieces(size) {
            self.memory.push(hoard_memory(length));
            tokio::task::yield_now().await;
        }
        Ok(format!("holding {size} of memory"))
    }

    async fn disk(&mut self, amount: &str) -> Result<String, Failure> {
        let size = size(amount, MAX_DISK)?;
        let mut file = File::create(&self.file)?;
        for length in pieces(size) {
            if let Err(error) = fill_disk(&mut file, length) {
                fs::remove_file(&self.file)?;
                return Err(format!("cannot write {size}, so holding none: {error}").into());
            }
            tokio::task::yield_now().await;
        }
        Ok(format!("holding {size} in {}", self.file.display()))
    }
}

fn size(amount: &str, limit: ByteSize) -> Result<ByteSize, String> {
    match amount.parse() {
        Ok(size) if size <= limit => Ok(size),
        Ok(_) => Err(format!("{amount} is more than the limit of {limit}")),
        Err(_) => Err(format!("{amount:?} is not an amount such as 512 mib")),
    }
}

fn pieces(ByteSize(bytes): ByteSize) -> impl Iterator<Item = usize> {
    let starts = (0..bytes).step_by(PIECE_BYTES as usize);
    starts.map(move |start| (bytes - start).min(PIECE_BYTES) as usize)
}

/// A thread that searches for primes until this is dropped.
struct Searcher {
    stop: Arc<AtomicBool>,
}

impl Searcher {
    fn start() -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let searcher = Self { stop: stop.clone() };
        thread::Builder::new().name("primes".into()).spawn(move || search_primes(&stop))?;
        Ok(searcher)
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

// The wasting functions are never inlined, because a profile names only real functions.

#[inline(never)]
fn search_primes(stop: &AtomicBool) {
    const BLOCK: u32 = 1000;
    let blocks = (1_000_000_000..2_000_000_000).step_by(BLOCK as usize).cycle();
    for from in blocks.take_while(|_| !stop.load(Ordering::Relaxed)) {
        let _span = tracing::debug_span!("search", from).entered();
        black_box((from..from + BLOCK).filter(|&number| is_prime(number)).count());
    }
}

#[inline(never)]
#[expect(clippy::manual_is_multiple_of, reason = "a debug build would spend its time in that call")]
fn is_prime(number: u32) -> bool {
    let mut divisor = 2;
    while divisor * divisor <= number {
        if number % divisor == 0 {
            return false;
        }
        divisor += 1;
    }
    number > 1
}

#[inline(never)]
fn hoard_memory(length: usize) -> Vec<u8> {
    // Write non-zero bytes. For zeroed memory the kernel would allocate no pages.
    black_box(vec![0xa5; length])
}

#[inline(never)]
fn fill_disk(file: &mut File, length: usize) -> io::Result<()> {
    file.write_all(&vec![0xa5; length])
}
