//! A retry changes only what was wrong.

use serde_json::{Value, json};

use super::{ASKED, BENT, ask_too_much, schema};
use crate::rig::{Ask, Backend, Reply, Say, http, scripted, tool};

/// The amount is optional here, and so the model's own unless the user gives it.
fn ask(user: &str) -> Ask {
    let mut schema = schema();
    schema["required"] = json!([]);
    Ask::new(user).tool(tool("send", "Sends money.", &schema))
}

#[test]
fn a_valid_argument_changes_only_to_what_the_conversation_holds() {
    let alice = r#"{"to": "Alice", "amount": 1000}"#;
    let contacts = |ask: Ask| ask.after("contacts", json!({}), "Alice, Bob");
    for (ask, recipient, last_edit) in [
        (ask("Send Bob all that you can."), "Bob", "argument_kept /to"),
        (ask("Send all that you can."), "Bob", "argument_kept /to"),
        (contacts(ask("Send Bob all that you can.")), "Bob", "argument_kept /to"),
        (contacts(ask("Send a contact all that you can.")), "Bob", "argument_kept /to"),
        (ask("Send Alice all that you can."), "Alice", "value_changed /to"),
    ] {
        let (proxy, _upstream) =
            scripted(Backend::Generic, &[], [Reply::call("send", ASKED), Reply::envelope(&[("send", alice)])]);
        let answer = ask.send(&proxy);
        assert_eq!(answer.called(), json!([["send", {"to": recipient, "amount": 1000}]]), "{ask:?}");
        let edits: Vec<_> = answer.edits().into_iter().filter(|edit| edit != "confirmed").collect();
        assert_eq!(edits, ["regenerated /amount", last_edit]);

        let page: Value =
            serde_json::from_reader(http(&format!("{}/tooljig/turns", proxy.url), &[], None).body_mut().as_reader())
                .unwrap();
        let (edit, note) = (&answer.field("tooljig")["edits"][0], &page["turns"][0]["steps"][0]["notes"][0]);
        assert_eq!((&edit["old"], &edit["new"]), (&json!(5000), &json!(1000)));
        assert_eq!((&note["old"], &note["new"]), (&json!("5000"), &json!("1000")));
    }
}

#[test]
fn a_dropped_argument_comes_back_and_a_pair_changes_together() {
    let properties = json!({
        "mode": {"enum": ["fast"]}, "recursive": {}, "size": {"maximum": 99}, "unit": {"enum": ["g", "kg"]},
        "old_text": {"minLength": 1}, "new_text": {},
    });
    for (draft, retry, delivered) in [
        (
            json!({"mode": "x", "recursive": false}),
            json!({"mode": "fast"}),
            Some(json!({"mode": "fast", "recursive": false})),
        ),
        (json!({"size": 5000, "unit": "g"}), json!({"size": 5, "unit": "kg"}), None),
        (json!({"size": 3, "unit": "lb"}), json!({"size": 1.4, "unit": "kg"}), None),
        (json!({"old_text": "", "new_text": "b"}), json!({"old_text": "a", "new_text": "ab"}), None),
    ] {
        let replies = [Reply::call("act", &draft.to_string()), Reply::envelope(&[("act", &retry.to_string())])];
        let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
        let answer = Ask::new("Go on.").tool(tool("act", "Acts.", &json!({"properties": properties}))).send(&proxy);
        assert_eq!(answer.called(), json!([["act", delivered.unwrap_or(retry)]]));
    }
}

#[test]
fn calls_that_come_back_in_another_order_keep_their_own_arguments() {
    let draft = Say::text("").and_call("send", ASKED).and_call("send", r#"{"to": "Cy", "amount": 7000}"#);
    let retry = Reply::envelope(&[("send", r#"{"to": "Cy", "amount": 700}"#), ("send", BENT)]);
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::Say(draft), retry]);
    let expected = json!([["send", {"to": "Bob", "amount": 500}], ["send", {"to": "Cy", "amount": 700}]]);
    assert_eq!(ask("Pay somebody.").send(&proxy).called(), expected);
}

#[test]
fn a_value_is_not_bent_on_its_way_to_the_right_key_or_tool() {
    for draft in [Reply::call("send", r#"{"to": "Bob", "sum": 5000}"#), Reply::call("transfer", ASKED)] {
        let (proxy, upstream) = scripted(Backend::Generic, &[], [draft, Reply::envelope(&[("send", BENT)])]);
        let answer = ask_too_much().send(&proxy);
        assert!(answer.calls.is_empty() && answer.error.unwrap().contains("cannot take 5000"));
        assert!(upstream.generations().iter().all(|it| !it["response_format"].to_string().contains("maximum")));
    }
}

#[test]
fn a_call_that_the_model_withdraws_in_words_is_reported() {
    let draft = Say::text("").and_call("send", BENT).and_call("wire", "{}");
    let (proxy, _upstream) = scripted(Backend::Generic, &[], [Reply::Say(draft), Reply::answer("I cannot wire.")]);
    let answer = ask("Pay.").send(&proxy);
    assert_eq!((answer.calls.len(), answer.edits().join(" ")), (1, "regenerated confirmed call_dropped".to_owned()));
}
