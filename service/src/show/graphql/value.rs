//! The `values` and `rows` fields, which select values from a record by OID.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use async_graphql::{Context, Object, Result, SelectionField, SimpleObject, Value as Argument};
use cablewatch::{Oid, OidBuf};

use super::{
    context::{Abort, QueryContext},
    types::DateTime,
};
use crate::{
    docsis::{Channels, stored::Freshness},
    profile::names::{self, Names},
    profile::{Format, Found},
    record::{Rates, Reading, Record},
    store::Device,
    support::time::Timestamp,
};

const MAX_OIDS: usize = 256;
/// A value counts against `limits.values` once per this many selected fields, multiplied by once
/// per `BYTES_PER_VALUE` bytes. That makes the limit a bound on memory as well.
const FIELDS_PER_VALUE: usize = 8;
const BYTES_PER_VALUE: usize = 256;

/// A device's current or historical record, with the time at which to judge whether it is stale.
pub(super) struct RecordView<'a> {
    pub(super) record: &'a Record,
    pub(super) device: &'a Device,
    pub(super) as_of: Timestamp,
    pub(super) channels: &'a ChannelCache,
}

/// A record's channels, once a field has asked for them. They are `None` if the record is damaged.
pub(super) type ChannelCache = OnceLock<Option<(Channels, Freshness)>>;

impl<'a> RecordView<'a> {
    pub(super) fn values(
        &self,
        context: &Context<'_>,
        oids: Option<&[String]>,
    ) -> Result<Vec<Value<'a>>> {
        self.decode(context, |query| self.select(query, context.field(), oids))
    }

    /// Resolves a field from the record. `read` returns `None` if the record is damaged, in which
    /// case the field gets its default value and the response gets an error.
    pub(super) fn decode<T: Default>(
        &self,
        context: &Context<'_>,
        read: impl FnOnce(&QueryContext) -> Result<Option<T>, Abort>,
    ) -> Result<T> {
        let intact = QueryContext::resolve(context, read)?.filter(|_| !self.record.is_damaged());
        // Returning `Err` would leave the field out of the response, which its non-null type
        // forbids.
        Ok(intact.unwrap_or_else(|| {
            QueryContext::report_damage(context);
            T::default()
        }))
    }

    pub(super) fn rows(&self, context: &Context<'_>, oids: &[String]) -> Result<Vec<Row<'a>>> {
        let mut rows = BTreeMap::<Vec<u32>, Vec<_>>::new();
        for value in self.values(context, Some(oids))? {
            rows.entry(value.index_arcs().collect()).or_default().push(value);
        }
        Ok(rows.into_values().map(Row).collect())
    }

    /// Decodes only the runs that hold values under `oids`. Returns `None` if the record is
    /// damaged.
    fn select(
        &self,
        query: &QueryContext,
        field: SelectionField<'_>,
        oids: Option<&[String]>,
    ) -> Result<Option<Vec<Value<'a>>>, Abort> {
        let names = query.store.database.names(&self.device.profile);
        let prefixes = oids.map(|oids| prefixes(&names, oids)).transpose()?;
        let (weight, (_, wants_rates)) = (weight(field), look_below(field));

        let lookup = |root: Oid<'_>| {
            prefixes.as_deref().map_or((true, &[][..]), |it| match_prefixes(it, root))
        };
        let mut values = Vec::new();
        for section in self.record.sections() {
            let runs = section.select_runs(|root| !matches!(lookup(root), (false, [])));
            let Ok(runs) = runs else { return Ok(None) };
            let stale = section.is_stale(self.as_of, self.device.max_age);
            let mut rates = (!wants_rates).then(Rates::default);
            for run in runs {
                let (root, (whole, parts)) = (run.root(), lookup(run.root()));
                let root = root.to_buf();
                for reading in rates.get_or_insert_with(|| section.rates()).readings(&run) {
                    if whole || match_prefixes(parts, reading.oid.as_oid()).0 {
                        let (root, names, at) =
                            (root.clone(), names.clone(), section.collected_at());
                        let value = Value { reading, root, names, at, stale };
                        query.count_values(weight * value.size_weight())?;
                        values.push(value);
                    }
                }
            }
        }
        values.sort_by(|a, b| a.reading.oid.cmp(&b.reading.oid));
        values.dedup_by(|a, b| a.reading.oid == b.reading.oid);
        Ok(Some(values))
    }
}

