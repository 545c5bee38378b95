//! How a model is asked, by what its server can do and how it writes.

use super::{BAD, Case, GOOD, Says, calls, envelope};
use crate::chat::{ToolChoice, Wire};
use crate::compile::{Constraint, Target};
use crate::format::{CallDelta, ChatTemplate, ReplyFormat};
use crate::generation::{GenerationError, Output, OutputPart, OwnGrammar, Plan, Sampling, TextPolicy};
use crate::json::to_raw;

/// The format, the constraint, and whether the prompt schema has its limits as text.
fn summary(plan: &Plan) -> (&'static str, &'static str, bool) {
    let format = match plan.format {
        ReplyFormat::Text => "text",
        ReplyFormat::ServerParsed => "server",
        ReplyFormat::Tagged(_) => "tags",
        ReplyFormat::Unparsed => "unparsed",
        ReplyFormat::Envelope(_) => "envelope",
        ReplyFormat::Continued(..) => "continued",
        ReplyFormat::Value(..) => "value",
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
    Case::new("Add 31 and 11.")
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
        (
            "prompted",
            case().with(|case| case.profiles.model.template_has_tools = false),
            ("envelope", "grammar", false),
        ),
        ("no tools", case().with(|case| case.request.tools.clear()), ("text", "free", false)),
    ] {
        assert_eq!(summary(&case.start().next_plan().unwrap()), expected, "{name}");
    }
}

#[test]
fn retries_keep_the_prompt_and_sample_ever_more_freely() {
    let plans = case().run(&[calls(&[BAD]), envelope(&[BAD]), envelope(&[GOOD])]).plans;
    let each: Vec<_> =
        plans.iter().map(|plan| (plan.is_draft, plan.messages(Wire::OPENAI).unwrap().len(), plan.sampling)).collect();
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
    let refused = Says::Fails(GenerationError::ConstraintRefused);
    let ended = case().hermes().run(&[refused.clone(), calls(&[BAD]), calls(&[GOOD])]);
    let expected = [("tags", "grammar", false), ("server", "free", true), ("envelope", "free", true)];
    assert_eq!(
        (ended.plans.iter().map(|plan| summary(plan)).collect::<Vec<_>>(), ended.calls()),
        (expected.into(), vec![GOOD.into()])
    );

    let late = case().run(&[calls(&[BAD]), refused.clone(), calls(&[GOOD])]);
    assert_eq!(late.changes, case().run(&[calls(&[BAD]), calls(&[GOOD])]).changes);
    assert!(case().hermes().run(&[refused.clone(), refused]).error.is_some());
}

