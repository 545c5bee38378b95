//! A call as a list of its values, decoded, so that the page need not read JSON that a model wrote.

use serde::Serialize;

use crate::chat::Call;
use crate::json::{Node, Pointer, lenient};
use crate::turn::Excerpt;
use crate::workspace::FileCall;

/// A list of simple values that is no longer than this is shown as one value.
const SHORT_LIST_BYTES: usize = 100;
/// A call with more is shown as it was written.
const MAX_VALUES: usize = 500;

#[derive(Serialize)]
pub(super) struct ShownCall<'a> {
    #[serde(flatten)]
    pub(super) written: &'a Excerpt,
    /// Whether the arguments are strict JSON.
    is_json: bool,
    /// `None` if the arguments cannot be read at all.
    values: Option<Vec<ShownValue>>,
    /// If it edits a file, where each old text and its new text are.
    replacements: Vec<[Pointer; 2]>,
    /// The bytes that `arguments` has lost at its end.
    omitted: usize,
}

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

impl<'a> ShownCall<'a> {
    pub(super) fn of(written: &'a Excerpt) -> Self {
        let strict = Node::parse(&written.arguments).ok();
        let is_json = strict.is_some();
        let values = strict.or_else(|| lenient::read(&written.arguments).ok()).map(|arguments| {
            let mut values = Vec::new();
            flatten(&arguments, Pointer::root(), written, &mut values);
            values
        });
        let mut values = values.filter(|values| values.len() <= MAX_VALUES);
        let replacements = match FileCall::of(&Call::new(&written.name, &written.arguments), None) {
            FileCall::Edit(edit) => edit.replacements.into_iter().map(|it| [it.old.pointer, it.new.pointer]).collect(),
            FileCall::Write(write) => {
                values.iter_mut().flatten().for_each(|value| value.is_file = value.pointer == write.content.pointer);
                Vec::new()
            }
            _ => Vec::new(),
        };
        Self { written, is_json, values, replacements, omitted: omitted(written, &Pointer::root()) }
    }
}

fn omitted(call: &Excerpt, pointer: &Pointer) -> usize {
    call.cuts.iter().find(|cut| cut.pointer == *pointer).map_or(0, |cut| cut.bytes_after)
}

fn flatten(node: &Node, pointer: Pointer, call: &Excerpt, values: &mut Vec<ShownValue>) {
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
        _ => values.push(ShownValue {
            text: node.as_str().map_or_else(|| node.to_string(), str::to_owned),
            is_string: node.as_str().is_some(),
            is_file: false,
            skipped: call.cuts.iter().find(|cut| cut.pointer == pointer).map_or(0, |cut| cut.lines_before),
            omitted: omitted(call, &pointer),
            pointer,
        }),
    }
}
