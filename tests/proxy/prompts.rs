//! What the server is sent: tools that fit, prompts that extend one another, and requests that it takes.

use serde_json::{Value, json};

use crate::rig::{
    Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, add, ask_add, one_add, scripted, tool,
};

const SECRET: &str = "Only the whole definition says this.";

/// `add`, among tools that take more than a quarter of any context here.
fn among_many(request: &str) -> Ask {
    let mut hidden = add();
    hidden["parameters"]["properties"]["a"]["description"] = SECRET.into();
    let filler = |number| tool(&format!("chore_{number}"), &"Does a chore. ".repeat(250), &json!({"type": "object"}));
    (0..20).map(filler).fold(Ask::new(request), Ask::tool).tool(hidden)
}

#[track_caller]
fn assert_extends(earlier: &Value, later: &Value) {
    let [earlier_messages, later_messages] = [earlier, later].map(|it| it["messages"].as_array().unwrap());
    assert_eq!(later_messages.get(..earlier_messages.len()), Some(&earlier_messages[..]));
    assert_eq!(later["tools"], earlier["tools"]);
}

fn refusal(message: &str) -> Reply {
    Reply::Error(400, message.to_owned())
}

#[test]
fn a_tool_that_the_model_has_not_seen_whole_is_shown_first_on_every_protocol_and_server() {
    for (backend, api, stream) in Backend::ALL.iter().flat_map(|b| Api::ALL.map(|api| (*b, api, api != Api::Chat))) {
        let guess = Reply::Say(Say::text("One moment.").and_call("add", r#"{"a": 0, "b": 0}"#));
        let again = Reply::envelope(&[("add", GOOD_ADD)]);
        let (proxy, upstream) = scripted(backend, &["--max-tool-tokens", "2000"], [guess, again]);
        let answer = among_many("Wie viel ist 31 plus 11?").via(api, stream).send(&proxy);
        assert_eq!((answer.called(), answer.text.trim()), (one_add(), "One moment."), "{backend:?} {api:?}");
        assert_eq!(answer.edits(), ["tools_shortened /tools", "tool_shown"]);

        let [draft, second] = &upstream.generations()[..] else { panic!("{backend:?} {api:?}") };
        assert!(!draft.to_string().contains(SECRET) && second["messages"].to_string().contains(SECRET));
        assert_extends(draft, second);
        let constraint = backend.constraint(second).to_string();
        assert!(constraint.contains("add") && !constraint.contains("chore") && !constraint.contains("answer"));
    }
}

#[test]
fn the_next_turn_extends_the_last_prompt_and_needs_no_second_draft() {
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], [Reply::call("add", GOOD_ADD)]);
    upstream.become_(Backend::LlamaCpp, "hermes");
    let ask = among_many("Wie viel ist 31 plus 11?");
    assert_eq!(ask.clone().send(&proxy).called(), one_add());
    assert_eq!(ask.after("add", json!({"a": 1, "b": 2}), "3").send(&proxy).called(), one_add());
    let [_, shown, next] = &upstream.generations()[..] else { panic!() };
    assert_extends(shown, next);
}

