//! The first check on a query: it enforces the limits on depth, aliases and selections, and
//! estimates the query's cost in reads.
//!
//! async-graphql has such limits too, but it expands fragments before it applies them. That takes
//! exponential time for a chain of fragments that each use the next one twice.

use async_graphql::{
    Variables,
    parser::types::{ExecutableDocument, Field, OperationDefinition, Selection, SelectionSet},
};
use async_graphql_value::{ConstValue, Value};

use crate::show::{consumers::consumer::SEARCH_COST, settings::Limits};

/// Devices in a page, or samples in a history, when `first` is not given.
const DEFAULT_PAGE: usize = 100;
/// The default `first` of a ranking or a search.
pub(super) const SHORT_PAGE: usize = 20;
/// Reads charged for a ranking that decodes the record of each modem in a group.
pub(super) const SCAN_COST: usize = 500;
/// The samples of a group or node are small, so this many are charged as one read.
pub(super) const SAMPLES_PER_READ: usize = 10;
/// The parser recurses at each bracket, so this limit protects the stack. Brackets are counted
/// before parsing, and therefore include those inside strings.
const MAX_BRACKETS: usize = 200;
/// An alias is repeated for every object in the response, so its length multiplies the response's
/// size.
const MAX_ALIAS_LEN: usize = 64;
/// The introspection types refer to each other, so each level of nested lists multiplies the
/// response's size.
const MAX_NESTED_TYPE_LISTS: usize = 2;
const LIGHT_READS: usize = 8;
const LIGHT_SELECTIONS: usize = 100;

/// The estimated cost of a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cost {
    /// An upper bound on the reads that the query will be charged.
    pub(super) reads: usize,
    /// Whether the query is large or scans the fleet, and so must run on a blocking thread.
    pub(super) is_heavy: bool,
}

pub(super) fn check_text(query: &str) -> Result<(), String> {
    let brackets = query.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count();
    within(brackets, MAX_BRACKETS, "opening brackets and braces")
}

/// Checks a `first` argument against the limit, and returns the page size.
pub(super) fn page_size(first: Option<i64>, limits: &Limits) -> Result<usize, String> {
    page_size_or(DEFAULT_PAGE, first, limits)
}

pub(super) fn page_size_or(
    default: usize,
    first: Option<i64>,
    limits: &Limits,
) -> Result<usize, String> {
    let Some(first) = first else { return Ok(default.min(limits.page)) };
    let size = usize::try_from(first).ok().filter(|&size| size <= limits.page);
    size.ok_or_else(|| format!("`first` must be from 0 to {}", limits.page))
}

/// Checks the whole document against the limits, and returns the cost of its most expensive
/// operation.
pub(super) fn estimate(
    document: &ExecutableDocument,
    variables: &Variables,
    limits: &Limits,
) -> Result<Cost, String> {
    let start =
        || Estimator { document, variables, limits, operation: None, totals: Totals::default() };
    let (mut operations, mut reads) = (start(), 0);
    for (_, operation) in document.operations.iter() {
        operations.operation = Some(&operation.node);
        reads = reads.max(operations.set(&operation.node.selection_set.node, Position::default())?);
    }
    within(reads, limits.reads, "devices and samples to read")?;

    // Validation also visits fragments that no operation uses, so check each fragment on its own.
    let mut fragments = start();
    for fragment in document.fragments.values() {
        fragments.totals = Totals { visited: fragments.totals.visited, ..Totals::default() };
        fragments.set(&fragment.node.selection_set.node, Position::default())?;
    }
    let selections = operations.totals.selections + fragments.totals.visited;
    let is_heavy = operations.totals.scans || reads > LIGHT_READS || selections > LIGHT_SELECTIONS;
    Ok(Cost { reads, is_heavy })
}

pub(super) fn within(count: usize, limit: usize, what: &str) -> Result<(), String> {
    (count <= limit).then_some(()).ok_or_else(|| format!("the query has more than {limit} {what}"))
}

struct Estimator<'a> {
    document: &'a ExecutableDocument,
    operation: Option<&'a OperationDefinition>,
    variables: &'a Variables,
    limits: &'a Limits,
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    selections: usize,
    /// Like `selections`, but not reset between fragments.
    visited: usize,
    aliases: usize,
    scans: bool,
    /// The counts that the current page of devices selects. They are made once, not for each device.
    counts: usize,
}

#[derive(Clone, Copy, Default)]
struct Position {
    depth: usize,
    type_lists: usize,
    parent: Parent,
}

