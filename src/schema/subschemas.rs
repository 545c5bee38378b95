//! Reads a schema object: which keywords hold subschemas, and the walk to them.

use std::slice;

use serde_json::{Map, Value};

use crate::json::Pointer;

/// The keywords whose subschemas describe the same value as their parent, always or under some condition.
pub(crate) const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas"];

/// One schema object.
pub(crate) type Keywords = Map<String, Value>;

/// What the value of a keyword is.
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

/// The subschemas in the `value` of `keyword`.
pub(crate) fn children<'a>(keyword: &str, value: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
    let (named, listed) = match (holds(keyword), value) {
        (Holds::NamedSchemas, Value::Object(named)) => (Some(named), None),
        (Holds::Schemas, Value::Array(list)) => (None, Some(list.as_slice())),
        (Holds::Schemas, only) => (None, Some(slice::from_ref(only))),
        _ => (None, None),
    };
    named.into_iter().flat_map(Map::values).chain(listed.into_iter().flatten())
}

pub(crate) fn children_mut<'a>(keyword: &str, value: &'a mut Value) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let (named, listed) = match (holds(keyword), value) {
        (Holds::NamedSchemas, Value::Object(named)) => (Some(named), None),
        (Holds::Schemas, Value::Array(list)) => (None, Some(list.as_mut_slice())),
        (Holds::Schemas, only) => (None, Some(slice::from_mut(only))),
        _ => (None, None),
    };
    named.into_iter().flat_map(Map::values_mut).chain(listed.into_iter().flatten())
}

/// The subschemas under one keyword of the schema at `at`, each with its own pointer.
pub(crate) fn under<'a>(node: &'a Keywords, keyword: &str, at: &Pointer) -> Vec<(Pointer, &'a Value)> {
    let Some(value) = node.get(keyword) else { return Vec::new() };
    let at = at.with_trailing_token(keyword);
    match (holds(keyword), value) {
        (Holds::NamedSchemas, Value::Object(named)) => {
            named.iter().map(|(name, it)| (at.with_trailing_token(name), it)).collect()
        }
        (Holds::Schemas, Value::Array(list)) => {
            list.iter().enumerate().map(|(i, it)| (at.with_trailing_token(i), it)).collect()
        }
        (Holds::Schemas, only) => vec![(at, only)],
        _ => Vec::new(),
    }
}

/// The `value` of `keyword` with each subschema replaced by what `copy` gives, or left out for `None`. `copy` is
/// told the subschema's name, if it has one. `None` if `value` holds no subschema, or is a boolean one.
pub(crate) fn copy_children<'a, E>(
    keyword: &str,
    value: &'a Value,
    mut copy: impl FnMut(Option<&'a str>, &'a Value) -> Result<Option<Value>, E>,
) -> Option<Result<Value, E>> {
    let mut copy = |name, schema| copy(name, schema).transpose();
    match (holds(keyword), value) {
        (Holds::NamedSchemas, Value::Object(named)) => {
            Some(named.iter().filter_map(|(name, it)| Some(copy(Some(name), it)?.map(|it| (name, it)))).collect())
        }
        (Holds::Schemas, Value::Array(list)) => Some(list.iter().filter_map(|it| copy(None, it)).collect()),
        (Holds::Schemas, Value::Object(_)) => copy(None, value),
        _ => None,
    }
}

/// The values that `const` or `enum` allows.
pub(crate) fn listed_values(node: &Keywords) -> Option<&[Value]> {
    node.get("const").map(slice::from_ref).or_else(|| node.get("enum")?.as_array().map(Vec::as_slice))
}

/// The list under `keyword`, or an empty one.
pub(crate) fn list<'a>(node: &'a Keywords, keyword: &str) -> &'a [Value] {
    node.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The keys that `properties` lists.
pub(crate) fn property_names(node: &Keywords) -> impl Iterator<Item = &str> {
    node.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).map(String::as_str)
}

/// The keys that `required` names.
pub(crate) fn required(node: &Keywords) -> impl Iterator<Item = &str> {
    list(node, "required").iter().filter_map(Value::as_str)
}

/// The items of a list, or any other value as a list of one.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(slice::from_ref(value), Vec::as_slice)
}
