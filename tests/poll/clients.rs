//! `Client` and `blocking::Client` against the simulator, on real sockets.

use std::{
    net::{Ipv4Addr, UdpSocket},
    thread,
    time::{Duration, Instant},
};

use cablewatch::{
    Client, Fetch, Job, OidBuf, Plan, Poller, SnapshotBuf, Target, blocking, oid,
    poll::{Config, Failure, Status},
    sim::{self, Addressing, Simulator},
};
use futures_util::{FutureExt, future::join_all};
use tokio::{runtime, time};

const SYS_NAME: OidBuf = oid!("1.3.6.1.2.1.1.5.0");

fn simulate(devices: u32) -> Simulator {
    Simulator::start(sim::Config::new(devices)).unwrap()
}

/// Settings with a timeout so long that a busy test machine never reaches it. A test that waits for
/// a timeout would hang.
fn patient() -> Config {
    let mut config = Config::default();
    (config.timeout, config.deadline) = (Duration::from_secs(600), Duration::from_secs(3600));
    config
}

fn name(snapshot: SnapshotBuf) -> String {
    snapshot.get(&SYS_NAME).unwrap().to_string()
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    time::timeout(Duration::from_secs(30), work).await.expect("it hangs")
}

fn new_runtime() -> runtime::Runtime {
    runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn silent_agent() -> (UdpSocket, Target) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    let target = Target::new(socket.local_addr().unwrap(), "s3cret");
    (socket, target)
}

#[test]
fn a_client_works_on_a_second_runtime_whether_the_first_is_idle_or_gone() {
    let simulator = simulate(1);
    let client = Client::with_config(simulator.device(0).target(), patient()).unwrap();
    let ask =
        |runtime: &runtime::Runtime| name(runtime.block_on(soon(client.get([SYS_NAME]))).unwrap());
    let (first, second) = (new_runtime(), new_runtime());
    assert_eq!([ask(&first), ask(&second), ask(&first), ask(&second)], ["cm-0"; 4]);
    assert_eq!([&first, &second].map(|it| it.metrics().num_alive_tasks()), [1, 1]);
    drop(first);
    assert_eq!([ask(&second), ask(&new_runtime())], ["cm-0"; 2]);
}

#[test]
fn a_poller_works_on_a_second_runtime() {
    let simulator = simulate(1);
    let (mut poller, plan) = (Poller::new(patient()).unwrap(), Plan::new([Fetch::Get(SYS_NAME)]));
    let idle = new_runtime();
    for runtime in [&idle, &new_runtime(), &idle] {
        poller.submit(Job::new(simulator.device(0).target(), &plan, ()));
        assert_eq!(runtime.block_on(soon(poller.next_outcome())).unwrap().status(), Status::Ok);
    }
}

