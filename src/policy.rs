//! What the user can set about how a turn treats a model's faults.
//!
//! `config/groups.rs` has the help and the default of each field. The doc comment of a variant is its text in `--help`.

mod rules;

pub(crate) use rules::{ModelRule, Override, PolicyTables, ToolRule};

use crate::chat::ReplyLimits;
use crate::repair;
use crate::schema::UnknownKeys;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub(crate) max_retries: u32,
    pub(crate) on_failure: OnFailure,
    pub(crate) on_conflict: OnConflict,
    pub(crate) unknown_keys: UnknownKeys,
    pub(crate) repair: repair::Mode,
    pub(crate) constrain: Constrain,
    pub(crate) careful: bool,
    pub(crate) skip_check: Vec<CheckName>,
    pub(crate) max_thinking: Option<u32>,
    pub(crate) stream_arguments: bool,
    pub(crate) max_tool_tokens: Option<u64>,
    pub(crate) tool_mode: ToolMode,
    pub(crate) limits: ReplyLimits,
    pub(crate) rules: PolicyTables,
}

/// The checks of a valid reply, in the order in which they run. A loop shows only after repair, since the history has
/// the repaired calls.
#[derive(Clone, Copy, Debug, Eq, PartialEq, serde::Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum CheckName {
    Repeat,
    Copy,
    Evidence,
    Grammar,
    Edit,
    Write,
    Loop,
    Stall,
    Claim,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum OnFailure {
    // Agents exit or loop on an error in a stream.
    /// An error, or in a stream an explanation as text
    Auto,
    /// An error with the code `tool_call_invalid`
    Error,
    /// An explanation as the reply's text
    Text,
    /// The model's own faulty call
    Pass,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum OnConflict {
    /// Make no call, and say why, as --on-failure has it
    Stop,
    /// Make the model write a value that fits, and report the change
    Force,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Constrain {
    /// Only in a retry
    Retry,
    /// In the draft too, from the moment that the model opens a call, where the server and the model allow it
    Always,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::EnumMessage, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ToolMode {
    /// The server, unless it has no tools for the model
    Auto,
    /// Always the server
    Native,
    /// Always tooljig, in the prompt
    Prompt,
}
