use http::StatusCode;
use serde_json::{Value, json};

use super::*;
use crate::chat::{Event, Finish};
use crate::protocol::testing::*;

fn exchange() -> Exchange {
    read(&Anthropic, &json!({"model": "m", "max_tokens": 9, "messages": []}))
}

fn converted(messages: &Value) -> Value {
    value(&read(&Anthropic, &json!({"messages": messages})).request.history.raw())
}

#[test]
fn settings_take_their_chat_names_and_vendor_fields_go() {
    let body = json!({
        "model": "m", "messages": [], "max_tokens": 9, "stop_sequences": ["x"], "top_k": 4, "min_p": 0.5,
        "metadata": {"user_id": "u"}, "context_management": {}, "thinking": {"type": "adaptive"},
        "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": {"type": "null"}}},
    });
    let request = read(&Anthropic, &body).request;
    let settings = json!({"max_tokens": 9, "stop": ["x"], "top_k": 4, "min_p": 0.5, "reasoning_effort": "high"});
    assert_eq!(value(&request.settings), settings);
    assert_eq!((request.thinking, request.output.unwrap().schema.get()), (None, r#"{"type":"null"}"#));
}

#[test]
fn between_tools_switches_thinking_off_whatever_the_effort() {
    let body = json!({"messages": [], "thinking": {"type": "between_tools"}, "output_config": {"effort": "max"}});
    let request = read(&Anthropic, &body).request;
    assert_eq!((request.thinking, value(&request.settings)), (Some(false), json!({})));
}

#[test]
fn every_tool_choice_is_read() {
    for (choice, expected, parallel) in [
        (json!({"type": "auto"}), ToolChoice::Auto, None),
        (json!({"type": "none"}), ToolChoice::None, None),
        (json!({"type": "any", "disable_parallel_tool_use": true}), ToolChoice::Required, Some(false)),
        (json!({"type": "tool", "name": "a"}), ToolChoice::Named("a".into()), None),
    ] {
        let request = read(&Anthropic, &json!({"messages": [], "tool_choice": choice})).request;
        assert_eq!((request.tool_choice, request.parallel_calls), (expected, parallel));
    }
}

#[test]
fn hosted_tools_are_left_out_and_named() {
    let tools = json!([
        {"name": "a", "input_schema": {"type": "object"}, "cache_control": {"type": "ephemeral"}, "defer_loading": true},
        {"type": "web_search_20250305", "name": "web_search"},
    ]);
    let exchange = read(&Anthropic, &json!({"messages": [], "tools": tools}));
    assert_eq!(exchange.hosted_tools, ["web_search_20250305"]);
    let [tool] = &exchange.request.tools[..] else { panic!("one tool") };
    assert_eq!(tool.parameters.as_ref().unwrap().get(), r#"{"type":"object"}"#);
    assert!(tool.extra.is_empty());
}

#[test]
fn there_is_one_system_message_and_later_ones_keep_their_place() {
    let body = json!({
        "system": [
            {"type": "text", "text": "x-anthropic-billing-header: nonce=1;"},
            {"type": "text", "text": "one", "cache_control": {"type": "ephemeral"}},
        ],
        "messages": [
            {"role": "system", "content": "two"},
            {"role": "user", "content": "hi"},
            {"role": "system", "content": [{"type": "text", "text": "late"}]},
        ],
    });
    assert_eq!(
        value(&Anthropic::read_count(body.to_string().as_bytes()).unwrap().history.raw()),
        json!([{"role": "system", "content": "one\n\ntwo"}, {"role": "user", "content": "hi\n\nlate"}])
    );
    assert_eq!(Anthropic::count_reply(7), br#"{"input_tokens":7}"#);
}

#[test]
fn results_follow_their_calls_and_their_images_follow_them() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}});
    let history = json!([
        {"role": "assistant", "content": [
            {"type": "redacted_thinking", "data": "?"},
            {"type": "thinking", "thinking": "hm", "signature": "s"},
            {"type": "tool_use", "id": "1", "name": "look", "input": {"at": 1}},
            {"type": "tool_use", "id": "2", "name": "look", "input": {}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "1", "content": [image]},
            {"type": "text", "text": "well?"},
            {"type": "tool_result", "tool_use_id": "2", "content": "denied", "is_error": true},
        ]},
    ]);
    let call =
        |id, arguments| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}});
    let calls = [call("1", r#"{"at":1}"#), call("2", "{}")];
    let pointer = "The attachments of this result follow in the next user message.";
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}});
    assert_eq!(
        converted(&history),
        json!([
            {"role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "1", "content": pointer},
            {"role": "tool", "tool_call_id": "2", "content": "The tool failed.\n\ndenied"},
            {"role": "user", "content": [image, {"type": "text", "text": "well?"}]},
        ])
    );
}

#[test]
fn documents_and_tool_references_become_text() {
    let content = json!([
        {"type": "document", "title": "Notes", "source": {"type": "text", "media_type": "text/plain", "data": "a"}},
        {"type": "tool_reference", "tool_name": "grep"},
    ]);
    assert_eq!(
        converted(&json!([{"role": "user", "content": content}]))[0]["content"],
        "Notes\n\na\n\nThe tool `grep` is available."
    );
}

