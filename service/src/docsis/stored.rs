//! Reads a modem's channels, levels, description and uptime from its stored record.
//!
//! A function here that decodes the record fails if a section's bytes are damaged.

use std::time::Duration;

use cablewatch::{
    OidBuf, Snapshot, Value, oid,
    snapshot::{Run, SnapshotError},
};

use super::{ChannelReader, Channels, Feed, Summary};
use crate::{
    profile::Role,
    record::{Record, Section},
    support::time::Timestamp,
};

static SYS_DESCR: OidBuf = oid!("1.3.6.1.2.1.1.1.0");
/// RFC 3418's limit on sysDescr. Enforcing it also bounds the response to a query that asks for
/// the description under many aliases.
const MAX_SYS_DESCR_LEN: usize = 255;

/// How old a modem's channel tables are.
#[derive(Clone, Copy, Debug)]
pub struct Freshness {
    /// When the oldest table was read. Sections that have their own, longer period count only if
    /// there are no others, because they hold ids and frequencies rather than levels.
    pub collected_at: Timestamp,
    /// Whether any of the tables is stale.
    pub stale: bool,
}

/// A modem's channels, and their age at the time `as_of`.
///
/// A CMTS gets none: it fills the same tables, but its values mean something else.
pub fn channels(
    record: &Record,
    role: Role,
    as_of: Timestamp,
    max_age: Duration,
) -> Result<(Channels, Freshness), SnapshotError> {
    let (mut reader, mut stale) = (ChannelReader::default(), false);
    // Whether the section has its own period, and when it was read. `false` sorts first.
    let mut oldest = (true, Timestamp::MAX);
    for section in record.sections().filter(|_| role == Role::Modem) {
        if section.add_to(&mut reader)? {
            oldest = oldest.min((section.period().is_some(), section.collected_at()));
            stale |= section.is_stale(as_of, max_age);
        }
    }
    Ok((reader.finish(), Freshness { collected_at: oldest.1, stale }))
}

/// A modem's worst levels over all its channels. For a CMTS they are all unknown.
pub fn levels(record: &Record, role: Role) -> Result<Summary, SnapshotError> {
    match role {
        Role::Modem => Summary::of(record),
        Role::Cmts => Ok(Summary::default()),
    }
}

/// Whether the values behind [`levels`] were stale at the time `as_of`, or had never been read.
///
/// A section with its own, longer period counts only if it holds a level. It is stale only once it
/// is overdue by `max_age`.
pub fn has_stale_levels(record: &Record, as_of: Timestamp, max_age: Duration) -> bool {
    let mut stale = record.sections().filter(|it| it.is_stale(as_of, max_age));
    record.sections().next().is_none() || stale.any(|it| it.period().is_none() || it.holds_levels())
}

/// The bytes of sysDescr, if the record has it.
pub fn sys_descr(record: &Record) -> Result<Option<&[u8]>, SnapshotError> {
    for section in record.sections() {
        if let Some(bytes) = sys_descr_in(section.trusted_snapshot()?) {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

pub fn sys_descr_in(snapshot: Snapshot<'_>) -> Option<&[u8]> {
    let Value::OctetString(bytes) = snapshot.get(SYS_DESCR.as_oid())? else { return None };
    Some(&bytes[..bytes.len().min(MAX_SYS_DESCR_LEN)])
}

/// sysUpTime from the latest poll that read it.
pub fn uptime_seconds(record: &Record) -> Option<f64> {
    let sections = record.sections().filter(|it| it.uptime().is_some());
    let ticks = sections.max_by_key(|it| it.collected_at())?.uptime()?;
    Some(f64::from(ticks) / 100.0)
}

impl Section<'_> {
    /// Whether any of its values could change a summary.
    pub fn holds_levels(&self) -> bool {
        let is_level = |run: Run<'_>| !run.is_empty() && Feed::of(run.root()).matters();
        self.trusted_snapshot().is_ok_and(|it| it.runs().any(is_level))
    }

    /// Adds this section's values and rates to `reader`. Returns whether any of them describe
    /// channels.
    pub fn add_to(&self, reader: &mut ChannelReader) -> Result<bool, SnapshotError> {
        let (mut rates, mut is_used) = (self.rates(), false);
        for run in self.trusted_snapshot()?.runs().filter(|run| !run.is_empty()) {
            let mut earlier = rates.earlier(&run);
            is_used |= reader.add_run(&run, |index, value| earlier.as_mut()?.rate(index, value));
        }
        Ok(is_used)
    }
}
