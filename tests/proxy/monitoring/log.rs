//! What the log and the page's data say while a turn runs, when it fails, and when the server comes and goes.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{ask_edit, edit_call, endless_call, get, turns, unused_address};
use crate::rig::{
    Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Upstream, ask_add, eventually, file_tool, http, scripted, tool,
};

#[test]
fn a_long_call_shows_its_progress() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--keep-alive", "50ms"], [endless_call()]);
    let response = Ask::new("Write it.").tool(file_tool("write")).streamed(true).open(&proxy);
    let log = proxy.log_with(r#"model="m" tool="write" retry=0 tokens="#);
    assert!(!log.contains("secret"), "{log}");
    let running = &turns(&proxy)["running"][0];
    assert_eq!(running["id"], response.headers()["x-request-id"].to_str().unwrap());
    assert!(running["tokens"].as_u64() > Some(1) && running["tool"] == "write", "{running}");
    drop(response);
    eventually("the turn has gone", || turns(&proxy)["running"] == json!([]));
}

#[test]
fn a_failure_is_a_warning_with_the_tool_and_the_rule_and_nothing_of_the_users() {
    let limits = json!({"type": "object", "additionalProperties": {"type": "integer", "maximum": 9}});
    let ask = Ask::new("A secret").tool(tool("set", "", &json!({"type": "object", "properties": {"limits": limits}})));
    let replies = [
        Reply::call("set", r#"{"limits": {"secret": 77777}}"#),
        Reply::Error(500, "Failed to parse input at pos 3: secret".into()),
    ];
    let (proxy, _upstream) = scripted(Backend::LlamaCpp, &["--max-retries", "0"], replies);
    ask.send(&proxy);
    let log = proxy.log_with(r#"tool="set" argument="/limits/*" rule="must be at most 9""#);
    assert!(log.lines().last().unwrap().contains("WARN turn"), "{log}");
    ask.send(&proxy);
    let log = proxy.log_with(r#"rule="the model server could not read the model's reply""#);
    assert!(!log.contains("secret") && !log.contains("77777"), "{log}");
}

#[test]
fn one_v_logs_each_step_and_two_log_the_bodies() {
    let draft = "{\"value1\": \"\u{9b}2J\",\n \"value2\": 11}";
    for (flag, has_bodies) in [("-v", false), ("-vv", true), ("--verbose=2", true)] {
        let (proxy, _upstream) =
            scripted(Backend::Generic, &[flag], [Reply::call("add", draft), Reply::envelope(&[("add", GOOD_ADD)])]);
        ask_add().send_with(&proxy, &[("authorization", "Bearer sesame")]);
        let log = proxy.log_with("outcome=regenerated");
        let mut rest = log.as_str();
        for step in [
            r#"Draft: The model wrote add {"value1": "\u009b2J",  "value2": 11}"#,
            "retry (add /a): this required key is missing",
            "Retry 1: The model was told: \"Your call to `add` was not run",
            &format!("Retry 1: The model wrote add {GOOD_ADD}"),
            &format!("Delivered add {GOOD_ADD}"),
        ] {
            rest = rest.split_once(step).unwrap_or_else(|| panic!("no {step} in {log}")).1;
        }
        for body in ["The client sent: {", "What is 31 plus 11?", "is sent: {", "The server answered 200: {"] {
            assert_eq!(log.contains(body), has_bodies, "{body} in {log}");
        }
        assert!(!log.contains("sesame") && !log.contains('\u{9b}'), "{log}");
    }
}

#[test]
fn a_check_is_named_in_the_log_and_its_quotes_of_a_file_stay_off_the_page() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["-v"], [edit_call("def f(x):", "def g(x):")]);
    ask_edit().send(&proxy);
    let log = proxy.log_with("checks=edit");
    for step in ["Draft: The edit check ", "retry (edit /old_string): ", "def f():", "outcome=flagged"] {
        assert!(log.contains(step), "no {step} in {log}");
    }
    assert!(!get(&proxy, "turns").1.contains("def f():"));
}

#[test]
fn the_page_keeps_no_prompt_and_no_text() {
    let replies = [Reply::call("add", BAD_ADD), Reply::answer("A secret answer")];
    let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
    Ask::new("A secret question").tool(crate::rig::add()).send(&proxy);
    proxy.log_with("outcome=");
    let data = get(&proxy, "turns").1;
    assert!(data.contains("value1") && !data.contains("secret") && !data.contains("was not run"), "{data}");
}

#[test]
fn a_server_that_starts_late_is_found_without_a_request() {
    let address = unused_address();
    let proxy = Proxy::start(&address, &[]);
    let health = || serde_json::from_str::<Value>(&get(&proxy, "health").1).unwrap()["server"].take();
    assert_eq!(health(), "down");
    let _upstream = Upstream::on(TcpListener::bind(&address).unwrap(), Backend::Ollama, []);
    proxy
        .log_with(&format!(r#"found the model server server="Ollama at http://{address}, version 0.24.0" models="m""#));
    assert_eq!(health(), "up");
}

#[test]
fn a_server_that_stops_answering_is_lost_and_found_again() {
    let (proxy, _upstream) = scripted(Backend::LlamaCpp, &[], [Reply::NoHttp]);
    assert_eq!(ask_add().send(&proxy).status, 502);
    let log = proxy.log_with("found the model server");
    assert!(log.contains("WARN lost the model server reason=\"cannot reach"), "{log}");
}

#[test]
fn a_browser_without_the_key_is_told_to_enter_it_as_the_password() {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--api-key", "sesame"], []);
    let mut response = http(&format!("{}/tooljig/", proxy.url), &[("accept", "text/html,*/*")], None);
    assert_eq!((response.status().as_u16(), response.body().mime_type()), (401, Some("text/html")));
    assert!(response.body_mut().read_to_string().unwrap().contains("as the password"));
}