/// Checks every `oids` argument below a field that found nothing. No resolver runs there, so a
/// mistyped name would otherwise go unreported.
pub(super) fn check_oids(query: &QueryContext, field: SelectionField<'_>) -> Result<(), Abort> {
    for below in field.selection_set() {
        query.store.check_time()?;
        let arguments = below.arguments().unwrap_or_default();
        let oids = match arguments.into_iter().find(|(name, _)| name == "oids") {
            Some((_, Argument::List(oids))) => oids,
            single => single.into_iter().map(|(_, oid)| oid).collect(),
        };
        let text = |oid| if let Argument::String(text) = oid { Some(text) } else { None };
        let oids: Vec<_> = oids.into_iter().filter_map(text).collect();
        prefixes(&query.store.database.common_names(), &oids)?;
        check_oids(query, below)?;
    }
    Ok(())
}

/// Resolves `oids` to numeric prefixes, sorted, and without any prefix that another one covers.
fn prefixes(names: &Names, oids: &[String]) -> Result<Vec<OidBuf>, String> {
    if oids.len() > MAX_OIDS {
        return Err(format!("`oids` has at most {MAX_OIDS} entries"));
    }
    let mut prefixes = Vec::with_capacity(oids.len());
    oids.iter().try_for_each(|text| names.select(text, &mut prefixes))?;
    prefixes.sort_unstable();
    prefixes.dedup_by(|later, kept| later.as_oid().starts_with(kept.as_oid()));
    Ok(prefixes)
}

/// Returns whether `oid` starts with one of the sorted `prefixes`, and the prefixes that lie below
/// `oid`.
fn match_prefixes<'p>(prefixes: &'p [OidBuf], oid: Oid<'_>) -> (bool, &'p [OidBuf]) {
    let (before, after) = prefixes.split_at(prefixes.partition_point(|it| it.as_oid() <= oid));
    let below = after.iter().take_while(|it| it.as_oid().starts_with(oid)).count();
    (before.last().is_some_and(|it| oid.starts_with(it.as_oid())), &after[..below])
}

/// How much each item of this list counts against `limits.values`, given the fields selected on it.
pub(super) fn weight(list: SelectionField<'_>) -> usize {
    look_below(list).0.div_ceil(FIELDS_PER_VALUE).max(1)
}

/// How many fields are selected below this one, and whether `rate` is among them.
fn look_below(field: SelectionField<'_>) -> (usize, bool) {
    field.selection_set().fold((0, false), |(count, rate), field| match field.name() {
        "values" | "indexParts" | "health" | "nodes" | "groups" | "spread" | "before"
        | "latest" => {
            let (below, rate_below) = look_below(field);
            (count + 1 + below, rate || rate_below)
        }
        name => (count + 1, rate || name == "rate"),
    })
}

pub(super) struct Value<'a> {
    reading: Reading<'a>,
    /// The root of the value's run: the OID that the poll fetched or walked.
    root: OidBuf,
    names: Arc<Names>,
    at: Timestamp,
    stale: bool,
}

impl<'a> Value<'a> {
    /// A variable binding of a trap or an inform.
    pub(super) fn from_event(
        oid: Oid<'_>,
        value: cablewatch::Value<'a>,
        names: Arc<Names>,
        at: Timestamp,
    ) -> Self {
        let reading = Reading { oid: oid.to_buf(), value, rate: None };
        Self { reading, root: oid.to_buf(), names, at, stale: false }
    }

    /// How much this value counts against `limits.values`, given its size in bytes.
    pub(super) fn size_weight(&self) -> usize {
        use cablewatch::Value::{OctetString, Oid, Opaque};
        let content = match self.reading.value {
            OctetString(bytes) | Opaque(bytes) => bytes.len(),
            Oid(oid) => oid.arcs().count(),
            _ => 0,
        };
        1 + (content + self.reading.oid.as_ber().len()) / BYTES_PER_VALUE
    }

