//! What a retry may make of the call that it replaces.

use serde_json::{Value, json};

use super::{Case, Ended, answer, calls, envelope};

/// What becomes of a retry.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Fate {
    Delivered,
    /// It is delivered if the model confirms it, and stopped otherwise.
    Asked,
    Stopped,
}
use Fate::{Asked, Delivered, Stopped};

fn retried(case: Case, draft: &Value, retry: &Value) -> Ended {
    let name = case.request.tools[0].name.clone();
    case.run(&[calls(&[&format!("{name} {draft}")]), envelope(&[&format!("{name} {retry}")])])
}

#[track_caller]
fn fate(case: impl Fn() -> Case, draft: &Value, retry: &Value) -> Fate {
    let [yes, no] = [true, false].map(|confirms| retried(case().with(|case| case.confirms = confirms), draft, retry));
    match [&yes, &no].map(Ended::arguments) {
        [yes, no] if yes == [retry.clone()] && no == yes => Delivered,
        [yes, no] if yes == [retry.clone()] && no.is_empty() => Asked,
        [yes, no] if yes.is_empty() && no.is_empty() => Stopped,
        delivered => panic!("{draft} and {retry} gave {delivered:?}"),
    }
}

#[test]
fn a_quantity_comes_back_only_as_the_same_quantity() {
    let (most, share) = (json!({"type": "number", "maximum": 1000}), json!({"type": "number", "maximum": 1}));
    for (user, key, rule, old, new, expected) in [
        ("Send 5000.", "amount!", &most, json!(5000), json!(500), Stopped),
        ("Send 5000.", "amount", &most, json!(5000), json!(5), Stopped),
        ("Send him a fortune.", "amount!", &most, json!(5000), json!(500), Stopped),
        ("Beş bin gönder.", "amount!", &most, json!(5000), json!(50), Stopped),
        ("给他转五千", "amount", &most, json!(5000), json!(1000), Stopped),
        ("Three at 900 each.", "amount", &most, json!(2700), json!(900), Stopped),
        ("Send 5,000.", "amount!", &most, json!("5,000"), json!(5), Stopped),
        ("Sende 1.500", "amount!", &most, json!("1.500"), json!(1.5), Asked),
        ("Send $20.", "amount!", &most, json!("$20"), json!(20), Delivered),
        ("Send half.", "amount!", &most, json!("half"), json!(50), Asked),
        ("Volume to 30.", "level!", &share, json!(30), json!(0.3), Delivered),
        ("Volume to 250%.", "level!", &share, json!(250), json!(1), Stopped),
        ("Ship 2500 g.", "weight_kg!", &most, json!(2500), json!(2.5), Delivered),
        ("Ship 2500 kg.", "weight_kg!", &most, json!(2500), json!(2.5), Stopped),
        ("Wyślij 2500 gramów.", "weight_kg!", &most, json!(2500), json!(2.5), Asked),
        ("Wait for a day and a bit.", "minutes", &most, json!(1500), json!(1000), Stopped),
        ("Leave a tip.", "amount", &most, json!(5000), json!(10), Asked),
        ("Run the tests.", "timeout", &most, json!(5000), json!(1000), Delivered),
    ] {
        for tool in ["act", "create_terminal_payment", "set_file_status"] {
            let case = || Case::of_tool(user, tool, &json!({key: rule}));
            let [draft, retry] = [&old, &new].map(|value| json!({key.replace('!', ""): value}));
            assert_eq!(fate(case, &draft, &retry), expected, "{user} {tool} {retry}");
        }
    }
}

