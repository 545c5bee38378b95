//! vLLM, through Chat Completions.
//!
//! How 0.32 and 0.35 differ from other such servers:
//! - They constrain the calls of strict tools in the model's own syntax, under any `tool_choice` but `none`.
//! - Under `none`, some parsers delete text that looks like a call, and a flag takes the tools out of the prompt.
//! - `/tokenize` takes the chat request itself.

use super::chat_completions::Quirks;
use super::errors::ErrorPhrases;
use super::generic;
use crate::generation::{CallEnforcement, ServerProfile};

pub(super) const OWNER: &str = "vllm";
/// Refused by name unless the reasoning parser knows the marks of a thought.
pub(super) const THINKING_BUDGET: &str = "thinking_token_budget";

pub(super) const PROFILE: ServerProfile =
    ServerProfile { enforcement: CallEnforcement::StrictTools, takes_thinking_budget: true, ..generic::PROFILE };

pub(super) const QUIRKS: Quirks = Quirks {
    constrains_under_none: false,
    set_thinking_budget: |body, tokens| body.set(THINKING_BUDGET, &tokens),
    ..generic::QUIRKS
};

pub(super) const ERRORS: ErrorPhrases = ErrorPhrases {
    unparsed_call: &["unexpected tokens remaining in message header"],
    no_tools: &["requires --enable-auto-tool-choice", "requires --tool-call-parser"],
    context_full: &["maximum context length"],
    recurring: &[],
};
