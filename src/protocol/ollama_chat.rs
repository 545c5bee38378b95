//! Ollama's own API: `POST /api/chat`.

#[cfg(test)]
mod tests;
mod writer;

use self::writer::OllamaWriter;
use super::chat_body::ChatBody;
use super::tools::DeclaredTools;
use super::{Exchange, Protocol, Stamp, StreamFraming};
use crate::backend::ollama::WIRE;
use crate::chat::{ApiError, History, OutputSpec, Request, Wire};
use crate::json::Fields;

pub(super) const FRAMING: StreamFraming = StreamFraming {
    content_type: "application/x-ndjson",
    line_ends: 1,
    is_last: |bytes| memchr::memmem::find(bytes, br#""done":true"#).is_some(),
    // Ollama's own client fails on a blank line.
    error_frame: |error| [&OllamaChat.error(error)[..], b"\n"].concat(),
};

pub(crate) struct OllamaChat;

impl Protocol for OllamaChat {
    fn name(&self) -> &'static str {
        "ollama"
    }

    fn wire(&self) -> Option<Wire> {
        Some(WIRE)
    }

    fn read(&self, body: &[u8], stamp: Stamp) -> Result<Exchange, ApiError> {
        let ChatBody { messages, tools, mut fields } = ChatBody::parse(body)?;
        let mut declared = DeclaredTools::of_nested(tools)?;
        let request = Request {
            model: fields.take("model")?.unwrap_or_default(),
            wire: WIRE,
            // A request with no messages loads or unloads the model.
            history: History::new(WIRE, messages.unwrap_or_default(), Vec::new()).into(),
            // Ollama itself ignores these two fields.
            tool_choice: declared.take_choice(&mut fields)?,
            parallel_calls: fields.take("parallel_tool_calls")?,
            tools: declared.tools,
            output: take_output(&mut fields),
            thinking: fields.peek("think").or_else(|| fields.peek::<String>("think").map(|level| level != "none")),
            thinking_budget: None,
            stream: fields.take("stream")?.unwrap_or(true),
            settings: fields,
        };
        let writer = OllamaWriter::new(&stamp, &request.model);
        Ok(Exchange { request, writer: Box::new(writer), hosted_tools: declared.hosted })
    }

    fn error(&self, error: &ApiError) -> Vec<u8> {
        error_body(error).to_bytes()
    }
}

/// Takes a `format` that is a schema. `"json"` stays for the server.
fn take_output(fields: &mut Fields) -> Option<OutputSpec> {
    fields.raw("format").filter(|format| format.get().starts_with('{'))?;
    fields.remove("format").map(|schema| OutputSpec { name: None, schema })
}

/// Ollama's errors are only text. Its clients ignore the `code` that we add.
fn error_body(error: &ApiError) -> Fields {
    let mut body = Fields::default().with("error", &error.message).with("code", error.kind.code());
    body.extend(error.own_fields());
    body
}
