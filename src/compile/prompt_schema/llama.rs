//! Adapts a prompt schema for llama.cpp, which shows it to the model whole and also builds its own grammar from it.
//!
//! That grammar must load, on b9222 and on 1.0, and must let valid arguments through. Keywords that the converter
//! merely ignores stay. The root stays a plain object, since the families with XML calls get no parameters from any
//! other kind.

use serde_json::{Value, json};

use super::accessors::{children_mut, describe, has_any, has_type, replace, short_json};
use super::all_of::flatten;
use super::sentences::move_to_description;
use super::unions::{self, UNIONS, either};
use crate::compile::target::pattern::{self, Escapes};
use crate::compile::target::{CONVERTED, MAX_ITEMS, MAX_LENGTH, holds_reference, reads_integer_bound, takes_key};
use crate::schema::UnknownKeys;
use crate::schema::subschemas::{Keywords, list, property_names};

pub(super) fn adapt_root(root: &mut Keywords, unknown_keys: UnknownKeys) {
    flatten(root);
    for note in unions::fold(root) {
        describe(root, &note);
    }
    // The converter reads a list of types as a union. Arguments are always an object.
    if has_type(root, "object") {
        root["type"] = "object".into();
    }
    if root.contains_key("properties") {
        move_to_description(root, "const");
        move_to_description(root, "enum");
    }
    if !root.is_empty() {
        adapt_node(root, unknown_keys, true);
    }
}

/// Adapts a schema below the root.
pub(super) fn adapt(node: &mut Keywords, unknown_keys: UnknownKeys) {
    adapt_node(node, unknown_keys, false);
}

fn adapt_node(node: &mut Keywords, unknown_keys: UnknownKeys, is_root: bool) {
    flatten(node);
    if unions::refines_object(node) {
        for note in unions::fold(node) {
            describe(node, &note);
        }
    }
    unions::admit_companions(node);
    move_to_description(node, "allOf");
    pass_type_to_branches(node);
    // 1.0 refuses an empty `enum`, such as the merge of two that share no member.
    if list(node, "enum").is_empty() {
        node.shift_remove("enum");
    }
    adapt_string(node);
    adapt_integer(node);
    adapt_array(node);
    open_object(node, unknown_keys, is_root);
    for keyword in CONVERTED {
        for child in children_mut(node, keyword) {
            // Here alone, b9222 reads `{}` as "any object" and `true` as "any value".
            if !(keyword == "additionalProperties" && child.is_empty()) {
                adapt(child, unknown_keys);
            }
        }
    }
    if node.get("additionalProperties") == Some(&json!({})) {
        node["additionalProperties"] = Value::Bool(true);
    }
    if is_root {
        close_around_awkward_keys(node);
    } else {
        shield_awkward_keys(node);
    }
    remove_stray_references(node);
    if node.is_empty() {
        // b9222 reads `{}` as "any object", and a description alone as "any value".
        describe(node, "Any JSON value.");
    }
}

/// The converter ignores what stands beside a union, and guesses the type of a branch that has none.
fn pass_type_to_branches(node: &mut Keywords) {
    let Some(kind) = node.get("type").cloned() else { return };
    for keyword in UNIONS {
        for branch in children_mut(node, keyword) {
            if !has_any(branch, &["type", "const", "enum"]) {
                branch.shift_insert(0, "type".to_owned(), kind.clone());
            }
        }
    }
}

fn adapt_string(node: &mut Keywords) {
    if let Some(source) = node.get("pattern").and_then(Value::as_str).filter(|it| !pattern::works_as_written(it)) {
        match pattern::rewrite(source, Escapes::Refuse) {
            Some(rewritten) => node["pattern"] = rewritten.into(),
            None => move_to_description(node, "pattern"),
        }
    }
    limit_counts(node, ["minLength", "maxLength"], MAX_LENGTH);
}

fn limit_counts(node: &mut Keywords, keywords: [&str; 2], limit: u64) {
    let [min, max] = keywords.map(|keyword| node.get(keyword).and_then(Value::as_u64));
    // A minimum above the maximum hangs b9222's grammar parser, and 1.0 refuses it.
    let crossed = min.zip(max).is_some_and(|(min, max)| min > max);
    for (keyword, count) in keywords.into_iter().zip([min, max]) {
        if crossed || count.is_none_or(|count| count > limit) {
            move_to_description(node, keyword);
        }
    }
}

