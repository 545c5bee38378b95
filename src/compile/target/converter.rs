//! The limits within which a schema works on every version of llama.cpp's converter: 1.0, b9222 and the older copy in
//! Ollama 0.24.

use serde_json::Value;

/// b9222's grammar parser refuses 2000 repetitions, and counts the rules around an array's items too.
pub(in crate::compile) const MAX_LENGTH: u64 = 1999;
pub(in crate::compile) const MAX_ITEMS: u64 = 1990;

/// 1.0 refuses a longer key in an open object.
pub(in crate::compile) const MAX_OPEN_KEY_CHARS: usize = 128;

/// The keywords whose subschemas the converter reads, `allOf` apart.
pub(in crate::compile) const CONVERTED: [&str; 6] =
    ["properties", "additionalProperties", "prefixItems", "items", "anyOf", "oneOf"];

/// The formats that become grammar rules.
pub(in crate::compile) const FORMATS: [&str; 4] = ["date", "date-time", "time", "uuid"];

/// Integer bounds are read as `i64`, whose extremes stand for "no bound".
pub(in crate::compile) fn reads_integer_bound(bound: &Value) -> bool {
    const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;
    match bound.as_i64() {
        Some(bound) => bound.unsigned_abs() < i64::MAX.unsigned_abs() - 1,
        None => bound.as_f64().is_some_and(|bound| bound.fract() == 0.0 && bound.abs() <= EXACT_FLOATS),
    }
}

/// Whether an object can list this key. With `open`, its bytes are pasted unescaped into character classes, to
/// tell it from the other keys.
pub(in crate::compile) fn takes_key(name: &str, open: bool) -> bool {
    let fits_a_class = |c: char| c == ' ' || (c.is_ascii_graphic() && !matches!(c, ']' | '\\' | '^'));
    let can_be_told = || name != "*" && name.len() <= MAX_OPEN_KEY_CHARS && name.chars().all(fits_a_class);
    // The empty name takes its parent's rule, and `*` stands for the other keys.
    !matches!(name, "" | "$ref") && (!open || can_be_told())
}

/// b9222 follows every `$ref` key that it meets, even in a default or an enum member.
pub(in crate::compile) fn holds_reference(data: &Value) -> bool {
    match data {
        Value::Object(fields) => fields.contains_key("$ref") || fields.values().any(holds_reference),
        Value::Array(items) => items.iter().any(holds_reference),
        _ => false,
    }
}
