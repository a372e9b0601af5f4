//! A client, and a server of the routes in this process.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use flate2::read::GzDecoder;
use pprof::protos::{Message, Profile};

/// A timeout that only a hang can reach.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// The address of the routes, for one test at a time, since a process has one profiler. The server
/// has a single thread, so a handler that blocked it would hold up every other request.
pub fn server() -> MutexGuard<'static, SocketAddr> {
    static SERVER: LazyLock<Mutex<SocketAddr>> = LazyLock::new(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        thread::spawn(move || {
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                axum::serve(listener, cablewatch_profiling::router()).await.unwrap();
            });
        });
        Mutex::new(address)
    });
    SERVER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn debug(address: SocketAddr, route: &str) -> Reply {
    get(address, &format!("/debug/pprof/{route}"))
}

pub fn get(address: SocketAddr, path: &str) -> Reply {
    Reply::read(send(address, path))
}

pub fn send(address: SocketAddr, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    stream
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|w| w == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Self { status: head.split(' ').nth(1).unwrap().parse().unwrap(), head, body }
    }

    #[track_caller]
    pub fn text(&self, status: u16) -> &str {
        std::str::from_utf8(self.body(status)).unwrap()
    }

    #[track_caller]
    pub fn json(&self, status: u16) -> serde_json::Value {
        serde_json::from_slice(self.body(status)).unwrap()
    }

    /// A pprof profile's first column, summed by innermost function, largest first.
    #[track_caller]
    pub fn top(&self) -> Vec<(String, i64)> {
        let mut bytes = Vec::new();
        GzDecoder::new(self.body(200)).read_to_end(&mut bytes).unwrap();
        let profile = Profile::decode(&bytes[..]).unwrap();
        let mut totals = HashMap::new();
        for sample in &profile.sample {
            let location = profile.location.iter().find(|at| at.id == sample.location_id[0]);
            let id = location.unwrap().line[0].function_id;
            let name = profile.function.iter().find(|function| function.id == id).unwrap().name;
            *totals.entry(profile.string_table[name as usize].clone()).or_default() +=
                sample.value[0];
        }
        let mut top = Vec::from_iter(totals);
        top.sort_by_key(|&(_, total): &(_, i64)| -total);
        top
    }

    #[track_caller]
    fn body(&self, status: u16) -> &[u8] {
        assert_eq!(self.status, status, "{:.300}", String::from_utf8_lossy(&self.body));
        &self.body
    }
}
