//! An error for the client, before it is put in the client's protocol.

use http::{HeaderMap, StatusCode};

use crate::json::{FieldError, Fields};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ErrorKind {
    /// The request is at fault, or is one that we refuse.
    Request,
    /// The prompt does not fit the model's context.
    ContextLength,
    /// The model wrote no valid call, however often it was asked.
    ToolCallInvalid,
    /// The model wrote no answer that fits the requested schema.
    OutputInvalid,
    /// The server refused, failed or could not be reached.
    Upstream,
}

impl ErrorKind {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Request => "invalid_request",
            Self::ContextLength => "context_length_exceeded",
            Self::ToolCallInvalid => "tool_call_invalid",
            Self::OutputInvalid => "output_invalid",
            Self::Upstream => "upstream_error",
        }
    }
}

/// An error for the client. Clients retry a 5xx in a loop, so only an error that may pass has such a status.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ApiError {
    pub(crate) status: StatusCode,
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    /// The other fields of a Chat Completions server's own error object, or those that say why we stopped a turn.
    pub(crate) extra: Box<Fields>,
    /// Those of the server's response that the client should get, such as `Retry-After`.
    pub(crate) headers: Option<Box<HeaderMap>>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { status, kind, message: message.into(), extra: Box::default(), headers: None }
    }

    /// The fields that say why we stopped a turn, which every protocol passes on.
    pub(crate) fn own_fields(&self) -> Fields {
        let is_ours = matches!(self.kind, ErrorKind::ToolCallInvalid | ErrorKind::OutputInvalid);
        if is_ours { Fields::clone(&self.extra) } else { Fields::default() }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, ErrorKind::Request, message)
    }

    pub(crate) fn bad_gateway(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, ErrorKind::Upstream, message)
    }
}

impl From<FieldError> for ApiError {
    fn from(error: FieldError) -> Self {
        Self::bad_request(error.to_string())
    }
}