#[test]
fn a_call_after_a_search_is_held_to_the_real_schema_and_the_client_never_sees_the_search() {
    let search = Reply::call("find_tools", r#"{"query": "two numbers"}"#);
    let replies = [search, Reply::call("add", BAD_ADD), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, upstream) = scripted(Backend::Generic, &["--max-tool-tokens", "60"], replies);
    assert_eq!(among_many("Wie viel ist 31 plus 11?").send(&proxy).called(), one_add());
    let [draft, found, retry] = &upstream.generations()[..] else { panic!() };
    assert!(!draft["tools"].to_string().contains("add") && found["messages"].to_string().contains(SECRET));
    assert_extends(draft, found);
    assert_extends(found, retry);
}

#[test]
fn a_model_that_only_searches_comes_to_an_end() {
    let (proxy, _upstream) = scripted(Backend::LlamaCpp, &[], [Reply::call("find_tools", r#"{"query": "x"}"#)]);
    let answer = among_many("Hi").send(&proxy);
    assert_eq!((answer.status, answer.calls.len()), (400, 0));
}

#[test]
fn an_unlisted_tool_is_called_past_the_servers_grammar_whatever_words_come_first() {
    let call = "<tool_call>\n<function=add>\n<parameter=a>\n31\n</parameter>\n<parameter=b>\n11\n</parameter>\n</function>\n</tool_call>";
    let replies = [Reply::text(&format!("Das ist leicht.\n\n{call}")), Reply::text(call)];
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &["--max-tool-tokens", "300"], replies);
    upstream.serve("/props", json!({"chat_template": "<tool_call> <function= <parameter="}));
    assert_eq!(among_many("Wie viel ist 31 plus 11?").send(&proxy).called(), one_add());
    let [draft, second] = &upstream.generations()[..] else { panic!() };
    assert_eq!((&draft["tool_choice"], &second["tool_choice"]), (&json!("none"), &json!("none")));
    assert_extends(draft, second);
}

#[test]
fn an_overflow_shortens_the_tools_where_it_first_tells_the_context_and_else_gives_their_share() {
    let overflow = refusal("This model's maximum context length is 8192 tokens.");
    let (proxy, upstream) = scripted(Backend::Generic, &[], [overflow.clone(), Reply::text("Hello.")]);
    assert_eq!(among_many("Hi").send(&proxy).text, "Hello.");
    assert!(upstream.generations()[1].to_string().len() < 8192);

    upstream.script([overflow]);
    let error = ask_add().send(&proxy).error.unwrap();
    assert!(error.starts_with("This model's maximum") && error.contains("% of the prompt"), "{error}");
}

#[test]
fn a_choice_of_none_keeps_the_prompt_and_ends_in_words() {
    let replies = [Reply::text("Hi."), Reply::call("add", GOOD_ADD), Reply::answer("42.")];
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], replies);
    upstream.become_(Backend::LlamaCpp, "hermes");
    ask_add().send(&proxy);
    let answer = ask_add().with("tool_choice", "none").streamed(true).send(&proxy);
    assert_eq!((answer.text.as_str(), answer.calls.len()), ("42.", 0));
    let [free, none, again] = &upstream.generations()[..] else { panic!() };
    assert_extends(free, none);
    assert_extends(none, again);
}

#[test]
fn feedback_in_a_task_with_thoughts_is_a_tools_result() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "add", "arguments": "{}"}});
    for (thought, roles) in [("First this.", ["assistant", "tool"]), ("", ["assistant", "user"])] {
        let messages = json!([
            {"role": "user", "content": "What is 31 plus 11?"},
            {"role": "assistant", "reasoning_content": thought, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "Try again."},
        ]);
        let replies = [Reply::call("add", BAD_ADD), Reply::envelope(&[("add", GOOD_ADD)])];
        let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], replies);
        assert_eq!(ask_add().with("messages", messages).send(&proxy).called(), one_add());
        let [draft, retry] = &upstream.generations()[..] else { panic!() };
        assert_extends(draft, retry);
        assert_eq!([3, 4].map(|index| retry["messages"][index]["role"].as_str().unwrap()), roles);
    }
}

