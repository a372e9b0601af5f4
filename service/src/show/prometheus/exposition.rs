//! Renders a device's record as Prometheus metric families.
//!
//! Prometheus rejects duplicate series, so three rules keep them unique. Each OID is written once.
//! Each family belongs to one object with one index definition, so different instances get
//! different labels. A value that fits no such family is written as `cablewatch_snmp_value`,
//! labelled with its whole OID.

use std::collections::HashMap;

use cablewatch::{OidBuf, Value, snapshot::Run};

use super::{
    rows::{Rows, SeenSeries, check_size},
    text::{Line, header},
    values::{TimedRun, Values},
};
use crate::{
    profile::names::{self, Names},
    profile::{Access, Entry, Found, IndexKind, IndexPart, IndexValue, Object},
    show::http::error::RequestError,
    support::time::Timestamp,
};

const RESERVED_PREFIX: &str = "cablewatch_";
const UNNAMED: &str = "cablewatch_snmp_value";
/// Enough bytes for a column of 32 channels, so that most families need only one allocation.
const FAMILY_CAPACITY: usize = 2048;
/// Up to this many families are found by linear search. A modem has fewer, so its scrape builds no
/// hash map.
const FEW_FAMILIES: usize = 64;

pub(super) fn render(
    out: &mut String,
    runs: &[TimedRun<'_>],
    names: &Names,
) -> Result<(), RequestError> {
    let values = if names.labellers.is_empty() { Values::default() } else { Values::all(runs) };
    let mut tables = Vec::from_iter(names.labellers.iter().map(|it| Rows::new(it, &values)));
    let (mut families, mut last) = (Families::default(), None::<OidBuf>);
    for (position, TimedRun { run, at }) in runs.iter().enumerate() {
        let (run_names, root) = (names.of_run(run.root()), run.root());
        families.at = *at;
        // Runs can overlap if their sections were read under different versions of a profile. Only
        // a run that overlaps no other may take the fast path, which does not skip repeated OIDs.
        let stands_alone = last.as_ref().is_none_or(|last| last.as_oid() < root)
            && runs.get(position + 1).is_none_or(|next| !next.run.root().starts_with(root));
        if let Some(entry) = run_names.column(root).filter(|_| stands_alone) {
            let Entry { object, index } = entry;
            if let Some(table) = names.labeller_of(&object.oid) {
                families.add_with_lookups(entry, run, &values, &mut tables[table])?;
                continue;
            }
            let mut values = run.values();
            while let Some((arcs, value)) = values.next_with_index() {
                let oid = root.arcs().chain(arcs.clone());
                families.add(oid, Some(Found { object, index, arcs }), value);
            }
            continue;
        }
        let before = last.clone();
        for (oid, value) in run.values().skip_while(|(oid, _)| Some(oid) <= before.as_ref()) {
            families.add(oid.as_oid().arcs(), run_names.find(oid.as_oid()), value);
            last = Some(oid);
        }
    }

    let size = families.named.iter().map(|family| family.text.len()).sum::<usize>();
    out.reserve(size + families.unnamed.len());
    out.extend(families.named.iter().map(|family| family.text.as_str()));
    if !families.unnamed.is_empty() {
        header(out, UNNAMED, "untyped", &["A value that has no name of its own."]);
        out.push_str(&families.unnamed);
    }
    Ok(())
}

#[derive(Default)]
struct Families<'a> {
    named: Vec<Family<'a>>,
    /// The position of each name in `named`. It is filled only once there are more than
    /// [`FEW_FAMILIES`].
    positions: HashMap<&'a str, usize>,
    /// The previous value's object, and the position of its family if it has one. Consecutive
    /// values nearly always share an object.
    current: Option<(&'a Object, Option<usize>)>,
    unnamed: String,
    /// The timestamp of the values that are being added.
    at: Option<Timestamp>,
    /// The bytes that tables with lookups have taken, for their samples and their labels.
    lookup_size: usize,
}

struct Family<'a> {
    object: &'a Object,
    index: &'a [IndexPart],
    text: String,
}

impl<'a> Families<'a> {
    #[inline]
    fn add(
        &mut self,
        oid: impl Iterator<Item = u32>,
        found: Option<Found<'a, '_>>,
        value: Value<'_>,
    ) {
        if is_missing(value) {
            return;
        }
        // A value whose OID has no instance would get no labels, and so would duplicate the series
        // of the instance `.0`. Treat it as unnamed.
        let named = found.as_ref().filter(|found| found.arcs.clone().next().is_some());
        match named.and_then(|found| Some((found, self.family(found, value)?))) {
            Some((found, family)) => {
                let name = found.object.name.as_str();
                let mut line = Line::new(&mut self.named[family].text, name);
                write_index(line.at(self.at), found);
                let text_label = || match name {
                    "index" => "_value",
                    _ => unless_taken(name, "_value", found.index),
                };
                write_value(&mut line, Some(found), value, text_label);
            }
            None => {
                let mut line = Line::new(&mut self.unnamed, UNNAMED);
                line.at(self.at).dotted_label("oid", oid);
                write_value(&mut line, found.as_ref(), value, || "text");
            }
        }
    }

