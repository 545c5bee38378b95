//! What makes calls more often right: whole tools on Ollama, and our grammar inside the draft.

use serde_json::{Value, json};

use crate::rig::{Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, one_add, tool};

const JSON: &str = "application/json";

fn granite(backend: Backend, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
    let upstream = Upstream::start(backend, replies);
    upstream.become_(backend, "granite");
    (Proxy::start(&upstream.url(), flags), upstream)
}

fn tagged(arguments: &str) -> String {
    format!("<tool_call>\n{{\"name\": \"add\", \"arguments\": {arguments}}}\n</tool_call>")
}

fn rendered(prompt: &str) -> Reply {
    Reply::Raw(JSON, json!({"_debug_info": {"rendered_template": prompt}}).to_string())
}

fn rendered_with_one_tool() -> Reply {
    rendered(r#"<tools>{"type":"function","function":{"name":"tooljig-stand-in-0","parameters":{}}}</tools>"#)
}

fn completed(text: &str) -> Reply {
    Reply::Raw(JSON, json!({"response": text, "done": true, "eval_count": 20}).to_string())
}

fn paths(upstream: &Upstream) -> Vec<String> {
    let paths = upstream.seen().into_iter().map(|seen| seen.path);
    paths.filter(|path| ["/api/chat", "/api/generate"].contains(&path.as_str())).collect()
}

#[test]
fn ollama_generates_from_a_prompt_with_the_whole_tool() {
    let parameters = json!({"type": "object", "properties": {"a": {"maximum": 99}, "b": {"default": 1}}});
    for (api, stream) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        let replies = [rendered_with_one_tool(), completed(&format!("Adding.\n{}", tagged(GOOD_ADD)))];
        let (proxy, upstream) = granite(Backend::Ollama, &[], replies);
        let answer = Ask::new("Add.").tool(tool("add", "Adds.", &parameters)).via(api, stream).send(&proxy);
        assert_eq!((answer.called(), answer.text.trim(), answer.edits()), (one_add(), "Adding.", vec![]));

        let request = upstream.generations().pop().unwrap();
        let whole = r#"{"name": "add", "description": "Adds.", "parameters": {"type": "object", "properties": {"a": {"maximum": 99}, "b": {"default": 1}}}}"#;
        assert_eq!(request["prompt"], format!(r#"<tools>{{"type": "function", "function": {whole}}}</tools>"#));
        assert_eq!((&request["raw"], &request["options"]["repeat_penalty"]), (&json!(true), &json!(1.0)));
    }
}

#[test]
fn a_bad_call_from_a_raw_prompt_is_retried_from_one() {
    let fixed = completed(&format!(r#"{{"tool_calls": [{{"name": "add", "arguments": {GOOD_ADD}}}]}}"#));
    let replies = [rendered_with_one_tool(), completed(&tagged(BAD_ADD)), rendered_with_one_tool(), fixed];
    let (proxy, upstream) = granite(Backend::Ollama, &[], replies);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    assert_eq!(paths(&upstream), ["/api/chat", "/api/generate", "/api/chat", "/api/generate"]);
    assert!(upstream.generations()[3]["format"].is_object());
}

#[test]
fn ollamas_chat_route_serves_wherever_a_raw_prompt_will_not() {
    for unusable in [rendered("You have a tool called tooljig-stand-in-0."), Reply::Error(500, "No.".into())] {
        let (proxy, upstream) = granite(Backend::Ollama, &[], [unusable, Reply::call("add", GOOD_ADD)]);
        assert_eq!(ask_add().send(&proxy).called(), one_add());
        assert_eq!(upstream.generations()[1]["tools"][0]["function"]["name"], "add");
    }
    let picture = json!([{"role": "user", "content": "Add these.", "images": ["AAAA"]}]);
    let native = ask_add().via(Api::Ollama, false);
    for (flags, ask) in [
        (&["--no-whole-tools"][..], ask_add()),
        (&[], native.clone().with("messages", picture)),
        (&[], native.with("truncate", true)),
    ] {
        let (proxy, upstream) = granite(Backend::Ollama, flags, [Reply::call("add", GOOD_ADD)]);
        assert_eq!((ask.send(&proxy).called(), paths(&upstream)), (one_add(), vec!["/api/chat".to_owned()]));
    }
}

#[test]
fn a_constrained_draft_streams_its_words_and_is_no_edit() {
    for stream in [false, true] {
        let reply = Reply::text(&format!("Shall I? Yes.\n{}", tagged(GOOD_ADD)));
        let (proxy, upstream) = granite(Backend::LlamaCpp, &["--constrain", "always"], [reply]);
        let answer = ask_add().streamed(stream).send(&proxy);
        assert_eq!((answer.calls[0].1.as_str(), answer.text.trim()), (GOOD_ADD, "Shall I? Yes."));
        assert_eq!((answer.field("tooljig"), answer.finish.as_str()), (&Value::Null, "tool_calls"));
        let request = &upstream.generations()[0];
        assert!(request["grammar"].is_string() && request["tool_choice"] == "none" && request["tools"].is_array());
    }
}

#[test]
fn a_draft_is_left_free_where_our_grammar_has_no_place() {
    let prefill = json!([{"role": "user", "content": "Add."}, {"role": "assistant", "content": "<tool_call>"}]);
    for (mode, ask) in [("retry", ask_add()), ("always", ask_add().with("messages", prefill))] {
        let (proxy, upstream) = granite(Backend::LlamaCpp, &["--constrain", mode], [Reply::text("No.")]);
        ask.send(&proxy);
        assert!(upstream.generations()[0]["grammar"].is_null(), "{mode}");
    }
}

#[test]
fn a_refused_draft_grammar_forces_no_call() {
    let replies = [Reply::Error(400, "bad grammar".into()), Reply::text("Hello.")];
    let (proxy, upstream) = granite(Backend::LlamaCpp, &["--constrain", "always"], replies);
    assert_eq!(ask_add().send(&proxy).text, "Hello.");
    assert!(upstream.generations()[1]["tool_choice"].is_null());
}

#[test]
fn a_constrained_draft_that_is_cut_off_delivers_no_call() {
    let cut =
        Say { cut_off: true, ..Say::text(&format!("{}\n<tool_call>\n{{\"name\": \"add\", \"arg", tagged(GOOD_ADD))) };
    let (proxy, _) = granite(Backend::LlamaCpp, &["--constrain", "always"], [Reply::Say(cut)]);
    let answer = ask_add().send(&proxy);
    assert_eq!((answer.calls.len(), answer.text.as_str(), answer.finish.as_str()), (0, "", "length"));
    assert_eq!(answer.edits(), ["call_dropped", "call_dropped"]);
}
