//! One suite for every protocol on every backend with every kind of model family, streamed and not.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::rig::{
    Answer, Api, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, eventually, one_add, scripted,
};

/// Runs `check` on every combination, each with a proxy and a server of its own.
fn each(replies: &[Reply], ask: &Ask, check: impl Fn(&Answer, &Case)) {
    for (server, api, stream) in combinations() {
        let (proxy, upstream) = server.start(replies.to_vec());
        let answer = ask.clone().via(api, stream).send(&proxy);
        // Shown only if the check fails.
        println!("{api:?} on {server:?}, stream {stream}: {answer:?}");
        check(
            &answer,
            &Case { backend: server.backend, model: server.model, stream, generations: upstream.generations() },
        );
    }
}

struct Case {
    backend: Backend,
    model: &'static str,
    stream: bool,
    generations: Vec<Value>,
}

/// A backend, and a model with no template or with one whose calls we can constrain and read.
#[derive(Clone, Copy, Debug)]
struct Server {
    backend: Backend,
    model: &'static str,
}

impl Server {
    fn all() -> impl Iterator<Item = Self> {
        Backend::ALL.into_iter().flat_map(|backend| ["m", "hermes"].map(|model| Self { backend, model }))
    }

    fn start(self, replies: impl IntoIterator<Item = Reply>) -> (Proxy, Upstream) {
        let upstream = Upstream::start(self.backend, replies);
        upstream.become_(self.backend, self.model);
        (Proxy::start(&upstream.url(), &[]), upstream)
    }
}

fn combinations() -> impl Iterator<Item = (Server, Api, bool)> {
    Server::all()
        .flat_map(|server| Api::ALL.into_iter().flat_map(move |api| [(server, api, false), (server, api, true)]))
}

#[test]
fn a_valid_call_costs_one_generation_and_is_left_alone() {
    each(&[Reply::Say(Say::text("Adding.").and_call("add", GOOD_ADD))], &ask_add(), |answer, case| {
        assert_eq!(
            (answer.called(), answer.text.as_str(), answer.finish.as_str()),
            (one_add(), "Adding.", "tool_calls")
        );
        assert_eq!((case.generations.len(), answer.tokens, answer.field("tooljig")), (1, (10, 5), &Value::Null));
        let has_our_grammar = (case.backend, case.model) == (Backend::LlamaCpp, "hermes");
        assert_eq!(!case.backend.constraint(&case.generations[0]).is_null(), has_our_grammar);
    });
}

#[test]
fn a_call_arrives_whatever_the_text_before_it_says() {
    let text = "The test in `a.py` won't pass if a < b. For example:";
    each(&[Reply::Say(Say::text(text).and_call("add", GOOD_ADD))], &ask_add(), |answer, _| {
        assert_eq!((answer.called(), answer.text.as_str(), answer.field("tooljig")), (one_add(), text, &Value::Null));
    });
}

