//! OpenAI Responses: `POST /v1/responses`.

mod history;
mod item;
#[cfg(test)]
mod tests;
mod tool_list;
mod writer;

use serde_json::json;

use self::item::TextItem;
use self::tool_list::ToolList;
use self::writer::{ClientStyle, ResponseWriter};
use super::body::{self, Parsed};
use super::{Exchange, Protocol, Stamp, openai_error};
use crate::chat::{ApiError, OutputSpec, Request, Wire};
use crate::json::{FieldError, Fields};

/// Fields of this API that mean nothing to a Chat Completions server, or something else.
const VENDOR_FIELDS: [&str; 20] = [
    "access_programs",
    "background",
    "background_options",
    "client_metadata",
    "context_management",
    "image",
    "include",
    "max_tool_calls",
    "metadata",
    "moderation",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "storage_routing",
    "store",
    "stream_options",
    "top_logprobs",
    "truncation",
];

/// Fields that refer to what an earlier request left on the server.
const STATEFUL_FIELDS: [&str; 3] = ["previous_response_id", "conversation", "prompt"];

/// Fields of the request that a response repeats.
const ECHOED_FIELDS: [&str; 11] = [
    "model",
    "instructions",
    "max_output_tokens",
    "metadata",
    "parallel_tool_calls",
    "reasoning",
    "temperature",
    "text",
    "tool_choice",
    "tools",
    "top_p",
];

pub(crate) struct Responses;

impl Protocol for Responses {
    fn name(&self) -> &'static str {
        "responses"
    }

    fn read(&self, body: &[u8], stamp: Stamp) -> Result<Exchange, ApiError> {
        let mut fields = body::parse(body)?;
        refuse_state(&fields)?;
        let echo = echo(&fields);
        fields.retain(|key, _| !VENDOR_FIELDS.contains(&key) && !STATEFUL_FIELDS.contains(&key));

        let mut tool_list = ToolList::take(&mut fields)?;
        let history = history::take(&mut fields, &mut tool_list)?;
        let reasoning: Fields = fields.take("reasoning")?.unwrap_or_default();
        let style = ClientStyle {
            reasoning: if reasoning.has("summary") { TextItem::Summary } else { TextItem::Reasoning },
            client_searches_tools: tool_list.has_search(),
            expects_cut_off: fields.has("max_output_tokens"),
        };
        body::rename(&mut fields, "max_output_tokens", "max_tokens");
        let mut declared = tool_list.into_declared();
        let request = Request {
            model: fields.take("model")?.unwrap_or_default(),
            wire: Wire::OPENAI,
            history: history.into(),
            tool_choice: declared.take_choice(&mut fields)?,
            tools: declared.tools,
            parallel_calls: fields.take("parallel_tool_calls")?,
            output: take_output(&mut fields)?,
            thinking: set_effort(&reasoning, &mut fields),
            thinking_budget: None,
            stream: fields.take("stream")?.unwrap_or(false),
            settings: fields,
        };
        let writer = ResponseWriter::new(stamp, echo, style);
        Ok(Exchange { request, writer: Box::new(writer), hosted_tools: declared.hosted })
    }

    fn error(&self, error: &ApiError) -> Vec<u8> {
        openai_error::body(error).to_bytes()
    }
}

fn refuse_state(fields: &Fields) -> Parsed {
    let background = (fields.peek("background") == Some(true)).then_some("background");
    STATEFUL_FIELDS.into_iter().find(|key| fields.has(key)).or(background).map_or(Ok(()), |key| Err(not_stored(key)))
}

fn not_stored(key: &str) -> FieldError {
    FieldError::new(key, "tooljig stores nothing; send the whole conversation in `input`, with `store: false`")
}

fn echo(fields: &Fields) -> Fields {
    let mut echo = Fields::default()
        .with("model", "")
        .with("parallel_tool_calls", &true)
        .with("tool_choice", "auto")
        .with("tools", &json!([]))
        .with("store", &false);
    for key in ECHOED_FIELDS {
        echo.set_some(key, fields.raw(key));
    }
    echo
}

/// Passes the effort on at one of the levels that local servers know. Returns whether the model should think.
fn set_effort(reasoning: &Fields, settings: &mut Fields) -> Option<bool> {
    let level = match reasoning.peek::<String>("effort")?.as_str() {
        "none" => return Some(false),
        "minimal" | "low" => "low",
        "medium" => "medium",
        _ => "high",
    };
    settings.set("reasoning_effort", level);
    Some(true)
}

fn take_output(fields: &mut Fields) -> Parsed<Option<OutputSpec>> {
    let Some(mut format) = body::nested(fields, "text", |mut text| text.take::<Fields>("format"))?.flatten() else {
        return Ok(None);
    };
    match format.peek::<String>("type").as_deref() {
        Some("json_schema") => {
            let schema = format.require("schema").map_err(|error| error.within("text.format"))?;
            return Ok(Some(OutputSpec { name: format.peek("name"), schema }));
        }
        Some("json_object") => fields.set("response_format", &body::typed("json_object")),
        Some("text") => {}
        _ => return Err(FieldError::new("text.format.type", "expected `text`, `json_object` or `json_schema`")),
    }
    Ok(None)
}
