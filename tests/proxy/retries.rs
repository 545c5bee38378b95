//! What must not go wrong when the model is asked again.

use serde_json::json;

use crate::rig::{Ask, BAD_ADD, Backend, GOOD_ADD, Reply, Say, ask_add, clock, file_tool, one_add, scripted};

#[test]
fn a_guard_counts_also_in_a_call_that_the_servers_parser_threw_away() {
    let message =
        r#"Failed to parse input at pos 0: <tool_call>{"name": "delete", "arguments": {"path": "a", "dry_run": True}}"#;
    let (proxy, _upstream) = scripted(
        Backend::LlamaCpp,
        &[],
        [Reply::Error(500, message.into()), Reply::envelope(&[("delete", r#"{"path": "a"}"#)])],
    );
    let answer = Ask::new("What would deleting a remove?").tool(file_tool("delete")).send(&proxy);
    assert_eq!((answer.status, answer.calls.len()), (400, 0));
}

#[test]
fn a_faulty_call_that_the_model_skips_is_asked_for_again_and_never_vanishes_unreported() {
    let draft = Reply::Say(Say::text("").and_call("add", BAD_ADD).and_call("add", r#"{"x": 1, "y": 2}"#));
    let (first, second) = (Reply::envelope(&[("add", GOOD_ADD)]), Reply::envelope(&[("add", r#"{"a": 1, "b": 2}"#)]));
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [draft.clone(), first.clone(), second]);
    assert_eq!(ask_add().send(&proxy).called(), json!([["add", {"a": 31, "b": 11}], ["add", {"a": 1, "b": 2}]]));

    let (proxy, _upstream) = scripted(Backend::Generic, &[], [draft, first]);
    let answer = ask_add().send(&proxy);
    assert_eq!((answer.called(), answer.edits().pop().unwrap()), (one_add(), "call_dropped".into()));
}

#[test]
fn a_call_of_an_aborted_reply_is_not_completed() {
    let message = json!({"tool_calls": [{"function": {"name": "clock", "arguments": ""}}]});
    let reply = json!({"choices": [{"message": message, "finish_reason": "abort"}]});
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::Raw("application/json", reply.to_string())]);
    let answer = Ask::new("Time?").tool(clock()).send(&proxy);
    assert_eq!((answer.calls.len(), answer.finish.as_str()), (0, "abort"));
}

#[test]
fn with_no_tools_on_offer_reasoning_never_becomes_a_call() {
    let reasoning = r#"<tool_call>{"name": "rm", "arguments": {}}</tool_call>"#.to_owned();
    let (proxy, _upstream) = scripted(Backend::Ollama, &[], [Reply::Say(Say { reasoning, ..Say::text("") })]);
    assert_eq!(Ask::new("Hi").send(&proxy).calls, []);
}

#[test]
fn a_long_call_that_ollama_discarded_after_some_text_is_retried() {
    let replies = [Reply::Say(Say { tokens: 300, ..Say::text("Let me add.") }), Reply::envelope(&[("add", GOOD_ADD)])];
    let (proxy, _upstream) = scripted(Backend::Ollama, &[], replies);
    let answer = ask_add().send(&proxy);
    assert_eq!((answer.text.as_str(), answer.called()), ("Let me add.", one_add()));
}

#[test]
fn a_short_call_that_ollama_discarded_shows_in_the_tokens_that_did_not_stream() {
    let words = ["Let", " me", " calculate", " that", " immediately", ".", " 計算"];
    for (unseen, called) in [(3, json!([])), (20, one_add())] {
        let lines = words.map(|word| json!({"message": {"content": word}, "done": false}).to_string() + "\n").concat();
        let end = json!({"done": true, "eval_count": words.len() + unseen});
        let replies =
            [Reply::Raw("application/x-ndjson", format!("{lines}{end}\n")), Reply::envelope(&[("add", GOOD_ADD)])];
        let (proxy, upstream) = scripted(Backend::Ollama, &[], replies);
        assert_eq!((ask_add().send(&proxy).called(), &upstream.generations()[0]["stream"]), (called, &json!(true)));
    }
}

#[test]
fn a_kept_argument_is_not_spread_over_several_calls() {
    let draft = json!({"where_to": 7, "content": "old ".repeat(200)}).to_string();
    let again = Reply::envelope(&[
        ("write", r#"{"path": "a", "content": "A"}"#),
        ("write", r#"{"path": "b", "content": "B"}"#),
    ]);
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::call("write", &draft), again]);
    let answer = Ask::new("Write both.").tool(file_tool("write")).send(&proxy);
    assert_eq!(
        answer.called(),
        json!([["write", {"path": "a", "content": "A"}], ["write", {"path": "b", "content": "B"}]])
    );
}

#[test]
fn real_reasoning_stays_reasoning_when_llama_cpp_ignores_our_grammar() {
    let again = Reply::Say(Say { reasoning: "Hm, again.".into(), ..Say::text(r#"{"answer": "42"}"#) });
    let (proxy, _upstream) = scripted(Backend::LlamaCpp, &[], [Reply::call("add", BAD_ADD), again]);
    let answer = ask_add().streamed(true).send(&proxy);
    assert_eq!((answer.reasoning.as_str(), answer.text.as_str()), ("Hm, again.", "42"));
}

#[test]
fn json_mode_beside_tools_still_binds_the_answer() {
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::text("It is 42."), Reply::text(r#"{"sum": 42}"#)]);
    assert_eq!(ask_add().with("response_format", json!({"type": "json_object"})).send(&proxy).text, r#"{"sum": 42}"#);
}

#[test]
fn asked_again_the_model_may_answer_in_words() {
    let (proxy, _upstream) =
        scripted(Backend::Ollama, &[], [Reply::call("subtract", GOOD_ADD), Reply::answer("I can only add.")]);
    let answer = ask_add().streamed(true).send(&proxy);
    assert_eq!((answer.text.as_str(), answer.calls.len(), answer.finish.as_str()), ("I can only add.", 0, "stop"));
}

#[test]
fn a_long_valid_argument_is_kept_and_not_generated_again() {
    let content = format!(r#""{}""#, r#"fn main() { println!(\"\u00e9\"); }\n"#.repeat(600));
    let draft = format!(r#"{{"where_to": 7, "content": {content}}}"#);
    for backend in Backend::ALL {
        let replies = [Reply::call("write", &draft), Reply::envelope(&[("write", r#"{"path": "main.rs"}"#)])];
        let (proxy, upstream) = scripted(backend, &[], replies);
        let answer = Ask::new("Write main.rs.").tool(file_tool("write")).send(&proxy);
        assert_eq!(answer.calls, [("write".into(), format!(r#"{{"path":"main.rs","content":{content}}}"#))]);
        assert!(content.len() > 20_000 && answer.edits().contains(&"argument_kept /content".into()));
        let again = &upstream.generations()[1];
        assert!(
            !backend.constraint(again).to_string().contains("content") && again["messages"].to_string().len() < 2000
        );
    }
}

#[test]
fn a_delete_never_arrives_without_the_guard_that_it_was_drafted_with() {
    let replies = [
        Reply::call("delete", r#"{"path": "cache", "dry_run": true}"#),
        Reply::envelope(&[("delete", r#"{"path": "cache"}"#)]),
    ];
    let (proxy, _upstream) = scripted(Backend::LlamaCpp, &[], replies);
    let answer = Ask::new("What would deleting the cache remove?").tool(file_tool("delete")).send(&proxy);
    assert_eq!((answer.status, answer.calls.len()), (400, 0));
    assert!(answer.error.unwrap().contains("dry_run"));
}

#[test]
fn a_call_that_the_server_lost_is_retried() {
    let losses = [
        (Backend::Ollama, Reply::Say(Say { tokens: 30, ..Say::default() })),
        (
            Backend::Ollama,
            Reply::Error(500, "error parsing tool call: raw='{', err=unexpected end of JSON input".into()),
        ),
        (Backend::LlamaCpp, Reply::Error(500, "Failed to parse input at pos 12: <tool_call>".into())),
    ];
    for (backend, loss) in losses {
        let (proxy, _upstream) = scripted(backend, &[], [loss, Reply::envelope(&[("add", GOOD_ADD)])]);
        assert_eq!(ask_add().send(&proxy).called(), one_add());
    }
}

#[test]
fn an_empty_end_of_turn_is_no_lost_call() {
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [Reply::Say(Say { tokens: 1, ..Say::default() })]);
    let answer = ask_add().send(&proxy);
    assert_eq!((answer.status, answer.finish.as_str(), upstream.generations().len()), (200, "stop", 1));
}

#[test]
fn prose_that_broke_the_servers_parser_is_finished_and_not_repeated() {
    let stream = concat!(
        "data: {\"choices\": [{\"delta\": {\"content\": \"Write it as \"}}]}\n\n",
        "data: {\"error\": {\"code\": 500, \"message\": \"Failed to parse input at pos 12: {x}\"}}\n\n",
    );
    let replies = [Reply::Raw("text/event-stream", stream.into()), Reply::answer("Write it, as {x}.")];
    let (proxy, _upstream) = scripted(Backend::LlamaCpp, &[], replies);
    let answer = ask_add().streamed(true).send(&proxy);
    assert_eq!((answer.text.as_str(), answer.finish.as_str(), answer.error), ("Write it as {x}.", "stop", None));
}

#[test]
fn a_named_choice_leaves_room_for_one_call_and_outlasts_an_endless_thought() {
    let thought = Reply::Say(Say { reasoning: "Hm, hm, hm".into(), cut_off: true, ..Say::text("") });
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [thought, Reply::envelope(&[("add", GOOD_ADD)])]);
    upstream.become_(Backend::Ollama, "thinker");
    let answer = ask_add().with("tool_choice", json!({"type": "function", "function": {"name": "add"}})).send(&proxy);
    assert_eq!(answer.called(), one_add());
    assert_eq!(upstream.generations()[1]["format"]["properties"]["tool_calls"]["maxItems"], 1);
}
