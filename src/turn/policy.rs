//! What the user can set about how a turn treats a model's faults.

use super::Rules;
use crate::chat::ReplyLimits;
use crate::repair;
use crate::schema::UnknownKeys;

/// What the client gets when no valid call came of any attempt.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum OnFailure {
    /// An error, except in a stream, where agents exit or loop on one: there the explanation is text.
    #[default]
    Auto,
    Error,
    Text,
    /// The model's own faulty call.
    Pass,
}

/// What becomes of a value that the user asked for and that the schema does not allow.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum OnConflict {
    /// The turn fails.
    Stop,
    /// The model is made to write a value that fits.
    Force,
}

/// Who tells the model about its tools.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum ToolMode {
    /// The server if it can, for this model.
    #[default]
    Auto,
    Native,
    Prompt,
}

/// Which generations run under our grammar, on a server that also has one of its own.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Constrain {
    /// After a faulty draft.
    Retry,
    Always,
}

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) constrain: Constrain,
    /// Whether a valid call with a value that the conversation does not give is put to a poll.
    pub(crate) careful: bool,
    pub(crate) max_retries: u32,
    pub(crate) on_conflict: OnConflict,
    pub(crate) on_failure: OnFailure,
    pub(crate) repair: repair::Mode,
    pub(crate) tool_mode: ToolMode,
    pub(crate) unknown_keys: UnknownKeys,
    pub(crate) limits: ReplyLimits,
    pub(crate) rules: Rules,
}
