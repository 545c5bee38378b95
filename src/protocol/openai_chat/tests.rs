use http::StatusCode;
use serde_json::{Value, json};

use super::*;
use crate::chat::{ErrorKind, Event, Extra, Finish, Input, ToolChoice};
use crate::protocol::testing::*;

fn body(more: &Value) -> Value {
    let mut body = json!({"model": "m", "messages": [{"role": "user", "content": "hi"}]});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

fn exchange(more: &Value) -> Exchange {
    read(&OpenAiChat, &body(more))
}

fn function(name: &str) -> Value {
    json!({"type": "function", "function": {"name": name}})
}

#[test]
fn only_fields_with_a_place_of_their_own_are_lifted_out() {
    let kept = json!({
        "n": 2, "stream_options": {"include_usage": true}, "response_format": {"type": "json_object"},
        "reasoning_effort": "none", "mirostat": 1,
    });
    let mut all = body(&kept);
    all["tools"] = json!([{"type": "function", "function": {"name": "a", "parameters": {}, "strict": false}}]);
    all["tool_choice"] = function("a");
    all["parallel_tool_calls"] = json!(false);
    all["stream"] = json!(true);
    let request = read(&OpenAiChat, &all).request;
    assert_eq!(value(&request.settings), kept);
    assert_eq!(value(&request.tools[0].extra), json!({"strict": false}));
    assert_eq!(request.tool_choice, ToolChoice::Named("a".into()));
    assert_eq!((request.parallel_calls, request.thinking, request.stream), (Some(false), Some(false), true));
}

#[test]
fn a_schema_is_lifted_from_either_place() {
    let schema = json!({"type": "integer"});
    for format in [
        json!({"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}),
        json!({"type": "json_object", "schema": schema}),
    ] {
        let request = exchange(&json!({"response_format": format})).request;
        assert_eq!(value(&request.output.unwrap().schema), schema);
        assert!(request.settings.is_empty());
    }
}

#[test]
fn allowed_tools_withdraws_the_others() {
    let choice =
        |name| json!({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [function(name)]}});
    let tools = json!([function("a"), function("b")]);
    let request = exchange(&json!({"tools": tools, "tool_choice": choice("b")})).request;
    assert_eq!(request.tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["b"]);
    assert_eq!(request.tool_choice, ToolChoice::Required);
    let message = refusal(&OpenAiChat, &body(&json!({"tools": tools, "tool_choice": choice("c")})));
    assert!(message.starts_with("`tool_choice.tools[0].name`: ") && message.contains("`c`"), "{message}");
}

#[test]
fn a_refusal_names_the_field() {
    for (more, start) in [
        (json!({"functions": [{"name": "a"}]}), "`functions`:"),
        (json!({"function_call": {"name": "a"}}), "`function_call`:"),
        (json!({"tools": [function("a"), {"type": "function", "function": {}}]}), "`tools[1].function.name`:"),
        (json!({"tools": [{"type": "function", "name": "flat"}]}), "`tools[0].function`:"),
        (json!({"tool_choice": "always"}), "`tool_choice`:"),
        (json!({"messages": null}), "`messages`:"),
    ] {
        let message = refusal(&OpenAiChat, &body(&more));
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_custom_tool_works_in_both_directions() {
    let format = json!({"type": "grammar", "grammar": {"syntax": "regex", "definition": "a+"}});
    let custom_call = json!({"id": "1", "type": "custom", "custom": {"name": "say", "input": "aa"}});
    let exchange = exchange(&json!({
        "tools": [{"type": "custom", "custom": {"name": "say", "format": format}}],
        "messages": [{"role": "assistant", "tool_calls": [custom_call]}],
    }));
    let request = &exchange.request;
    assert_eq!(request.tools[0].input, InputKind::Text);
    assert!(request.tools[0].description.as_deref().unwrap().ends_with("regex grammar:\na+"));
    assert_eq!(
        value(&request.history.raw()[0])["tool_calls"],
        json!([{"id": "1", "type": "function", "function": {"name": "say", "arguments": r#"{"input":"aa"}"#}}])
    );
    let reply = whole(exchange, [Event::Call(delivery("1", "say", Input::Text("aa".into())))]);
    assert_eq!(parse(reply.as_bytes())["choices"][0]["message"]["tool_calls"], json!([custom_call]));
}

#[test]
fn a_stream_has_the_shape_that_every_client_reads() {
    let exchange = exchange(&json!({"stream_options": {"include_usage": true}}));
    let turn = [Event::Reasoning("hm".into()), text("ok"), call("a"), call("b"), Event::Finish(Finish::Stop)];
    let mut chunks = events(&stream(exchange, turn));
    assert_eq!(chunks.pop().unwrap(), "[DONE]");
    for chunk in &chunks {
        assert_eq!([&chunk["id"], &chunk["model"], &chunk["object"]], ["chatcmpl-abc", "m", "chat.completion.chunk"]);
    }
    let last = chunks.pop().unwrap();
    assert_eq!((&last["choices"], &last["tooljig"]), (&json!([]), &json!({"generations": 2})));
    let details = json!({"cached_tokens": 4});
    assert_eq!(
        last["usage"],
        json!({"prompt_tokens": 10, "completion_tokens": 3, "total_tokens": 13, "prompt_tokens_details": details})
    );
    let function = json!({"name": "read", "arguments": ARGUMENTS});
    let call =
        |index, id| json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]});
    let deltas: Vec<_> = chunks.iter().map(|chunk| &chunk["choices"][0]["delta"]).collect();
    assert_eq!(
        json!(deltas),
        json!([{"role": "assistant"}, {"reasoning_content": "hm"}, {"content": "ok"}, call(0, "a"), call(1, "b"), {}])
    );
    assert_eq!(chunks[5]["choices"][0]["finish_reason"], "tool_calls");
}

#[test]
fn without_include_usage_every_chunk_has_a_choice() {
    let chunks = events(&stream(exchange(&json!({})), [Event::Finish(Finish::Length)]));
    assert_eq!(chunks.len(), 3);
    assert_eq!(chunks[1]["choices"][0]["finish_reason"], "length");
    assert_eq!(chunks[1]["tooljig"]["generations"], 2);
}

#[test]
fn each_choice_opens_counts_and_finishes_on_its_own() {
    let (mut writer, mut out) = (exchange(&json!({"n": 2})).writer, Vec::new());
    writer.event(1, call("a"), &mut out);
    writer.event(0, text("no"), &mut out);
    writer.end(&summary(), &mut out);
    let seen: Vec<_> = events(&out)[..6]
        .iter()
        .map(|chunk| json!([chunk["choices"][0]["index"], chunk["choices"][0]["finish_reason"]]))
        .collect();
    assert_eq!(json!(seen), json!([[1, null], [1, null], [0, null], [0, null], [0, "stop"], [1, "tool_calls"]]));
}

fn reply_extra(wire: Wire, object: &Value) -> Event {
    Event::Extra(wire, Extra::Reply(fields(object)))
}

#[test]
fn the_servers_fields_pass_and_its_identity_stays_fixed() {
    let turn = [
        reply_extra(crate::backend::ollama::WIRE, &json!({"model": "foreign"})),
        reply_extra(Wire::OPENAI, &json!({"id": "first", "model": "real"})),
        Event::Extra(Wire::OPENAI, Extra::ReasoningKey("reasoning")),
        Event::Extra(Wire::OPENAI, Extra::Choice(fields(&json!({"logprobs": {"content": [1]}})))),
        Event::Reasoning("hm".into()),
        reply_extra(Wire::OPENAI, &json!({"id": "second", "timings": {"cache_n": 5}})),
    ];
    let chunks = events(&stream(exchange(&json!({})), turn.clone()));
    assert!(chunks[..3].iter().all(|chunk| chunk["id"] == "first" && chunk["model"] == "real"));
    assert_eq!(
        chunks[1]["choices"][0],
        json!({"index": 0, "delta": {"reasoning": "hm"}, "logprobs": {"content": [1]}, "finish_reason": null})
    );
    assert_eq!(chunks[2]["timings"]["cache_n"], 5);

    let reply = parse(whole(exchange(&json!({})), turn).as_bytes());
    assert_eq!(json!([reply["id"], reply["timings"]["cache_n"]]), json!(["first", 5]));
    assert_eq!(reply["choices"][0]["message"], json!({"role": "assistant", "content": "", "reasoning": "hm"}));
}

#[test]
fn a_keep_alive_is_an_empty_delta_and_fixes_the_id() {
    let (mut exchange, mut out) = (exchange(&json!({})), Vec::new());
    exchange.writer.keep_alive(&mut out);
    out.extend(stream(exchange, [reply_extra(Wire::OPENAI, &json!({"id": "late"})), text("ok")]));
    let chunks = events(&out);
    assert_eq!(chunks[1]["choices"], json!([{"index": 0, "delta": {}, "finish_reason": null}]));
    assert!(chunks[..4].iter().all(|chunk| chunk["id"] == "chatcmpl-abc"));
}

#[test]
fn an_overflow_has_the_code_and_the_words_that_agents_look_for() {
    let mut error = ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ContextLength, "9000 tokens");
    *error.extra = fields(&json!({"code": 400, "type": "exceed_context_size_error", "n_ctx": 4096}));
    assert_eq!(
        parse(&OpenAiChat.error(&error))["error"],
        json!({
            "message": "the input exceeds the context window: 9000 tokens", "type": "exceed_context_size_error",
            "param": null, "code": "context_length_exceeded", "n_ctx": 4096,
        })
    );
}

#[test]
fn a_failed_stream_ends_with_the_error() {
    let mut out = Vec::new();
    exchange(&json!({})).writer.fail(&ApiError::bad_gateway("gone"), &mut out);
    let error = json!({"message": "gone", "type": "server_error", "param": null, "code": "upstream_error"});
    assert_eq!(events(&out), [json!({"error": error})]);
}
