//! SGLang, through Chat Completions.
//!
//! How 1.0.1 differs from other such servers:
//! - It constrains the calls of strict tools in the model's own syntax, under any `tool_choice` but `none`.
//! - Under `none` it leaves the tools out of the prompt, on `/tokenize` too.
//! - It refuses a `response_format` beside a forced choice. Under `auto` the format wins.

use super::chat_completions::Quirks;
use super::errors::ErrorPhrases;
use super::generic;
use crate::generation::{CallEnforcement, ServerProfile};
use crate::json::Fields;
use crate::prompt::UnlistedCalls;

pub(super) const OWNER: &str = "sglang";

pub(super) const PROFILE: ServerProfile = ServerProfile {
    enforcement: CallEnforcement::StrictTools,
    takes_thinking_budget: true,
    unlisted_calls: UnlistedCalls::Lost,
    ..generic::PROFILE
};

pub(super) const QUIRKS: Quirks = Quirks { constrains_under_none: false, set_thinking_budget, ..generic::QUIRKS };

pub(super) const ERRORS: ErrorPhrases = ErrorPhrases {
    unparsed_call: &[],
    no_tools: &[],
    context_full: &["longer than the model's context length"],
    recurring: &[],
};

/// Asks the server to end a thought. It ignores this silently unless it runs with `--enable-strict-thinking`.
fn set_thinking_budget(body: &mut Fields, tokens: u32) {
    let parameters = body.peek::<Fields>("custom_params").unwrap_or_default();
    body.set("custom_params", &parameters.with("thinking_budget", &tokens));
}
