//! A `oneOf` whose branches a constant tells apart. It needs no comparison of each branch with every other.

use std::collections::HashSet;

use serde_json::Value;

use crate::schema::{ResolvedSchema, Types};

/// Whether no value of these `types` fits two of `branches`.
pub(super) fn tell_apart(branches: &[Value], types: Types, document: &ResolvedSchema) -> bool {
    let branches: Vec<&Value> = branches.iter().map(|it| document.referred(it.get("$ref")).unwrap_or(it)).collect();
    let required = |branch: &Value| branch["required"].as_array().cloned().unwrap_or_default();
    let is_tag = |key: &Value| {
        let takes_only_objects = |branch: &Value| types == Types::OBJECT || branch["type"] == "object";
        branches.iter().all(|branch| takes_only_objects(branch) && required(branch).contains(key))
            && are_distinct(branches.iter().map(|branch| &branch["properties"][key.as_str().unwrap_or_default()]))
    };
    are_distinct(branches.iter().copied()) || branches.first().is_some_and(|first| required(first).iter().any(is_tag))
}

/// Whether each schema lists its values, and no value is listed twice. `1` and `1.0` are one value, so floats never count.
fn are_distinct<'a>(mut schemas: impl Iterator<Item = &'a Value>) -> bool {
    let mut seen = HashSet::new();
    schemas.all(|schema| {
        let listed = schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema["enum"].as_array()?));
        listed.is_some_and(|values| values.iter().all(|it| (it.is_string() || it.is_i64()) && seen.insert(it)))
    })
}
