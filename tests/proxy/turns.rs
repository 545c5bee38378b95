//! What a turn does about each kind of fault and each rule of a request.

use serde_json::{Value, json};

use crate::rig::{
    Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, clock, file_tool, one_add, scripted, tool,
};

fn with_model(backend: Backend, model: &'static str, replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
    let upstream = Upstream::start(backend, replies);
    upstream.become_(backend, model);
    (Proxy::start(&upstream.url(), &[]), upstream)
}

#[test]
fn a_valid_call_keeps_its_bytes() {
    let arguments = "{ \"b\":1.10,  \"a\":12345678901234567890123 }";
    for backend in Backend::ALL {
        let (proxy, _upstream) = scripted(backend, &[], [Reply::call("add", arguments)]);
        assert_eq!(ask_add().send(&proxy).calls[0].1, arguments);
    }
}

#[test]
fn tool_choice_none_drops_any_call_and_hides_the_tools_unless_the_server_can_ignore_them() {
    for backend in Backend::ALL {
        let (proxy, upstream) = scripted(backend, &[], [Reply::Say(Say::text("42").and_call("add", GOOD_ADD))]);
        let answer = ask_add().with("tool_choice", "none").send(&proxy);
        assert_eq!((answer.text.as_str(), answer.calls.len(), answer.finish.as_str()), ("42", 0, "stop"));
        assert_eq!(upstream.generations()[0]["tools"].is_array(), backend == Backend::LlamaCpp);
    }
}

#[test]
fn tool_choice_required_holds_though_the_server_ignores_the_constraint() {
    for backend in Backend::ALL {
        let (proxy, upstream) = scripted(backend, &[], [Reply::text("Hello!"), Reply::envelope(&[("add", GOOD_ADD)])]);
        let answer = ask_add().with("tool_choice", "required").streamed(true).send(&proxy);
        assert_eq!((answer.called(), answer.text.as_str()), (one_add(), ""));
        let constraint = backend.constraint(&upstream.generations()[0]).to_string();
        assert!(constraint.contains("add") && !constraint.contains("answer"), "{constraint}");
    }
}

#[test]
fn a_named_tool_choice_refuses_a_valid_call_to_another_tool() {
    for backend in Backend::ALL {
        let (proxy, upstream) =
            scripted(backend, &[], [Reply::call("clock", "{}"), Reply::envelope(&[("add", GOOD_ADD)])]);
        let ask = ask_add().tool(clock()).with("tool_choice", json!({"type": "function", "function": {"name": "add"}}));
        assert_eq!(ask.send(&proxy).called(), one_add());
        assert!(!backend.constraint(&upstream.generations()[0]).to_string().contains("clock"));
    }
}

#[test]
fn a_choice_that_cannot_be_met_is_refused_before_any_generation() {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::text("")]);
    let answer = ask_add().with("tool_choice", json!({"type": "function", "function": {"name": "sum"}})).send(&proxy);
    assert_eq!((answer.status, answer.error.unwrap().contains("`sum`")), (400, true));
    assert_eq!(Ask::new("Hi").with("tool_choice", "required").send(&proxy).status, 400);
    assert_eq!(ask_add().tool(file_tool("add")).send(&proxy).status, 400);
    assert!(upstream.generations().is_empty());
}

#[test]
fn without_parallel_calls_only_the_first_arrives() {
    for backend in Backend::ALL {
        let (proxy, upstream) =
            scripted(backend, &[], [Reply::Say(Say::text("").and_call("add", GOOD_ADD).and_call("add", BAD_ADD))]);
        let answer = ask_add().with("parallel_tool_calls", false).send(&proxy);
        assert_eq!(
            (answer.called(), answer.edits(), upstream.generations().len()),
            (one_add(), vec!["call_dropped".into()], 1)
        );
    }
}

