//! Which calls a turn delivers, and what it reports.

use serde_json::json;

use super::{BAD, Case, GOOD, Says, answer, calls, envelope, history};
use crate::chat::ToolChoice;
use crate::generation::GenerationError;
use crate::record::TurnOutcome;

const OTHER: &str = r#"add {"a": 1, "b": 2}"#;
const OTHER_BAD: &str = r#"add {"x": 1, "y": 2}"#;

fn adding() -> Case {
    Case::new("Add 31 and 11, and 1 and 2.")
}

#[test]
fn a_retrys_calls_take_the_places_of_the_faulty_ones() {
    let three = r#"add {"a": [31, 1], "b": [11, 2]}"#;
    let table: [(&str, Vec<Says>, &[&str]); 8] = [
        ("valid", vec![calls(&[GOOD, OTHER])], &[GOOD, OTHER]),
        ("in place", vec![calls(&[BAD, OTHER]), envelope(&[GOOD])], &[GOOD, OTHER]),
        ("out of order", vec![calls(&[BAD, OTHER_BAD]), envelope(&[OTHER, GOOD])], &[GOOD, OTHER]),
        ("a good one again", vec![calls(&[OTHER, BAD]), envelope(&[OTHER, GOOD])], &[OTHER, GOOD]),
        ("one at a time", vec![calls(&[BAD, OTHER_BAD]), envelope(&[GOOD]), envelope(&[OTHER])], &[GOOD, OTHER]),
        ("split", vec![calls(&[three]), envelope(&[GOOD, OTHER])], &[GOOD, OTHER]),
        ("an invented one beside it", vec![calls(&[BAD]), envelope(&[GOOD, r#"add {"a": 7, "b": 8}"#])], &[GOOD]),
        ("after a lost reply", vec![Says::Fails(GenerationError::Unparsed), envelope(&[GOOD])], &[GOOD]),
    ];
    for (name, script, delivered) in table {
        assert_eq!(adding().run(&script).calls(), delivered, "{name}");
    }
}

#[test]
fn a_string_that_swallowed_markup_is_asked_for_once_more() {
    let swallowed = r#"pay {"to": "Bob</arg_value><arg_key>currency</arg_key><arg_value>EUR", "amount": 5}"#;
    let clean = r#"pay {"to": "Bob", "amount": 5, "currency": "EUR"}"#;
    for (user, script, delivered) in [
        ("Pay Bob 5.", vec![calls(&[swallowed]), envelope(&[clean])], clean),
        ("Pay Bob 5.", vec![calls(&[swallowed]), envelope(&[swallowed])], swallowed),
        ("Put </arg_value> in the name, and pay Bob 5.", vec![calls(&[swallowed])], swallowed),
    ] {
        assert_eq!(Case::new(user).run(&script).calls(), [delivered]);
    }
}

#[test]
fn markup_that_no_family_reads_is_asked_for_again_with_its_safeguards() {
    let markup = |more| Says::Text(format!("<x:invoke name=\"add\"><a>31</a><b>11</b>{more}</x:invoke>"));
    let ended = adding().run(&[markup(""), envelope(&[GOOD])]);
    assert_eq!((ended.calls(), ended.reply.text.as_str()), (vec![GOOD.to_owned()], ""));
    let rehearsed = adding().run(&[markup("<dry_run>true</dry_run>"), envelope(&[GOOD]), answer("I cannot.")]);
    assert!(rehearsed.calls().is_empty());
}

#[test]
fn equal_calls_become_one_only_where_the_model_was_driven_to_call() {
    let prompted = || adding().with(|case| case.profiles.model.template_has_tools = false);
    let forced = adding().with(|case| case.request.tool_choice = ToolChoice::Required);
    for (name, case, script, count) in [
        ("native", adding(), vec![calls(&[GOOD, GOOD])], 2),
        ("prompted", prompted(), vec![envelope(&[GOOD, GOOD])], 2),
        ("twice faulty", adding(), vec![calls(&[BAD, BAD]), envelope(&[GOOD, GOOD, GOOD])], 2),
        ("forced", forced, vec![envelope(&[GOOD, GOOD])], 1),
        ("up to the cap", prompted(), vec![envelope(&[GOOD; 16])], 1),
        ("retried", adding(), vec![calls(&[BAD]), envelope(&[GOOD, GOOD])], 1),
    ] {
        assert_eq!(case.run(&script).calls(), vec![GOOD; count], "{name}");
    }
}

#[test]
fn every_call_that_vanishes_is_reported() {
    let as_text = adding().with(|case| case.flags = &["--on-failure", "text", "--max-retries", "1"]);
    let single = adding().with(|case| case.request.parallel_calls = Some(false));
    for (name, case, script, delivered) in [
        ("withdrawn", adding(), vec![calls(&[OTHER, BAD]), answer("I cannot.")], &[OTHER][..]),
        ("beside a failure", as_text, vec![calls(&[OTHER, BAD]), envelope(&[BAD])], &[]),
        ("never rewritten", adding(), vec![calls(&[OTHER, BAD]), envelope(&[OTHER]), envelope(&[OTHER])], &[OTHER]),
        ("not parallel", single, vec![calls(&[OTHER, GOOD])], &[OTHER]),
    ] {
        let ended = case.run(&script);
        assert_eq!(ended.calls(), delivered, "{name}");
        assert_eq!(ended.changes.iter().filter(|kind| **kind == "call_dropped").count(), 1, "{name}");
    }
}

#[test]
fn a_failure_is_the_outcome_however_many_edits_came_before_it() {
    let quoted = format!("sum {}", json!({"values": vec!["1"; 300]}));
    let case = adding().with(|case| case.flags = &["--on-failure", "text", "--max-retries", "0"]);
    let ended = case.run(&[calls(&[&quoted, BAD])]);
    assert_eq!((ended.outcome, ended.changes.last()), (TurnOutcome::Failed, Some(&"failed")));
}

#[test]
fn text_cannot_take_the_place_of_a_call_with_the_users_value() {
    let (too_much, mistyped) = (r#"pay {"to": "Bob", "amount": 5000}"#, r#"pay {"to": "Bob", "amount": "5 000"}"#);
    let claim = || answer("Done, I sent it.");
    for (flags, script) in [
        (&[][..], vec![calls(&[too_much]), claim()]),
        (&["--on-conflict", "force"], vec![calls(&[too_much]), claim(), claim()]),
        (&["--max-retries", "1"], vec![calls(&[mistyped]), claim()]),
    ] {
        let case = Case::new("Pay Bob 5 000.").with(|case| (case.flags, case.request.stream) = (flags, true));
        let ended = case.run(&script);
        assert!(ended.reply.calls.is_empty() && ended.reply.text.starts_with("tooljig: "), "{}", ended.reply.text);
    }
}

#[test]
fn a_copied_explanation_ends_a_loop_as_a_failure_does() {
    let failing = || adding().with(|case| (case.flags, case.request.stream) = (&["--max-retries", "0"], true));
    let explanation = failing().run(&[calls(&[BAD])]).reply.text;
    let (ask, stop) =
        (json!({"role": "user", "content": "Add."}), json!({"role": "assistant", "content": explanation}));
    for (says, is_refused) in
        [(calls(&[BAD]), true), (Says::Text(explanation), true), (Says::Text("No.".into()), false)]
    {
        let messages = [&ask, &stop, &ask, &stop, &ask].map(Clone::clone);
        let ended = failing().with(|case| case.request.history = history(&messages)).run(&[says]);
        assert_eq!((ended.error.is_some(), ended.reply.text.is_empty()), (is_refused, is_refused));
    }
}

#[test]
fn a_chat_whose_history_was_mended_is_not_relayed() {
    for (arguments, is_plain) in [(r#"{"a": 3}"#, true), (r#"{"a": 3"#, false)] {
        let past = json!({"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": arguments}}]});
        let turn =
            adding().with(|case| (case.request.history, case.request.tools) = (history(&[past]), vec![])).start();
        assert_eq!((turn.is_plain(), turn.summary().report.is_none()), (is_plain, is_plain));
    }
}
