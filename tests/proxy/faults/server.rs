//! The model server is down, loading, slow, cut off, endless or garbled.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{assert_fails, assert_serves, suffering};
use crate::rig::{Api, Ask, Backend, End, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, eventually, http};

const EVENTS: &str = "text/event-stream";
const LINES: &str = "application/x-ndjson";

fn delta(delta: &Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))
}

fn call_piece(name: &str, arguments: &str) -> String {
    delta(&json!({"tool_calls": [{"index": 0, "function": {"name": name, "arguments": arguments}}]}))
}

fn line(message: &Value) -> String {
    format!("{}\n", json!({"message": message, "done": false}))
}

#[test]
fn down() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let proxy = Proxy::capped(&address.to_string(), &[]);
    assert_fails(&ask_add().send(&proxy), 502, &address.to_string());
    let _upstream =
        Upstream::on(TcpListener::bind(address).unwrap(), Backend::LlamaCpp, [Reply::call("add", GOOD_ADD)]);
    assert_serves(&proxy);
}

#[test]
fn still_loading() {
    let (proxy, _upstream) = suffering(Backend::LlamaCpp, &[], vec![Reply::Error(503, "Loading model".into()); 4]);
    for api in Api::ALL {
        assert_fails(&ask_add().via(api, true).send(&proxy), 503, "Loading model");
    }
    assert_serves(&proxy);
}

#[test]
fn silent_before_its_reply() {
    let (proxy, upstream) = suffering(Backend::Generic, &["--upstream-timeout", "1"], vec![Reply::Silence; 3]);
    assert_fails(&ask_add().send(&proxy), 504, "--upstream-timeout");
    assert_fails(&Ask::new("Relayed").send(&proxy), 504, "--upstream-timeout");
    assert_eq!(http(&format!("{}/v1/completions", proxy.url), &[], Some(&json!({}))).status(), 504);
    eventually("the generation is cancelled", || upstream.was_abandoned());
    assert_serves(&proxy);
}

#[test]
fn silent_in_the_middle() {
    for (backend, api) in [(Backend::LlamaCpp, Api::Chat), (Backend::Ollama, Api::Ollama)] {
        let pause = Reply::Pause(Say::text("Let me add.").and_call("add", GOOD_ADD));
        let (proxy, _upstream) = suffering(backend, &["--upstream-timeout", "1"], vec![pause; 2]);
        for ask in [ask_add(), Ask::new("Relayed")] {
            assert_fails(&ask.via(api, true).send(&proxy), 200, "--upstream-timeout");
        }
        assert_serves(&proxy);
    }
}

#[test]
fn slow_but_never_silent_for_long() {
    let trickle = Reply::Broken(EVENTS, String::new(), End::Trickle(": ping\n\n".into()));
    let flags = ["--upstream-timeout", "1", "--turn-timeout", "2"];
    let (proxy, _upstream) = suffering(Backend::Generic, &flags, vec![trickle; 3]);
    assert_fails(&ask_add().send(&proxy), 504, "--turn-timeout");
    assert_fails(&ask_add().streamed(true).send(&proxy), 504, "--turn-timeout");
    assert_fails(&Ask::new("Relayed").streamed(true).send(&proxy), 200, "--turn-timeout");
    assert_serves(&proxy);
}

#[test]
fn cut_after_a_call_that_looks_whole() {
    let call = json!({"tool_calls": [{"function": {"name": "add", "arguments": {"a": 1, "b": 2}}}]});
    let text = json!({"content": "Let me add."});
    for (backend, content_type, start) in [
        (Backend::LlamaCpp, EVENTS, delta(&text) + &call_piece("add", GOOD_ADD)),
        (Backend::Ollama, LINES, line(&text) + &line(&call)),
    ] {
        let (proxy, _upstream) = suffering(backend, &[], vec![Reply::Broken(content_type, start, End::Cut); 8]);
        for api in Api::ALL {
            assert_fails(&ask_add().via(api, false).send(&proxy), 502, "broke off");
            assert_fails(&ask_add().via(api, true).send(&proxy), 200, "broke off");
        }
        assert_serves(&proxy);
    }
}

