//! Replays the labelled replies and schemas of `tests/samples`.

use serde_json::Value;

use super::toolset;
use crate::chat::Call;
use crate::json::{Fields, Node, Raw};
use crate::repair::{CallVerdict, Edit, EditKind, Mode, review};
use crate::review::weakened;

const REPLIES: &str = include_str!("../../../tests/samples/replies.jsonl");
const SCHEMAS: &str = include_str!("../../../tests/samples/schemas.jsonl");

/// Compact, with sorted keys, and with each number's own digits.
fn canonical(arguments: &str) -> String {
    fn sort(node: &mut Node) {
        match node {
            Node::Array(items) => items.iter_mut().for_each(sort),
            Node::Object(members) => {
                members.sort_by(|a, b| a.0.cmp(&b.0));
                members.iter_mut().map(|(_, value)| value).for_each(sort);
            }
            _ => {}
        }
    }
    let mut node = Node::parse(arguments).unwrap();
    sort(&mut node);
    node.to_string()
}

fn expected_calls(line: &str) -> Vec<Call> {
    let expect: Fields = Fields::parse(line.as_bytes()).unwrap().require("expect").unwrap();
    let call = |mut it: Fields| {
        Call::new(it.require::<String>("name").unwrap(), canonical(it.require::<Raw>("arguments").unwrap().get()))
    };
    expect.peek::<Vec<Fields>>("calls").unwrap_or_default().into_iter().map(call).collect()
}

#[test]
fn recorded_tool_calls_get_their_labelled_outcome() {
    for line in REPLIES.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let written = &case["reply"]["tool_calls"][0];
        let functions = case["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
        let tools = toolset(functions.map(|it| (it["name"].as_str().unwrap(), it["parameters"].clone())));
        let call = Call::new(written["name"].as_str().unwrap(), written["arguments"].as_str().unwrap());
        let (id, expected) = (&case["id"], expected_calls(line));
        match (case["expect"]["action"].as_str().unwrap(), review(&call, &tools, Mode::Repair)) {
            ("pass", CallVerdict::Valid(_)) => {}
            ("repair", CallVerdict::Repaired { calls, .. }) => {
                let calls: Vec<_> = calls.iter().map(|it| Call::new(&it.name, canonical(&it.arguments))).collect();
                assert_eq!(calls, expected, "{id}");
            }
            ("regenerate", CallVerdict::Faulty(fault)) => {
                for redo in &expected {
                    assert_eq!(weakened(&fault, redo, &Node::parse(&redo.arguments).unwrap(), &tools), None, "{id}");
                }
            }
            (action, verdict) => panic!("{id}: wanted {action}, got {verdict:?}"),
        }
    }
}

/// A misspelt name sends valid arguments through every rule, and none may touch them.
#[test]
fn no_rule_changes_valid_arguments() {
    for line in SCHEMAS.lines() {
        let group: Value = serde_json::from_str(line).unwrap();
        let (id, tools) = (&group["id"], toolset([("call", group["schema"].clone())]));
        for test in group["tests"].as_array().unwrap().iter().filter(|test| test["valid"] == true) {
            let call = Call::new("call", test["data"].to_string());
            assert!(matches!(review(&call, &tools, Mode::Repair), CallVerdict::Valid(_)), "{id}");
            let verdict = review(&Call::new("Call", &call.arguments), &tools, Mode::Repair);
            let edits = vec![Edit::at_root(EditKind::ToolName)];
            assert_eq!(verdict, CallVerdict::Repaired { calls: vec![call], edits }, "{id}");
        }
    }
}
