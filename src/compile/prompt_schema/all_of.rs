//! Merges two schemas that both apply into one, which takes every value that fits both.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::accessors::{has_any, is_annotation};
use crate::schema::subschemas::{Holds, IN_PLACE, Keywords, children, holds, one_or_many};

/// Keywords that change one another's meaning, so that a schema's set of them moves whole or not at all.
const GROUPS: [&[&str]; 4] = [
    &["if", "then", "else"],
    &["contains", "minContains", "maxContains"],
    &["prefixItems", "items"],
    &["anyOf", "oneOf"],
];

/// Caps the members of one `allOf` that are merged, since each merge goes over all the earlier ones.
const MAX_MEMBERS: usize = 64;

/// Folds the members of `allOf` into `node`. Keywords that have no joint form stay behind in it.
pub(super) fn flatten(node: &mut Keywords) {
    let Some(Value::Array(mut members)) = node.shift_remove("allOf") else { return };
    if members.len() > MAX_MEMBERS {
        node.insert("allOf".to_owned(), members.split_off(MAX_MEMBERS).into());
    }
    for member in members {
        if let Value::Object(mut member) = member {
            flatten(&mut member);
            merge(node, member);
        }
    }
}

/// Adds `other` to `node`, whose annotations win.
pub(super) fn merge(node: &mut Keywords, mut other: Keywords) {
    let mut rest = Keywords::new();
    for group in GROUPS {
        let only_items = group.contains(&"items") && ![&*node, &other].iter().any(|n| n.contains_key("prefixItems"));
        if has_any(node, group) && !only_items {
            rest.extend(group.iter().filter_map(|keyword| other.shift_remove_entry(*keyword)));
        }
    }
    for (keyword, theirs) in other {
        match node.get_mut(&keyword) {
            None => drop(node.insert(keyword, theirs)),
            Some(ours) => rest.extend(join(&keyword, ours, theirs).map(|theirs| (keyword, theirs))),
        }
    }
    if !rest.is_empty()
        && let Value::Array(members) = node.entry("allOf").or_insert_with(|| json!([]))
    {
        members.push(Value::Object(rest));
    }
}

/// Narrows `ours` by `theirs`, or gives `theirs` back.
fn join(keyword: &str, ours: &mut Value, theirs: Value) -> Option<Value> {
    if *ours == theirs || is_annotation(keyword) {
        return None;
    }
    match (keyword, ours, theirs) {
        (_, Value::Object(ours), Value::Object(theirs)) if holds(keyword) == Holds::NamedSchemas => {
            for (name, schema) in theirs {
                join_schemas(ours.entry(name).or_insert(Value::Bool(true)), schema);
            }
        }
        ("items" | "additionalProperties" | "propertyNames", ours, theirs) => join_schemas(ours, theirs),
        // Each schema evaluates keys and items for the other, so the merged one allows any.
        ("unevaluatedProperties" | "unevaluatedItems", ours, _) => *ours = Value::Bool(true),
        ("allOf", Value::Array(ours), Value::Array(theirs)) => ours.extend(theirs),
        ("required", Value::Array(ours), Value::Array(theirs)) => {
            let known: HashSet<Value> = ours.iter().cloned().collect();
            ours.extend(theirs.into_iter().filter(|name| !known.contains(name)));
        }
        // Numbers are left out because 1 and 1.0 are one value to a validator and two here.
        ("enum", Value::Array(ours), Value::Array(theirs)) if ours.iter().all(Value::is_string) => {
            let theirs: HashSet<Value> = theirs.into_iter().collect();
            ours.retain(|member| theirs.contains(member));
        }
        ("type", ours, theirs) => join_types(ours, &theirs),
        (_, ours @ Value::Number(_), theirs @ Value::Number(_)) if keyword != "const" && keyword != "multipleOf" => {
            let is_floor = keyword.starts_with("min") || keyword == "exclusiveMinimum";
            if (theirs.as_f64() > ours.as_f64()) == is_floor {
                *ours = theirs;
            }
        }
        (_, _, theirs) => return Some(theirs),
    }
    None
}

fn join_schemas(ours: &mut Value, theirs: Value) {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => merge(ours, theirs),
        (Value::Bool(false), _) | (_, Value::Bool(true)) => {}
        (ours, theirs) => *ours = theirs,
    }
}

fn join_types(ours: &mut Value, theirs: &Value) {
    let (left, right) = (one_or_many(ours), one_or_many(theirs));
    let admits =
        |side: &[Value], name: &Value| side.iter().any(|kind| kind == name || (kind == "number" && name == "integer"));
    let mut both = Vec::new();
    for name in left.iter().chain(right) {
        if admits(left, name) && admits(right, name) && !both.contains(name) {
            both.push(name.clone());
        }
    }
    match both.len() {
        0 => {}
        1 => *ours = both.remove(0),
        _ => *ours = Value::Array(both),
    }
}

/// The schemas that apply to the same value as `node`, always or under some condition.
pub(super) fn companions(node: &Keywords) -> impl Iterator<Item = &Keywords> {
    let in_place = IN_PLACE.into_iter().filter_map(|keyword| Some(children(keyword, node.get(keyword)?)));
    in_place.flatten().filter_map(Value::as_object)
}