#[test]
fn cut_while_it_is_relayed() {
    let cut = Reply::Broken(LINES, line(&json!({"content": "So"})), End::Cut);
    let (proxy, _upstream) = suffering(Backend::Ollama, &[], [cut]);
    let answer = Ask::new("Relayed").via(Api::Ollama, true).send(&proxy);
    assert_fails(&answer, 200, "broke off");
    assert_eq!(answer.text, "So");
    assert_serves(&proxy);
}

#[test]
fn endless_in_every_way() {
    let word = "word ".repeat(200);
    let ollama_call = json!({"tool_calls": [{"function": {"name": "add", "arguments": {"a": word}}}]});
    for (backend, content_type, piece, flag) in [
        (Backend::Generic, EVENTS, word.clone(), "--max-line-size"),
        (Backend::Generic, "application/json", word.clone(), "--max-line-size"),
        (Backend::Generic, EVENTS, delta(&json!({"content": word})), "--max-text-size"),
        (Backend::Generic, EVENTS, delta(&json!({"reasoning_content": word})), "--max-text-size"),
        (Backend::Generic, EVENTS, call_piece("", &word), "--max-call-size"),
        (Backend::Generic, EVENTS, delta(&json!({})), "--max-reply-size"),
        (Backend::Generic, EVENTS, format!(": {word}\n"), "--max-reply-size"),
        (Backend::Ollama, LINES, word.clone(), "--max-line-size"),
        (Backend::Ollama, LINES, line(&ollama_call), "--max-call-size"),
        (Backend::Ollama, LINES, line(&json!({"content": ""})), "--max-reply-size"),
    ] {
        let endless = Reply::Broken(content_type, String::new(), End::Flood(piece));
        // Equal calls would end the generation long before its cap.
        let (proxy, upstream) = suffering(backend, &[flag, "100KiB", "--skip-check", "repeat"], [endless]);
        assert_fails(&ask_add().send(&proxy), 502, flag);
        eventually("the generation is cancelled", || upstream.was_abandoned());
        assert_serves(&proxy);
    }
}

#[test]
fn endless_while_it_is_relayed() {
    let endless = Reply::Broken(EVENTS, String::new(), End::Flood(delta(&json!({"content": "word"}))));
    let (proxy, _upstream) = suffering(Backend::Generic, &["--max-reply-size", "100KiB"], [endless]);
    let body = Ask::new("Relayed").streamed(true).open(&proxy).body_mut().read_to_string().unwrap();
    assert!(body.trim_end().lines().last().unwrap().contains("--max-reply-size"));
    assert_serves(&proxy);
}

#[test]
fn an_endless_line_stays_under_the_memory_cap_with_no_flag() {
    let endless = Reply::Broken(EVENTS, String::new(), End::Flood("x".repeat(1 << 16)));
    let (proxy, _upstream) = suffering(Backend::Generic, &[], [endless]);
    assert_fails(&ask_add().send(&proxy), 502, "--max-line-size");
    assert_serves(&proxy);
}

#[test]
fn garbage() {
    let deep = format!("data: {}\n\n", "[".repeat(100_000));
    let bodies = [
        ("text/html", "<html>Sign in</html>"),
        ("application/json", "{\"choices\": 7, \"message\": 7}"),
        (EVENTS, "data: \0\u{1}\u{fffd}\n\n"),
        (EVENTS, &deep),
        (LINES, ""),
    ];
    for backend in Backend::ALL {
        let faults = bodies.map(|(content_type, body)| Reply::Raw(content_type, body.to_owned()));
        let (proxy, _upstream) = suffering(backend, &[], faults.into_iter().chain([Reply::NoHttp]));
        for _ in bodies {
            assert_fails(&ask_add().streamed(true).send(&proxy), 502, "cannot be read");
        }
        assert_fails(&ask_add().send(&proxy), 502, "invalid HTTP");
        assert_serves(&proxy);
    }
}
