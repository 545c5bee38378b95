//! Any other server of Chat Completions, such as vLLM, SGLang or LM Studio.

use serde_json::Value;

use super::chat_completions::Completion;
use super::failure::Phrases;
use super::probe::LOAD_TIMEOUT;
use super::{Probe, Tuning};
use crate::chat::ApiError;
use crate::compile::Target;
use crate::generation::{OwnGrammar, Plan, ServerProfile};

pub(super) const PROFILE: ServerProfile = ServerProfile {
    target: Target::Generic,
    own_grammar: OwnGrammar::StrictTools,
    parses_calls: true,
    continues_prefill: false,
    sorts_keys: false,
};

pub(super) const ERRORS: Phrases = Phrases {
    unparsed_call: &["unexpected tokens remaining in message header"],
    no_tools: &["requires --enable-auto-tool-choice"],
    context_full: &["maximum context length", "longer than the model's context length", "context window"],
    recurring: &[],
};

/// These name themselves as their models' owner, and some of them also imitate Ollama's routes.
pub(super) fn is_named(owner: &str) -> bool {
    ["vllm", "sglang", "apple", "koboldcpp", "llama-swap"].contains(&owner)
}

pub(super) fn start(plan: &Plan, tuning: Tuning) -> Result<Completion, ApiError> {
    Completion::new(plan, false, tuning.limits)
}

/// vLLM's `/tokenize` takes the chat request itself.
pub(super) async fn count_tokens(probe: &impl Probe, plan: &Plan, tuning: Tuning) -> Result<Option<u64>, ApiError> {
    tokenize(probe, &start(plan, tuning)?.for_counting()).await
}

pub(super) async fn tokenize(probe: &impl Probe, question: &Value) -> Result<Option<u64>, ApiError> {
    let counted = probe.document("/tokenize", Some(question), LOAD_TIMEOUT).await?.unwrap_or_default();
    Ok(counted["tokens"].as_array().map(|tokens| tokens.len() as u64).filter(|count| *count > 0))
}