#[test]
fn every_choice_is_checked() {
    let choice = |index: usize, arguments: &str| {
        let call = json!({"id": "call_0", "function": {"name": "add", "arguments": arguments}});
        json!({"index": index, "message": {"tool_calls": [call]}, "finish_reason": "tool_calls"})
    };
    let draft = json!({"choices": [choice(0, r#"{"a": 11, "b": 31}"#), choice(1, BAD_ADD)]});
    let replies = [Reply::Raw("application/json", draft.to_string()), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, upstream) = scripted(Backend::Generic, &[], replies);
    let answer = ask_add().with("n", 2).send(&proxy);
    assert_eq!(answer.field("choices")[1]["message"]["tool_calls"][0]["function"]["arguments"], GOOD_ADD);
    assert_eq!(answer.called(), json!([["add", {"a": 11, "b": 31}], ["add", {"a": 31, "b": 11}]]));
    assert_ne!(answer.ids[0], answer.ids[1]);
    assert_eq!(upstream.generations().iter().map(|body| body["n"].as_u64()).collect::<Vec<_>>(), [Some(2), None]);
}

#[test]
fn on_failure_picks_one_outcome_streamed_or_not() {
    for stream in [false, true] {
        let send = |mode: &str| {
            let (proxy, upstream) = scripted(
                Backend::Generic,
                &["--on-failure", mode, "--max-retries", "1"],
                [Reply::call("add", BAD_ADD)],
            );
            let answer = ask_add().streamed(stream).send(&proxy);
            assert_eq!(upstream.generations().len(), 2);
            answer
        };
        let (error, text) = (send("error"), send("text"));
        assert_eq!((error.status, &error.field("error")["code"]), (400, &json!("tool_call_invalid")));
        assert_eq!((text.status, text.text.contains("/value1"), text.calls.len()), (200, true, 0));
        assert_eq!(send("pass").calls, [("add".into(), BAD_ADD.into())]);
    }
}

#[test]
fn unknown_keys_can_be_allowed_and_repair_switched_off() {
    let extra = r#"{"a": 31, "b": 11, "base": 10}"#;
    let (proxy, _upstream) = scripted(Backend::Generic, &["--unknown-keys", "allow"], [Reply::call("add", extra)]);
    assert_eq!(ask_add().send(&proxy).calls[0].1, extra);

    let replies = [Reply::call("add", r#"{"a": "31", "b": 2}"#), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, _upstream) = scripted(Backend::Generic, &["--no-repair"], replies);
    let answer = ask_add().send(&proxy);
    assert_eq!(
        (answer.called(), answer.edits()),
        (one_add(), vec!["regenerated /a".into(), "value_changed /b".into()])
    );
}

#[test]
fn a_call_that_leaks_into_the_text_is_recovered() {
    let leak = format!("Adding.\n<tool_call>\n{{\"name\": \"add\", \"arguments\": {GOOD_ADD}}}\n</tool_call>");
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::text(&leak)]);
    let answer = ask_add().streamed(true).send(&proxy);
    assert_eq!((answer.called(), answer.text.trim(), upstream.generations().len()), (one_add(), "Adding.", 1));
    assert_eq!(answer.edits(), ["call_recovered"]);
}

#[test]
fn a_broken_call_in_the_history_does_not_fail_the_turn() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "add", "arguments": "{\"a\": 3"}});
    let history =
        json!([{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": "error"}]);
    for backend in Backend::ALL {
        let (proxy, upstream) = scripted(backend, &[], [Reply::text("Sorry.")]);
        assert_eq!(
            ask_add().with("messages", history.clone()).send(&proxy).edits(),
            ["history_mended /messages/0/tool_calls/0"]
        );
        let sent = upstream.generations()[0]["messages"][0]["tool_calls"][0]["function"]["arguments"].take();
        let sent = sent.as_str().map_or_else(|| sent.clone(), |text| serde_json::from_str(text).unwrap());
        assert_eq!(sent, json!({"unreadable_arguments": "{\"a\": 3"}));
    }
}

#[test]
fn a_tool_that_cannot_be_called_is_left_out_unless_it_is_forced() {
    let impossible = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 2, "maximum": 1}}, "required": ["n"]});
    for backend in Backend::ALL {
        let (proxy, upstream) = scripted(backend, &[], [Reply::call("add", GOOD_ADD)]);
        let ask = ask_add().tool(tool("never", "", &impossible));
        assert_eq!(ask.send(&proxy).called(), one_add());
        assert_eq!(upstream.generations()[0]["tools"].as_array().unwrap().len(), 1);
        proxy.log_with("tool=\"never\"");
        let refused = ask.with("tool_choice", json!({"type": "function", "function": {"name": "never"}})).send(&proxy);
        assert_eq!((refused.status, refused.error.unwrap().contains("/properties/n")), (400, true));
    }
}