#[test]
fn without_a_suitable_runtime_the_error_says_so() {
    let (_agent, target) = silent_agent();
    let client = Client::new(target).unwrap();
    let error = client.get([SYS_NAME]).now_or_never().unwrap().unwrap_err();
    assert!(error.to_string().contains("needs a tokio runtime"), "{error}");
    let bare = runtime::Builder::new_current_thread().build().unwrap();
    let error = bare.block_on(client.get([SYS_NAME])).unwrap_err();
    assert_eq!(error.failure, Failure::RuntimeFailed);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn clones_work_from_many_tasks_and_the_shared_task_ends_with_the_last_client() {
    let simulator = simulate(20);
    let mut tasks = Vec::new();
    for device in simulator.devices() {
        let client = Client::with_config(device.target(), patient()).unwrap();
        for client in [client.clone(), client] {
            tasks.push(tokio::spawn(async move { name(client.get([SYS_NAME]).await.unwrap()) }));
        }
    }
    for (task, number) in tasks.into_iter().zip(0..) {
        assert_eq!(soon(task).await.unwrap(), format!("cm-{}", number / 2));
    }
    soon(async {
        while runtime::Handle::current().metrics().num_alive_tasks() > 0 {
            time::sleep(Duration::from_millis(1)).await;
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn each_client_has_its_own_timeouts_and_they_follow_a_paused_clock() {
    let (_agent, target) = silent_agent();
    let failure_after = async |timeout, retries| {
        let mut config = patient();
        (config.timeout, config.retries) = (Duration::from_secs(timeout), retries);
        let (client, start) =
            (Client::with_config(target.clone(), config).unwrap(), time::Instant::now());
        let error = client.get([SYS_NAME]).await.unwrap_err();
        (error.to_string(), start.elapsed().as_secs())
    };
    let (long, short) = tokio::join!(failure_after(400, 1), failure_after(100, 0));
    assert_eq!(long, ("no reply after 2 tries".into(), 400 + 600));
    assert_eq!(short, ("no reply after 1 try".into(), 100));
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_waits_for_an_agent_that_answers() {
    let simulator = simulate(50);
    let mut config = Config::default();
    // A machine that stalls for 100 ms costs a retry. Without the wait, every try would be lost.
    config.retries = 4;
    let walk = async |device: sim::Device<'_>| {
        let client = Client::with_config(device.target(), config.clone()).unwrap();
        client.walk(oid!("1.3.6.1.2.1.10.127.1.1.4")).await.unwrap().values().count()
    };
    let counts = join_all(simulator.devices().map(walk)).await;
    assert!(counts[0] > 100 && counts.iter().all(|&count| count == counts[0]), "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_packet_rate_limit_applies_only_to_its_own_client() {
    let simulator = simulate(2);
    let mut config = patient();
    config.limits.packets_per_second = 1.try_into().ok();
    let [first, second] = [0, 1]
        .map(|it| Client::with_config(simulator.device(it).target(), config.clone()).unwrap());
    let start = time::Instant::now();
    let three_gets = async |client: &Client| {
        for _ in 0..3 {
            client.get([SYS_NAME]).await.unwrap();
        }
    };
    tokio::join!(three_gets(&first), three_gets(&second));
    assert_eq!(start.elapsed().as_secs(), 2);

    // The next client with its own limits may take over the group of one that has been dropped.
    drop(second);
    config.limits.packets_per_second = 1000.try_into().ok();
    three_gets(&Client::with_config(simulator.device(1).target(), config).unwrap()).await;
    assert!(start.elapsed() < Duration::from_millis(2100));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_sends_nothing_more() {
    let (agent, target) = silent_agent();
    let client = Client::new(target).unwrap();
    assert!(time::timeout(Duration::from_secs(1), client.get([SYS_NAME])).await.is_err());
    time::sleep(Duration::from_secs(100)).await;
    agent.set_nonblocking(true).unwrap();
    assert_eq!(std::iter::from_fn(|| agent.recv(&mut [0; 200]).ok()).count(), 1);
}

#[tokio::test]
#[cfg(feature = "v3")]
async fn after_a_cancelled_call_the_next_neither_waits_nor_discovers_again() {
    let mut fleet = sim::Config::new(1);
    fleet.user = Some(crate::v3_agent::usual_user());
    let simulator = Simulator::start(fleet).unwrap();
    let device = simulator.device(0);
    let client = Client::with_config(device.target(), patient()).unwrap();
    client.get([SYS_NAME]).await.unwrap();

    device.set_dead(true);
    let unanswered = async {
        while device.asked().requests() < 3 {
            time::sleep(Duration::from_millis(1)).await;
        }
        time::sleep(Duration::from_millis(100)).await;
    };
    tokio::select! {
        _ = client.get([SYS_NAME]) => panic!("a dead device answered"),
        () = soon(unanswered) => device.set_dead(false),
    }
    assert_eq!(name(soon(client.get([SYS_NAME])).await.unwrap()), "cm-0");
    assert_eq!(device.asked().requests(), 1 + 3);
}

#[tokio::test]
async fn a_table_comes_as_rows() {
    let lines = "1.3.9.1.2.1|4|eth0\n1.3.9.1.2.7|4|eth1\n1.3.9.1.3.1|2|6\n1.3.9.1.10.7|65|99";
    let mut fleet = sim::Config::new(1);
    fleet.agent = sim::Recording::parse(lines.as_bytes()).unwrap().agent;
    let simulator = Simulator::start(fleet).unwrap();
    let client = Client::with_config(simulator.device(0).target(), patient()).unwrap();
    let table = client.table(oid!("1.3.9.1"), [10, 2]).await.unwrap();
    let rows = table.rows().map(|row| {
        let [octets, name] = row.cells;
        (row.index.decode(), octets.and_then(|it| it.as_u64()), name.and_then(|it| it.as_str()))
    });
    assert!(rows.eq([(Some(1u32), None, Some("eth0")), (Some(7), Some(99), Some("eth1"))]));
    assert_eq!(simulator.asked().requests(), 1);

    let blocking = blocking::Client::with_config(client.target().clone(), patient()).unwrap();
    assert_eq!(blocking.table(oid!("1.3.9.1"), [10, 2]), Ok(table));
}

#[test]
fn a_blocking_client_reads_both_families_from_several_threads() {
    for addressing in [Addressing::Address, Addressing::CommunityV6] {
        let mut fleet = sim::Config::new(9);
        fleet.addressing = addressing;
        #[cfg(feature = "v3")]
        if addressing == Addressing::Address {
            fleet.user = Some(crate::v3_agent::usual_user());
        }
        let simulator = Simulator::start(fleet).unwrap();
        let client =
            blocking::Client::with_config(simulator.device(7).target(), patient()).unwrap();
        let threads = [(); 4].map(|()| {
            let client = client.clone();
            thread::spawn(move || client.poll(&crate::harness::workload()).unwrap())
        });
        for snapshot in threads.map(|thread| thread.join().unwrap()) {
            assert_eq!((snapshot.values().count(), name(snapshot)), (175, "cm-7".into()));
        }
    }
}

#[test]
fn a_blocking_client_times_out_though_other_traffic_keeps_coming() {
    let (agent, target) = silent_agent();
    let mut config = Config::default();
    config.timeout = Duration::from_millis(20);
    let client = blocking::Client::with_config(target, config).unwrap();
    let call = thread::spawn(move || (client.get([SYS_NAME]).unwrap_err(), format!("{client:?}")));
    let (sender, start) = (agent.recv_from(&mut [0; 200]).unwrap().1, Instant::now());
    while !call.is_finished() {
        assert!(start.elapsed() < Duration::from_secs(30), "the noise keeps it waiting");
        agent.send_to(b"noise", sender).unwrap();
        thread::sleep(Duration::from_millis(1));
    }
    let (error, debug) = call.join().unwrap();
    assert_eq!(error.to_string(), "no reply after 3 tries");
    assert!(!debug.contains("s3cret"));
}

#[test]
fn a_request_that_cannot_be_sent_fails_alike_each_time() {
    let client =
        blocking::Client::new(Target::new((Ipv4Addr::LOCALHOST, 0).into(), "public")).unwrap();
    let [first, second] = [(); 2].map(|()| client.get([SYS_NAME]).unwrap_err().failure);
    assert!(matches!(first, Failure::NotSent(_)));
    assert_eq!(first, second);
    assert_ne!(first, Failure::Deadline);
    assert_ne!(Failure::Skipped, Failure::Deadline);
}

#[cfg(feature = "set")]
mod set {
    use cablewatch::{Message, Value, Version, snmp::Pdu};

    use super::*;

    #[test]
    fn a_retry_repeats_the_whole_request_with_its_id() {
        let (agent, target) = silent_agent();
        let mut config = Config::default();
        (config.timeout, config.retries) = (Duration::from_millis(10), 3);
        let client = blocking::Client::with_config(target, config).unwrap();
        let values = (0..20).map(|row| (SYS_NAME.join([19 - row]).unwrap(), Value::Gauge32(row)));
        assert_eq!(client.set(values.clone()).unwrap_err().to_string(), "no reply after 4 tries");

        let tries = [(); 4].map(|()| {
            let mut datagram = vec![0; 2000];
            let len = agent.recv(&mut datagram).unwrap();
            datagram[..len].to_vec()
        });
        assert!(tries.iter().all(|it| *it == tries[0]));
        let request = Message::decode(&tries[0]).unwrap();
        assert!(matches!(request.header.pdu, Pdu::Set(_)));
        assert!(request.varbinds().flatten().map(|it| (it.name.to_buf(), it.value)).eq(values));
    }

    #[tokio::test]
    async fn what_cannot_be_written_is_refused_before_it_is_sent() {
        let simulator = simulate(1);
        let mut target = simulator.device(0).target();
        target.version = Version::V1;
        let client = Client::with_config(target, patient()).unwrap();
        for (value, error) in [
            (Value::Counter64(1), "Counter64 for 1.3.6.1.2.1.1.5.0: SNMPv1 has no such type"),
            (
                Value::IpAddress([0; 16].into()),
                "IpAddress for 1.3.6.1.2.1.1.5.0: the type holds only IPv4 addresses",
            ),
            (Value::Invalid, "Invalid for 1.3.6.1.2.1.1.5.0: it is not a value"),
            (Value::OctetString(&[0; 9000]), "the message does not fit the buffer"),
        ] {
            let refused = client.set([(SYS_NAME, value)]).await.unwrap_err();
            assert_eq!(refused.to_string(), format!("cannot send: {error}"));
        }
        assert_eq!(client.set([]).await, Ok(()));
        assert_eq!(simulator.asked().requests(), 0);
    }
}
