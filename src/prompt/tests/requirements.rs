use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn system(text: &str) -> Value {
    json!({"role": "system", "content": text})
}

fn met(requirements: Requirements, messages: &[Value]) -> Sent {
    let mut case = Case::new();
    case.conditions.requirements = requirements;
    case.send(messages)
}

/// The first letter of each role, with `c` for a message that has calls.
fn roles(messages: &[Value]) -> String {
    let letter =
        |it: &Value| if it["tool_calls"].is_array() { "c" } else { &it["role"].as_str().unwrap()[..1] }.to_owned();
    messages.iter().map(letter).collect()
}

#[test]
fn each_requirement_is_met_and_names_the_first_message_at_fault() {
    let (one, two) = (calls(&[("a", "f")]), calls(&[("a", "f"), ("b", "g")]));
    for (requirement, messages, expected, place) in [
        (Requirements::ALTERNATING_ROLES, vec![user("A"), user("B")], "u", 1),
        (Requirements::ALTERNATING_ROLES, vec![user("A"), one.clone(), result("a", "1"), user("B")], "uctau", 3),
        (Requirements::ALTERNATING_ROLES, vec![system("S"), assistant("Hello"), user("A")], "suau", 1),
        (Requirements::ONE_SYSTEM_MESSAGE, vec![system("S"), system("T"), user("A")], "su", 1),
        (Requirements::ONE_SYSTEM_MESSAGE, vec![user("A"), assistant("B"), system("S"), user("C")], "uau", 2),
        (Requirements::NO_SYSTEM_MESSAGE, vec![system("S"), user("A")], "u", 0),
        (Requirements::NO_EMPTY_MESSAGE, vec![user("A"), assistant("")], "u", 1),
        (Requirements::NO_EMPTY_MESSAGE, vec![user("A"), assistant("B"), user(" ")], "uau", 2),
        (Requirements::ONE_CALL, vec![user("A"), two.clone(), result("b", "2"), result("a", "1")], "uctct", 1),
        (Requirements::RESULT_FOR_EACH_CALL, vec![user("A"), two, result("a", "1"), user("B")], "ucttu", 1),
        (Requirements::RESULT_FOR_EACH_CALL, vec![system("S"), result("a", "1")], "su", 1),
        (Requirements::PLAIN_TEXT, vec![json!({"role": "developer", "content": "S"}), user("A")], "su", 0),
    ] {
        let sent = met(requirement, &messages);
        assert_eq!(roles(&sent.messages), expected, "{requirement:?}");
        let repaired: Vec<_> =
            sent.composed.repaired.iter().map(|(requirement, at)| (*requirement, at.to_string())).collect();
        assert_eq!(repaired, [(requirement, format!("/messages/{place}"))]);
    }
}

#[test]
fn split_calls_keep_their_own_results_under_short_ids() {
    let messages =
        [user("A"), calls(&[("call_1", "f"), ("call_2", "g")]), result("call_2", "2"), result("call_1", "1")];
    let sent = met(Requirements::ONE_CALL | Requirements::SHORT_IDS, &messages).messages;
    for (place, tool, text) in [(1, "f", "1"), (3, "g", "2")] {
        let (call, result) = (&sent[place]["tool_calls"][0], &sent[place + 1]);
        assert_eq!((&call["function"]["name"], &result["content"]), (&json!(tool), &json!(text)));
        assert_eq!((&call["id"], call["id"].as_str().unwrap().len()), (&result["tool_call_id"], 9));
    }
    assert_ne!(sent[2]["tool_call_id"], sent[4]["tool_call_id"]);
}

#[test]
fn an_image_gives_way_to_a_note_and_all_else_stays() {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let untouched = json!({"role": "user", "name": "ada", "content": [{"type": "text", "text": "Hi"}]});
    let with_image = json!({"role": "user", "content": [{"type": "text", "text": "Look."}, image]});
    let sent = met(Requirements::NO_IMAGES, &[untouched.clone(), with_image]).messages;
    assert_eq!(sent[0], untouched);
    assert!(sent[1]["content"].as_str().unwrap().starts_with("Look.\n\n["));
}

#[test]
fn requirements_are_read_from_a_templates_errors_and_not_from_its_other_text() {
    let source = "{# roles must alternate #} raise_exception('System message must be at the beginning.') \
                  raise_exception('System message cannot contain images.')";
    assert_eq!(Requirements::of_template(source), Requirements::ONE_SYSTEM_MESSAGE);
    let quoted = "While executing: ...image_count... Jinja Exception: Conversation roles must alternate user/assistant";
    assert_eq!(Requirements::of_refusal(quoted), Requirements::ALTERNATING_ROLES);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_history_becomes_regular_and_loses_no_text(kinds in prop::collection::vec(0..7_usize, 1..9)) {
        let message = |(index, kind): (usize, &usize)| {
            let text = format!("<{index}>");
            let all = [
                user(&text), assistant(&text), system(&text), result("a", &text), assistant(""),
                calls(&[("a", "f")]), calls(&[("a", "f"), ("b", "g")]),
            ];
            all[*kind].clone()
        };
        let messages: Vec<Value> = kinds.iter().enumerate().map(message).chain([user("Last")]).collect();
        let sent = met(Requirements::REGULAR, &messages).messages;
        let regular = regex::Regex::new("^s?(u(ct)*a)*u$").unwrap();
        prop_assert!(regular.is_match(&roles(&sent)), "{}", roles(&sent));
        let text = json!(sent).to_string();
        for (index, _) in kinds.iter().enumerate().filter(|(_, kind)| **kind < 4) {
            prop_assert!(text.contains(&format!("<{index}>")), "{} is lost", index);
        }
        prop_assert!(met(Requirements::REGULAR, &sent).composed.repaired.is_empty());
    }
}
