//! Anthropic Messages: `POST /v1/messages` and `POST /v1/messages/count_tokens`.

mod history;
#[cfg(test)]
mod tests;
mod writer;

use self::writer::MessageWriter;
use super::body::{self, Parsed};
use super::tools::{self, DeclaredTools};
use super::{Exchange, Protocol, Stamp};
use crate::chat::{ApiError, ErrorKind, OutputSpec, Request, ToolChoice, ToolSpec, Wire};
use crate::json::{FieldError, Fields};

/// Fields of this API that mean nothing to a Chat Completions server, or something else.
const VENDOR_FIELDS: [&str; 13] = [
    "anthropic_beta",
    "anthropic_version",
    "betas",
    "cache_control",
    "compaction",
    "container",
    "context_management",
    "diagnostics",
    "inference_geo",
    "metadata",
    "service_tier",
    "speed",
    "thread",
];

/// Claude Code sends this tool only to switch deferred loading on. It must never be called.
const PLACEHOLDER_TOOL: &str = "DeferredToolPlaceholder";

pub(crate) struct Anthropic;

impl Anthropic {
    /// Reads the body of a `count_tokens` request.
    pub(crate) fn read_count(body: &[u8]) -> Result<Request, ApiError> {
        Ok(read_request(body::parse(body)?)?.0)
    }

    /// The JSON body of the reply to a `count_tokens` request.
    pub(crate) fn count_reply(input_tokens: u64) -> Vec<u8> {
        Fields::default().with("input_tokens", &input_tokens).to_bytes()
    }
}

impl Protocol for Anthropic {
    fn name(&self) -> &'static str {
        "anthropic"
    }

    fn read(&self, body: &[u8], stamp: Stamp) -> Result<Exchange, ApiError> {
        let (request, hosted_tools) = read_request(body::parse(body)?)?;
        let writer = MessageWriter::new(&stamp, &request.model);
        Ok(Exchange { request, writer: Box::new(writer), hosted_tools })
    }

    fn error(&self, error: &ApiError) -> Vec<u8> {
        error_body(error).to_bytes()
    }
}

/// The request, and the types of its hosted tools.
fn read_request(mut fields: Fields) -> Parsed<(Request, Vec<String>)> {
    if fields.peek::<Fields>("thread").is_some_and(|thread| thread.peek("type") != Some("create")) {
        return Err(FieldError::new("thread", "tooljig stores nothing, so send the whole history in `messages`"));
    }
    let mut declared = take_tools(&mut fields)?;
    let (tool_choice, parallel_calls) = body::nested(&mut fields, "tool_choice", tool_choice)?.unwrap_or_default();
    fields.retain(|key, _| !VENDOR_FIELDS.contains(&key));
    body::rename(&mut fields, "stop_sequences", "stop");
    let model = fields.take("model")?.unwrap_or_default();
    let history = history::take(&mut fields, &mut declared)?;
    let thinking_budget = fields.peek::<Fields>("thinking").and_then(|thinking| thinking.peek("budget_tokens"));
    let thinking = body::nested(&mut fields, "thinking", thinking)?.flatten();
    if thinking.is_none() {
        fields.set_some("reasoning_effort", effort(&fields));
    }
    let request = Request {
        model,
        wire: Wire::OPENAI,
        history: history.into(),
        tools: declared.tools,
        tool_choice,
        parallel_calls,
        output: take_output(&mut fields)?,
        thinking,
        thinking_budget,
        stream: fields.take("stream")?.unwrap_or(false),
        settings: fields,
    };
    Ok((request, declared.hosted))
}

fn take_tools(fields: &mut Fields) -> Parsed<DeclaredTools> {
    let mut declared = DeclaredTools::default();
    body::each(fields, "tools", |tool| declare(&mut declared, tool))?;
    if fields.take::<Vec<Fields>>("mcp_servers")?.is_some_and(|servers| !servers.is_empty()) {
        declared.hosted.push("mcp_servers".to_owned());
    }
    Ok(declared)
}

fn declare(declared: &mut DeclaredTools, mut tool: Fields) -> Parsed {
    let parameters = tool.remove("input_schema");
    match tool.take::<String>("type")? {
        // The vendor's own tools, such as `bash_20250124`, have schemas that only its models know.
        Some(kind) if kind != "custom" && parameters.is_none() => declared.hosted.push(kind),
        _ if tool.peek("name") == Some(PLACEHOLDER_TOOL) => {}
        _ => {
            let examples = tool.remove("input_examples");
            let mut spec = ToolSpec { parameters, extra: Fields::default(), ..tools::function(tool)? };
            if let Some(examples) = examples {
                tools::describe(&mut spec, &format!("Examples of arguments: {examples}"));
            }
            declared.tools.push(spec);
        }
    }
    Ok(())
}

/// The choice, and whether calls may be parallel.
fn tool_choice(mut choice: Fields) -> Parsed<(ToolChoice, Option<bool>)> {
    let parallel_calls = choice.take::<bool>("disable_parallel_tool_use")?.map(|disabled| !disabled);
    let choice = match choice.require::<String>("type")?.as_str() {
        "auto" => ToolChoice::Auto,
        "none" => ToolChoice::None,
        "any" => ToolChoice::Required,
        "tool" => ToolChoice::Named(choice.require("name")?),
        other => {
            return Err(FieldError::new("type", format!("expected `auto`, `none`, `any` or `tool`, not `{other}`")));
        }
    };
    Ok((choice, parallel_calls))
}

fn thinking(mut thinking: Fields) -> Parsed<Option<bool>> {
    Ok(match thinking.require::<String>("type")?.as_str() {
        "enabled" => Some(true),
        // `between_tools` means no thought before the reply.
        "disabled" | "between_tools" => Some(false),
        // `adaptive` leaves it to the model.
        _ => None,
    })
}

/// The effort, at one of the levels that local servers know.
fn effort(fields: &Fields) -> Option<&'static str> {
    let effort: String = fields.peek::<Fields>("output_config")?.peek("effort")?;
    Some(["low", "medium"].into_iter().find(|level| *level == effort).unwrap_or("high"))
}

fn take_output(fields: &mut Fields) -> Parsed<Option<OutputSpec>> {
    let spec = |mut format: Fields| Ok(OutputSpec { name: None, schema: format.require("schema")? });
    let current = body::nested(fields, "output_config", |mut config| body::nested(&mut config, "format", spec))?;
    // The field's name while the feature was in beta.
    let beta = body::nested(fields, "output_format", spec)?;
    Ok(current.flatten().or(beta))
}

fn error_body(error: &ApiError) -> Fields {
    let kind = match error.status.as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        503 | 529 => "overloaded_error",
        504 => "timeout_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    // This API has no code for an overflow. Its clients look for these words.
    let prefix = if error.kind == ErrorKind::ContextLength { "prompt is too long: " } else { "" };
    let mut detail = body::typed(kind).with("message", &format!("{prefix}{error}")).with("code", error.kind.code());
    detail.extend(error.own_fields());
    body::typed("error").with("error", &detail)
}