#[test]
fn a_model_with_no_tools_gets_them_in_its_prompt_and_its_words_stream() {
    for backend in [Backend::LlamaCpp, Backend::Ollama] {
        let (proxy, upstream) =
            with_model(backend, "plain", [Reply::envelope(&[("add", GOOD_ADD)]), Reply::answer("It is \"42\".")]);
        let first = ask_add().send(&proxy);
        assert_eq!((first.called(), first.field("tooljig")), (one_add(), &Value::Null));
        let second = ask_add().after("add", json!({"a": 31, "b": 11}), "42").streamed(true).send(&proxy);
        assert_eq!((second.text.as_str(), second.finish.as_str()), ("It is \"42\".", "stop"));
        assert!(second.frames.iter().filter(|frame| frame["choices"][0]["delta"]["content"].is_string()).count() > 2);

        let request = &upstream.generations()[1];
        assert!(request["tools"].is_null() && !backend.constraint(request).is_null());
        let messages = request["messages"].as_array().unwrap();
        assert!(messages[0]["content"].as_str().unwrap().contains("Add two numbers."));
        let result = messages.last().unwrap();
        assert!(result["role"] == "user" && result["content"].as_str().unwrap().starts_with("Result of add:\n42"));
    }
}

#[test]
fn a_server_that_refuses_tools_gets_them_in_the_prompt_unless_the_user_forbids_it() {
    let replies = [Reply::Error(400, "m does not support tools".into()), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies.clone());
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    let (proxy, _upstream) = scripted(Backend::Generic, &["--tool-mode", "native"], replies);
    assert_eq!(ask_add().send(&proxy).error.as_deref(), Some("m does not support tools"));
}

#[test]
fn a_thinking_model_thinks_before_a_forced_call_and_is_stopped_when_it_starts_on_words() {
    for backend in [Backend::LlamaCpp, Backend::Ollama] {
        let draft = Reply::Pause(Say { reasoning: "They greet me.".into(), ..Say::text("Hello to you too") });
        let (proxy, upstream) = with_model(backend, "thinker", [draft, Reply::envelope(&[("add", GOOD_ADD)])]);
        let answer = ask_add().with("tool_choice", "required").send(&proxy);
        assert_eq!(
            (answer.called(), answer.reasoning.as_str(), answer.text.as_str()),
            (one_add(), "They greet me.", "")
        );
        let [draft, forced] = &upstream.generations()[..] else { panic!("not two generations") };
        assert!(backend.constraint(draft).is_null() && !backend.constraint(forced).is_null());
        assert_eq!(forced["messages"][1]["content"], "They greet me.");
    }
}

#[test]
fn beside_tools_an_output_schema_binds_only_the_answer() {
    let schema = json!({"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]});
    let ask = ask_add()
        .with("response_format", json!({"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}));
    let replies = [Reply::call("add", GOOD_ADD), Reply::text("It is 42."), Reply::text(r#"{"sum": 42}"#)];
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], replies);
    assert_eq!(ask.send(&proxy).called(), one_add());
    assert_eq!(ask.streamed(true).send(&proxy).text, r#"{"sum": 42}"#);
    assert!(upstream.generations().iter().all(|request| request["response_format"].is_null()));
}

#[test]
fn the_log_tells_what_happened_and_quotes_nothing() {
    let replies = [Reply::call("add", r#"{"secret_key": "secret value"}"#), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
    Ask::new("A secret question: 31 plus 11?").tool(crate::rig::add()).with("model", "two\nlines").send(&proxy);
    let log = proxy.log_with("outcome=regenerated generations=2 calls=1");
    assert!(!log.contains("secret") && !log.contains("two\nlines"), "{log}");
}
