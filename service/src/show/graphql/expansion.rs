//! Measures how large a request becomes once its variables, defaults and fragments are expanded.
//!
//! async-graphql copies a variable for each use, and collects all validation errors before it
//! reports any. A small request can make either take a great deal of memory, and neither can be
//! interrupted. This module bounds both beforehand, without copying anything.

use std::collections::HashSet;

use async_graphql::{
    Name, Positioned, Variables,
    parser::types::{
        Directive, ExecutableDocument, OperationDefinition, Selection, SelectionSet,
        VariableDefinition,
    },
};
use async_graphql_value::{ConstValue, Value};

use super::query_cost::within;
use crate::{show::settings::Limits, support::units::Size};

/// The bytes counted for each value, in addition to the length of its text.
const VALUE_BYTES: usize = 32;
/// The bytes counted for each variable, argument or directive. It is more than for a value, because
/// each of them can cause a validation error.
const NAMED_BYTES: usize = 256;
/// The expansion limit, as a multiple of the body limit. A value takes at least two bytes of a
/// body, so even the largest body passes if it expands nothing twice.
const BYTES_PER_BODY_BYTE: u64 = VALUE_BYTES as u64 / 2;
/// The lowest expansion limit, so that configuring a small body limit does not reject ordinary
/// queries.
const MIN_LIMIT: u64 = 2 << 20;
/// Names are limited because error messages quote them, and one name can appear in thousands of
/// errors.
const MAX_NAME_LEN: usize = 255;
const MAX_ARGUMENTS: usize = 16;
/// Validation compares fields that may have to be merged. This many comparisons are allowed for
/// each selection in `limits.selections`.
const COMPARISONS_PER_SELECTION: usize = 64;

type Arguments = [(Positioned<Name>, Positioned<Value>)];

/// Returns the size of the expanded request in bytes, or an error if it exceeds a limit.
///
/// The document must already have passed `query_cost::estimate`, which rejects fragments that are
/// cyclic or expand too far. This function follows fragments without checking that.
pub(super) fn measure(
    document: &ExecutableDocument,
    variables: &Variables,
    limits: &Limits,
) -> Result<usize, String> {
    let mut expansion = Expansion {
        document,
        variables,
        definitions: &[],
        used_fragments: HashSet::new(),
        bytes: 0,
        limit: Size((limits.body.0 * BYTES_PER_BODY_BYTE).max(MIN_LIMIT)),
        merged_fields: 0,
        most_arguments: 0,
    };
    for (name, operation) in document.operations.iter() {
        name.map_or(Ok(()), |name| check_name(name))?;
        expansion.operation(&operation.node)?;
    }
    // Reject unused fragments here: they have not been measured, yet validation would visit them.
    for (name, fragment) in &document.fragments {
        check_name(name)?;
        refuse_directives(&fragment.node.directives)?;
        if !expansion.used_fragments.contains(name) {
            return Err(format!("the fragment \"{name}\" is never used"));
        }
    }
    // Validation compares two fields that share a response name by their field name, by their
    // number of arguments and by each argument. Each comparison can produce an error.
    within(
        expansion.merged_fields * (2 + expansion.most_arguments),
        limits.selections * COMPARISONS_PER_SELECTION,
        "comparisons of fields to make; nest its fragments less deeply",
    )?;
    Ok(expansion.bytes)
}

struct Expansion<'a> {
    document: &'a ExecutableDocument,
    variables: &'a Variables,
    /// The variables of the operation that is being measured.
    definitions: &'a [Positioned<VariableDefinition>],
    used_fragments: HashSet<&'a Name>,
    bytes: usize,
    limit: Size,
    /// The number of fields, counting each once for every selection set that it is merged into.
    merged_fields: usize,
    most_arguments: usize,
}

impl<'a> Expansion<'a> {
    fn add(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes as u64 > self.limit.0 {
            return Err(format!(
                "the query has more than {} of arguments, with its variables and fragments \
                 written out",
                self.limit
            ));
        }
        Ok(())
    }

    fn operation(&mut self, operation: &'a OperationDefinition) -> Result<(), String> {
        refuse_directives(&operation.directives)?;
        self.definitions = &operation.variable_definitions;
        for Positioned { node: definition, .. } in self.definitions {
            check_name(&definition.name.node)?;
            check_name(&definition.var_type.node.to_string())?;
            refuse_directives(&definition.directives)?;
            self.add(NAMED_BYTES)?;
        }
        self.set(&operation.selection_set.node, 1)
    }

