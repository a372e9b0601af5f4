//! Counts devices by vendor, model and firmware.

use std::collections::HashMap;

use super::Scope;
use crate::{
    docsis::{Description, Thresholds},
    store::{
        Condition, Connection, Result, Sql,
        connection::params,
        read::{queries, statements::Conditions},
    },
    support::time::Timestamp,
};

/// The devices of further models count as unknown. Real fleets have some hundreds.
const MAX_MODELS: usize = 5000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelCount {
    encoded: String,
    by_condition: [u64; 4],
}

impl ModelCount {
    pub fn description(&self) -> Description<'_> {
        Description::decode(&self.encoded)
    }

    pub fn devices(&self) -> u64 {
        self.by_condition.iter().sum()
    }

    pub fn in_condition(&self, condition: Condition) -> u64 {
        self.by_condition[condition as usize]
    }
}

/// The most common model comes first.
pub fn models(
    connection: &Connection,
    scope: &Scope,
    thresholds: &Thresholds,
    now: Timestamp,
) -> Result<Vec<ModelCount>> {
    let (mut conditions, fresh) =
        (Conditions::default(), now.fresh_range(queries::info(connection)?.max_age));
    let condition = Condition::sql(&mut conditions, thresholds, fresh);
    scope.add_to(&mut conditions);
    let model = if connection.is_migrated()? { "model" } else { "CAST(NULL AS text)" };
    let table = if scope.is_whole_fleet() { "state" } else { "device_view" };
    // SQLite would sort all the rows to group them, so its rows are counted here. Shards do their
    // own grouping if it is by partition.
    let (count, grouping) = connection.pick(("1", ""), ("count(*)", "GROUP BY part, 1, 2"));
    let sql = |reachable: &str| {
        format!(
            "SELECT {model}, {condition}, {count} FROM {table} WHERE {reachable} AND {} {grouping}",
            conditions.sql()
        )
    };
    let mut unknown = String::new();
    Description::default().encode(&mut unknown);
    let mut models = HashMap::<String, [u64; 4]>::new();
    connection.each(Sql::Reachable(&sql), &params(&conditions.values), |row| {
        let (model, condition) =
            (row.get::<Option<&str>>(0)?.unwrap_or(&unknown), row.get::<usize>(1)?);
        let count: u64 = row.get(2)?;
        match models.get_mut(model) {
            Some(counts) => counts[condition] += count,
            None => {
                let model = if models.len() < MAX_MODELS { model } else { &unknown };
                models.entry(model.into()).or_default()[condition] += count;
            }
        }
        Ok(())
    })?;
    let count = |(encoded, by_condition)| ModelCount { encoded, by_condition };
    let mut models = Vec::from_iter(models.into_iter().map(count));
    models.sort_by(|a, b| b.devices().cmp(&a.devices()).then_with(|| a.encoded.cmp(&b.encoded)));
    Ok(models)
}
