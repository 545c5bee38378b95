//! The copy of a tool's schema that goes into the prompt.
//!
//! The model reads this copy, so a schema that the server handles comes out as it went in, but for keywords that
//! tell a model nothing. What the server would choke on or lose is rewritten, or else restated in a description. The
//! copy is never used for validation.

mod accessors;
mod all_of;
mod inline;
mod llama;
mod ollama;
mod relaxed;
mod sentences;
#[cfg(test)]
mod tests;
mod unions;

use serde_json::{Value, json};

pub(super) use accessors::SHORT_BYTES;
pub(crate) use ollama::restate_choices;
pub(super) use relaxed::{for_strict_tool, with_limits_in_words};

use super::Target;
use super::target::holds_reference;
use crate::schema::{Schema, subschemas};

/// The `parameters` to send to `target` for a tool with this schema. It holds no reference and no definitions.
pub(crate) fn prompt_schema(schema: &Schema, target: Target) -> Value {
    if !schema.document().is_object() {
        return json!({"type": "object"});
    }
    let mut root = inline::inline(schema.resolved());
    match target {
        Target::LlamaCpp => llama::adapt_root(&mut root, schema.unknown_keys()),
        Target::Ollama => ollama::adapt_root(&mut root, schema.unknown_keys()),
        Target::Generic => {}
    }
    let copy = Value::Object(root);
    if only_adds_labels(schema.document(), &copy) { without_silent_keywords(schema.document().clone()) } else { copy }
}

/// `schema` without the keywords that are only for validators and editors. A small model copies `$schema` into a call.
pub(crate) fn without_silent_keywords(mut schema: Value) -> Value {
    let mut due = vec![&mut schema];
    while let Some(next) = due.pop() {
        if let Value::Object(node) = next {
            node.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "$id" | "$comment"));
            due.extend(node.iter_mut().flat_map(|(keyword, value)| subschemas::children_mut(keyword, value)));
        }
    }
    schema
}

/// Whether `sent` is `copy` with at most some keywords that no server acts on, which reading it has left out.
fn only_adds_labels(sent: &Value, copy: &Value) -> bool {
    let is_label = |key: &str, value: &Value| match key {
        "$schema" | "$id" | "$comment" => value.is_string(),
        "nullable" => *value == false,
        _ => key.starts_with("x-") && !holds_reference(value),
    };
    match (sent, copy) {
        (Value::Object(sent), Value::Object(copy)) => {
            copy.keys().all(|key| sent.contains_key(key))
                && sent.iter().all(|(key, value)| {
                    copy.get(key).map_or_else(|| is_label(key, value), |copied| only_adds_labels(value, copied))
                })
        }
        (Value::Array(sent), Value::Array(copy)) => {
            sent.len() == copy.len() && sent.iter().zip(copy).all(|(sent, copy)| only_adds_labels(sent, copy))
        }
        _ => sent == copy,
    }
}
