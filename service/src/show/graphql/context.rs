//! The state that all resolvers of one query share: the store, and the work counted so far.

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::RangeInclusive,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use async_graphql::{Context, ServerError};

use crate::{
    docsis::Thresholds,
    show::{
        database::ReadKind,
        http::{
            error::{DAMAGED, RequestError},
            executor::{JobError, QueryClass},
        },
        request_store::RequestStore,
        settings::Limits,
    },
    store::{
        discovered::{self, CmtsState},
        plant::{self, Rounds},
    },
    support::{lock::lock, time::Timestamp},
};

/// The most errors in one response. The same error can repeat for every device of a page.
pub(super) const MAX_ERRORS: usize = 20;
/// A light query that renders more values than this restarts as a heavy one. It is a few times what
/// one modem has.
const LIGHT_VALUES: usize = 1000;

/// Why a whole query is aborted. No data is returned, because a client could mistake a partial
/// response for a complete one.
#[derive(Clone, Debug)]
pub(super) enum Abort {
    /// The query itself is wrong. The client gets status 200 and a GraphQL error.
    Query(ServerError),
    Job(JobError),
}

impl Abort {
    pub(super) fn not_a_cursor(argument: &str) -> Self {
        format!("`{argument}` is not a cursor from this API").into()
    }
}

impl From<String> for Abort {
    fn from(message: String) -> Self {
        Self::Query(ServerError::new(message, None))
    }
}

impl From<&str> for Abort {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<JobError> for Abort {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}

impl From<RequestError> for Abort {
    fn from(error: RequestError) -> Self {
        Self::Job(error.into())
    }
}

pub(super) struct QueryContext {
    pub(super) store: RequestStore,
    pub(super) limits: Limits,
    pub(super) thresholds: Arc<Thresholds>,
    cmtses: OnceLock<Result<Vec<CmtsState>, JobError>>,
    plant_rounds: Mutex<HashMap<(RangeInclusive<Timestamp>, usize), Rounds>>,
    reads: AtomicUsize,
    values: AtomicUsize,
    damaged_fields: AtomicUsize,
    aborted: OnceLock<Abort>,
}

impl QueryContext {
    pub(super) fn new(store: RequestStore, limits: &Limits, thresholds: Arc<Thresholds>) -> Self {
        let (cmtses, plant_rounds, reads, values, damaged_fields, aborted) = Default::default();
        Self {
            store,
            limits: limits.clone(),
            thresholds,
            cmtses,
            plant_rounds,
            reads,
            values,
            damaged_fields,
            aborted,
        }
    }

    pub(super) fn of<'a>(context: &Context<'a>) -> &'a Self {
        context.data_unchecked::<Arc<Self>>()
    }

    /// Runs a resolver that reads the database or decodes a record. If it fails or the deadline has
    /// passed, the whole query is aborted, and later resolvers do not run.
    pub(super) fn resolve<'a, T>(
        context: &Context<'a>,
        resolver: impl FnOnce(&'a Self) -> Result<T, Abort>,
    ) -> async_graphql::Result<T> {
        let query = Self::of(context);
        if query.aborted.get().is_none() {
            match query.store.check_time().map_err(Abort::from).and_then(|()| resolver(query)) {
                Ok(resolved) => return Ok(resolved),
                Err(mut abort) => {
                    if let Abort::Query(error) = &mut abort {
                        error.locations.push(context.item.pos);
                    }
                    query.aborted.get_or_init(|| abort);
                }
            }
        }
        // After an abort every remaining field fails too, and async-graphql collects an error for
        // each. Only the abort is reported, so discard them before they use up memory.
        lock(&context.query_env.errors).clear();
        Err("the query was given up".into())
    }

    /// Adds an error saying that this field's record is damaged, up to [`MAX_ERRORS`] times.
    pub(super) fn report_damage(context: &Context<'_>) {
        if Self::of(context).damaged_fields.fetch_add(1, Relaxed) < MAX_ERRORS {
            let error = ServerError::new(DAMAGED, Some(context.item.pos));
            context.add_error(context.set_error_path(error));
        }
    }

    /// The state of each CMTS that discovery walks. It is read at most once per query.
    pub(super) fn cmtses(&self) -> Result<&[CmtsState], JobError> {
        let read =
            || self.store.read(ReadKind::Discovery, |it| discovered::cmtses(it.connection()?));
        self.cmtses.get_or_init(read).as_deref().map_err(JobError::clone)
    }

    /// The rounds of plant samples for these arguments. They are chosen at most once per query.
    pub(super) fn plant_rounds(
        &self,
        range: RangeInclusive<Timestamp>,
        points: usize,
    ) -> Result<Rounds, JobError> {
        match lock(&self.plant_rounds).entry((range.clone(), points)) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => {
                let chosen = self
                    .store
                    .read(ReadKind::Samples, |it| plant::rounds(it.connection()?, range, points))?;
                Ok(new.insert(chosen).clone())
            }
        }
    }

    pub(super) fn aborted(&self) -> Option<Abort> {
        self.aborted.get().cloned()
    }

    /// Counts the rows of one database query towards the rate limit. A query that finds nothing
    /// still costs one read.
    pub(super) fn count_reads(&self, reads: usize) {
        self.reads.fetch_add(reads.max(1), Relaxed);
    }

    pub(super) fn reads(&self) -> usize {
        self.reads.load(Relaxed)
    }

    /// Counts values that are about to be added to the response. Fails if the total exceeds
    /// `limits.values`, or is too large for a light query.
    pub(super) fn count_values(&self, values: usize) -> Result<(), Abort> {
        let total = self.values.fetch_add(values, Relaxed) + values;
        if total > self.limits.values {
            let limit = self.limits.values;
            let advice = "ask for fewer devices with `first`, or fewer values with `oids`";
            return Err(format!("the answer would hold more than {limit} values; {advice}").into());
        }
        if self.store.class == QueryClass::Light && total > LIGHT_VALUES {
            return Err(JobError::TooHeavy.into());
        }
        Ok(())
    }
}