/// The field that contains a selection. It is needed because a field name such as `devices` means
/// different things in different types.
#[derive(Clone, Copy, Default)]
enum Parent {
    #[default]
    Root,
    Fleet,
    Page,
    /// A node or a group.
    Area,
    Other,
}

/// The part of an argument's value that affects the cost.
enum Argument {
    Number(Option<i64>),
    List(usize),
    Other,
}

impl Estimator<'_> {
    /// Returns the reads that a selection set makes for each object that it is applied to.
    fn set(&mut self, set: &SelectionSet, mut position: Position) -> Result<usize, String> {
        position.depth += 1;
        let mut reads = 0_usize;
        for selection in &set.items {
            within(position.depth, self.limits.depth, "levels of fields and fragments")?;
            self.totals.selections += 1;
            self.totals.visited += 1;
            within(
                self.totals.selections,
                self.limits.selections,
                "selections, with its fragments written out",
            )?;
            reads = reads.saturating_add(match &selection.node {
                Selection::Field(field) => self.field(&field.node, position)?,
                Selection::InlineFragment(inline) => {
                    self.set(&inline.node.selection_set.node, position)?
                }
                Selection::FragmentSpread(spread) => {
                    match self.document.fragments.get(&spread.node.fragment_name.node) {
                        Some(fragment) => self.set(&fragment.node.selection_set.node, position)?,
                        None => 0,
                    }
                }
            });
        }
        Ok(reads)
    }

    fn field(&mut self, field: &Field, mut position: Position) -> Result<usize, String> {
        if let Some(alias) = &field.alias {
            self.totals.aliases += 1;
            within(self.totals.aliases, self.limits.aliases, "aliases")?;
            within(alias.node.len(), MAX_ALIAS_LEN, "characters in an alias")?;
        }
        let name = field.name.node.as_str();
        if matches!(name, "fields" | "inputFields" | "interfaces" | "possibleTypes") {
            position.type_lists += 1;
            within(
                position.type_lists,
                MAX_NESTED_TYPE_LISTS,
                "nested lists in its introspection",
            )?;
        }
        let parent = match (name, position.parent) {
            ("fleet", _) => Parent::Fleet,
            ("devices", Parent::Root) => Parent::Page,
            ("nodes" | "groups", Parent::Root) => Parent::Area,
            _ => Parent::Other,
        };
        let below = self.set(&field.selection_set.node, Position { parent, ..position })?;
        let each = below.saturating_add(1);
        let scan = match (name, position.parent) {
            ("device", Parent::Root) => return Ok(each),
            ("devices", Parent::Root) => {
                let size = if self.argument(field, "last").is_some() { "last" } else { "first" };
                let (ids, page) = (self.ids(field)?, self.page(field, size, DEFAULT_PAGE)?);
                let filters = ["group", "status", "stale", "tags", "condition"];
                let searches =
                    ids.is_none() && filters.iter().any(|it| self.argument(field, it).is_some());
                self.totals.scans |= ids > Some(LIGHT_READS);
                let devices = page.min(ids.unwrap_or(page)).max(1).saturating_mul(each);
                let scans = usize::from(searches) + std::mem::take(&mut self.totals.counts);
                return Ok(devices.saturating_add(scans * SEARCH_COST));
            }
            ("worst" | "search" | "flapping", Parent::Root) => {
                let decodes = self.argument(field, "object").is_some();
                let devices = self.page(field, "first", SHORT_PAGE)?.max(1).saturating_mul(each);
                devices.saturating_add(if decodes { SCAN_COST } else { SEARCH_COST })
            }
            ("nodes" | "groups", Parent::Root) => self
                .page(field, "first", DEFAULT_PAGE)?
                .saturating_mul(below)
                .saturating_add(SEARCH_COST),
            ("models" | "worsened", Parent::Root) => SEARCH_COST,
            ("totalCount" | "offset", Parent::Page) => {
                self.totals.counts += 1;
                0
            }
            ("history", Parent::Area) => {
                self.page(field, "points", DEFAULT_PAGE)?.div_ceil(SAMPLES_PER_READ).max(1)
            }
            ("changes", _) => {
                let searches = matches!(position.parent, Parent::Root);
                let changes = self.page(field, "first", DEFAULT_PAGE)?.max(1).saturating_mul(each);
                changes.saturating_add(if searches { SEARCH_COST } else { 0 })
            }
            ("fleet", Parent::Root) => each,
            ("history" | "events", _) => {
                let given =
                    ["last", "points"].into_iter().find(|it| self.argument(field, it).is_some());
                self.page(field, given.unwrap_or("first"), DEFAULT_PAGE)?.max(1)
            }
            ("__schema" | "__type", _) => 1,
            ("cmtsView" | "nextPollAt" | "waitReason", _) => return Ok(1),
            ("health", Parent::Fleet) => SEARCH_COST,
            _ => return Ok(below),
        };
        self.totals.scans = true;
        Ok(scan)
    }

    fn page(&self, field: &Field, argument: &str, default: usize) -> Result<usize, String> {
        let size = match self.argument(field, argument) {
            Some(Argument::Number(size)) => size.or(Some(-1)),
            _ => None,
        };
        let wrong = |_| format!("`{argument}` must be from 0 to {}", self.limits.page);
        page_size_or(default, size, self.limits).map_err(wrong)
    }

    fn ids(&self, field: &Field) -> Result<Option<usize>, String> {
        let count = self.argument(field, "ids").map(|ids| match ids {
            Argument::List(len) => len,
            _ => 1,
        });
        within(count.unwrap_or(0), self.limits.page, "ids in one list").map(|()| count)
    }

    /// Looks up an argument's value, which may be inline, a variable or the variable's default.
    /// Returns `None` if it is absent or null.
    fn argument(&self, field: &Field, name: &str) -> Option<Argument> {
        let variable = match &field.get_argument(name)?.node {
            Value::Variable(variable) => variable,
            Value::Null => return None,
            Value::Number(number) => return Some(Argument::Number(number.as_i64())),
            Value::List(items) => return Some(Argument::List(items.len())),
            _ => return Some(Argument::Other),
        };
        let default = || {
            let mut definitions = self.operation?.variable_definitions.iter();
            definitions.find(|it| it.node.name.node == *variable)?.node.default_value()
        };
        match self.variables.get(variable).or_else(default)? {
            ConstValue::Null => None,
            ConstValue::Number(number) => Some(Argument::Number(number.as_i64())),
            ConstValue::List(items) => Some(Argument::List(items.len())),
            _ => Some(Argument::Other),
        }
    }
}

