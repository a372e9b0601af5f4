//! The `leftpad` example and the metrics that it sends.

use std::net::UdpSocket;

use crate::example::{Example, command};
use crate::http::{Reply, TIMEOUT, debug, get};

fn start() -> (Example, UdpSocket) {
    let statsd = UdpSocket::bind("127.0.0.1:0").unwrap();
    statsd.set_read_timeout(Some(TIMEOUT)).unwrap();
    (Example::start(command("leftpad").arg(statsd.local_addr().unwrap().to_string())), statsd)
}

fn pad(service: &Example, query: &str) -> Reply {
    get(service.address, &format!("/v1/leftpad/?{query}"))
}

#[test]
fn it_pads_to_a_number_of_characters() {
    let (service, _statsd) = start();
    assert_eq!(pad(&service, "str=test&len=10&chr=*").text(200), r#"{"str":"******test"}"#);
    for (query, padded) in [
        ("str=test&len=6", "  test"),
        ("str=test&len=2&chr=*", "test"),
        ("str=%C3%A9&len=3&chr=%E2%82%AC", "€€é"),
        ("str=%22&len=2&chr=%5C", "\\\""),
        ("str=&len=10000&chr=0", &"0".repeat(10_000)),
    ] {
        assert_eq!(pad(&service, query).json(200)["str"], padded);
    }
}

#[test]
fn a_bad_request_is_told_which_parameter_is_wrong() {
    let (service, _statsd) = start();
    for (query, reason) in [
        ("str=a&len=10001", "len must be at most 10000"),
        ("str=a&len=-1", "len"),
        ("str=a", "`len`"),
        ("len=3", "`str`"),
        ("str=a&len=3&chr=ab", "chr"),
    ] {
        let reply = pad(&service, query).json(400);
        assert!(reply["error"].as_str().unwrap().contains(reason), "{query}: {reply}");
    }
}

#[test]
fn requests_are_counted_and_timed_in_statsd() {
    let (service, statsd) = start();
    for query in ["str=a&len=1", "str=a&len=2", "str=a&len=3", "str=a"] {
        pad(&service, query);
    }
    let (mut served, mut refused, mut timed) = (0, 0, 0);
    let mut datagram = [0; 1500];
    while served + refused < 4 || timed < 4 {
        let length = statsd.recv(&mut datagram).unwrap();
        for line in std::str::from_utf8(&datagram[..length]).unwrap().lines() {
            let (name, rest) = line.split_once(':').unwrap();
            let (values, kind) = rest.split_once('|').unwrap();
            match (name, kind) {
                ("leftpad.requests", "c|#status:200") => served += values.parse::<u32>().unwrap(),
                ("leftpad.requests", "c|#status:400") => refused += values.parse::<u32>().unwrap(),
                ("leftpad.request_seconds", "h" | "h|@1.0") => {
                    assert!(values.split(':').all(|time| time.parse::<f64>().unwrap() > 0.0));
                    timed += values.split(':').count();
                }
                _ => panic!("unexpected line {line:?}"),
            }
        }
    }
    assert_eq!((served, refused, timed), (3, 1, 4));
}

#[test]
fn one_line_embeds_the_profiler_and_the_rest_says_what_it_needs() {
    let (service, _statsd) = start();
    assert_eq!(debug(service.address, "profile?seconds=1").status, 200);
    assert!(debug(service.address, "trace").text(501).contains("trace_layer()"));
    assert!(debug(service.address, "heap").text(501).contains("heap"));
}
