use serde_json::{Value, json};

use super::*;
use crate::chat::{Event, Extra, Finish, Input, Summary, Usage};
use crate::protocol::testing::*;

fn exchange() -> Exchange {
    read(&OllamaChat, &json!({"model": "m"}))
}

fn lines(stream: &[u8]) -> Vec<Value> {
    stream.split_inclusive(|&byte| byte == b'\n').map(parse).collect()
}

#[test]
fn a_bare_request_streams_and_has_no_messages() {
    let request = exchange().request;
    assert!(request.stream && request.history.raw().is_empty());
    assert_eq!(request.wire, WIRE);
}

#[test]
fn a_schema_is_lifted_out_and_json_mode_is_not() {
    let settings = json!({"format": "json", "think": "high", "options": {"num_ctx": 9}, "keep_alive": 0});
    let request = read(&OllamaChat, &settings).request;
    assert_eq!((value(&request.settings), request.thinking), (settings, Some(true)));
    assert!(request.output.is_none());

    let request = read(&OllamaChat, &json!({"format": {"type": "array"}, "think": false})).request;
    assert_eq!((value(&request.settings), request.thinking), (json!({"think": false}), Some(false)));
    assert_eq!(request.output.unwrap().schema.get(), r#"{"type":"array"}"#);
}

#[test]
fn a_tool_needs_no_type() {
    let request = read(&OllamaChat, &json!({"tools": [{"function": {"name": "a"}}]})).request;
    assert_eq!(request.tools[0].name, "a");
}

#[test]
fn every_line_is_a_whole_message_with_at_most_one_call() {
    let (mut exchange, mut out) = (exchange(), Vec::new());
    exchange.writer.keep_alive(&mut out);
    out.extend(stream(exchange, [Event::Reasoning("hm".into()), text("ok"), call("a"), call("b")]));
    assert_eq!(str::from_utf8(&out).unwrap().matches(ARGUMENTS).count(), 2);
    let lines = lines(&out);
    for (index, line) in lines.iter().enumerate() {
        assert_eq!([&line["model"], &line["created_at"]], ["m", "2023-11-14T22:13:20Z"]);
        assert_eq!(line["message"]["role"], "assistant");
        assert_eq!(line["message"]["content"], if index == 2 { "ok" } else { "" });
        assert_eq!(line["done"], index == 5);
    }
    assert_eq!(lines[1]["message"]["thinking"], "hm");
    let second = &lines[4]["message"]["tool_calls"][0];
    assert_eq!(json!([second["id"], second["index"], second["function"]["index"]]), json!(["b", 1, 1]));
    let last = &lines[5];
    assert_eq!(json!([last["done_reason"], last["prompt_eval_count"], last["eval_count"]]), json!(["stop", 10, 3]));
    assert_eq!(last["tooljig"]["generations"], 2);
    assert_eq!(last.get("prompt_tokens_details"), None);
}

#[test]
fn a_whole_reply_joins_the_servers_logprobs() {
    let logprob = |token| Event::Extra(WIRE, Extra::Reply(fields(&json!({"logprobs": [token]}))));
    let reply = whole(exchange(), [logprob("o"), text("o"), logprob("k"), text("k"), Event::Finish(Finish::Length)]);
    let reply = parse(reply.as_bytes());
    assert_eq!(reply["message"], json!({"role": "assistant", "content": "ok"}));
    assert_eq!(json!([reply["logprobs"], reply["done_reason"]]), json!([["o", "k"], "length"]));
}

#[test]
fn an_unload_keeps_its_reason_and_durations() {
    let (mut writer, mut out) = (exchange().writer, Vec::new());
    let details = json!({"total_duration": 5}).as_object().unwrap().clone();
    writer.event(0, Event::Finish(Finish::Other("unload".into())), &mut out);
    writer.end(&Summary { usage: Usage { wire: WIRE, details, ..Usage::default() }, report: None }, &mut out);
    let last = parse(&out);
    assert_eq!(json!([last["done_reason"], last["total_duration"], last["eval_count"]]), json!(["unload", 5, null]));
}

#[test]
fn unchecked_arguments_that_are_not_json_leave_the_reply_readable() {
    let reply = whole(exchange(), [Event::Call(delivery("a", "read", Input::Json("{\"a\": ".into())))]);
    assert_eq!(parse(reply.as_bytes())["message"]["tool_calls"][0]["function"]["arguments"], "{\"a\": ");
}

#[test]
fn an_error_is_text() {
    let mut out = Vec::new();
    exchange().writer.fail(&ApiError::bad_gateway("gone"), &mut out);
    assert_eq!(lines(&out), [json!({"error": "gone", "code": "upstream_error"})]);
}
