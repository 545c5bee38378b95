use serde_json::{Value, json};

use super::*;
use crate::backend::ollama;
use crate::chat::History;

fn convert(messages: &Value, from: Wire, to: Wire) -> Result<Value, String> {
    let history = History::new(from, serde_json::from_str(&messages.to_string()).unwrap(), Vec::new());
    history.in_wire(to).map(|converted| json!(*converted)).map_err(|error| error.to_string())
}

#[test]
fn a_chat_history_becomes_ollamas() {
    let history = json!([
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [
            {"type": "text", "text": "one"},
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBO"}},
            {"type": "text", "text": "two"},
        ]},
        {"role": "assistant", "content": null, "reasoning_content": "hm", "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{\"at\": 1}"}},
        ]},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "a cat"}]},
    ]);
    let expected = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "one\ntwo", "images": ["iVBO"]},
        {"role": "assistant", "content": "", "thinking": "hm", "tool_calls": [
            {"id": "a", "function": {"name": "look", "arguments": {"at": 1}}},
        ]},
        {"role": "tool", "content": "a cat", "tool_call_id": "a", "tool_name": "look"},
    ]);
    assert_eq!(convert(&history, Wire::OPENAI, ollama::WIRE), Ok(expected));
}

#[test]
fn ollamas_results_find_their_calls_by_name_and_then_by_order() {
    let call = |name: &str| json!({"function": {"name": name, "arguments": {}}});
    let history = json!([
        {"role": "assistant", "tool_calls": [call("first"), call("second")]},
        {"role": "tool", "tool_name": "second", "content": "2"},
        {"role": "tool", "content": "1"},
    ]);
    let converted = convert(&history, ollama::WIRE, Wire::OPENAI).unwrap();
    assert_eq!(converted[0]["tool_calls"][1]["function"]["arguments"], "{}");
    assert_eq!(converted[1]["tool_call_id"], converted[0]["tool_calls"][1]["id"]);
    assert_eq!(converted[2]["tool_call_id"], converted[0]["tool_calls"][0]["id"]);
    assert_eq!(converted[2]["name"], "first");
}

#[test]
fn an_ollama_image_gets_its_media_type() {
    let history = json!([{"role": "user", "content": "What is it?", "images": ["/9j/4AAQ"]}]);
    let converted = convert(&history, ollama::WIRE, Wire::OPENAI).unwrap();
    assert_eq!(converted[0]["content"][0]["image_url"]["url"], "data:image/jpeg;base64,/9j/4AAQ");
}

#[test]
fn what_ollama_cannot_take_is_refused_with_its_place() {
    let history =
        json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://x.test/a"}}]}]);
    let error = convert(&history, Wire::OPENAI, ollama::WIRE).unwrap_err();
    assert!(error.starts_with("`messages[0].content`: ") && error.contains("`data:`"), "{error}");
}

#[test]
fn a_role_is_written_under_its_usual_name() {
    let names = ["Developer", "system", "USER", "assistant", "function", "tool", "Control"].map(Role::from);
    assert_eq!(
        names.each_ref().map(Role::as_ref),
        ["system", "system", "user", "assistant", "tool", "tool", "Control"]
    );
}
