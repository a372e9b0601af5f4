//! A fleet of DOCSIS 3.0 modems, written to the store as `watch` would.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use cablewatch::{OidBuf, SnapshotBuf, Value, snapshot::SnapshotBuilder};
use cablewatch_service::{
    docsis::{ChannelKind, Reception},
    profile::{Access, Profile},
    store::{
        Connection, FleetSource, Key, Member, Partition, Poll, Settings, Status, Tenure, Token,
        Writer,
        discovered::{self, Census, Channel, Ending, Mac, Modem, State, Upstreams},
    },
    support::time::Timestamp,
};

/// Long enough that nothing goes stale before the last question.
const MAX_AGE: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(120);
const TOKEN: Token = Token(1);
pub const NODE_SIZE: u32 = 250;
/// The number of distinct sets of levels. Modems with the same levels share a snapshot.
const KINDS: u32 = 499;

/// Modem `n` is on `cmts-(n / cmts_size)` and `node-(n / NODE_SIZE)`.
#[derive(Clone)]
pub struct Fleet {
    /// Keys and numbers, in key order.
    modems: Vec<(Key, u32)>,
    cmts_size: u32,
    cmtses: Vec<String>,
    nodes: Vec<String>,
    profile: Arc<Profile>,
    is_offline: bool,
}

pub fn mac(number: u32) -> Mac {
    let [a, b, c, d] = number.to_be_bytes();
    Mac([2, 0xca, a, b, c, d])
}

/// In tenths of a decibel, on its worst channel.
pub fn snr(number: u32) -> i32 {
    (300 + number % KINDS * 7 % 100) as i32
}

/// Uncorrectable codewords a second, on its worst channel.
pub fn losses(number: u32) -> u32 {
    number % KINDS
}

impl Fleet {
    pub fn new(devices: u32, cmts_size: u32) -> Result<Arc<Self>> {
        let mut modems: Vec<_> = (0..devices).map(|number| (mac(number).key(), number)).collect();
        modems.sort_unstable();
        let names =
            |kind, size| (0..devices.div_ceil(size)).map(|it| format!("{kind}-{it}")).collect();
        let (cmtses, nodes) = (names("cmts", cmts_size), names("node", NODE_SIZE));
        let profile = Arc::new(Profile::load("docsis30-modem")?);
        Ok(Arc::new(Self { modems, cmts_size, cmtses, nodes, profile, is_offline: false }))
    }

    /// Two polls of each modem, so that records hold what rates need, and a walk of the first CMTS.
    pub fn store(self: &Arc<Self>, settings: &Settings) -> Result<()> {
        let writer = Writer::open(settings)?;
        writer.set_fleet(self.clone())?;
        writer.set_tenures([Some(Tenure { token: TOKEN, prunes: true }); Partition::COUNT]);
        let now = Timestamp::now();
        for (started, seconds) in [(now - Duration::from_secs(20), 1000), (now, 1020)] {
            let snapshots = (0..KINDS).map(|kind| self.snapshot(kind, seconds));
            let snapshots = snapshots.collect::<Result<Vec<_>>>()?;
            for some in self.modems.chunks(5000) {
                ensure!(writer.flush(PATIENCE), "the store does not keep up");
                for &(key, number) in some {
                    let snapshot = snapshots[(number % KINDS) as usize].clone();
                    let (status, profile) = (Status::Ok, self.profile.clone());
                    writer.submit(Poll {
                        key,
                        token: TOKEN,
                        started,
                        resume_at: None,
                        status,
                        error: None,
                        profile,
                        snapshot,
                    });
                }
            }
        }
        ensure!(writer.flush(PATIENCE), "the store does not keep up");
        self.walk(settings, now)?;
        Ok(writer.close(PATIENCE)?)
    }

    pub fn take_offline(&self, settings: &Settings) -> Result<()> {
        let writer = Writer::open(settings)?;
        writer.set_fleet(Arc::new(Self { is_offline: true, ..self.clone() }))?;
        writer.set_tenures([Some(Tenure { token: TOKEN, prunes: true }); Partition::COUNT]);
        Ok(writer.close(PATIENCE)?)
    }

