//! Responses replies: numbered events that add, fill and finish one output item at a time.

use serde_json::{Value, json};

use super::item::{CallItem, TextItem};
use crate::chat::{ApiError, CallPart, Delivery, ErrorKind, Event, Finish, Input, Reply, Summary, Usage};
use crate::json::Fields;
use crate::json::framing::write_event;
use crate::protocol::body::{typed, with_report};
use crate::protocol::{ReplyWriter, Stamp, openai_error};

/// What the request says about how its client reads a reply.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClientStyle {
    pub(super) reasoning: TextItem,
    pub(super) client_searches_tools: bool,
    /// The client set a token limit, so it can be told `response.incomplete`. Codex sets none, and takes that event
    /// for an error.
    pub(super) expects_cut_off: bool,
}

pub(super) struct ResponseWriter {
    stamp: Stamp,
    echo: Fields,
    style: ClientStyle,
    /// The number of events written.
    sequence: u64,
    /// The finished items.
    output: Vec<Fields>,
    open: Option<(TextItem, String)>,
    /// The call that is being streamed, as it was before any input.
    open_call: Option<CallItem>,
    finish: Finish,
}

impl ResponseWriter {
    pub(super) fn new(stamp: Stamp, echo: Fields, style: ClientStyle) -> Self {
        Self { stamp, echo, style, sequence: 0, output: Vec::new(), open: None, open_call: None, finish: Finish::Stop }
    }

    fn response(&self, status: &str) -> Fields {
        let mut response = Fields::default()
            .with("id", &format!("resp_{}", self.stamp.id))
            .with("object", "response")
            .with("created_at", &self.stamp.time.as_second())
            .with("status", status)
            .with("error", &())
            .with("incomplete_details", &())
            .with("output", &self.output);
        response.extend(self.echo.clone());
        response
    }

    /// Why the reply is not whole, if it isn't.
    fn cut_off(&self) -> Option<&'static str> {
        match &self.finish {
            Finish::Length => Some("max_output_tokens"),
            Finish::Other(reason) if reason == "content_filter" => Some("content_filter"),
            _ => None,
        }
    }

    fn final_status(&self) -> &'static str {
        if self.cut_off().is_some() { "incomplete" } else { "completed" }
    }

    fn final_response(&self, counts: &Usage) -> Fields {
        self.response(self.final_status())
            .with("incomplete_details", &self.cut_off().map(|reason| json!({"reason": reason})))
            .with("usage", &usage(counts))
    }

    fn write(&mut self, name: &str, fields: Fields, out: &mut Vec<u8>) {
        let kind = format!("response.{name}");
        let mut event = typed(&kind).with("sequence_number", &self.sequence);
        event.extend(fields);
        self.sequence += 1;
        write_event(out, Some(&kind), &event);
    }

    fn write_progress(&mut self, name: &str, out: &mut Vec<u8>) {
        self.write(name, Fields::default().with("response", &self.response("in_progress")), out);
    }

    fn start(&mut self, out: &mut Vec<u8>) {
        if self.sequence == 0 {
            self.write_progress("created", out);
            self.write_progress("in_progress", out);
        }
    }

    /// The id of the item that is being written.
    fn item_id(&self, prefix: &str) -> String {
        format!("{prefix}_{}_{}", self.stamp.id, self.output.len())
    }

    fn at_index(&self) -> Fields {
        Fields::default().with("output_index", &self.output.len())
    }

    fn at_item(&self, prefix: &str) -> Fields {
        self.at_index().with("item_id", &self.item_id(prefix))
    }

    fn at_part(&self, kind: TextItem) -> Fields {
        self.at_item(kind.id_prefix()).with(kind.part_events().1, &0)
    }

    fn add_item(&mut self, prefix: &str, item: Fields, out: &mut Vec<u8>) {
        let item = item.with("id", &self.item_id(prefix)).with("status", "in_progress");
        self.write("output_item.added", self.at_index().with("item", &item), out);
    }

    fn finish_item(&mut self, prefix: &str, item: Fields, status: &str, out: &mut Vec<u8>) {
        let item = item.with("id", &self.item_id(prefix)).with("status", status);
        self.write("output_item.done", self.at_index().with("item", &item), out);
        self.output.push(item);
    }

    fn write_part(&mut self, kind: TextItem, step: &str, part: &Fields, out: &mut Vec<u8>) {
        self.write(&format!("{}.{step}", kind.part_events().0), self.at_part(kind).with("part", part), out);
    }

    fn write_text(&mut self, kind: TextItem, step: &str, key: &str, text: &str, out: &mut Vec<u8>) {
        let mut event = self.at_part(kind).with(key, text);
        if kind == TextItem::Message {
            event.set("logprobs", &json!([]));
        }
        self.write(&format!("{}.{step}", kind.text_events()), event, out);
    }

    fn append_text(&mut self, kind: TextItem, text: &str, out: &mut Vec<u8>) {
        if text.is_empty() {
            return;
        }
        match &mut self.open {
            Some((open, so_far)) if *open == kind => so_far.push_str(text),
            _ => {
                self.close("completed", out);
                self.add_item(kind.id_prefix(), kind.item(&[]), out);
                self.write_part(kind, "added", &kind.part(""), out);
                self.open = Some((kind, text.to_owned()));
            }
        }
        self.write_text(kind, "delta", "delta", text, out);
    }

    fn close(&mut self, status: &str, out: &mut Vec<u8>) {
        let Some((kind, text)) = self.open.take() else { return };
        let part = kind.part(&text);
        self.write_text(kind, "done", "text", &text, out);
        self.write_part(kind, "done", &part, out);
        self.finish_item(kind.id_prefix(), kind.item(&[part]), status, out);
    }

    fn call(&mut self, call: &Delivery, out: &mut Vec<u8>) {
        let item = CallItem::new(call, self.style.client_searches_tools);
        self.add_call(&item, out);
        let (Input::Json(input) | Input::Text(input)) = &call.input;
        self.write_input(&item, input, out);
        self.finish_call(item, &call.name, out);
    }

    fn call_part(&mut self, part: CallPart, out: &mut Vec<u8>) {
        match (part, self.open_call.take()) {
            (CallPart::Start(call), _) => {
                let item = CallItem::new(&call, self.style.client_searches_tools);
                self.add_call(&item, out);
                self.open_call = Some(item);
            }
            (CallPart::More { text, .. }, Some(item)) => {
                self.write_input(&item, &text, out);
                self.open_call = Some(item);
            }
            (CallPart::End { rest, whole }, Some(item)) => {
                self.write_input(&item, &rest, out);
                self.finish_call(CallItem::new(&whole, self.style.client_searches_tools), &whole.name, out);
            }
            (_, None) => {}
        }
    }

    fn add_call(&mut self, CallItem { id_prefix, item, input_events }: &CallItem, out: &mut Vec<u8>) {
        self.close("completed", out);
        let empty = input_events.map_or_else(|| item.clone(), |(_, key)| item.clone().with(key, ""));
        self.add_item(id_prefix, empty, out);
    }

    fn write_input(&mut self, call: &CallItem, text: &str, out: &mut Vec<u8>) {
        if let Some((stem, _)) = call.input_events {
            self.write(&format!("{stem}.delta"), self.at_item(call.id_prefix).with("delta", text), out);
        }
    }

    /// Codex runs a call at these events, and the last event of a reply lists only the items that have had them.
    fn finish_call(&mut self, CallItem { id_prefix, item, input_events }: CallItem, name: &str, out: &mut Vec<u8>) {
        if let Some((stem, key)) = input_events {
            let done = self.at_item(id_prefix).with("name", name).with(key, &item.raw(key));
            self.write(&format!("{stem}.done"), done, out);
        }
        self.finish_item(id_prefix, item, "completed", out);
    }

    fn apply(&mut self, event: Event, out: &mut Vec<u8>) {
        match event {
            Event::Reasoning(text) => self.append_text(self.style.reasoning, &text, out),
            Event::Text(text) => self.append_text(TextItem::Message, &text, out),
            Event::Call(call) => self.call(&call, out),
            Event::CallPart(part) => self.call_part(part, out),
            Event::Finish(finish) => self.finish = finish,
            Event::Extra(..) => {}
        }
    }
}

