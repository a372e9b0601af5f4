//! Gives a table's row its labels: first the parts of its index, and then what lookups find in
//! other columns. Profile files and snmp_exporter's modules both use it.

use std::fmt::Write;

use cablewatch::{OidBuf, Value};

use super::{
    Format, IndexKind, IndexPart, Object,
    exporter::syntax::{IndexType, ValueType},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    /// Sets `label` to the value of `source` in the row that the labels `by` name. Each of those is
    /// an index part, or an earlier lookup that found an integer.
    Find { label: String, by: Vec<String>, source: Source },
    /// Leaves a label out. Later lookups can still use it.
    Drop(String),
}

/// The column that a lookup reads, and how its values are written.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Object(Box<Object>),
    Exporter(OidBuf, ValueType),
}

/// How an index part is encoded and written.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum IndexSyntax {
    Profile(IndexKind),
    Exporter(IndexType),
}

/// An index and its lookups, with each label's name replaced by its position in `names`.
#[derive(Debug, Default, PartialEq)]
pub struct Labeller {
    names: Vec<String>,
    index: Vec<(usize, IndexSyntax)>,
    steps: Vec<Step>,
    /// The labels that were not dropped, in the order of their names.
    shown: Vec<usize>,
}

#[derive(Debug, PartialEq)]
struct Step {
    label: usize,
    by: Vec<usize>,
    source: Source,
}

/// The labels of one row. It is reused from row to row, to keep its buffers.
#[derive(Debug, Default)]
pub struct RowLabels {
    labels: Vec<Label>,
    oid: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
struct Label {
    text: String,
    /// What the label adds to the OID of a lookup. Empty if it cannot be part of one.
    arcs: Vec<u32>,
}

impl Labeller {
    pub fn of_table(index: &[IndexPart], lookups: &[Lookup]) -> Self {
        Self::new(index.iter().map(|it| (&*it.name, IndexSyntax::Profile(it.kind))), lookups)
    }

    pub(super) fn new<'a>(
        index: impl Iterator<Item = (&'a str, IndexSyntax)>,
        lookups: &[Lookup],
    ) -> Self {
        let mut new = Self::default();
        for (name, syntax) in index {
            let label = new.show(name);
            new.index.push((label, syntax));
        }
        for lookup in lookups {
            match lookup {
                Lookup::Find { label, by, source } => {
                    let (label, by) = (new.show(label), by.iter().map(|it| new.add(it)).collect());
                    new.steps.push(Step { label, by, source: source.clone() });
                }
                Lookup::Drop(label) => new.shown.retain(|&it| new.names[it] != *label),
            }
        }
        new
    }

    fn add(&mut self, name: &str) -> usize {
        self.names.iter().position(|it| it == name).unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }

    fn show(&mut self, name: &str) -> usize {
        let label = self.add(name);
        if let Err(position) = self.position(name) {
            self.shown.insert(position, label);
        }
        label
    }

    /// How many labels a row has.
    pub fn count(&self) -> usize {
        self.shown.len()
    }

    /// The position of a label among a row's labels, or else the position that it would have.
    pub fn position(&self, name: &str) -> Result<usize, usize> {
        self.shown.binary_search_by(|&it| self.names[it].as_str().cmp(name))
    }

    /// Whether a row has a label with this object's name and value.
    pub fn shows(&self, object: &Object) -> bool {
        let last = self.steps.iter().rfind(|step| self.names[step.label] == object.name);
        last.is_some_and(|step| {
            *step.source.oid() == object.oid && self.shown.contains(&step.label)
        })
    }

    /// The name and the text of each label of the row with this index, in the order of their names.
    /// `find` gives the device's value at an OID. Returns `None` if the index does not decode.
    pub fn labels<'a, 'v>(
        &'a self,
        index: &[u32],
        find: &impl Fn(&[u32]) -> Option<Value<'v>>,
        row: &'a mut RowLabels,
    ) -> Option<impl Iterator<Item = (&'a str, &'a str)>> {
        row.labels.resize(self.names.len(), Label::default());
        row.labels.iter_mut().for_each(|label| label.arcs.clear());
        self.decode(index, &mut row.labels)?;
        self.steps.iter().for_each(|step| step.look_up(row, find));
        let labels = &row.labels;
        Some(self.shown.iter().map(|&it| (self.names[it].as_str(), labels[it].text.as_str())))
    }

    fn decode(&self, mut rest: &[u32], labels: &mut [Label]) -> Option<()> {
        let mut must_use_all = false;
        for (label, syntax) in &self.index {
            let Label { text, arcs } = &mut labels[*label];
            text.clear();
            arcs.clear();
            match syntax {
                IndexSyntax::Exporter(part) => part.take(&mut rest, arcs, text),
                IndexSyntax::Profile(kind) => {
                    let (value, len) = kind.decode_start(rest)?;
                    arcs.extend_from_slice(rest.split_off(..len)?);
                    _ = write!(text, "{value}");
                    must_use_all = true;
                }
            }
        }
        (rest.is_empty() || !must_use_all).then_some(())
    }
}

impl Step {
    /// A lookup that finds nothing gives an empty label, which to Prometheus is no label.
    fn look_up<'v>(&self, row: &mut RowLabels, find: &impl Fn(&[u32]) -> Option<Value<'v>>) {
        let RowLabels { labels, oid } = row;
        oid.clear();
        oid.extend(self.source.oid().arcs());
        let column_len = oid.len();
        self.by.iter().for_each(|&it| oid.extend_from_slice(&labels[it].arcs));
        let is_whole = self.by.iter().all(|&it| !labels[it].arcs.is_empty());

        let Label { text, arcs } = &mut labels[self.label];
        text.clear();
        let Some(value) = find(oid).filter(|_| is_whole) else { return };
        arcs.clear();
        // snmp_exporter takes anything but an integer for 0.
        arcs.extend(u32::try_from(value.as_integer().unwrap_or(0)));
        match &self.source {
            Source::Exporter(_, kind) => kind.write(oid, column_len, value, find, text),
            Source::Object(object) => match object.label(value) {
                Some(name) => text.push_str(name),
                None => {
                    let shown = object.format.text(value).or_else(|| Format::Hex.text(value));
                    shown.into_iter().for_each(|it| _ = write!(text, "{it}"));
                }
            },
        }
    }
}

impl Source {
    fn oid(&self) -> &OidBuf {
        match self {
            Self::Object(object) => &object.oid,
            Self::Exporter(oid, _) => oid,
        }
    }
}
