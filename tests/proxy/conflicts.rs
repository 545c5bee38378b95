//! A value that the user asked for is delivered as it was meant, or not at all.

mod agents;
mod constraints;
mod retries;

use std::io::Write;

use serde_json::{Value, json};

use crate::rig::{
    Api, Ask, BAD_ADD, Backend, End, Proxy, Reply, Say, Upstream, ask_add, eventually, one_add, scripted, tool,
};

const ASKED: &str = r#"{"to": "Bob", "amount": 5000}"#;
const BENT: &str = r#"{"to": "Bob", "amount": 500}"#;
const LAST_LINE: &str = "tooljig stopped this turn, and no call was made.";

fn schema() -> Value {
    let properties = json!({"to": {"type": "string"}, "amount": {"type": "integer", "maximum": 1000}});
    json!({"type": "object", "properties": properties, "required": ["to", "amount"]})
}

fn ask(user: &str) -> Ask {
    Ask::new(user).tool(tool("send", "Sends money.", &schema()))
}

fn ask_too_much() -> Ask {
    ask("Send 5,000 to Bob.")
}

fn bending() -> [Reply; 2] {
    [Reply::call("send", ASKED), Reply::envelope(&[("send", BENT)])]
}

fn ways() -> impl Iterator<Item = (Api, bool)> {
    Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)])
}

#[test]
fn a_conflict_is_explained_on_every_protocol_and_server() {
    let explanation = format!("tooljig: `send` cannot take 5000 as `amount` (must be at most 1000).\n{LAST_LINE}");
    for backend in Backend::ALL {
        let (proxy, _upstream) = scripted(backend, &[], ways().flat_map(|_| bending()));
        for (api, stream) in ways() {
            let answer = ask_too_much().via(api, stream).send(&proxy);
            let told = if stream { (200, &answer.text) } else { (400, answer.error.as_ref().unwrap()) };
            assert_eq!(((answer.status, &explanation), answer.calls.len()), (told, 0), "{backend:?} {api:?}");
        }
        let log = proxy.log_with("outcome=conflict");
        assert!(!log.contains("5000 ") && !log.contains("Bob"), "{log}");
    }
}

#[test]
fn a_stop_has_fields_for_an_application_and_no_pattern_in_its_text() {
    let id = json!({"type": "string", "pattern": "^ORD-[0-9]{4}$"});
    let cancel = tool("cancel", "Cancels.", &json!({"properties": {"order": {"properties": {"id": id}}}}));
    let [draft, retry] = ["ORD-558213", "ORD-5582"].map(|id| json!({"order": {"id": id}}).to_string());
    for api in Api::ALL {
        let replies = [Reply::call("cancel", &draft), Reply::envelope(&[("cancel", &retry)])];
        let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
        let answer = Ask::new("Cancel ORD-558213.").tool(cancel.clone()).via(api, false).send(&proxy);
        let error = if api == Api::Ollama { &answer.frames[0] } else { answer.field("error") };
        let fields = json!(["tool", "pointer", "param", "value", "allowed"].map(|key| &error[key]));
        assert_eq!(fields, json!(["cancel", "/order/id", "order.id", "ORD-558213", id]), "{api:?}");
        assert!(!answer.error.as_ref().unwrap().contains("[0-9]"), "{answer:?}");
    }
}