    /// Adds a column of a table that has lookups. A row whose index does not decode is written as
    /// if the table had none.
    fn add_with_lookups(
        &mut self,
        Entry { object, index }: &'a Entry,
        run: &Run<'_>,
        values: &Values<'_>,
        rows: &mut Rows<'_>,
    ) -> Result<(), RequestError> {
        let column = Vec::from_iter(object.oid.arcs());
        let (cells, size_before) = (values.below(&column), rows.size());
        let cell_rows = rows.of_column(cells, column.len(), self.lookup_size)?;
        self.lookup_size += rows.size() - size_before;
        let labeller = rows.labeller();
        let is_taken = object.name == "index" || labeller.position(&object.name).is_ok();
        let text_label = if is_taken { "_value" } else { &object.name };
        let mut seen = SeenSeries::default();
        // `values` has the same cells as the run, apart from the invalid ones.
        let named = run.values().filter(|(_, value)| !matches!(value, Value::Invalid));
        for (((oid, value), cell), row) in named.zip(cells).zip(cell_rows) {
            let found = oid.strip_prefix(&object.oid).map(|arcs| Found { object, index, arcs });
            let row = row.filter(|_| !is_missing(value));
            let family = row.and(found.as_ref()).and_then(|found| self.family(found, value));
            let Some((row, family)) = row.zip(family) else {
                self.add(oid.arcs(), found, value);
                continue;
            };
            let out = &mut self.named[family].text;
            let (start, mut line) = (out.len(), Line::new(out, &object.name));
            line.at(self.at).labels(rows.split(row, 0).1);
            if rows.has_twins() {
                seen.admit(&mut line, values.oid(cell));
            }
            if labeller.shows(object) && object.number(value).is_none() {
                line.integer(1);
            } else {
                write_value(&mut line, found.as_ref(), value, || text_label);
            }
            self.lookup_size += out.len() - start;
            check_size(self.lookup_size)?;
        }
        Ok(())
    }

    #[inline]
    fn family(&mut self, found: &Found<'a, '_>, value: Value<'_>) -> Option<usize> {
        match self.current {
            Some((object, family)) if std::ptr::eq(object, found.object) => family,
            _ => {
                let family = self.find_or_start(found, value);
                self.current = Some((found.object, family));
                family
            }
        }
    }

    fn position(&mut self, name: &str) -> Option<usize> {
        if self.named.len() <= FEW_FAMILIES {
            return self.named.iter().position(|family| family.object.name == name);
        }
        let new = self.named.iter().enumerate().skip(self.positions.len());
        self.positions.extend(new.map(|(at, family)| (family.object.name.as_str(), at)));
        self.positions.get(name).copied()
    }

    fn find_or_start(&mut self, found: &Found<'a, '_>, first: Value<'_>) -> Option<usize> {
        let &Found { object, index, .. } = found;
        if let Some(at) = self.position(&object.name) {
            let family = &self.named[at];
            return (family.object.oid == object.oid && family.index == index).then_some(at);
        }
        if object.name.starts_with(RESERVED_PREFIX) {
            return None;
        }
        let kind = match first {
            // A subtree can hold values of any type.
            _ if object.access == Access::Subtree => "untyped",
            Value::Counter32(_) | Value::Counter64(_) => "counter",
            _ => "gauge",
        };
        let help =
            object.help.as_deref().filter(|help| !help.trim().is_empty()).unwrap_or(&object.name);
        let mut text = String::with_capacity(FAMILY_CAPACITY);
        match &object.unit {
            Some(unit) => header(&mut text, &object.name, kind, &[help, " (", unit, ")"]),
            None => header(&mut text, &object.name, kind, &[help]),
        }
        self.named.push(Family { object, index, text });
        Some(self.named.len() - 1)
    }
}

#[inline]
fn is_missing(value: Value<'_>) -> bool {
    value.is_exception() || matches!(value, Value::Null | Value::Invalid)
}

#[inline]
fn write_index(line: &mut Line<'_>, found: &Found<'_, '_>) {
    let (parts, arcs) = (found.index, || found.arcs.clone());
    if parts.is_empty() && arcs().eq([0]) {
        return;
    }
    // Nearly every index consists of integers, which can be written without decoding or allocating.
    if parts.iter().all(|part| part.kind == IndexKind::Integer) && arcs().count() == parts.len() {
        for (part, arc) in parts.iter().zip(arcs()) {
            line.arc_label(&part.name, arc);
        }
    } else if let Some(values) = found.decode_index() {
        for (part, value) in parts.iter().zip(values) {
            match value {
                IndexValue::Integer(number) => line.arc_label(&part.name, number),
                IndexValue::Text(text) => line.label(&part.name, &text),
            };
        }
    } else {
        line.dotted_label(unless_taken("index", "_index", parts), arcs());
    }
}

/// Returns `label`, or `otherwise` if an index part has that name. Callers start `otherwise` with
/// an underscore, which no name in a profile may do, so it is always free.
fn unless_taken<'a>(label: &'a str, otherwise: &'a str, parts: &[IndexPart]) -> &'a str {
    if parts.iter().any(|part| part.name == label) { otherwise } else { label }
}

#[inline]
fn write_value<'a>(
    line: &mut Line<'_>,
    found: Option<&Found<'_, '_>>,
    value: Value<'_>,
    text_label: impl FnOnce() -> &'a str,
) {
    let is_scaled = found.is_some_and(|found| found.object.scale.is_some());
    match (value, value.as_integer()) {
        (Value::Counter64(number), _) if !is_scaled => line.integer(number),
        (_, Some(number)) if !is_scaled => line.integer(number as i64),
        _ => match names::number(found, value) {
            Some(number) => line.float(number),
            None => {
                let text = names::readable(found, value).unwrap_or_default();
                line.label(text_label(), &text).integer(1);
            }
        },
    }
}
