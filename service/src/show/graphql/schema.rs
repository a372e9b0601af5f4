//! Builds the GraphQL schema.

use async_graphql::{EmptyMutation, EmptySubscription, Schema, ValidationMode};

use super::query::Query;

pub(super) type ReadOnlySchema = Schema<Query, EmptyMutation, EmptySubscription>;

pub(super) fn schema(validation: ValidationMode) -> ReadOnlySchema {
    // Only a backstop: `query_cost` enforces the configured depth before the schema sees a query.
    let builder = Schema::build(Query, EmptyMutation, EmptySubscription).limit_recursive_depth(64);
    builder.validation_mode(validation).finish()
}

/// The schema in GraphQL's schema definition language. `schema.graphql` is a checked-in copy.
pub fn sdl() -> String {
    schema(ValidationMode::Strict).sdl()
}