fn adapt_integer(node: &mut Keywords) {
    if has_type(node, "integer") {
        for keyword in ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"] {
            if !node.get(keyword).is_some_and(reads_integer_bound) {
                move_to_description(node, keyword);
            }
        }
    }
}

/// The converter gives a tuple its exact length, and applies `items` beside it to every item.
fn adapt_array(node: &mut Keywords) {
    let length = list(node, "prefixItems").len();
    let closed = node.get("items") == Some(&Value::Bool(false));
    let count = |keyword| node.get(keyword).and_then(Value::as_u64).and_then(|n| usize::try_from(n).ok());
    let exact = count("minItems") == Some(length) && (closed || count("maxItems") == Some(length));
    if closed && count("maxItems").is_none_or(|max| max > length) {
        replace(node, "items", "maxItems", length.into());
    } else if closed || (exact && length > 0) {
        node.shift_remove("items");
    }
    if length > 0 && !exact {
        let rest = if closed { None } else { Some(node.get("items").unwrap_or(&Value::Bool(true))) };
        let any_item = either(list(node, "prefixItems").iter().chain(rest));
        // Tuples inside tuples would double at each level.
        let worth_a_copy = short_json(&any_item).is_some_and(|json| !json.contains("prefixItems"));
        node.insert("items".to_owned(), if worth_a_copy { any_item } else { json!({}) });
    }
    limit_counts(node, ["minItems", "maxItems"], MAX_ITEMS);
}

/// The converter takes only the keys in `properties`, unless `additionalProperties` says otherwise.
fn open_object(node: &mut Keywords, unknown_keys: UnknownKeys, is_root: bool) {
    let stated = node.get("additionalProperties");
    if stated.is_none() && !node.contains_key("properties") {
        return;
    }
    let closed_by_silence = unknown_keys == UnknownKeys::Reject && (is_root || property_names(node).next().is_some());
    let others = stated.or(node.get("unevaluatedProperties")).cloned().unwrap_or(Value::Bool(!closed_by_silence));
    let patterns = node.get("patternProperties").and_then(Value::as_object).filter(|patterns| !patterns.is_empty());
    let others = match patterns {
        Some(patterns) => Some(either(patterns.values().chain([&others]))).filter(|it| short_json(it).is_some()),
        None if stated.is_some() || others == false => return,
        None => None,
    };
    node.insert("additionalProperties".to_owned(), others.unwrap_or(Value::Bool(true)));
}

/// Where a key would break the grammar, the converter is pointed at a union that takes any object, and so skips
/// `properties`. The model still reads them.
fn shield_awkward_keys(node: &mut Keywords) {
    let open = node.get("additionalProperties").is_some_and(|others| *others != false);
    if !property_names(node).all(|name| takes_key(name, open)) {
        let kind = node.get("type").cloned().unwrap_or_else(|| "object".into());
        node.insert("anyOf".to_owned(), json!([{"type": kind}]));
    }
}

/// The root can have no union for a shield. A key breaks the grammar only where it must be told from unlisted keys,
/// so those are left to tooljig's own constraint. To the converter, a silent object is closed.
fn close_around_awkward_keys(root: &mut Keywords) {
    if property_names(root).any(|name| name == "$ref") {
        // This key cannot stay listed, so only an open object takes it.
        root.insert("additionalProperties".to_owned(), Value::Bool(true));
    }
    let open = root.get("additionalProperties").is_some_and(|others| *others != false);
    if open && !property_names(root).all(|name| name == "$ref" || takes_key(name, true)) {
        move_to_description(root, "additionalProperties");
    }
}

/// On b9222, a `$ref` key fails the request even as a property's name or inside a default.
fn remove_stray_references(node: &mut Keywords) {
    if node.get_mut("properties").and_then(|it| it.as_object_mut()?.shift_remove("$ref")).is_some() {
        describe(node, "Also takes the key \"$ref\".");
    }
    let is_stray =
        |(keyword, value): &(&String, &Value)| !CONVERTED.contains(&keyword.as_str()) && holds_reference(value);
    for keyword in node.iter().filter(is_stray).map(|(keyword, _)| keyword.clone()).collect::<Vec<_>>() {
        move_to_description(node, &keyword);
    }
}
