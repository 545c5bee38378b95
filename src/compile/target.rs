//! The servers that a schema can be rewritten for, and the limits of the converter that two of them share.
//!
//! Within those limits a schema works on llama.cpp's converter 1.0, on b9222, and on the older copy in Ollama 0.24.

pub(super) mod pattern;

use serde_json::Value;

/// A server that reads JSON Schema, each with limits of its own.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// llama.cpp's `llama-server`.
    LlamaCpp,
    /// Ollama.
    Ollama,
    /// Any other OpenAI-compatible server, such as vLLM, SGLang or LM Studio.
    Generic,
}

impl Target {
    /// Whether the server's constraint is a grammar. The others take a JSON Schema.
    pub(crate) fn takes_grammar(self) -> bool {
        self == Self::LlamaCpp
    }
}

/// b9222's grammar parser refuses 2000 repetitions, and counts the rules around an array's items too.
pub(super) const MAX_LENGTH: u64 = 1999;
pub(super) const MAX_ITEMS: u64 = 1990;

/// 1.0 refuses a longer key in an open object.
pub(super) const MAX_OPEN_KEY_CHARS: usize = 128;

/// The keywords whose subschemas the converter reads, `allOf` apart.
pub(super) const CONVERTED: [&str; 6] =
    ["properties", "additionalProperties", "prefixItems", "items", "anyOf", "oneOf"];

/// The formats that become grammar rules.
pub(super) const FORMATS: [&str; 4] = ["date", "date-time", "time", "uuid"];

/// Integer bounds are read as `i64`, whose extremes stand for "no bound".
pub(super) fn reads_integer_bound(bound: &Value) -> bool {
    const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;
    match bound.as_i64() {
        Some(bound) => bound.unsigned_abs() < i64::MAX.unsigned_abs() - 1,
        None => bound.as_f64().is_some_and(|bound| bound.fract() == 0.0 && bound.abs() <= EXACT_FLOATS),
    }
}

/// Whether an object can list this key. With `open`, its bytes are pasted unescaped into character classes, to
/// tell it from the other keys.
pub(super) fn takes_key(name: &str, open: bool) -> bool {
    let fits_a_class = |c: char| c == ' ' || (c.is_ascii_graphic() && !matches!(c, ']' | '\\' | '^'));
    let can_be_told = || name != "*" && name.len() <= MAX_OPEN_KEY_CHARS && name.chars().all(fits_a_class);
    // The empty name takes its parent's rule, and `*` stands for the other keys.
    !matches!(name, "" | "$ref") && (!open || can_be_told())
}

/// b9222 follows every `$ref` key that it meets, even in a default or an enum member.
pub(super) fn holds_reference(data: &Value) -> bool {
    match data {
        Value::Object(fields) => fields.contains_key("$ref") || fields.values().any(holds_reference),
        Value::Array(items) => items.iter().any(holds_reference),
        _ => false,
    }
}
