//! Checks the types of variables and arguments before a query runs.
//!
//! async-graphql's validation is not enough: it is skipped for a cached query, and it accepts some
//! values that later fail to parse. A field below the root would then fail once for every device,
//! and each of those errors would quote the value.

use std::{collections::HashMap, sync::LazyLock};

use async_graphql::{
    ID, InputType, Name, Pos, Request,
    parser::{
        parse_schema,
        types::{
            BaseType, ExecutableDocument, Field, OperationDefinition, Selection, SelectionSet,
            Type, TypeKind, TypeSystemDefinition,
        },
    },
};
use async_graphql_value::{ConstValue, Value};

use super::{
    measure::{Extreme, Measure},
    schema::sdl,
    types::{Condition, DateTime, Status, Tag},
};

/// The introspection fields that take arguments. The printed schema does not include them.
const INTROSPECTION: &str = "type Introspection {
    fields(includeDeprecated: Boolean!): Int
    inputFields(includeDeprecated: Boolean!): Int
    enumValues(includeDeprecated: Boolean!): Int
    args(includeDeprecated: Boolean!): Int
}";

/// The arguments of each field below the root, by field name. The parent type is not needed,
/// because fields with the same name give an argument the same type. A test checks that.
static ARGUMENTS: LazyLock<HashMap<Name, Vec<(Name, Type)>>> = LazyLock::new(|| {
    let schema = parse_schema(sdl() + INTROSPECTION).expect("the schema parses");
    let mut arguments = HashMap::<_, Vec<_>>::new();
    for definition in schema.definitions {
        if let TypeSystemDefinition::Type(definition) = definition
            && definition.node.name.node != "Query"
            && let TypeKind::Object(object) = definition.node.kind
        {
            for field in object.fields.into_iter().filter(|it| !it.node.arguments.is_empty()) {
                let typed = field.node.arguments.into_iter();
                let typed = typed.map(|it| (it.node.name.node, it.node.ty.node));
                arguments.entry(field.node.name.node).or_default().extend(typed);
            }
        }
    }
    arguments
});

type Parser = fn(ConstValue) -> Result<(), String>;

/// The parser for an input type, or `None` if the schema has no input type of this name.
fn parser(type_name: &str) -> Option<Parser> {
    fn parse<T: InputType>(value: ConstValue) -> Result<(), String> {
        T::parse(Some(value)).map(drop).map_err(|it| it.into_server_error(Pos::default()).message)
    }
    Some(match type_name {
        "Boolean" => parse::<bool>,
        "Condition" => parse::<Condition>,
        "DateTime" => parse::<DateTime>,
        "Extreme" => parse::<Extreme>,
        "Float" => parse::<f64>,
        "ID" => parse::<ID>,
        "Int" => parse::<i32>,
        "Measure" => parse::<Measure>,
        "Status" => parse::<Status>,
        "String" => parse::<String>,
        "TagInput" => parse::<Tag>,
        _ => return None,
    })
}

fn innermost(of: &Type) -> &Name {
    match &of.base {
        BaseType::Named(name) => name,
        BaseType::List(item) => innermost(item),
    }
}

/// Call this only after `expansion::measure` has passed the request, because it makes a copy of
/// each argument with its variables expanded.
pub(super) fn check(document: &ExecutableDocument, request: &Request) -> Result<(), String> {
    for (name, operation) in document.operations.iter() {
        // Reject unknown types here: async-graphql's validation panics on a variable that is a list
        // of an unknown type and has a default.
        for definition in &operation.node.variable_definitions {
            let type_name = innermost(&definition.node.var_type.node);
            parser(type_name).ok_or_else(|| format!("unknown input type \"{type_name}\""))?;
        }
        if request.operation_name.as_deref().is_none_or(|it| name.is_some_and(|name| name == it)) {
            let inputs = Inputs { document, request, operation: &operation.node };
            inputs.set(&operation.node.selection_set.node, true)?;
        }
    }
    Ok(())
}

struct Inputs<'a> {
    document: &'a ExecutableDocument,
    request: &'a Request,
    operation: &'a OperationDefinition,
}

impl Inputs<'_> {
    fn set(&self, set: &SelectionSet, is_root: bool) -> Result<(), String> {
        set.items.iter().try_for_each(|selection| match &selection.node {
            Selection::Field(field) => {
                if !is_root {
                    self.arguments(&field.node)?;
                }
                self.set(&field.node.selection_set.node, false)
            }
            Selection::InlineFragment(inline) => self.set(&inline.node.selection_set.node, is_root),
            Selection::FragmentSpread(spread) => {
                let fragment = self.document.fragments.get(&spread.node.fragment_name.node);
                fragment.map_or(Ok(()), |it| self.set(&it.node.selection_set.node, is_root))
            }
        })
    }

    /// Unknown fields and arguments are left to validation.
    fn arguments(&self, field: &Field) -> Result<(), String> {
        for (name, value) in &field.arguments {
            let mut known = ARGUMENTS.get(&field.name.node).into_iter().flatten();
            if let Some((_, expected)) = known.find(|(it, _)| *it == name.node) {
                let checked = self.resolve(&value.node).and_then(|it| check_value(it, expected));
                checked.map_err(|cause| {
                    format!("Invalid value for argument \"{name}\" of \"{}\": {cause}", field.name)
                })?;
            }
        }
        Ok(())
    }

    fn resolve(&self, value: &Value) -> Result<ConstValue, String> {
        value.clone().into_const_with(|name| {
            let mut definitions = self.operation.variable_definitions.iter();
            let definition = definitions.find(|it| it.node.name.node == name);
            let given = self.request.variables.get(&name);
            let value = definition.and_then(|it| given.or(it.node.default_value()));
            value.cloned().ok_or_else(|| format!("the variable ${name} is not defined"))
        })
    }
}

fn check_value(value: ConstValue, expected: &Type) -> Result<(), String> {
    match (value, &expected.base) {
        (ConstValue::Null, _) if expected.nullable => Ok(()),
        (ConstValue::List(items), BaseType::List(item_type)) => {
            items.into_iter().try_for_each(|item| check_value(item, item_type))
        }
        (single, BaseType::List(item_type)) => check_value(single, item_type),
        (value, BaseType::Named(name)) => parser(name).map_or(Ok(()), |parse| parse(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_argument_of_the_schema_has_one_type_and_a_parser() {
        for definition in parse_schema(sdl()).unwrap().definitions {
            let TypeSystemDefinition::Type(definition) = definition else { continue };
            let TypeKind::Object(object) = definition.node.kind else { continue };
            for argument in object.fields.iter().flat_map(|it| &it.node.arguments) {
                let name = innermost(&argument.node.ty.node);
                assert!(parser(name).is_some(), "add {name} to `parser`");
            }
        }
        for (field, arguments) in &*ARGUMENTS {
            for (name, of) in arguments {
                assert!(arguments.iter().all(|it| it.0 != *name || it.1 == *of), "{field}({name})");
            }
        }
    }
}
