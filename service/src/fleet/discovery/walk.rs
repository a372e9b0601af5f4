//! One walk of one CMTS: a table at a time, and one request in flight.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use cablewatch::{Client, Fetch, Plan, SnapshotBuf, Value};

use super::{
    mib,
    row::Row,
    tables::{self, Rows},
};
use crate::config::DiscoverySettings;

/// The most interfaces whose names are requested. The largest chassis have a few thousand.
const MAX_INTERFACES: usize = 16_384;

/// What a walk found.
#[derive(Clone, Debug, Default)]
pub struct Walk {
    pub rows: Vec<Row>,
    /// Whether the table of modems was read to its end. If so, a modem that is not in `rows` is
    /// gone.
    pub has_all_rows: bool,
    /// Whether the names of nodes and MAC domains were read. If so, a row without them really has
    /// none.
    pub has_names: bool,
    /// The CMTS's sysUpTime at the start.
    pub uptime: Option<u32>,
    /// Why the walk was cut short, if it was.
    pub error: Option<String>,
}

/// The result of one step of a walk. The error says what was being read, and why that failed.
type Step<T = ()> = Result<T, String>;

pub(super) async fn walk(client: Client, settings: &DiscoverySettings) -> Walk {
    let mut state = WalkState { client, rows: Rows::new(), is_old: false, walk: Walk::default() };
    let error = state.run(settings).await.err();
    Walk { rows: state.rows.into_values().collect(), error, ..state.walk }
}

struct WalkState {
    client: Client,
    rows: Rows,
    /// Whether the CMTS has only the table from before DOCSIS 3.0.
    is_old: bool,
    walk: Walk,
}

impl WalkState {
    /// The first step that fails ends the walk, since a CMTS in trouble is best left alone.
    async fn run(&mut self, settings: &DiscoverySettings) -> Step {
        self.walk.uptime = self.uptime().await?;
        let started = Instant::now();
        self.modems(settings.max_modems.get() as usize).await?;
        // A CMTS that has just restarted lists few modems. Check for that before trusting the list,
        // since a later step may fail before the final check.
        self.check_uptime(started).await?;
        self.walk.has_all_rows = true;
        self.names().await?;
        // The tables are joined by row number, and a restart changes those numbers. So work on a
        // copy until the final check shows that there was no restart.
        let mut received = self.rows.clone();
        if settings.upstream {
            self.upstreams(&mut received).await?;
        }
        self.check_uptime(started).await?;
        self.rows = received;
        Ok(())
    }

    /// Drops all that was read if the CMTS has restarted since the walk began.
    async fn check_uptime(&mut self, started: Instant) -> Step {
        let (ticks, elapsed) = (self.uptime().await?, started.elapsed());
        if let (Some(before), Some(after)) = (self.walk.uptime, ticks) {
            // In wrapping arithmetic, a wrap of sysUpTime is a small step forward, and a restart a
            // huge one.
            if u64::from(after.wrapping_sub(before)) / 100 > 2 * elapsed.as_secs() + 60 {
                (self.rows, self.walk) = Default::default();
                return Err("the CMTS restarted during the walk".into());
            }
        }
        Ok(())
    }

    /// Reads a plan. Returns the values that arrived, and an error if they are incomplete.
    async fn read_some(&mut self, what: &str, plan: Plan) -> (SnapshotBuf, Step) {
        match self.client.poll(&plan).await {
            Ok(values) => (values, Ok(())),
            Err(error) => (error.partial, Err(format!("reading {what}: {}", error.failure))),
        }
    }

    async fn read(&mut self, what: &str, plan: Plan) -> Step<SnapshotBuf> {
        let (values, step) = self.read_some(what, plan).await;
        step.map(|()| values)
    }

    async fn uptime(&mut self) -> Step<Option<u32>> {
        Ok(self
            .get("sysUpTime", mib::SYS_UP_TIME, [0], |it| mib::number(Some(it)))
            .await?
            .remove(&0))
    }

