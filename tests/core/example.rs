//! The example collector, run as a user would run it.

use std::{net::UdpSocket, process::Command, thread, time::Duration};

use cablewatch::{
    Message, Value, Version,
    sim::{Addressing, Config, Simulator},
    snmp::{ErrorStatus, Header, Pdu, RequestId},
};

use crate::{
    collector::{self, Finished, Listener, command, run},
    inputs::oid,
};

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket
}

fn message(pdu: Pdu<'_>, sys_descr: Value<'_>) -> Vec<u8> {
    let header = Header { version: Version::V2c, community: b"s3cret", pdu };
    let name = oid("1.3.6.1.2.1.1.1.0");
    header.encode([(name.as_oid(), sys_descr)], &mut [0; 200]).unwrap().to_vec()
}

fn response(id: RequestId, sys_descr: Value<'_>) -> Vec<u8> {
    message(Pdu::Response { id, status: ErrorStatus::NO_ERROR, index: 0 }, sys_descr)
}

/// Polls an agent that takes `requests` requests, and answers only the last, with these datagrams.
fn poll_mock(
    args: &[&str],
    requests: usize,
    replies: impl FnOnce(RequestId) -> Vec<Vec<u8>> + Send,
) -> Finished {
    let (mut command, agent) = (command(args), socket());
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut request = [0; 600];
            let received: Vec<_> = (0..requests).map(|_| agent.recv_from(&mut request)).collect();
            let &(len, sender) = received[requests - 1].as_ref().unwrap();
            let Pdu::Get(id) = Message::decode(&request[..len]).unwrap().header.pdu else {
                panic!("the request is no GET");
            };
            for reply in replies(id) {
                agent.send_to(&reply, sender).unwrap();
            }
        });
        run(command.arg(agent.local_addr().unwrap().to_string()))
    })
}

#[test]
fn with_no_arguments_it_polls_simulated_modems_within_256_descriptors() {
    let script = r#"ulimit -n 256 && exec "$0""#;
    let done = run(Command::new("sh").args(["-c", script]).arg(&*collector::PATH));
    assert_eq!((done.code, &*done.err), (Some(0), ""));
    for expected in [
        "3      12.4.1   cm-150",
        "200 ids, 67% hits",
        "264 KiB, where 64 KiB a connection would take 12800 KiB",
    ] {
        assert!(done.out.contains(expected), "{}", done.out);
    }
}

#[test]
fn it_polls_names_and_addresses_with_a_community_that_it_never_prints() {
    let simulators = [Addressing::Community, Addressing::CommunityV6].map(|addressing| {
        let mut config = Config::new(9);
        (config.addressing, config.community) = (addressing, "s3cret".into());
        Simulator::start(config).unwrap()
    });
    let [v4, v6] = simulators.each_ref().map(|simulator| simulator.device(7).address());
    let agents = [v4.to_string(), v6.to_string(), format!("localhost:{}", v4.port())];
    for done in [
        run(command(&["--strict", "--community", "s3cret@7"]).args(&agents)),
        run(command(&["--community=s3cret@7"]).args(&agents).env("CABLEWATCH_COMMUNITY", "no")),
        run(command(&[]).args(&agents).env("CABLEWATCH_COMMUNITY", "s3cret@7")),
    ] {
        assert_eq!((done.code, &*done.err), (Some(0), ""));
        assert_eq!(done.out.matches("sysName    cm-7\n").count(), 3, "{}", done.out);
        assert!(!done.out.contains("s3cret"));
    }
}

#[test]
fn it_retries_skips_other_traffic_and_escapes_text() {
    let done = poll_mock(&[], 2, |id| {
        let stale = response(RequestId(id.0 - 1), Value::OctetString(b"stale"));
        vec![b"noise".to_vec(), stale, response(id, Value::OctetString("a\nb\u{202e}".as_bytes()))]
    });
    assert_eq!(done.code, Some(0), "{done:?}");
    assert!(done.out.contains("sysDescr   a\\nb\\u{202e}\n  sysName    (missing)"), "{done:?}");
}

#[test]
fn strict_reports_a_reply_that_only_we_can_read() {
    for (args, reported) in [(&["--strict"][..], true), (&[], false)] {
        let done = poll_mock(args, 1, |id| {
            // A counter of 50,000 without its leading zero.
            let mut reply = response(id, Value::Counter32(0x4350));
            *reply.iter_mut().nth_back(1).unwrap() = 0xc3;
            vec![reply]
        });
        assert!(done.code == Some(0) && done.out.contains("sysDescr   50000"), "{done:?}");
        assert_eq!(done.err.contains("snmp-parser refuses"), reported, "{done:?}");
    }
}

#[test]
fn failing_agents_are_named_with_their_cause() {
    let simulator = Simulator::start(Config::new(1)).unwrap();
    // A socket that is connected elsewhere refuses datagrams, as a closed port does.
    let (silent, closed) = (socket(), socket());
    closed.connect(silent.local_addr().unwrap()).unwrap();
    let agents = [silent.local_addr(), closed.local_addr(), Ok(simulator.device(0).address())];
    let agents = agents.map(|address| address.unwrap().to_string());
    let done = run(command(&[]).args(&agents));
    assert!(done.code == Some(1) && done.out.contains("cm-0"), "{done:?}");
    assert!(done.err.contains(&format!("{}: no reply to 3 tries", agents[0])), "{done:?}");
    assert!(done.err.contains(&format!("{}: Connection refused", agents[1])), "{done:?}");
    assert!(done.err.ends_with("2 of 3 agents failed\n"), "{done:?}");
}

#[test]
fn usage_errors_exit_2() {
    for (args, error) in [
        (&["--comunity=s3cret"][..], "unknown option \"--comunity\""),
        (&["--strict=s3cret"], "--strict takes no value"),
        (&["--community"], "--community needs a value"),
        (&["[::1]:70000"], "[::1]:70000: the port is not 0 to 65535"),
        (&[":161"], "\":161\" names no host"),
        // Reaching this error shows that both forms of IPv6 without a port were read.
        (&["::1", "[::1]", "--listen", "[::1]:0"], "give agents to poll or --listen, not both"),
    ] {
        let done = run(&mut command(args));
        assert_eq!(done.code, Some(2));
        assert_eq!(done.err.lines().next().unwrap(), format!("collector: {error}"));
    }
}

#[test]
fn it_prints_traps_and_acknowledges_informs() {
    let (listener, agent) = (Listener::start(&[]), socket());
    let (id, value) = (RequestId(5), Value::OctetString(b"\x1b[2J"));
    for datagram in [vec![], message(Pdu::Trap(id), value), message(Pdu::Inform(id), value)] {
        agent.send_to(&datagram, listener.address).unwrap();
    }
    assert_eq!(listener.err.next(), "the message ends before its declared length");
    assert_eq!(listener.out.next(), "trap; 1.3.6.1.2.1.1.1.0 = 1B 5B 32 4A");
    assert_eq!(listener.out.next(), "inform; 1.3.6.1.2.1.1.1.0 = 1B 5B 32 4A");
    let mut reply = [0; 200];
    let len = agent.recv(&mut reply).unwrap();
    assert_eq!(reply[..len], response(id, value));
}