#[test]
fn a_question_is_short_follows_the_conversation_and_asks_for_probabilities() {
    let list = tool("list", "Lists.", &json!({"properties": {"status": {"enum": ["open", "shipped"]}}}));
    for backend in Backend::ALL {
        let replies =
            [Reply::call("list", r#"{"status": "pending"}"#), Reply::envelope(&[("list", r#"{"status": "open"}"#)])];
        let (proxy, upstream) = scripted(backend, &[], replies.clone().into_iter().chain(replies));
        let send = || Ask::new("Show my pending orders.").tool(list.clone()).streamed(true).send(&proxy);
        let answer = send();
        assert_eq!((answer.called(), answer.text.as_str()), (json!([["list", {"status": "open"}]]), ""), "{backend:?}");
        let (draft, question) = (upstream.generations().remove(0), upstream.questions().remove(0));
        assert_eq!((&question["tools"], &question["messages"][0]), (&draft["tools"], &draft["messages"][0]));
        assert!(question["logprobs"] == true && !backend.constraint(&question).is_null(), "{question}");
        upstream.vouch(false);
        assert_eq!(send().calls, [], "{backend:?}");
    }
}

#[test]
fn a_generation_that_repeats_one_call_is_closed_and_gives_one() {
    let call = json!({"function": {"name": "add", "arguments": {"a": 31, "b": 11}}});
    let line = json!({"message": {"tool_calls": [call]}, "done": false}).to_string() + "\n";
    let endless = Reply::Broken("application/x-ndjson", String::new(), End::Flood(line));
    let (proxy, upstream) = scripted(Backend::Ollama, &[], [endless]);
    assert_eq!(ask_add().streamed(true).send(&proxy).called(), one_add());
    eventually("the generation is closed", || upstream.was_abandoned());
}

#[test]
fn each_kind_of_rule_stops_a_bent_value_and_lets_the_models_own_be_rewritten() {
    for (rule, asked, bent) in [
        (json!({"maximum": 1000}), json!(5000), json!(500)),
        (json!({"exclusiveMaximum": 50}), json!(50), json!(49)),
        (json!({"minimum": 0}), json!(-8), json!(8)),
        (json!({"exclusiveMinimum": 2}), json!(2), json!(20)),
        (json!({"type": "integer"}), json!(2.5), json!(2)),
        (json!({"multipleOf": 20}), json!(130), json!(120)),
        (json!({"maxLength": 12}), json!("Do not come on Thursday"), json!("Come.")),
        (json!({"minLength": 6}), json!("4821"), json!("482100")),
        (json!({"pattern": "^[0-9]{5}$"}), json!("560034"), json!("56003")),
        (json!({"format": "date"}), json!("2027-02-30"), json!("2027-02-28")),
        (json!({"enum": ["orders", "users"]}), json!("orders_test"), json!("orders")),
        (json!({"const": "EUR"}), json!("JPY"), json!("EUR")),
        (json!({"anyOf": [{"enum": [1, 2]}, {"type": "null"}]}), json!(7), json!(2)),
        (json!({"not": {"const": "root"}}), json!("root"), json!("root2")),
        (json!({"maxItems": 2}), json!(["Al", "Bo", "Cy"]), json!(["Al", "Bo"])),
        (json!({"minItems": 2}), json!(["Al"]), json!(["Al", "Zed"])),
        (json!({"items": {"properties": {"n": {"maximum": 9}}}}), json!([{"n": 12}]), json!([{"n": 1}])),
    ] {
        let [draft, retry] = [&asked, &bent].map(|value| json!({"value": value}).to_string());
        let replies = || [Reply::call("act", &draft), Reply::envelope(&[("act", &retry)])];
        let (proxy, upstream) = scripted(Backend::Generic, &[], replies().into_iter().chain(replies()));
        // Only a reader can tell that one word is not another.
        upstream.vouch(
            !["orders_test", "JPY", "root"].contains(&asked.as_str().unwrap_or_default()) && asked != json!(["Al"]),
        );
        let send = |user: &str| {
            Ask::new(user).tool(tool("act", "Acts.", &json!({"properties": {"value": rule}}))).send(&proxy)
        };

        let stopped = send(&format!("Use {asked}."));
        assert_eq!((&stopped.field("error")["code"], stopped.calls.len()), (&json!("tool_call_invalid"), 0), "{rule}");
        assert!(stopped.field("error")["pointer"].as_str().unwrap().starts_with("/value"), "{rule}");
        upstream.vouch(true);
        assert_eq!(send("Choose for me.").called(), json!([["act", {"value": bent}]]), "{rule}");
    }
}

#[test]
fn the_same_thing_in_another_form_is_delivered_and_reported() {
    let schema = json!({"properties": {"id": {"type": "string", "pattern": "^ORD-[0-9]{4}$"}}});
    let replies = [Reply::call("cancel", r#"{"id": "5582"}"#), Reply::envelope(&[("cancel", r#"{"id": "ORD-5582"}"#)])];
    let (proxy, upstream) = scripted(Backend::Ollama, &[], ways().flat_map(|_| replies.clone()));
    for (api, stream) in ways() {
        let answer = Ask::new("Cancel 5582.").tool(tool("cancel", "Cancels.", &schema)).via(api, stream).send(&proxy);
        let change = &answer.field("tooljig")["edits"][0];
        assert_eq!(answer.called(), json!([["cancel", {"id": "ORD-5582"}]]), "{api:?}");
        assert_eq!([&change["pointer"], &change["old"], &change["new"]], ["/id", "5582", "ORD-5582"], "{api:?}");
    }
    assert!(upstream.generations()[1]["messages"][2]["content"].as_str().unwrap().contains("write \"ORD-5582\""));
}

#[test]
fn a_list_is_split_only_where_every_call_can_be_delivered() {
    let invite = tool("invite", "Invites.", &json!({"properties": {"names": {"maxItems": 2}}}));
    let draft = Reply::call("invite", r#"{"names": ["Al", "Bo", "Cy"]}"#);
    let split = Reply::envelope(&[("invite", r#"{"names": ["Al", "Bo"]}"#), ("invite", r#"{"names": ["Cy"]}"#)]);
    for (parallel, calls) in [(true, 2), (false, 0)] {
        let (proxy, _upstream) = scripted(Backend::Generic, &[], [draft.clone(), split.clone()]);
        let ask = Ask::new("Invite Al, Bo and Cy.").tool(invite.clone()).with("parallel_tool_calls", parallel);
        assert_eq!(ask.send(&proxy).calls.len(), calls);
    }
}

#[test]
fn the_models_claim_that_it_is_done_never_arrives() {
    let tagged = format!("<tool_call>\n{{\"name\": \"send\", \"arguments\": {ASKED}}}\n</tool_call>\nSent!");
    for stream in [false, true] {
        let (proxy, upstream) =
            scripted(Backend::LlamaCpp, &["--on-failure", "text"], [Reply::text(&tagged), Reply::answer("Sent it.")]);
        upstream.become_(Backend::LlamaCpp, "granite");
        let answer = ask_too_much().streamed(stream).send(&proxy);
        assert!(answer.text.starts_with("tooljig: ") && !answer.text.contains("Sent"), "{}", answer.text);
        assert_eq!(upstream.generations().len(), 2);
    }
}

#[test]
fn a_good_call_beside_a_conflict_is_held_back_and_reported() {
    let draft = Say::text("").and_call("send", r#"{"to": "Al", "amount": 5}"#).and_call("send", ASKED);
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::Say(draft), Reply::answer("No.")]);
    let answer = ask("Send 5 to Al and 5000 to Bob.").streamed(true).send(&proxy);
    assert_eq!(answer.calls, []);
    assert_eq!(answer.edits(), ["regenerated /amount", "conflict /amount", "call_dropped"]);
}

#[test]
fn on_failure_pass_delivers_the_users_value_and_not_the_bent_one() {
    for retry in [BENT, r#"{"to": "Bob", "amount": 4999}"#] {
        let replies = [Reply::call("send", ASKED), Reply::envelope(&[("send", retry)])];
        let (proxy, _upstream) = scripted(Backend::Generic, &["--on-failure", "pass"], replies);
        assert_eq!(ask_too_much().send(&proxy).calls, [("send".into(), ASKED.into())]);
    }
}

#[test]
fn force_bends_the_value_and_says_so_for_all_a_model_or_a_tool() {
    for (settings, is_forced) in [
        ("on-conflict = 'force'", true),
        ("[model.m]\non-conflict = 'force'", true),
        ("[tool.send]\non-conflict = 'force'", true),
        ("[tool.other]\non-conflict = 'force'", false),
        ("on-conflict = 'force'\n[tool.send]\non-conflict = 'stop'", false),
    ] {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(settings.as_bytes()).unwrap();
        let upstream = Upstream::start(Backend::Generic, bending());
        let answer = ask_too_much().send(&Proxy::start(&upstream.url(), &["--config", file.path().to_str().unwrap()]));
        let holds_values = upstream.generations()[1]["response_format"].to_string().contains("maximum");
        assert_eq!((answer.calls.len() == 1, holds_values), (is_forced, is_forced), "{settings}");
        if is_forced {
            let change = &answer.field("tooljig")["edits"][1];
            assert_eq!(
                (&change["kind"], &change["old"], &change["new"]),
                (&json!("value_forced"), &json!(5000), &json!(500))
            );
        }
    }
}

#[test]
fn a_conflict_in_structured_output_is_an_error_and_never_prose() {
    let format = json!({"type": "json_schema", "json_schema": {"name": "payment", "schema": schema()}});
    for stream in [false, true] {
        let replies = [ASKED, BENT, ASKED, r#"{"to": "Eve", "amount": 500}"#].map(Reply::text);
        let (proxy, _upstream) = scripted(Backend::Generic, &["--on-failure", "text"], replies);
        let send = |user| Ask::new(user).with("response_format", format.clone()).streamed(stream).send(&proxy);
        let answer = send("Extract: 5000 for Bob.");
        assert_eq!((&answer.field("error")["code"], answer.text.as_str()), (&json!("output_invalid"), ""));
        assert_eq!(send("Make up a payment to Bob.").text, r#"{"to":"Bob","amount":500}"#);
    }
}

#[test]
fn the_third_failure_in_a_row_is_an_http_error_even_after_words() {
    let reply = Reply::Say(Say::text("Let me add.").and_call("add", BAD_ADD));
    let (proxy, _upstream) = scripted(Backend::Generic, &["--keep-alive", "1ms"], [reply]);
    for api in Api::ALL {
        let mut messages = vec![json!({"role": "user", "content": "Add."})];
        let mut statuses = Vec::new();
        for _ in 0..3 {
            let key = if api == Api::Responses { "input" } else { "messages" };
            let answer = ask_add().via(api, true).with(key, messages.clone()).send(&proxy);
            assert!(answer.error.as_ref().unwrap_or(&answer.text).ends_with(LAST_LINE), "{answer:?}");
            messages.push(json!({"role": "assistant", "content": answer.text}));
            messages.push(json!({"role": "user", "content": "You did not use a tool."}));
            statuses.push(answer.status);
        }
        assert_eq!(statuses, [200, 200, 400], "{api:?}");
    }
}

#[test]
fn a_good_call_starts_the_count_of_failures_anew() {
    let (failure, again) =
        (json!({"role": "assistant", "content": LAST_LINE}), json!({"role": "user", "content": "Go."}));
    let mut body = ask_add().after("add", json!({"a": 1, "b": 2}), &format!("{LAST_LINE} {LAST_LINE}")).body();
    let mut messages = vec![again.clone(), failure.clone(), again.clone(), failure.clone()];
    messages.append(body["messages"].as_array_mut().unwrap());
    messages.extend([failure, again]);
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::call("add", BAD_ADD)]);
    assert_eq!(ask_add().streamed(true).with("messages", messages).send(&proxy).status, 200);
}
