//! Messages in the format of Ollama's `/api/chat`.

use serde_json::value::RawValue;

use super::{Attachment, Message, PastCall, Role, read_calls};
use crate::json::{FieldError, Fields};

pub(super) fn read(mut fields: Fields) -> Result<Message, FieldError> {
    let role = Role::from(fields.require::<String>("role")?.as_str());
    let mut message = Message::new(role, fields.take::<String>("content")?.unwrap_or_default());
    let images: Vec<String> = fields.take("images")?.unwrap_or_default();
    message.attachments = images.into_iter().map(Attachment::Base64).collect();
    message.reasoning = fields.take("thinking")?;
    message.calls = read_calls(&mut fields)?;
    message.call_id = fields.peek("tool_call_id");
    message.tool_name = fields.peek("tool_name").or_else(|| fields.peek("name"));
    Ok(message)
}

pub(super) fn write(message: &Message) -> Result<Fields, FieldError> {
    let mut fields = Fields::default().with("role", message.role.as_ref()).with("content", &message.text);
    fields.set_unless_empty("images", &message.attachments.iter().map(base64).collect::<Result<Vec<_>, _>>()?);
    fields.set_some("thinking", message.reasoning.as_ref());
    fields.set_unless_empty("tool_calls", &message.calls.iter().map(write_call).collect::<Result<Vec<_>, _>>()?);
    fields.set_some("tool_call_id", message.call_id.as_ref());
    fields.set_some("tool_name", message.tool_name.as_ref());
    Ok(fields)
}

fn write_call(PastCall { id, call }: &PastCall) -> Result<Fields, FieldError> {
    let arguments: &RawValue = serde_json::from_str(&call.arguments)
        .map_err(|error| FieldError::new("tool_calls.function.arguments", error.to_string()))?;
    let function = Fields::default().with("name", &call.name).with("arguments", arguments);
    Ok(Fields::default().with("id", id).with("function", &function))
}

/// Ollama takes audio in `images` too.
fn base64(attachment: &Attachment) -> Result<String, FieldError> {
    let part = match attachment {
        Attachment::Base64(data) => return Ok(data.clone()),
        Attachment::Part(part) => part,
    };
    let inner = |outer: &str, key: &str| part.peek::<Fields>(outer)?.peek::<String>(key);
    if let Some(url) = inner("image_url", "url").or_else(|| part.peek("image_url")) {
        let data = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let reason = "Ollama takes an image only as a base64 `data:` URL";
        return data.map(|(_, data)| data.to_owned()).ok_or_else(|| FieldError::new("content", reason));
    }
    inner("input_audio", "data").ok_or_else(|| {
        let kind = part.peek::<String>("type").unwrap_or_default();
        FieldError::new("content", format!("Ollama takes no content of type {kind:?}"))
    })
}
