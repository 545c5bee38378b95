//! The conversation so far. Each field of a message stays the client's own text, and a typed view is made on first use.
//!
//! A history never changes. Each method that adds to one or repairs it returns a new history.

mod broken_calls;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use memchr::memmem;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Call, Message, PastCall, Role, Wire};
use crate::json::{FieldError, Fields, Pointer, Raw, to_raw};

#[derive(Debug, Default)]
pub(crate) struct History {
    wire: Wire,
    raw: Arc<[Fields]>,
    /// Instructions and results that stand in a user's message only because templates have no other place for them.
    pub(crate) not_from_user: Vec<String>,
    /// The messages that can be read, and the error of the first that cannot.
    typed: OnceLock<(Vec<Message>, Option<FieldError>)>,
    /// `raw` in the other wire format.
    converted: OnceLock<Result<Arc<[Fields]>, FieldError>>,
}

/// A message of a history that is being edited. While it is borrowed, it keeps the client's own text.
#[derive(Debug)]
pub(crate) struct Entry<'a> {
    /// Its index in the history. `None` for a message of ours.
    pub(crate) origin: Option<usize>,
    pub(crate) message: Cow<'a, Message>,
}

impl From<Message> for Entry<'_> {
    fn from(message: Message) -> Self {
        Self { origin: None, message: Cow::Owned(message) }
    }
}

impl History {
    /// Chat Completions messages of our own writing.
    pub(crate) fn of_json(messages: &[Value]) -> Self {
        Self::new(Wire::OPENAI, messages.iter().filter_map(|it| Fields::of(&to_raw(it))).collect(), Vec::new())
    }

    pub(crate) fn new(wire: Wire, raw: Vec<Fields>, not_from_user: Vec<String>) -> Self {
        Self { wire, raw: raw.into(), not_from_user, ..Self::default() }
    }

