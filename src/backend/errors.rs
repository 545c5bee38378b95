//! Reads a server's errors. Their statuses alone don't say whether trying again can help.

use http::StatusCode;

use super::kind::ERRORS;
use super::vllm;
use crate::chat::{ApiError, ErrorKind, Limit};
use crate::generation::GenerationError;
use crate::json::Fields;

/// A page from a gateway can be long, and its start says enough.
const MAX_PAGE_CHARS: usize = 2000;

/// How one kind of server words its errors, in lower case.
pub(super) struct ErrorPhrases {
    /// The complaints of its call parser.
    pub(super) unparsed_call: &'static [&'static str],
    pub(super) no_tools: &'static [&'static str],
    pub(super) context_full: &'static [&'static str],
    /// Faults of the request or the set-up that it reports as 500.
    pub(super) recurring: &'static [&'static str],
}

impl GenerationError {
    /// Reads an error response, or with no `status` an error inside a stream.
    pub(crate) fn read(status: Option<StatusCode>, body: &[u8]) -> Self {
        let (message, extra) = message_of(body);
        let stated = ["code", "status"].into_iter().find_map(|key| extra.peek::<u16>(key));
        let status =
            status.or_else(|| StatusCode::from_u16(stated?).ok()).map_or(StatusCode::INTERNAL_SERVER_ERROR, |status| {
                if status.is_client_error() || status.is_server_error() { status } else { StatusCode::BAD_GATEWAY }
            });
        let message = if message.is_empty() { format!("the model server answered {status}") } else { message };
        let lower = message.to_lowercase();
        let says =
            |pick: fn(&ErrorPhrases) -> &[&str]| ERRORS.iter().flat_map(pick).any(|phrase| lower.contains(phrase));
        let is_500 = status == StatusCode::INTERNAL_SERVER_ERROR;
        let as_sent = ApiError { extra: Box::new(extra), ..ApiError::new(status, ErrorKind::Upstream, message) };
        // Clients retry a 500, so an error that will come again becomes a 400.
        let lasting = |mut error: ApiError, kind| {
            error.extra.retain(|key, _| !(is_500 && matches!(key, "code" | "type" | "status")));
            ApiError { status: StatusCode::BAD_REQUEST, kind, ..error }
        };

        // The parsers quote the model's text, so no other phrase counts once one of theirs is found.
        if is_500 && says(|it| it.unparsed_call) {
            Self::Unparsed(as_sent)
        } else if lower.contains(vllm::THINKING_BUDGET) {
            Self::BudgetRefused(lasting(as_sent, ErrorKind::Upstream))
        } else if says(|it| it.no_tools) {
            Self::NoTools(lasting(as_sent, ErrorKind::Upstream))
        } else if (is_500 || status == StatusCode::BAD_REQUEST) && says(|it| it.context_full) {
            Self::Other(lasting(as_sent, ErrorKind::ContextLength))
        } else if is_500 && says(|it| it.recurring) {
            Self::Other(lasting(as_sent, ErrorKind::Upstream))
        } else {
            Self::Other(as_sent)
        }
    }

    pub(crate) fn garbled(cause: impl std::fmt::Display) -> Self {
        Self::Other(ApiError::bad_gateway(format!("the model server's reply cannot be read: {cause}")))
    }

    pub(super) fn long_line(limit: Limit) -> Self {
        Self::Other(ApiError::bad_gateway(limit.refusal("a line of the model server's reply")))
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
