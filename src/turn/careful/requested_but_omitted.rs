//! `--careful`: optional keys that the user spoke of, and that the call leaves out.
//!
//! Only booleans and enums count. Made to write free text or a number, a model makes one up.

use std::sync::Arc;

use serde_json::Value;

use crate::chat::Call;
use crate::compile::{Prepared, Role};
use crate::generation::Offer;
use crate::json::{Fields, Pointer, to_raw};
use crate::lexicon::words;
use crate::repair::changes_things;
use crate::schema::{Place, Types};
use crate::turn::Setup;
use crate::turn::check::Conversation;
use crate::turn::report::{Action, Change};

pub(super) struct OmittedKeys {
    keys: Vec<String>,
    /// The tool's schema with those keys required.
    pub(super) insistent: Arc<Prepared>,
}

impl OmittedKeys {
    /// `request` is the user's last message.
    pub(super) fn of(call: &Call, request: &Conversation, setup: &Setup) -> Option<Self> {
        // A value that the model was made to write must not switch on `force` or `recursive`.
        let schema = &setup.offer.tools.get(&call.name).filter(|_| !changes_things(&call.name))?.prepared.schema;
        let (root, written) = (schema.root(), Fields::parse(call.arguments.as_bytes()).ok()?);
        let omitted = root.known_keys().into_iter().filter(|key| !written.has(key));
        let keys: Vec<_> =
            omitted.filter(|key| is_spoken_of(key, &root.key(key), request)).map(str::to_owned).collect();
        if keys.is_empty() {
            return None;
        }
        let mut document = schema.document().clone();
        let required = document.as_object_mut()?.entry("required").or_insert(Value::Array(Vec::new()));
        required.as_array_mut()?.extend(keys.iter().cloned().map(Value::from));
        let insistent = (setup.prepare)(&document.to_string(), Role::Arguments, schema.unknown_keys()).ok()?;
        Some(Self { keys, insistent })
    }

    /// Adds what `sample` has for the keys, unless that is their default or makes the call invalid.
    pub(super) fn fill(&self, call: &mut Call, sample: &Call, offer: &Offer) -> Option<Vec<Change>> {
        let schema = &offer.toolset.get(&call.name)?.schema;
        let mut arguments = Fields::parse(call.arguments.as_bytes()).ok()?;
        let sample = Fields::parse(sample.arguments.as_bytes()).ok()?;
        let mut changes = Vec::new();
        for key in &self.keys {
            let value: Value = sample.peek(key)?;
            if *schema.root().key(key).keyword("default").next().unwrap_or(&Value::Bool(false)) != value {
                arguments.set(key, &value);
                changes.push(Change::new(Action::ValueReconsidered, Some(&call.name)).at(Pointer::root().key(key)));
            }
        }
        let filled = to_raw(&arguments);
        (!changes.is_empty() && schema.check(&serde_json::from_str(filled.get()).ok()?).is_empty()).then(|| {
            filled.get().clone_into(&mut call.arguments);
            changes
        })
    }
}

/// The user has spoken of a boolean key by using each word of its name, and of an enum by using a word of a member.
fn is_spoken_of(key: &str, place: &Place, request: &Conversation) -> bool {
    if place.types().without(Types::NULL) == Types::BOOLEAN {
        let mut mentions = request.mentions(words(key)).peekable();
        return mentions.peek().is_some() && mentions.all(|is_mentioned| is_mentioned);
    }
    let item = place.item(0);
    let mut members = place.members().chain(item.members()).filter_map(Value::as_str);
    members.any(|member| request.mentions(words(member)).any(|is_mentioned| is_mentioned))
}
