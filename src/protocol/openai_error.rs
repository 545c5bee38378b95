//! The error object of both OpenAI APIs.

use crate::chat::{ApiError, ErrorKind};
use crate::json::Fields;

/// Agents compact their history when an error has one of these phrases, from OpenAI, llama.cpp and vLLM.
const OVERFLOW_PHRASES: [&str; 3] =
    ["exceeds the context window", "exceeds the available context size", "maximum context length is"];

pub(super) fn message(error: &ApiError) -> String {
    let recognised = || OVERFLOW_PHRASES.iter().any(|phrase| error.message.contains(phrase));
    if error.kind == ErrorKind::ContextLength && !recognised() {
        format!("the input exceeds the context window: {}", error.message)
    } else {
        error.message.clone()
    }
}

pub(super) fn body(error: &ApiError) -> Fields {
    let kind = match error.status.as_u16() {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    // The code comes first, since clients that log an error often keep only its start.
    let mut object = Fields::default().with("code", error.kind.code()).with("message", "");
    object.extend(Fields::default().with("type", kind).with("param", &()));
    object.extend((*error.extra).clone());
    object.set("message", &message(error));
    // The server's own code says more than `upstream_error`, but clients act on our other codes.
    if error.kind != ErrorKind::Upstream || !error.extra.has("code") {
        object.set("code", error.kind.code());
    }
    Fields::default().with("error", &object)
}