#[test]
fn a_refusal_names_the_block() {
    let image = json!({"type": "image", "source": {"type": "file", "file_id": "f"}});
    let message = refusal(&Anthropic, &json!({"messages": [{"role": "user", "content": [image]}]}));
    assert!(message.starts_with("`messages[0].content[0].source.type`: "), "{message}");
    assert!(refusal(&Anthropic, &json!({})).starts_with("`messages`: "));
}

#[test]
fn blocks_open_and_close_in_order() {
    let (mut exchange, mut out) = (exchange(), Vec::new());
    exchange.writer.keep_alive(&mut out);
    out.extend(stream(exchange, [Event::Reasoning("hm".into()), text("o"), text("k"), call("a"), call("b")]));
    let [start, delta, stop] = ["content_block_start", "content_block_delta", "content_block_stop"];
    let (prose, call) = ([start, delta, delta, stop], [start, delta, stop]);
    let expected = [&["message_start", "ping"][..], &prose, &prose, &call, &call, &["message_delta", "message_stop"]];
    assert_eq!(event_types(&out), expected.concat());
    let events = events(&out);
    let indices: Vec<_> = events.iter().filter_map(|event| event["index"].as_u64()).collect();
    assert_eq!(indices, [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 3]);
    assert_eq!(events[13]["content_block"], json!({"type": "tool_use", "id": "b", "name": "read", "input": {}}));
    assert_eq!(events[14]["delta"]["partial_json"], ARGUMENTS);
    assert_eq!(events[16]["delta"]["stop_reason"], "tool_use");
    assert_eq!(
        events[16]["usage"],
        json!({"input_tokens": 6, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 4, "output_tokens": 3})
    );
    assert_eq!(events[17]["tooljig"]["generations"], 2);
}

#[test]
fn a_whole_reply_keeps_the_bytes_of_its_input() {
    let reply = whole(exchange(), [text("ok"), call("a")]);
    assert!(reply.contains(&format!(r#""input":{ARGUMENTS}"#)), "{reply}");
    let reply = parse(reply.as_bytes());
    assert_eq!([&reply["id"], &reply["content"][0]["text"], &reply["stop_reason"]], ["msg_abc", "ok", "tool_use"]);
    assert_eq!(reply["tooljig"]["generations"], 2);
}

#[test]
fn a_cut_off_is_max_tokens() {
    let reply = parse(whole(exchange(), [Event::Finish(Finish::Length)]).as_bytes());
    assert_eq!(json!([reply["content"], reply["stop_reason"]]), json!([[], "max_tokens"]));
}

#[test]
fn an_overflow_says_that_the_prompt_is_too_long() {
    let error = ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ContextLength, "9000 tokens");
    let mut out = Vec::new();
    exchange().writer.fail(&error, &mut out);
    assert_eq!(event_types(&out), ["error"]);
    assert_eq!(events(&out), [parse(&Anthropic.error(&error))]);
    let detail = &events(&out)[0]["error"];
    assert_eq!([&detail["type"], &detail["message"]], ["invalid_request_error", "prompt is too long: 9000 tokens"]);
}

#[test]
fn history_that_only_the_vendor_has_is_refused_and_a_summary_is_read() {
    let thread = |kind: &str| json!({"messages": [], "thread": {"type": kind, "previous_message_id": "msg_1"}});
    assert!(refusal(&Anthropic, &thread("continue")).contains("`thread`"));
    assert!(read(&Anthropic, &thread("create")).request.settings.is_empty());

    let compacted =
        |block: Value| json!([{"role": "assistant", "content": [block]}, {"role": "user", "content": "Hi"}]);
    let messages = converted(&compacted(json!({"type": "compaction", "content": "The name is Ada."})));
    assert!(messages[0]["content"].as_str().unwrap().ends_with("The name is Ada.\n\nHi"), "{messages}");
    let sealed = compacted(json!({"type": "compaction", "encrypted_content": "x"}));
    assert!(refusal(&Anthropic, &json!({"messages": sealed})).contains("encrypted_content"));
}

#[test]
fn a_conversation_adds_and_removes_tools() {
    let tool = |name: &str| json!({"name": name, "input_schema": {}});
    let change = |kind: &str, name: &str| json!({"type": kind, "tool": {"type": "tool_reference", "name": name}});
    let changes = [
        change("tool_removal", "a"),
        change("tool_removal", "b"),
        change("tool_addition", "b"),
        json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool("c")}}),
    ];
    let body = json!({"tools": (["a", "b", PLACEHOLDER_TOOL].map(tool)), "messages": [{"role": "system", "content": changes}]});
    let tools = read(&Anthropic, &body).request.tools;
    assert_eq!(tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["b", "c"]);
}

#[test]
fn a_tool_is_deferred_until_the_history_adds_it() {
    let tool = |name| json!({"name": name, "input_schema": {"type": "object"}, "defer_loading": true});
    let addition = json!({"type": "tool_addition", "tool": {"type": "tool_reference", "name": "b"}});
    let body = json!({"tools": (["a", "b"].map(tool)), "messages": [{"role": "system", "content": [addition]}]});
    let tools = read(&Anthropic, &body).request.tools;
    assert_eq!(tools.iter().map(|tool| tool.is_deferred).collect::<Vec<_>>(), [true, false]);
}
