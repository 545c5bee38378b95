//! Other ways to write a keyword: those of older JSON Schema versions, of OpenAPI, and of people.

use crate::schema::subschemas::{Keywords, one_or_many};
use serde_json::{Number, Value, json};

/// The specification's name for a type, or `None` for `any` and for names that say nothing certain.
pub(super) fn type_name(written: &str) -> Option<&'static str> {
    Some(match written.trim().to_ascii_lowercase().as_str() {
        "string" | "str" | "text" => "string",
        "integer" | "int" | "int32" | "int64" | "long" => "integer",
        "number" | "float" | "double" | "decimal" => "number",
        "boolean" | "bool" => "boolean",
        "object" | "dict" | "map" | "hashmap" => "object",
        "array" | "list" | "tuple" | "arraylist" => "array",
        "null" | "none" => "null",
        _ => return None,
    })
}

/// A number, or a string that spells one.
pub(super) fn number(value: &Value) -> Option<Number> {
    value.as_number().cloned().or_else(|| value.as_str()?.trim().parse().ok())
}

/// A length or a count, which `2.0` also is.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "whole, not negative, and it saturates")]
pub(super) fn count(value: &Value) -> Option<u64> {
    let number = number(value)?;
    number.as_u64().or_else(|| number.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0).map(|it| it as u64))
}

/// The strings of a list, each once. One string is a list of one.
pub(super) fn names(value: &Value) -> Option<Vec<&str>> {
    let listed = one_or_many(value);
    let names: Option<indexmap::IndexSet<_>> = listed.iter().map(Value::as_str).collect();
    names.map(Vec::from_iter)
}

/// JSON Schema draft 3's `required: true` on a property. Beside `properties` of its own it is read the same way.
pub(super) fn hoist_required(source: &Keywords, out: &mut Keywords) {
    let properties = source.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked: Vec<_> = properties.filter(|(_, property)| property["required"] == true).collect();
    if !marked.is_empty() {
        let listed = source.get("required").and_then(names).unwrap_or_default();
        let all: indexmap::IndexSet<_> =
            listed.into_iter().chain(marked.iter().map(|(name, _)| name.as_str())).collect();
        out.insert("required".to_owned(), all.into_iter().collect());
    }
}

/// JSON Schema draft 4's `exclusiveMinimum: true`, which changes the meaning of `minimum`.
pub(super) fn exclusive_bounds(source: &Keywords, out: &mut Keywords) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if source.get(exclusive) == Some(&Value::Bool(true))
            && let Some(bound) = out.shift_remove(inclusive)
        {
            out.insert(exclusive.to_owned(), bound);
        }
    }
}

/// An `enum` of strings on a list of strings. No list could satisfy it, so it is meant for the items.
pub(super) fn enum_of_items(out: &mut Keywords) {
    let has_type = |schema: &Keywords, name| schema.get("type").is_some_and(|own| own == name);
    let lists_strings = |members: &Vec<Value>| !members.is_empty() && members.iter().all(Value::is_string);
    let holds_strings = out.get("items").and_then(Value::as_object).is_some_and(|items| has_type(items, "string"));
    if has_type(out, "array")
        && holds_strings
        && out.get("enum").and_then(Value::as_array).is_some_and(lists_strings)
        && let Some(members) = out.shift_remove("enum")
        && let Some(Value::Object(items)) = out.get_mut("items")
    {
        items.entry("enum").or_insert(members);
    }
}

/// OpenAPI's `nullable: true`.
pub(super) fn allow_null(mut schema: Keywords) -> Keywords {
    if ["$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"].iter().any(|keyword| schema.contains_key(*keyword)) {
        let annotations = ["title", "description", "default"].map(|keyword| schema.shift_remove_entry(keyword));
        let union = ("anyOf".to_owned(), json!([schema, {"type": "null"}]));
        return annotations.into_iter().flatten().chain([union]).collect();
    }
    for (keyword, member) in [("type", json!("null")), ("enum", Value::Null)] {
        match schema.get_mut(keyword) {
            Some(Value::Array(members)) if !members.contains(&member) => members.push(member),
            Some(only @ Value::String(_)) if *only != member => *only = json!([only.take(), member]),
            _ => {}
        }
    }
    schema
}

/// Adds a condition that has no keyword of its own to stand under.
pub(super) fn also_require(schema: &mut Keywords, condition: Value) {
    if let Value::Array(all) = schema.entry("allOf").or_insert_with(|| json!([])) {
        all.push(condition);
    }
}
