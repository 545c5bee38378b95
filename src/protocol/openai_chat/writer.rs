//! Chat Completions replies, in the one stream shape that every client reads: the role, text and each whole call in
//! chunks of their own, then the finish reason, the usage and `[DONE]`.

use std::collections::BTreeMap;

use crate::chat::{ApiError, CallPart, Delivery, Event, Extra, Finish, Input, Reply, Summary, Usage, Wire};
use crate::json::Fields;
use crate::json::framing::write_event;
use crate::protocol::body::with_report;
use crate::protocol::passthrough_fields::Extras;
use crate::protocol::{ReplyWriter, Stamp, openai_error};

/// The fields that are the same on every chunk of a stream.
const IDENTITY: [&str; 4] = ["id", "created", "model", "system_fingerprint"];

pub(super) struct ChatWriter {
    identity: Fields,
    /// Set once the server has named the reply, or the client has seen our name for it.
    identity_fixed: bool,
    wants_usage: bool,
    reasoning_key: &'static str,
    extras: Extras,
    choices: BTreeMap<usize, ChoiceState>,
}

#[derive(Default)]
struct ChoiceState {
    opened: bool,
    calls: usize,
    /// Held until the end, so that the last chunk can carry the report and no keep-alive follows it.
    finish: Finish,
    extras: Extras,
    message_extras: Extras,
}

impl ChatWriter {
    pub(super) fn new(stamp: &Stamp, model: &str, wants_usage: bool) -> Self {
        Self {
            identity: Fields::default()
                .with("id", &format!("chatcmpl-{}", stamp.id))
                .with("created", &stamp.time.as_second())
                .with("model", model),
            identity_fixed: false,
            wants_usage,
            reasoning_key: "reasoning_content",
            extras: Extras::default(),
            choices: BTreeMap::from([(0, ChoiceState::default())]),
        }
    }

    fn state(&mut self, index: usize) -> &mut ChoiceState {
        self.choices.entry(index).or_default()
    }

    fn keep(&mut self, index: usize, wire: Wire, extra: Extra) {
        if wire != Wire::OPENAI {
            return;
        }
        match extra {
            Extra::Reply(mut fields) => {
                let fixed = self.identity_fixed;
                for key in IDENTITY {
                    if let Some(value) = fields.remove(key).filter(|_| !fixed) {
                        self.identity.set_raw(key, value);
                        self.identity_fixed = true;
                    }
                }
                self.extras.update(fields);
            }
            Extra::Choice(fields) => self.state(index).extras.update(fields),
            Extra::Message(fields) => self.state(index).message_extras.append(fields),
            Extra::ReasoningKey(key) => self.reasoning_key = key,
        }
    }

    /// One entry of `choices`, with `message` under `key`.
    fn choice(&mut self, index: usize, key: &str, message: Fields, finish: Option<&str>) -> Fields {
        let state = self.state(index);
        let message = state.message_extras.move_into(message);
        let choice = Fields::default().with("index", &index).with(key, &message);
        state.extras.move_into(choice).with("finish_reason", &finish)
    }

    fn reply_object(&mut self, object: &str, choices: &[Fields]) -> Fields {
        self.identity_fixed = true;
        self.identity.clone().with("object", object).with("choices", choices)
    }

    fn chunk(&mut self, choices: &[Fields]) -> Fields {
        self.reply_object("chat.completion.chunk", choices)
    }

    /// Sends the role alone, since Home Assistant overlooks one that comes with a call.
    fn open(&mut self, index: usize, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.state(index).opened, true) {
            self.write_bare(index, &Fields::default().with("role", "assistant"), out);
        }
    }

    /// A chunk without any of the server's extra fields.
    fn write_bare(&mut self, index: usize, delta: &Fields, out: &mut Vec<u8>) {
        let choice = Fields::default().with("index", &index).with("delta", delta).with("finish_reason", &());
        write_event(out, None, &self.chunk(&[choice]));
    }

    fn write_delta(&mut self, index: usize, delta: Fields, out: &mut Vec<u8>) {
        self.open(index, out);
        let choice = self.choice(index, "delta", delta, None);
        let chunk = self.chunk(&[choice]);
        write_event(out, None, &self.extras.move_into(chunk));
    }

    /// More arguments of the latest call, with the `extra` fields that stand beside `function`.
    fn write_arguments(&mut self, index: usize, text: &str, extra: Fields, out: &mut Vec<u8>) {
        let position = self.state(index).calls.saturating_sub(1);
        let call = extra.with("index", &position).with("function", &Fields::default().with("arguments", text));
        self.write_delta(index, Fields::default().with("tool_calls", &[call]), out);
    }

    fn close(&mut self, last: Fields, summary: &Summary) -> Fields {
        self.extras.move_into(with_report(last, summary))
    }
}

