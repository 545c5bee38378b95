//! Finding out what a server is, and asking each kind in its own way.

use serde_json::{Value, json};

use crate::rig::{Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Upstream, ask_add, eventually, scripted};

#[test]
fn the_banner_names_the_server_and_no_model_is_probed_for_it() {
    for (backend, name) in Backend::ALL.into_iter().zip(["llama.cpp", "Ollama", "an OpenAI-compatible server"]) {
        let (proxy, upstream) = scripted(backend, &[], []);
        let banner = proxy.log_with(&format!("{name} at {}", upstream.url()));
        assert!(banner.contains(&format!("{}/v1", proxy.url)));
        assert!(
            upstream
                .seen_with_probes()
                .iter()
                .all(|seen| ["/v1/models", "/api/version", "/props"].contains(&seen.path.as_str()))
        );
    }
}

#[test]
fn the_first_candidate_that_is_a_model_server_is_taken() {
    let (inner, upstream) =
        (Upstream::start(Backend::Generic, []), Upstream::start(Backend::Ollama, [Reply::text("Found.")]));
    let proxy = Proxy::with_flags(&["--candidates", &format!("{}/something-else,{}", inner.url(), upstream.url())]);
    assert_eq!(ask_add().send(&proxy).text, "Found.");

    let proxy = Proxy::with_flags(&["--candidates", &format!("{}/something-else", inner.url())]);
    let answer = ask_add().send(&proxy);
    assert_eq!((answer.status, answer.error.unwrap().contains("--upstream")), (502, true));
}

#[test]
fn an_error_does_not_move_the_traffic_to_an_earlier_candidate() {
    let earlier = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = earlier.local_addr().unwrap();
    drop(earlier);
    let ours = Upstream::start(Backend::Generic, [Reply::Error(404, "no such model".into()), Reply::text("Ours.")]);
    let proxy = Proxy::with_flags(&["--candidates", &format!("http://{address},{}", ours.url())]);
    proxy.log_with(&ours.url());

    let _other = Upstream::on(std::net::TcpListener::bind(address).unwrap(), Backend::Generic, [Reply::text("Other.")]);
    assert_eq!(ask_add().send(&proxy).status, 404);
    assert_eq!(ask_add().send(&proxy).text, "Ours.");
}

#[test]
fn a_call_parsers_words_in_a_chat_with_no_tools_keep_their_status() {
    for api in [Api::Chat, Api::Anthropic] {
        let (proxy, _) = scripted(Backend::Generic, &[], [Reply::Error(500, "unexpected end of JSON input".into())]);
        assert_eq!(Ask::new("Hi").via(api, false).send(&proxy).status, 500);
    }
}

#[test]
fn the_backend_flag_overrides_detection() {
    let (proxy, upstream) =
        scripted(Backend::LlamaCpp, &["--backend", "openai"], [Reply::envelope(&[("add", GOOD_ADD)])]);
    ask_add().with("tool_choice", "required").send(&proxy);
    let request = &upstream.generations()[0];
    assert!(request["grammar"].is_null() && request["response_format"].is_object());
}

#[test]
fn what_was_detected_expires() {
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], [Reply::text("Hi")]);
    let sends_tools = || {
        ask_add().send(&proxy);
        upstream.generations().pop().unwrap()["tools"].is_array()
    };
    assert!(sends_tools());
    upstream.become_(Backend::LlamaCpp, "plain");
    eventually("the swapped model gets its tools in the prompt", || !sends_tools());
}

#[test]
fn a_server_that_refuses_the_constraint_is_asked_without_it() {
    let replies =
        [Reply::call("add", BAD_ADD), Reply::Error(400, "anyOf is not possible".into()), Reply::call("add", GOOD_ADD)];
    let (proxy, upstream) = scripted(Backend::Generic, &[], replies);
    assert_eq!(ask_add().send(&proxy).calls[0].1, GOOD_ADD);
    let last = upstream.generations().pop().unwrap();
    assert!(last["response_format"].is_null() && last["tool_choice"].is_null());
}

