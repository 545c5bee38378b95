//! A coding agent's run does not stop over a value of the model's own, wherever else that value stands by chance.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::rig::{Api, Ask, Backend, Reply, scripted, tool};

const TASK: &str = "The export test fails since the last merge. Find out why, and fix it.";

/// A tool, a key with its schema, the model's bad value, and the one that it writes when asked again.
#[rustfmt::skip]
fn faults() -> [(&'static str, &'static str, Value, Value, Value); 10] {
    [
        ("read", "limit", json!({"maximum": 2000}), json!(5000), json!(2000)),
        ("read", "offset", json!({"minimum": 1}), json!(0), json!(1)),
        ("bash", "timeout", json!({"maximum": 600_000}), json!(900_000), json!(600_000)),
        ("grep", "output_mode", json!({"enum": ["content", "count"]}), json!("lines"), json!("content")),
        ("grep", "context", json!({"type": "integer"}), json!(2.5), json!(2)),
        ("write", "encoding", json!({"enum": ["utf-8"]}), json!("cp1252"), json!("utf-8")),
        ("todo", "status", json!({"enum": ["pending", "completed"]}), json!("blocked"), json!("pending")),
        ("task", "agent_name", json!({"enum": ["general", "explore"]}), json!("code_reviewer"), json!("general")),
        ("comment", "line_number", json!({"maximum": 400}), json!(1284), json!(128)),
        ("open", "paths", json!({"maxItems": 1}), json!(["src/a1.rs", "src/a2.rs"]), json!(["src/a1.rs"])),
    ]
}

/// 100 kB of lines, with `value` in one of them.
fn lines(value: &Value, line: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for number in 1..=2500 {
        let chance = if number == 700 { value.to_string() } else { String::new() };
        writeln!(text, "{:<40} {chance}", line(number)).unwrap();
    }
    text
}

#[test]
fn thirty_turns_of_100_kb_have_no_false_conflict() {
    let replies = faults().into_iter().flat_map(|(name, key, _, bad, good)| {
        let [bad, good] = [bad, good].map(|value| json!({key: value}).to_string());
        std::iter::repeat_n([Reply::call(name, &bad), Reply::envelope(&[(name, &good)])], 3).flatten()
    });
    let (proxy, upstream) = scripted(Backend::Generic, &[], replies);
    let mut apis = Api::ALL.into_iter().cycle();
    for (name, key, rule, bad, good) in faults() {
        let file = lines(&bad, |number| format!("{number}\tlet row{number} = table.get({number});"));
        let listing = lines(&bad, |number| format!("-rw-r--r-- 1 dev dev {number} src/a{number}.rs"));
        let prompt = lines(&bad, |number| format!("Rule {number}: keep changes small."));
        let messages = json!([{"role": "system", "content": prompt}, {"role": "user", "content": TASK}]);
        for ask in [
            Ask::new(TASK).after("read", json!({"path": "src/export.rs"}), &file).via(apis.next().unwrap(), true),
            Ask::new(TASK).after("bash", json!({"command": "ls -l"}), &listing).via(apis.next().unwrap(), false),
            Ask::new(TASK).with("messages", messages),
        ] {
            let ask = ask.tool(tool(name, "A tool.", &json!({"properties": {key: rule}})));
            assert!(ask.body().to_string().len() > 100_000);
            assert_eq!(ask.send(&proxy).called(), json!([[name, {key: good}]]), "{name} {key}");
        }
    }
    assert_eq!(upstream.generations().len(), 60);
}

#[test]
fn instructions_in_the_middle_of_a_conversation_are_not_the_users() {
    let messages =
        json!([{"role": "user", "content": "Read it."}, {"role": "system", "content": "Files have 5000 lines."}]);
    let read = tool("read", "Reads.", &json!({"properties": {"limit": {"maximum": 2000}}}));
    for (api, key) in [(Api::Chat, "messages"), (Api::Anthropic, "messages"), (Api::Responses, "input")] {
        let replies = [Reply::call("read", r#"{"limit": 5000}"#), Reply::envelope(&[("read", r#"{"limit": 2000}"#)])];
        let (proxy, _upstream) = scripted(Backend::Generic, &[], replies);
        let answer = Ask::new("").tool(read.clone()).via(api, false).with(key, messages.clone()).send(&proxy);
        assert_eq!(answer.calls.len(), 1, "{api:?}");
    }
}