    /// 32 channels down and 8 up, of which the first is the worst.
    fn snapshot(&self, kind: u32, seconds: u32) -> Result<SnapshotBuf> {
        let mut objects: Vec<_> = self.profile.objects().collect();
        objects.sort_by_key(|object| object.target());
        let mut builder = SnapshotBuilder::new();
        for object in objects {
            let (root, name) = (object.target().as_oid(), object.name.as_str());
            let counter = |each: u32| Value::Counter64(u64::from(each) * u64::from(seconds));
            let value = |row: u32| match name {
                "sysUpTime" => Value::TimeTicks(seconds * 100),
                "sysDescr" | "sysName" => Value::OctetString(b"<<VENDOR: Example; MODEL: CM-30>>"),
                "docsIfSigQSignalNoise" => Value::Integer(snr(kind) + row as i32),
                "docsIfSigQExtUncorrectables" => counter(if row == 0 { losses(kind) } else { 0 }),
                "docsIfSigQExtUnerroreds" | "docsIfSigQExtCorrecteds" => counter(40_000 + row),
                "docsIf3CmStatusUsTxPower" => Value::Integer(440),
                _ if name.ends_with("Frequency") => {
                    Value::Integer(30_000_000 + 6_000_000 * row as i32)
                }
                _ => Value::Integer(1 + row as i32),
            };
            let is_downstream = name.contains("Down") || name.contains("SigQ");
            let (first, count) = if is_downstream { (48, 32) } else { (80, 8) };
            let names = match object.access {
                Access::Get(_) => vec![root.to_buf()],
                _ => (first..first + count)
                    .map(|index| OidBuf::from_arcs(root.arcs().chain([index])))
                    .collect::<Result<_, _>>()?,
            };
            builder.push_run(
                root,
                names.iter().zip(0..).map(|(oid, row)| (oid.as_oid(), value(row))),
            )?;
        }
        Ok(builder.finish())
    }

    fn walk(&self, settings: &Settings, at: Timestamp) -> Result<()> {
        let mut census = Census::default();
        for &(key, number) in self.modems.iter().filter(|(_, number)| *number < self.cmts_size) {
            census.modems.push(Modem {
                key,
                mac: mac(number),
                state: State(8),
                ipv4: None,
                ipv6: None,
                mac_domain: None,
                node: Some(self.nodes[(number / NODE_SIZE) as usize].as_str().into()),
                since: at,
                listed_at: at,
                online_at: Some(at),
            });
            let snr_db = Some(f64::from(snr(number)) / 10.0);
            let channel = |if_index| Channel {
                if_index,
                channel_id: Some(if_index),
                name: Some(format!("Cable1/0-upstream{if_index}").into()),
                kind: ChannelKind::SingleCarrier,
                reception: Reception { power_dbmv: Some(0.5), snr_db, ..Reception::default() },
                wraps: false,
            };
            let channels = (1..=8).map(channel).collect();
            let upstreams = Upstreams { at, max_age: MAX_AGE, uptime: None, session: 0, channels };
            census.upstreams.insert(key, Some(upstreams));
        }
        let (connection, cmts) = (&mut Connection::open(settings)?, &self.cmtses[0]);
        let lease =
            discovered::lease(connection, cmts, PATIENCE)?.context("the database is in use")?;
        let is_saved = discovered::begin(connection, &lease, cmts, at)?
            && discovered::save(connection, &lease, cmts, census, Ending { at, error: None })?;
        ensure!(is_saved, "the CMTS's lease was lost");
        Ok(lease.release(connection)?)
    }
}

impl FleetSource for Fleet {
    fn max_age(&self) -> Duration {
        MAX_AGE
    }

    fn interval(&self) -> Duration {
        MAX_AGE * 2 / 3
    }

    fn profiles(&self) -> Vec<Arc<Profile>> {
        vec![self.profile.clone()]
    }

    fn device_count(&self) -> usize {
        self.modems.len()
    }

    fn key(&self, position: usize) -> Key {
        self.modems[position].0
    }

    fn member(&self, position: usize) -> Member<'_> {
        let number = self.modems[position].1;
        let [_, a, b, c] = number.to_be_bytes();
        Member {
            id: mac(number).to_string(),
            address: format!("10.{a}.{b}.{c}:161"),
            group: Some(&self.cmtses[(number / self.cmts_size) as usize]),
            profile: &self.profile.name,
            tags: vec![
                ("mac_domain", "Cable1/0"),
                ("node", &self.nodes[(number / NODE_SIZE) as usize]),
            ],
            paused: false,
            offline: self.is_offline,
        }
    }
}