impl ReplyWriter for ChatWriter {
    fn whole(&mut self, reply: Reply) -> Vec<u8> {
        let mut choices = Vec::new();
        for (index, choice) in reply.choices.into_iter().enumerate() {
            for (wire, extra) in choice.extras {
                self.keep(index, wire, extra);
            }
            let has_calls = !choice.calls.is_empty();
            let content = Some(choice.text).filter(|text| !text.is_empty() || !has_calls);
            let mut message = Fields::default().with("role", "assistant").with("content", &content);
            message.set_unless_empty(self.reasoning_key, &choice.reasoning);
            message.set_unless_empty("tool_calls", &choice.calls.into_iter().map(tool_call).collect::<Vec<_>>());
            choices.push(self.choice(index, "message", message, Some(finish_reason(&choice.finish, has_calls))));
        }
        let body = self.reply_object("chat.completion", &choices).with("usage", &usage(&reply.summary.usage));
        self.close(body, &reply.summary).to_bytes()
    }

    fn event(&mut self, choice: usize, event: Event, out: &mut Vec<u8>) {
        let delta = Fields::default();
        match event {
            Event::Reasoning(text) => self.write_delta(choice, delta.with(self.reasoning_key, &text), out),
            Event::Text(text) => self.write_delta(choice, delta.with("content", &text), out),
            Event::Call(call) | Event::CallPart(CallPart::Start(call)) => {
                let state = self.state(choice);
                let call = tool_call(call).with("index", &state.calls);
                state.calls += 1;
                self.write_delta(choice, delta.with("tool_calls", &[call]), out);
            }
            Event::CallPart(CallPart::More { text, .. }) => self.write_arguments(choice, &text, Fields::default(), out),
            Event::CallPart(CallPart::End { rest, whole }) => self.write_arguments(choice, &rest, whole.extra, out),
            Event::Finish(finish) => self.state(choice).finish = finish,
            Event::Extra(wire, extra) => self.keep(choice, wire, extra),
        }
    }

    /// An empty delta, since an SDK hides comments from an idle timer that sits above it.
    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        self.open(0, out);
        self.write_bare(0, &Fields::default(), out);
    }

    /// It has no role: a relayed stream names that too, and OpenAI's SDK would join the two.
    fn early_keep_alive(&mut self, out: &mut Vec<u8>) {
        self.write_bare(0, &Fields::default(), out);
    }

    fn keep_alive_for_relay(&self) -> Option<Vec<u8>> {
        let mut event = Vec::new();
        let choice = Fields::default().with("index", &0).with("delta", &Fields::default()).with("finish_reason", &());
        let chunk = self.identity.clone().with("object", "chat.completion.chunk").with("choices", &[choice]);
        write_event(&mut event, None, &chunk);
        Some(event)
    }

    fn end(&mut self, summary: &Summary, out: &mut Vec<u8>) {
        let mut chunks = Vec::new();
        for index in self.choices.keys().copied().collect::<Vec<_>>() {
            self.open(index, out);
            let state = self.state(index);
            let reason = finish_reason(&state.finish, state.calls > 0).to_owned();
            let choice = self.choice(index, "delta", Fields::default(), Some(&reason));
            chunks.push(self.chunk(&[choice]));
        }
        if self.wants_usage {
            chunks.push(self.chunk(&[]).with("usage", &usage(&summary.usage)));
        }
        let last = chunks.pop().map(|last| self.close(last, summary));
        for chunk in chunks.iter().chain(&last) {
            write_event(out, None, chunk);
        }
        out.extend_from_slice(b"data: [DONE]\n\n");
    }

    /// No `[DONE]` follows, so that a client which skips the error cannot take the reply for complete.
    fn fail(&mut self, error: &ApiError, out: &mut Vec<u8>) {
        write_event(out, None, &openai_error::body(error));
    }
}

fn tool_call(call: Delivery) -> Fields {
    let (kind, key, input) = match &call.input {
        Input::Json(arguments) => ("function", "arguments", arguments),
        Input::Text(text) => ("custom", "input", text),
    };
    let inner = Fields::default().with("name", &call.name).with(key, input);
    call.extra.with("id", &call.id).with("type", kind).with(kind, &inner)
}

fn finish_reason(finish: &Finish, has_calls: bool) -> &str {
    match finish {
        // Zed loses the calls of a reply that ends with `stop`.
        Finish::Stop | Finish::ToolCalls if has_calls => "tool_calls",
        Finish::Stop | Finish::ToolCalls => "stop",
        Finish::Length => "length",
        Finish::Other(reason) => reason,
    }
}

fn usage(usage: &Usage) -> Fields {
    let mut counts = Fields::default();
    if usage.wire == Wire::OPENAI {
        usage.details.iter().for_each(|(key, value)| counts.set(key, value));
    } else if usage.cached_tokens() > 0 {
        counts.set("prompt_tokens_details", &Fields::default().with("cached_tokens", &usage.cached_tokens()));
    }
    counts
        .with("prompt_tokens", &usage.prompt_tokens)
        .with("completion_tokens", &usage.completion_tokens)
        .with("total_tokens", &usage.total_tokens())
}
