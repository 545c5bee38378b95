//! Reads Ollama's errors: those of its call parsers, and those that it passes on from llama-server.

use http::StatusCode;

use crate::backend::errors::ErrorPhrases;
use crate::chat::ErrorKind;
use crate::generation::GenerationError;
use crate::json::Fields;

/// Ollama ends a run of equal tokens with this error in releases after 0.33, and silently before.
pub(super) const REPEAT_LIMIT: &str = "token repeat limit reached";

pub(in crate::backend) const ERRORS: ErrorPhrases = ErrorPhrases {
    unparsed_call: &[
        "error parsing tool call",
        "tool call parsing failed",
        "failed to parse json",
        "failed to parse xml",
        "xml syntax error",
        "expected element type <",
        "invalid character '",
        "unexpected end of json input",
        "empty function name",
        "incomplete glm tool call",
        "mismatched arg_key and arg_value",
        "glimmer function",
        "glimmer recipient",
        "parse glimmer call",
        "laguna json tool call",
        "empty laguna tool call",
        INVALID_ARGUMENTS,
        REPEAT_LIMIT,
    ],
    no_tools: &["does not support tools"],
    context_full: &["exceeds the context length", "longer than the context length"],
    recurring: &["does not support", "required for format", "requires more system memory", "unable to load model"],
};

const INVALID_ARGUMENTS: &str = "llama-server returned invalid tool call arguments";
/// How Ollama, llama-server and the MLX runner speak of a constraint.
const CONSTRAINT_WORDS: [&str; 4] = ["format", "grammar", "schema", "structured output"];

/// Reads an error response, or with no `status` an error line. `is_constrained` is whether our `format` may be at
/// fault.
pub(super) fn read(status: Option<StatusCode>, body: &[u8], is_constrained: bool) -> GenerationError {
    // From 0.30, the message may be the whole body of an error of llama-server's.
    let message = Fields::parse(body).ok().and_then(|outer| outer.peek::<String>("error"));
    let inner = message.filter(|message| Fields::parse(message.as_bytes()).is_ok_and(|inner| inner.has("error")));
    let is_refusal = matches!(status, Some(StatusCode::BAD_REQUEST | StatusCode::NOT_IMPLEMENTED));
    let names_constraint = |message: &str| CONSTRAINT_WORDS.iter().any(|word| message.to_lowercase().contains(word));
    match GenerationError::read(status, inner.as_ref().map_or(body, String::as_bytes)) {
        GenerationError::Unparsed(error) if is_cut_call(&error.message) => GenerationError::CutOff(error),
        GenerationError::Other(error)
            if error.status == StatusCode::INTERNAL_SERVER_ERROR && is_terse(&error.message) =>
        {
            GenerationError::Unparsed(error)
        }
        GenerationError::Other(error)
            if is_constrained
                && error.kind == ErrorKind::Upstream
                && (is_refusal || names_constraint(&error.message)) =>
        {
            GenerationError::ConstraintRefused(error)
        }
        failure => failure,
    }
}

/// llama-server's grammar keeps a call to JSON, so only the token limit leaves that JSON open.
fn is_cut_call(message: &str) -> bool {
    message.starts_with(INVALID_ARGUMENTS) && message.ends_with("unexpected end of JSON input")
}

/// Whether this is one of the parsers' errors whose words other errors contain too: Qwen XML's and Ministral's.
fn is_terse(message: &str) -> bool {
    message == "EOF"
        || message.starts_with("json: cannot unmarshal")
        || (message.starts_with("tool '") && message.ends_with("' not found"))
}
