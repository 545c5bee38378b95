//! How a model is asked, by what its server can do and how it writes.

use super::{BAD, Case, GOOD, Says, calls, envelope};
use crate::chat::{ToolChoice, Wire};
use crate::compile::{Constraint, Target};
use crate::format::Format;
use crate::generation::{Failure, OwnGrammar, Plan, Sampling, TextPolicy};

/// The format, the constraint, and whether the prompt schema has its limits as text.
fn summary(plan: &Plan) -> (&'static str, &'static str, bool) {
    let format = match plan.format {
        Format::Text => "text",
        Format::ServerParsed => "server",
        Format::Tagged(_) => "tags",
        Format::Envelope(_) => "envelope",
        Format::Value(_) => "value",
    };
    let constraint = match plan.constraint {
        None => "free",
        Some(Constraint::Grammar(_)) => "grammar",
        Some(Constraint::Schema(_)) => "schema",
    };
    let has_keyword = |function: &crate::json::Fields| function.text("parameters").unwrap().contains("\"maximum\"");
    (format, constraint, !plan.functions().is_empty() && !plan.functions().iter().any(has_keyword))
}

fn case() -> Case {
    Case::new("Add them.")
}

fn takes_schemas(case: &mut Case) {
    (case.profiles.server.target, case.profiles.server.own_grammar) = (Target::Generic, OwnGrammar::Never);
}

#[test]
fn a_draft_is_planned_from_the_server_and_the_model() {
    let forced = |case: &mut Case| case.request.tool_choice = ToolChoice::Required;
    let thinks = |case: &mut Case| case.profiles.model.thinks = true;
    let unparsed = case().hermes().with(takes_schemas).with(|case| case.profiles.server.parses_calls = false);
    for (name, case, expected) in [
        ("unknown family", case(), ("server", "free", true)),
        ("known family", case().hermes(), ("tags", "grammar", false)),
        ("flag", case().hermes().with(|case| case.flags = &["--constrain", "retry"]), ("server", "free", true)),
        (
            "own grammar",
            case().hermes().with(|case| case.request.settings.set("grammar", "x")),
            ("server", "free", true),
        ),
        ("thinker", case().hermes().with(thinks), ("server", "free", true)),
        ("no grammars", case().hermes().with(takes_schemas), ("server", "free", false)),
        ("no parser", unparsed, ("tags", "free", false)),
        ("forced", case().hermes().with(forced), ("envelope", "grammar", false)),
        ("forced by schema", case().with(takes_schemas).with(forced), ("envelope", "schema", false)),
        ("forced thinker", case().with(thinks).with(forced), ("server", "free", true)),
        ("prompted", case().with(|case| case.profiles.model.native_tools = false), ("envelope", "grammar", false)),
        ("no tools", case().with(|case| case.request.tools.clear()), ("text", "free", false)),
    ] {
        assert_eq!(summary(&case.start().next_plan().unwrap()), expected, "{name}");
    }
}

#[test]
fn retries_keep_the_prompt_and_sample_ever_more_freely() {
    let plans = case().run(&[calls(&[BAD]), envelope(&[BAD]), envelope(&[GOOD])]).plans;
    let each: Vec<_> =
        plans.iter().map(|plan| (plan.is_draft, plan.messages(Wire::OpenAi).unwrap().len(), plan.sampling)).collect();
    assert_eq!(
        each,
        [(true, 1, Sampling::Given), (false, 3, Sampling::Given), (false, 3, Sampling::MinTemperature(0.3))]
    );
    assert!(plans.iter().all(|plan| json_of(plan) == json_of(&plans[0])));
}

fn json_of(plan: &Plan) -> String {
    serde_json::to_string(&plan.functions()).unwrap()
}

#[test]
fn a_refused_constraint_is_dropped_for_the_rest_of_the_turn() {
    let refused = Says::Fails(Failure::ConstraintRefused);
    let ended = case().hermes().run(&[refused.clone(), calls(&[BAD]), calls(&[GOOD])]);
    let expected = [("tags", "grammar", false), ("server", "free", true), ("envelope", "free", true)];
    assert_eq!(
        (ended.plans.iter().map(summary).collect::<Vec<_>>(), ended.calls()),
        (expected.into(), vec![GOOD.into()])
    );

    let late = case().run(&[calls(&[BAD]), refused.clone(), calls(&[GOOD])]);
    assert_eq!(late.changes, case().run(&[calls(&[BAD]), calls(&[GOOD])]).changes);
    assert!(case().hermes().run(&[refused.clone(), refused]).error.is_some());
}

#[test]
fn a_server_without_tools_for_the_model_gets_them_in_the_prompt() {
    let ended = case().run(&[Says::Fails(Failure::NoTools), envelope(&[GOOD])]);
    assert!(ended.plans[1].functions().is_empty() && ended.plans[1].history.contains("You can use tools"));
    assert_eq!((ended.calls(), ended.plans[1].is_draft), (vec![GOOD.into()], true));
}

#[test]
fn a_thinker_that_must_call_is_stopped_at_its_first_text_and_loses_no_retry() {
    let case = case().with(|case| {
        (case.profiles.model.thinks, case.request.tool_choice) = (true, ToolChoice::Required);
        case.flags = &["--max-retries", "0"];
    });
    let ended = case.run(&[Says::Text("Well".into()), envelope(&[GOOD])]);
    assert_eq!((ended.plans[0].text, ended.plans[0].stream), (TextPolicy::StopAtFirst, true));
    assert_eq!((ended.calls(), ended.reply.text.as_str(), ended.changes), (vec![GOOD.into()], "", vec![]));
}
