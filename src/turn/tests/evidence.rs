//! Valid calls whose values came from nowhere, were badly copied, or come several times.

use serde_json::{Value, json};

use super::{Case, Says, answer, calls, envelope};
use crate::chat::{OutputSpec, ToolChoice};
use crate::json::to_raw;
use crate::record::TurnOutcome;

fn case(user: &str, key: &str) -> Case {
    Case::of_tool(user, "act", &json!({format!("{key}!"): {"description": "Such as 'Oslo'."}}))
}

fn act(key: &str, value: &Value) -> String {
    format!("act {}", json!({key: value}))
}

#[test]
fn a_value_with_a_trace_costs_one_generation() {
    for (user, key, value) in [
        ("Send ninety dollars.", "amount", json!(90)),
        ("Wait 5 minutes.", "seconds", json!(300)),
        ("6 adults and 4 children", "guests", json!(10)),
        ("Shut the blind.", "position", json!(0)),
        ("Weather in Zürich?", "city", json!("Zurich, CH")),
        ("Weather in LA?", "city", json!("Los Angeles")),
        ("Weather in Chcicago?", "city", json!("Chicago")),
        ("北京天气怎么样", "city", json!("Beijing")),
        ("Pay in yen.", "currency", json!("JPY")),
        ("Cancel order 48213.", "id", json!("ORD-48213")),
        ("The invoice after INV-004417.", "id", json!("INV-004418")),
        ("Wake me at 5 pm.", "time", json!("17:00")),
        ("Open YouTube.", "url", json!("https://www.youtube.com/")),
        ("What time is it?", "command", json!("date")),
    ] {
        assert_eq!(case(user, key).run(&[calls(&[&act(key, &value)])]).outcome, TurnOutcome::Unchanged, "{value}");
    }
}

#[test]
fn a_value_from_nowhere_is_asked_for_or_else_flagged() {
    for (key, value) in [
        ("amount", json!(100)),
        ("to", json!("plumber@example.com")),
        ("user_id", json!("user123")),
        ("api_key", json!("YOUR_API_KEY")),
        ("city", json!("Oslo")),
        ("day", json!("2023-04-15")),
        ("url", json!("https://api.example.com/pay")),
    ] {
        let call = act(key, &value);
        let asked = case("Pay the plumber.", key).run(&[calls(&[&call]), answer("Which one?")]);
        assert_eq!((asked.calls().len(), asked.reply.text.as_str()), (0, "Which one?"), "{value}");
        for retry in [envelope(&[&call]), answer("Done, I have paid.")] {
            let stood = case("Pay the plumber.", key).run(&[calls(&[&call]), retry]);
            assert_eq!(
                (stood.calls(), stood.outcome, &*stood.reply.text),
                (vec![call.clone()], TurnOutcome::Flagged, "")
            );
        }
    }
}

#[test]
fn a_model_that_cannot_ask_or_that_sees_a_picture_is_not_doubted() {
    let picture = json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]});
    let call = act("amount", &json!(75));
    let forced = case("Pay.", "amount").with(|case| case.request.tool_choice = ToolChoice::Required);
    let shown = case("", "amount").with(|case| case.request.history = super::history(&[picture]));
    assert_eq!(forced.run(&[envelope(&[&call])]).outcome, TurnOutcome::Unchanged);
    assert_eq!(shown.run(&[calls(&[&call])]).outcome, TurnOutcome::Unchanged);
}

#[test]
fn a_doubt_never_bends_the_number_that_it_doubts() {
    let [draft, other] = [85, 4711].map(|amount| act("amount", &json!(amount)));
    let case = case("Zapłać osiemdziesiąt pięć za 4711.", "amount").with(|case| case.confirms = false);
    assert_eq!(case.run(&[calls(&[&draft]), envelope(&[&other])]).calls(), [draft]);
}

#[test]
fn a_year_that_contradicts_the_conversations_is_asked_for_again() {
    let dated = |user| case(user, "day").after(&[("system", "Today is 5 January 2027.")]);
    let [stale, right, next] = ["2025-01-06", "2027-01-06", "2028-01-06"].map(|day| act("day", &json!(day)));
    assert_eq!(dated("Morgen.").run(&[calls(&[&stale]), envelope(&[&right])]).calls(), [right]);
    assert_eq!(dated("Next year.").run(&[calls(&[&next])]).outcome, TurnOutcome::Unchanged);
    assert_eq!(dated("It was on 6 January 2025.").run(&[calls(&[&stale])]).outcome, TurnOutcome::Unchanged);
}

