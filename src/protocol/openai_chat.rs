//! OpenAI Chat Completions: `POST /v1/chat/completions`.

#[cfg(test)]
mod tests;
mod writer;

use self::writer::ChatWriter;
use super::body::Parsed;
use super::chat_body::ChatBody;
use super::tools::{self, DeclaredTools};
use super::{Exchange, Protocol, Stamp, StreamFraming, openai_error};
use crate::chat::{ApiError, History, InputKind, OutputSpec, Request, Wire};
use crate::json::{FieldError, Fields, Raw};

pub(super) const FRAMING: StreamFraming = StreamFraming {
    content_type: "text/event-stream",
    line_ends: 2,
    is_last: |bytes| bytes.ends_with(b"[DONE]\n\n"),
    error_frame: |error| [b"\ndata: ", &OpenAiChat.error(error)[..], b"\n\n"].concat(),
};

pub(crate) struct OpenAiChat;

impl Protocol for OpenAiChat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn wire(&self) -> Option<Wire> {
        Some(Wire::OPENAI)
    }

    fn read(&self, body: &[u8], stamp: Stamp) -> Result<Exchange, ApiError> {
        let ChatBody { messages, tools, mut fields } = ChatBody::parse(body)?;
        refuse_legacy_functions(&mut fields)?;
        let mut declared = DeclaredTools::of_nested(tools)?;
        let mut messages = messages.ok_or_else(|| FieldError::missing("messages"))?;
        if declared.tools.iter().any(|tool| tool.input == InputKind::Text) {
            for message in &mut messages {
                message.set_some("tool_calls", without_custom_calls(message));
            }
        }
        let wants_usage = fields.peek::<Fields>("stream_options").and_then(|options| options.peek("include_usage"));
        let request = Request {
            model: fields.take("model")?.unwrap_or_default(),
            wire: Wire::OPENAI,
            history: History::new(Wire::OPENAI, messages, Vec::new()).into(),
            tool_choice: declared.take_choice(&mut fields)?,
            tools: declared.tools,
            parallel_calls: fields.take("parallel_tool_calls")?,
            output: take_output(&mut fields)?,
            thinking: thinking(&fields),
            thinking_budget: None,
            stream: fields.take("stream")?.unwrap_or(false),
            settings: fields,
        };
        let writer = ChatWriter::new(&stamp, &request.model, wants_usage.unwrap_or(false));
        Ok(Exchange { request, writer: Box::new(writer), hosted_tools: declared.hosted })
    }

    fn error(&self, error: &ApiError) -> Vec<u8> {
        openai_error::body(error).to_bytes()
    }
}

/// A server that still reads these would answer with a call that nobody has checked.
fn refuse_legacy_functions(fields: &mut Fields) -> Parsed {
    if fields.take::<Vec<Raw>>("functions")?.is_some_and(|functions| !functions.is_empty()) {
        return Err(FieldError::new("functions", "this deprecated field is not supported; send `tools`"));
    }
    if fields.remove("function_call").is_some_and(|choice| Fields::of(&choice).is_some()) {
        return Err(FieldError::new("function_call", "this deprecated field is not supported; send `tool_choice`"));
    }
    Ok(())
}

/// The message with its calls to custom tools as the model wrote them, or `None` if it has no such call.
fn without_custom_calls(message: &Fields) -> Option<Vec<Fields>> {
    let mut calls: Vec<Fields> = message.peek("tool_calls")?;
    let mut changed = false;
    for call in &mut calls {
        let Some(custom) = call.peek::<Fields>("custom") else { continue };
        let arguments = tools::text_arguments(&custom.peek::<String>("input")?);
        call.remove("custom");
        call.set("type", "function");
        call.set("function", &Fields::default().with("name", custom.raw("name")?).with("arguments", &arguments));
        changed = true;
    }
    changed.then_some(calls)
}

/// Takes a `response_format` that has a schema. Any other stays for the server.
fn take_output(fields: &mut Fields) -> Parsed<Option<OutputSpec>> {
    let Some(mut format) = fields.get::<Fields>("response_format")? else { return Ok(None) };
    if !matches!(format.peek::<String>("type").as_deref(), Some("json_schema" | "json_object")) {
        return Ok(None);
    }
    // llama.cpp also takes the schema straight beside `type`.
    let mut holder = format.take("json_schema").map_err(|error| error.within("response_format"))?.unwrap_or(format);
    let Some(schema) = holder.remove("schema") else { return Ok(None) };
    fields.remove("response_format");
    Ok(Some(OutputSpec { name: holder.peek("name"), schema }))
}

fn thinking(fields: &Fields) -> Option<bool> {
    let switch = fields.peek::<Fields>("chat_template_kwargs").and_then(|kwargs| kwargs.peek("enable_thinking"));
    switch
        .or_else(|| fields.peek("think"))
        .or_else(|| fields.peek::<String>("reasoning_effort").map(|effort| effort != "none"))
}
