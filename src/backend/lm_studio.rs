//! LM Studio, through Chat Completions.
//!
//! How it differs from other such servers, by its documentation of April 2026 and its users' reports:
//! - It refuses a named `tool_choice`, and enforces `required` only on its llama.cpp engine.
//! - Nothing says that `none` keeps the tools in the prompt.
//! - It refuses the `response_format` `json_object`.

use super::chat_completions::Quirks;
use super::generic;
use crate::generation::{CallEnforcement, OwnGrammar, ServerProfile};
use crate::prompt::UnlistedCalls;

pub(super) const OWNER: &str = "organization_owner";

/// llama.cpp builds its grammar from every tool, strict or not.
pub(super) const PROFILE: ServerProfile = ServerProfile {
    own_grammar: OwnGrammar::AllTools,
    enforcement: CallEnforcement::StrictTools,
    unlisted_calls: UnlistedCalls::Lost,
    takes_json_mode: false,
    ..generic::PROFILE
};

pub(super) const QUIRKS: Quirks = Quirks { takes_named_choice: false, constrains_under_none: false, ..generic::QUIRKS };
