//! snmp2, whose session is one connected socket. It has no walk, timeout or retry of its own.

use std::{hint::black_box, io, sync::LazyLock, time::Duration};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use snmp2::{AsyncSession, Oid, Value, Varbinds};

use crate::{
    clients,
    workload::{self, Device, IN_FLIGHT, Peer, RETRIES, Reading, Workload},
};

/// The repetitions that fill a frame, with all the objects and then with the downstream columns
/// alone.
const FIRST_PACKED: u32 = 7;
const LATER_PACKED: u32 = 13;

pub struct Snmp2 {
    workload: Workload<Oid<'static>>,
    packed: bool,
}

impl Snmp2 {
    /// One GET and a bulk walk for each column or, if `packed`, many objects in each GETBULK.
    pub fn new(packed: bool) -> Result<Self> {
        allow_a_socket_for_each_device()?;
        Ok(Self { workload: Workload::new(), packed })
    }

    async fn column_by_column(&self, link: &mut Link) -> Option<Reading> {
        let mut reading = Reading::default();
        let (scalars, name): (Vec<_>, _) =
            (self.workload.scalars.iter().collect(), link.device.name);
        link.ask(&scalars, None, |mut reply| self.read_scalars(&mut reply, name, &mut reading))
            .await?;
        for (column, root) in self.workload.columns.iter().enumerate() {
            let mut cursor = [Cursor::at(root)];
            while !cursor[0].ended {
                let (from, bulk) = (cursor[0].next.clone(), (0, workload::repetitions(column)));
                reading.values +=
                    link.ask(&[&from], Some(bulk), |reply| advance(&mut cursor, reply)).await?;
            }
        }
        Some(reading)
    }

    async fn all_at_once(&self, link: &mut Link) -> Option<Reading> {
        let (mut reading, name) = (Reading::default(), link.device.name);
        let mut cursors: Vec<_> = self.workload.columns.iter().map(Cursor::at).collect();
        let (mut scalars, mut repetitions) = (&self.workload.before_scalars[..], FIRST_PACKED);
        while !cursors.is_empty() {
            let from: Vec<_> = cursors.iter().map(|cursor| cursor.next.clone()).collect();
            let names: Vec<_> = scalars.iter().chain(&from).collect();
            link.ask(&names, Some((scalars.len() as u32, repetitions)), |mut reply| {
                if !scalars.is_empty() {
                    self.read_scalars(&mut reply, name, &mut reading);
                }
                reading.values += advance(&mut cursors, reply);
            })
            .await?;
            cursors.retain(|cursor| !cursor.ended);
            (scalars, repetitions) = (&[], LATER_PACKED);
        }
        Some(reading)
    }

    fn read_scalars(&self, reply: &mut Varbinds<'_>, device: &str, reading: &mut Reading) {
        for (wanted, (name, value)) in self.workload.scalars.iter().zip(reply) {
            reading.values += usize::from(name == *wanted && is_value(&value));
            reading.has_own_name =
                matches!(value, Value::OctetString(it) if it == device.as_bytes());
        }
    }
}

impl Peer for Snmp2 {
    async fn poll(&self, device: Device, timeout: Duration) -> Result<Option<Reading>> {
        let mut link = Link { session: open(device).await?, device, timeout };
        Ok(match self.packed {
            true => self.all_at_once(&mut link).await,
            false => self.column_by_column(&mut link).await,
        })
    }
}

fn allow_a_socket_for_each_device() -> Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(2 * IN_FLIGHT as u64)), hard)?)
}

async fn open(device: Device) -> io::Result<AsyncSession> {
    AsyncSession::new_v2c(device.address, device.community.as_bytes(), 1).await
}

pub struct Link {
    session: AsyncSession,
    device: Device,
    timeout: Duration,
}

impl Link {
    /// A GET, or a GETBULK with these non-repeaters and repetitions. `None` if no try was answered.
    async fn ask<T>(
        &mut self,
        names: &[&Oid<'_>],
        bulk: Option<(u32, u32)>,
        read: impl FnOnce(Varbinds<'_>) -> T,
    ) -> Option<T> {
        for _ in 0..=RETRIES {
            let exchange = async {
                match bulk {
                    Some((scalars, rows)) => self.session.getbulk(names, scalars, rows).await,
                    None => self.session.get_many(names).await,
                }
            };
            if let Ok(Ok(reply)) = tokio::time::timeout(self.timeout, exchange).await {
                return Some(read(reply.varbinds));
            }
            // After a late reply, the old socket would answer every request with the one before.
            self.session = open(self.device).await.ok()?;
        }
        None
    }
}

impl clients::Client for Link {
    async fn open_all(devices: &[Device]) -> Result<Vec<Self>> {
        allow_a_socket_for_each_device()?;
        let mut all = Vec::new();
        for &device in devices {
            all.push(Self { session: open(device).await?, device, timeout: clients::TIMEOUT });
        }
        Ok(all)
    }

    async fn walk(&mut self) -> Result<usize> {
        let root = clients::ROOT.parse().expect("it is an OID");
        let (mut cursor, mut values) = ([Cursor::at(&root)], 0);
        while !cursor[0].ended {
            let (from, bulk) = (cursor[0].next.clone(), Some((0, clients::REPETITIONS)));
            values += self
                .ask(&[&from], bulk, |reply| advance(&mut cursor, reply))
                .await
                .context("no reply")?;
        }
        Ok(values)
    }

    async fn is_named(&mut self, expected: &str) -> Result<bool> {
        static SYS_NAME: LazyLock<Oid<'_>> =
            LazyLock::new(|| clients::SYS_NAME.parse().expect("it is an OID"));
        let is_named = |mut reply: Varbinds<'_>| {
            reply.any(
                |(_, value)| matches!(value, Value::OctetString(it) if it == expected.as_bytes()),
            )
        };
        self.ask(&[&SYS_NAME], None, is_named).await.context("no reply")
    }
}

struct Cursor<'a> {
    root: &'a Oid<'a>,
    next: Oid<'a>,
    ended: bool,
}

impl<'a> Cursor<'a> {
    fn at(root: &'a Oid<'a>) -> Self {
        Self { root, next: Oid::new(root.as_bytes().into()), ended: false }
    }
}

/// Assigns a reply's values to their columns, and counts them. Only a column's last OID is copied.
fn advance(cursors: &mut [Cursor<'_>], reply: Varbinds<'_>) -> usize {
    let (mut last, mut values) = ([const { None }; 8], 0);
    for (column, (name, value)) in (0..cursors.len()).cycle().zip(reply) {
        let cursor = &mut cursors[column];
        cursor.ended |= !(name.starts_with(cursor.root) && is_value(&value));
        if !cursor.ended {
            values += 1;
            last[column] = Some(name);
        }
    }
    for (cursor, last) in cursors.iter_mut().zip(last) {
        match last {
            Some(name) if !cursor.ended => cursor.next = Oid::to_owned(&name),
            _ => cursor.ended = true,
        }
    }
    values
}

fn is_value(value: &Value<'_>) -> bool {
    !matches!(black_box(value), Value::EndOfMibView | Value::NoSuchObject | Value::NoSuchInstance)
}
