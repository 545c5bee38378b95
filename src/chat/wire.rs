//! The formats in which model servers take messages and settings, and the usual one of them: Chat Completions.

use std::fmt;

use serde_json::{Map, Value, json};

use super::{Attachment, Message, PastCall, Request, Role};
use crate::json::{FieldError, Fields, Quoted, to_raw};

/// What differs between formats. A server's adapter implements it if the server has a format of its own.
pub(crate) trait WireFormat: Sync {
    /// Tells the formats apart.
    fn name(&self) -> &'static str;

    fn read_message(&self, fields: &Fields) -> Result<Message, FieldError>;

    fn write_message(&self, message: &Message) -> Result<Fields, FieldError>;

    /// Whether a call's arguments are JSON inside a string. Only such arguments can be streamed in parts.
    fn quotes_arguments(&self) -> bool;

    /// Makes `settings` ask for at most `tokens`, at a temperature of 0.
    fn limit_reply(&self, settings: &mut Fields, tokens: u32);

    /// Adds the format's own switch against thinking to `settings`, if it has one.
    fn switch_thinking_off(&self, _settings: &mut Fields) {}

    /// Rewrites `settings` as those of Chat Completions.
    fn translate_settings(&self, _settings: &mut Fields) {}

    /// If `request` only loads or unloads a model, the finish reason that its client expects.
    fn load_command(&self, _request: &Request) -> Option<&'static str> {
        None
    }

    /// How many of the prompt's tokens came from the server's cache, by the `details` of a [`Usage`](super::Usage).
    fn cached_tokens(&self, details: &Map<String, Value>) -> Option<u64>;
}

/// One of the formats.
#[derive(Clone, Copy)]
pub(crate) struct Wire(pub(crate) &'static dyn WireFormat);

impl Wire {
    /// Chat Completions. A client protocol that no server speaks is converted to it.
    pub(crate) const OPENAI: Self = Self(&ChatCompletions);
}

impl std::ops::Deref for Wire {
    type Target = dyn WireFormat;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl Default for Wire {
    fn default() -> Self {
        Self::OPENAI
    }
}

impl PartialEq for Wire {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Wire {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

struct ChatCompletions;

impl WireFormat for ChatCompletions {
    fn name(&self) -> &'static str {
        "Chat Completions"
    }

    fn read_message(&self, fields: &Fields) -> Result<Message, FieldError> {
        let mut message = Message::new(Role::required_of(fields)?, "");
        if let Some(text) = Quoted::peek(fields, "content") {
            message.text = text;
        } else {
            let mut texts: Vec<String> = Vec::new();
            for part in fields.get::<Vec<Fields>>("content")?.unwrap_or_default() {
                match part.peek("text").or_else(|| part.peek("refusal")) {
                    Some(text) => texts.push(text),
                    None => message.attachments.push(Attachment::Part(part)),
                }
            }
            message.text = texts.join("\n").into();
        }
        message.reasoning = fields.peek("reasoning_content").or_else(|| fields.peek("reasoning"));
        message.calls = PastCall::all_of(fields)?;
        message.call_id = fields.peek("tool_call_id");
        message.tool_name = fields.peek("name").filter(|_| message.role == Role::Tool);
        Ok(message)
    }

    fn write_message(&self, message: &Message) -> Result<Fields, FieldError> {
        let mut fields = Fields::default().with("role", message.role.as_ref());
        if message.attachments.is_empty() {
            fields.set_raw("content", message.text.to_raw());
        } else {
            let text = to_raw(&json!({"type": "text", "text": &*message.text}));
            let attachments = message.attachments.iter().map(|attachment| match attachment {
                Attachment::Part(part) => to_raw(part),
                Attachment::Base64(data) => {
                    let url = format!("data:{};base64,{data}", media_type(data));
                    to_raw(&json!({"type": "image_url", "image_url": {"url": url}}))
                }
            });
            fields.set("content", &attachments.chain([text]).collect::<Vec<_>>());
        }
        fields.set_some("reasoning_content", message.reasoning.as_ref());
        fields.set_unless_empty("tool_calls", &message.calls.iter().map(write_call).collect::<Vec<_>>());
        fields.set_some("tool_call_id", message.call_id.as_ref());
        fields.set_some("name", message.tool_name.as_ref());
        Ok(fields)
    }

    fn quotes_arguments(&self) -> bool {
        true
    }

    fn limit_reply(&self, settings: &mut Fields, tokens: u32) {
        // goose sends its own limit in `options`, which would win on a server that reads those.
        let options = settings.peek::<Fields>("options");
        settings.set_some("options", options.map(|it| it.with("num_predict", &tokens).with("temperature", &0)));
        settings.set("max_tokens", &tokens);
        settings.set("temperature", &0);
    }

    fn cached_tokens(&self, details: &Map<String, Value>) -> Option<u64> {
        details.get("prompt_tokens_details")?["cached_tokens"].as_u64()
    }
}

fn write_call(PastCall { id, call }: &PastCall) -> Value {
    json!({"id": id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
}

/// Reads an image's type from the signature of its file, as base64 spells that.
fn media_type(base64: &str) -> &'static str {
    [("/9j/", "image/jpeg"), ("R0lGOD", "image/gif"), ("UklGR", "image/webp")]
        .into_iter()
        .find_map(|(signature, media_type)| base64.starts_with(signature).then_some(media_type))
        .unwrap_or("image/png")
}
