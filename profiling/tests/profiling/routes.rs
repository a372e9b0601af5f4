//! What each route answers, and that only one recording runs at a time.

use std::net::{SocketAddr, TcpStream};

use crate::http::{Reply, debug, eventually, get, send, server};

#[test]
fn the_index_links_to_every_route() {
    let server = server();
    let index = debug(*server, "");
    for route in ["profile", "flamegraph", "heap", "trace", "tasks", "cmdline"] {
        assert!(index.text(200).contains(&format!("href=\"{route}")), "{route}");
    }
    assert!(get(*server, "/debug/pprof").head.contains("location: pprof/\r\n"));
}

#[test]
fn seconds_are_bounded() {
    let server = server();
    for route in ["profile", "flamegraph", "trace"] {
        for seconds in ["0", "301", "-1", "1.5", "", "ten", "%ff", "99999999999999999999999"] {
            let reply = debug(*server, &format!("{route}?seconds={seconds}"));
            assert_eq!(reply.text(400), "`seconds` must be a whole number from 1 to 300\n");
        }
    }
    assert!(debug(*server, "heap?seconds=5").text(400).contains("-base"));
}

#[test]
fn tasks_describes_the_runtime() {
    let server = server();
    let _idle: Vec<_> = (0..20).map(|_| TcpStream::connect(*server).unwrap()).collect();
    let tasks = debug(*server, "tasks").json(200);
    assert!(tasks["alive_tasks"].as_u64().unwrap() > 20, "{tasks}");
    assert_eq!(tasks["workers"].as_array().unwrap().len(), 1);
    assert!(tasks["workers"][0]["busy_seconds"].is_f64());
}

#[test]
#[cfg(not(feature = "heap-profile"))]
fn heap_names_the_feature_it_needs() {
    assert!(debug(*server(), "heap").text(501).contains("--features heap-profile"));
}

/// Asks twice for five minutes' profile, and returns the connection that was not refused.
fn long_profile(address: SocketAddr) -> TcpStream {
    let mut both = vec![];
    for _ in 0..2 {
        both.push(send(address, "/debug/pprof/profile?seconds=300"));
        both.last().unwrap().set_nonblocking(true).unwrap();
    }
    let refused =
        eventually("one is refused", || both.iter().position(|s| s.peek(&mut [0]).is_ok()));
    let refused = both.remove(refused);
    refused.set_nonblocking(false).unwrap();
    assert!(Reply::read(refused).text(409).contains("already being recorded"));
    both.remove(0)
}

#[test]
fn one_recording_runs_at_a_time_and_ends_when_its_client_leaves() {
    let server = server();
    let client = long_profile(*server);
    for route in ["profile", "flamegraph", "trace"] {
        assert_eq!(debug(*server, &format!("{route}?seconds=1")).status, 409);
    }
    assert_eq!(debug(*server, "tasks").status, 200);
    assert_eq!(
        debug(*server, "heap").status,
        if cfg!(feature = "heap-profile") { 200 } else { 501 }
    );

    drop(client);
    let next = eventually("the recorder is free", || {
        Some(debug(*server, "profile?seconds=1")).filter(|reply| reply.status != 409)
    });
    assert_eq!(next.status, 200);
}