    fn found(&self) -> Option<Found<'_, '_>> {
        self.names.of_run(self.root.as_oid()).find(self.reading.oid.as_oid())
    }

    fn index_arcs(&self) -> impl Iterator<Item = u32> {
        let below_root = || self.reading.oid.as_oid().strip_prefix(self.root.as_oid());
        self.found().map(|found| found.arcs).or_else(below_root).into_iter().flatten()
    }

    fn dotted_index(&self) -> String {
        names::dotted(self.index_arcs())
    }
}

/// One SNMP value. Its time and staleness are those of the section that holds it.
#[Object]
impl Value<'_> {
    /// The numeric OID, including the instance.
    async fn oid(&self) -> String {
        self.reading.oid.to_string()
    }

    /// The name of its object, without the instance.
    async fn name(&self) -> Option<&str> {
        self.found().filter(|it| !it.object.is_anonymous()).map(|it| it.object.name.as_str())
    }

    /// The arcs after its object's OID: a row's index, or a scalar's `0`.
    async fn index(&self) -> String {
        self.dotted_index()
    }

    /// The SNMP type, such as `Counter32`.
    #[graphql(name = "type")]
    async fn type_name(&self) -> &str {
        self.reading.value.type_name()
    }

    /// The exact, unscaled value as text. Null if there is no value, or its bytes are not text.
    async fn value(&self) -> Option<Cow<'_, str>> {
        match self.reading.value.as_integer() {
            Some(number) => Some(itoa::Buffer::new().format(number).to_owned().into()),
            None => names::exact(self.found().as_ref(), self.reading.value),
        }
    }

    /// `value`, but with any bytes that are not text written as `\xNN`.
    async fn text(&self) -> Option<Cow<'_, str>> {
        names::readable(self.found().as_ref(), self.reading.value)
    }

    /// The bytes of an `OctetString` or `Opaque`.
    async fn hex(&self) -> Option<String> {
        let value = self.reading.value;
        let has_bytes =
            matches!(value, cablewatch::Value::OctetString(_) | cablewatch::Value::Opaque(_));
        Format::Hex.text(value).filter(|_| has_bytes).map(|hex| hex.to_string())
    }

    /// The value scaled to `unit`.
    async fn number(&self) -> Option<f64> {
        names::number(self.found().as_ref(), self.reading.value)
    }

    async fn unit(&self) -> Option<&str> {
        self.found()?.object.unit.as_deref()
    }

    /// The name of an enumeration's value.
    async fn label(&self) -> Option<&str> {
        self.found()?.object.label(self.reading.value)
    }

    /// A counter's increase since the previous poll, in `unit` per second. Null if the increase is
    /// not certain, for example after a restart.
    async fn rate(&self) -> Option<f64> {
        names::number(self.found().as_ref(), cablewatch::Value::Double(self.reading.rate?))
    }

    /// When the poll that read it started.
    async fn collected_at(&self) -> DateTime {
        DateTime(self.at)
    }

    /// Whether it is older than `max_age`. If its section has its own, longer period, that period
    /// is added to `max_age`.
    async fn stale(&self) -> bool {
        self.stale
    }
}

/// Holds at least one value.
pub(super) struct Row<'a>(Vec<Value<'a>>);

/// The values that share an index. A column that lacks this row is left out.
#[Object]
impl Row<'_> {
    /// The index as dotted arcs.
    async fn index(&self) -> String {
        self.0[0].dotted_index()
    }

    /// The index, decoded into its parts. Empty if the table's index is not known, or if the device
    /// does not encode it as the MIB says.
    async fn index_parts(&self) -> Vec<IndexPart<'_>> {
        let Some(found) = self.0[0].found() else { return Vec::new() };
        let parts = found.index.iter().zip(found.decode_index().unwrap_or_default());
        parts
            .map(|(part, value)| IndexPart { name: &part.name, value: value.to_string() })
            .collect()
    }

    async fn values(&self) -> &[Value<'_>] {
        &self.0
    }
}

#[derive(SimpleObject)]
struct IndexPart<'a> {
    name: &'a str,
    value: String,
}
