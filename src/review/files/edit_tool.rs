//! The edit tool among those on offer. It is known by what a call to it would look like.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::chat::Call;
use crate::compile::{Prepared, SchemaRole};
use crate::json::Pointer;
use crate::review::Setup;
use crate::review::explanation::MAX_QUOTED_CHARS;
use crate::schema::{Place, Types, UnknownKeys};
use crate::text::excerpt;
use crate::text::lexicon::files;
use crate::workspace::FileCall;

/// A list of edits has its strings three levels down.
const MAX_DEPTH: usize = 3;

struct EditTool<'a> {
    name: &'a str,
    blank: Value,
    path: Pointer,
    old: Pointer,
}

impl<'a> EditTool<'a> {
    fn find(setup: &'a Setup) -> Option<Self> {
        setup.offer.toolset.iter().find_map(|tool| {
            let blank = blank(&tool.schema.root(), MAX_DEPTH)?;
            let FileCall::Edit(edit) = setup.file_call(&Call::new(&tool.name, blank.to_string())) else { return None };
            let old = edit.replacements.first()?.old.pointer.clone();
            Some(Self { name: &tool.name, blank, path: edit.path.pointer, old })
        })
    }

    /// The schema of a call that replaces one of `old_texts` in the file at `path`.
    fn retry_schema(&self, path: &str, old_texts: &BTreeSet<String>, setup: &Setup) -> Option<Arc<Prepared>> {
        let choices = [(&self.path, json!([path])), (&self.old, json!(old_texts))];
        let schema = schema_of(&self.blank, &Pointer::root(), &choices);
        (setup.prepare)(&schema.to_string(), SchemaRole::Arguments, UnknownKeys::Reject).ok()
    }
}

/// A schema that limits a retry's old text to the lines that the request is about, or to the `drafted` one. It may
/// still answer in words.
pub(super) fn schema_for_request(drafted: Option<&str>, setup: &Setup) -> Option<(String, Arc<Prepared>)> {
    let (workspace, tool) = (setup.workspace(), EditTool::find(setup)?);
    let (path, old_texts) = workspace.old_texts_for(&setup.task().request(), drafted)?;
    Some((tool.name.to_owned(), tool.retry_schema(path, &old_texts, setup)?))
}

/// The note for a model that has made no start on the request. A small model would copy a full stop into the file.
pub(super) fn reminder(setup: &Setup) -> String {
    let asked = excerpt(setup.task().request().trim().trim_end_matches('.'), MAX_QUOTED_CHARS);
    format!("You have made no call for that, so it is not done. Make the call now to do what I asked: {asked}")
}

/// Whether any tool on offer edits or patches files.
pub(super) fn can_edit(setup: &Setup) -> bool {
    setup.offer.tools.keys().any(|name| files::EDITS.occurs_in(name)) || EditTool::find(setup).is_some()
}

/// A value with only the required keys, in the schema's order, and empty strings. `None` if it needs any other scalar.
fn blank(place: &Place, depth: usize) -> Option<Value> {
    let types = place.types();
    if types.intersects(Types::STRING) {
        Some("".into())
    } else if types.intersects(Types::ARRAY) {
        Some(json!([blank(&place.item(0), depth.checked_sub(1)?)?]))
    } else if types.intersects(Types::OBJECT) {
        let required = place.known_keys().into_iter().filter(|key| place.requires(key));
        required.map(|key| Some((key, blank(&place.key(key), depth.checked_sub(1)?)?))).collect()
    } else {
        None
    }
}

/// The schema of values that have the form of `blank`, which stands `at` that place.
fn schema_of(blank: &Value, at: &Pointer, choices: &[(&Pointer, Value)]) -> Value {
    match (blank, choices.iter().find(|(pointer, _)| *pointer == at)) {
        (Value::Object(members), _) => {
            let of_member =
                |(key, value): (&String, _)| (key.clone(), schema_of(value, &at.with_trailing_token(key), choices));
            let properties: Map<_, _> = members.iter().map(of_member).collect();
            json!({"type": "object", "properties": properties, "required": members.keys().collect::<Vec<_>>()})
        }
        (Value::Array(_), _) => {
            json!({"type": "array", "items": schema_of(&blank[0], &at.with_trailing_token(0), choices), "minItems": 1, "maxItems": 1})
        }
        (_, Some((_, choices))) => json!({"type": "string", "enum": choices}),
        (_, None) => json!({"type": "string"}),
    }
}