    /// Gets some instances of one object. Values for which `parse` returns `None` are left out.
    async fn get<T>(
        &mut self,
        what: &str,
        object: &[u32],
        instances: impl IntoIterator<Item = u32>,
        parse: impl Fn(Value<'_>) -> Option<T>,
    ) -> Step<BTreeMap<u32, T>> {
        let names = instances.into_iter().take(MAX_INTERFACES).map(|it| mib::below(object, it));
        let names: Vec<_> = names.map(Fetch::Get).collect();
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let values = self.read(what, Plan::new(names)).await?;
        let found =
            values.values().map(|(name, it)| Some((name.as_oid().arcs().last()?, parse(it)?)));
        Ok(found.flatten().collect())
    }

    async fn modems(&mut self, most: usize) -> Step {
        let (table, mut step) =
            self.read_some("docsIf3CmtsCmRegStatusTable", mib::REGISTRATIONS.plan()).await;
        self.rows = tables::registrations(table.as_snapshot()).take(most + 1).collect();
        let mut truncated = tables::truncated_from(mib::REGISTRATIONS, table.as_snapshot());
        if self.rows.is_empty() && step.is_ok() {
            let table;
            (table, step) =
                self.read_some("docsIfCmtsCmStatusTable", mib::OLD_REGISTRATIONS.plan()).await;
            self.rows = tables::old_registrations(table.as_snapshot()).take(most + 1).collect();
            let old = tables::truncated_from(mib::OLD_REGISTRATIONS, table.as_snapshot());
            truncated = old.or(truncated.filter(|_| self.rows.is_empty()));
            self.is_old = true;
        }
        if let Some(first) = truncated {
            self.rows.retain(|&id, _| id < first);
            step = step.and(Err(format!("it gives no MACs or no states from row {first} on")));
        }
        if self.rows.len() > most {
            self.rows.pop_last();
            return Err(format!("it lists more than discovery.max_modems, {most}"));
        }
        step
    }

    async fn names(&mut self) -> Step {
        if self.is_old {
            let stack = self.read("ifStackTable", mib::STACK.plan()).await?;
            tables::find_mac_domains(&mut self.rows, stack.as_snapshot());
        } else {
            let nodes = self.read("docsIf3MdNodeStatusTable", mib::NODES.plan()).await?;
            tables::name_nodes(&mut self.rows, nodes.as_snapshot());
        }
        let domains: BTreeSet<_> = self.rows.values().filter_map(|row| row.interface).collect();
        let mut names = self.interface_names(&domains).await?;
        for row in self.rows.values_mut() {
            let name =
                |index: u32| names.entry(index).or_insert_with(|| index.to_string().into()).clone();
            row.mac_domain = row.interface.map(name);
        }
        self.walk.has_names = true;
        Ok(())
    }

    async fn interface_names(&mut self, wanted: &BTreeSet<u32>) -> Step<BTreeMap<u32, Arc<str>>> {
        let mut names = BTreeMap::new();
        for (what, object) in [("ifName", mib::IF_NAME), ("ifDescr", mib::IF_DESCR)] {
            let unnamed: Vec<_> =
                wanted.iter().copied().filter(|it| !names.contains_key(it)).collect();
            let text = |value: Value<'_>| match value {
                Value::OctetString(bytes) => tables::text(bytes),
                _ => None,
            };
            names.extend(self.get(what, object, unnamed, text).await?);
        }
        Ok(names)
    }

    async fn upstreams(&mut self, rows: &mut Rows) -> Step {
        if self.is_old {
            let table = self.read("docsIfCmtsCmStatusTable", mib::OLD_UPSTREAMS.plan()).await?;
            tables::old_upstreams(rows, table.as_snapshot());
        } else {
            let table = self.read("docsIf3CmtsCmUsStatusTable", mib::UPSTREAMS.plan()).await?;
            tables::upstreams(rows, table.as_snapshot());
            let table = self.read("the OFDMA channels", mib::OFDMA.plan()).await?;
            tables::ofdma(rows, table.as_snapshot());
            let table = self.read("the OFDMA profiles", mib::OFDMA_PROFILES.plan()).await?;
            tables::ofdma_profiles(rows, table.as_snapshot());
        }
        let used: BTreeSet<_> =
            rows.values().flat_map(|row| &row.channels).map(|it| it.if_index).collect();
        let names = self.interface_names(&used).await?;
        let id = |value: Value<'_>| mib::number(Some(value)).filter(|&id: &u32| id != 0);
        let ids = self.get("docsIfUpChannelId", mib::UP_CHANNEL_ID, used, id).await?;
        for channel in rows.values_mut().flat_map(|row| &mut row.channels) {
            channel.name = names.get(&channel.if_index).cloned();
            channel.channel_id = ids.get(&channel.if_index).copied();
        }
        Ok(())
    }
}
