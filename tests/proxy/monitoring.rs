//! Seeing what the proxy does: health, metrics, the log, the page's data, and `--observe`.

mod browser;
mod log;

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::rig::{Api, Ask, BAD_ADD, Backend, End, GOOD_ADD, Proxy, Reply, ask_add, file_tool, http, scripted, tool};

fn get(proxy: &Proxy, path: &str) -> (u16, String) {
    let mut response = http(&format!("{}/tooljig/{path}", proxy.url), &[], None);
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

fn turns(proxy: &Proxy) -> Value {
    serde_json::from_str(&get(proxy, "turns").1).unwrap()
}

/// Where nothing listens yet.
fn unused_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// A server that gives every request this status and body, or with `None` no answer at all.
fn always(answer: Option<(u16, &'static str)>) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            std::thread::spawn(move || {
                if let (Ok(_), Some((status, body))) = (socket.read(&mut [0; 4096]), answer) {
                    let head = "connection: close\r\ncontent-type: text/html";
                    write!(socket, "HTTP/1.1 {status} X\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
                }
                std::io::copy(&mut socket, &mut std::io::sink())
            });
        }
    });
    address
}

/// A call to `write` whose content goes on and on.
fn endless_call() -> Reply {
    let event = |function: Value| {
        let delta = json!({"tool_calls": [{"index": 0, "function": function}]});
        format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))
    };
    let start = event(json!({"name": "write", "arguments": "{\"content\": \""}));
    Reply::Broken("text/event-stream", start, End::Trickle(event(json!({"arguments": "secret "}))))
}

/// The model has read `a.py`.
fn ask_edit() -> Ask {
    let text = json!({"type": "string"});
    let properties = json!({"path": text, "old_string": text, "new_string": text});
    let edit = tool("edit", "", &json!({"type": "object", "properties": properties}));
    let ask = Ask::new("Raise it.").tool(edit).tool(file_tool("read"));
    ask.after("read", json!({"path": "a.py"}), "def f():\n    return 1\n")
}

fn edit_call(old: &str, new: &str) -> Reply {
    Reply::call("edit", &json!({"path": "a.py", "old_string": old, "new_string": new}).to_string())
}

