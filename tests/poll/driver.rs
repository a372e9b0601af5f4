//! The tokio driver against the simulator, on real sockets.

use std::{
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use cablewatch::{
    Client, Fetch, Job, Plan, Poller, Target, Value,
    poll::{Config, Failure, Outcome, Status},
    sim::{self, Addressing, Agent, Recording, Simulator},
};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::{net::UdpSocket, time};

use crate::harness::{SYS_NAME, oid, workload};

fn simulate(devices: u32, change: impl FnOnce(&mut sim::Config)) -> Simulator {
    let mut config = sim::Config::new(devices);
    change(&mut config);
    Simulator::start(config).unwrap()
}

/// A poller that a busy test machine cannot make time out.
fn poller(change: impl FnOnce(&mut Config)) -> Poller<u32> {
    let mut config = Config::default();
    (config.timeout, config.deadline) = (Duration::from_secs(60), Duration::from_secs(180));
    change(&mut config);
    Poller::new(config).unwrap()
}

fn jobs(simulator: &Simulator) -> impl Stream<Item = Job<u32>> {
    let plan = workload();
    stream::iter(
        simulator
            .devices()
            .map(move |it| Job::new(Target::new(it.address(), it.community()), &plan, it.number())),
    )
}

async fn assert_all_whole(outcomes: impl Stream<Item = Outcome<u32>>, devices: u32) {
    let check = |outcome: Outcome<u32>| {
        assert_eq!(outcome.status(), Status::Ok, "{:?}", outcome.failure);
        let name = outcome.snapshot.as_snapshot().get(oid(SYS_NAME).as_oid()).unwrap().to_string();
        assert_eq!((name, outcome.snapshot.values().count()), (format!("cm-{}", outcome.tag), 175));
        outcome.tag
    };
    let mut tags: Vec<_> = outcomes.map(check).collect().await;
    tags.sort();
    assert!(tags.into_iter().eq(0..devices));
}

#[tokio::test]
async fn both_families_work_with_both_kinds_of_system_call() {
    for addressing in [Addressing::Address, Addressing::Community, Addressing::CommunityV6] {
        for batched in [true, false] {
            let simulator = simulate(150, |it| it.addressing = addressing);
            let mut poller = poller(|it| it.batch_system_calls = batched);
            assert_all_whole(poller.run(jobs(&simulator)), 150).await;
            assert_eq!(poller.stats().requests, simulator.asked().requests());
            assert!(poller.stats().requests <= 150 * 5);
        }
    }
}

#[tokio::test]
async fn a_stalled_consumer_loses_nothing_even_at_the_default_socket_buffer() {
    let simulator = simulate(2000, |_| ());
    // Linux doubles the figure, to its default limit of 208 KiB.
    let mut poller =
        poller(|it| (it.socket_buffer, it.limits.in_flight) = (106_496, 1000.try_into().unwrap()));
    let mut stalled = false;
    let outcomes = poller.run(jobs(&simulator)).inspect(|_| {
        if !std::mem::replace(&mut stalled, true) {
            // Every reply in flight now lands in a socket that nobody reads.
            std::thread::sleep(Duration::from_millis(1500));
            let started =
                simulator.devices().filter(|device| device.asked().requests() > 0).count();
            assert!(started <= 1000 + 256 + 32, "{started}");
        }
    });
    assert_all_whole(outcomes, 2000).await;
    assert_eq!((poller.stats().kernel_drops, poller.stats().timeouts), (0, 0));
}

#[tokio::test]
async fn lost_packets_are_retried() {
    let simulator = simulate(300, |it| it.loss = 0.05);
    let mut poller = poller(|it| (it.timeout, it.retries) = (Duration::from_millis(200), 10));
    assert_all_whole(poller.run(jobs(&simulator)), 300).await;
    assert!(poller.stats().retries > 20);
}

#[tokio::test]
async fn jobs_may_trickle_in_and_the_poller_may_move_between_threads() {
    let simulator = simulate(5, |_| ());
    let jobs: Vec<_> = jobs(&simulator).collect().await;
    let slowly = stream::iter(jobs).then(|job| async {
        time::sleep(Duration::from_millis(30)).await;
        job
    });
    tokio::spawn(async { assert_all_whole(poller(|_| ()).run(slowly), 5).await }).await.unwrap();
}

#[tokio::test]
async fn replies_wait_in_their_sockets_while_outcomes_wait_for_the_consumer() {
    const DEVICES: u32 = 1500;
    for socket_buffer in [208 << 10, 4 << 20] {
        let simulator = simulate(DEVICES, |_| ());
        let mut poller = poller(|it| it.socket_buffer = socket_buffer);
        let plan = Plan::new([Fetch::Get(oid(SYS_NAME))]);
        for device in simulator.devices() {
            poller.submit(Job::new(Target::new(device.address(), device.community()), &plan, 0));
        }
        // Every request leaves, and the replies gather while the poller is not driven.
        let mut taken = u64::from(poller.next_outcome().now_or_never().is_some());
        while simulator.asked().requests() < DEVICES.into() {
            time::sleep(Duration::from_millis(10)).await;
        }
        let mut most_waiting = 0;
        while let Some(outcome) = poller.next_outcome().await {
            assert_eq!(outcome.status(), Status::Ok);
            taken += 1;
            most_waiting = most_waiting.max(poller.stats().replies - taken);
        }
        assert_eq!(taken, u64::from(DEVICES));
        assert!(most_waiting < 300, "{most_waiting} outcomes waited");
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_sent_fails_its_device_alone() {
    let simulator = simulate(20, |_| ());
    let mut poller = poller(|_| ());
    poller.submit(Job::new(
        Target::new((Ipv4Addr::LOCALHOST, 0).into(), "public"),
        &workload(),
        99,
    ));
    let mut outcomes: Vec<_> = poller.run(jobs(&simulator)).collect().await;
    let unsent = outcomes.remove(0);
    assert!(matches!(
        (unsent.status(), unsent.failure),
        (Status::Error, Some(Failure::NotSent(_)))
    ));
    assert_all_whole(stream::iter(outcomes), 20).await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn requests_leave_from_the_chosen_address() {
    let agent = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let mut poller = poller(|it| it.source_v4 = Ipv4Addr::new(127, 0, 0, 7));
    poller.submit(Job::new(Target::new(agent.local_addr().unwrap(), "public"), &workload(), 0));
    let sender: SocketAddr = tokio::select! {
        _ = poller.next_outcome() => unreachable!("nothing answers"),
        received = agent.peek_sender() => received.unwrap(),
    };
    assert_eq!(sender.ip(), Ipv4Addr::new(127, 0, 0, 7));
}

#[tokio::test]
async fn a_client_gets_and_walks() {
    let large = format!("1.3.9.1.0|4|{}\n1.3.9.2.0|2|-5", "x".repeat(60_000));
    let agent: Agent = Recording::parse(large.as_bytes()).unwrap().agent;
    let simulator = simulate(1, |it| it.agent = agent);
    let device = simulator.device(0);
    let client = Client::new(Target::new(device.address(), device.community())).unwrap();
    let got = client.get(["1.3.9.2.0", "1.3.9.3.0"].map(oid)).await.unwrap();
    assert!(got.values().eq([(oid("1.3.9.2.0"), Value::Integer(-5))]));
    let walked = client.walk(oid("1.3.9")).await.unwrap();
    assert!(
        walked
            .values()
            .map(|(_, value)| value)
            .eq([Value::OctetString(&[b'x'; 60_000]), Value::Integer(-5)])
    );
    assert_eq!(client.poll(&Plan::new([])).await.unwrap().values().count(), 0);
}

#[tokio::test]
async fn a_client_reports_silence_without_showing_the_community() {
    let simulator = simulate(1, |_| ());
    let mut config = Config::default();
    config.timeout = Duration::from_millis(20);
    let client =
        Client::with_config(Target::new(simulator.device(0).address(), "s3cret"), config).unwrap();
    let error = client.walk(oid("1.3.6")).await.unwrap_err();
    assert_eq!(error.to_string(), "no reply after 3 tries");
    assert!(!format!("{client:?} {error:?}").contains("s3cret"));
}

#[tokio::test]
#[cfg(feature = "v3")]
async fn a_client_discovers_a_simulated_v3_device_once_however_it_is_addressed() {
    use cablewatch::sim;

    for addressing in [sim::Addressing::Address, sim::Addressing::Community] {
        let mut fleet = sim::Config::new(10);
        (fleet.addressing, fleet.user) = (addressing, Some(crate::v3_agent::usual_user()));
        let simulator = sim::Simulator::start(fleet).unwrap();
        let mut config = Config::default();
        config.timeout = Duration::from_secs(20);
        let client = Client::with_config(simulator.device(7).target(), config).unwrap();
        for _ in 0..3 {
            let snapshot = client.get([oid(SYS_NAME)]).await.unwrap();
            assert_eq!(snapshot.values().next().unwrap().1, Value::OctetString(b"cm-7"));
        }
        assert_eq!(simulator.asked().requests(), 1 + 3);
    }
}

/// A 5,000-byte reply uses far more socket buffer than the poller assumes, as a full frame does
/// with some network cards.
#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_poller_adapts_until_the_kernel_drops_no_more_replies() {
    let agent =
        Recording::parse(format!("1.3.9.1.0|4|{}", "x".repeat(5000)).as_bytes()).unwrap().agent;
    let simulator = simulate(100, |it| it.agent = agent);
    let mut poller = poller(|it| {
        (it.socket_buffer, it.timeout, it.retries) = (106_496, Duration::from_millis(600), 0);
        (it.limits.in_flight, it.limits.retrying) =
            (100.try_into().unwrap(), 100.try_into().unwrap());
    });
    let (plan, mut drops) = (Plan::new([Fetch::Get(oid("1.3.9.1.0"))]), Vec::new());
    while drops.last() != Some(&0) && drops.len() < 6 {
        let (dropped, asked) = (poller.stats().kernel_drops, simulator.asked().requests());
        simulator.devices().for_each(|it| poller.submit(Job::new(it.target(), &plan, 0)));
        // Every request leaves, and the replies gather while the poller is not driven.
        poller.next_outcome().now_or_never();
        while simulator.asked().requests() < asked + 100 {
            time::sleep(Duration::from_millis(10)).await;
        }
        while poller.next_outcome().await.is_some() {}
        drops.push(poller.stats().kernel_drops - dropped);
    }
    assert!(drops[0] > 0 && drops.last() == Some(&0), "{drops:?}");
}