impl ReplyWriter for ResponseWriter {
    /// The response with which the stream would have ended.
    fn whole(&mut self, reply: Reply) -> Vec<u8> {
        let choice = reply.choices.into_iter().next().unwrap_or_default();
        let texts = [Event::Reasoning(choice.reasoning), Event::Text(choice.text)];
        let unsent = &mut Vec::new();
        for event in texts.into_iter().chain(choice.calls.into_iter().map(Event::Call)) {
            self.apply(event, unsent);
        }
        self.finish = choice.finish;
        self.close(self.final_status(), unsent);
        with_report(self.final_response(&reply.summary.usage), &reply.summary).to_bytes()
    }

    fn event(&mut self, _choice: usize, event: Event, out: &mut Vec<u8>) {
        if !matches!(event, Event::Extra(..)) {
            self.start(out);
            self.apply(event, out);
        }
    }

    /// Codex's idle timer counts events, and a comment is none.
    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        if self.sequence == 0 { self.start(out) } else { self.write_progress("in_progress", out) }
    }

    fn end(&mut self, summary: &Summary, out: &mut Vec<u8>) {
        self.start(out);
        self.close(self.final_status(), out);
        let name = if self.style.expects_cut_off { self.final_status() } else { "completed" };
        let last = Fields::default().with("response", &self.final_response(&summary.usage));
        self.write(name, with_report(last, summary), out);
    }

    fn fail(&mut self, error: &ApiError, out: &mut Vec<u8>) {
        self.start(out);
        // Codex compacts its history on an overflow, gives up on `invalid_prompt`, and retries the other two.
        let code = match error.status.as_u16() {
            _ if error.kind == ErrorKind::ContextLength => error.kind.code(),
            429 => "rate_limit_exceeded",
            400..500 => "invalid_prompt",
            _ => "server_error",
        };
        let error = json!({"code": code, "type": error.kind.code(), "message": openai_error::message(error)});
        self.write("failed", Fields::default().with("response", &self.response("failed").with("error", &error)), out);
    }
}

fn usage(usage: &Usage) -> Value {
    let reasoning =
        usage.details.get("completion_tokens_details").and_then(|details| details["reasoning_tokens"].as_u64());
    json!({
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens(), "cache_write_tokens": 0},
        "output_tokens": usage.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": reasoning.unwrap_or(0)},
        "total_tokens": usage.total_tokens(),
    })
}
