//! Builds Chat Completions messages from another API's history, in the order that strict chat templates require:
//! one system message, at the start; no two user or assistant messages in a row; results straight after their calls.

use serde_json::{Value, json};

use super::body::{self, Parsed};
use crate::chat::{History, Message, Role, Wire};
use crate::json::{Fields, is_string};

const PARAGRAPH_BREAK: &str = "\n\n";

#[derive(Debug)]
pub(super) enum ContentPart {
    Text(String),
    /// An image, a file or a sound, as a Chat Completions content part.
    Media(Value),
}

impl ContentPart {
    pub(super) fn image(url: &str) -> Self {
        Self::Media(json!({"type": "image_url", "image_url": {"url": url}}))
    }

    pub(super) fn file(name: Option<&str>, data_url: &str) -> Self {
        Self::Media(json!({"type": "file", "file": {"filename": name.unwrap_or("file"), "file_data": data_url}}))
    }
}

/// Takes the content at `key` and reads each block with its type. A plain string is one block of type `text`.
pub(super) fn each_block(fields: &mut Fields, key: &str, mut read: impl FnMut(&str, Fields) -> Parsed) -> Parsed {
    if let Some(text) = fields.raw(key).filter(|content| is_string(content)) {
        let block = Fields::default().with("text", text);
        fields.remove(key);
        return read("text", block).map_err(|error| error.within(key));
    }
    body::each(fields, key, |mut block| read(&block.require::<String>("type")?, block))
}

/// The parts that `read` finds in all the blocks at `key`.
pub(super) fn take_parts<I>(
    fields: &mut Fields,
    key: &str,
    read: fn(&str, Fields) -> Parsed<I>,
) -> Parsed<Vec<ContentPart>>
where
    I: IntoIterator<Item = ContentPart>,
{
    let mut all = Vec::new();
    each_block(fields, key, |kind, block| read(kind, block).map(|parts| all.extend(parts)))?;
    Ok(all)
}

#[derive(Debug, Default)]
struct Assistant {
    reasoning: String,
    text: String,
    calls: Vec<Value>,
}

#[derive(Debug, Default)]
pub(super) struct HistoryBuilder {
    system: String,
    messages: Vec<Fields>,
    /// The open messages, which follow `messages` in this order. Tool results go in between.
    assistant: Option<Assistant>,
    user: Option<Vec<ContentPart>>,
    not_from_user: Vec<String>,
}

impl HistoryBuilder {
    /// Instructions that come mid-conversation stay where they are, as the user's words. Moving them to the front
    /// would change the start of the prompt, and cost the server its whole cache.
    pub(super) fn system(&mut self, parts: Vec<ContentPart>) {
        for part in parts {
            let at_start = self.messages.is_empty() && self.assistant.is_none() && self.user.is_none();
            match part {
                ContentPart::Text(text) if at_start => add_paragraph(&mut self.system, &text),
                part => self.user_role(vec![part]),
            }
        }
    }

    /// Adds to the user's message what somebody else wrote.
    pub(super) fn user_role(&mut self, parts: Vec<ContentPart>) {
        let texts =
            parts.iter().filter_map(|part| if let ContentPart::Text(text) = part { Some(text.clone()) } else { None });
        self.not_from_user.extend(texts);
        self.user(parts);
    }

    pub(super) fn user(&mut self, parts: Vec<ContentPart>) {
        let user = self.user.get_or_insert_default();
        for part in parts {
            match (user.last_mut(), part) {
                (Some(ContentPart::Text(last)), ContentPart::Text(text)) => add_paragraph(last, &text),
                (_, part) => user.push(part),
            }
        }
    }

    pub(super) fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            add_paragraph(&mut self.open_assistant().reasoning, text);
        }
    }

    pub(super) fn assistant(&mut self, text: &str) {
        if !text.is_empty() {
            add_paragraph(&mut self.open_assistant().text, text);
        }
    }

    pub(super) fn call(&mut self, id: &str, name: &str, arguments: &str) {
        // Servers parse the arguments in a history, and refuse an empty string.
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
        self.open_assistant().calls.push(call);
    }

    /// A tool message holds only text, so a result's media follow in a user message.
    pub(super) fn result(&mut self, id: &str, parts: Vec<ContentPart>) {
        self.close_assistant();
        let (mut content, mut media) = (String::new(), Vec::new());
        for part in parts {
            match part {
                ContentPart::Text(text) => add_paragraph(&mut content, &text),
                ContentPart::Media(_) => media.push(part),
            }
        }
        if !media.is_empty() {
            add_paragraph(&mut content, "The attachments of this result follow in the next user message.");
            self.user(media);
        }
        self.messages.push(Fields::default().with("role", "tool").with("tool_call_id", id).with("content", &content));
    }

    pub(super) fn finish(mut self) -> History {
        self.close_assistant();
        self.close_user();
        if !self.system.is_empty() {
            self.messages.insert(0, Message::plain(&Role::System, &self.system));
        }
        History::new(Wire::OPENAI, self.messages, self.not_from_user)
    }

    fn open_assistant(&mut self) -> &mut Assistant {
        if self.user.is_some() {
            self.close_assistant();
            self.close_user();
        }
        self.assistant.get_or_insert_default()
    }

    fn close_assistant(&mut self) {
        let Some(assistant) = self.assistant.take() else { return };
        let mut message = Fields::default().with("role", "assistant").with("content", &assistant.text);
        message.set_unless_empty("reasoning_content", &assistant.reasoning);
        message.set_unless_empty("tool_calls", &assistant.calls);
        self.messages.push(message);
    }

    fn close_user(&mut self) {
        let Some(parts) = self.user.take() else { return };
        let content = match parts.as_slice() {
            [] => json!(""),
            [ContentPart::Text(text)] => json!(text),
            _ => parts
                .into_iter()
                .map(|part| match part {
                    ContentPart::Text(text) => json!({"type": "text", "text": text}),
                    ContentPart::Media(media) => media,
                })
                .collect(),
        };
        self.messages.push(Fields::default().with("role", "user").with("content", &content));
    }
}

pub(super) fn add_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() && !paragraph.is_empty() {
        text.push_str(PARAGRAPH_BREAK);
    }
    text.push_str(paragraph);
}
