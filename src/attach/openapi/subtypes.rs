//! A schema with a `discriminator` stands for any schema that includes it by `allOf`. JSON Schema needs a union for that.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::document::{items, members};
use super::files;
use crate::json::Pointer;

const KEY: &str = "x-tooljig-subtypes";
const MAX_SUBTYPES: usize = 256;

/// Makes each reference to such a parent lead to the union of it and its subtypes. `root` is an object.
pub(super) fn spell_out(root: &mut Value) {
    let schemas = named_schemas(root);
    let mut children: HashMap<&str, Vec<&str>> = HashMap::new();
    for (reference, schema) in &schemas {
        for parent in items(&schema["allOf"]).iter().filter_map(|part| part["$ref"].as_str()) {
            children.entry(parent).or_default().push(reference);
        }
    }
    let (mut unions, mut targets) = (Map::new(), HashMap::new());
    for (parent, schema) in &schemas {
        let is_listed = ["oneOf", "anyOf"].iter().any(|keyword| schema.get(keyword).is_some());
        if schema.get("discriminator").is_some() && !is_listed && children.contains_key(parent.as_str()) {
            let (number, name) = (unions.len().to_string(), format!("any_{}", last_segment(parent)));
            targets.insert(parent.clone(), format!("#{}", Pointer::from_tokens([KEY, &number, &name])));
            unions.insert(number, json!({name: union(parent, &schema["discriminator"], &children)}));
        }
    }
    if !unions.is_empty() {
        repoint(root, &targets);
        root[KEY] = unions.into();
    }
}

/// Each with the reference that leads to it.
fn named_schemas(root: &Value) -> Vec<(String, &Value)> {
    let others = members(&root[files::KEY]).map(|(name, file)| (Pointer::from_tokens([files::KEY, name]), file));
    let lists = [(Pointer::root(), root)].into_iter().chain(others).flat_map(|(at, file)| {
        [
            (at.concat(&Pointer::from_tokens(["components", "schemas"])), &file["components"]["schemas"]),
            (at.with_trailing_token("definitions"), &file["definitions"]),
        ]
    });
    lists
        .flat_map(|(at, list)| members(list).map(move |(name, it)| (format!("#{}", at.with_trailing_token(name)), it)))
        .collect()
}

fn last_segment(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap_or_default()
}

fn union(parent: &str, discriminator: &Value, children: &HashMap<&str, Vec<&str>>) -> Value {
    let (mut layers, mut next) = (IndexSet::from([parent]), 0);
    while let Some(member) = layers.get_index(next) {
        layers.extend(children.get(member).into_iter().flatten().take(MAX_SUBTYPES.saturating_sub(layers.len())));
        next += 1;
    }
    let branch = |reference: &&str| {
        let is_its = |target: &Value| target.as_str().map(last_segment) == Some(last_segment(reference));
        let tags: Vec<&str> = members(&discriminator["mapping"]).filter(|(_, it)| is_its(it)).map(|it| it.0).collect();
        // Without a mapping, many services use other tags than the schemas' names.
        let key = discriminator["propertyName"].as_str().filter(|_| !tags.is_empty());
        let tagged = key.map(|key| json!({"properties": {key: {"enum": tags}}}));
        // Left open, the parent's branch would take any value for a subtype's key.
        let parts: Value = [json!({"$ref": reference})].into_iter().chain(tagged).collect();
        json!({"allOf": parts, "unevaluatedProperties": false})
    };
    json!({"type": "object", "anyOf": layers.iter().map(branch).collect::<Value>()})
}

fn repoint(value: &mut Value, targets: &HashMap<String, String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| repoint(item, targets)),
        Value::Object(fields) => {
            for (key, member) in fields {
                match (key.as_str(), member) {
                    ("$ref", Value::String(reference)) => {
                        *reference = targets.get(reference).unwrap_or(reference).clone();
                    }
                    // A subtype includes the parent alone.
                    ("allOf", Value::Array(parts)) => {
                        parts.iter_mut().filter(|part| part.get("$ref").is_none()).for_each(|it| repoint(it, targets));
                    }
                    (_, member) => repoint(member, targets),
                }
            }
        }
        _ => {}
    }
}
