//! The turns that are under way, and how far each has got.

use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::locked;
use crate::chat::Extra;
use crate::format::CallDelta;
use crate::generation::{Output, OutputPart};
use crate::record::{MAX_NAME_CHARS, PromptUse, StepKind, milliseconds};
use crate::text::excerpt;

/// With this setting, llama.cpp streams how far it has read the prompt, and how much of that was cached.
pub(crate) const PROGRESS_SETTING: &str = "return_progress";
const PROGRESS_FIELD: &str = "prompt_progress";

#[derive(Deserialize)]
struct PromptProgress {
    total: u64,
    cache: u64,
    processed: u64,
}

/// A turn that is under way, as the page and the terminal show it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct RunningTurn {
    pub(crate) id: String,
    pub(crate) model: String,
    /// How many retries it has begun.
    pub(crate) retry: u32,
    /// The pieces of this generation that the server has streamed. Each is about a token.
    pub(crate) tokens: u64,
    pub(crate) tool: Option<String>,
    /// Whether the call to `tool` is written, and the proxy is running it.
    pub(crate) runs_tool: bool,
    pub(crate) prompt: PromptUse,
    pub(crate) ms: u64,
}

/// The handle by which a turn says how far it has got. The turn is listed for as long as this lives.
pub(crate) struct TurnProgress {
    turn: Arc<Mutex<RunningTurn>>,
    /// Whether the client has asked for the server's progress itself.
    pub(crate) is_shared_with_client: bool,
}

impl TurnProgress {
    pub(crate) fn begin_generation(&self, kind: StepKind) {
        let mut turn = locked(&self.turn);
        turn.retry += u32::from(kind == StepKind::Retry);
        turn.tokens = 0;
    }

    /// Counts the tokens of `outputs`, and takes out the server's progress if only we have asked for it.
    pub(crate) fn follow(&self, outputs: &mut [Output]) {
        let RunningTurn { tokens, prompt, .. } = &mut *locked(&self.turn);
        for output in outputs {
            match output {
                Output::Choice(
                    _,
                    OutputPart::Text(_) | OutputPart::Reasoning(_) | OutputPart::Call(CallDelta::Arguments(_)),
                ) => {
                    *tokens += 1;
                }
                Output::Usage(usage) if usage.prompt_tokens > 0 => {
                    let cached = Some(usage.cached_tokens()).filter(|cached| *cached > 0).or(prompt.cached);
                    *prompt =
                        PromptUse { tokens: usage.prompt_tokens, cached, read: Some(usage.prompt_tokens), ..*prompt };
                }
                Output::Choice(_, OutputPart::Extra(_, Extra::Reply(fields))) => {
                    if let Some(PromptProgress { total, cache, processed }) = fields.peek(PROGRESS_FIELD) {
                        *prompt = PromptUse { tokens: total, cached: Some(cache), read: Some(processed), ..*prompt };
                        fields.retain(|key, _| self.is_shared_with_client || key != PROGRESS_FIELD);
                    }
                }
                _ => {}
            }
        }
    }

    pub(crate) fn add_token(&self) {
        locked(&self.turn).tokens += 1;
    }

    /// Names the tool whose call the model is writing.
    pub(crate) fn set_tool(&self, name: Option<&str>) {
        let tool = &mut locked(&self.turn).tool;
        if tool.as_deref() != name {
            *tool = name.map(|name| excerpt(name, MAX_NAME_CHARS));
        }
    }

    pub(crate) fn run_tool(&self, name: &str) {
        self.set_tool(Some(name));
        locked(&self.turn).runs_tool = true;
    }

    pub(crate) fn estimate_prompt(&self, tokens: u64, of_tools: u64) {
        let tools_percent = of_tools.saturating_mul(100).checked_div(tokens).unwrap_or(0).min(100);
        locked(&self.turn).prompt = PromptUse { tokens, tools_percent, cached: None, read: None };
    }

    pub(crate) fn prompt(&self) -> PromptUse {
        locked(&self.turn).prompt
    }
}

/// Each turn with the time of its start, the oldest first.
#[derive(Default)]
pub(super) struct RunningTurns(Vec<(Instant, Weak<Mutex<RunningTurn>>)>);

impl RunningTurns {
    pub(super) fn add(&mut self, id: &str, model: &str, started: Instant) -> TurnProgress {
        let turn = RunningTurn { id: id.to_owned(), model: excerpt(model, MAX_NAME_CHARS), ..RunningTurn::default() };
        let turn = Arc::new(Mutex::new(turn));
        if self.0.len() == self.0.capacity() {
            self.0.retain(|(_, turn)| turn.strong_count() > 0);
        }
        self.0.push((started, Arc::downgrade(&turn)));
        TurnProgress { turn, is_shared_with_client: false }
    }

    pub(super) fn now(&self) -> Vec<RunningTurn> {
        let alive = self.0.iter().filter_map(|(started, turn)| Some((started.elapsed(), turn.upgrade()?)));
        alive.map(|(age, turn)| RunningTurn { ms: milliseconds(age), ..locked(&turn).clone() }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_that_have_ended_do_not_pile_up() {
        let mut running = RunningTurns::default();
        let _long = running.add("long", "m", Instant::now());
        (0..1000).for_each(|_| drop(running.add("short", "m", Instant::now())));
        assert_eq!(running.now().iter().map(|turn| &*turn.id).collect::<Vec<_>>(), ["long"]);
        assert!(running.0.len() <= 8);
    }

    #[test]
    fn only_a_retry_counts_as_one() {
        let mut running = RunningTurns::default();
        let progress = running.add("a", "m", Instant::now());
        for kind in [StepKind::Draft, StepKind::Retry, StepKind::Question] {
            progress.begin_generation(kind);
        }
        assert_eq!(running.now()[0].retry, 1);
    }
}
