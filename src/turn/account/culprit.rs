//! What a failed turn failed on, for a log that must hold nothing of the user's.

use crate::json::Pointer;
use crate::review::{Action, Setup};
use crate::schema::Schema;
use crate::text::excerpt;
use crate::turn::Report;

const MAX_NAME_BYTES: usize = 64;
const MAX_RULE_CHARS: usize = 300;

#[derive(Debug)]
pub(crate) struct Culprit {
    pub(crate) tool: Option<String>,
    /// A pointer with `*` for each index, and for each key that the schema does not name.
    pub(crate) argument: Option<String>,
    pub(crate) rule: String,
}

impl Culprit {
    /// The first fault that ended the turn, if any did.
    pub(in crate::turn) fn of(report: &Report, setup: &Setup) -> Option<Self> {
        let ends = [Action::Failed, Action::Conflict].map(Action::as_str);
        let change = report.edits.iter().find(|change| ends.contains(&change.kind))?;
        let signature = setup.signature(change.tool.as_deref().unwrap_or_default());
        // A garbled name can hold any of the model's text.
        let is_name = |name: &String| name.len() <= MAX_NAME_BYTES && !name.contains(['{', '(', '"', ' ', '\n']);
        let rule = change.rule.as_deref().unwrap_or_default();
        // With no schema, the rule is about a lost reply, and quotes the server's message in brackets.
        let rule = rule.split_once(" (").filter(|_| signature.is_none()).map_or(rule, |(words, _)| words);
        Some(Self {
            tool: change.tool.clone().filter(|name| signature.is_some() || is_name(name)),
            argument: signature.filter(|_| !change.pointer.is_root()).map(|it| masked(&change.pointer, it.schema)),
            rule: excerpt(rule, MAX_RULE_CHARS),
        })
    }
}

fn masked(pointer: &Pointer, schema: &Schema) -> String {
    let (mut place, mut masked) = (schema.root(), Pointer::root());
    for token in pointer.tokens() {
        let segment = token.decoded();
        let is_named = place.known_keys().contains(&*segment);
        masked = masked.with_trailing_token(if is_named { &*segment } else { "*" });
        place = match segment.parse() {
            Ok(index) if !is_named => place.item(index),
            _ => place.key(&segment),
        };
    }
    masked.to_string()
}
