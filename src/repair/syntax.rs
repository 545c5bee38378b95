//! From text that is nearly JSON to the values in it. Text that ends too soon is never completed.

use std::collections::HashSet;

use super::{Edit, EditKind, not_json};
use crate::json::{Node, Pointer, SyntaxError, lenient};
use crate::schema::Violation;

/// Objects run together, repeats included.
const MAX_VALUES: usize = 64;
/// Times that arguments may have been encoded as a string.
const MAX_ENCODINGS: usize = 3;
const MAX_TAG_BYTES: usize = 40;

/// At least one value, and what it took to read them.
pub(super) struct ParsedValues {
    pub(super) values: Vec<Node>,
    pub(super) edits: Vec<Edit>,
}

/// The argument objects of one or more calls.
pub(super) fn arguments(text: &str) -> Result<ParsedValues, Violation> {
    let mut edits = Vec::new();
    let mut text = text.to_owned();
    for _ in 0..=MAX_ENCODINGS {
        let mut reading = if is_nothing(&text) {
            ParsedValues {
                values: vec![Node::Object(Vec::new())],
                edits: vec![Edit::at_root(EditKind::EmptyArguments)],
            }
        } else {
            values(&text)?
        };
        edits.append(&mut reading.edits);
        match reading.values.as_mut_slice() {
            [Node::String(inner)] if is_nothing(inner) || inner.trim_start().starts_with(['{', '"', '`']) => {
                edits.push(Edit::at_root(EditKind::DecodeJson));
                text = std::mem::take(inner);
            }
            _ => return Ok(ParsedValues { values: reading.values, edits }),
        }
    }
    Err(broken("the arguments must be a JSON object, not a string"))
}

/// One value, or several objects that each stand alone.
pub(super) fn values(text: &str) -> Result<ParsedValues, Violation> {
    if let Ok(value) = Node::parse(text) {
        return Ok(ParsedValues { values: vec![value], edits: Vec::new() });
    }
    let mut values = sequence(text).or_else(|error| overescaped(text).ok_or(error)).map_err(not_json)?;
    if values.len() == 1 {
        return Ok(ParsedValues { values, edits: vec![Edit::at_root(EditKind::Syntax)] });
    }
    // Some servers stream `{}` and then the arguments.
    if values.first() == Some(&Node::Object(Vec::new())) {
        values.remove(0);
    }
    let objects: Vec<HashSet<_>> = values.iter().map(|object| object.members().iter().collect()).collect();
    if objects.iter().all(|members| Some(members) == objects.first()) {
        values.truncate(1);
        return Ok(ParsedValues { values, edits: vec![Edit::at_root(EditKind::DropRepeat)] });
    }
    if objects.iter().enumerate().all(|(index, a)| objects[..index].iter().all(|b| are_separate_calls(a, b))) {
        return Ok(ParsedValues { values, edits: vec![Edit::at_root(EditKind::SplitCalls)] });
    }
    Err(broken("not valid JSON: write one whole object for each call"))
}

fn is_nothing(text: &str) -> bool {
    matches!(text.trim(), "" | "null" | "None" | "undefined" | "[]" | "()")
}

fn broken(rule: &str) -> Violation {
    Violation::new(Pointer::root(), Violation::SYNTAX, rule)
}

/// Two objects that disagree on no key may be pieces, or drafts, of one call.
fn are_separate_calls(a: &HashSet<&(String, Node)>, b: &HashSet<&(String, Node)>) -> bool {
    let keys: HashSet<_> = a.iter().map(|(key, _)| key).collect();
    b.difference(a).any(|(key, _)| keys.contains(key))
}

fn sequence(text: &str) -> Result<Vec<Node>, SyntaxError> {
    let mut rest = after_opening_fence(text);
    // Models copy doubled braces from prompts that were format strings.
    if rest.starts_with("{{") {
        rest = &rest[1..];
    }
    let mut values = Vec::new();
    loop {
        let offset = text.len() - rest.len();
        let (value, used) = lenient::read_prefix(rest).map_err(|error| error.shifted(offset))?;
        let is_object = matches!(value, Node::Object(_));
        // After a bare number or string, a comma or a bracket is the trace of something larger.
        rest = if is_object || matches!(value, Node::Array(_)) {
            after_closers(&rest[used..])
        } else {
            rest[used..].trim_start().trim_start_matches('`').trim_start()
        };
        values.push(value);
        if rest.is_empty() {
            return Ok(values);
        }
        if !is_object || !rest.starts_with('{') || values.len() == MAX_VALUES {
            return Err(SyntaxError::Unexpected { wanted: "the end of the text", at: text.len() - rest.len() });
        }
    }
}

fn after_opening_fence(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let Some(fenced) = text.strip_prefix("```") else { return text.trim_start_matches('`') };
    let body = fenced.trim_start_matches('`');
    let labelled = body.starts_with(|c: char| c.is_ascii_alphabetic());
    if labelled { body.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_') } else { body }
}

/// Skips what can follow a whole value and say nothing: closing brackets, a closing fence, and end tags.
fn after_closers(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '}' | ']' | ')' | ',' | ';' | '`'));
        let Some(end) = text.bytes().take(MAX_TAG_BYTES).position(|byte| byte == b'>') else { return text };
        let (tag, rest) = text.split_at(end + 1);
        if !tag.starts_with('<') || !tag.contains(['/', '|', '｜']) || tag.contains([' ', '=']) {
            return text;
        }
        text = rest;
    }
}

/// `{\"path\": \"a\"}`: encoded as a string, but without the quotes around it.
fn overescaped(text: &str) -> Option<Vec<Node>> {
    let text = text.trim();
    text.strip_prefix('{')?.trim_start().strip_prefix("\\\"")?;
    sequence(Node::parse(&format!("\"{text}\"")).ok()?.as_str()?).ok()
}
