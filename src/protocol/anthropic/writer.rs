//! Anthropic's replies: one message, whose content blocks open, grow and close one at a time.

use super::error_body;
use crate::chat::{ApiError, CallPart, Delivery, Event, Finish, Reply, Summary, Usage};
use crate::json::Fields;
use crate::json::framing::write_event;
use crate::protocol::body::{typed, with_report};
use crate::protocol::{ReplyWriter, Stamp, tools};

/// Some clients drop a thinking block that has no signature. We never read it back.
const SIGNATURE: &str = "unsigned";

#[derive(Clone, Copy, Eq, PartialEq)]
enum Block {
    Thinking,
    Text,
    ToolUse,
}

#[derive(Default)]
pub(super) struct MessageWriter {
    id: String,
    model: String,
    started: bool,
    open: Option<Block>,
    /// The index of the open block, or of the next one.
    index: usize,
    has_calls: bool,
    finish: Finish,
}

impl MessageWriter {
    pub(super) fn new(stamp: &Stamp, model: &str) -> Self {
        Self { id: format!("msg_{}", stamp.id), model: model.to_owned(), ..Self::default() }
    }

    fn message(&self, content: &[Fields], stop_reason: Option<&str>, counts: &Usage) -> Fields {
        typed("message")
            .with("id", &self.id)
            .with("role", "assistant")
            .with("model", &self.model)
            .with("content", content)
            .with("stop_reason", &stop_reason)
            .with("stop_sequence", &())
            .with("usage", &usage(counts))
    }

    fn stop_reason(&self) -> &'static str {
        match &self.finish {
            Finish::Length => "max_tokens",
            Finish::Other(reason) if reason == "content_filter" => "refusal",
            _ if self.has_calls => "tool_use",
            _ => "end_turn",
        }
    }

    /// The counts are not known yet, so they follow in `message_delta`.
    fn start(&mut self, out: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.started, true) {
            write("message_start", Fields::default().with("message", &self.message(&[], None, &Usage::default())), out);
        }
    }

    fn indexed(&self) -> Fields {
        Fields::default().with("index", &self.index)
    }

    /// Opens a block that starts out as `empty`, unless one of its kind is open.
    fn enter(&mut self, block: Block, empty: impl FnOnce() -> Fields, out: &mut Vec<u8>) {
        if self.open != Some(block) {
            self.close(out);
            self.open = Some(block);
            write("content_block_start", self.indexed().with("content_block", &empty()), out);
        }
    }

    fn delta(&self, kind: &str, key: &str, text: &str, out: &mut Vec<u8>) {
        write("content_block_delta", self.indexed().with("delta", &typed(kind).with(key, text)), out);
    }

    fn open_call(&mut self, call: &Delivery, out: &mut Vec<u8>) {
        self.has_calls = true;
        self.enter(Block::ToolUse, || tool_use(call).with("input", &Fields::default()), out);
    }

    fn input_delta(&self, json: &str, out: &mut Vec<u8>) {
        self.delta("input_json_delta", "partial_json", json, out);
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        let Some(block) = self.open.take() else { return };
        if block == Block::Thinking {
            self.delta("signature_delta", "signature", SIGNATURE, out);
        }
        write("content_block_stop", self.indexed(), out);
        self.index += 1;
    }
}

impl ReplyWriter for MessageWriter {
    fn whole(&mut self, reply: Reply) -> Vec<u8> {
        let choice = reply.choices.into_iter().next().unwrap_or_default();
        let mut content = Vec::new();
        if !choice.reasoning.is_empty() {
            content.push(thinking(&choice.reasoning, SIGNATURE));
        }
        if !choice.text.is_empty() {
            content.push(typed("text").with("text", &choice.text));
        }
        content.extend(choice.calls.iter().map(|call| tool_use(call).with("input", &tools::input_value(&call.input))));
        self.has_calls = !choice.calls.is_empty();
        self.finish = choice.finish;
        let message = self.message(&content, Some(self.stop_reason()), &reply.summary.usage);
        with_report(message, &reply.summary).to_bytes()
    }

    fn omits_prefill(&self) -> bool {
        true
    }

    fn event(&mut self, _choice: usize, event: Event, out: &mut Vec<u8>) {
        if !matches!(event, Event::Extra(..)) {
            self.start(out);
        }
        match event {
            Event::Reasoning(text) if !text.is_empty() => {
                self.enter(Block::Thinking, || thinking("", ""), out);
                self.delta("thinking_delta", "thinking", &text, out);
            }
            Event::Text(text) if !text.is_empty() => {
                self.enter(Block::Text, || typed("text").with("text", ""), out);
                self.delta("text_delta", "text", &text, out);
            }
            Event::Call(call) => {
                self.open_call(&call, out);
                self.input_delta(tools::input_value(&call.input).get(), out);
                self.close(out);
            }
            Event::CallPart(CallPart::Start(call)) => self.open_call(&call, out),
            Event::CallPart(CallPart::More { text, .. }) => self.input_delta(&text, out),
            Event::CallPart(CallPart::End { rest, .. }) => {
                self.input_delta(&rest, out);
                self.close(out);
            }
            Event::Finish(finish) => self.finish = finish,
            Event::Reasoning(_) | Event::Text(_) | Event::Extra(..) => {}
        }
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        self.start(out);
        write("ping", Fields::default(), out);
    }

    fn end(&mut self, summary: &Summary, out: &mut Vec<u8>) {
        self.start(out);
        self.close(out);
        let delta = Fields::default().with("stop_reason", self.stop_reason()).with("stop_sequence", &());
        write("message_delta", Fields::default().with("delta", &delta).with("usage", &usage(&summary.usage)), out);
        write("message_stop", with_report(Fields::default(), summary), out);
    }

    /// An open block stays open, since a client may run a call as soon as its block stops.
    fn fail(&mut self, error: &ApiError, out: &mut Vec<u8>) {
        write_event(out, Some("error"), &error_body(error));
    }
}

fn write(kind: &str, fields: Fields, out: &mut Vec<u8>) {
    let mut event = typed(kind);
    event.extend(fields);
    write_event(out, Some(kind), &event);
}

fn thinking(text: &str, signature: &str) -> Fields {
    typed("thinking").with("thinking", text).with("signature", signature)
}

fn tool_use(call: &Delivery) -> Fields {
    typed("tool_use").with("id", &call.id).with("name", &call.name)
}

/// Here `input_tokens` leaves out the cached ones, and clients add the two.
fn usage(usage: &Usage) -> Fields {
    let cached = usage.cached_tokens().min(usage.prompt_tokens);
    Fields::default()
        .with("input_tokens", &(usage.prompt_tokens - cached))
        .with("cache_creation_input_tokens", &0)
        .with("cache_read_input_tokens", &cached)
        .with("output_tokens", &usage.completion_tokens)
}
