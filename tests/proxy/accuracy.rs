//! What makes calls more often right: whole tools on Ollama, our grammar inside the draft, and `--careful`.

use serde_json::{Value, json};

use crate::rig::{Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, one_add, scripted, tool};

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
fn a_bad_call_from_a_raw_prompt_is_regenerated_from_one() {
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

fn ask_to_play() -> Ask {
    let properties = json!({"album": {"type": "string", "maxLength": 12}, "room": {"type": "string"}});
    let play = tool("play", "", &json!({"type": "object", "properties": properties, "required": ["album"]}));
    Ask::new("Play Blue Train in the kitchen, please.").tool(play)
}

fn play(album: &str) -> Reply {
    Reply::call("play", &json!({"album": album, "room": "kitchen"}).to_string())
}

fn played(album: &str) -> Value {
    json!([["play", {"album": album, "room": "kitchen"}]])
}

#[test]
fn careful_costs_nothing_when_the_conversation_gives_every_value() {
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &["--careful"], [play("Blue Train")]);
    assert_eq!(ask_to_play().send(&proxy).field("tooljig"), &Value::Null);
    assert_eq!(upstream.generations().len(), 1);
}

#[test]
fn careful_takes_the_value_that_most_samples_copied() {
    for backend in Backend::ALL {
        let albums = ["Giant Steps", "Blue", "Blue Train", "kitchen", "kitchen", "Blue Train", "Giant Steps"];
        let replies = albums.map(play);
        let (proxy, upstream) = scripted(backend, &["--careful"], replies);
        let answer = ask_to_play().streamed(true).send(&proxy);
        assert_eq!((answer.called(), answer.edits()), (played("Blue Train"), vec!["value_reconsidered /album".into()]));
        assert_eq!(answer.tokens.0, 70);
        let seed = |request: &Value| request["seed"].as_u64().or(request["options"]["seed"].as_u64());
        assert_eq!(upstream.generations().iter().filter_map(seed).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn careful_keeps_the_draft_against_an_invalid_value_or_a_failed_sample() {
    for sample in [play("Play Blue Train in"), Reply::Error(503, "busy".into())] {
        let (proxy, _) = scripted(Backend::LlamaCpp, &["--careful"], [play("Giant Steps"), sample]);
        let answer = ask_to_play().send(&proxy);
        assert_eq!((answer.called(), answer.edits()), (played("Giant Steps"), vec![]));
        assert!(answer.field("tooljig")["attempts"].as_u64() > Some(1));
    }
}

#[test]
fn careful_takes_no_value_from_a_sample_about_something_else() {
    let elsewhere = Reply::call("play", r#"{"album": "Blue Train", "room": "hall"}"#);
    let (proxy, _) = scripted(Backend::LlamaCpp, &["--careful"], [play("Giant Steps"), elsewhere]);
    assert_eq!(ask_to_play().send(&proxy).called(), played("Giant Steps"));
}

#[test]
fn careful_gives_up_no_word_that_the_draft_copied() {
    let (proxy, _) = scripted(Backend::LlamaCpp, &["--careful"], [play("Train: Blue"), play("Blue")]);
    assert_eq!(ask_to_play().send(&proxy).called(), played("Train: Blue"));
}

#[test]
fn careful_redirects_a_write_only_by_a_majority() {
    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let write = |path: &str| Reply::call("write_file", &json!({"path": path}).to_string());
    for (samples, path) in [(["main.c", "out.md"], "out.md"), (["out.md", "main.c"], "main.c")] {
        let (proxy, _) = scripted(Backend::LlamaCpp, &["--careful"], ["out.md", samples[0], samples[1]].map(write));
        let answer = Ask::new("Take notes on main.c").tool(tool("write_file", "", &parameters)).send(&proxy);
        assert_eq!(answer.called(), json!([["write_file", {"path": path}]]));
    }
}

#[test]
fn careful_asks_about_a_switch_or_a_choice_that_the_user_spoke_of() {
    let (switch, formats) = (json!({"type": "boolean"}), json!({"type": "array", "items": {"enum": ["Live takes"]}}));
    let properties = json!({"album": {}, "withLyrics": switch, "shuffle": switch, "loud": switch, "kinds": formats});
    let parameters = json!({"type": "object", "properties": properties});
    let all = json!({"album": "Other", "withLyrics": true, "shuffle": false, "loud": true, "kinds": ["Live takes"]});
    let filled = json!({"album": "Blue", "withLyrics": true, "kinds": ["Live takes"]});
    for backend in Backend::ALL {
        for (name, expected) in [("play", &filled), ("delete", &json!({"album": "Blue"}))] {
            let second = json!({"tool_calls": [{"name": name, "arguments": all}]}).to_string();
            let replies = [Reply::call(name, r#"{"album": "Blue"}"#), Reply::text(&second)];
            let (proxy, _) = scripted(backend, &["--careful"], replies);
            let ask = Ask::new("Blue, live, with lyrics. Don't shuffle.").tool(tool(name, "", &parameters));
            assert_eq!(ask.send(&proxy).called(), json!([[name, expected]]));
        }
    }
}

#[test]
fn careful_prefers_the_models_words_to_a_guess_only_in_answer_to_the_user() {
    let ask = |ask: Ask, draft: Reply| {
        let (proxy, _) = scripted(Backend::LlamaCpp, &["--careful"], [draft, Reply::text("Which album?")]);
        ask.send(&proxy)
    };
    let answer = ask(ask_to_play(), play("Giant Steps"));
    assert_eq!((answer.text.as_str(), answer.calls.len(), answer.finish.as_str()), ("Which album?", 0, "stop"));
    assert_eq!(answer.edits(), ["call_dropped"]);

    let after_a_result = json!([
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "play", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "Not found."},
        {"role": "user", "content": "Go on, in the kitchen."},
    ]);
    let announced = Say::text("On it.").and_call("play", r#"{"album": "Giant Steps", "room": "kitchen"}"#);
    for answer in [
        ask(ask_to_play().after("play", json!({"album": "x"}), "Not found."), play("Giant Steps")),
        ask(ask_to_play().with("messages", after_a_result), play("Giant Steps")),
        ask(ask_to_play(), Reply::Say(announced)),
    ] {
        assert!(answer.called() == played("Giant Steps") && !answer.text.contains("Which"), "{answer:?}");
    }
}
