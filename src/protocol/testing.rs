//! Drives an adapter as the server would, for the tests of all four.

use serde_json::{Value, json};

use super::{Exchange, Protocol, Stamp};
use crate::chat::{ApiError, Choice, Delivery, Event, Input, Reply, Summary, Usage, Wire};
use crate::json::framing::SseDecoder;
use crate::json::{Fields, to_raw};

/// Arguments whose bytes would not survive being parsed and printed.
pub(super) const ARGUMENTS: &str = r#"{"z": 1.10, "id": 123456789012345678901}"#;

pub(super) fn try_read(protocol: &dyn Protocol, body: &Value) -> Result<Exchange, ApiError> {
    let stamp = Stamp { id: "abc".into(), time: jiff::Timestamp::from_second(1_700_000_000).unwrap() };
    protocol.read(body.to_string().as_bytes(), stamp)
}

pub(super) fn read(protocol: &dyn Protocol, body: &Value) -> Exchange {
    try_read(protocol, body).unwrap()
}

/// The message of the 400 that `body` gets.
pub(super) fn refusal(protocol: &dyn Protocol, body: &Value) -> String {
    let error = try_read(protocol, body).err().expect("a refusal");
    assert_eq!(error.status, 400);
    error.message
}

pub(super) fn value(of: &impl serde::Serialize) -> Value {
    serde_json::to_value(of).unwrap()
}

pub(super) fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

pub(super) fn fields(object: &Value) -> Fields {
    Fields::of(&to_raw(object)).unwrap()
}

pub(super) fn delivery(id: &str, name: &str, input: Input) -> Delivery {
    Delivery { id: id.into(), name: name.into(), namespace: None, input, extra: Fields::default() }
}

pub(super) fn call(id: &str) -> Event {
    Event::Call(delivery(id, "read", Input::Json(ARGUMENTS.into())))
}

pub(super) fn text(text: &str) -> Event {
    Event::Text(text.into())
}

/// Ten prompt tokens, four of them cached, three generated, and a report.
pub(super) fn summary() -> Summary {
    let details = json!({"prompt_tokens_details": {"cached_tokens": 4}}).as_object().unwrap().clone();
    Summary {
        usage: Usage { prompt_tokens: 10, completion_tokens: 3, wire: Wire::OPENAI, details },
        report: Some(to_raw(&json!({"generations": 2}))),
    }
}

pub(super) fn whole(mut exchange: Exchange, events: impl IntoIterator<Item = Event>) -> String {
    let mut choice = Choice::default();
    events.into_iter().for_each(|event| choice.push(event));
    String::from_utf8(exchange.writer.whole(Reply { choices: vec![choice], summary: summary() })).unwrap()
}

pub(super) fn stream(mut exchange: Exchange, events: impl IntoIterator<Item = Event>) -> Vec<u8> {
    let mut out = Vec::new();
    events.into_iter().for_each(|event| exchange.writer.event(0, event, &mut out));
    exchange.writer.end(&summary(), &mut out);
    out
}

/// The data of each server-sent event. What is not JSON becomes a string.
pub(super) fn events(stream: &[u8]) -> Vec<Value> {
    let frames = SseDecoder::new(stream.len()).push(stream).unwrap();
    frames
        .iter()
        .map(|data| serde_json::from_slice(data).unwrap_or_else(|_| json!(str::from_utf8(data).unwrap())))
        .collect()
}

/// The `type` of each event, which must also be its name in the stream.
pub(super) fn event_types(stream: &[u8]) -> Vec<&str> {
    let names: Vec<_> =
        str::from_utf8(stream).unwrap().lines().filter_map(|line| line.strip_prefix("event: ")).collect();
    assert_eq!(names, events(stream).iter().map(|event| event["type"].as_str().unwrap()).collect::<Vec<_>>());
    names
}