#[test]
fn mechanical_damage_is_undone_where_there_is_one_source() {
    for (source, copy) in [
        (json!("报告/第2季度v3.md"), json!("报告/第 2 季度 v3.md")),
        (json!(r"E:\backup\new\todo.txt"), json!("E:\u{8}ackup\new\todo.txt")),
        (json!("Übersicht/Größe.txt"), json!("Ubersicht/Große.txt")),
        (json!(1_290_384_756_102_938_471_u64), json!(1_290_384_756_102_938_400_u64)),
    ] {
        let user = format!("Open {} now.", source.as_str().map_or_else(|| source.to_string(), str::to_owned));
        assert_eq!(case(&user, "item").run(&[calls(&[&act("item", &copy)])]).arguments(), [json!({"item": source})]);
    }
}

#[test]
fn a_slip_is_shown_its_source_and_a_new_name_is_left_alone() {
    let id = "0f8fad5b-d9cb-469f-a165-70867728950e";
    let listed =
        |tool| Case::of_tool("Go on.", tool, &json!({"item!": {}})).after(&[("tool", &format!("{id} src/parser.rs"))]);
    for (copy, source) in
        [(&*id.replace("7728", "728"), id), ("src/praser.rs", "src/parser.rs"), ("/path/to/parser.rs", "src/parser.rs")]
    {
        let [copy, right] = [copy, source].map(|item| act("item", &json!(item)));
        let ended = listed("act").run(&[calls(&[&copy]), envelope(&[&right])]);
        assert!(ended.plans[1].feedback().unwrap().contains(source));
        assert_eq!(ended.calls(), [right]);
    }
    assert_eq!(
        listed("create_file").run(&[calls(&[r#"create_file {"item": "src/parsers.rs"}"#])]).outcome,
        TurnOutcome::Unchanged
    );
}

#[test]
fn structured_output_gets_its_copies_restored() {
    let output = OutputSpec { name: None, schema: to_raw(&json!({"properties": {"file": {"type": "string"}}})) };
    let case = Case::new("Nenne Verträge/März.txt")
        .with(|case| (case.request.output, case.request.tools) = (Some(output), vec![]));
    assert_eq!(
        case.run(&[Says::Text(r#"{"file": "Vertrage/Marz.txt"}"#.into())]).reply.text,
        r#"{"file":"Verträge/März.txt"}"#
    );
}

#[test]
fn a_placeholder_in_structured_output_is_retried_with_no_question() {
    let schema = json!({"properties": {"zip": {"type": "string", "pattern": "^[0-9]{5}$"}}});
    let output = OutputSpec { name: None, schema: to_raw(&schema) };
    let case = Case::new("Name a US city.")
        .with(|case| (case.request.output, case.request.tools, case.confirms) = (Some(output), vec![], false));
    let script = [r#"{"zip": "value"}"#, r#"{"zip": "10001"}"#].map(|text| Says::Text(text.into()));
    assert_eq!(case.run(&script).reply.text, r#"{"zip": "10001"}"#);
}

#[test]
fn an_action_runs_as_often_as_it_was_asked_for() {
    let call = r#"pay {"to": "Bob", "amount": 50}"#;
    for (user, confirms, written, delivered) in [
        ("Pay Bob 50.", false, 3, 1),
        ("Pay Bob 50, three times.", false, 3, 3),
        ("Pay Bob 50 twice.", true, 2, 2),
        ("Pay Bob 50.", true, 70, 1),
    ] {
        let ended = Case::new(user).with(|case| case.confirms = confirms).run(&[calls(&vec![call; written])]);
        assert_eq!(ended.calls(), vec![call; delivered], "{user}");
    }
}

#[test]
fn long_numbers_with_the_same_digits_are_two_calls() {
    let both = [r#"add {"a": 100000000000000000012, "b": 1}"#, r#"add {"a": 100000000000000000021, "b": 1}"#];
    let case = Case::new(&both.join(" ")).with(|case| case.request.tool_choice = ToolChoice::Required);
    assert_eq!(case.run(&[envelope(&both)]).calls(), both);
}

#[test]
fn one_guess_does_not_take_the_place_of_another() {
    let schema = json!({"nickname!": {}, "host!": {"description": "Or else 'unknown'."}});
    let [draft, guesses @ ..] =
        ["localhost", "Sales", "unknown"].map(|host| format!("act {}", json!({"host": host, "nickname": "Sales"})));
    for guess in guesses {
        let done =
            Case::of_tool("Connect, and call it Sales.", "act", &schema).run(&[calls(&[&draft]), envelope(&[&guess])]);
        assert_eq!((done.calls(), done.outcome), (vec![draft.clone()], TurnOutcome::Flagged), "{guess}");
    }
}
