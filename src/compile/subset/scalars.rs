//! Writes numbers and strings in a server's subset of JSON Schema.

use serde_json::{Value, json};

use super::{SubsetWriter, TOO_LARGE, UNSUPPORTED};
use crate::compile::Target;
use crate::compile::target::pattern::{self, Escapes};
use crate::compile::target::{FORMATS, MAX_LENGTH, reads_integer_bound};
use crate::schema::normal::{Bound, Count, Decimal, NodeId, Number, Shape, Text};

const MINIMUM: &[&str] = &["minimum", "exclusiveMinimum"];
const MAXIMUM: &[&str] = &["maximum", "exclusiveMaximum"];
const LENGTHS: [&[&str]; 2] = [&["minLength"], &["maxLength"]];

const DATE: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
/// The converter's own rule takes only fractions of exactly three digits.
const TIME: &str =
    "([01][0-9]|2[0-3]):[0-5][0-9]:([0-5][0-9]|60)([.][0-9]{1,20})?([Zz]|[+-]([01][0-9]|2[0-3]):[0-5][0-9])";
const OCTET: &str = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";

/// Whether a copy at each use costs about as little as a reference.
pub(super) fn is_small(shape: &Shape) -> bool {
    match shape {
        Shape::Null | Shape::Boolean(_) => true,
        Shape::Number(number) => number.values.as_ref().is_none_or(|values| values.len() <= 8),
        Shape::Text(text) => {
            text.patterns.is_empty() && text.values.iter().flatten().map(|value| value.len() + 3).sum::<usize>() <= 100
        }
        Shape::Array(_) | Shape::Object(_) => false,
    }
}

impl SubsetWriter<'_> {
    pub(super) fn number(&mut self, id: NodeId, number: &Number) -> Value {
        if let Some(values) = &number.values {
            return json!({"type": "number", "enum": values.iter().copied().map(Decimal::to_json).collect::<Value>()});
        }
        if number.multiple_of.is_some_and(|step| step != Decimal::ONE) {
            self.omit(id, &["multipleOf"], UNSUPPORTED);
        }
        if !number.not_multiple_of.is_empty() {
            self.omit(id, &["not", "oneOf", "if"], UNSUPPORTED);
        }
        let mut schema = json!({"type": if number.is_integer() { "integer" } else { "number" }});
        for (keywords, bound, inward) in [(MINIMUM, number.min, 1), (MAXIMUM, number.max, -1)] {
            let Some(bound) = bound else { continue };
            if number.is_integer() {
                match nearest_integer(bound, inward).map(Value::from).filter(reads_integer_bound) {
                    Some(bound) => schema[keywords[0]] = bound,
                    None => self.omit(id, keywords, TOO_LARGE),
                }
            } else if self.target == Target::Generic {
                schema[keywords[usize::from(!bound.inclusive)]] = bound.value.to_json();
            } else {
                self.omit(id, keywords, "the server enforces bounds on integers only");
            }
        }
        schema
    }

    pub(super) fn text(&mut self, id: NodeId, text: &Text) -> Value {
        if let Some(values) = &text.values {
            return json!({"type": "string", "enum": values});
        }
        let mut schema = json!({"type": "string"});
        // A server takes one of a pattern, a format and a length: it ignores or refuses the others beside it.
        if let Some((keyword, value)) = self.pattern_or_format(id, text) {
            schema[keyword] = value.into();
            let (min, max) = text.automaton.as_ref().and_then(|it| it.lengths()).unwrap_or((0, None));
            let left = Count { min, max }.and(text.length);
            for (keywords, narrows) in LENGTHS.into_iter().zip([left.min != min, left.max != max]) {
                if narrows {
                    self.omit(id, keywords, "the server ignores a length beside a pattern or a format");
                }
            }
        } else {
            self.count(id, &mut schema, text.length, LENGTHS, MAX_LENGTH);
        }
        schema
    }

    fn pattern_or_format(&mut self, id: NodeId, text: &Text) -> Option<(&'static str, String)> {
        let escapes = if self.target == Target::Generic { Escapes::Refuse } else { Escapes::Spell };
        let pattern = text.patterns.iter().find_map(|source| pattern::rewrite(source, escapes));
        if text.patterns.len() > usize::from(pattern.is_some()) {
            self.omit(id, &["pattern"], "it has no form that the server is sure to get right");
        }
        if text.automaton.is_some() && text.patterns.is_empty() && text.format.is_none() {
            self.omit(id, &["not", "oneOf", "if"], UNSUPPORTED);
        }
        match (pattern, text.format) {
            (Some(pattern), format) => {
                if format.is_some() {
                    self.omit(id, &["format"], "the server ignores a format beside a pattern");
                }
                Some(("pattern", pattern))
            }
            (None, format) => self.format(id, format?),
        }
    }

    fn format(&mut self, id: NodeId, name: &str) -> Option<(&'static str, String)> {
        let pattern = match name {
            _ if name == "uuid" || (self.target == Target::Generic && FORMATS.contains(&name)) => {
                return Some(("format", name.to_owned()));
            }
            "ipv4" => return Some(("pattern", format!("^{OCTET}([.]{OCTET}){{3}}$"))),
            "date" => Some(format!("^{DATE}$")),
            "time" => Some(format!("^{TIME}$")),
            "date-time" => Some(format!("^{DATE}[Tt]{TIME}$")),
            _ => None,
        };
        let reason = if pattern.is_some() { "the form is enforced, but not the calendar" } else { UNSUPPORTED };
        self.omit(id, &["format"], reason);
        pattern.map(|pattern| ("pattern", pattern))
    }
}

/// The first integer that `bound` allows, going in the direction `inward`.
fn nearest_integer(bound: Bound, inward: i128) -> Option<i64> {
    let decimals = bound.value.decimals();
    let (scaled, unit) = (bound.value.scaled(decimals)?.checked_mul(inward)?, 10_i128.checked_pow(decimals)?);
    let on_the_bound = bound.inclusive && scaled % unit == 0;
    i64::try_from(scaled.div_euclid(unit).checked_add(i128::from(!on_the_bound))? * inward).ok()
}
