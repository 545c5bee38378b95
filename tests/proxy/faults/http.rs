//! Ordinary HTTP and text: compression, redirects, closed connections, and characters that trip parsers.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use super::{assert_fails, assert_says};
use crate::rig::{
    Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Socket, Upstream, ask_add, one_add, scripted, tool,
};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn calling(arguments: &str) -> Vec<u8> {
    let message = json!({"tool_calls": [{"function": {"name": "add", "arguments": arguments}}]});
    json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}).to_string().into()
}

#[test]
fn a_compressed_request_is_read_within_the_limit_on_its_size() {
    let (proxy, upstream) = scripted(Backend::Generic, &["--max-body-size", "100k"], [Reply::call("add", GOOD_ADD)]);
    let post = |encoding, body: &[u8]| Socket::posting_encoded(&proxy, ask_add().path(), encoding, body).read_to_end();
    assert_says(&post("gzip", &gzip(ask_add().body().to_string().as_bytes())), 200, "tool_calls");
    assert!(!upstream.last_seen().headers.contains_key("content-encoding"));
    assert_says(&post("gzip", &gzip(&vec![b' '; 1 << 20])), 413, "--max-body-size");
    assert_says(&post("gzip", b"{}"), 400, "not valid gzip");
    assert_says(&post("zstd", b"{}"), 415, "zstd");
}

#[test]
fn a_compressed_reply_is_read_or_named() {
    let replies = ["gzip", "br"]
        .map(|name| Reply::response(&format!("200 OK\r\ncontent-encoding: {name}"), &gzip(&calling(GOOD_ADD))));
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    assert_fails(&ask_add().send(&proxy), 502, r#""br""#);
}

#[test]
fn a_redirect_is_followed_only_within_its_origin() {
    let elsewhere = Upstream::start(Backend::Generic, [Reply::call("add", GOOD_ADD)]);
    let to = |location: &str| Reply::response(&format!("307 X\r\nconnection: close\r\nlocation: {location}"), b"");
    let away = format!("{}/v1/chat/completions", elsewhere.url());
    let replies = [to("/new/chat/completions"), Reply::call("add", GOOD_ADD), to(&away), to("/v1/chat/completions")];
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    assert_fails(&ask_add().send(&proxy), 502, &format!("redirects to {away}"));
    assert_fails(&ask_add().send(&proxy), 502, "redirects to /v1");
    assert!(elsewhere.seen_with_probes().is_empty());
}

#[test]
fn a_redirect_does_not_take_the_key_out_of_the_upstreams_path() {
    let to =
        |path: &str| Reply::response(&format!("307 X\r\nconnection: close\r\nlocation: {path}/chat/completions"), b"");
    let upstream =
        Upstream::start(Backend::Generic, [to("/team-a/v2"), Reply::call("add", GOOD_ADD), to("/team-b/v1")]);
    let proxy = Proxy::start(&format!("{}/team-a/v1", upstream.url()), &["--upstream-api-key", "theirs"]);
    assert_eq!(ask_add().send(&proxy).called(), one_add());
    assert_fails(&ask_add().send(&proxy), 502, "redirects to /team-b");
    assert!(upstream.seen_with_probes().iter().all(|seen| seen.path.starts_with("/team-a/")));
}

#[test]
fn an_emoji_whose_halves_come_in_two_events_is_whole() {
    let call = |function: &str| format!(r#"{{"tool_calls": [{{"index": 0, "function": {function}}}]}}"#);
    let deltas = [
        r#"{"content": "Hi \ud83d"}"#.to_owned(),
        r#"{"content": "\ude00"}"#.to_owned(),
        call(r#"{"name": "say", "arguments": "{\"text\":\"\ud83d"}"#),
        call(r#"{"arguments": "\ude00\"}"}"#),
    ];
    let events = deltas.map(|delta| format!("data: {{\"choices\": [{{\"delta\": {delta}}}]}}\n\n")).concat();
    let (proxy, _upstream) =
        scripted(Backend::Generic, &[], [Reply::Raw("text/event-stream", events + "data: [DONE]\n\n")]);
    let answer = Ask::new("Smile.").tool(tool("say", "", &json!({"type": "object"}))).streamed(true).send(&proxy);
    assert_eq!((answer.text.as_str(), answer.called()), ("Hi 😀", json!([["say", {"text": "😀"}]])));
}

#[test]
fn the_client_is_told_when_to_come_back() {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::Error(429, "busy".into())]);
    upstream.send_headers("Retry-After: 7\r\n");
    for (api, stream) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
        for ask in [ask_add(), Ask::new("Relayed")] {
            assert_eq!(ask.via(api, stream).open(&proxy).headers()["retry-after"], "7");
        }
    }
}

#[test]
fn a_retry_survives_a_connection_that_the_server_closes_unannounced() {
    let replies = [Reply::response("200 OK", &calling(BAD_ADD)), Reply::envelope(&[("add", GOOD_ADD)])];
    assert_eq!(ask_add().send(&scripted(Backend::Generic, &[], replies).0).called(), one_add());
}

#[test]
fn half_a_surrogate_pair_reads_as_a_replacement_character() {
    let reply = Reply::Raw("application/json", r#"{"choices": [{"message": {"content": "so \ud83d"}}]}"#.into());
    let (proxy, upstream) = scripted(Backend::Generic, &[], [reply]);
    for api in Api::ALL {
        let ask = ask_add().after("add", json!({"a": 1, "b": 2}), "cut HALF").via(api, false);
        let body = ask.body().to_string().replace("HALF", r"\ud83d");
        assert_says(&Socket::posting(&proxy, ask.path(), &body).read_to_end(), 200, "so \u{fffd}");
        assert!(upstream.generations().pop().unwrap().to_string().contains("cut \u{fffd}"));
    }
}

#[test]
fn an_address_with_letters_beyond_ascii_gets_its_standard_form() {
    for (format, written, standard) in [
        ("uri", "https://de.wikipedia.org/wiki/München", "https://de.wikipedia.org/wiki/M%C3%BCnchen"),
        ("hostname", "bücher.test", "xn--bcher-kva.test"),
        ("email", "ana@bücher.test", "ana@xn--bcher-kva.test"),
    ] {
        let schema = json!({"type": "object", "properties": {"to": {"type": "string", "format": format}, "note": {"type": "string"}}});
        let arguments = json!({"to": written, "note": written}).to_string();
        let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::call("go", &arguments)]);
        let answer = Ask::new("Go.").tool(tool("go", "", &schema)).send(&proxy);
        assert_eq!(answer.called(), json!([["go", {"to": standard, "note": written}]]));
        assert_eq!(answer.edits(), ["ascii_form /to"]);
    }
}
