//! Prompt schemas whose limits stand only in descriptions, for servers that build their own grammar from them.
//!
//! Such a grammar would change a value until it fits. vLLM and SGLang compile a strict tool with xgrammar, which also
//! forbids every key and item that a schema does not mention.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::accessors::{children_mut, describe, has_any, has_type, replace};
use super::sentences::move_to_description;
use crate::compile::target::{CONVERTED, takes_key};
use crate::schema::UnknownKeys;
use crate::schema::normal::Keys;
use crate::schema::subschemas::{Keywords, listed_values, property_names};

/// `default` is no limit, but Gemma 4's template hides it as it hides the others.
const LIMITS: [&str; 14] = [
    "default",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// `copy`, which came from [`prompt_schema`](super::prompt_schema), with its limits in words only.
pub(in crate::compile) fn with_limits_in_words(mut copy: Value) -> Value {
    copy.as_object_mut().into_iter().for_each(restate_limits);
    copy
}

fn restate_limits(node: &mut Keywords) {
    restate_value_limits(node);
    open(node);
    for keyword in CONVERTED {
        children_mut(node, keyword).for_each(restate_limits);
    }
}

/// Restates the limits on this node's own value, and leaves its keys and its children alone.
fn restate_value_limits(node: &mut Keywords) {
    restate_members(node);
    if has_type(node, "integer") && !has_type(node, "number") {
        let kinds = node.get_mut("type").map(|kind| match kind {
            Value::Array(kinds) => kinds.as_mut_slice(),
            only => std::slice::from_mut(only),
        });
        kinds.into_iter().flatten().filter(|kind| **kind == "integer").for_each(|kind| *kind = "number".into());
        describe(node, "An integer.");
    }
    // A pattern takes no more room in a description, so its length is no reason to leave it out.
    if let Some(Value::String(pattern)) = node.shift_remove("pattern") {
        describe(node, &format!("Must match /{pattern}/."));
    }
    for keyword in LIMITS {
        move_to_description(node, keyword);
    }
}

fn restate_members(node: &mut Keywords) {
    let Some(members) = listed_values(node).map(<[Value]>::to_vec) else { return };
    let keyword = if node.contains_key("const") { "const" } else { "enum" };
    if !has_any(node, &["type", "anyOf", "oneOf"]) {
        let kinds: IndexSet<&str> = members.iter().map(type_name).collect();
        let kind = if kinds.len() == 1 { kinds[0].into() } else { kinds.into_iter().collect() };
        replace(node, keyword, "type", kind);
    }
    node.retain(|keyword, _| !matches!(keyword.as_str(), "const" | "enum"));
    match &members[..] {
        [only] => describe(node, &format!("Must be {only}.")),
        several => describe(node, &format!("One of {}.", Value::from(several))),
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Lets a closed object take other keys: a grammar that forbids an invented `dry_run` turns a preview into a real run.
fn open(node: &mut Keywords) {
    let is_closed = node.get("additionalProperties").map_or(node.contains_key("properties"), |others| *others == false);
    if is_closed && property_names(node).all(|name| takes_key(name, true)) {
        node.insert("additionalProperties".to_owned(), Value::Bool(true));
        describe(node, "Use only the listed keys.");
    }
}

/// `copy`, which came from [`prompt_schema`](super::prompt_schema), as a constraint that limits no value.
pub(in crate::compile) fn for_strict_tool(mut copy: Value, keys: Keys, unknown_keys: UnknownKeys) -> Value {
    copy.as_object_mut().into_iter().for_each(|root| relax(root, keys, unknown_keys));
    copy
}

fn relax(node: &mut Keywords, keys: Keys, unknown_keys: UnknownKeys) {
    restate_value_limits(node);
    let mut is_open = keys != Keys::Exact;
    for keyword in ["contains", "minContains", "maxContains", "propertyNames", "patternProperties"] {
        if node.contains_key(keyword) {
            move_to_description(node, keyword);
            if keyword == "patternProperties" {
                node.shift_remove("additionalProperties");
                is_open = true;
            }
        }
    }
    let has_keys = node.contains_key("properties");
    if has_keys || has_type(node, "object") {
        let given = node.get("additionalProperties");
        let is_closed = given.map_or(has_keys && unknown_keys == UnknownKeys::Reject, |others| *others == false);
        if !given.is_some_and(Value::is_object) {
            node.insert("additionalProperties".to_owned(), Value::Bool(is_open || !is_closed));
        }
        if is_closed && keys != Keys::Exact {
            describe(node, "Use only the listed keys.");
        }
    }
    if node.contains_key("prefixItems") && !node.get("items").is_some_and(Value::is_object) {
        node.insert("items".to_owned(), json!({}));
    }
    for keyword in CONVERTED.into_iter().chain(["allOf"]) {
        children_mut(node, keyword).for_each(|child| relax(child, keys, unknown_keys));
    }
}
