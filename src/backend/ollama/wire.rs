//! The format of Ollama's `/api/chat`, and how messages and settings are carried between it and Chat Completions.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::chat::{Attachment, Message, PastCall, Request, Role, Wire, WireFormat};
use crate::json::{FieldError, Fields, Quoted};

pub(crate) const WIRE: Wire = Wire(&OllamaFormat);

/// Top-level fields of Chat Completions, as local servers extend it, that are `options` of the same name on Ollama.
const SAMPLING: [&str; 12] = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "typical_p",
    "seed",
    "stop",
    "frequency_penalty",
    "presence_penalty",
    "repeat_penalty",
    "repeat_last_n",
    "mirostat",
];

struct OllamaFormat;

impl WireFormat for OllamaFormat {
    fn name(&self) -> &'static str {
        "Ollama"
    }

    fn read_message(&self, fields: &Fields) -> Result<Message, FieldError> {
        let mut message = Message::new(Role::required_of(fields)?, "");
        message.text = match Quoted::peek(fields, "content") {
            Some(text) => text,
            None => fields.get::<String>("content")?.unwrap_or_default().into(),
        };
        let images: Vec<String> = fields.get("images")?.unwrap_or_default();
        message.attachments = images.into_iter().map(Attachment::Base64).collect();
        message.reasoning = fields.get("thinking")?;
        message.calls = PastCall::all_of(fields)?;
        message.call_id = fields.peek("tool_call_id");
        message.tool_name = fields.peek("tool_name").or_else(|| fields.peek("name"));
        Ok(message)
    }

    fn write_message(&self, message: &Message) -> Result<Fields, FieldError> {
        let mut fields = Fields::default().with("role", message.role.as_ref());
        fields.set_raw("content", message.text.to_raw());
        fields.set_unless_empty("images", &message.attachments.iter().map(base64).collect::<Result<Vec<_>, _>>()?);
        fields.set_some("thinking", message.reasoning.as_ref());
        fields.set_unless_empty("tool_calls", &message.calls.iter().map(write_call).collect::<Result<Vec<_>, _>>()?);
        fields.set_some("tool_call_id", message.call_id.as_ref());
        fields.set_some("tool_name", message.tool_name.as_ref());
        Ok(fields)
    }

    fn quotes_arguments(&self) -> bool {
        false
    }

    fn limit_reply(&self, settings: &mut Fields, tokens: u32) {
        let options = settings.peek::<Fields>("options").unwrap_or_default();
        settings.set("options", &options.with("num_predict", &tokens).with("temperature", &0));
    }

    fn switch_thinking_off(&self, settings: &mut Fields) {
        settings.set("think", &false);
    }

    fn translate_settings(&self, settings: &mut Fields) {
        // The other options say how Ollama loads a model.
        let mut options = settings.take::<Fields>("options").ok().flatten().unwrap_or_default();
        for key in SAMPLING {
            settings.set_some(key, options.remove(key));
        }
        // Ollama's negative limits mean "none".
        settings.set_some("max_tokens", options.peek::<u64>("num_predict").filter(|limit| *limit > 0));
        if settings.peek::<String>("format").is_some_and(|format| format == "json") {
            settings.set("response_format", &json!({"type": "json_object"}));
        }
        let effort = settings.peek::<String>("think");
        settings.set_some("reasoning_effort", effort);
        settings.retain(|key, _| !matches!(key, "format" | "think" | "keep_alive" | "truncate" | "shift"));
    }

    /// Ollama's clients load and unload a model with a chat of no messages.
    fn load_command(&self, request: &Request) -> Option<&'static str> {
        let unloads = || request.settings.text("keep_alive").is_some_and(|time| matches!(time.as_str(), "0" | "0s"));
        request.history.raw().is_empty().then(|| if unloads() { "unload" } else { "load" })
    }

    fn cached_tokens(&self, details: &Map<String, Value>) -> Option<u64> {
        details.get("prompt_eval_cached_count")?.as_u64()
    }
}

#[derive(Serialize)]
struct OllamaCall<'a> {
    id: Option<&'a str>,
    function: OllamaFunction<'a>,
}

#[derive(Serialize)]
struct OllamaFunction<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

fn write_call(PastCall { id, call }: &PastCall) -> Result<OllamaCall<'_>, FieldError> {
    let arguments = serde_json::from_str(&call.arguments)
        .map_err(|error| FieldError::new("tool_calls.function.arguments", error.to_string()))?;
    Ok(OllamaCall { id: id.as_deref(), function: OllamaFunction { name: &call.name, arguments } })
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

/// The values of `think` that we send Ollama for a model. It refuses to switch on what it does not list as thinking.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) enum Think {
    #[default]
    Never,
    OnlyOff,
    UpToHigh,
    UpToMax,
}

/// The settings of `request` as Ollama takes them: the top-level fields, and the `options`.
pub(super) fn settings_of(request: &Request, think: Think) -> (Fields, Fields) {
    let mut settings = request.settings.clone();
    let given = settings.take::<Fields>("options").ok().flatten().unwrap_or_default();
    if request.wire == WIRE {
        return (settings, given);
    }

    let mut options = Fields::default();
    if let Some(stop) = settings.peek::<String>("stop") {
        settings.set("stop", &[stop]);
    }
    for key in SAMPLING {
        options.set_some(key, settings.remove(key));
    }
    options.set_some("repeat_penalty", settings.remove("repetition_penalty"));
    for key in ["max_tokens", "max_completion_tokens"] {
        options.set_some("num_predict", settings.remove(key));
    }
    // goose sends Ollama's `options` inside a Chat request.
    options.extend(given);

    let format = settings.take::<Fields>("response_format").ok().flatten().and_then(|format| format.peek("type"));
    if format.is_some_and(|format: String| format != "text") {
        settings.set("format", "json");
    }
    if think != Think::Never && !settings.has("think") {
        let effort = settings.peek::<String>("reasoning_effort");
        match effort.or_else(|| settings.peek::<Fields>("reasoning")?.peek("effort")).as_deref() {
            Some("none") => settings.set("think", &false),
            _ if think == Think::OnlyOff => settings.set_some("think", request.thinking.filter(|thinking| !thinking)),
            Some("xhigh" | "max") if think == Think::UpToMax => settings.set("think", "max"),
            Some("minimal") => settings.set("think", "low"),
            Some(level @ ("low" | "medium" | "high")) => settings.set("think", level),
            _ => settings.set_some("think", request.thinking),
        }
    }
    (settings, options)
}
