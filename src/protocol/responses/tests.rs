use http::StatusCode;
use serde_json::{Value, json};

use super::*;
use crate::chat::{Delivery, ErrorKind, Event, Finish, Input, InputKind, ToolChoice};
use crate::protocol::testing::*;
use crate::protocol::tools::flat_name;

fn exchange(more: &Value) -> Exchange {
    let mut body = json!({"model": "m", "input": "hi"});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    read(&Responses, &body)
}

fn function(name: &str) -> Value {
    json!({"type": "function", "name": name, "strict": false, "defer_loading": true, "parameters": {}})
}

fn namespace(name: &str, tools: &[Value]) -> Value {
    json!({"type": "namespace", "name": name, "description": "Clocks.", "tools": tools})
}

fn tool_names(request: &Request) -> Vec<String> {
    request.tools.iter().map(flat_name).collect()
}

#[test]
fn settings_take_their_chat_names_and_vendor_fields_go() {
    let request = exchange(&json!({
        "max_output_tokens": 9, "top_p": 0.5, "min_p": 0.25, "store": false, "include": [], "client_metadata": {},
        "previous_response_id": null, "reasoning": {"effort": "xhigh"},
        "text": {"verbosity": "low", "format": {"type": "json_object"}},
    }))
    .request;
    let format = json!({"type": "json_object"});
    assert_eq!(
        value(&request.settings),
        json!({"max_tokens": 9, "top_p": 0.5, "min_p": 0.25, "reasoning_effort": "high", "response_format": format})
    );
    assert_eq!(value(&request.history.raw()), json!([{"role": "user", "content": "hi"}]));
    assert_eq!(request.thinking, Some(true));
}

#[test]
fn a_schema_is_lifted_out() {
    let format = json!({"type": "json_schema", "name": "n", "schema": {"type": "null"}});
    let output = exchange(&json!({"text": {"format": format}})).request.output.unwrap();
    assert_eq!((output.name.as_deref(), output.schema.get()), (Some("n"), r#"{"type":"null"}"#));
}

#[test]
fn whatever_needs_a_store_is_refused() {
    for (body, key) in [
        (json!({"input": "hi", "previous_response_id": "resp_1"}), "previous_response_id"),
        (json!({"input": "hi", "background": true}), "background"),
        (json!({"input": [{"type": "item_reference", "id": "msg_1"}]}), "input[0].id"),
        (json!({"input": [{"id": "msg_1"}]}), "input[0].id"),
    ] {
        let message = refusal(&Responses, &body);
        assert!(message.starts_with(&format!("`{key}`: ")) && message.contains("store: false"), "{message}");
    }
}

#[test]
fn the_refusal_of_a_reference_has_the_cure_for_the_vercel_sdk() {
    let message = refusal(&Responses, &json!({"input": [{"type": "item_reference", "id": "msg_1"}]}));
    assert!(message.contains("openai.chat(MODEL)") && message.contains("{openai: {store: false}}"), "{message}");
}

#[test]
fn tools_come_from_namespaces_and_from_the_history() {
    let grammar = json!({"type": "grammar", "syntax": "lark", "definition": "start: /.+/"});
    let patch = json!({"type": "custom", "name": "patch", "description": "Edits.", "format": grammar});
    let Exchange { request, hosted_tools, .. } = exchange(&json!({
        "tools": [function("run"), {"type": "web_search"}, namespace("mcp__time", &[function("now"), function("zone")])],
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [namespace("files", &[patch])]},
            {"role": "user", "content": "hi"},
        ],
        "tool_choice": {"type": "function", "namespace": "mcp__time", "name": "now"},
    }));
    assert_eq!(tool_names(&request), ["run", "mcp__time__now", "mcp__time__zone", "files__patch"]);
    assert_eq!(hosted_tools, ["web_search"]);
    assert_eq!(request.tool_choice, ToolChoice::Named("mcp__time__now".into()));
    assert_eq!(value(&request.tools[0].extra), json!({"strict": false}));
    assert_eq!(request.tools[1].description.as_deref().unwrap(), "About all `mcp__time__*` tools: Clocks.");
    assert_eq!(request.tools[3].input, InputKind::Text);
    assert!(request.tools[3].description.as_deref().unwrap().contains("lark grammar:\nstart: /.+/"));
}

