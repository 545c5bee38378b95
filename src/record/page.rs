//! A record as the data of the live page. Each call is a list of decoded values, so the page reads no model's JSON.

use serde::Serialize;
use serde_json::{Value, json};

use super::{AttachedCall, CallExcerpt, Change, Record, TurnOutcome, TurnStep, milliseconds};
use crate::chat::Call;
use crate::json::{Node, Pointer, Raw, lenient};
use crate::workspace::FileCall;

/// A list of simple values that is no longer than this is shown as one value.
const SHORT_LIST_BYTES: usize = 100;
/// A call with more is shown as it was written.
const MAX_VALUES: usize = 500;

#[derive(Serialize)]
struct ShownValue {
    pointer: Pointer,
    /// The content of a string, or the JSON of any other value.
    text: String,
    is_string: bool,
    /// Whether it is the content of a file, whatever that looks like.
    is_file: bool,
    /// The lines that it has lost at its start, and the bytes at its end.
    skipped: usize,
    omitted: usize,
}

impl Record {
    /// The turn's outcome, unless only an attached call has failed.
    pub(crate) fn page_outcome(&self) -> TurnOutcome {
        let has_failed_call = self.attached_calls.iter().any(|call| call.error.is_some());
        if has_failed_call && !self.outcome().is_failure() { TurnOutcome::ToolFailed } else { self.outcome() }
    }

    pub(crate) fn for_page(&self) -> Value {
        let step = |(index, (step, changes)): (usize, (&TurnStep, &[Change]))| {
            json!({
                "title": self.title(index),
                "leak": step.shown_leak().map(|leak| json!({"place": leak.place, "text": leak.text})),
                "calls": step.calls.first.iter().map(|it| call(it)).collect::<Value>(),
                "remarks": step.remarks().collect::<Value>(),
                "notes": changes.iter().map(|change| self.note(change, step.call_of(change))).collect::<Value>(),
            })
        };
        let attached = |it: &AttachedCall| json!({"tool": it.tool, "error": it.error, "ms": milliseconds(it.elapsed)});
        json!({
            "id": self.id,
            "protocol": self.protocol,
            "model": self.model,
            "outcome": self.page_outcome(),
            "error": self.error().map(|error| &error.message),
            "status": self.error().map(|error| error.status.as_u16()),
            "explanation": self.explanation.as_ref().filter(|_| !self.is_observed()),
            "generations": self.generations,
            "tokens": self.spent.total(),
            "prompt": self.prompt,
            "ms": milliseconds(self.elapsed),
            "request_notes": self.request_changes().iter().map(|change| self.note(change, None)).collect::<Value>(),
            "steps": self.steps().enumerate().map(step).collect::<Value>(),
            "result": self.result().map(|it| call(it)).collect::<Value>(),
            "more_calls": self.delivered.unshown(),
            "attached": self.attached_calls.iter().map(attached).collect::<Value>(),
        })
    }

    /// `call` is the index of the call that `change` is about, within its step.
    fn note(&self, change: &Change, call: Option<usize>) -> Value {
        let Change { kind, tool, pointer, rule, old, new, .. } = change;
        // The values go as JSON text, since a browser would round a long number.
        let [old, new] = [old, new].map(|value| value.as_ref().map(Raw::to_string));
        let says = change.sentence(self.is_observed());
        json!({"says": says, "call": call, "kind": kind, "tool": tool, "pointer": pointer, "rule": rule, "old": old, "new": new})
    }
}

fn call(written: &CallExcerpt) -> Value {
    let strict = Node::parse(&written.arguments).ok();
    let is_json = strict.is_some();
    let values = strict.or_else(|| lenient::read(&written.arguments).ok()).map(|arguments| {
        let mut values = Vec::new();
        flatten(&arguments, Pointer::root(), written, &mut values);
        values
    });
    let mut values = values.filter(|values| values.len() <= MAX_VALUES);
    // Where each old text of an edit is, and its new text.
    let replacements = match FileCall::of(&Call::new(&written.name, &written.arguments), None) {
        FileCall::Edit(edit) => edit.replacements.into_iter().map(|it| [it.old.pointer, it.new.pointer]).collect(),
        FileCall::Write(write) => {
            values.iter_mut().flatten().for_each(|value| value.is_file = value.pointer == write.content.pointer);
            Vec::new()
        }
        _ => Vec::new(),
    };
    json!({
        "name": written.name,
        "arguments": written.arguments,
        "omitted": written.cut_at(&Pointer::root()).map_or(0, |cut| cut.bytes_after),
        "is_json": is_json,
        "values": values,
        "replacements": replacements,
    })
}

fn flatten(node: &Node, pointer: Pointer, call: &CallExcerpt, values: &mut Vec<ShownValue>) {
    let is_simple = |item: &Node| item.members().is_empty() && item.items().is_empty();
    let is_short = |json: String| json.len() <= SHORT_LIST_BYTES && !json.contains('\\');
    match node {
        _ if values.len() > MAX_VALUES => {}
        Node::Object(members) if !members.is_empty() || pointer.is_root() => {
            for (key, value) in members {
                flatten(value, pointer.with_trailing_token(key), call, values);
            }
        }
        Node::Array(items) if !(items.iter().all(is_simple) && is_short(node.to_string())) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| flatten(item, pointer.with_trailing_token(index), call, values));
        }
        _ => {
            let (skipped, omitted) = call.cut_at(&pointer).map_or((0, 0), |cut| (cut.lines_before, cut.bytes_after));
            let text = node.as_str().map_or_else(|| node.to_string(), str::to_owned);
            let is_string = node.as_str().is_some();
            values.push(ShownValue { pointer, text, is_string, is_file: false, skipped, omitted });
        }
    }
}
