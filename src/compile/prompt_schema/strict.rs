//! The relaxed schema of a strict tool. The model reads it, so its limits stay in words.
//!
//! vLLM and SGLang compile it with xgrammar, which forbids every key and item that a schema does not mention.

use serde_json::{Value, json};

use super::accessors::{Keywords, children_mut, describe, has_type};
use super::relaxed::restate_value_limits;
use super::sentences::move_to_description;
use crate::compile::target::converter::CONVERTED;
use crate::schema::UnknownKeys;
use crate::schema::normal::Keys;

/// `copy`, which came from [`prompt_schema`](super::prompt_schema), as a constraint that holds no value.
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
