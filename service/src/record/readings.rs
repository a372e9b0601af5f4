//! Pairs each counter with its value from the previous poll, to give it a rate.

use std::{cmp::Ordering, iter::Peekable, time::Duration};

use cablewatch::{
    OidBuf, Snapshot, Value,
    oid::Arcs,
    snapshot::{Run, Runs, Values},
};

use super::{
    Moment,
    rate::{self, interfaces::LineRates},
};

/// A section's previous counters, if rates can safely be computed from them. The default value
/// gives no rates.
///
/// Ask for a section's runs in their order, since the previous runs are read only once.
#[derive(Clone, Debug, Default)]
pub struct Rates<'a> {
    /// The time between the two readings, and the runs of the previous one that have not been
    /// passed yet.
    counters: Option<(Duration, Peekable<Runs<'a>>)>,
    /// The section's ifSpeed column. It helps to tell an ifTable counter that wrapped from one that
    /// was cleared.
    speeds: Option<Run<'a>>,
}

impl<'a> Rates<'a> {
    /// Prepares rates for a reading taken at `now`, given the time and counters of the previous
    /// one.
    pub fn since(earlier: Option<(Moment, Snapshot<'a>)>, now: Moment) -> Self {
        let counters = earlier.and_then(|(then, counters)| {
            Some((now.running_since(then)?, counters.runs().peekable()))
        });
        Self { counters, speeds: None }
    }

    /// Adds the section's ifSpeed column, which bounds the rates of ifTable's counters.
    pub(super) fn with_speeds(self, speeds: Option<Run<'a>>) -> Self {
        Self { speeds, ..self }
    }

    /// The values of one of the section's runs, each with its rate.
    pub fn readings(&mut self, run: &Run<'a>) -> Readings<'a> {
        Readings { run: run.clone(), values: run.values(), earlier: self.earlier(run) }
    }

    pub fn earlier(&mut self, run: &Run<'_>) -> Option<Earlier<'a>> {
        let (elapsed, counters) = self.counters.as_mut()?;
        while counters.next_if(|earlier| earlier.root() < run.root()).is_some() {}
        let earlier = counters.peek().filter(|earlier| earlier.root() == run.root())?;
        let line_rates = self.speeds.as_ref().and_then(|it| LineRates::new(run.root(), it));
        Some(Earlier {
            seconds: elapsed.as_secs_f64(),
            values: earlier.values(),
            ahead: None,
            ceiling: rate::ceiling_of(run.root()),
            line_rates,
        })
    }
}

/// One run's counters from the previous reading. Rows can appear and disappear between polls, so
/// old and new rows are matched by index.
#[derive(Clone, Debug)]
pub struct Earlier<'a> {
    seconds: f64,
    values: Values<'a>,
    /// An old row that was read while searching for a lower index that did not exist. It is kept
    /// for a later call.
    ahead: Option<(Vec<u32>, Value<'a>)>,
    /// The highest possible growth per second of any row, if known.
    ceiling: Option<f64>,
    line_rates: Option<LineRates<'a>>,
}

impl<'a> Earlier<'a> {
    /// The growth per second of the row with this index. Indexes must ascend from call to call.
    #[inline]
    pub fn rate(&mut self, index: Arcs<'_>, now: Value<'_>) -> Option<f64> {
        let before = self.find(&index)?;
        let ceiling = || self.ceiling.or_else(|| self.line_rates.as_mut()?.ceiling(index));
        rate::per_second(before, now, self.seconds, ceiling)
    }

    #[inline]
    fn find(&mut self, index: &Arcs<'_>) -> Option<Value<'a>> {
        if let Some((at, then)) = &self.ahead {
            match at.iter().copied().cmp(index.clone()) {
                Ordering::Less => self.ahead = None,
                Ordering::Equal => return Some(*then),
                Ordering::Greater => return None,
            }
        }
        loop {
            let (at, then) = self.values.next_with_index()?;
            match at.clone().cmp(index.clone()) {
                Ordering::Less => {}
                Ordering::Equal => return Some(then),
                Ordering::Greater => {
                    self.ahead = Some((at.collect(), then));
                    return None;
                }
            }
        }
    }
}

/// A value and, for a counter, its growth per second if that is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading<'a> {
    pub oid: OidBuf,
    pub value: Value<'a>,
    pub rate: Option<f64>,
}

/// An iterator over a run's readings, in OID order.
#[derive(Clone, Debug)]
pub struct Readings<'a> {
    run: Run<'a>,
    values: Values<'a>,
    earlier: Option<Earlier<'a>>,
}

impl<'a> Iterator for Readings<'a> {
    type Item = Reading<'a>;

    fn next(&mut self) -> Option<Reading<'a>> {
        let (oid, value) = self.values.next()?;
        let rate = self
            .earlier
            .as_mut()
            .and_then(|earlier| earlier.rate(oid.as_oid().strip_prefix(self.run.root())?, value));
        Some(Reading { oid, value, rate })
    }
}