#[test]
fn a_forced_call_whose_constraint_is_refused_is_forced_by_the_server() {
    let replies = [Reply::Error(400, "anyOf is not possible".into()), Reply::call("add", GOOD_ADD)];
    let (proxy, upstream) = scripted(Backend::Generic, &[], replies);
    assert_eq!(ask_add().with("tool_choice", "required").send(&proxy).calls[0].1, GOOD_ADD);
    assert_eq!(upstream.generations()[1]["tool_choice"], "required");
}

#[test]
fn an_ollama_that_refuses_our_format_is_asked_without_it() {
    let replies = [Reply::Error(500, "invalid JSON schema in format".into()), Reply::call("add", GOOD_ADD)];
    let (proxy, upstream) = scripted(Backend::Ollama, &[], replies);
    assert_eq!(ask_add().with("tool_choice", "required").send(&proxy).calls[0].1, GOOD_ADD);
    assert!(upstream.generations()[1]["format"].is_null());
}

#[test]
fn settings_cross_between_the_two_wire_formats() {
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [Reply::text("Hi")]);
    let ask = Ask::new("Hi").with("max_completion_tokens", 9).with("stop", "END").with("temperature", 0);
    ask.with("response_format", json!({"type": "json_object"})).with("reasoning_effort", "high").send(&proxy);
    let request = &upstream.generations()[0];
    assert_eq!(request["options"], json!({"temperature": 0, "stop": ["END"], "num_predict": 9}));
    assert_eq!((&request["format"], &request["think"]), (&json!("json"), &Value::Null));

    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], [Reply::text("Hi")]);
    let ask =
        Ask::new("Hi").via(Api::Ollama, false).with("options", json!({"num_predict": 9, "top_k": 4, "num_ctx": 99}));
    ask.with("think", false).with("keep_alive", "5m").send(&proxy);
    let mut request = upstream.generations().remove(0);
    request.as_object_mut().unwrap().retain(|key, _| !["model", "messages", "stream"].contains(&key.as_str()));
    assert_eq!(request, json!({"top_k": 4, "max_tokens": 9, "chat_template_kwargs": {"enable_thinking": false}}));
}

#[test]
fn ollamas_default_penalty_is_off_in_tool_turns_only() {
    let penalty = |flags: &[&str], ask: Ask| {
        let (proxy, upstream) = scripted(Backend::Ollama, flags, [Reply::text("Hi")]);
        ask.send(&proxy);
        upstream.generations()[0]["options"]["repeat_penalty"].as_f64()
    };
    assert_eq!(penalty(&[], ask_add()), Some(1.0));
    assert_eq!(penalty(&[], ask_add().with("repeat_penalty", 1.3)), Some(1.3));
    assert_eq!(penalty(&[], Ask::new("Hi")), None);
    assert_eq!(penalty(&["--keep-repeat-penalty"], ask_add()), None);
}

fn contexts(upstream: &Upstream) -> Vec<Option<u64>> {
    upstream.generations().iter().map(|request| request["options"]["num_ctx"].as_u64()).collect()
}

#[test]
fn a_refused_prompt_raises_ollamas_context_for_every_later_request() {
    let overflow = Reply::Error(400, "the input length exceeds the context length".into());
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [Reply::text("Hi"), overflow, Reply::text("Hi")]);
    Ask::new("Hi").send(&proxy);
    Ask::new(&"word ".repeat(6000)).tool(crate::rig::add()).send(&proxy);
    Ask::new("Hi").via(Api::Ollama, true).with("model", "M:latest").send(&proxy);
    Ask::new("Hi").via(Api::Ollama, true).with("options", json!({"num_ctx": 2048})).send(&proxy);
    assert_eq!(contexts(&upstream), [None, None, Some(16_384), Some(16_384), Some(2048)]);
    assert_eq!(upstream.generations()[1]["truncate"], false);
}

#[test]
fn a_prompt_that_never_fits_gets_a_context_length_error_that_names_the_limit() {
    let overflow = Reply::Error(400, "the input length exceeds the context length".into());
    let (proxy, upstream) = scripted(Backend::Ollama, &["--max-context", "12000"], [overflow]);
    let answer = ask_add().send(&proxy);
    assert_eq!(contexts(&upstream), [None, Some(8192), Some(12_000)]);
    assert_eq!((answer.status, &answer.field("error")["code"]), (400, &json!("context_length_exceeded")));
    assert!(answer.error.unwrap().contains("--max-context"));
}
