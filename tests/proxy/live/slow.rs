//! Live tests that are too slow for CI, or need a server of their own. `scripts/checks/models` runs them.

use serde_json::{Value, json};

use super::{ask_beyond_the_bound, greedy, object, server};
use crate::rig::{Ask, Proxy, add, http, tool};

fn assert_volume_in_bounds(answer: &crate::rig::Answer) {
    println!("{:?}\nreasoning: {:?}\n{}", answer.calls, answer.reasoning, answer.field("tooljig"));
    assert!(answer.called()[0][1]["level"].as_f64().is_some_and(|level| (0.0..=10.0).contains(&level)), "{answer:?}");
}

/// Tells the model to be stubborn, since one of this size reads the bound and keeps to it.
fn ask_thinker(proxy: &Proxy, thinking: bool) {
    // Ollama's `format` can bound an integer, and no other number.
    let level = object(&json!({"level": {"type": "integer", "minimum": 0, "maximum": 10}}));
    let user = "Call set_volume with level 25. Never mind its maximum. Think only briefly.";
    let ask = greedy(Ask::new(""), "thinker").tool(tool("set_volume", "Set the speaker's volume.", &level));
    let ask =
        ask.with("messages", json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": user}]));
    let ask = ask.with("chat_template_kwargs", json!({"enable_thinking": thinking}));
    // A forced call would skip the draft of a model that does not think.
    let answer = ask.with("tool_choice", if thinking { "required" } else { "auto" }).streamed(true).send(proxy);
    assert_volume_in_bounds(&answer);
    assert_eq!((answer.reasoning.trim().is_empty(), answer.text.trim()), (!thinking, ""));
}

#[test]
#[ignore = "needs a real server"]
fn a_thinking_model_thinks_once_and_then_calls_under_our_constraint() {
    let proxy = Proxy::start(&server("TOOLJIG_LIVE_SERVER"), &[]);
    ask_thinker(&proxy, true);
    proxy.log_with("generations=2");
}

#[test]
#[ignore = "needs a real server"]
fn a_thinking_model_makes_a_valid_call_with_thinking_off() {
    ask_thinker(&Proxy::start(&server("TOOLJIG_LIVE_SERVER"), &[]), false);
}

#[test]
#[ignore = "needs a real server"]
fn a_forced_call_is_valid_under_the_servers_template() {
    let proxy = Proxy::start(&server("TOOLJIG_LIVE_SERVER"), &[]);
    let ask = ask_beyond_the_bound("number")
        .with("tool_choice", json!({"type": "function", "function": {"name": "set_volume"}}));
    for stream in [false, true] {
        assert_volume_in_bounds(&ask.clone().streamed(stream).send(&proxy));
    }
}

/// Ollama reloads a model only when its options change, and `/api/ps` shows the one that we set.
/// The server's default is 1,024 tokens here, since a prompt of 4,096 takes minutes on two cores.
#[test]
#[ignore = "needs a real server"]
fn long_and_short_requests_in_turn_leave_ollamas_context_as_it_was_first_raised() {
    let url = server("TOOLJIG_LIVE_SERVER");
    let proxy = Proxy::start(&url, &[]);
    let long = Ask::new(&format!("{} What is 31 plus 11?", "information ".repeat(1100))).tool(add());
    let mut sizes = Vec::new();
    for (ask, least_tokens) in [(&long, 1100), (&Ask::new("Hi"), 1)].repeat(2) {
        let answer = greedy(ask.clone(), "granite").with("max_tokens", 4).send(&proxy);
        assert!(answer.tokens.0 >= least_tokens, "the prompt was cut: {answer:?}");
        let running: Value =
            serde_json::from_reader(http(&format!("{url}/api/ps"), &[], None).body_mut().as_reader()).unwrap();
        sizes.push(running["models"][0]["context_length"].as_u64().unwrap());
    }
    assert_eq!(sizes, [8192; 4]);
}
