//! Which keywords hold subschemas, for code that walks a schema as JSON.

use serde_json::{Map, Value};

use crate::json::Pointer;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Holds {
    /// One schema, or a list of them.
    Schemas,
    /// An object whose values are schemas.
    NamedSchemas,
    Data,
}

/// Definitions count as data: they matter only where a reference leads to them.
pub(crate) fn holds(keyword: &str) -> Holds {
    match keyword {
        "properties" | "patternProperties" | "dependentSchemas" => Holds::NamedSchemas,
        "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "items"
        | "prefixItems"
        | "contains"
        | "unevaluatedItems"
        | "allOf"
        | "anyOf"
        | "oneOf"
        | "not"
        | "if"
        | "then"
        | "else" => Holds::Schemas,
        _ => Holds::Data,
    }
}

/// The subschemas under one keyword of the schema at `at`, each with its own pointer.
pub(super) fn under<'a>(node: &'a Map<String, Value>, keyword: &str, at: &Pointer) -> Vec<(Pointer, &'a Value)> {
    let Some(value) = node.get(keyword) else { return Vec::new() };
    let at = at.key(keyword);
    match (holds(keyword), value) {
        (Holds::NamedSchemas, Value::Object(named)) => named.iter().map(|(name, it)| (at.key(name), it)).collect(),
        (Holds::Schemas, Value::Array(list)) => list.iter().enumerate().map(|(i, it)| (at.index(i), it)).collect(),
        (Holds::Schemas, only) => vec![(at, only)],
        _ => Vec::new(),
    }
}