#[cfg(test)]
mod tests {
    use async_graphql::parser::parse_query;

    use super::*;

    fn cost(query: &str) -> (usize, bool) {
        let variables = Variables::from_json(serde_json::json!({"n": 7, "none": null}));
        let cost = estimate(&parse_query(query).unwrap(), &variables, &Limits::default()).unwrap();
        (cost.reads, cost.is_heavy)
    }

    #[test]
    fn every_way_of_reading_is_counted() {
        for (query, expected) in [
            ("{device(id:1){values{oid}}}", (1, false)),
            ("{a:device(id:1){id} ...F ...F} fragment F on Query{device(id:1){id}}", (3, false)),
            ("{devices(ids:[1,2,3], stale:true){nodes{id}}}", (3, false)),
            ("{devices{nodes{id}}}", (100, true)),
            ("query($n:Int=1){devices(first:$n){nodes{id}}}", (7, false)),
            ("query($m:Int=900){devices(first:$m){nodes{id}}}", (900, true)),
            ("{devices(first:1, ids:$none, stale:true){nodes{id}}}", (101, true)),
            (
                "{devices(first:2){nodes{history(first:5){at}} edges{node{history{at}}}}}",
                (212, true),
            ),
            ("{devices(last:5){totalCount offset nodes{nextPollAt}}}", (210, true)),
            ("{nodes(first:3){history(points:95){at}}}", (130, true)),
            ("{changes(first:4){nodes{device{changes(first:2){at}}}}}", (112, true)),
            (r#"{search(text:"ab",first:0){exact{history(first:900){at}}}}"#, (1001, true)),
            ("{flapping{device{id}} models{model} worsened{node}}", (320, true)),
            ("{fleet{devices}}", (1, true)),
            ("{fleet{...F}} fragment F on Fleet{health{devices}}", (101, true)),
            ("{device(id:1){downstream{snr} cmtsView{state}}}", (2, false)),
            ("{device(id:1){history(points:7){at} events(first:3){nodes{at}}}}", (11, true)),
            ("{worst(by:LOWEST_SNR){entries{device{id}}}}", (120, true)),
            (r#"{worst(object:"x",first:2){entries{device{history(last:4){at}}}}}"#, (510, true)),
            ("{nodes{health{devices}} ...on Query{groups{name}}}", (200, true)),
            (r#"{search(text:"ab"){devices{cmtsView{state}} nodes{name}}}"#, (140, true)),
        ] {
            assert_eq!(cost(query), expected, "{query}");
        }
    }
}