#[test]
fn a_server_without_tools_for_the_model_gets_them_in_the_prompt() {
    let ended = case().run(&[Says::Fails(GenerationError::NoTools), envelope(&[GOOD])]);
    assert!(ended.plans[1].functions().is_empty() && ended.plans[1].shown.history.contains("You can use tools"));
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

fn with_template(template: &str) -> Case {
    case().with(|case| {
        case.profiles.model.template = ChatTemplate::read(template);
        case.request.tool_choice = ToolChoice::Required;
    })
}

#[track_caller]
fn assert_accepts(plan: &Plan, text: &str, is_accepted: bool) {
    let Some(Constraint::Grammar(grammar)) = &plan.constraint else { panic!("no grammar") };
    assert_eq!(grammar.accepts(text), is_accepted, "{text}");
}

#[test]
fn a_native_reply_that_cannot_be_read_is_asked_for_in_the_envelope() {
    let gemma = || with_template("<|tool_call>call:");
    let read = gemma().run(&[Says::Text("<|tool_call>call:add{a:31,b:11}<tool_call|>".into())]);
    assert_eq!(
        (read.calls(), read.plans[0].format.uses_family_syntax(), read.changes),
        (vec![r#"add {"a":31,"b":11}"#.into()], true, vec![])
    );

    for unreadable in [Says::Text("add a 31".into()), Says::Text(String::new()), Says::Fails(GenerationError::Unparsed)]
    {
        let ended = gemma().run(&[unreadable, envelope(&[GOOD])]);
        assert_eq!(
            (ended.calls(), ended.reply.text.as_str(), ended.plans[1].format.uses_family_syntax()),
            (vec![GOOD.into()], "", false)
        );
    }
}

#[test]
fn a_family_that_we_do_not_know_gets_its_header_from_a_prefill() {
    let foreign = || with_template("<|start|>assistant to=user<|message|>");
    let plan = foreign().start().next_plan().unwrap();
    assert_eq!(plan.messages(Wire::OPENAI).unwrap()[1].to_bytes(), br#"{"role":"assistant","content":"{"}"#);
    assert_accepts(&plan, r#""tool_calls": [{"name": "add", "arguments": {"a": 1, "b": 2}}]}"#, true);

    let output = foreign().with(|case| {
        case.request.output = Some(crate::chat::OutputSpec {
            name: None,
            schema: crate::json::to_raw(&serde_json::json!({"type": "object", "required": ["a"]})),
        });
        (case.request.tools, case.request.tool_choice) = (Vec::new(), ToolChoice::Auto);
    });
    let plan = output.start().next_plan().unwrap();
    assert_eq!(plan.prefill.as_deref(), Some("{"));
    assert_accepts(&plan, r#""a": 1}"#, true);

    let plans = foreign().run(&[Says::Fails(GenerationError::ConstraintRefused), envelope(&[GOOD])]).plans;
    assert!(plans[1].prefill.is_none() && plans[1].constraint.is_some());
}

#[test]
fn harmony_is_held_by_the_servers_own_grammar_first() {
    let case = with_template("<|channel|>").with(|case| case.profiles.model.thinks = true);
    let plans = case.run(&[Says::Text("Well".into()), calls(&[BAD]), envelope(&[GOOD])]).plans;
    let each: Vec<_> = plans.iter().map(|plan| (summary(plan).0, plan.server_forces_call)).collect();
    assert_eq!(each, [("server", false), ("server", true), ("envelope", false)]);
}

#[test]
fn limits_that_a_template_hides_are_restated_as_text() {
    let schema = serde_json::json!({"properties": {
        "n": {"type": "integer", "maximum": 9, "default": 3},
        "kind": {"anyOf": [{"enum": [1, 2]}, {"type": "null"}]},
    }});
    let case = with_template("<|tool_call>call:")
        .with(|case| case.request.tools[0].parameters = Some(crate::json::to_raw(&schema)));
    let parameters: serde_json::Value = case.start().next_plan().unwrap().functions()[0].peek("parameters").unwrap();
    for (key, facts) in [("n", ["9", "3"]), ("kind/anyOf/0", ["1", "2"])] {
        let description = parameters
            .pointer(&format!("/properties/{key}/description"))
            .and_then(|it| it.as_str())
            .unwrap_or_default();
        assert!(facts.iter().all(|fact| description.contains(fact)), "{parameters}");
    }
}

#[test]
fn only_the_models_own_bad_value_is_retried_by_continuing() {
    let draft = calls(&[r#"pay {"to": "Bob", "currency": "coins", "amount": 5}"#]);
    let start = "<tool_call>\n{\"name\": \"pay\", \"arguments\": {\"to\": \"Bob\", \"amount\": 5";
    let rest = ", \"currency\": \"EUR\"}}\n</tool_call>";
    let ended = Case::new("Pay Bob 5.").hermes().run(&[draft.clone(), Says::Text([start, rest].concat())]);
    assert_eq!(ended.plans[1].prefill.as_deref(), Some(start));
    assert_eq!(ended.calls(), [r#"pay {"to": "Bob", "amount": 5, "currency": "EUR"}"#]);
    for (rest, is_accepted) in [
        (rest, true),
        (&rest.replace("EUR", "coins"), false),
        ("}}\n</tool_call>", true),
        (", \"to\": \"Al\"}}\n</tool_call>", false),
    ] {
        assert_accepts(&ended.plans[1], rest, is_accepted);
    }

    let users = Case::new("Pay Bob 5 coins.").hermes().run(&[draft, super::answer("I cannot.")]);
    assert!(users.plans[1].prefill.is_none() && users.error.is_some());
}

#[test]
fn a_draft_is_stopped_at_the_name_of_a_tool_that_no_repair_could_find() {
    for (name, stops) in [("get_product", true), ("purge", false), ("functions.Add", false), ("tool_call", false)] {
        let mut turn = case().with(|case| case.request.stream = true).start();
        turn.next_plan();
        let flow = turn.push(Output::Choice(0, OutputPart::Call(CallDelta::Start(name.into())))).unwrap();
        assert_eq!(flow.is_break(), stops, "{name}");
        turn.conclude(Ok(())).unwrap();
        if stops {
            let with_safeguard = r#"{"tool_calls": [{"name": "add", "arguments": {"dry_run": true}}]}"#;
            assert_accepts(&turn.next_plan().unwrap(), with_safeguard, true);
        }
    }
}

#[test]
fn structured_output_that_the_servers_parser_refuses_is_asked_for_under_our_constraint() {
    let case = case().with(|case| {
        let schema = crate::json::to_raw(&serde_json::json!({"type": "object"}));
        (case.request.output, case.request.tools) = (Some(crate::chat::OutputSpec { name: None, schema }), Vec::new());
        case.profiles.model.thinks = true;
    });
    let ended = case.run(&[Says::Fails(GenerationError::Unparsed), Says::Text("{}".into())]);
    assert_eq!((summary(&ended.plans[1]).0, ended.reply.text.as_str()), ("value", "{}"));
}

#[test]
fn an_untried_form_gives_way_to_the_envelope_without_our_grammar_or_on_a_late_retry() {
    let gemma = || with_template("<|tool_call>call:");
    let bad = || Says::Text("<|tool_call>call:add{x:31,y:11}<tool_call|>".into());
    let is_native = |script: &[Says]| {
        gemma().run(script).plans.iter().map(|plan| plan.format.uses_family_syntax()).collect::<Vec<_>>()
    };
    assert_eq!(is_native(&[bad(), bad(), envelope(&[GOOD])]), [true, true, false]);
    assert_eq!(is_native(&[Says::Fails(GenerationError::ConstraintRefused), calls(&[GOOD])]), [true, false]);
}

#[test]
fn feedback_is_a_tools_response_where_a_request_would_rewrite_the_prompt() {
    for (template, is_wrapped) in [("last_query_index <tool_response>", true), ("<tool_response>", false)] {
        let case = case().with(|case| case.profiles.model.template = ChatTemplate::read(template));
        let plans = case.run(&[calls(&[BAD]), calls(&[GOOD])]).plans;
        assert_eq!(
            to_raw(&plans[1].messages(Wire::OPENAI).unwrap()[2]).get().contains("\"<tool_response>"),
            is_wrapped
        );
    }
}

#[test]
fn a_model_without_tool_support_may_withdraw_its_call_only_at_the_second_retry() {
    let copied_schema = || envelope(&[r#"add {"type": "object", "required": ["a"]}"#]);
    let prompted = case().with(|case| case.profiles.model.template_has_tools = false);
    let plans = prompted.run(&[copied_schema(), copied_schema(), envelope(&[GOOD])]).plans;
    for (plan, may_answer) in plans.iter().zip([true, false, true]) {
        assert_accepts(plan, r#"{"answer": "I will."}"#, may_answer);
    }
}

#[test]
fn a_missing_argument_is_never_prefilled_and_the_model_may_ask_for_it() {
    let question = "How much shall I send?";
    let ended = Case::new("Pay Bob.").hermes().run(&[calls(&[r#"pay {"to": "Bob"}"#]), Says::Text(question.into())]);
    assert_eq!((ended.plans[1].prefill.as_deref(), ended.reply.text.as_str()), (None, question));
    let free = "<tool_call>\n{\"name\": \"pay\", \"arguments\": {\"to\": \"Bob\", \"amount\": 5000}}\n</tool_call>";
    for reply in [question, free] {
        assert_accepts(&ended.plans[1], reply, true);
    }
}
