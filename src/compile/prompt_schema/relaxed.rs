//! The copy for a server that builds a grammar of its own from it. That grammar would bend a value to fit, so each
//! limit is taken out of the keywords and restated in a description.

use indexmap::IndexSet;
use serde_json::Value;

use super::accessors::{Keywords, children_mut, describe, has_any, has_type, property_names, replace};
use super::sentences::move_to_description;
use super::unions::members;
use crate::compile::target::converter::{CONVERTED, takes_key};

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

pub(super) fn restate_limits(node: &mut Keywords) {
    restate_value_limits(node);
    open(node);
    for keyword in CONVERTED {
        children_mut(node, keyword).for_each(restate_limits);
    }
}

/// Restates the limits on this node's own value, and leaves its keys and its children alone.
pub(super) fn restate_value_limits(node: &mut Keywords) {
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
    let Some(members) = members(node).map(<[Value]>::to_vec) else { return };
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
