//! Nothing goes unchecked in silence: not a chat on another route, and not a rule that cannot be read.

use serde_json::{Value, json};

use crate::rig::{Api, Ask, Backend, GOOD_ADD, Proxy, Reply, Socket, Upstream, ask_add, one_add, scripted, tool};

const SLOPPY_ADD: &str = r#"{"a": "31", "b": 11}"#;

#[test]
fn chat_completions_are_checked_under_any_prefix_and_asked_for_there() {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::call("add", SLOPPY_ADD)]);
    for (path, asked) in [
        ("/api/v0/chat/completions", "/api/v0/chat/completions"),
        ("/upstream/M/v1/chat/completions", "/upstream/M/v1/chat/completions"),
        ("/V1/Chat/Completions", "/v1/chat/completions"),
        ("/v1/x/../chat/completions", "/v1/chat/completions"),
    ] {
        let reply = Socket::posting(&proxy, path, &ask_add().body().to_string()).read_to_end();
        assert_eq!(ask_add().read(200, reply.rsplit("\r\n").next().unwrap()).called(), one_add(), "{path}");
        assert_eq!(upstream.last_seen().path, asked);
    }
}

#[test]
fn every_other_protocol_is_checked_under_a_prefix_too() {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::call("add", SLOPPY_ADD)]);
    let called = |api| {
        let ask = ask_add().via(api, false);
        let reply = Socket::posting(&proxy, &format!("/upstream/M{}?beta=true", ask.path()), &ask.body().to_string());
        (ask.read(200, reply.read_to_end().rsplit("\r\n").next().unwrap()).called(), upstream.last_seen().path)
    };
    for api in [Api::Anthropic, Api::Responses, Api::Ollama] {
        assert_eq!(called(api), (one_add(), "/upstream/M/v1/chat/completions".to_owned()), "{api:?}");
    }
    // The prefix may only name the protocol.
    upstream.script([Reply::Error(404, "no such route".into()), Reply::call("add", SLOPPY_ADD)]);
    assert_eq!(called(Api::Anthropic), (one_add(), "/v1/chat/completions".to_owned()));
}

#[test]
fn a_web_search_is_not_answered_from_memory() {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::text("Made up.")]);
    for (api, kind) in [(Api::Anthropic, "web_search_20250305"), (Api::Responses, "web_search")] {
        let ask = Ask::new("Search.").via(api, false).with("tools", json!([{"type": kind, "name": "web_search"}]));
        assert_eq!(ask.send(&proxy).status, 400);
    }
    assert_eq!(upstream.generations().len(), 0);
}

#[test]
fn a_chat_that_can_only_be_passed_through_says_so() {
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::text("Hi")]);
    for path in ["/v2/chat", "/invocations"] {
        assert!(Socket::posting(&proxy, path, "{}").read_to_end().contains("x-tooljig: unchecked"));
    }
    let log = proxy.log_with("/invocations");
    assert!(log.lines().any(|line| line.contains("WARN") && line.contains("/invocations")), "{log}");
}

#[test]
fn a_server_may_have_its_api_under_another_version() {
    let upstream = Upstream::start(Backend::Generic, [Reply::call("add", GOOD_ADD)]);
    let proxy = Proxy::start(&format!("{}/v3", upstream.url()), &[]);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    assert_eq!(upstream.last_seen().path, "/v3/chat/completions");
}

fn ask_with(value: &Value) -> Ask {
    Ask::new("Go.").tool(tool("go", "", &json!({"type": "object", "properties": {"to": value}})))
}

#[test]
fn a_rule_that_cannot_be_read_is_reported_with_the_call() {
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::call("go", r#"{"to": "x"}"#)]);
    for schema in [json!({"pattern": "(?<open"}), json!({"$ref": "https://schemas.test/to"})] {
        let answer = ask_with(&schema).send(&proxy);
        assert_eq!((answer.calls.len(), answer.edits()), (1, vec!["unchecked".to_owned()]));
    }
    let log = proxy.log_with("edits=unchecked");
    assert!(log.lines().any(|line| line.contains("WARN") && line.contains("outcome=unchanged")), "{log}");
}

#[test]
fn an_invented_key_is_found_in_a_union_of_any_width() {
    let branch = |kind| json!({"type": "object", "properties": {"kind": {"const": kind}, "dry_run": {}}});
    let ask = ask_with(&json!({"anyOf": (0..600).map(branch).collect::<Vec<_>>()}));
    let replies = [r#"{"to": {"kind": 7, "dry_run": 1}}"#, r#"{"to": {"kind": 7, "rehearse": 1}}"#];
    let (proxy, _upstream) =
        scripted(Backend::Generic, &["--max-retries", "0"], replies.map(|it| Reply::call("go", it)));
    assert_eq!([(); 2].map(|()| ask.send(&proxy).calls.len()), [1, 0]);
}
