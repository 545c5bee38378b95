//! The turns that are under way. A turn takes the list's lock once, and none for a token.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use serde::Serialize;

use super::{MAX_NAME_CHARS, milliseconds};
use crate::text::excerpt;

/// How far one turn has got. It is listed for as long as it lives.
pub(crate) struct Progress {
    id: String,
    model: String,
    started: Instant,
    attempt: AtomicU32,
    tokens: AtomicU64,
    details: Mutex<Details>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Details {
    pub(crate) tool: Option<String>,
    /// Whether the call to `tool` is written, and the proxy is running it.
    pub(crate) runs_tool: bool,
    pub(crate) prompt: PromptUse,
}

/// The size of a turn's prompt, in tokens.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct PromptUse {
    /// 0 if nothing is known.
    pub(crate) tokens: u64,
    /// Always an estimate.
    pub(crate) tools_percent: u64,
    /// How many the server had in its cache, if it says.
    pub(crate) cached: Option<u64>,
    /// How many the server has read, the cached ones included. Until it says so, `tokens` is an estimate.
    pub(crate) read: Option<u64>,
}

impl Progress {
    /// A generation begins. The draft is number 1.
    pub(crate) fn begin(&self, attempt: u32) {
        self.attempt.store(attempt, Ordering::Relaxed);
        self.tokens.store(0, Ordering::Relaxed);
    }

    pub(crate) fn add_tokens(&self, count: usize) {
        self.tokens.fetch_add(count as u64, Ordering::Relaxed);
    }

    pub(crate) fn set_tool(&self, name: Option<&str>) {
        self.details().tool = name.map(|name| excerpt(name, MAX_NAME_CHARS));
    }

    pub(crate) fn run_tool(&self, name: &str) {
        self.set_tool(Some(name));
        self.details().runs_tool = true;
    }

    pub(crate) fn estimate_prompt(&self, tokens: u64, of_tools: u64) {
        let tools_percent = of_tools.saturating_mul(100).checked_div(tokens).unwrap_or(0).min(100);
        self.details().prompt = PromptUse { tokens, tools_percent, cached: None, read: None };
    }

    /// By the server's own count.
    pub(crate) fn count_prompt(&self, tokens: u64, cached: Option<u64>, read: u64) {
        let prompt = &mut self.details().prompt;
        *prompt = PromptUse { tokens, cached: cached.or(prompt.cached), read: Some(read), ..*prompt };
    }

    pub(crate) fn prompt(&self) -> PromptUse {
        self.details().prompt
    }

    fn details(&self) -> MutexGuard<'_, Details> {
        self.details.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct RunningTurn {
    pub(crate) id: String,
    pub(crate) model: String,
    /// 0 while the server is asked about the model, which may load it.
    pub(crate) attempt: u32,
    /// The pieces of this attempt that the server has streamed. Each is about a token.
    pub(crate) tokens: u64,
    #[serde(flatten)]
    pub(crate) details: Details,
    pub(crate) ms: u64,
}

#[derive(Default)]
pub(super) struct Running(Mutex<Vec<Weak<Progress>>>);

impl Running {
    pub(super) fn add(&self, id: &str, model: &str, started: Instant) -> Arc<Progress> {
        let progress = Arc::new(Progress {
            id: id.to_owned(),
            model: excerpt(model, MAX_NAME_CHARS),
            started,
            attempt: AtomicU32::new(0),
            tokens: AtomicU64::new(0),
            details: Mutex::default(),
        });
        let mut turns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if turns.len() == turns.capacity() {
            turns.retain(|turn| turn.strong_count() > 0);
        }
        turns.push(Arc::downgrade(&progress));
        progress
    }

    /// The oldest first.
    pub(super) fn now(&self) -> Vec<RunningTurn> {
        let now = |turn: Arc<Progress>| RunningTurn {
            id: turn.id.clone(),
            model: turn.model.clone(),
            attempt: turn.attempt.load(Ordering::Relaxed),
            tokens: turn.tokens.load(Ordering::Relaxed),
            details: turn.details().clone(),
            ms: milliseconds(turn.started.elapsed()),
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).map(now).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_that_have_ended_do_not_pile_up() {
        let running = Running::default();
        let _long = running.add("long", "m", Instant::now());
        (0..1000).for_each(|_| drop(running.add("short", "m", Instant::now())));
        assert_eq!(running.now().iter().map(|turn| &*turn.id).collect::<Vec<_>>(), ["long"]);
        assert!(running.0.lock().unwrap().len() <= 8);
    }
}
