//! The client is slow, leaves, or sends what is malformed, oversized or costly.

use serde_json::{Value, json};

use super::{assert_fails, assert_says, assert_serves, suffering};
use crate::rig::{Api, Ask, Backend, End, Proxy, Reply, Say, Socket, Upstream, ask_add, eventually, http, tool};

const CHAT: &str = "/v1/chat/completions";

#[test]
fn slow_with_its_head_its_body_or_an_upload() {
    let (proxy, _upstream) = suffering(Backend::Generic, &["--client-timeout", "1"], []);
    let half_a_body = |path: &str| format!("POST {path} HTTP/1.1\r\ncontent-length: 100\r\n\r\n{{");
    let starts = [format!("POST {CHAT} HTTP/1.1\r\ncontent-le"), half_a_body(CHAT), half_a_body("/api/blobs/x")];
    let idle = Socket::sending(&proxy, "");
    for socket in starts.map(|start| Socket::sending(&proxy, &start)) {
        assert_says(&socket.read_to_end(), 408, "--client-timeout");
    }
    assert_eq!(idle.read_to_end(), "");
    assert_serves(&proxy);
}

#[test]
fn waiting_for_a_reply_is_not_slowness() {
    let (proxy, upstream) = suffering(Backend::Generic, &["--client-timeout", "0.5"], [Reply::Pause(Say::text("Hi"))]);
    let waiting = Socket::asking(&proxy, &ask_add());
    std::thread::sleep(std::time::Duration::from_millis(1200));
    upstream.resume();
    assert_says(&waiting.read_to_end(), 200, "Hi");
}

#[test]
fn never_reading() {
    let event = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": "word ".repeat(2000)}}]}));
    for ask in [ask_add(), Ask::new("Relayed")] {
        let flood = Reply::Broken("text/event-stream", String::new(), End::Flood(event.clone()));
        let (proxy, upstream) = suffering(Backend::Generic, &["--client-timeout", "1"], [flood]);
        let _deaf = Socket::asking(&proxy, &ask.streamed(true));
        eventually("the generation is cancelled", || upstream.was_abandoned());
        assert!(!proxy.log_with("turn").contains("failed"), "the reply should have stalled, and not hit a size limit");
        assert_serves(&proxy);
    }
}

#[test]
fn leaving() {
    for ask in [ask_add(), ask_add().streamed(true), Ask::new("Relayed").streamed(true)] {
        let (proxy, upstream) = suffering(Backend::Generic, &[], [Reply::Pause(Say::text("Hello"))]);
        let socket = Socket::asking(&proxy, &ask);
        eventually("the generation starts", || !upstream.generations().is_empty());
        drop(socket);
        eventually("the generation is cancelled", || upstream.was_abandoned());
        assert_serves(&proxy);
    }
}

#[test]
fn malformed() {
    let (proxy, upstream) = suffering(Backend::Generic, &[], []);
    assert_says(&Socket::sending(&proxy, "\u{16}\u{3}\u{1} no HTTP\r\n\r\n").read_to_end(), 400, "");
    let chunked = format!("POST {CHAT} HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nnot a size\r\n");
    assert_says(&Socket::sending(&proxy, &chunked).read_to_end(), 400, "cannot be read");
    for api in Api::ALL {
        for body in ["", "[]", "{\"messages\": [", "{\"model\": \"\\x\"}"] {
            let reply = Socket::posting(&proxy, ask_add().via(api, false).path(), body).read_to_end();
            assert_says(&reply, 400, "not a JSON object");
        }
    }
    assert!(upstream.generations().is_empty());
    assert_serves(&proxy);
}

