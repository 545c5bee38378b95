//! Small reads and edits of a schema held as JSON. The edits keep the order of its keys.

use std::io::Cursor;

use serde_json::{Value, json};

use crate::schema::subschemas::{self, Keywords, list};

/// The longest rule that is restated in a description. A longer one costs more prompt than the retry that it might
/// save.
pub(in crate::compile) const SHORT_BYTES: usize = 400;

pub(super) fn has_any(node: &Keywords, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| node.contains_key(*keyword))
}

pub(super) fn has_type(node: &Keywords, name: &str) -> bool {
    node.get("type").is_some_and(|kind| kind == name) || list(node, "type").iter().any(|kind| kind == name)
}

/// The schema objects directly under `keyword`.
pub(super) fn children_mut<'a>(
    node: &'a mut Keywords,
    keyword: &str,
) -> impl Iterator<Item = &'a mut Keywords> + use<'a> {
    let children = node.get_mut(keyword).map(|value| subschemas::children_mut(keyword, value));
    children.into_iter().flatten().filter_map(Value::as_object_mut)
}

pub(super) fn add_property(node: &mut Keywords, name: &str, schema: impl FnOnce() -> Value) {
    if let Value::Object(properties) = node.entry("properties").or_insert_with(|| json!({})) {
        properties.entry(name).or_insert_with(schema);
    }
}

/// Puts `new` in the place of the keyword `old`.
pub(super) fn replace(node: &mut Keywords, old: &str, new: &str, value: Value) {
    node.shift_remove(new);
    let index = node.keys().position(|key| key == old).unwrap_or(node.len());
    node.shift_remove(old);
    node.shift_insert(index, new.to_owned(), value);
}

/// Adds a sentence to the description, unless it is there already.
pub(super) fn describe(node: &mut Keywords, sentence: &str) {
    let before = node.get("description").and_then(Value::as_str).unwrap_or_default().trim_end();
    if !before.contains(sentence) {
        let gap = match before.chars().last() {
            None => "",
            Some('.' | '!' | '?' | '。') => " ",
            Some(_) => ". ",
        };
        node.insert("description".to_owned(), format!("{before}{gap}{sentence}").into());
    }
}

pub(super) fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "title" | "description" | "default" | "example" | "examples" | "deprecated")
}

/// `value` as JSON, unless it is too long to repeat in a prompt.
pub(super) fn short_json(value: &Value) -> Option<String> {
    let mut buffer = Cursor::new([0; SHORT_BYTES]);
    serde_json::to_writer(&mut buffer, value).ok()?;
    let written = buffer.get_ref().get(..usize::try_from(buffer.position()).ok()?)?;
    str::from_utf8(written).ok().map(str::to_owned)
}
