//! Any other server of Chat Completions.

use serde_json::Value;

use super::Probe;
use super::chat_completions::Quirks;
use super::errors::ErrorPhrases;
use super::probe::LOAD_TIMEOUT;
use crate::chat::ApiError;
use crate::compile::Target;
use crate::generation::{CallEnforcement, OwnGrammar, ServerProfile};
use crate::prompt::UnlistedCalls;

pub(super) const PROFILE: ServerProfile = ServerProfile {
    target: Target::Generic,
    own_grammar: OwnGrammar::StrictTools,
    parses_calls: true,
    enforcement: CallEnforcement::Constraint,
    continues_prefill: false,
    sorts_keys: false,
    takes_thinking_budget: false,
    unlisted_calls: UnlistedCalls::Parsed,
    takes_json_mode: true,
};

pub(super) const QUIRKS: Quirks =
    Quirks { takes_named_choice: true, constrains_under_none: true, set_thinking_budget: |_, _| {} };

pub(super) const ERRORS: ErrorPhrases =
    ErrorPhrases { unparsed_call: &[], no_tools: &[], context_full: &["context window"], recurring: &[] };

/// Whether `owner` is a server that could pass for Ollama, since it uses that port or imitates those routes.
pub(super) fn is_named(owner: &str) -> bool {
    ["apple", "koboldcpp"].contains(&owner)
}

pub(super) async fn tokenize(probe: &impl Probe, question: &Value) -> Result<Option<u64>, ApiError> {
    let counted = probe.document("/tokenize", Some(question), LOAD_TIMEOUT).await?.unwrap_or_default();
    Ok(counted["tokens"].as_array().map(|tokens| tokens.len() as u64).filter(|count| *count > 0))
}
