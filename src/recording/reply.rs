//! What the client got, in no protocol's own terms, so that two runs of a turn can be compared.

use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::chat::{self, ApiError, Delivery, ErrorKind, Finish, Input, ToolSpec};

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct RecordedReply {
    pub(crate) choices: Vec<RecordedChoice>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<RecordedError>,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct RecordedChoice {
    pub(crate) reasoning: String,
    pub(crate) text: String,
    pub(crate) calls: Vec<RecordedCall>,
    /// The finish reason, as Chat Completions spells it.
    pub(crate) finish: String,
}

/// A call without its id, since a server makes new ids in each run.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct RecordedCall {
    pub(crate) name: String,
    pub(crate) arguments: String,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub(crate) struct RecordedError {
    pub(crate) status: u16,
    pub(crate) message: String,
}

impl RecordedReply {
    pub(crate) fn new(choices: Vec<chat::Choice>, error: Option<&ApiError>) -> Self {
        let call = |Delivery { name, namespace, input, .. }| {
            let (Input::Json(arguments) | Input::Text(arguments)) = input;
            RecordedCall { name: ToolSpec::flat_name(namespace.as_deref(), &name), arguments }
        };
        let choice = |chat::Choice { reasoning, text, calls, finish, .. }| {
            let finish = match finish {
                _ if error.is_some() => "error".to_owned(),
                Finish::Stop => "stop".to_owned(),
                Finish::ToolCalls => "tool_calls".to_owned(),
                Finish::Length => "length".to_owned(),
                Finish::Other(reason) => reason,
            };
            RecordedChoice { reasoning, text, calls: calls.into_iter().map(call).collect(), finish }
        };
        Self { choices: choices.into_iter().map(choice).collect(), error: error.map(RecordedError::from) }
    }

    /// Whether `replayed` is this reply. One that was relayed until it broke off has only its error, and no choice.
    pub(crate) fn is_like(&self, replayed: &Self) -> bool {
        self == replayed || (self.choices.is_empty() && self.error.is_some() && self.error == replayed.error)
    }
}

impl From<&ApiError> for RecordedError {
    fn from(error: &ApiError) -> Self {
        Self { status: error.status.as_u16(), message: error.message.clone() }
    }
}

impl From<&RecordedError> for ApiError {
    fn from(RecordedError { status, message }: &RecordedError) -> Self {
        Self::new(StatusCode::from_u16(*status).unwrap_or(StatusCode::BAD_GATEWAY), ErrorKind::Upstream, message)
    }
}
