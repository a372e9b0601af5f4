//! Picks the values of a record that `--oids` or `oids=` asks for, and gives them their rates.

use std::{collections::HashMap, sync::Arc};

use cablewatch::{Oid, OidBuf, Value, oid::Arcs};
use smallvec::SmallVec;

use super::label::Label;
use crate::{
    profile::names::Names,
    record::{Reading, Record, Section},
};

/// The most names in one list. Each is looked up for every profile.
const MAX_OIDS: usize = 100;

/// A list of objects, instances, tables, sections and numeric prefixes. The empty list selects all.
#[derive(Clone, Debug, Default)]
pub struct Oids(Vec<String>);

impl Oids {
    /// Checks that each entry means something in `names`.
    pub(crate) fn new(entries: &[String], names: &Names) -> Result<Self, String> {
        let entries = entries.iter().flat_map(|list| list.split(',')).map(str::trim);
        let entries = Vec::from_iter(entries.filter(|it| !it.is_empty()).map(String::from));
        if entries.len() > MAX_OIDS {
            return Err(format!("at most {MAX_OIDS} objects can be chosen"));
        }
        entries.iter().try_for_each(|entry| names.select(entry, &mut Vec::new()))?;
        Ok(Self(entries))
    }
}

/// The [`Selection`] of each profile.
pub struct Selections {
    oids: Oids,
    by_profile: HashMap<String, Selection>,
}

impl Selections {
    pub fn new(oids: Oids) -> Self {
        Self { oids, by_profile: HashMap::new() }
    }

    /// The selection for a profile that currently has these names.
    pub(crate) fn of(&mut self, profile: &str, names: &Arc<Names>) -> &mut Selection {
        if !self.by_profile.get(profile).is_some_and(|it| Arc::ptr_eq(&it.names, names)) {
            self.by_profile.insert(profile.into(), Selection::new(&self.oids, names.clone()));
        }
        self.by_profile.get_mut(profile).expect("it was just inserted")
    }
}

/// The chosen values of one profile's devices.
pub(crate) struct Selection {
    pub(super) names: Arc<Names>,
    /// `None` selects everything.
    prefixes: Option<Vec<OidBuf>>,
    /// One for each run of the previous record. Records of one profile have the same runs, so each
    /// is worked out once.
    runs: Vec<RunChoice>,
    /// The positions of the chosen ones among those, in OID order.
    pub(super) order: Vec<usize>,
    /// A hash of that record's roots, if the caller has set it. Records with equal hashes have the
    /// same `order`.
    pub(super) shape: Option<u64>,
}

/// A section has failed validation, although its record has the right checksum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Damaged;

/// What is chosen of one run.
pub(super) struct RunChoice {
    pub(super) position: usize,
    pub(super) root: OidBuf,
    /// The chosen prefixes of its indexes, in order. The empty prefix selects every row.
    indexes: Vec<Vec<u32>>,
    /// The label that all its values share, unless they may belong to several objects.
    pub(super) label: Option<Label>,
}

impl Selection {
    fn new(Oids(entries): &Oids, names: Arc<Names>) -> Self {
        let mut prefixes = Vec::new();
        // The entries have been checked. One that a profile has since lost selects nothing.
        entries.iter().for_each(|entry| _ = names.select(entry, &mut prefixes));
        Self {
            names,
            prefixes: (!entries.is_empty()).then_some(prefixes),
            runs: Vec::new(),
            order: Vec::new(),
            shape: None,
        }
    }

    fn choose(&self, position: usize, root: Oid<'_>) -> RunChoice {
        let index = |prefix: &OidBuf| match root.starts_with(prefix.as_oid()) {
            true => Some(Vec::new()),
            false => prefix.as_oid().strip_prefix(root).map(Vec::from_iter),
        };
        let mut indexes: Vec<_> = match &self.prefixes {
            Some(prefixes) => prefixes.iter().filter_map(index).collect(),
            None => vec![Vec::new()],
        };
        indexes.sort();
        let has_label = !indexes.is_empty() && self.names.is_one_object(root);
        let label = has_label.then(|| Label::new(root, self.names.catalogue()));
        RunChoice { position, root: root.to_buf(), indexes, label }
    }

    /// Visits the chosen values in OID order, each with its index and its unscaled rate.
    ///
    /// Names must be validated before they are formatted, so `is_valid` is asked about each section
    /// that is needed, with its position. If one is not, nothing is visited.
    #[inline]
    pub(super) fn each<'r>(
        &mut self,
        record: &'r Record,
        is_valid: impl Fn(usize, &Section<'r>) -> bool,
        mut visit: impl FnMut(&RunChoice, Arcs<'_>, Value<'r>, Option<f64>),
    ) -> Result<(), Damaged> {
        self.shape = None;
        let (mut chosen, mut position) = (Vec::with_capacity(self.order.len()), 0);
        for (number, section) in record.sections().enumerate() {
            let (mut rates, validate) =
                (None, || is_valid(number, &section).then_some(()).ok_or(Damaged));
            for run in section.trusted_snapshot().map_err(|_| Damaged)?.runs() {
                if self.runs.get(position).is_none_or(|it| it.root != run.root()) {
                    validate()?;
                    self.runs.truncate(position);
                    self.runs.push(self.choose(position, run.root()));
                }
                if !self.runs[position].indexes.is_empty() {
                    validate()?;
                    let earlier = rates.get_or_insert_with(|| section.rates()).earlier(&run);
                    chosen.push((position, run, earlier));
                }
                position += 1;
            }
        }
        // The runs are large, so their positions are sorted instead.
        let mut order = SmallVec::<[usize; 64]>::from_iter(0..chosen.len());
        order.sort_by_key(|&at| &self.runs[chosen[at].0].root);
        self.order.clear();
        self.order.extend(order.iter().map(|&at| chosen[at].0));
        for at in order {
            let (position, run, earlier) = &mut chosen[at];
            let choice = &self.runs[*position];
            let (mut values, mut wanted) = (run.values(), choice.indexes.iter().peekable());
            while let Some((index, value)) = values.next_with_index() {
                let compare = |it: &[u32]| index.clone().take(it.len()).cmp(it.iter().copied());
                while wanted.next_if(|prefix| compare(prefix).is_gt()).is_some() {}
                let Some(prefix) = wanted.peek() else { break };
                if compare(prefix).is_eq() {
                    let rate = earlier.as_mut().and_then(|it| it.rate(index.clone(), value));
                    visit(choice, index, value, rate);
                }
            }
        }
        Ok(())
    }

    /// Whether every row is chosen of each run of the previous record that is chosen at all.
    pub(super) fn has_whole_runs(&self) -> bool {
        self.order.iter().all(|&at| self.runs[at].indexes[0].is_empty())
    }

    /// The chosen values of a validated record, with their whole OIDs.
    pub(super) fn readings<'r>(&mut self, record: &'r Record) -> Vec<Reading<'r>> {
        let mut readings = Vec::new();
        let valid = self.each(
            record,
            |_, _| true,
            |run, index, value, rate| {
                readings.extend(run.root.as_oid().join(index).map(|oid| Reading {
                    oid,
                    value,
                    rate,
                }));
            },
        );
        debug_assert!(valid.is_ok());
        readings
    }
}

impl std::fmt::Debug for Selections {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Selections").field(&self.oids).finish()
    }
}
