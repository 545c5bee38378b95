//! Other ways to write a value, for the note of a retry. A small model that is shown only a pattern repeats itself.
//!
//! These are mere candidates. The caller keeps one only if it is valid and says the same.

use regex_syntax::hir::{Hir, HirKind};
use serde_json::Value;

use super::MAX_VALUES;
use super::argument::Argument;
use super::moment::Moments;
use super::quantity::Quantity;
use crate::json::Node;
use crate::lexicon::runs;

/// `mentions` are the user's quantities that the value stands for.
pub(super) fn candidates(argument: &Argument, mentions: &[&Quantity]) -> Vec<Node> {
    let units = argument.units();
    // Only the model can tell whether `1.500` is 1.5 or 1500.
    let readings = argument.value.as_str().map(Quantity::read).unwrap_or_default();
    let is_plain = readings.windows(2).all(|pair| pair[0].is(pair[1].value));
    let converted = mentions.iter().filter(|_| is_plain).flat_map(|said| {
        let in_units = units.iter().filter_map(|unit| said.unit?.convert(said.value, unit));
        in_units.chain([said.value, said.value / 100.0])
    });
    // Twelve decimals hide the rounding of a float.
    let number = |value: f64| Node::parse(format!("{value:.12}").trim_end_matches('0').trim_end_matches('.')).ok();
    let mut candidates = Vec::new();
    if let Node::String(text) | Node::Number(text) = argument.value {
        let members = argument.place.members().filter_map(Value::as_str).map(str::to_owned);
        let mut texts: Vec<String> = members.chain(Moments::of_value(text).in_iso_8601()).collect();
        for pattern in argument.place.keyword("pattern").filter_map(Value::as_str) {
            texts.extend(for_pattern(text, pattern));
        }
        candidates.extend(texts.into_iter().map(Node::String));
    }
    candidates.truncate(MAX_VALUES);
    candidates.extend(converted.filter_map(number).take(MAX_VALUES));
    candidates
}

/// `text` in another case or with other separators, and with the literal text that `pattern` starts and ends in.
fn for_pattern(text: &str, pattern: &str) -> Vec<String> {
    let parts = match regex_syntax::parse(pattern).map(Hir::into_kind) {
        Ok(HirKind::Concat(parts)) => parts,
        _ => Vec::new(),
    };
    let mut parts = parts.iter().filter(|part| !matches!(part.kind(), HirKind::Look(_)));
    let literal = |part: Option<&Hir>| match part.map(Hir::kind) {
        Some(HirKind::Literal(literal)) => String::from_utf8_lossy(&literal.0).into_owned(),
        _ => String::new(),
    };
    let (prefix, suffix) = (literal(parts.next()), literal(parts.next_back()));
    let joined = ["", "-", "_"].map(|separator| runs(text).join(separator));
    let spellings = [text.to_owned()].into_iter().chain(joined).flat_map(|it| [it.clone(), it.to_uppercase()]);
    spellings.flat_map(|it| [format!("{prefix}{it}{suffix}"), it]).collect()
}