#[test]
fn usage_has_one_prompt_and_the_report_has_all_that_was_spent() {
    let replies = [Reply::call("add", BAD_ADD), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
    let answer = ask_add().send(&proxy);
    assert_eq!(answer.tokens, (10, 10));
    assert_eq!(answer.frames[0]["tooljig"]["spent"], json!({"prompt_tokens": 20, "completion_tokens": 10}));
}

#[test]
fn a_refused_history_or_setting_is_mended_and_reported_also_in_a_plain_chat() {
    let two_users = json!([{"role": "user", "content": "Hi."}, {"role": "user", "content": "Hello?"}]);
    for (stream, error, edit, gone) in [
        (false, "Words that we have never heard.", "history_mended", "/messages/1"),
        (true, "Conversation roles must alternate", "history_mended", "/messages/1"),
        (false, "Unexpected reasoning effort high.", "setting_dropped", "/reasoning_effort"),
        (
            true,
            "'max_tokens' is too large: 64000. This model's maximum context length is 32768",
            "setting_dropped",
            "/max_tokens",
        ),
    ] {
        let (proxy, upstream) = scripted(Backend::Generic, &[], [refusal(error), Reply::text("Yes.")]);
        let ask = Ask::new("")
            .with("messages", two_users.clone())
            .with("reasoning_effort", "high")
            .with("max_tokens", 64_000);
        let answer = ask.streamed(stream).send(&proxy);
        assert_eq!((answer.text.as_str(), answer.edits()), ("Yes.", vec![format!("{edit} {gone}")]), "{error}");
        let sent: Vec<bool> = upstream.generations().iter().map(|body| body.pointer(gone).is_some()).collect();
        assert_eq!(sent, [true, false], "{error}");
    }
}

#[test]
fn what_llama_cpp_says_of_its_model_mends_a_history_with_no_refusal() {
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], [Reply::text("I cannot see.")]);
    let template = "raise_exception('Conversation roles must alternate')";
    upstream.serve("/props", json!({"chat_template": template, "modalities": {"vision": false}}));
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let messages = json!([{"role": "user", "content": [image]}, {"role": "user", "content": "Well?"}]);
    assert_eq!(
        Ask::new("").with("messages", messages).send(&proxy).edits(),
        ["history_mended /messages/0", "history_mended /messages/1"]
    );
    let [only] = &upstream.generations()[..] else { panic!() };
    assert!(only["messages"][0]["content"].as_str().unwrap().ends_with("Well?") && only["messages"][1].is_null());
}

#[test]
fn lm_studio_gets_json_mode_as_a_schema() {
    let upstream = Upstream::start(Backend::Generic, [Reply::text("```json\n{\"a\": 1}\n```")]);
    upstream.serve("/v1/models", json!({"data": [{"id": "m", "owned_by": "organization_owner"}]}));
    let proxy = Proxy::start(&upstream.url(), &[]);
    let answer = Ask::new("Hi").with("response_format", json!({"type": "json_object"})).send(&proxy);
    assert_eq!(serde_json::from_str::<Value>(&answer.text).unwrap(), json!({"a": 1}));
    assert_eq!(upstream.generations()[0]["response_format"]["type"], "json_schema");
}

#[test]
fn lfm_2_5_instruct_is_forced_in_its_own_syntax() {
    let reply = Reply::text("<|tool_call_start|>[add(a=31, b=11)]<|tool_call_end|>");
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], [reply]);
    let caps = json!({"supports_tools": true, "supports_tool_calls": false});
    upstream.serve("/props", json!({"chat_template": "List of tools: [", "chat_template_caps": caps}));
    assert_eq!(ask_add().with("tool_choice", "required").send(&proxy).called(), one_add());
    assert!(upstream.generations()[0]["grammar"].as_str().unwrap().contains("<|tool_call_start|>"));
}

#[test]
fn the_example_in_our_prompt_never_comes_back_as_the_answer() {
    for stream in [false, true] {
        let (proxy, upstream) =
            scripted(Backend::LlamaCpp, &["--tool-mode", "prompt"], [Reply::answer("I will."), Reply::text("Hello!")]);
        assert_eq!(Ask::new("Hi").tool(add()).streamed(stream).send(&proxy).text, "Hello!");
        assert_eq!(upstream.generations()[1]["messages"], json!([{"role": "user", "content": "Hi"}]));
        upstream.script([Reply::answer("I will. Ask me.")]);
        assert_eq!(Ask::new("Hi").tool(add()).streamed(stream).send(&proxy).text, "I will. Ask me.");
        upstream.script([Reply::answer("Rembrandt painted it."), Reply::text("42")]);
        let after_call = crate::rig::ask_add().after("add", json!({"a": 31, "b": 11}), "42");
        assert_eq!(after_call.streamed(stream).send(&proxy).text, "42");
    }
}

#[test]
fn keywords_that_tell_a_model_nothing_are_left_out_but_not_keys_of_their_name() {
    let kept = json!({"type": "object", "properties": {"$schema": {"type": "string", "x-note": "a"}}});
    let mut schema = kept.clone();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["properties"]["$schema"]["$comment"] = "b".into();
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::text("Hi.")]);
    Ask::new("Hi").tool(tool("f", "", &schema)).send(&proxy);
    assert_eq!(upstream.generations()[0]["tools"][0]["function"]["parameters"], kept);
}
