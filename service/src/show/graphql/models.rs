//! The `models` field.

use async_graphql::{Context, Object, Result};

use super::{context::QueryContext, value::weight};
use crate::{
    show::{consumers::consumer::SEARCH_COST, database::ReadKind},
    store::{
        Condition,
        rankings::{self, Scope},
    },
};

pub(super) fn read(context: &Context<'_>, scope: &Scope) -> Result<Vec<ModelCount>> {
    QueryContext::resolve(context, |query| {
        query.count_reads(SEARCH_COST);
        let models = query.store.read(ReadKind::Summaries, |reader| {
            rankings::models(
                reader.connection()?,
                scope,
                &query.thresholds,
                query.store.database.now(),
            )
        })?;
        query.count_values(models.len() * weight(context.field()))?;
        Ok(models.into_iter().map(ModelCount).collect())
    })
}

pub(super) struct ModelCount(rankings::ModelCount);

/// The devices whose sysDescr last named this vendor, model and firmware. All three are null for
/// those that have never been read, or whose sysDescr lacks the format of DOCSIS.
#[Object]
impl ModelCount {
    async fn vendor(&self) -> Option<&str> {
        self.0.description().vendor
    }

    async fn model(&self) -> Option<&str> {
        self.0.description().model
    }

    async fn firmware(&self) -> Option<&str> {
        self.0.description().firmware
    }

    async fn devices(&self) -> u64 {
        self.0.devices()
    }

    /// As in `Health`.
    async fn offline(&self) -> u64 {
        self.0.in_condition(Condition::Offline)
    }

    async fn stale(&self) -> u64 {
        self.0.in_condition(Condition::Stale)
    }

    async fn impaired(&self) -> u64 {
        self.0.in_condition(Condition::Impaired)
    }

    /// `impaired` as a fraction of `devices`, from 0 to 1.
    async fn impaired_share(&self) -> f64 {
        self.0.in_condition(Condition::Impaired) as f64 / self.0.devices().max(1) as f64
    }
}