fn valid_repaired_retried() -> [Reply; 4] {
    let drafts = [GOOD_ADD, r#"{"a": "31", "b": 11}"#, BAD_ADD].map(|arguments| Reply::call("add", arguments));
    let [valid, repairable, bad] = drafts;
    [valid, repairable, bad, Reply::envelope(&[("add", GOOD_ADD)])]
}

#[test]
fn metrics_and_history_count_each_turn_and_no_label_is_the_clients() {
    let (proxy, _upstream) = scripted(Backend::Generic, &[], valid_repaired_retried());
    for _ in 0..3 {
        ask_add().with("model", "my-own-model").send(&proxy);
    }
    proxy.log_with("outcome=regenerated");
    let metrics = get(&proxy, "metrics").1;
    for line in [
        r#"outcome="unchanged"} 1"#,
        r#"outcome="repaired"} 1"#,
        r#"tooljig_edits_total{kind="regenerated"} 4"#,
        "tooljig_regenerations_total 1",
        "tooljig_added_latency_seconds_count 3",
        r#"tooljig_schema_cache_lookups_total{result="hit"} 2"#,
    ] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
    assert!(!metrics.contains("my-own-model"));

    let history = turns(&proxy);
    assert_eq!(history["faults"], json!([["add", {"failed": 0, "retried": 1, "repaired": 1}]]));
    for (calls, arguments) in [("steps/0/calls", BAD_ADD), ("result", GOOD_ADD)] {
        let calls = history["turns"][2].pointer(&format!("/{calls}")).unwrap().as_array().unwrap();
        assert_eq!((calls.len(), &calls[0]["name"], &calls[0]["arguments"]), (1, &json!("add"), &json!(arguments)));
    }
}

#[test]
fn a_server_in_trouble_is_not_up() {
    let state = |proxy: &Proxy| {
        let health: Value = serde_json::from_str(&get(proxy, "health").1).unwrap();
        assert_eq!(health["server"] == "up", health["state"] == "up");
        health["state"].clone()
    };
    for (status, body, expected) in [
        (502, "Bad Gateway", "failing"),
        (503, r#"{"error": {"message": "Loading model"}}"#, "loading"),
        (401, "{}", "wants_key"),
        (404, "{}", "failing"),
        (200, "<html>", "failing"),
    ] {
        let proxy = Proxy::start(&always(Some((status, body))), &[]);
        assert_eq!(state(&proxy), expected, "{status}");
        ask_add().send(&proxy);
        assert_eq!(state(&proxy), expected, "{status}, after a turn");
    }

    // Its list of models is in order throughout.
    let replies = [Reply::Error(400, "bad".into()), Reply::Error(502, "out of memory".into()), Reply::text("Hi")];
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
    for expected in ["up", "failing", "up"] {
        ask_add().send(&proxy);
        get(&proxy, "server");
        assert_eq!(state(&proxy), expected);
    }
}

#[test]
fn without_the_page_there_is_no_history_and_health_stays() {
    let (proxy, upstream) = scripted(Backend::Generic, &["--no-page"], []);
    assert_eq!(["", "turns", "other", "health"].map(|path| get(&proxy, path).0), [404, 404, 404, 200]);
    assert!(upstream.seen_with_probes().iter().all(|seen| !seen.path.contains("tooljig")));
}

#[test]
fn a_json_log_line_has_the_id_that_the_reply_has() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--log-format", "json"], [Reply::call("add", GOOD_ADD)]);
    let response = ask_add().open(&proxy);
    let id = response.headers()["x-request-id"].to_str().unwrap();
    let lines: Vec<Value> = proxy.log_with(id).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let turn = lines.last().unwrap();
    assert_eq!((&turn["id"], &turn["outcome"], &turn["calls"]), (&json!(id), &json!("unchanged"), &json!(1)));
}

#[test]
fn observing_changes_no_byte_and_reports_the_fault_on_every_protocol() {
    let input: Value = serde_json::from_str(BAD_ADD).unwrap();
    let item = json!({"type": "function_call", "name": "add", "arguments": BAD_ADD});
    let events = |events: &[Value]| {
        events.iter().flat_map(|event| ["data: ".to_owned(), format!("{event}\n\n")]).collect::<String>()
    };
    let (whole, stream) = ("application/json", "text/event-stream");
    let block = json!({"index": 0, "content_block": {"type": "tool_use", "name": "add", "input": {}}});
    let replies = [
        (Api::Chat, whole, json!({"choices": [{"message": {"tool_calls": [{"function": item}]}}]}).to_string()),
        (
            Api::Ollama,
            whole,
            json!({"message": {"tool_calls": [{"function": {"name": "add", "arguments": input}}]}, "done": true})
                .to_string(),
        ),
        (Api::Anthropic, whole, json!({"content": [{"type": "tool_use", "name": "add", "input": input}]}).to_string()),
        (Api::Anthropic, stream, events(&[block, json!({"index": 0, "delta": {"partial_json": BAD_ADD}})])),
        (Api::Responses, whole, json!({"output": [item]}).to_string()),
        (Api::Responses, stream, events(&[json!({"type": "response.completed", "response": {"output": [item]}})])),
    ];
    for (api, content_type, body) in replies {
        let (proxy, upstream) = scripted(Backend::Ollama, &["--observe"], [Reply::Raw(content_type, body.clone())]);
        let ask = ask_add().via(api, content_type == stream);
        assert_eq!(ask.open(&proxy).body_mut().read_to_string().unwrap(), body);
        assert_eq!(upstream.generations(), [ask.body()]);
        proxy.log_with("outcome=would_regenerate");
        assert_eq!(turns(&proxy)["turns"][0]["steps"][0]["notes"][0]["pointer"], "/value1", "{api:?}");
    }
}

#[test]
fn observing_relays_a_request_that_it_cannot_read() {
    let (proxy, upstream) = scripted(Backend::Generic, &["--observe"], [Reply::Error(422, "no".into())]);
    assert_eq!(ask_add().with("tools", 7).send(&proxy).status, 422);
    assert_eq!(upstream.generations()[0]["tools"], 7);
}

#[test]
fn the_banner_says_when_nothing_is_fixed() {
    for (flags, is_said) in [(&["--observe"][..], true), (&[], false)] {
        let (proxy, _upstream) = scripted(Backend::Generic, flags, []);
        assert_eq!(proxy.log_with("/v1").contains("nothing is fixed"), is_said);
    }
}
