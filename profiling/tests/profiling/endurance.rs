//! Consecutive profiles of a process that keeps doing things that are unsafe to interrupt with a
//! signal handler.

use std::hint::black_box;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use crate::http::{debug, eventually, server};

const LOADS: [fn(); 5] = [system_calls, allocation, sqlite, short_lived_threads, unwinding];

fn system_calls() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.connect(socket.local_addr().unwrap()).unwrap();
    for _ in 0..100 {
        socket.send(&[7; 1000]).unwrap();
        assert_eq!(socket.recv(&mut [0; 2000]).unwrap(), 1000);
    }
}

fn allocation() {
    black_box((0..2000).map(|size| Vec::<u8>::with_capacity(size * 97)).collect::<Vec<_>>());
}

fn sqlite() {
    let database = rusqlite::Connection::open_in_memory().unwrap();
    let fill = "CREATE TABLE t (k BLOB PRIMARY KEY, n);
        WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 1000)
        INSERT INTO t SELECT randomblob(100), n FROM c";
    database.execute_batch(fill).unwrap();
    assert_eq!(database.query_row("SELECT sum(n) FROM t", [], |row| row.get(0)), Ok(500_500));
}

fn short_lived_threads() {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(vec![1u8; 100]).unwrap()).join().unwrap();
    assert_eq!(receiver.recv().unwrap().len(), 100);
}

/// Runs libgcc's unwinder, which the signal handler uses too.
fn unwinding() {
    assert!(std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err());
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn survive(profiles: usize) {
    let server = server();
    let stop = StopOnDrop(Arc::default());
    let rounds = LOADS.map(|load| {
        let (stop, rounds) = (stop.0.clone(), Arc::new(AtomicU64::new(0)));
        let counter = rounds.clone();
        thread::spawn(move || {
            while !stop.load(Relaxed) {
                load();
                counter.fetch_add(1, Relaxed);
            }
        });
        rounds
    });

    let mut functions = Vec::new();
    for _ in 0..profiles {
        let top = debug(*server, "profile?seconds=1").top();
        assert!(!top.is_empty());
        functions.extend(top.into_iter().map(|(name, _)| name));
        #[cfg(feature = "heap-profile")]
        debug(*server, "heap").top();
        for rounds in &rounds {
            let before = rounds.load(Relaxed);
            eventually("every load moves on", || (rounds.load(Relaxed) > before).then_some(()));
        }
    }
    for seen in ["sqlite3", "send"] {
        assert!(functions.iter().any(|name| name.contains(seen)), "no {seen} in {functions:?}");
    }
}

#[test]
fn three_profiles_under_load() {
    survive(3);
}

#[test]
#[ignore = "needs minutes of every core"]
fn fifty_profiles_under_load() {
    survive(50);
}
