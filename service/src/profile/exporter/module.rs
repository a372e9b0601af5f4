//! Checks a module's definition, and prepares it for scrapes.

use std::collections::BTreeMap;

use cablewatch::OidBuf;

use super::{
    definition::{Definition, IndexDefinition, LookupDefinition, MetricDefinition},
    error::ModuleError,
    family::Family,
    syntax::{IndexType, Type, ValueType},
};
use crate::profile::{
    lookup::{IndexSyntax, Labeller, Lookup, Source},
    model::{MAX_EXTRACTS, MAX_INDEX_PARTS, MAX_LOOKUPS, MAX_NAME},
};

#[derive(Debug)]
pub struct Module {
    pub(in crate::profile) definition: Definition,
    /// The roots of its walks, and the OIDs that it gets. A scrape of the module sees no other
    /// values, even if the device is polled for more.
    pub walks: Vec<OidBuf>,
    pub gets: Vec<OidBuf>,
    /// In OID order. None lies below another.
    pub(in crate::profile) metrics: Vec<Metric>,
    /// In the order of their names, which need not differ.
    pub families: Vec<Family>,
    /// Consecutive metrics with the same indexes and lookups share one, so that a scrape labels
    /// each row of a table only once.
    pub labellers: Vec<Labeller>,
}

/// A metric whose OID and types have been read.
#[derive(Debug)]
pub(in crate::profile) struct Metric {
    /// A position in the definition's metrics.
    pub(super) position: usize,
    pub(super) oid: OidBuf,
    pub(super) kind: Type,
    pub(super) index: Vec<(String, IndexType)>,
    pub(super) lookups: Vec<Lookup>,
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition
    }
}

impl Module {
    pub fn new(definition: Definition) -> Result<Self, ModuleError> {
        let oids = |texts: &[String]| texts.iter().map(|it| oid(it)).collect::<Result<_, _>>();
        let (walks, gets) = (oids(&definition.walk)?, oids(&definition.get)?);
        let extracts = definition.metrics.iter().flat_map(|it| it.regex_extracts.values());
        if extracts.map(|it| it.len().max(1)).sum::<usize>() > MAX_EXTRACTS {
            return Err(ModuleError::TooManyExtracts);
        }
        let in_metric = |position: usize| {
            let name = &definition.metrics[position].name;
            |cause| ModuleError::Metric(name.clone(), Box::new(cause))
        };
        // As in snmp_exporter, the later of two metrics with one OID wins, and a metric hides those
        // below it.
        let mut by_oid = BTreeMap::new();
        for (position, metric) in definition.metrics.iter().enumerate() {
            let metric = Metric::new(position, metric).map_err(in_metric(position))?;
            by_oid.insert(metric.oid.clone(), metric);
        }
        let mut metrics = Vec::from_iter(by_oid.into_values());
        metrics.dedup_by(|later, kept| later.oid.starts_with(&kept.oid));

        let (mut families, mut labellers) = (Vec::new(), Vec::new());
        for metric in &metrics {
            let (written, labeller) = (&definition.metrics[metric.position], metric.labeller());
            let is_label = labeller.position(&written.name).is_ok();
            if labellers.last() != Some(&labeller) {
                labellers.push(labeller);
            }
            let oid = Vec::from_iter(metric.oid.arcs());
            let new = Family::of_metric(written, metric.kind, &oid, labellers.len() - 1, is_label);
            families.extend(new.and_then(check_names).map_err(in_metric(metric.position))?);
        }
        families.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { definition, walks, gets, metrics, families, labellers })
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// The name and the OID of each metric.
    pub fn objects(&self) -> impl Iterator<Item = (&String, &OidBuf)> {
        self.metrics.iter().map(|it| (&self.definition.metrics[it.position].name, &it.oid))
    }
}

impl Metric {
    fn new(position: usize, metric: &MetricDefinition) -> Result<Self, ModuleError> {
        if let Some(key) = metric.other_key() {
            return Err(ModuleError::Key(key.clone()));
        }
        if !metric.scale.is_finite() || !metric.offset.is_finite() {
            return Err(ModuleError::NotFinite);
        }
        if metric.indexes.len() > MAX_INDEX_PARTS
            || metric.lookups.len() > MAX_LOOKUPS
            || metric.lookups.iter().any(|it| it.labels.len() > MAX_INDEX_PARTS)
        {
            return Err(ModuleError::TooManyLabels);
        }
        check_name(&metric.name, "_:")?;
        Ok(Self {
            position,
            oid: oid(&metric.oid)?,
            kind: kind(&metric.kind)?,
            index: metric.indexes.iter().map(index_part).collect::<Result<_, _>>()?,
            lookups: metric.lookups.iter().map(lookup).collect::<Result<_, _>>()?,
        })
    }

    fn labeller(&self) -> Labeller {
        let parts = self.index.iter();
        let index = parts.map(|(name, it)| (name.as_str(), IndexSyntax::Exporter(it.clone())));
        Labeller::new(index, &self.lookups)
    }
}

fn index_part(index: &IndexDefinition) -> Result<(String, IndexType), ModuleError> {
    check_name(&index.labelname, "_")?;
    let kind = kind(&index.kind)?;
    if !kind.suits_an_index() || index.kind.is_empty() {
        return Err(ModuleError::IndexType(index.kind.clone()));
    }
    let (fixed_size, enums) = (index.fixed_size.into(), index.enum_values.clone());
    Ok((index.labelname.clone(), IndexType { kind, fixed_size, implied: index.implied, enums }))
}

fn lookup(lookup: &LookupDefinition) -> Result<Lookup, ModuleError> {
    let label = lookup.labelname.clone();
    check_name(&label, "_")?;
    if lookup.labels.is_empty() {
        return Ok(Lookup::Drop(label));
    }
    let kind = ValueType::of_lookup(kind(&lookup.kind)?, &lookup.display_hint, &lookup.enum_values);
    let source = Source::Exporter(oid(&lookup.oid)?, kind);
    Ok(Lookup::Find { label, by: lookup.labels.clone(), source })
}

fn oid(text: &str) -> Result<OidBuf, ModuleError> {
    text.parse().map_err(|cause| ModuleError::Oid { text: text.to_owned(), cause })
}

fn kind(name: &str) -> Result<Type, ModuleError> {
    name.parse().map_err(|()| ModuleError::Type(name.to_owned()))
}

fn check_names(families: Vec<Family>) -> Result<Vec<Family>, ModuleError> {
    for family in &families {
        check_name(&family.name, "_:")?;
        family.text_label.iter().try_for_each(|label| check_name(label, "_"))?;
    }
    Ok(families)
}

/// Accepts the names that Prometheus's text format allows: letters, digits and `punctuation`.
fn check_name(name: &str, punctuation: &str) -> Result<(), ModuleError> {
    let is_valid = name.len() <= MAX_NAME
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && !["__", "cablewatch_"].iter().any(|reserved| name.starts_with(reserved))
        && name.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it));
    if is_valid { Ok(()) } else { Err(ModuleError::Name(name.to_owned())) }
}
