//! Messages in the Chat Completions format.

use serde_json::{Value, json};

use super::{Attachment, Message, PastCall, Role, read_calls};
use crate::json::{FieldError, Fields, to_raw};

pub(super) fn read(mut fields: Fields) -> Result<Message, FieldError> {
    let mut message = Message::new(Role::from(fields.require::<String>("role")?.as_str()), "");
    if let Some(text) = fields.peek("content") {
        message.text = text;
    } else {
        let mut texts: Vec<String> = Vec::new();
        for part in fields.take::<Vec<Fields>>("content")?.unwrap_or_default() {
            match part.peek("text").or_else(|| part.peek("refusal")) {
                Some(text) => texts.push(text),
                None => message.attachments.push(Attachment::Part(part)),
            }
        }
        message.text = texts.join("\n");
    }
    message.reasoning = fields.peek("reasoning_content").or_else(|| fields.peek("reasoning"));
    message.calls = read_calls(&mut fields)?;
    message.call_id = fields.peek("tool_call_id");
    message.tool_name = fields.peek("name").filter(|_| message.role == Role::Tool);
    Ok(message)
}

pub(super) fn write(message: &Message) -> Fields {
    let mut fields = Fields::default().with("role", message.role.as_ref());
    if message.attachments.is_empty() {
        fields.set("content", &message.text);
    } else {
        let text = to_raw(&json!({"type": "text", "text": message.text}));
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
    fields
}

fn write_call(PastCall { id, call }: &PastCall) -> Value {
    json!({"id": id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
}

/// Ollama's images carry no type, so it is read from the signature of the file, as base64 spells it.
fn media_type(base64: &str) -> &'static str {
    [("/9j/", "image/jpeg"), ("R0lGOD", "image/gif"), ("UklGR", "image/webp")]
        .into_iter()
        .find_map(|(signature, media_type)| base64.starts_with(signature).then_some(media_type))
        .unwrap_or("image/png")
}
