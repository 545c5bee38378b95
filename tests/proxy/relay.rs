//! What the server can do still works, and what goes wrong with it is told clearly.

use std::net::TcpListener;

use serde_json::json;

use crate::rig::{Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, http, scripted};

#[test]
fn other_routes_pass_through_with_their_query_headers_and_status() {
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], []);
    let response =
        http(&format!("{}/slots/1?action=save%20it", proxy.url), &[("x-trace", "7")], Some(&json!({"k": 1})));
    let seen = upstream.last_seen();
    assert_eq!((response.status().as_u16(), seen.path.as_str()), (404, "/slots/1?action=save%20it"));
    assert_eq!((seen.headers["x-trace"].as_str(), &seen.body), ("7", &json!({"k": 1})));
    assert_eq!(format!("http://{}", seen.headers["host"]), upstream.url());
}

#[test]
fn a_chat_with_nothing_to_check_keeps_every_byte() {
    let stream = ": hello\n\ndata: {\"odd\":  [1.10]}\n\ndata: [DONE]\n\n";
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::Raw("text/event-stream", stream.into())]);
    assert_eq!(Ask::new("Hi").streamed(true).open(&proxy).body_mut().read_to_string().unwrap(), stream);
}

#[test]
fn unknown_fields_cross_a_checked_turn_both_ways() {
    let call = json!({"id": "call_abcdefgh", "function": {"name": "add", "arguments": GOOD_ADD}, "signature": "s"});
    let choice = json!({"index": 0, "message": {"tool_calls": [call], "notes": [1]}, "logprobs": {"content": []}, "finish_reason": "stop"});
    let reply = json!({"id": "theirs", "choices": [choice], "timings": {"cache_n": 9}});
    let (proxy, upstream) = scripted(Backend::LlamaCpp, &[], [Reply::Raw("application/json", reply.to_string())]);
    let answer = ask_add().with("dry_multiplier", 0.8).send(&proxy);
    assert_eq!(upstream.generations()[0]["dry_multiplier"], 0.8);
    assert_eq!((answer.field("id"), answer.field("timings")), (&json!("theirs"), &json!({"cache_n": 9})));
    let choice = &answer.field("choices")[0];
    assert_eq!((&choice["logprobs"], &choice["message"]["notes"]), (&json!({"content": []}), &json!([1])));
    assert_eq!(
        (&choice["message"]["tool_calls"][0]["signature"], answer.ids[0].as_str()),
        (&json!("s"), "call_abcdefgh")
    );
}

#[test]
fn every_spelling_of_the_chat_route_is_checked() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--max-retries", "0"], [Reply::call("add", BAD_ADD)]);
    for path in ["/chat/completions", "//v1/chat/completions/", "/v1/chat/%63ompletions?x=1"] {
        assert_eq!(http(&format!("{}{path}", proxy.url), &[], Some(&ask_add().body())).status(), 400, "{path}");
    }
}

#[test]
fn a_clients_key_reaches_the_server_on_probes_and_turns() {
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [Reply::text("Hi")]);
    for (api, header) in [(Api::Chat, ("authorization", "Bearer k")), (Api::Anthropic, ("x-api-key", "k"))] {
        let (ask, before) = (ask_add().via(api, false).with("model", format!("{api:?}")), upstream.seen().len());
        http(&format!("{}{}", proxy.url, ask.path()), &[header], Some(&ask.body()));
        let seen = upstream.seen().split_off(before);
        assert!(seen.len() > 1 && seen.iter().all(|seen| seen.headers["authorization"] == "Bearer k"), "{seen:?}");
    }
}

#[test]
fn a_server_that_is_down_gives_a_502_with_its_url_and_may_start_later() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let proxy = Proxy::start(&format!("{address}/v1"), &[]);
    for api in Api::ALL {
        let answer = ask_add().via(api, true).send(&proxy);
        assert_eq!((answer.status, answer.error.unwrap().contains(&format!("http://{address}"))), (502, true));
    }
    let upstream = Upstream::on(TcpListener::bind(address).unwrap(), Backend::Ollama, [Reply::text("Up.")]);
    assert_eq!(ask_add().send(&proxy).text, "Up.");
    assert!(upstream.seen().iter().any(|seen| seen.path == "/api/chat"));
}

#[test]
fn a_stream_that_stops_short_or_is_garbage_is_an_error_and_delivers_no_call() {
    let call = json!({"choices": [{"delta": {"tool_calls": [{"function": {"name": "add", "arguments": GOOD_ADD}}]}}]});
    for body in [format!("data: {call}\n\n"), format!("data: {call}\n\ndata: <html>\n\n"), String::new()] {
        let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::Raw("text/event-stream", body)]);
        let answer = ask_add().streamed(true).send(&proxy);
        assert_eq!((answer.status, answer.calls.len()), (502, 0));
    }
}

#[test]
fn an_error_after_the_first_text_ends_the_stream_with_its_message() {
    let lines = "{\"message\": {\"content\": \"So\"}, \"done\": false}\n{\"error\": \"the runner died\"}\n";
    let (proxy, _upstream) = scripted(Backend::Ollama, &[], [Reply::Raw("application/x-ndjson", lines.into())]);
    for api in Api::ALL {
        let answer = ask_add().via(api, true).send(&proxy);
        assert_eq!((answer.status, answer.error.as_deref()), (200, Some("the runner died")), "{api:?}");
    }
}

#[test]
fn a_malformed_request_is_refused_with_its_cause() {
    let (proxy, upstream) = scripted(Backend::Generic, &[], [Reply::Say(Say::text(""))]);
    for api in Api::ALL {
        let answer = ask_add().via(api, false).with("tools", 7).send(&proxy);
        assert_eq!((answer.status, answer.error.unwrap().contains("tools")), (400, true));
    }
    assert!(upstream.generations().is_empty());
}

#[test]
fn a_whole_reply_of_known_length_counts_as_relayed() {
    let body = json!({"choices": [{"message": {"content": "Hi"}}]}).to_string();
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::response("200 OK", body.as_bytes())]);
    assert_eq!(Ask::new("Hi").send(&proxy).text, "Hi");
    assert!(proxy.log_with("outcome=").contains("outcome=relayed"));
}

#[test]
fn a_stream_names_its_role_once_after_early_keep_alives() {
    let (proxy, upstream) = scripted(Backend::Generic, &["--keep-alive", "20ms"], [Reply::text("Hi")]);
    upstream.delay("/v1/chat", std::time::Duration::from_millis(200));
    for ask in [Ask::new("Relayed"), ask_add()] {
        let frames = ask.streamed(true).send(&proxy).frames;
        assert_eq!(frames.iter().filter(|frame| frame["choices"][0]["delta"]["role"].is_string()).count(), 1);
    }
}
