//! What a generation gives back, in no server's own terms.

use crate::chat::{ApiError, Call, Extra, Finish, Usage, Wire};
use crate::format::CallDelta;
use crate::json::Fields;

#[derive(Debug)]
pub(crate) enum Output {
    /// A part of the choice with this index.
    Choice(usize, OutputPart),
    Usage(Usage),
}

impl Output {
    /// The length of the text that is searched for calls.
    pub(crate) fn text_bytes(&self) -> usize {
        if let Self::Choice(_, OutputPart::Text(text)) = self { text.len() } else { 0 }
    }
}

#[derive(Debug)]
pub(crate) enum OutputPart {
    Reasoning(String),
    Text(String),
    /// A step of a call that the server has parsed.
    Call(CallDelta<UncheckedCall>),
    /// [`Finish::ToolCalls`] with no call before it means that the server has discarded one.
    Finish(Finish),
    Extra(Wire, Extra),
}

impl OutputPart {
    pub(crate) fn whole_call(call: impl Into<UncheckedCall>) -> Self {
        Self::Call(CallDelta::End(call.into()))
    }
}

/// A whole call that nobody has checked yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct UncheckedCall {
    pub(crate) call: Call,
    pub(crate) id: Option<String>,
    pub(crate) extra: Fields,
}

impl From<Call> for UncheckedCall {
    fn from(call: Call) -> Self {
        Self { call, ..Self::default() }
    }
}

/// Why a generation failed. Each holds the error for the client, in case the turn has no remedy.
#[derive(Debug)]
pub(crate) enum GenerationError {
    /// The model answered, and the server's call parser threw the answer away.
    Unparsed(ApiError),
    /// The token limit ended a call, and the server made an error of that.
    CutOff(ApiError),
    /// The server has no tools for this model.
    NoTools(ApiError),
    /// The server refused the request, and our constraint may be the cause.
    ConstraintRefused(ApiError),
    /// The server is not set up to take a thinking budget.
    BudgetRefused(ApiError),
    Other(ApiError),
}

impl GenerationError {
    pub(crate) fn into_error(self) -> ApiError {
        let (Self::Unparsed(error)
        | Self::CutOff(error)
        | Self::NoTools(error)
        | Self::ConstraintRefused(error)
        | Self::BudgetRefused(error)
        | Self::Other(error)) = self;
        error
    }
}
