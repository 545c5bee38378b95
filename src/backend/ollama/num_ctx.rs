//! Chooses Ollama's `num_ctx`. Each change reloads the model, so a model's size only ever grows, and in large steps.
//!
//! The server's own size is 4,096, 32,768 or 262,144 by video memory, or the user's setting, and no route tells it.
//! So a request names no size until the server has refused a prompt, or has shown the size that it chose.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::value::RawValue;

use super::OllamaModel;
use crate::backend::ToolDefinition;
use crate::json::Fields;
use crate::prompt::TOKENS_PER_IMAGE;

const SMALLEST_DEFAULT: u64 = 4096;
/// Fewer than in our usual estimate, since a context that turns out too small costs a second load.
const BYTES_PER_TOKEN: usize = 3;
/// A reply that overruns the context makes Ollama drop part of the prompt, silently.
const ROOM_FOR_THE_REPLY: u64 = 1024;
const MAX_ROOM_FOR_THOUGHT: u64 = 8192;

/// The context of each model. These never expire, since a context that shrank and grew would reload its model twice.
#[derive(Debug, Default)]
pub(crate) struct ContextWindows(Mutex<HashMap<String, Arc<ContextWindow>>>);

impl ContextWindows {
    pub(super) fn of(&self, model: &str) -> Arc<ContextWindow> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(model.to_owned()).or_default().clone()
    }
}

/// What we know of one model's context. All requests for that model share it.
#[derive(Debug, Default)]
pub(super) struct ContextWindow(Mutex<Sizes>);

#[derive(Clone, Copy, Debug, Default)]
struct Sizes {
    /// `None` while the server's own size has been enough.
    raised: Option<u64>,
    /// The largest size that the model was loaded with after a request that named none.
    seen: Option<u64>,
    /// Whether the last request named no size. Otherwise the loaded size may be a client's, and below the server's own.
    is_left_to_server: bool,
}

impl ContextWindow {
    /// `size` is the model's in `/api/ps`.
    pub(super) fn note_loaded(&self, size: Option<u64>) {
        let mut sizes = self.sizes();
        if sizes.is_left_to_server {
            sizes.seen = sizes.seen.max(size);
        }
    }

    pub(super) fn note_clients_size(&self) {
        self.sizes().is_left_to_server = false;
    }

    /// Keeps a size of ours that the server has taken a prompt with. One that was refused may be below the server's
    /// own.
    pub(super) fn note_accepted(&self, size: Option<u64>) {
        let mut sizes = self.sizes();
        sizes.raised = sizes.raised.max(size);
        sizes.is_left_to_server = size.is_none();
    }

    fn sizes(&self) -> MutexGuard<'_, Sizes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A prompt that did not fit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overflow {
    pub(super) estimate: u64,
    /// The `num_ctx` of the request.
    pub(super) tried: Option<u64>,
    /// The tokens of the prompt and of the context, which the server's error has from 0.30.
    pub(super) counted: Option<(u64, u64)>,
}

/// What stops a context from growing.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub(super) enum ContextCap {
    #[error("the model was trained for {0} tokens")]
    Trained(u64),
    #[error("--max-context allows {0} tokens")]
    Flag(u64),
}

impl ContextCap {
    fn of(model: &OllamaModel, max_context: u64) -> Self {
        model.trained_context.filter(|trained| *trained <= max_context).map_or(Self::Flag(max_context), Self::Trained)
    }

    fn tokens(&self) -> u64 {
        let (Self::Trained(tokens) | Self::Flag(tokens)) = self;
        *tokens
    }
}

/// The most tokens that a turn can have.
pub(super) fn largest(model: &OllamaModel, max_context: u64) -> Option<u64> {
    if model.has_fixed_context {
        return model.trained_context;
    }
    // Ollama cuts a Modelfile's size down to the trained one.
    Some(ContextCap::of(model, max_context.max(model.stated_context.unwrap_or(0))).tokens())
}

pub(super) fn estimate_tokens(messages: &[Fields], tools: &[ToolDefinition]) -> u64 {
    let tokens = |message: &Fields| {
        let images: Vec<&RawValue> = message.peek("images").unwrap_or_default();
        let image_bytes: usize = images.iter().map(|image| image.get().len()).sum();
        (message.size().saturating_sub(image_bytes) / BYTES_PER_TOKEN) as u64 + images.len() as u64 * TOKENS_PER_IMAGE
    };
    messages.iter().map(tokens).chain(tools.iter().map(|tool| (tool.size() / BYTES_PER_TOKEN) as u64)).sum()
}

/// The tokens of a prompt and its reply.
fn with_reply(model: &OllamaModel, tokens: u64) -> u64 {
    let thought = if model.profile.thinks { (tokens / 3).min(MAX_ROOM_FOR_THOUGHT) } else { 0 };
    tokens.saturating_add(thought.max(ROOM_FOR_THE_REPLY))
}