#[test]
fn items_gather_into_messages() {
    let say = |role, text| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
    let request = exchange(&json!({
        "instructions": "one",
        "input": [
            say("developer", "two"), say("user", "a"), say("user", "b"),
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}], "content": null},
            {"role": "assistant", "content": [{"type": "output_text", "text": "ok"}]},
            {"type": "function_call", "call_id": "1", "namespace": "time", "name": "now", "arguments": ""},
            {"type": "custom_tool_call", "call_id": "2", "name": "patch", "input": "+x"},
            {"type": "web_search_call", "id": "ws_1"},
            {"type": "function_call_output", "call_id": "1", "output": "noon"},
            say("developer", "late"),
            {"type": "custom_tool_call_output", "call_id": "2", "output": [{"type": "input_text", "text": "done"}]},
        ],
    }))
    .request;
    let call = |id, name, text| json!({"id": id, "type": "function", "function": {"name": name, "arguments": text}});
    let calls = [call("1", "time__now", "{}"), call("2", "patch", r#"{"input":"+x"}"#)];
    assert_eq!(
        value(&request.history.raw()),
        json!([
            {"role": "system", "content": "one\n\ntwo"},
            {"role": "user", "content": "a\n\nb"},
            {"role": "assistant", "content": "ok", "reasoning_content": "hm", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "1", "content": "noon"},
            {"role": "tool", "tool_call_id": "2", "content": "done"},
            {"role": "user", "content": "late"},
        ])
    );
}

#[test]
fn a_tool_search_is_a_tool_and_what_it_finds_is_offered_once() {
    let search = |id| json!({"type": "tool_search_call", "call_id": id, "arguments": {"query": "time"}});
    let found =
        |id| json!({"type": "tool_search_output", "call_id": id, "tools": [namespace("t", &[function("now")])]});
    let exchange = exchange(&json!({
        "tools": [{"type": "tool_search", "execution": "client", "parameters": {}}],
        "input": [search("1"), found("1"), search("2"), found("2")],
    }));
    assert_eq!(tool_names(&exchange.request), ["tool_search", "t__now"]);
    assert_eq!(value(&exchange.request.history.raw()[1])["content"], "Now available: t__now");
    let reply = whole(exchange, [Event::Call(delivery("3", "tool_search", Input::Json(r#"{"query":"x"}"#.into())))]);
    assert_eq!(
        parse(reply.as_bytes())["output"],
        json!([{
            "type": "tool_search_call", "id": "tsc_abc_0", "call_id": "3", "execution": "client",
            "arguments": {"query": "x"}, "status": "completed",
        }])
    );
}

#[test]
fn events_come_in_the_full_order_and_end_with_the_whole_response() {
    let patch = Delivery { namespace: Some("files".into()), ..delivery("b", "patch", Input::Text("+x".into())) };
    let turn = [Event::Reasoning("hm".into()), text("o"), text("k"), call("a"), Event::Call(patch)];
    let out = stream(exchange(&json!({})), turn.clone());
    let expected = "created in_progress \
        output_item.added content_part.added reasoning_text.delta reasoning_text.done content_part.done output_item.done \
        output_item.added content_part.added output_text.delta output_text.delta output_text.done content_part.done \
        output_item.done \
        output_item.added function_call_arguments.delta function_call_arguments.done output_item.done \
        output_item.added custom_tool_call_input.delta custom_tool_call_input.done output_item.done \
        completed";
    assert_eq!(event_types(&out), expected.split(' ').map(|name| format!("response.{name}")).collect::<Vec<_>>());

    let events = events(&out);
    assert!(events.iter().enumerate().all(|(number, event)| event["sequence_number"] == number));
    let last = events.last().unwrap();
    let done = events.iter().filter(|event| event["type"] == "response.output_item.done");
    let output = &last["response"]["output"];
    assert_eq!(*output, done.map(|event| event["item"].clone()).collect::<Value>());
    assert_eq!([&output[0]["content"][0]["text"], &output[1]["content"][0]["text"]], ["hm", "ok"]);
    assert_eq!([&output[2]["call_id"], &output[2]["arguments"]], ["a", ARGUMENTS]);
    assert_eq!([&output[3]["namespace"], &output[3]["name"], &output[3]["input"]], ["files", "patch", "+x"]);
    assert_eq!(last["response"]["usage"]["input_tokens_details"]["cached_tokens"], 4);

    let mut expected = last["response"].clone();
    expected["tooljig"] = json!({"generations": 2});
    assert_eq!(last["tooljig"], expected["tooljig"]);
    assert_eq!(parse(whole(exchange(&json!({})), turn).as_bytes()), expected);
}

#[test]
fn reasoning_is_the_summary_for_a_client_that_asks_for_one() {
    let out = stream(exchange(&json!({"reasoning": {"summary": "auto"}})), [Event::Reasoning("hm".into())]);
    assert_eq!(
        event_types(&out)[3..5],
        ["response.reasoning_summary_part.added", "response.reasoning_summary_text.delta"]
    );
    let events = events(&out);
    assert_eq!(events[4]["summary_index"], 0);
    assert_eq!(events[7]["item"]["summary"], json!([{"type": "summary_text", "text": "hm"}]));
}

#[test]
fn only_a_client_that_set_a_limit_gets_the_incomplete_event() {
    for (more, kind) in [(json!({}), "response.completed"), (json!({"max_output_tokens": 1}), "response.incomplete")] {
        let last = events(&stream(exchange(&more), [text("o"), Event::Finish(Finish::Length)])).pop().unwrap();
        let response = &last["response"];
        assert_eq!(last["type"], kind);
        assert_eq!([&response["status"], &response["output"][0]["status"]], ["incomplete"; 2]);
        assert_eq!(response["incomplete_details"]["reason"], "max_output_tokens");
    }
}

#[test]
fn a_keep_alive_is_an_event() {
    let (mut writer, mut out) = (exchange(&json!({})).writer, Vec::new());
    writer.keep_alive(&mut out);
    writer.keep_alive(&mut out);
    assert_eq!(event_types(&out), ["response.created", "response.in_progress", "response.in_progress"]);
}

#[test]
fn a_failure_has_a_code_that_is_retried_only_if_it_may_pass() {
    for (error, code) in [
        (ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ContextLength, "long"), "context_length_exceeded"),
        (ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ToolCallInvalid, "bad"), "invalid_prompt"),
        (ApiError::bad_gateway("gone"), "server_error"),
    ] {
        let mut out = Vec::new();
        exchange(&json!({})).writer.fail(&error, &mut out);
        let last = events(&out).pop().unwrap();
        assert_eq!([&last["type"], &last["response"]["error"]["code"]], ["response.failed", code]);
    }
}
