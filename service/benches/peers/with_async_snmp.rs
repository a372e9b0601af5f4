//! async-snmp, with every client on one shared socket.

use std::{hint::black_box, time::Duration};

use anyhow::Result;
use async_snmp::{Auth, Client, Error, Oid, Retry, Value, transport::UdpTransport};

use crate::workload::{self, Device, Peer, RETRIES, Reading, Workload};

pub struct AsyncSnmp {
    workload: Workload<Oid>,
    transport: UdpTransport,
}

impl AsyncSnmp {
    pub async fn new() -> Result<Self> {
        // More than a reply for each device in flight, if the system grants it.
        let socket = UdpTransport::builder().bind("127.0.0.1:0").recv_buffer_size(16 << 20);
        Ok(Self { workload: Workload::new(), transport: socket.build().await? })
    }

    async fn read(&self, device: Device, timeout: Duration) -> async_snmp::Result<Reading> {
        let client = Client::builder(device.address, Auth::v2c(device.community))
            .request_timeout(timeout)
            .retry(Retry::fixed(RETRIES, Duration::ZERO).expect("the count is small"))
            .build_with(&self.transport)
            .await?;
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
