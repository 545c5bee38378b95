//! Ollama's replies. Every line is a whole message, and holds text or one call, since Zed reads no more than that.

use super::{FRAMING, error_body};
use crate::backend::ollama::WIRE;
use crate::chat::{ApiError, CallPart, Delivery, Event, Extra, Finish, Reply, Summary, Wire};
use crate::json::Fields;
use crate::json::framing::write_line;
use crate::protocol::body::with_report;
use crate::protocol::passthrough_fields::Extras;
use crate::protocol::{ReplyWriter, Stamp, tools};

#[derive(Default)]
pub(super) struct OllamaWriter {
    /// The `model` and `created_at` of every line.
    head: Fields,
    calls: usize,
    finish: Finish,
    extras: Extras,
    message_extras: Extras,
}

impl OllamaWriter {
    pub(super) fn new(stamp: &Stamp, model: &str) -> Self {
        let head = Fields::default().with("model", model).with("created_at", &stamp.time.to_string());
        Self { head, ..Self::default() }
    }

    fn keep(&mut self, wire: Wire, extra: Extra) {
        match extra {
            _ if wire != WIRE => {}
            Extra::Reply(fields) | Extra::Choice(fields) => self.extras.update(fields),
            Extra::Message(fields) => self.message_extras.append(fields),
            Extra::ReasoningKey(_) => {}
        }
    }

    fn tool_call(&mut self, call: &Delivery) -> Fields {
        let index = self.calls;
        self.calls += 1;
        let function = Fields::default()
            .with("index", &index)
            .with("name", &call.name)
            .with("arguments", &tools::input_value(&call.input));
        // Ollama numbers a call inside `function`, and Open WebUI looks for the number outside.
        Fields::default().with("id", &call.id).with("index", &index).with("function", &function)
    }

    fn line(&mut self, message: Fields, done: bool) -> Fields {
        let message = self.message_extras.move_into(message);
        self.extras.move_into(self.head.clone().with("message", &message).with("done", &done))
    }

    fn last_line(&mut self, message: Fields, summary: &Summary) -> Fields {
        let mut line = self.line(message, true);
        line.set(
            "done_reason",
            match &self.finish {
                Finish::Stop | Finish::ToolCalls => "stop",
                Finish::Length => "length",
                Finish::Other(reason) => reason,
            },
        );
        let usage = &summary.usage;
        if usage.wire == WIRE {
            usage.details.iter().for_each(|(key, value)| line.set(key, value));
        }
        // The reply to a load or an unload has no counts.
        if usage.total_tokens() > 0 {
            line.set("prompt_eval_count", &usage.prompt_tokens);
            line.set("eval_count", &usage.completion_tokens);
        }
        with_report(line, summary)
    }
}

impl ReplyWriter for OllamaWriter {
    fn whole(&mut self, reply: Reply) -> Vec<u8> {
        let choice = reply.choices.into_iter().next().unwrap_or_default();
        for (wire, extra) in choice.extras {
            self.keep(wire, extra);
        }
        let mut message = message(&choice.text);
        message.set_unless_empty("thinking", &choice.reasoning);
        let calls: Vec<_> = choice.calls.iter().map(|call| self.tool_call(call)).collect();
        message.set_unless_empty("tool_calls", &calls);
        self.finish = choice.finish;
        self.last_line(message, &reply.summary).to_bytes()
    }

    fn stream_content_type(&self) -> &'static str {
        FRAMING.content_type
    }

    fn event(&mut self, _choice: usize, event: Event, out: &mut Vec<u8>) {
        let message = match event {
            Event::Reasoning(text) => message("").with("thinking", &text),
            Event::Text(text) => message(&text),
            Event::Call(call) | Event::CallPart(CallPart::End { whole: call, .. }) => {
                message("").with("tool_calls", &[self.tool_call(&call)])
            }
            Event::CallPart(_) => return,
            Event::Finish(finish) => return self.finish = finish,
            Event::Extra(wire, extra) => return self.keep(wire, extra),
        };
        write_line(out, &self.line(message, false));
    }

    /// An empty message, since clients parse even a blank line as JSON.
    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        out.extend(self.keep_alive_for_relay().into_iter().flatten());
    }

    fn keep_alive_for_relay(&self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        write_line(&mut line, &self.head.clone().with("message", &message("")).with("done", &false));
        Some(line)
    }

    fn end(&mut self, summary: &Summary, out: &mut Vec<u8>) {
        write_line(out, &self.last_line(message(""), summary));
    }

    fn fail(&mut self, error: &ApiError, out: &mut Vec<u8>) {
        write_line(out, &error_body(error));
    }
}

fn message(content: &str) -> Fields {
    Fields::default().with("role", "assistant").with("content", content)
}