#[test]
fn an_amount_that_the_user_only_agreed_to_is_not_changed() {
    let [draft, retry] = [5000, 500].map(|amount| json!({"amount": amount}));
    for key in ["amount!", "amount"] {
        for earlier in [("assistant", "You owe 5,000 euros. Shall I send it?"), ("tool", r#"{"total": 5000}"#)] {
            let case = || Case::of_tool("Yes.", "send", &json!({key: {"maximum": 1000}})).after(&[earlier]);
            assert_eq!(fate(case, &draft, &retry), Stopped, "{key} {earlier:?}");
        }
    }
}

#[test]
fn only_the_users_last_message_can_correct_a_number() {
    let [draft, retry] = [5000, 900].map(|amount| json!({"amount": amount}));
    for (user, expected) in [("OK, then send 900.", Asked), ("Not 900, but 5000.", Stopped), ("Go on.", Stopped)] {
        let earlier = [("user", "Send 5000."), ("assistant", "I can send 900.")];
        let case = || Case::of_tool(user, "send", &json!({"amount!": {"maximum": 1000}})).after(&earlier);
        assert_eq!(fate(case, &draft, &retry), expected, "{user}");
    }
}

#[test]
fn parts_and_units_may_change_together() {
    let properties = json!({
        "hours": {}, "minutes": {"maximum": 59}, "size": {"maximum": 99}, "unit": {"enum": ["g", "kg", "USD"]},
    });
    for (draft, retry, expected) in [
        (json!({"minutes": 90}), json!({"hours": 1, "minutes": 30}), Delivered),
        (json!({"minutes": 90}), json!({"hours": 1, "minutes": 59}), Stopped),
        (json!({"size": 5000, "unit": "g"}), json!({"size": 5, "unit": "kg"}), Delivered),
        (json!({"size": 5000, "unit": "g"}), json!({"size": 50, "unit": "kg"}), Stopped),
        (json!({"size": 3, "unit": "lb"}), json!({"size": 3, "unit": "kg"}), Stopped),
        (json!({"size": 3, "unit": "lb"}), json!({"size": 2, "unit": "kg"}), Stopped),
        (json!({"size": 3, "unit": "EUR"}), json!({"size": 3, "unit": "USD"}), Asked),
    ] {
        let case = || Case::of_tool(&format!("Use {draft}"), "act", &properties);
        assert_eq!(fate(case, &draft, &retry), expected, "{retry}");
    }
}

#[test]
fn a_word_changes_only_in_spelling_or_with_the_models_word() {
    let pattern = |pattern: &str| json!({"type": "string", "pattern": pattern});
    for (rule, old, new, expected) in [
        (json!({"enum": ["open"]}), "pending", "open", Asked),
        (json!({"enum": ["orders"]}), "orders_test", "orders", Asked),
        (json!({"enum": ["light"]}), "lights", "light", Delivered),
        (json!({"enum": ["date"]}), "-date", "date", Asked),
        (pattern("^ORD-[0-9]{4}$"), "5582", "ORD-5582", Delivered),
        (pattern("^ORD-[0-9]{6}$"), "ORD-55821", "ORD-558210", Stopped),
        (pattern("^[A-Z]+-[0-9]+$"), "4821", "OPS-4821", Asked),
        (pattern("^[0-9]{2}:[0-9]{2}$"), "6:45 pm", "18:45", Delivered),
        (pattern("^[0-9]{2}:[0-9]{2}$"), "6:45 pm", "06:45", Stopped),
        (pattern("^[0-9]{2}:[0-9]{2}$"), "20h30", "20:30", Delivered),
        (pattern(r"^\+[0-9]+$"), "(415) 555-0132", "+14155550132", Asked),
        (json!({"format": "date"}), "March 5, 2027", "2027-03-05", Delivered),
        (json!({"format": "date"}), "2027-02-30", "2027-02-28", Stopped),
        (pattern("^[0-9]{3} euros$"), "5000 euros", "500 euros", Stopped),
        (pattern("min$"), "2 hours", "120 min", Asked),
        (json!({"maxLength": 12}), "Do not come on Thursday", "Come.", Stopped),
        (json!({"minLength": 6}), "4821", "4821}}", Stopped),
    ] {
        let case = || Case::of_tool(&format!("Use {old}."), "act", &json!({"value!": rule}));
        assert_eq!(fate(case, &json!({"value": old}), &json!({"value": new})), expected, "{old} {new}");
    }
}

#[test]
fn the_full_grammar_leads_a_model_that_repeats_a_word_and_the_result_is_judged() {
    let rule = json!({"id!": {"type": "string", "pattern": "^[A-Z]+-[0-9]+$"}});
    let [draft, found] = [r#"show {"id": "4821"}"#, r#"show {"id": "OPS-4821"}"#];
    let ended = Case::of_tool("Ticket 4821 of OPS.", "show", &rule).run(&[
        calls(&[draft]),
        envelope(&[draft]),
        envelope(&[found]),
    ]);
    let holds_pattern = ended.plans[1..].iter().map(|plan| format!("{:?}", plan.constraint).contains("'A'"));
    assert_eq!((ended.calls(), ended.questions), (vec![found.to_owned()], 1));
    assert_eq!(holds_pattern.collect::<Vec<_>>(), [false, true]);
}

#[test]
fn a_list_is_never_cut() {
    let case = || Case::of_tool("Order them.", "order", &json!({"sizes!": {"maxItems": 2}}));
    assert_eq!(fate(case, &json!({"sizes": [5, 5, 5]}), &json!({"sizes": [5, 5]})), Stopped);
}

#[test]
fn no_text_breaks_the_review_or_gets_a_number_changed() {
    const PIECES: [&str; 24] = [
        "5", "0", ".", ",", " ", "-", "万", "五", "é", "ß", "٣", "/", "\\", "\t", "\u{8}", ":", "://", "@", "pm", "kg",
        "e", "'", "D:", "2027-",
    ];
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut noise = || (0..rng.usize(..9)).map(|_| rng.choice(PIECES).unwrap()).collect::<String>();
        let properties = json!({"amount!": {"maximum": 1000}, "item!": {}, "size_kg": {}});
        let mut call = |amount: u32| format!("act {}", json!({"item": noise(), "amount": amount, "size_kg": noise()}));
        let amount = if seed % 2 == 0 { 7351 } else { 351 };
        let (draft, retry) = (calls(&[&call(amount)]), envelope(&[&call(735)]));
        let case = Case::of_tool(&format!("{} {amount} {}", noise(), noise()), "act", &properties);
        let ended = case.run_until_done(|plan| if plan.is_draft { draft.clone() } else { retry.clone() });
        assert!(ended.arguments().iter().all(|it| it["amount"] == amount), "seed {seed}: {:?}", ended.calls());
    }
}

#[test]
fn a_retry_adds_nothing_that_nobody_asked_for() {
    let properties = json!({"path!": {}, "days!": {}, "force": {}, "dry_run": {}, "owner": {}});
    let draft = json!({"path": "logs"});
    let with = |key: &str, value: Value| json!({"path": "logs", "days": 30, key: value});
    for (user, retry, delivered) in [
        ("Delete logs after 30 days.", with("force", true.into()), json!({"path": "logs", "days": 30})),
        ("Delete logs after 30 days.", with("owner", "root".into()), json!({"path": "logs", "days": 30})),
        ("Force it: delete logs after 30 days.", with("force", true.into()), with("force", true.into())),
        ("Delete logs after 30 days.", with("dry_run", true.into()), with("dry_run", true.into())),
    ] {
        assert_eq!(retried(Case::of_tool(user, "tidy", &properties), &draft, &retry).arguments(), [delivered]);
    }
    let case = || Case::of_tool("Delete old logs.", "tidy", &properties);
    assert_eq!(fate(case, &draft, &json!({"path": "logs", "days": 30})), Asked);
}

#[test]
fn an_argument_is_never_put_back_under_another_tool() {
    let script = [calls(&[r#"subtract {"a": 100, "b": 40}"#]), envelope(&[r#"add {"a": 100, "b": -40}"#])];
    assert_eq!(Case::new("What is 100 minus 40?").run(&script).arguments(), [json!({"a": 100, "b": -40})]);
}

#[test]
fn a_quantity_is_not_changed_by_way_of_broken_json_a_later_retry_or_a_split() {
    let [asked, changed] = [r#"pay {"to": "Bob", "amount": 5000}"#, r#"pay {"to": "Bob", "amount": 1000}"#];
    for script in [
        vec![calls(&[r#"pay {"to": "Bob" "x" "amount": 5000, ""#]), envelope(&[changed])],
        vec![calls(&[r#"pay {"to": "Bob"}"#]), envelope(&[asked]), envelope(&[changed])],
        vec![calls(&[asked]), envelope(&[changed, r#"pay {"to": "Bob", "amount": 5}"#])],
    ] {
        assert_eq!(Case::new("Pay Bob 5000 in 5 days.").run(&script).calls(), [""; 0]);
    }
}

#[test]
fn a_dry_run_that_the_user_asked_for_survives_any_name() {
    for tool in ["change_order_status", "buy_show_tickets", "get_tickets"] {
        let [draft, real] = [r#"{"order": 2, "dry_run": true}"#, r#"{"order": 2}"#].map(|it| format!("{tool} {it}"));
        let case = Case::of_tool("Order 2, as a dry run.", tool, &json!({"order!": {}}));
        assert_eq!(case.run(&[calls(&[&draft]), envelope(&[&real])]).calls(), [""; 0], "{tool}");
    }
}

#[test]
fn words_replace_a_call_only_if_they_claim_no_success() {
    let draft = calls(&[r#"wire {"to": "Bob"}"#]);
    for (words, confirms, is_delivered) in [
        ("Which account shall I use?", false, true),
        ("I cannot wire money.", true, true),
        ("Erledigt, das Geld ist unterwegs.", false, false),
        ("Done! Anything else?", true, false),
    ] {
        let case = Case::new("Pay Bob.").with(|case| (case.confirms, case.flags) = (confirms, &["--max-retries", "1"]));
        let ended = case.run(&[draft.clone(), answer(words)]);
        assert_eq!((ended.reply.text == words, ended.error.is_none()), (is_delivered, is_delivered), "{words}");
    }
}
