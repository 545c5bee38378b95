//! What a server would make of a tool's schema if it were sent as it is, with no proxy in between.
//!
//! This reads the client's own JSON and not its regular form, because the servers do.

mod llama;
mod ollama;
#[cfg(test)]
mod tests;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

pub(crate) use llama::{SharedDefinitions, on_llama};
pub(crate) use ollama::on_ollama;

use crate::json::Pointer;
use crate::schema::subschemas::children;
use crate::schema::{ASSERTED_FORMATS, Schema};

/// The keywords that limit a value. `then`, `else` and the counts of `contains` go with their leaders.
const LIMITS: &str = "type enum const properties required additionalProperties patternProperties propertyNames \
    minProperties maxProperties dependentRequired dependentSchemas dependencies unevaluatedProperties items prefixItems \
    additionalItems minItems maxItems uniqueItems contains unevaluatedItems pattern format minLength maxLength minimum \
    maximum exclusiveMinimum exclusiveMaximum multipleOf allOf anyOf oneOf not if $ref";

/// From the worst to the mildest.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    /// Every request that offers the tool fails.
    FailsRequest,
    /// The server's grammar forbids valid arguments, or lets broken JSON through.
    Misread,
    /// The model never sees the keyword.
    Hidden,
    /// The model sees the keyword, and no grammar enforces it.
    NotEnforced,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct LintFinding {
    pub(crate) effect: Effect,
    /// The keyword or the subschema at fault.
    pub(crate) pointer: Pointer,
    pub(crate) reason: &'static str,
}

#[derive(Default)]
struct LintFindings(Vec<LintFinding>);

impl LintFindings {
    fn add(&mut self, effect: Effect, pointer: Pointer, reason: &'static str) {
        self.0.push(LintFinding { effect, pointer, reason });
    }

    /// Adds a finding on one `keyword` of the subschema `at`.
    fn add_keyword(&mut self, effect: Effect, at: &Pointer, keyword: &str, reason: &'static str) {
        self.add(effect, at.with_trailing_token(keyword), reason);
    }

    fn sorted(mut self) -> Vec<LintFinding> {
        self.0.sort();
        self.0.dedup();
        self.0
    }
}

/// Whether this keyword, with this value, rules any value out.
fn limits(keyword: &str, value: &Value) -> bool {
    match (keyword, value) {
        ("format", _) => value.as_str().is_some_and(|name| ASSERTED_FORMATS.contains(&name)),
        ("uniqueItems", Value::Bool(false)) | ("additionalProperties" | "items", Value::Bool(true)) => false,
        ("propertyNames", Value::Object(names)) => names.keys().any(|keyword| keyword != "type"),
        _ => LIMITS.split(' ').any(|limit| limit == keyword),
    }
}

/// The limiting keywords that `schema` uses, each once.
pub(crate) fn keywords_used(schema: &Schema) -> IndexSet<&str> {
    let root = schema.resolved().root();
    let mut pending: Vec<_> =
        root.get("$defs").and_then(Value::as_object).into_iter().flatten().map(|(_, it)| it).collect();
    pending.push(root);
    let mut used = IndexSet::new();
    while let Some(schema) = pending.pop() {
        let Value::Object(node) = schema else { continue };
        for (keyword, value) in node {
            used.extend(limits(keyword, value).then_some(keyword.as_str()));
            pending.extend(children(keyword, value));
        }
    }
    used.sort_by_key(|keyword| LIMITS.split(' ').position(|limit| limit == *keyword));
    used
}