#[test]
fn a_repair_costs_no_generation_and_is_reported() {
    each(&[Reply::call("add", r#"{"A": 31, "b": "11"}"#)], &ask_add(), |answer, case| {
        assert_eq!((answer.called(), case.generations.len()), (one_add(), 1));
        let mut pointers: Vec<String> =
            answer.edits().iter().map(|edit| edit.split(' ').nth(1).unwrap().to_lowercase()).collect();
        pointers.sort();
        assert_eq!(pointers, ["/a", "/b"]);
    });
}

#[test]
fn a_retry_keeps_the_prefix_and_repeats_no_text() {
    let draft = Say { reasoning: "A sum.".into(), ..Say::text("Adding.").and_call("add", BAD_ADD) };
    let second = Say {
        reasoning: "A sum, again.".into(),
        ..Say::text(&format!(r#"{{"name": "add", "arguments": {GOOD_ADD}}}"#))
    };
    for (server, api, stream) in combinations() {
        // Our grammar leaves llama.cpp no room to think again.
        let second = Say {
            reasoning: if server.backend == Backend::LlamaCpp { String::new() } else { second.reasoning.clone() },
            ..second.clone()
        };
        let (proxy, upstream) = server.start([Reply::Say(draft.clone()), Reply::Say(second)]);
        let answer = ask_add().via(api, stream).send(&proxy);
        println!("{api:?} on {server:?}, stream {stream}: {answer:?}");
        assert_eq!(
            (answer.called(), answer.text.as_str(), answer.reasoning.as_str()),
            (one_add(), "Adding.", "A sum.")
        );
        assert_eq!((answer.tokens, &answer.field("tooljig")["attempts"]), ((10, 10), &json!(2)));

        let [first, again] = &upstream.generations()[..] else { panic!("not two generations") };
        assert!(!server.backend.constraint(again).is_null());
        assert_eq!((&again["tools"], &again["messages"][0]), (&first["tools"], &first["messages"][0]));
        assert_eq!(again["messages"][1]["content"], "A sum.\n\nAdding.");
        let note = again["messages"][2]["content"].as_str().unwrap();
        assert!(note.contains("/value1") && !note.contains("31"), "{note}");
    }
}

#[test]
fn a_model_that_insists_fails_clearly_and_its_call_never_arrives() {
    each(&[Reply::call("add", BAD_ADD)], &ask_add(), |answer, case| {
        assert_eq!((answer.calls.len(), case.generations.len()), (0, 3));
        assert_ne!(case.generations[1], case.generations[2]);
        let explanation = if case.stream {
            assert_eq!((answer.status, answer.finish.as_str(), &answer.error), (200, "stop", &None));
            &answer.text
        } else {
            assert_eq!(answer.status, 400);
            answer.error.as_ref().unwrap()
        };
        for part in ["`add`", "/value1", "2 retries"] {
            assert!(explanation.contains(part), "{explanation}");
        }
    });
}

#[test]
fn parallel_calls_keep_their_order_and_get_ids_of_their_own() {
    let draft = Say::text("").and_call("add", BAD_ADD).and_call("add", r#"{"a": 1, "b": 2}"#);
    let again = Reply::envelope(&[("add", r#"{"b": 2, "a": 1}"#), ("add", GOOD_ADD)]);
    each(&[Reply::Say(draft), again], &ask_add(), |answer, _| {
        assert_eq!(answer.called(), json!([["add", {"a": 31, "b": 11}], ["add", {"a": 1, "b": 2}]]));
        assert!(!answer.ids[0].is_empty() && answer.ids[0] != answer.ids[1]);
    });
}

#[test]
fn a_tool_result_reaches_the_server_in_its_own_format() {
    let arguments = json!({"a": 31, "b": 11});
    each(&[Reply::text("It is 42.")], &ask_add().after("add", arguments.clone(), "42"), |answer, case| {
        assert_eq!((answer.text.as_str(), answer.finish.as_str()), ("It is 42.", "stop"));
        let (call, result) =
            (&case.generations[0]["messages"][1]["tool_calls"][0], &case.generations[0]["messages"][2]);
        assert_eq!((&result["role"], &result["content"]), (&json!("tool"), &json!("42")));
        if case.backend == Backend::Ollama {
            assert_eq!((&call["function"]["arguments"], &result["tool_name"]), (&arguments, &json!("add")));
        } else {
            assert_eq!(call["function"]["arguments"], arguments.to_string());
            assert!(call["id"].is_string() && result["tool_call_id"] == call["id"]);
        }
    });
}

#[test]
fn reasoning_stays_apart_from_text_with_tools_and_without() {
    for ask in [ask_add(), Ask::new("Hello")] {
        each(&[Reply::Say(Say { reasoning: "Héllo, 世界.".into(), ..Say::text("Hi.") })], &ask, |answer, _| {
            assert_eq!(
                (answer.reasoning.as_str(), answer.text.as_str(), answer.tokens),
                ("Héllo, 世界.", "Hi.", (10, 5))
            );
        });
    }
}

#[test]
fn a_reply_that_is_cut_off_keeps_its_text_and_loses_its_call() {
    each(
        &[Reply::Say(Say { cut_off: true, ..Say::text("Adding.").and_call("add", GOOD_ADD) })],
        &ask_add(),
        |answer, case| {
            assert_eq!((answer.status, answer.text.as_str(), answer.calls.len()), (200, "Adding.", 0));
            assert_eq!((answer.finish.as_str(), case.generations.len()), ("length", 1));
        },
    );
}

#[test]
fn an_upstream_error_keeps_its_message_and_is_5xx_only_if_it_may_pass() {
    for (status, message, expected) in
        [(503, "Loading model", 503), (500, "Jinja Exception: roles must alternate", 400)]
    {
        each(&[Reply::Error(status, message.into())], &ask_add(), |answer, _| {
            assert_eq!((answer.status, answer.error.as_deref()), (expected, Some(message)));
        });
    }
}

#[test]
fn structured_output_is_constrained_checked_and_asked_for_again() {
    let schema = json!({"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]});
    for (server, api, stream) in combinations() {
        let ask = Ask::new("What is 31 plus 11?").via(api, stream);
        let ask = match api {
            Api::Chat => ask.with(
                "response_format",
                json!({"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}),
            ),
            Api::Ollama => ask.with("format", schema.clone()),
            Api::Anthropic => ask.with("output_config", json!({"format": {"type": "json_schema", "schema": schema}})),
            Api::Responses => {
                ask.with("text", json!({"format": {"type": "json_schema", "name": "s", "schema": schema}}))
            }
        };
        let (proxy, upstream) = server.start([Reply::text(r#"{"sum": "lots"}"#), Reply::text(r#"{"sum":  42}"#)]);
        assert_eq!(ask.send(&proxy).text, r#"{"sum":  42}"#, "{api:?} on {server:?}, stream {stream}");
        assert_eq!(upstream.generations().iter().filter(|body| !server.backend.constraint(body).is_null()).count(), 2);
    }
}

#[test]
fn a_client_that_leaves_cancels_the_generation() {
    for (server, api, stream) in combinations() {
        let (proxy, upstream) = server.start([Reply::Pause(Say::text("Adding."))]);
        let ask = ask_add().via(api, stream);
        let body = ask.body().to_string();
        let mut client = TcpStream::connect(proxy.url.trim_start_matches("http://")).unwrap();
        write!(
            client,
            "POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
            ask.path(),
            body.len()
        )
        .unwrap();
        eventually("the generation starts", || !upstream.generations().is_empty());
        drop(client);
        eventually(&format!("{api:?} on {server:?}, stream {stream}: the generation stops"), || {
            upstream.was_abandoned()
        });
        proxy.log_with("outcome=cancelled");
    }
}

/// Reads a stream until `enough` holds, lets the server go on, and reads the rest.
fn read_around_pause(ask: &Ask, proxy: &Proxy, upstream: &Upstream, enough: impl Fn(&str) -> bool) -> Answer {
    let mut response = ask.open(proxy);
    let (mut reader, mut body, mut byte) = (response.body_mut().as_reader(), Vec::new(), [0]);
    while !enough(&String::from_utf8_lossy(&body)) {
        reader.read_exact(&mut byte).unwrap();
        body.extend(byte);
    }
    upstream.resume();
    reader.read_to_end(&mut body).unwrap();
    ask.read(200, &String::from_utf8(body).unwrap())
}

#[test]
fn text_arrives_before_the_server_has_finished() {
    for (server, api, _) in combinations().filter(|(_, _, stream)| *stream) {
        let (proxy, upstream) = server.start([Reply::Pause(Say::text("Yes").and_call("add", GOOD_ADD))]);
        let answer = read_around_pause(&ask_add().via(api, true), &proxy, &upstream, |body| body.contains("Yes"));
        assert_eq!((answer.text.as_str(), answer.called()), ("Yes", one_add()));
    }
}

#[test]
fn a_held_call_gets_keep_alives_that_change_nothing() {
    for api in Api::ALL {
        let (proxy, upstream) = scripted(
            Backend::Generic,
            &["--keep-alive", "0.02"],
            [Reply::Pause(Say::text("").and_call("add", GOOD_ADD))],
        );
        let answer = read_around_pause(&ask_add().via(api, true), &proxy, &upstream, |body| body.lines().count() > 20);
        assert_eq!((answer.text.as_str(), answer.called(), answer.finish.as_str()), ("", one_add(), "tool_calls"));
    }
}

#[test]
fn the_result_is_the_same_however_the_servers_bytes_are_split() {
    let draft = Say { reasoning: "Größe 🙂".into(), ..Say::text("日本語 <tool").and_call("add", BAD_ADD) };
    for (server, stream) in Server::all().flat_map(|server| [(server, false), (server, true)]) {
        for piece_bytes in [1, 2, 3, 7, 64, usize::MAX] {
            let (proxy, upstream) = server.start([Reply::Say(draft.clone()), Reply::envelope(&[("add", GOOD_ADD)])]);
            upstream.split_into(piece_bytes);
            let answer = ask_add().streamed(stream).send(&proxy);
            assert_eq!((answer.reasoning.as_str(), answer.text.as_str()), ("Größe 🙂", "日本語 <tool"));
            assert_eq!((answer.calls, answer.tokens), (vec![("add".into(), GOOD_ADD.into())], (10, 10)));
        }
    }
}
