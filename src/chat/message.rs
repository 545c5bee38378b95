//! One message of the history, read out of its wire format.

use std::collections::HashMap;

use super::{PastCall, Wire, short_call_id};
use crate::json::{FieldError, Fields, Quoted};

#[derive(Clone, Debug, Eq, PartialEq, strum::AsRefStr, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Role {
    #[strum(to_string = "system", serialize = "developer")]
    System,
    User,
    Assistant,
    #[strum(to_string = "tool", serialize = "function")]
    Tool,
    /// One that only some templates know, such as Granite's `control`.
    #[strum(default, transparent)]
    Other(String),
}

impl Role {
    /// That of a message in either wire format.
    pub(super) fn of(message: &Fields) -> Option<Self> {
        Self::required_of(message).ok()
    }

    pub(crate) fn required_of(message: &Fields) -> Result<Self, FieldError> {
        let role = message.get::<String>("role")?.ok_or_else(|| FieldError::missing("role"))?;
        Ok(Self::from(role.as_str()))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Attachment {
    /// An image in base64, with no media type.
    Base64(String),
    /// A Chat Completions content part other than text.
    Part(Fields),
}

impl Attachment {
    pub(crate) fn is_image(&self) -> bool {
        match self {
            Self::Base64(_) => true,
            Self::Part(part) => part.has("image_url"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) role: Role,
    pub(crate) text: Quoted,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) reasoning: Option<String>,
    pub(crate) calls: Vec<PastCall>,
    /// For a tool's result: the id of the call that it answers.
    pub(crate) call_id: Option<String>,
    /// For a tool's result: the tool.
    pub(crate) tool_name: Option<String>,
}

impl Message {
    pub(crate) fn new(role: Role, text: impl Into<Quoted>) -> Self {
        let (attachments, calls) = (Vec::new(), Vec::new());
        Self { role, text: text.into(), attachments, reasoning: None, calls, call_id: None, tool_name: None }
    }

    /// Adds all that `next` holds, with its text as a new paragraph.
    pub(crate) fn append(&mut self, mut next: Self) {
        let gap = if self.text.is_empty() || next.text.is_empty() { "" } else { "\n\n" };
        self.text.push_str(gap);
        self.text.push_str(&next.text);
        self.attachments.append(&mut next.attachments);
        self.calls.append(&mut next.calls);
        self.reasoning = self.reasoning.take().or(next.reasoning);
    }

    /// The messages that can be read, and the error of the first that cannot. Every call comes out with an id, and
    /// every result with its call's id and name.
    pub(super) fn read_all(raw: &[Fields], wire: Wire) -> (Vec<Self>, Option<FieldError>) {
        let (mut messages, mut first_error) = (Vec::new(), None);
        for (index, raw) in raw.iter().enumerate() {
            match Self::read(index, raw, wire) {
                Ok(message) => messages.push(message),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        link_results(&mut messages);
        (messages, first_error)
    }

    pub(crate) fn write_all(messages: &[Self], wire: Wire) -> Result<Vec<Fields>, FieldError> {
        messages.iter().enumerate().map(|(index, message)| message.write(index, wire)).collect()
    }

    fn read(index: usize, fields: &Fields, wire: Wire) -> Result<Self, FieldError> {
        wire.read_message(fields).map_err(|error| error.within(format_args!("messages[{index}]")))
    }

    pub(super) fn write(&self, index: usize, wire: Wire) -> Result<Fields, FieldError> {
        wire.write_message(self).map_err(|error| error.within(format_args!("messages[{index}]")))
    }

    /// A message of text alone, which is the same in both wire formats.
    pub(crate) fn plain(role: &Role, text: &str) -> Fields {
        Fields::default().with("role", role.as_ref()).with("content", text)
    }
}

/// Ties each result to its call: by id, or else by name, or else by order.
fn link_results(messages: &mut [Message]) {
    let mut names: HashMap<String, String> = HashMap::new();
    let mut unanswered: Vec<String> = Vec::new();
    for message in messages {
        if !message.calls.is_empty() {
            unanswered.clear();
        }
        for past in &mut message.calls {
            let id = past.id.get_or_insert_with(|| short_call_id("call", names.len()));
            names.insert(id.clone(), past.call.name.clone());
            unanswered.push(id.clone());
        }
        if message.role != Role::Tool {
            continue;
        }
        let is_answered = |id: &String| match (&message.call_id, &message.tool_name) {
            (Some(call_id), _) => call_id == id,
            (None, Some(name)) => names.get(id) == Some(name),
            (None, None) => true,
        };
        if let Some(index) = unanswered.iter().position(is_answered) {
            message.call_id = Some(unanswered.remove(index));
        }
        if message.tool_name.is_none() {
            message.tool_name = message.call_id.as_ref().and_then(|id| names.get(id)).cloned();
        }
    }
}

#[cfg(test)]
mod tests;
