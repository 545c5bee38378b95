//! Objects whose keys are spread over several schemas, written with one `properties` that lists them all.
//!
//! llama.cpp discards `properties` beside a union, and its XML-style templates and Ollama see only the root's own.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::accessors::{add_property, children_mut, has_any, short_json};
use super::all_of::{companions, flatten};
use super::sentences;
use crate::schema::subschemas::{Keywords, list, listed_values, one_or_many, property_names, required};

pub(super) const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
const FAN_OUT: usize = 16;

/// Whether a union on `node` adds to an object that `node` itself describes.
pub(super) fn refines_object(node: &Keywords) -> bool {
    let names_keys = |branch: &Value| branch.as_object().is_some_and(|it| has_any(it, &["properties", "required"]));
    has_any(node, &["properties", "required", "patternProperties"])
        || (node.contains_key("anyOf") && list(node, "oneOf").iter().any(names_keys))
}

/// Moves the keys of each union's branches into `node`. Returns what the unions said, in words.
pub(super) fn fold(node: &mut Keywords) -> Vec<String> {
    let mut notes = Vec::new();
    for keyword in UNIONS {
        let Some(Value::Array(listed)) = node.shift_remove(keyword) else { continue };
        let mut branches = Vec::new();
        for mut branch in listed.into_iter().filter_map(into_node) {
            flatten(&mut branch);
            branches.push(branch);
        }
        notes.push(sentences::choice(keyword, &branches, node));
        for branch in &mut branches {
            fold(branch);
        }
        hoist(node, &branches);
    }
    notes
}

fn into_node(schema: Value) -> Option<Keywords> {
    if let Value::Object(node) = schema { Some(node) } else { None }
}

fn hoist(node: &mut Keywords, branches: &[Keywords]) {
    let mut variants = IndexMap::<&str, Vec<&Value>>::new();
    for (name, schema) in branches.iter().filter_map(|branch| branch.get("properties")?.as_object()).flatten() {
        variants.entry(name).or_default().push(schema);
    }
    for (name, schemas) in variants {
        match node.get_mut("properties").and_then(|properties| properties.get_mut(name)?.as_object_mut()) {
            Some(own) => {
                schemas.iter().filter_map(|it| it.as_object()).for_each(|other| admit_keys(own, other, FAN_OUT));
            }
            None => add_property(node, name, || either(schemas)),
        }
    }
    for branch in branches {
        admit_keys(node, branch, 0);
    }

    let each: Vec<HashSet<&str>> = branches.iter().map(|branch| required(branch).collect()).collect();
    let always = branches.iter().take(1).flat_map(required).filter(|name| each.iter().all(|set| set.contains(name)));
    let names: IndexSet<&str> = required(node).chain(always).collect();
    if !names.is_empty() {
        node.insert("required".to_owned(), names.into_iter().collect());
    }

    let types: Option<Vec<&Value>> = branches.iter().map(|branch| branch.get("type")).collect();
    let types: IndexSet<&Value> = types.into_iter().flatten().flat_map(one_or_many).collect();
    if !node.contains_key("type") && !types.is_empty() {
        let kind = if types.len() == 1 { types[0].clone() } else { types.into_iter().cloned().collect() };
        node.shift_insert(0, "type".to_owned(), kind);
    }
}

/// One schema for a value that fits any of `schemas`.
pub(super) fn either<'a>(schemas: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut seen = HashSet::new();
    let mut distinct: Vec<&Value> =
        schemas.into_iter().filter(|it| **it != false && seen.insert(it.to_string())).collect();
    if distinct.iter().any(|schema| **schema == true || **schema == json!({})) {
        distinct.clear();
    }
    let members: Option<Vec<&[Value]>> =
        distinct.iter().map(|schema| schema.as_object().and_then(listed_values)).collect();
    match (distinct.as_slice(), members) {
        ([], _) => json!({}),
        ([only], _) => (*only).clone(),
        (_, Some(members)) => {
            let members: IndexSet<&Value> = members.into_iter().flatten().collect();
            let mut node = Keywords::new();
            if members.iter().all(|member| member.is_string()) {
                node.insert("type".to_owned(), "string".into());
            }
            node.insert("enum".to_owned(), members.into_iter().cloned().collect());
            Value::Object(node)
        }
        (_, None) => json!({"anyOf": distinct}),
    }
}

/// Lists in `node` the keys that only its conditions and leftover members name.
pub(super) fn admit_companions(node: &mut Keywords) {
    let keywords = ["allOf", "if", "then", "else", "dependentSchemas", "dependentRequired", "required"];
    let others: Keywords =
        keywords.iter().filter_map(|key| Some(((*key).to_owned(), node.get(*key)?.clone()))).collect();
    admit_keys(node, &others, FAN_OUT);
}

/// Makes `node` take every key that `other` names, at any depth. `other` may not apply, so any value will do.
/// `fan_out` caps the union branches that get a copy of each key, which keeps the work linear.
fn admit_keys(node: &mut Keywords, other: &Keywords, fan_out: usize) {
    for keyword in UNIONS {
        for branch in children_mut(node, keyword).take(fan_out) {
            admit_keys(branch, other, 0);
        }
    }
    if let (Some(Value::Object(ours)), Some(Value::Object(theirs))) = (node.get_mut("items"), other.get("items")) {
        admit_keys(ours, theirs, fan_out);
    }
    if node.contains_key("properties") {
        admit_own_keys(node, other, fan_out);
    }
    for companion in companions(other) {
        admit_keys(node, companion, fan_out);
    }
}

fn admit_own_keys(node: &mut Keywords, other: &Keywords, fan_out: usize) {
    let properties = other.get("properties").and_then(Value::as_object);
    for (name, theirs) in properties.into_iter().flatten() {
        if let (Some(Value::Object(ours)), Value::Object(theirs)) = (node["properties"].get_mut(name), theirs) {
            admit_keys(ours, theirs, fan_out);
        }
    }
    let has_patterns = node.contains_key("patternProperties");
    let unlisted = match node.get("additionalProperties") {
        Some(Value::Bool(false)) if !has_patterns => return,
        Some(schema @ Value::Object(_)) if !has_patterns && short_json(schema).is_some() => schema.clone(),
        _ => json!({}),
    };
    let dependent = other.get("dependentRequired").and_then(Value::as_object).into_iter().flatten();
    let dependent = dependent.flat_map(|(name, needs)| {
        std::iter::once(name.as_str()).chain(needs.as_array().into_iter().flatten().filter_map(Value::as_str))
    });
    for name in property_names(other).chain(required(other)).chain(dependent) {
        add_property(node, name, || unlisted.clone());
    }
    if other.contains_key("patternProperties") || other.get("additionalProperties").is_some_and(|it| *it != false) {
        node.entry("additionalProperties").or_insert(Value::Bool(true));
    }
}
