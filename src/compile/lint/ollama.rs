//! Lints a schema for Ollama 0.24, which keeps a few of its keywords and never constrains a call.

use serde_json::Value;

use super::{Effect, LintFinding, LintFindings, limits};
use crate::json::Pointer;
use crate::schema::subschemas::under;

const KEPT_AT_ROOT: [&str; 4] = ["type", "properties", "required", "items"];
const KEPT_BELOW: [&str; 7] = ["type", "description", "enum", "anyOf", "properties", "required", "items"];

pub(crate) fn on_ollama(schema: &Value) -> Vec<LintFinding> {
    let mut findings = LintFindings::default();
    visit(schema, &Pointer::root(), &mut findings);
    findings.sorted()
}

fn visit(schema: &Value, at: &Pointer, findings: &mut LintFindings) {
    let node = match schema {
        Value::Object(node) => node,
        Value::Null => return,
        _ => return findings.add(Effect::FailsRequest, at.clone(), "a schema must be an object"),
    };
    let kept: &[&str] = if at.is_root() { &KEPT_AT_ROOT } else { &KEPT_BELOW };
    for (keyword, value) in node.iter().filter(|(_, value)| !value.is_null()) {
        if !kept.contains(&keyword.as_str()) {
            if let Some(reason) = loss(keyword, value) {
                findings.add_keyword(Effect::Hidden, at, keyword, reason);
            }
        } else if let Some(reason) = binding_fault(keyword, value, at.is_root()) {
            findings.add_keyword(Effect::FailsRequest, at, keyword, reason);
        } else if keyword != "items" {
            for (at, child) in under(node, keyword, at) {
                visit(child, &at, findings);
            }
        }
    }
}

fn loss(keyword: &str, value: &Value) -> Option<&'static str> {
    match keyword {
        "$ref" | "allOf" | "anyOf" | "oneOf" => Some("dropped, with all that it describes"),
        // Not reported: a model that keeps to the listed keys does not need to see this keyword.
        "additionalProperties" if *value == false => None,
        "default" | "description" | "example" | "examples" | "format" | "nullable" => Some("dropped"),
        _ => limits(keyword, value).then_some("dropped"),
    }
}

fn binding_fault(keyword: &str, value: &Value, is_root: bool) -> Option<&'static str> {
    let is_names = value.as_array().is_some_and(|names| names.iter().all(|name| name.is_string() || name.is_null()));
    match keyword {
        "type" if !value.is_string() && is_root => Some("the root's type must be one name"),
        "type" if !value.is_string() && !is_names => Some("must be a name or a list of names"),
        "required" if !is_names => Some("must be a list of names"),
        "enum" | "anyOf" if !value.is_array() => Some("must be a list"),
        "description" if !value.is_string() => Some("must be a string"),
        "properties" if !value.is_object() => Some("must be an object"),
        _ => None,
    }
}