fn next_step(tokens: u64) -> u64 {
    tokens.checked_next_power_of_two().unwrap_or(tokens)
}

/// The `num_ctx` for a prompt of about `tokens`, or `None` to leave the size to the server.
pub(super) fn size_for(model: &OllamaModel, tokens: u64, max_context: u64) -> Option<u64> {
    if model.has_fixed_context {
        return None;
    }
    let mut sizes = model.window.sizes();
    // A client that bypasses us may have loaded the model, so a prompt far beyond the seen size waits for a refusal.
    let seen = sizes.seen.filter(|seen| tokens / 2 < *seen);
    let current = sizes.raised.max(model.stated_context).or(seen)?;
    let needed = with_reply(model, tokens);
    let wanted = next_step(needed).min(ContextCap::of(model, max_context).tokens());
    if needed > current && wanted > current {
        sizes.raised = Some(wanted);
    }
    sizes.raised.filter(|raised| Some(*raised) > model.stated_context)
}

/// The size to try next.
pub(super) fn grow(model: &OllamaModel, overflow: Overflow, max_context: u64) -> Result<u64, ContextCap> {
    let limit = ContextCap::of(model, max_context);
    let Sizes { raised, seen, .. } = *model.window.sizes();
    let (counted_prompt, counted_context) = overflow.counted.unzip();
    let too_small = overflow.tried.max(counted_context).or(model.stated_context).or(seen);
    if too_small.max(counted_prompt).is_some_and(|tokens| tokens >= limit.tokens()) {
        return Err(limit);
    }
    let doubled = too_small.unwrap_or(SMALLEST_DEFAULT).max(1).saturating_mul(2);
    let needed = next_step(with_reply(model, counted_prompt.unwrap_or(overflow.estimate)));
    Ok(needed.max(doubled).max(raised.unwrap_or(0)).min(limit.tokens()))
}

#[cfg(test)]
mod tests {

    use super::*;

    fn model(stated_context: Option<u64>) -> OllamaModel {
        OllamaModel { trained_context: Some(32_768), stated_context, ..OllamaModel::default() }
    }

    fn refused(tried: u64) -> Overflow {
        Overflow { estimate: 100, tried: Some(tried), counted: None }
    }

    #[test]
    fn a_raised_size_also_serves_short_prompts() {
        let model = model(Some(4096));
        assert_eq!(size_for(&model, 100, 65_536), None);
        assert_eq!(size_for(&model, 9000, 65_536), Some(16_384));
        assert_eq!(size_for(&model, 100, 65_536), Some(16_384));
    }

    #[test]
    fn the_modelfiles_size_is_never_lowered() {
        assert_eq!(size_for(&model(Some(12_000)), 9000, 65_536), None);
        assert_eq!(size_for(&model(Some(32_768)), 40_000, 8192), None);
    }

    #[test]
    fn a_loaded_size_counts_only_if_the_server_chose_it() {
        let model = model(None);
        model.window.note_loaded(Some(4096));
        assert_eq!(size_for(&model, 3500, 65_536), None);
        model.window.note_accepted(None);
        model.window.note_clients_size();
        model.window.note_loaded(Some(4096));
        assert_eq!(size_for(&model, 3500, 65_536), None);
        model.window.note_accepted(None);
        model.window.note_loaded(Some(4096));
        assert_eq!(size_for(&model, 20_000, 65_536), None);
        assert_eq!(size_for(&model, 3500, 65_536), Some(8192));
    }

    #[test]
    fn a_thinking_model_gets_more_room() {
        let mut model = model(Some(16_384));
        assert_eq!(size_for(&model, 14_000, 65_536), None);
        model.profile.thinks = true;
        assert_eq!(size_for(&model, 14_000, 65_536), Some(32_768));
    }

    #[test]
    fn growth_stops_at_the_lower_limit_and_names_it() {
        assert_eq!(grow(&model(None), refused(8192), 12_000), Ok(12_000));
        assert_eq!(grow(&model(None), refused(12_000), 12_000), Err(ContextCap::Flag(12_000)));
        assert_eq!(grow(&model(None), refused(32_768), 65_536), Err(ContextCap::Trained(32_768)));
    }

    #[test]
    fn the_largest_size_is_the_flags_or_the_modelfiles_up_to_the_trained_one() {
        assert_eq!(largest(&model(Some(4096)), 12_000), Some(12_000));
        assert_eq!(largest(&model(Some(20_000)), 12_000), Some(20_000));
        assert_eq!(largest(&model(Some(99_000)), 65_536), Some(32_768));
        assert_eq!(largest(&OllamaModel { has_fixed_context: true, ..model(None) }, 8192), Some(32_768));
    }

    #[test]
    fn an_image_counts_as_an_image_and_not_by_its_bytes() {
        let message = Fields::default().with("role", "user").with("content", "").with("images", &["A".repeat(900_000)]);
        assert!((1024..1100).contains(&estimate_tokens(&[message], &[])));
    }
}