#[test]
fn oversized() {
    let flags = ["--max-body-size", "64KiB", "--max-tools", "2", "--max-schema-size", "1KiB", "--max-depth", "16"];
    let (proxy, upstream) = suffering(Backend::Generic, &flags, []);
    let wordy = json!({"type": "object", "description": "x".repeat(1024)});
    let deep = (0..16).fold(Value::Null, |inner, _| json!([inner]));
    for api in Api::ALL {
        let ask = ask_add().via(api, true);
        // More than the sockets hold, so the client is still writing when it is refused.
        assert_fails(&ask.clone().with("padding", "x".repeat(8 << 20)).send(&proxy), 413, "--max-body-size");
        let many = ask.clone().tool(tool("b", "", &json!({}))).tool(tool("c", "", &json!({})));
        assert_fails(&many.send(&proxy), 400, "--max-tools");
        assert_fails(&ask.clone().tool(tool("wordy", "", &wordy)).send(&proxy), 400, "--max-schema-size");
        assert_fails(&ask.with("extra", deep.clone()).send(&proxy), 400, "--max-depth");
    }
    let unannounced =
        format!("POST {CHAT} HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n20000\r\n{}", " ".repeat(0x20000));
    assert_says(&Socket::sending(&proxy, &unannounced).read_to_end(), 413, "--max-body-size");
    assert!(upstream.generations().is_empty());
    assert_serves(&proxy);
}

#[test]
fn the_default_limits_refuse_the_absurd_and_take_the_large() {
    let (proxy, _upstream) = suffering(Backend::Generic, &[], []);
    let huge = format!("POST {CHAT} HTTP/1.1\r\ncontent-length: 99999999999\r\n\r\n");
    assert_says(&Socket::sending(&proxy, &huge).read_to_end(), 413, "--max-body-size");
    assert_says(&Socket::posting(&proxy, CHAT, &"[".repeat(1 << 20)).read_to_end(), 400, "--max-depth");
    let large = (0..500).fold(ask_add(), |ask, number| ask.tool(tool(&format!("t{number}"), "", &json!({}))));
    assert_eq!(large.with("image", "A".repeat(10 << 20)).send(&proxy).calls.len(), 1);
}

#[test]
fn one_connection_too_many() {
    let (proxy, _upstream) = suffering(Backend::Generic, &["--max-connections", "2"], []);
    let seated = [Socket::sending(&proxy, ""), Socket::sending(&proxy, "")];
    for api in Api::ALL {
        assert_fails(&ask_add().via(api, false).send(&proxy), 503, "--max-connections");
    }
    drop(seated);
    eventually("a connection is free again", || ask_add().send(&proxy).calls.len() == 1);
}

/// A schema that is slow to compile, and a call that is slow to validate. Both costs grow with `scale`.
fn costly_turns(scale: usize) -> [(Ask, Reply); 2] {
    let patterned = |n: usize| (format!("k{n}"), json!({"pattern": format!("^[a-z]{{1,{}}}@x{n}$", 20 + n % 60)}));
    let costly_schema = json!({"properties": (0..60 * scale).map(patterned).collect::<serde_json::Map<_, _>>()});
    let backtracks = json!({"properties": {"list": {"items": {"not": {"pattern": "^(?=a)(a|aa)+\\1$"}}}}});
    let costly_call = json!({"list": vec![format!("{}!", "a".repeat(19)); 30 * scale]}).to_string();
    [(costly_schema, "{}"), (backtracks, &costly_call)]
        .map(|(schema, arguments)| (Ask::new("Go").tool(tool("costly", "", &schema)), Reply::call("costly", arguments)))
}

#[test]
fn a_costly_schema_or_call_is_served() {
    for (ask, reply) in costly_turns(1) {
        let upstream = Upstream::start(Backend::LlamaCpp, [reply]);
        assert_eq!(ask.send(&Proxy::start(&upstream.url(), &[])).calls.len(), 1);
    }
}

/// The proxy has one worker thread. Costly work on that thread would let no later request finish before its own.
#[test]
fn a_costly_schema_or_call_holds_nobody_else_up() {
    // The schema is compiled before the first generation, and the call is validated after it.
    for (generations, (ask, reply)) in costly_turns(100).into_iter().enumerate() {
        let upstream = Upstream::start(Backend::LlamaCpp, [reply]);
        let proxy = Proxy::start(&upstream.url(), &[]);
        let costly = Socket::asking(&proxy, &ask);
        eventually("the costly step is next", || upstream.generations().len() == generations);
        // Each of these round trips through the worker lets the costly request take a step too, so it reaches its work.
        for _ in 0..50 {
            assert_eq!(http(&format!("{}/props", proxy.url), &[], None).status(), 200);
        }
        assert!(costly.is_waiting() && upstream.generations().len() == generations);
    }
}
