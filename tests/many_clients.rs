//! A client for each of many devices. This is a program of its own, since it lowers the process's
//! limit on descriptors.

use cablewatch::{Client, oid, poll::Config, sim};
use futures_util::future::join_all;
use nix::sys::resource::{Resource, setrlimit};

#[tokio::test]
async fn ten_thousand_clients_with_different_timeouts_work_at_once_with_1024_descriptors() {
    setrlimit(Resource::RLIMIT_NOFILE, 1024, 1024).unwrap();
    let simulator = sim::Simulator::start(sim::Config::new(10_000)).unwrap();
    let client = |device: sim::Device<'_>| {
        let mut config = Config::default();
        config.timeout += std::time::Duration::from_micros(device.number().into());
        // The simulator's socket may have no room for all the requests at once.
        config.retries = 8;
        Client::with_config(device.target(), config).unwrap()
    };
    let clients: Vec<_> = simulator.devices().map(client).collect();
    let names = join_all(clients.iter().map(|it| it.get([oid!("1.3.6.1.2.1.1.5.0")]))).await;
    for (number, name) in names.into_iter().enumerate() {
        assert_eq!(name.unwrap().values().next().unwrap().1.to_string(), format!("cm-{number}"));
    }
}
