//! Reads a server's errors. Their statuses alone don't say whether trying again can help.

use http::StatusCode;

use crate::chat::{ApiError, ErrorKind, Limit};
use crate::json::Fields;

/// A page from a gateway can be long, and its start says enough.
const MAX_PAGE_CHARS: usize = 2000;

/// How the call parsers of llama.cpp b9222, Ollama 0.24 and vLLM begin their complaints, in lower case.
const UNPARSED_CALL: [&str; 12] = [
    "failed to parse input at pos",
    "does not match the expected",
    "error parsing tool call",
    "failed to parse tool call",
    "tool call parsing failed",
    "failed to parse json",
    "failed to parse xml",
    "xml syntax error",
    "invalid character '",
    "unexpected end of json input",
    "empty function name",
    "unexpected tokens remaining in message header",
];

const NO_TOOLS: [&str; 3] = ["does not support tools", "requires --jinja", "requires --enable-auto-tool-choice"];

const CONTEXT_FULL: [&str; 5] = [
    "exceeds the available context size",
    "exceeds the context length",
    "maximum context length",
    "longer than the model's context length",
    "context window",
];

/// Faults of the request or the set-up that servers report as 500.
const RECURRING: [&str; 14] = [
    "jinja",
    "template",
    "json.exception",
    "unsupported",
    "not supported",
    "does not support",
    "json schema",
    "json_schema",
    "failed to parse messages",
    "failed to parse tools",
    "roles must alternate",
    "required for format",
    "requires more system memory",
    "unable to load model",
];

#[derive(Debug)]
pub(crate) enum Failure {
    /// The model answered, and the server's call parser threw the answer away.
    Unparsed(ApiError),
    /// The server has no tools for this model.
    NoTools(ApiError),
    Other(ApiError),
}

impl Failure {
    /// Reads an error response, or with no `status` an error inside a stream.
    pub(crate) fn read(status: Option<StatusCode>, body: &[u8]) -> Self {
        let (message, mut extra) = message_of(body);
        let stated = ["code", "status"].into_iter().find_map(|key| extra.peek::<u16>(key));
        let status =
            status.or_else(|| StatusCode::from_u16(stated?).ok()).map_or(StatusCode::INTERNAL_SERVER_ERROR, |status| {
                if status.is_client_error() || status.is_server_error() { status } else { StatusCode::BAD_GATEWAY }
            });
        let message = if message.is_empty() { format!("the model server answered {status}") } else { message };
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let is_500 = status == StatusCode::INTERNAL_SERVER_ERROR;

        // The parsers quote the model's text, so no other phrase counts once one of theirs is found.
        let (wrap, kind): (fn(ApiError) -> Self, _) = if is_500 && says(&UNPARSED_CALL) {
            (Self::Unparsed, ErrorKind::Upstream)
        } else if says(&NO_TOOLS) {
            (Self::NoTools, ErrorKind::Upstream)
        } else if (is_500 || status == StatusCode::BAD_REQUEST) && says(&CONTEXT_FULL) {
            (Self::Other, ErrorKind::ContextLength)
        } else if is_500 && says(&RECURRING) {
            (Self::Other, ErrorKind::Upstream)
        } else {
            return Self::Other(ApiError {
                extra: Box::new(extra),
                ..ApiError::new(status, ErrorKind::Upstream, message)
            });
        };
        if is_500 {
            // These would still say "server error".
            extra.retain(|key, _| !matches!(key, "code" | "type" | "status"));
        }
        wrap(ApiError { extra: Box::new(extra), ..ApiError::new(StatusCode::BAD_REQUEST, kind, message) })
    }

    pub(crate) fn garbled(cause: impl std::fmt::Display) -> Self {
        Self::Other(ApiError::bad_gateway(format!("the model server's reply cannot be read: {cause}")))
    }

    pub(super) fn long_line(limit: Limit) -> Self {
        Self::Other(ApiError::bad_gateway(limit.refusal("a line of the model server's reply")))
    }

    pub(crate) fn into_error(self) -> ApiError {
        let (Self::Unparsed(error) | Self::NoTools(error) | Self::Other(error)) = self;
        error
    }
}

/// The message of an error body, and the fields beside it.
fn message_of(body: &[u8]) -> (String, Fields) {
    if let Ok(outer) = Fields::parse(body) {
        let mut fields = outer.peek::<Fields>("error").unwrap_or(outer);
        for key in ["message", "error", "detail"] {
            if let Some(message) = fields.text(key) {
                fields.remove(key);
                return (message, fields);
            }
        }
    }
    (String::from_utf8_lossy(body).trim().chars().take(MAX_PAGE_CHARS).collect(), Fields::default())
}
