//! Adapts a prompt schema for Ollama (0.24 to 0.33), which keeps a few keywords and silently drops the rest.
//!
//! Dropped keywords stay in the copy, where they do no harm, and are restated in a description.

use serde_json::{Value, json};

use super::accessors::{children_mut, describe, replace, short_json};
use super::all_of::flatten;
use super::unions::{self, either};
use super::{llama, sentences};
use crate::schema::UnknownKeys;
use crate::schema::subschemas::{Keywords, list, listed_values};

pub(super) fn adapt_root(root: &mut Keywords, unknown_keys: UnknownKeys) {
    flatten(root);
    let mut notes = unions::fold(root);
    unions::admit_companions(root);
    notes.extend(restated(root).filter(|note| !note.starts_with("Default")));
    // A list of types is a 400 here, and a missing one is shown to the model as "".
    match root.get_mut("type") {
        Some(kind) if kind.is_array() => *kind = "object".into(),
        Some(_) => {}
        None => drop(root.shift_insert(0, "type".to_owned(), "object".into())),
    }
    adapt_children(root, unknown_keys);
    if !notes.is_empty() {
        // The root's own description is dropped too.
        let first = children_mut(root, "properties").next();
        match first {
            Some(first) => describe(first, &format!("For the arguments as a whole: {}", notes.join(" "))),
            None => describe(root, &notes.join(" ")),
        }
    }
}

fn adapt(node: &mut Keywords, name: &str, unknown_keys: UnknownKeys) {
    flatten(node);
    // Generated titles only repeat the key.
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    if let Some(title) = node.get("title").filter(|it| it.as_str().map(letters) != Some(letters(name))).cloned() {
        node.entry("description").or_insert(title);
    }
    let mut notes = if unions::refines_object(node) { unions::fold(node) } else { Vec::new() };
    unions::admit_companions(node);
    if !node.contains_key("anyOf")
        && let Some(branches) = node.get("oneOf").cloned()
    {
        replace(node, "oneOf", "anyOf", branches);
    }
    if let Some(only) = node.get("const").cloned() {
        replace(node, "const", "enum", json!([only]));
    }
    notes.extend(restated(node));
    if node.contains_key("prefixItems") {
        // Without the tuple, `items` would seem to describe every item.
        let any_item = either(list(node, "prefixItems").iter().chain(node.get("items")));
        node.insert("items".to_owned(), any_item);
    }
    for note in notes {
        describe(node, &note);
    }
    adapt_children(node, unknown_keys);
}

fn adapt_children(node: &mut Keywords, unknown_keys: UnknownKeys) {
    node.retain(|keyword, value| !binds_wrongly(keyword, value));
    for (name, child) in node.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Value::Object(child) = child {
            adapt(child, name, unknown_keys);
        }
    }
    for branch in children_mut(node, "anyOf") {
        adapt(branch, "", unknown_keys);
    }
    // `items` is kept whole, and from 0.30 on it reaches llama.cpp's converter.
    for items in children_mut(node, "items").filter(|items| !items.is_empty()) {
        llama::adapt(items, unknown_keys);
    }
}

/// Go matches field names in any case, so a stray `"Required": true` is a 400.
fn binds_wrongly(keyword: &str, value: &Value) -> bool {
    let matches = |field: &str| keyword != field && keyword.eq_ignore_ascii_case(field);
    ["anyOf", "enum", "properties", "required"].into_iter().any(matches)
        || (!value.is_string() && ["description", "type"].into_iter().any(matches))
}

/// Sentences for the keywords of `node` that never reach the prompt.
fn restated(node: &Keywords) -> impl Iterator<Item = String> {
    let description = node.get("description").and_then(Value::as_str).unwrap_or_default().to_lowercase();
    node.iter()
        .filter(move |(keyword, _)| match keyword.as_str() {
            "enum" => false,
            "default" => !description.contains("default"),
            _ => true,
        })
        .filter_map(|(keyword, value)| sentences::sentence(keyword, value))
}

/// Restates the enums and unions below `node` for the renderers of Gemma 4 and gpt-oss (0.33). Both show a union only
/// as its types. Gemma 4's `shows_string_enums`, and no other enums.
pub(crate) fn restate_choices(node: &mut Keywords, shows_string_enums: bool) {
    for property in children_mut(node, "properties") {
        let is_shown = shows_string_enums && property.get("type").is_some_and(|kind| kind == "string");
        let listed = property.get("enum").filter(|_| !is_shown).and_then(|values| sentences::sentence("enum", values));
        if let Some(note) = listed.or_else(|| union_in_words(list(property, "anyOf"))) {
            describe(property, &note);
        }
        restate_choices(property, shows_string_enums);
    }
}

/// `None` if the branches are bare types.
fn union_in_words(branches: &[Value]) -> Option<String> {
    let nodes = || branches.iter().filter_map(Value::as_object);
    if nodes().all(|branch| branch.keys().all(|keyword| keyword == "type")) {
        return None;
    }
    let values = |branch: &Keywords| match listed_values(branch) {
        Some(values) => Some(values.to_vec()),
        None => branch.get("type").is_some_and(|kind| kind == "null").then(|| vec![Value::Null]),
    };
    match nodes().map(values).collect::<Option<Vec<_>>>() {
        Some(values) => sentences::sentence("enum", &values.concat().into()),
        None => short_json(&branches.into()).map(|json| format!("Schema \"anyOf\": {json}.")),
    }
}