    /// Measures a selection set. `sets` is the number of selection sets that its fields are merged
    /// into: this one, and each one that includes it as a fragment.
    fn set(&mut self, set: &'a SelectionSet, sets: usize) -> Result<(), String> {
        for selection in &set.items {
            for Positioned { node: directive, .. } in selection.node.directives() {
                check_known(directive)?;
                self.add(NAMED_BYTES)?;
                self.arguments(&directive.arguments)?;
            }
            match &selection.node {
                Selection::Field(Positioned { node: field, .. }) => {
                    check_name(&field.name.node)?;
                    self.arguments(&field.arguments)?;
                    self.merged_fields += sets;
                    self.most_arguments = self.most_arguments.max(field.arguments.len());
                    self.set(&field.selection_set.node, 1)?;
                }
                Selection::InlineFragment(inline) => {
                    self.set(&inline.node.selection_set.node, sets + 1)?;
                }
                Selection::FragmentSpread(spread) => {
                    let name = &spread.node.fragment_name.node;
                    if let Some(fragment) = self.document.fragments.get(name) {
                        self.used_fragments.insert(name);
                        self.set(&fragment.node.selection_set.node, sets + 1)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn arguments(&mut self, arguments: &Arguments) -> Result<(), String> {
        within(arguments.len(), MAX_ARGUMENTS, "arguments in one place")?;
        arguments.iter().try_for_each(|(name, value)| {
            check_name(&name.node)?;
            self.add(NAMED_BYTES)?;
            self.value(&value.node)
        })
    }

    fn value(&mut self, value: &Value) -> Result<(), String> {
        self.add(VALUE_BYTES)?;
        match value {
            Value::Variable(name) => self.variable(name),
            Value::List(items) => items.iter().try_for_each(|item| self.value(item)),
            Value::Object(fields) => fields.iter().try_for_each(|(name, field)| {
                self.add(VALUE_BYTES + name.len())?;
                self.value(field)
            }),
            Value::String(text) => self.add(text.len()),
            Value::Enum(name) => self.add(name.len()),
            Value::Binary(bytes) => self.add(bytes.len()),
            Value::Null | Value::Number(_) | Value::Boolean(_) => Ok(()),
        }
    }

    fn variable(&mut self, name: &Name) -> Result<(), String> {
        check_name(name)?;
        // async-graphql searches the list of definitions for each use, so count its length too.
        self.add(NAMED_BYTES + self.definitions.len())?;
        let definitions = self.definitions;
        let default =
            || definitions.iter().find(|it| it.node.name.node == *name)?.node.default_value();
        self.variables.get(name).or_else(default).map_or(Ok(()), |value| self.constant(value))
    }

    fn constant(&mut self, value: &ConstValue) -> Result<(), String> {
        self.add(VALUE_BYTES)?;
        match value {
            ConstValue::List(items) => items.iter().try_for_each(|item| self.constant(item)),
            ConstValue::Object(fields) => fields.iter().try_for_each(|(name, field)| {
                self.add(VALUE_BYTES + name.len())?;
                self.constant(field)
            }),
            ConstValue::String(text) => self.add(text.len()),
            ConstValue::Enum(name) => self.add(name.len()),
            ConstValue::Binary(bytes) => self.add(bytes.len()),
            ConstValue::Null | ConstValue::Number(_) | ConstValue::Boolean(_) => Ok(()),
        }
    }
}

fn check_name(name: &str) -> Result<(), String> {
    within(name.len(), MAX_NAME_LEN, "characters in a name")
}

/// Rejects unknown directives. async-graphql's validation misses those on `__typename` and on a
/// variable's definition.
fn check_known(directive: &Directive) -> Result<(), String> {
    match directive.name.node.as_str() {
        "skip" | "include" => Ok(()),
        name => Err(format!("unknown directive \"@{name}\": there are only @skip and @include")),
    }
}

/// Rejects any directive, for the parts of a document where neither @skip nor @include is allowed.
fn refuse_directives(directives: &[Positioned<Directive>]) -> Result<(), String> {
    let Some(Positioned { node: directive, .. }) = directives.first() else { return Ok(()) };
    check_known(directive)?;
    Err(format!("@{} belongs on a field, a spread or an inline fragment", directive.name.node))
}
