//! How `jsonschema` is set up: offline, with capped regex engines, and asserting only the common formats.

use jsonschema::{Draft, PatternOptions, ValidationOptions, Validator};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

/// The values of `format` that validation enforces. Any other is an annotation.
pub(crate) const ASSERTED_FORMATS: [&str; 10] =
    ["date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid"];

/// The other formats that `jsonschema` knows. Tools use them loosely: `regex`, for one, in any flavour.
const UNASSERTED_FORMATS: [&str; 9] = [
    "idn-email",
    "idn-hostname",
    "iri",
    "iri-reference",
    "json-pointer",
    "regex",
    "relative-json-pointer",
    "uri-reference",
    "uri-template",
];

const MAX_REGEX_BYTES: usize = 10 << 20;
const MAX_BACKTRACKS: usize = 200_000;
const MAX_PATTERN_BYTES: usize = 16 << 10;
/// A pattern with fewer states than this is far below [`MAX_REGEX_BYTES`].
const SURELY_SMALL: usize = 5_000;

fn options() -> ValidationOptions<'static> {
    let options = jsonschema::options().offline().with_draft(Draft::Draft202012).should_validate_formats(true);
    UNASSERTED_FORMATS.into_iter().fold(options, |options, format| options.with_format(format, |_: &str| true))
}

/// Prefers the linear-time regex engine, which lacks lookaround and backreferences.
pub(super) fn build(schema: &Value) -> Option<Validator> {
    let linear = PatternOptions::regex().size_limit(MAX_REGEX_BYTES);
    let backtracking = PatternOptions::fancy_regex().size_limit(MAX_REGEX_BYTES).backtrack_limit(MAX_BACKTRACKS);
    let built = options().with_pattern_options(linear).build(schema);
    built.or_else(|_| options().with_pattern_options(backtracking).build(schema)).ok()
}

pub(super) fn for_pattern(pattern: &str) -> Option<Validator> {
    build(&json!({"pattern": pattern}))
}

/// Whether [`build`] takes this pattern. Most are settled by parsing, which costs far less than compiling.
pub(super) fn compiles(pattern: &str) -> bool {
    if pattern.len() > MAX_PATTERN_BYTES {
        return false;
    }
    let Ok(translated) = jsonschema_regex::to_rust_regex(pattern) else { return false };
    regex_syntax::parse(&translated).is_ok_and(|hir| states(&hir) < SURELY_SMALL) || for_pattern(pattern).is_some()
}

/// About how many states an automaton needs. The parser has capped the depth.
fn states(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => class.ranges().len().max(1),
        HirKind::Class(Class::Bytes(class)) => class.ranges().len().max(1),
        HirKind::Capture(capture) => states(&capture.sub),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            states(&repetition.sub).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => parts.iter().map(states).fold(1, usize::saturating_add),
    }
}
