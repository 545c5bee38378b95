//! Joins several compiled schemas into one, within the server's size limit.

use serde_json::{Map, Value};

use super::size::{BASE_RULES, coarser, grammar_bytes};
use crate::compile::Target;
use crate::schema::subschemas::children_mut;

/// Ollama 0.24 silently cuts the grammar at four times the schema's bytes, but not below or above these.
const OLLAMA_FLOOR: usize = 32 << 10;
const OLLAMA_CEILING: usize = 1 << 20;
/// The others state no limit. This one keeps their converters quick.
const CEILING: usize = 4 << 20;
const PADDING: &str = "$comment";

/// Calls `wrap` with the bodies of `parts`, which came from [`super::to_schema`], and moves their definitions to the
/// root of what it returns. If the whole is too large for `target`, the largest parts lose their detail first.
pub(crate) fn embed(parts: &[&Value], target: Target, wrap: impl Fn(Vec<Value>) -> Value) -> Value {
    fit(parts, target, wrap).0
}

/// As [`embed`], and whether any detail was lost.
pub(super) fn fit(parts: &[&Value], target: Target, wrap: impl Fn(Vec<Value>) -> Value) -> (Value, bool) {
    let limit = if target == Target::Ollama { OLLAMA_CEILING } else { CEILING };
    let mut whole = assemble(parts.iter().copied().cloned(), &wrap);
    let is_too_large = grammar_bytes(&whole) >= limit;
    if is_too_large {
        // A share that every part fits in changes nothing, and one that none fits in gives the coarsest forms.
        let largest = parts.iter().map(|part| grammar_bytes(part)).max().unwrap_or(0);
        let shares = std::iter::successors(Some(limit), |share| Some(share * 2 / 3).filter(|it| *it > BASE_RULES));
        let shares: Vec<usize> = shares.skip(1).filter(|share| *share < largest).collect();
        let with = |share| assemble(parts.iter().map(|part| within(part, share)), &wrap);
        let first_fitting = shares.partition_point(|share| grammar_bytes(&with(*share)) >= limit);
        whole = with(shares.get(first_fitting).copied().unwrap_or(0));
    }
    if target == Target::Ollama {
        pad(&mut whole);
    }
    (whole, is_too_large)
}

/// The finest form of `part` whose grammar fits in `share`, or else the coarsest.
fn within(part: &Value, share: usize) -> Value {
    let (mut form, mut next) = (part.clone(), coarser(part));
    while grammar_bytes(&form) > share
        && let Some(next) = next.next()
    {
        form = next;
    }
    form
}

fn assemble(parts: impl ExactSizeIterator<Item = Value>, wrap: impl Fn(Vec<Value>) -> Value) -> Value {
    let several = parts.len() > 1;
    let mut definitions = Map::new();
    let bodies = parts.enumerate().map(|(index, mut body)| {
        let suffix = if several { format!("of{index}") } else { String::new() };
        rename(&mut body, &suffix);
        if let Value::Object(keywords) = &mut body {
            keywords.shift_remove(PADDING);
            let Some(Value::Object(own)) = keywords.shift_remove("$defs") else { return body };
            for (name, mut definition) in own {
                rename(&mut definition, &suffix);
                definitions.insert(name + &suffix, definition);
            }
        }
        body
    });
    let mut whole = wrap(bodies.collect());
    if let Some(keywords) = whole.as_object_mut().filter(|_| !definitions.is_empty()) {
        keywords.insert("$defs".to_owned(), definitions.into());
    }
    whole
}

fn rename(schema: &mut Value, suffix: &str) {
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            Value::String(reference) if keyword == "$ref" => reference.push_str(suffix),
            _ => children_mut(keyword, value).for_each(|child| rename(child, suffix)),
        }
    }
}

/// Lengthens the schema until Ollama makes room for its whole grammar: a cut one crashes the model's runner.
fn pad(schema: &mut Value) {
    let needed = grammar_bytes(schema);
    let missing = needed.div_ceil(4).saturating_sub(schema.to_string().len());
    if let Some(keywords) = schema.as_object_mut().filter(|_| needed >= OLLAMA_FLOOR && missing > 0) {
        let padding = "Ollama sizes its grammar buffer by the length of the schema.".to_owned() + &" ".repeat(missing);
        keywords.insert(PADDING.to_owned(), padding.into());
    }
}
