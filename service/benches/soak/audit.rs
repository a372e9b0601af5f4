//! Remembers what `show` has served, to check that none of it is later missing or older.

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::deployment::Deployment;

const TIMES: &str = "id collectedAt";
const VALUES: &str = r#"id collectedAt values(oids: ["sysUpTime", "sysName"]) { name value }"#;

#[derive(Default)]
pub struct Auditor {
    served: HashMap<String, Served>,
    /// The devices of the last commits before a fault, as a JSON list.
    newest: Option<Value>,
    /// The points in each slice of history at that time.
    slices: HashMap<i64, i64>,
}

/// What was last served for one device. Neither field may ever decrease for a simulated modem.
#[derive(Clone, Copy, Debug, Default)]
struct Served {
    collected_at: Option<SystemTime>,
    uptime: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: String,
    collected_at: Option<String>,
    values: Option<Vec<Value>>,
}

impl Auditor {
    /// Reads what a crash would be likeliest to lose.
    pub fn note_newest(&mut self, deployment: &Deployment<'_>) -> Result<()> {
        self.slices = slices(deployment)?;
        let sql = "SELECT id FROM device
                   WHERE key IN (SELECT key FROM state ORDER BY collected_at DESC LIMIT 1000)";
        let db = deployment.disk.read()?;
        let ids: Result<Vec<String>, _> =
            db.prepare(sql)?.query_map([], |row| row.get(0))?.collect();
        self.newest = Some(json!(ids?));
        self.read_newest(deployment)
    }

    fn read_newest(&mut self, deployment: &Deployment<'_>) -> Result<()> {
        let Some(ids) = &self.newest else { return Ok(()) };
        let query = format!("{{ devices(ids: {ids}, first: 1000) {{ nodes {{ {VALUES} }} }} }}");
        let nodes = deployment.api.query(&query)?["devices"]["nodes"].take();
        Vec::<Node>::deserialize(nodes)?.iter().try_for_each(|node| self.enter(node))
    }

    /// Compares every device's time with the last that was served, and the newest ones' values.
    pub fn audit(&mut self, deployment: &Deployment<'_>) -> Result<()> {
        let newest = self.read_newest(deployment);
        self.newest = None;
        self.read_fleet(deployment, TIMES).and(newest)?;
        let before = std::mem::take(&mut self.slices);
        for (slice, points) in slices(deployment)? {
            let had = before.get(&slice).copied().unwrap_or(0);
            ensure!(points >= had, "slice {slice} of history has {points} of its {had} points");
        }
        Ok(())
    }

    /// Reads every device's values.
    pub fn audit_in_full(&mut self, deployment: &Deployment<'_>) -> Result<()> {
        self.read_fleet(deployment, VALUES)
    }

    fn read_fleet(&mut self, deployment: &Deployment<'_>, fields: &str) -> Result<()> {
        let mut unseen: HashSet<_> = deployment.inventory.ids().collect();
        self.served.retain(|id, _| unseen.contains(id.as_str()));
        let (mut after, mut faults, mut first_fault) = (Value::Null, 0, Ok(()));
        loop {
            let selection = format!("nodes {{ {fields} }} pageInfo {{ hasNextPage endCursor }}");
            let query = format!("{{ devices(first: 1000, after: {after}) {{ {selection} }} }}");
            let mut page = deployment.api.query(&query)?["devices"].take();
            for node in Vec::<Node>::deserialize(page["nodes"].take())? {
                ensure!(unseen.remove(node.id.as_str()), "{} is unlisted or repeated", node.id);
                let entered = self.enter(&node);
                faults += u32::from(entered.is_err());
                first_fault = first_fault.and(entered);
            }
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
            after = page["pageInfo"]["endCursor"].take();
        }
        ensure!(unseen.is_empty(), "{} listed devices are missing", unseen.len());
        first_fault.with_context(|| format!("{faults} devices, such as"))
    }

    fn enter(&mut self, Node { id, collected_at, values }: &Node) -> Result<()> {
        let collected_at = collected_at.as_deref().map(humantime::parse_rfc3339).transpose()?;
        let served = self.served.entry(id.clone()).or_default();
        let before = *served;
        served.collected_at = collected_at;
        ensure!(
            collected_at >= before.collected_at,
            "{id} went back from {:?} to {collected_at:?}",
            before.collected_at
        );
        if let Some(values) =
            values.as_ref().filter(|_| collected_at.is_some() && id.starts_with("cm-"))
        {
            let value = |name: &str| values.iter().find(|it| it["name"] == name)?["value"].as_str();
            served.uptime = value("sysUpTime").and_then(|ticks| ticks.parse().ok());
            ensure!(value("sysName") == Some(id), "{id} has the values {values:?}");
            ensure!(
                served.uptime >= before.uptime.or(Some(0)),
                "{id} has older values than before"
            );
        }
        Ok(())
    }
}

fn slices(deployment: &Deployment<'_>) -> Result<HashMap<i64, i64>> {
    let sql = "SELECT id, (SELECT count(*) FROM history h WHERE h.slice = s.id)
               FROM slice s WHERE NOT expired";
    let db = deployment.disk.read()?;
    let mut select = db.prepare(sql)?;
    Ok(select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}