    /// Fails if any message cannot be read.
    pub(crate) fn entries(&self) -> Result<Vec<Entry<'_>>, FieldError> {
        let entry = |(index, message)| Entry { origin: Some(index), message: Cow::Borrowed(message) };
        Ok(self.all_messages()?.iter().enumerate().map(entry).collect())
    }

    /// The history that its own [`entries`](Self::entries) make, once they have been edited. `None` if none has been.
    pub(crate) fn with_entries(&self, entries: &[Entry]) -> Result<Option<Self>, FieldError> {
        if entries.len() == self.raw.len() && entries.iter().all(|entry| matches!(entry.message, Cow::Borrowed(_))) {
            return Ok(None);
        }
        let write = |(index, entry): (usize, &Entry)| match (&entry.message, entry.origin) {
            (Cow::Borrowed(_), Some(origin)) => Ok(self.raw[origin].clone()),
            (message, _) => message.write(index, self.wire),
        };
        Ok(Some(self.with_raw(entries.iter().enumerate().map(write).collect::<Result<_, _>>()?)))
    }

    pub(crate) fn followed_by(&self, messages: &[Message]) -> Result<Self, FieldError> {
        Ok(self.with_raw([&self.raw[..], &Message::write_all(messages, self.wire)?].concat()))
    }

    /// Adds `note` to the system prompt, since strict templates take only one system message, at the start.
    pub(crate) fn with_system_note(&self, note: &str) -> Self {
        let mut raw = self.raw.to_vec();
        if let Some(system) = raw.first_mut().filter(|first| Role::of(first) == Some(Role::System)) {
            if let Some(mut parts) = system.peek::<Vec<Raw>>("content") {
                parts.push(to_raw(&json!({"type": "text", "text": note})));
                system.set("content", &parts);
            } else {
                system.set("content", &format!("{}\n\n{note}", system.peek::<String>("content").unwrap_or_default()));
            }
        } else {
            raw.insert(0, Message::plain(&Role::System, note));
        }
        self.with_raw(raw)
    }

    /// The history with its broken calls repaired, and where each of them is. `None` if no call is broken.
    pub(crate) fn with_calls_repaired(&self) -> Option<(Self, Vec<Pointer>)> {
        let (mut copy, mut places) = (None, Vec::new());
        for (index, raw) in self.raw.iter().enumerate() {
            if let Some((message, repaired)) = broken_calls::repair(index, raw, self.wire) {
                copy.get_or_insert_with(|| self.raw.to_vec())[index] = message;
                places.extend(repaired);
            }
        }
        copy.map(|raw| (self.with_raw(raw), places))
    }

    fn with_raw(&self, raw: Vec<Fields>) -> Self {
        Self::new(self.wire, raw, self.not_from_user.clone())
    }

    pub(crate) fn raw(&self) -> &[Fields] {
        &self.raw
    }

    pub(crate) fn in_wire(&self, wire: Wire) -> Result<Arc<[Fields]>, FieldError> {
        if wire == self.wire {
            return Ok(self.raw.clone());
        }
        self.converted.get_or_init(|| Ok(Message::write_all(self.all_messages()?, wire)?.into())).clone()
    }

    /// The messages that can be read.
    pub(crate) fn messages(&self) -> &[Message] {
        &self.typed().0
    }

    /// Fails if any message cannot be read.
    pub(crate) fn all_messages(&self) -> Result<&[Message], FieldError> {
        let (messages, error) = self.typed();
        error.clone().map_or(Ok(messages), Err)
    }

    fn typed(&self) -> &(Vec<Message>, Option<FieldError>) {
        self.typed.get_or_init(|| Message::read_all(&self.raw, self.wire))
    }

    /// The unparsed value of each field, from the last message to the first.
    fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.raw.iter().rev().flat_map(Fields::iter).map(|(_, value)| value.get().as_bytes())
    }

    /// About the length of its text.
    pub(crate) fn size(&self) -> usize {
        self.raw.iter().map(Fields::size).sum()
    }

    /// Searches the unparsed messages, so `text` must have no character that a JSON writer escapes.
    pub(crate) fn contains(&self, text: &str) -> bool {
        let finder = memmem::Finder::new(text);
        self.values().any(|value| finder.find(value).is_some())
    }

    /// Whether `text` stands in the unparsed messages as whole words. An escape of the client's may hide it.
    pub(crate) fn has_verbatim(&self, text: &str) -> bool {
        let quoted = to_raw(text);
        let escaped = &quoted.get().as_bytes()[1..quoted.get().len() - 1];
        let (finder, is_word) =
            (memmem::Finder::new(escaped), |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_');
        self.values().any(|message| {
            finder.find_iter(message).any(|at| {
                let (before, after) = (&message[..at], &message[at + escaped.len()..]);
                (!before.last().is_some_and(is_word) || before.ends_with(b"\\n")) && !after.first().is_some_and(is_word)
            })
        })
    }

    /// False if no message has an image, a file or a sound. No message is parsed.
    pub(crate) fn may_have_attachments(&self) -> bool {
        let is_media =
            |parts: &str| ["\"image", "_audio\"", "\"file\"", "_url\""].iter().any(|key| parts.contains(key));
        self.raw.iter().any(|message| message.has("images") || parts_of(message).is_some_and(is_media))
    }

    /// Whether this message's content is no list of parts, and its role is not OpenAI's `developer`.
    pub(crate) fn is_plain_at(&self, index: usize) -> bool {
        self.raw
            .get(index)
            .is_some_and(|message| message.peek("role") != Some("developer") && parts_of(message).is_none())
    }

    /// Whether any message has a call or a tool's result.
    pub(crate) fn uses_tools(&self) -> bool {
        self.messages().iter().any(|it| it.role == Role::Tool || !it.calls.is_empty())
    }

    /// Whether the client has written the start of the model's reply.
    pub(crate) fn ends_in_prefill(&self) -> bool {
        self.raw.last().and_then(Role::of) == Some(Role::Assistant)
    }

    /// Whether the model is to go on after a tool's result.
    pub(crate) fn awaits_next_step(&self) -> bool {
        let roles = self.raw.iter().rev().map(Role::of);
        roles.take_while(|role| *role != Some(Role::Assistant)).any(|role| role == Some(Role::Tool))
    }

    /// The calls to `tool` within the last so many `replies` that had any call. No other message is parsed.
    pub(crate) fn latest_calls_to(&self, tool: &str, replies: usize) -> impl Iterator<Item = Call> {
        let with_calls = self.raw.iter().rev().filter_map(|message| Some((message, message.raw("tool_calls")?)));
        let name = to_raw(tool);
        let named =
            with_calls.take(replies).filter(move |(_, calls)| calls.get().contains(name.get()) || !tool.is_ascii());
        let calls = named.flat_map(|(message, _)| PastCall::all_of(message).unwrap_or_default());
        calls.map(|past| past.call).filter(move |call| call.name == tool)
    }
}

/// The text of a message's content, if that is a list of parts.
fn parts_of(message: &Fields) -> Option<&str> {
    message.raw("content").map(RawValue::get).filter(|content| content.starts_with('['))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_joins_a_system_prompt_of_either_form() {
        let noted = |first| {
            let history = History::of_json(&[first]);
            serde_json::to_value(history.with_system_note("Note.").raw()).unwrap()
        };
        let (system, part) =
            (|content| json!({"role": "system", "content": content}), |it| json!({"type": "text", "text": it}));
        assert_eq!(noted(system(json!("Hi."))), json!([system(json!("Hi.\n\nNote."))]));
        assert_eq!(noted(system(json!([part("Hi.")]))), json!([system(json!([part("Hi."), part("Note.")]))]));
        assert_eq!(noted(json!({"role": "user"})), json!([system(json!("Note.")), {"role": "user"}]));
    }

    #[test]
    fn an_unreadable_message_is_left_out_of_the_typed_view_and_named() {
        let history = History::of_json(&[json!({"role": "user", "content": "Hi."}), json!({"content": "Hi."})]);
        assert_eq!(history.messages().len(), 1);
        assert!(history.all_messages().unwrap_err().to_string().starts_with("`messages[1].role`: "));
    }
}
