//! cablewatch's library, used as the service uses it: each poll is given what the last one learned.

use std::{cell::RefCell, time::Duration};

use anyhow::{Result, ensure};
use cablewatch::{
    Client, Fetch, Job, OidBuf, Plan, Poller, Target, User, Value, oid,
    poll::{Config, Learned, Remote, Status},
};
use futures_util::{StreamExt, stream};

use crate::{
    clients,
    workload::{Device, IN_FLIGHT, RETRIES, VALUES, Workload},
};

pub struct Cablewatch {
    poller: Poller<usize>,
    plan: Plan,
    /// Its address is a placeholder.
    target: Target,
    kept: RefCell<Vec<(Learned, Remote)>>,
}

impl Cablewatch {
    /// It speaks v2c if there is no user.
    pub fn new(devices: &[Device], user: Option<User>, timeout: Duration) -> Result<Self> {
        let Workload::<OidBuf> { scalars, columns, .. } = Workload::new();
        let fetches =
            scalars.into_iter().map(Fetch::Get).chain(columns.into_iter().map(Fetch::Column));
        let mut config = Config::default();
        (config.timeout, config.retries) = (timeout, RETRIES.try_into()?);
        config.limits.in_flight = u32::try_from(IN_FLIGHT)?.try_into()?;
        let Device { address, community, .. } = devices[0];
        Ok(Self {
            poller: Poller::new(config)?,
            plan: Plan::new(fetches),
            target: user.map_or(Target::new(address, community), |user| Target::v3(address, user)),
            kept: vec![Default::default(); devices.len()].into(),
        })
    }

    /// Polls every device once, and returns how many were read in full.
    pub async fn poll_all(&mut self, devices: &[Device], check: bool) -> Result<u32> {
        let jobs = devices.iter().enumerate().map(|(number, device)| {
            let mut job = Job::new(self.target.clone(), &self.plan, number);
            job.target.address = device.address;
            (job.learned, job.remote) = std::mem::take(&mut self.kept.borrow_mut()[number]);
            job
        });
        let (mut outcomes, mut complete) = (self.poller.run(stream::iter(jobs)), 0);
        while let Some(outcome) = outcomes.next().await {
            complete += u32::from(outcome.status() == Status::Ok);
            if check {
                let (name, values) = (devices[outcome.tag].name, outcome.snapshot.values().count());
                ensure!(values == VALUES, "{name} gave {values} values: {:?}", outcome.failure);
                let own_name = Value::OctetString(name.as_bytes());
                let has_own_name = outcome.snapshot.values().any(|(_, value)| value == own_name);
                ensure!(has_own_name, "{name} gave another's sysName");
            }
            self.kept.borrow_mut()[outcome.tag] = (outcome.learned, outcome.remote);
        }
        Ok(complete)
    }
}

impl clients::Client for Client {
    async fn open_all(devices: &[Device]) -> Result<Vec<Self>> {
        let mut config = Config::default();
        config.timeout = clients::TIMEOUT;
        let open =
            |it: &Device| Self::with_config(Target::new(it.address, it.community), config.clone());
        Ok(devices.iter().map(open).collect::<Result<_, _>>()?)
    }

    async fn walk(&mut self) -> Result<usize> {
        Ok(Self::walk(self, oid!(clients::ROOT)).await?.values().count())
    }

    async fn is_named(&mut self, expected: &str) -> Result<bool> {
        let snapshot = self.get([oid!(clients::SYS_NAME)]).await?;
        Ok(snapshot.values().any(|(_, value)| value.as_str() == Some(expected)))
    }
}
