//! Polls a simulated fleet through the embedding API: a stream of jobs in, a stream of outcomes
//! out.
//!
//!     cargo run --release --example fleet [DEVICES]

use std::{error::Error, time::Instant};

use cablewatch::{Client, Fetch, Job, OidBuf, Plan, Poller, Target, poll::Config, sim};
use futures_util::{StreamExt, stream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let devices = std::env::args().nth(1).map_or(Ok(100_000), |count| count.parse());
    let devices = devices.map_err(|_| "usage: fleet [DEVICES]")?;
    let simulator = sim::Simulator::start(sim::Config::new(devices))?;
    let target = |device: sim::Device| Target::new(device.address(), device.community());

    // One agent.
    let agent = Client::new(target(simulator.device(0)))?;
    let system = agent.walk("1.3.6.1.2.1.1".parse()?).await?;
    system.values().for_each(|(name, value)| println!("{name} = {value}"));

    // All of them: which has the worst signal on any channel?
    let signal_to_noise: OidBuf = "1.3.6.1.2.1.10.127.1.1.4.1.5".parse()?;
    let plan = Plan::new([Fetch::Column(signal_to_noise)]);
    let jobs = simulator.devices().map(|device| Job::new(target(device), &plan, device.number()));

    let (started, mut failed, mut worst) = (Instant::now(), 0, None);
    let mut poller = Poller::new(Config::default())?;
    let mut outcomes = poller.run(stream::iter(jobs));
    while let Some(outcome) = outcomes.next().await {
        failed += u32::from(outcome.failure.is_some());
        let levels = outcome.snapshot.values().filter_map(|(_, value)| value.as_integer());
        worst = levels.map(|tenths| (tenths, outcome.tag)).chain(worst).min();
    }

    println!("\npolled {devices} modems in {:.2?}; {failed} failed", started.elapsed());
    let (tenths, device) = worst.ok_or("no modem reported a signal")?;
    println!("modem {device} has the worst signal to noise, {:.1} dB", tenths as f64 / 10.0);
    Ok(())
}
