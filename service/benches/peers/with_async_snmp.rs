//! async-snmp, with every client on one shared socket.

use std::{cell::RefCell, collections::HashMap, hint::black_box, net::SocketAddr, time::Duration};

use anyhow::Result;
use async_snmp::{
    Auth, AuthProtocol, Client, Error, MasterKeys, Oid, PrivProtocol, Retry, UsmConfig, Value,
    transport::{UdpHandle, UdpTransport},
};

use crate::{
    clients,
    steady::{AUTH_PASSWORD, PRIVACY_PASSWORD, USER},
    workload::{self, Device, Peer, RETRIES, Reading, Workload},
};

pub struct AsyncSnmp {
    workload: Workload<Oid>,
    transport: UdpTransport,
    user: Option<UsmConfig>,
    /// A v3 client holds its device's engine and keys, so it is kept from poll to poll.
    kept: RefCell<HashMap<SocketAddr, Client<UdpHandle>>>,
}

impl AsyncSnmp {
    pub async fn new() -> Result<Self> {
        // More than a reply for each device in flight, if the system grants it.
        let socket = UdpTransport::builder().bind("127.0.0.1:0").recv_buffer_size(16 << 20);
        let transport = socket.build().await?;
        Ok(Self { workload: Workload::new(), transport, user: None, kept: RefCell::default() })
    }

    /// Makes it speak v3, with each password hashed once.
    pub fn with_user(self) -> Result<Self> {
        let keys = MasterKeys::new(AuthProtocol::Sha256, AUTH_PASSWORD.as_bytes())?
            .with_privacy(PrivProtocol::Aes128, PRIVACY_PASSWORD.as_bytes())?;
        Ok(Self { user: Some(UsmConfig::new(USER).with_master_keys(keys)?), ..self })
    }

    async fn client(
        &self,
        device: Device,
        timeout: Duration,
    ) -> async_snmp::Result<Client<UdpHandle>> {
        if let Some(client) = self.kept.borrow().get(&device.address) {
            return Ok(client.clone());
        }
        let auth = self.user.clone().map_or_else(|| Auth::v2c(device.community), Auth::from);
        let client = Client::builder(device.address, auth)
            .request_timeout(timeout)
            .retry(Retry::fixed(RETRIES, Duration::ZERO).expect("the count is small"))
            .build_with(&self.transport)
            .await?;
        if self.user.is_some() {
            self.kept.borrow_mut().insert(device.address, client.clone());
        }
        Ok(client)
    }

    async fn read(&self, device: Device, timeout: Duration) -> async_snmp::Result<Reading> {
        let client = self.client(device, timeout).await?;
        let mut reading = Reading::default();
        for scalar in client.get_many(&self.workload.scalars).await?.varbinds {
            reading.values += usize::from(!scalar.value.is_exception());
            reading.has_own_name =
                matches!(scalar.value, Value::OctetString(it) if it == device.name);
        }
        for (column, root) in self.workload.columns.iter().enumerate() {
            let mut walk = client.bulk_walk(root.clone(), workload::repetitions(column))?;
            while let Some(row) = walk.next().await {
                black_box(row?);
                reading.values += 1;
            }
        }
        Ok(reading)
    }
}

impl Peer for AsyncSnmp {
    async fn poll(&self, device: Device, timeout: Duration) -> Result<Option<Reading>> {
        match self.read(device, timeout).await {
            Err(error) if matches!(*error, Error::Timeout { .. }) => Ok(None),
            other => Ok(Some(other?)),
        }
    }
}

/// A client on a socket that all share, and the name that it gets.
pub struct SharedClient {
    client: Client<UdpHandle>,
    sys_name: Oid,
    _transport: UdpTransport,
}

impl clients::Client for SharedClient {
    async fn open_all(devices: &[Device]) -> Result<Vec<Self>> {
        let (library, mut all) = (AsyncSnmp::new().await?, Vec::new());
        for &device in devices {
            let client = library.client(device, clients::TIMEOUT).await?;
            all.push(Self {
                client,
                sys_name: clients::SYS_NAME.parse()?,
                _transport: library.transport.clone(),
            });
        }
        Ok(all)
    }

    async fn walk(&mut self) -> Result<usize> {
        let mut walk = self.client.bulk_walk(clients::ROOT.parse()?, clients::REPETITIONS)?;
        let mut values = 0;
        while let Some(row) = walk.next().await {
            black_box(row?);
            values += 1;
        }
        Ok(values)
    }

    async fn is_named(&mut self, expected: &str) -> Result<bool> {
        let reply = self.client.get(&self.sys_name).await?;
        Ok(reply
            .varbinds
            .iter()
            .any(|it| matches!(&it.value, Value::OctetString(it) if it == expected)))
    }
}
