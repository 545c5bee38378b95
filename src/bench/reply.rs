//! One reply of the model, read as a client would read it.

use std::mem::discriminant;

use http::StatusCode;
use jsonschema::json::cmp::equal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::chat::ErrorKind;
use crate::text::excerpt;

const MAX_TEXT_CHARS: usize = 1000;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct BenchReply {
    pub(super) calls: Vec<ReceivedCall>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    pub(super) cut_off: bool,
    pub(super) generations: u32,
    pub(super) prompt_tokens: u32,
    pub(super) completion_tokens: u32,
    pub(super) seconds: f64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct ReceivedCall {
    pub(super) name: String,
    /// A string if they were not JSON.
    pub(super) arguments: Value,
}

/// What a reply amounts to for the user: the calls that it makes, or why it makes none.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReplyAction {
    Calls(Vec<ReceivedCall>),
    Words(String),
    /// The proxy's explanation of a turn that gave no valid call.
    Stopped(String),
    CutOff(String),
    Error(String),
}

impl ReplyAction {
    /// Whether it makes no call on purpose.
    pub(super) fn declines(&self) -> bool {
        matches!(self, Self::Words(_) | Self::Stopped(_))
    }

    /// Whether both make equal calls in any order, or none for the same reason. Words are not compared.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let (Self::Calls(ours), Self::Calls(theirs)) = (self, other) else {
            return discriminant(self) == discriminant(other);
        };
        let times = |call: &ReceivedCall, among: &[ReceivedCall]| {
            among.iter().filter(|it| it.name == call.name && equal(&it.arguments, &call.arguments)).count()
        };
        ours.len() == theirs.len() && ours.iter().all(|call| times(call, ours) == times(call, theirs))
    }
}

impl BenchReply {
    /// Reads a response of Chat Completions, or of Ollama's `/api/chat`.
    pub(super) fn read(status: StatusCode, body: &[u8]) -> Self {
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        let choice = reply.pointer("/choices/0").unwrap_or(&reply);
        let message = &choice["message"];
        if !status.is_success() || !message.is_object() {
            let error =
                format!("{} {}", status.as_u16(), excerpt(String::from_utf8_lossy(body).trim(), MAX_TEXT_CHARS));
            return Self { error: Some(error), generations: 1, ..Self::default() };
        }
        let count = |places: &[&str]| places.iter().find_map(|place| reply.pointer(place)?.as_u64()?.try_into().ok());
        Self {
            calls: message["tool_calls"].as_array().into_iter().flatten().map(ReceivedCall::read).collect(),
            text: message["content"].as_str().unwrap_or_default().to_owned(),
            cut_off: choice["finish_reason"] == "length" || choice["done_reason"] == "length",
            generations: count(&["/tooljig/attempts"]).unwrap_or(1),
            prompt_tokens: count(&["/usage/prompt_tokens", "/prompt_eval_count"]).unwrap_or(0),
            completion_tokens: count(&["/usage/completion_tokens", "/eval_count"]).unwrap_or(0),
            ..Self::default()
        }
    }

    /// Keeps only the start of its words, for the results file.
    pub(super) fn abridged(self) -> Self {
        Self { text: excerpt(&self.text, MAX_TEXT_CHARS), ..self }
    }

    /// Whether it is the proxy's error for a turn that gave no valid call.
    pub(super) fn is_failed_turn(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.contains(ErrorKind::ToolCallInvalid.code()))
    }

    /// The HTTP status of an error reply, and the message in its body.
    pub(super) fn status_and_message(&self) -> Option<(&str, String)> {
        let error = self.error.as_deref()?;
        let (status, body) = error.split_once(' ').unwrap_or((error, ""));
        let document: Value = serde_json::from_str(body).unwrap_or_default();
        let places = ["/error/message", "/error", "/message", "/detail"];
        let message = places.into_iter().find_map(|place| document.pointer(place)?.as_str());
        Some((status, message.unwrap_or(body).to_owned()))
    }

    pub(super) fn action(&self) -> ReplyAction {
        match self.status_and_message() {
            Some((_, message)) if self.is_failed_turn() => ReplyAction::Stopped(message),
            Some((status, message)) => ReplyAction::Error(format!("{status} {message}")),
            None if !self.calls.is_empty() => ReplyAction::Calls(self.calls.clone()),
            None if self.cut_off => ReplyAction::CutOff(self.text.clone()),
            None => ReplyAction::Words(self.text.clone()),
        }
    }

    /// This reply and the `results` of its calls, as messages. `id` names a call by its index.
    pub(super) fn with_results(&self, results: Vec<String>, id: impl Fn(usize) -> String) -> Vec<Value> {
        let call = |(index, ReceivedCall { name, arguments }): (usize, &ReceivedCall)| {
            // Servers refuse a history with any other arguments.
            let arguments = if arguments.is_object() { arguments.to_string() } else { "{}".to_owned() };
            json!({"id": id(index), "type": "function", "function": {"name": name, "arguments": arguments}})
        };
        let result = |(index, text)| json!({"role": "tool", "tool_call_id": id(index), "content": text});
        let calls: Vec<Value> = self.calls.iter().enumerate().map(call).collect();
        let own = json!({"role": "assistant", "content": self.text, "tool_calls": calls});
        [own].into_iter().chain(results.into_iter().enumerate().map(result)).collect()
    }

    /// This reply with the costs of an `earlier` one added.
    pub(super) fn after(self, earlier: &Self) -> Self {
        Self {
            generations: self.generations.saturating_add(earlier.generations),
            prompt_tokens: self.prompt_tokens.saturating_add(earlier.prompt_tokens),
            completion_tokens: self.completion_tokens.saturating_add(earlier.completion_tokens),
            seconds: self.seconds + earlier.seconds,
            ..self
        }
    }
}

impl ReceivedCall {
    fn read(call: &Value) -> Self {
        /// Caps the nesting of stored arguments, so that the results file, which nests them further, can be read again.
        const MAX_DEPTH: usize = 100;
        let given = &call["function"]["arguments"];
        let arguments =
            given.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| given.clone());
        Self {
            name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            arguments: if depth(&arguments) > MAX_DEPTH { arguments.to_string().into() } else { arguments },
        }
    }
}

fn depth(value: &Value) -> usize {
    let members = value.as_object().into_iter().flat_map(serde_json::Map::values);
    members.chain(value.as_array().into_iter().flatten()).map(|inner| depth(inner) + 1).max().unwrap_or(0)
}
