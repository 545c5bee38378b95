//! Chooses Ollama's `num_ctx`. Each change reloads the model, so a model's size only ever grows, and in large steps.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::OllamaModel;
use crate::json::{Fields, Raw};

/// The smallest of Ollama 0.24's defaults, which depend on the machine's video memory.
const SMALLEST_DEFAULT: u64 = 4096;
/// On the low side: a guess that is too small costs a second load.
const BYTES_PER_TOKEN: usize = 3;
const TOKENS_PER_IMAGE: usize = 1024;
const ROOM_FOR_THE_REPLY: u64 = 1024;

/// By model. These outlive all else that we know of a server: a context that shrank and grew would reload its model twice.
#[derive(Debug, Default)]
pub(crate) struct ContextWindows(Mutex<HashMap<String, Arc<ContextWindow>>>);

impl ContextWindows {
    pub(super) fn of(&self, model: &str) -> Arc<ContextWindow> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(model.to_owned()).or_default().clone()
    }
}

/// The size that we have raised one model's context to. All requests for that model share it.
#[derive(Debug, Default)]
pub(super) struct ContextWindow(AtomicU64);

impl ContextWindow {
    /// `None` while the server's own size has been enough.
    fn size(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Relaxed)).filter(|size| *size > 0)
    }

    fn raise(&self, size: u64) -> u64 {
        self.0.fetch_max(size, Ordering::Relaxed).max(size)
    }
}

/// What stops a context from growing.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub(super) enum Limit {
    #[error("the model was trained for {0} tokens")]
    Trained(u64),
    #[error("--max-context allows {0} tokens")]
    Flag(u64),
}

impl Limit {
    fn of(model: &OllamaModel, max_context: u64) -> Self {
        model.trained_context.filter(|trained| *trained <= max_context).map_or(Self::Flag(max_context), Self::Trained)
    }

    fn tokens(&self) -> u64 {
        let (Self::Trained(tokens) | Self::Flag(tokens)) = self;
        *tokens
    }
}

pub(super) fn estimate_tokens(messages: &[Raw], tools: &[Raw]) -> u64 {
    let tokens = |raw: &Raw| {
        let fields = raw.get().contains("\"images\"").then(|| Fields::of(raw)).flatten();
        let images: Vec<Raw> = fields.and_then(|fields| fields.peek("images")).unwrap_or_default();
        let image_bytes: usize = images.iter().map(|image| image.get().len()).sum();
        raw.get().len().saturating_sub(image_bytes) / BYTES_PER_TOKEN + images.len() * TOKENS_PER_IMAGE
    };
    messages.iter().chain(tools).map(tokens).sum::<usize>() as u64
}

/// The `num_ctx` for a prompt of about `tokens`, or `None` to leave the size to the server.
pub(super) fn size_for(model: &OllamaModel, tokens: u64, max_context: u64) -> Option<u64> {
    let current = model.window.size().or(model.usual_context).unwrap_or(SMALLEST_DEFAULT);
    let needed = tokens.saturating_add(ROOM_FOR_THE_REPLY);
    let wanted = needed.checked_next_power_of_two().unwrap_or(needed).min(Limit::of(model, max_context).tokens());
    if needed > current && wanted > current {
        model.window.raise(wanted);
    } else if needed > SMALLEST_DEFAULT && model.usual_context.is_some() {
        // A loaded model may owe its size to another request, and would go back to the default for ours.
        model.window.raise(current);
    }
    model.window.size()
}

/// The size to try after a prompt did not fit `tried`, or with `None` the server's own size.
pub(super) fn grow(model: &OllamaModel, tried: Option<u64>, max_context: u64) -> Result<u64, Limit> {
    let limit = Limit::of(model, max_context);
    let larger = tried.or(model.usual_context).unwrap_or(SMALLEST_DEFAULT).max(1).saturating_mul(2);
    if tried.is_some_and(|tried| tried >= limit.tokens()) {
        Err(limit)
    } else {
        Ok(model.window.raise(larger.min(limit.tokens())))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::to_raw;

    fn model(usual_context: Option<u64>) -> OllamaModel {
        OllamaModel { trained_context: Some(32_768), usual_context, ..OllamaModel::default() }
    }

    #[test]
    fn a_raised_size_also_serves_short_prompts() {
        let model = model(None);
        assert_eq!(size_for(&model, 100, 65_536), None);
        assert_eq!(size_for(&model, 9000, 65_536), Some(16_384));
        assert_eq!(size_for(&model, 100, 65_536), Some(16_384));
    }

    #[test]
    fn the_size_that_a_model_is_loaded_with_is_kept_where_it_will_do() {
        assert_eq!(size_for(&model(Some(12_000)), 9000, 65_536), Some(12_000));
        assert_eq!(size_for(&model(Some(32_768)), 40_000, 8192), Some(32_768));
        assert_eq!(grow(&model(Some(32_768)), None, 65_536), Ok(32_768));
    }

    #[test]
    fn growth_stops_at_the_lower_limit_and_names_it() {
        assert_eq!(grow(&model(None), Some(8192), 12_000), Ok(12_000));
        assert_eq!(grow(&model(None), Some(12_000), 12_000), Err(Limit::Flag(12_000)));
        assert_eq!(grow(&model(None), Some(32_768), 65_536), Err(Limit::Trained(32_768)));
    }

    #[test]
    fn an_image_counts_as_an_image_and_not_by_its_bytes() {
        let message = to_raw(&json!({"role": "user", "content": "", "images": ["A".repeat(900_000)]}));
        assert!((1024..1100).contains(&estimate_tokens(&[message], &[])));
    }
}
