//! What each generation is held to, and what the server gets to build a grammar from.

use serde_json::{Value, json};

use super::{ASKED, BENT, ask, ask_too_much, bending, schema};
use crate::rig::{Ask, Backend, Reply, scripted, tool};

/// The schema of `send`'s arguments in a constraint.
fn arguments(constraint: &Value) -> &Value {
    let calls = constraint.get("anyOf").map_or(constraint, |replies| &replies[0]);
    &calls["properties"]["tool_calls"]["items"]["properties"]["arguments"]
}

#[test]
fn values_are_held_only_in_a_retry_of_the_models_own() {
    let (free, held) = (json!({"type": "number"}), json!({"type": "integer", "maximum": 1000}));
    for backend in [Backend::Ollama, Backend::Generic] {
        let mut optional = schema();
        optional["required"] = json!(["to"]);
        let own = Ask::new("Send Bob a tip.").tool(tool("send", "Sends money.", &optional));
        for (ask, on_retry) in [(ask_too_much(), &free), (ask("Send Bob a lot."), &free), (own, &held)] {
            let (proxy, upstream) = scripted(backend, &[], bending());
            ask.with("tool_choice", "required").send(&proxy);
            let asked = upstream.generations();
            let [first, retry] = [0, 1].map(|index| arguments(backend.constraint(&asked[index])));
            assert_eq!((&first["properties"]["amount"], &first["additionalProperties"]), (&free, &json!(true)));
            assert_eq!((&retry["properties"]["amount"], &retry["additionalProperties"]), (on_retry, &json!(false)));
        }
    }
}

#[test]
fn prompted_tools_show_the_limits_that_their_constraint_leaves_free() {
    let (proxy, upstream) =
        scripted(Backend::Generic, &["--tool-mode", "prompt"], [Reply::envelope(&[("send", ASKED)])]);
    assert!(ask_too_much().send(&proxy).error.unwrap().contains("cannot take 5000"));
    let first = &upstream.generations()[0];
    assert!(
        first["messages"][0].to_string().contains("maximum")
            && !first["response_format"].to_string().contains("maximum")
    );
}

#[test]
fn a_server_that_builds_its_own_grammar_gets_the_limits_in_words() {
    let worded = json!({"type": "number", "description": "An integer. At most 1000."});
    let mut strict = tool("send", "Sends money.", &schema());
    strict["strict"] = true.into();
    for (backend, model, flags, ask, is_worded) in [
        (Backend::LlamaCpp, "m", &[][..], ask_too_much(), true),
        (Backend::LlamaCpp, "thinker", &[], ask_too_much(), true),
        (Backend::LlamaCpp, "granite", &["--constrain", "retry"], ask_too_much(), true),
        (Backend::LlamaCpp, "granite", &[], ask_too_much(), false),
        (Backend::Generic, "m", &[], ask_too_much(), false),
        (Backend::Generic, "m", &[], Ask::new("Send 5000.").tool(strict), true),
    ] {
        let (proxy, upstream) = scripted(backend, flags, bending());
        upstream.become_(backend, model);
        ask.send(&proxy);
        let [first, retry] =
            [0, 1].map(|index| upstream.generations()[index]["tools"][0]["function"]["parameters"].take());
        assert_eq!(first, retry, "the prompt must stay the same");
        if is_worded {
            assert_eq!((&first["properties"]["amount"], &first["additionalProperties"]), (&worded, &json!(true)));
        } else {
            assert_eq!(first, schema(), "{backend:?} {model}");
        }
    }
}

#[test]
fn structured_output_keeps_its_keys_and_its_enums() {
    let mut schema = schema();
    schema["properties"]["to"]["enum"] = json!(["Bob"]);
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [Reply::text(BENT)]);
    Ask::new("Go.")
        .with("response_format", json!({"type": "json_schema", "json_schema": {"schema": schema}}))
        .send(&proxy);
    let format = upstream.generations()[0]["format"].take();
    assert_eq!(format["properties"], json!({"to": {"type": "string", "enum": ["Bob"]}, "amount": {"type": "number"}}));
    assert_eq!((&format["required"], &format["additionalProperties"]), (&schema["required"], &json!(false)));
}
