//! A chat request, with what a turn must know lifted out and everything else left raw.

use std::sync::Arc;

use super::{History, ToolSpec, Wire};
use crate::json::{Fields, Raw, to_raw};

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    /// One tool, by its [flat name](ToolSpec::flat_name).
    Named(String),
}

/// Structured output: the answer must be JSON that fits `schema`.
#[derive(Clone, Debug)]
pub(crate) struct OutputSpec {
    pub(crate) name: Option<String>,
    pub(crate) schema: Raw,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// Empty if the client named none, which llama.cpp allows.
    pub(crate) model: String,
    /// The format of `history` and `settings`.
    pub(crate) wire: Wire,
    pub(crate) history: Arc<History>,
    /// Every field that has no place of its own here: sampling, limits, JSON mode, and fields that we don't know.
    pub(crate) settings: Fields,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) parallel_calls: Option<bool>,
    pub(crate) output: Option<OutputSpec>,
    /// Whether the client wants the model to think, if it said so. Each backend has its own switch for this.
    pub(crate) thinking: Option<bool>,
    /// The client's cap on a thought's tokens, where its protocol has a field for one.
    pub(crate) thinking_budget: Option<u32>,
    pub(crate) stream: bool,
}

impl Request {
    /// The settings that ask for several choices. `n_cmpl` is llama.cpp's.
    pub(crate) const CHOICE_KEYS: [&str; 2] = ["n", "n_cmpl"];

    pub(crate) fn wants_several_choices(&self) -> bool {
        Self::CHOICE_KEYS.iter().any(|key| self.settings.peek::<u64>(key).is_some_and(|count| count > 1))
    }

    /// Whether the reply can stream a call in parts.
    pub(crate) fn takes_call_parts(&self) -> bool {
        self.stream && self.wire.quotes_arguments() && !self.wants_several_choices()
    }

    /// Whether the client constrains the reply itself, by a grammar or by JSON mode.
    pub(crate) fn has_own_constraint(&self) -> bool {
        let is_set = |key: &str| self.settings.text(key).is_some_and(|value| !value.is_empty());
        ["format", "grammar", "json_schema"].into_iter().any(is_set)
            || self.response_format().is_some_and(|format| format != "text")
    }

    /// Whether the reply starts where a thought could. A prefill closes the thought, and under the client's own
    /// grammar what looks like a thought may be the reply.
    pub(crate) fn may_start_with_thought(&self) -> bool {
        !(self.history.raw().is_empty() || self.history.ends_in_prefill() || self.settings.has("grammar"))
    }

    /// The client's smallest cap on a thought's tokens, in the field of any server or gateway.
    pub(crate) fn own_thinking_budget(&self) -> Option<u32> {
        let flat = ["thinking_budget_tokens", "reasoning_budget_tokens", "thinking_token_budget", "thinking_budget"];
        let nested = [("thinking", "budget_tokens"), ("reasoning", "max_tokens"), ("custom_params", "thinking_budget")];
        let nested = nested.map(|(outer, key)| self.settings.peek::<Fields>(outer)?.peek(key));
        flat.map(|key| self.settings.peek(key)).into_iter().chain(nested).chain([self.thinking_budget]).flatten().min()
    }

    /// Makes this the request of a client that wants no thought.
    pub(crate) fn switch_thinking_off(&mut self) {
        self.thinking = Some(false);
        self.settings.retain(|key, _| !matches!(key, "reasoning_effort" | "reasoning" | "thinking" | "think"));
        self.wire.switch_thinking_off(&mut self.settings);
    }

    /// Limits the reply to `tokens`, and asks for the probabilities of each token's likeliest `alternatives`.
    pub(crate) fn ask_briefly(&mut self, tokens: u32, alternatives: Option<u32>) {
        let replaced = ["max_completion_tokens", "n_predict", "min_tokens", "logprobs", "top_logprobs"];
        self.settings.retain(|key, _| !replaced.contains(&key));
        self.wire.limit_reply(&mut self.settings, tokens);
        self.settings.set_some("logprobs", alternatives.map(|_| true));
        self.settings.set_some("top_logprobs", alternatives);
    }

    /// Turns JSON mode into an output schema that takes any object.
    pub(crate) fn lift_json_mode(&mut self) {
        let is_on = self.response_format().as_deref() == Some("json_object")
            || self.settings.text("format").as_deref() == Some("json");
        if is_on && self.output.is_none() {
            self.settings.retain(|key, _| !matches!(key, "response_format" | "format"));
            self.output = Some(OutputSpec { name: None, schema: to_raw(&serde_json::json!({"type": "object"})) });
        }
    }

    fn response_format(&self) -> Option<String> {
        self.settings.peek::<Fields>("response_format")?.peek("type")
    }

    /// If the request only loads or unloads a model, the finish reason that its client expects.
    pub(crate) fn load_command(&self) -> Option<&'static str> {
        self.wire.load_command(self)
    }

    /// About the length of its text.
    pub(crate) fn size(&self) -> usize {
        let schemas = self.tools.iter().filter_map(|tool| tool.parameters.as_ref());
        let raw = schemas.chain(self.output.iter().map(|output| &output.schema));
        raw.map(|raw| raw.get().len()).chain(self.tools.iter().map(ToolSpec::size)).sum::<usize>()
            + self.settings.size()
            + self.history.size()
    }
}
