//! What a turn tells its client: the events of a stream, and the whole reply that they add up to.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Wire;
use crate::json::{Fields, Raw};

/// One step of one choice of a reply. Whole calls come after the last text, and `Finish` comes last.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    Reasoning(String),
    Text(String),
    Call(Delivery),
    CallPart(CallPart),
    Finish(Finish),
    /// Fields that we don't know. They belong with the next event, and mean something only to a client of that wire.
    Extra(Wire, Extra),
}

/// A step of a call whose arguments are streamed. No other event comes between its start and its end.
#[derive(Clone, Debug)]
pub(crate) enum CallPart {
    /// The call with no input yet.
    Start(Delivery),
    /// More of its arguments, and the text that must follow if the reply fails before the next part.
    More { text: String, cancellation: Arc<str> },
    /// The last of its arguments, and the call as all its parts have spelt it.
    End { rest: String, whole: Delivery },
}

#[derive(Clone, Debug)]
pub(crate) enum Extra {
    /// At the top level of the reply.
    Reply(Fields),
    /// Beside `delta` or `message`, such as `logprobs`.
    Choice(Fields),
    /// Beside `content`, such as `refusal` or `images`.
    Message(Fields),
    /// The key under which this server's own clients look for reasoning.
    ReasoningKey(&'static str),
}

/// A whole call that may reach the client, under the client's own names.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    /// Unique within the conversation.
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) input: Input,
    /// Fields that a Chat Completions server put beside `function`.
    pub(crate) extra: Fields,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Input {
    /// The text of a JSON object. Only a call that went unchecked can hold anything else.
    Json(String),
    Text(String),
}

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) enum Finish {
    #[default]
    Stop,
    ToolCalls,
    /// The token limit cut the reply off.
    Length,
    /// A reason of the server's own, such as `content_filter` or `unload`.
    Other(String),
}

impl Finish {
    /// Whether something other than the model ended the reply. vLLM and SGLang say `abort`.
    pub(crate) fn is_cut_off(&self) -> bool {
        match self {
            Self::Stop | Self::ToolCalls => false,
            Self::Length => true,
            Self::Other(reason) => matches!(reason.as_str(), "abort" | "error" | "content_filter"),
        }
    }
}

/// What one generation cost, or all the generations of a turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    pub(crate) prompt_tokens: u64,
    pub(crate) completion_tokens: u64,
    /// The format of `details`.
    pub(crate) wire: Wire,
    /// The server's other counts: token details or durations.
    pub(crate) details: Map<String, Value>,
}

impl Usage {
    pub(crate) fn total_tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    /// How many of the prompt tokens came from the server's cache.
    pub(crate) fn cached_tokens(&self) -> u64 {
        self.wire.cached_tokens(&self.details).unwrap_or(0)
    }

    /// Adds a later generation of the same request. Only the first prompt counts: agents take `prompt_tokens` for the
    /// size of their context, and would compact it.
    pub(crate) fn add(&mut self, mut other: Self) {
        if self.prompt_tokens == 0 {
            self.prompt_tokens = other.prompt_tokens;
        } else {
            other.details.retain(|key, _| !key.starts_with("prompt_"));
        }
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.wire = other.wire;
        add_counts(&mut self.details, other.details);
    }
}

/// The tokens of all the generations for one request.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub(crate) struct Spent {
    pub(crate) prompt_tokens: u64,
    pub(crate) completion_tokens: u64,
}

impl Spent {
    pub(crate) fn add(&mut self, prompt_tokens: u64, completion_tokens: u64) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(completion_tokens);
    }

    pub(crate) fn total(self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

fn add_counts(sum: &mut Map<String, Value>, more: Map<String, Value>) {
    for (key, value) in more {
        match (sum.entry(key).or_insert(Value::Null), value) {
            (Value::Object(sum), Value::Object(more)) => add_counts(sum, more),
            (slot, value) => {
                *slot = slot.as_u64().zip(value.as_u64()).map_or(value, |(a, b)| a.saturating_add(b).into());
            }
        }
    }
}

/// What is known only once the whole turn has ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub(crate) usage: Usage,
    /// The reply's `tooljig` field. `None` if nothing was changed.
    pub(crate) report: Option<Raw>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Choice {
    pub(crate) reasoning: String,
    pub(crate) text: String,
    pub(crate) calls: Vec<Delivery>,
    pub(crate) finish: Finish,
    pub(crate) extras: Vec<(Wire, Extra)>,
}

impl Choice {
    pub(crate) fn push(&mut self, event: Event) {
        match event {
            Event::Reasoning(text) => self.reasoning.push_str(&text),
            Event::Text(text) => self.text.push_str(&text),
            Event::Call(call) | Event::CallPart(CallPart::End { whole: call, .. }) => self.calls.push(call),
            Event::CallPart(_) => {}
            Event::Finish(finish) => self.finish = finish,
            Event::Extra(wire, extra) => self.extras.push((wire, extra)),
        }
    }
}

/// A turn's events gathered into one reply, for clients that don't stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reply {
    /// At least one. Only Chat Completions can ask for more.
    pub(crate) choices: Vec<Choice>,
    pub(crate) summary: Summary,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn usage_counts_the_first_known_prompt_and_all_that_was_generated() {
        let usage = |prompt_tokens, cached: u64| {
            let details = json!({
                "prompt_tokens_details": {"cached_tokens": cached},
                "completion_tokens_details": {"reasoning_tokens": 1},
            });
            Usage {
                prompt_tokens,
                completion_tokens: 2,
                wire: Wire::OPENAI,
                details: details.as_object().unwrap().clone(),
            }
        };
        let mut sum = Usage { completion_tokens: 3, ..Usage::default() };
        sum.add(usage(10, 1));
        sum.add(usage(14, 9));
        assert_eq!((sum.prompt_tokens, sum.cached_tokens(), sum.completion_tokens), (10, 1, 7));
        assert_eq!(sum.details["completion_tokens_details"]["reasoning_tokens"], 2);
    }
}
