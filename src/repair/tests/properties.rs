//! What must hold for every call, tried on valid calls, on calls with the usual faults, and on noise.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::toolset;
use crate::chat::{Call, Toolset};
use crate::json::{Node, lenient};
use crate::repair::{CallVerdict, Mode, review, review_value};
use crate::review::weakened;

const TOOL: &str = "delete_items";

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "filePath": {"type": "string"},
            "limit": {"type": "integer", "minimum": 0},
            "force": {"type": "boolean"},
            "state": {"enum": ["open", "in_progress"]},
            "owner": {"type": ["string", "null"]},
            "tags": {"type": "array", "items": {"type": "string"}},
            "child": {"$ref": "#"},
        },
        "required": ["filePath"],
        "additionalProperties": false,
    })
}

static TOOLS: LazyLock<Toolset> = LazyLock::new(|| toolset([(TOOL, schema())]));
/// The client's schema in the validator's own hands, with none of our reading in between.
static ORACLE: LazyLock<jsonschema::Validator> = LazyLock::new(|| jsonschema::validator_for(&schema()).unwrap());

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        ".{0,8}",
        select(&["", "5", "null", "True", "[1]", "{\"a\": 1}", "a\\n", "'"][..]).prop_map(String::from)
    ]
}

fn valid() -> impl Strategy<Value = Value> {
    let optional = (any::<u64>(), any::<bool>(), proptest::option::of(text()), proptest::collection::vec(text(), 0..3));
    let flat = (text(), optional, any::<[bool; 5]>()).prop_map(|(path, (limit, force, owner, tags), present)| {
        let all = json!({"limit": limit, "force": force, "state": "in_progress", "owner": owner, "tags": tags});
        let some = all.as_object().unwrap().clone().into_iter().zip(present).filter(|(_, present)| *present);
        some.map(|(member, _)| member).chain([("filePath".to_owned(), path.into())]).collect::<Value>()
    });
    proptest::collection::vec(flat, 1..4).prop_map(|levels| {
        let nest = |child, mut parent: Value| {
            parent["child"] = child;
            parent
        };
        levels.into_iter().reduce(nest).unwrap()
    })
}

/// `value` with faults that lose nothing, as `dice` decide.
fn garble(value: &Value, dice: &mut impl Iterator<Item = u8>) -> Value {
    let roll = dice.next().unwrap_or(0);
    match value {
        Value::Object(members) => {
            let mut garble_member = |(key, value): (&String, &Value)| {
                let key = if dice.next().unwrap_or(0) % 3 == 1 { key.to_uppercase() } else { key.clone() };
                (key, garble(value, dice))
            };
            let object: Value = members.iter().map(&mut garble_member).collect();
            match roll % 5 {
                1 => json!({"arguments": object}),
                2 => object.to_string().into(),
                _ => object,
            }
        }
        Value::Number(_) | Value::Bool(_) | Value::Array(_) if roll % 2 == 1 => value.to_string().into(),
        Value::String(text) if text == "in_progress" && roll % 2 == 1 => "In-Progress".into(),
        _ => value.clone(),
    }
}

/// Any JSON, made of the keys and values that set off repairs.
fn plausible() -> impl Strategy<Value = Value> {
    let keys =
        ["filePath", "path", "limit", "Force", "state", "tag", "child", "child.limit", "args", "value", "type", ""];
    let leaf = prop_oneof![text().prop_map(Value::from), any::<i8>().prop_map(Value::from), Just(Value::Null)];
    let object =
        move |inner| proptest::collection::vec((select(keys.to_vec()), inner), 0..4).prop_map(Value::from_iter).boxed();
    let value = leaf.prop_recursive(3, 16, 3, move |inner| {
        prop_oneof![proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

/// Pieces of syntax in any order.
fn noise() -> impl Strategy<Value = String> {
    let pieces =
        "{ } [ ] ( ) \" ' \"\"\" “ ” \\ \\u d83d \\x : , ; ``` ` // /* < |> . - 0 1e é 😀 \n r True filePath __";
    proptest::collection::vec(select(pieces.split(' ').collect::<Vec<_>>()), 0..16).prop_map(|pieces| pieces.concat())
}

fn check_verdict(call: &Call) {
    let accepts = |call: &Call| call.name == TOOL && ORACLE.is_valid(&serde_json::from_str(&call.arguments).unwrap());
    match review(call, &TOOLS, Mode::Repair) {
        CallVerdict::Valid(_) => assert!(accepts(call)),
        CallVerdict::Repaired { calls, edits } => {
            assert!(!calls.is_empty() && !edits.is_empty());
            for repaired in &calls {
                assert!(accepts(repaired));
                assert!(matches!(review(repaired, &TOOLS, Mode::Repair), CallVerdict::Valid(_)));
            }
        }
        CallVerdict::Faulty(fault) => {
            assert!(!fault.violations.is_empty());
            let redo = Call::new(TOOL, r#"{"filePath": "a"}"#);
            weakened(&fault, &redo, &Node::parse(&redo.arguments).unwrap(), &TOOLS);
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_valid_call_is_never_changed(arguments in valid()) {
        let call = Call::new(TOOL, format!("{arguments:#}"));
        prop_assert!(matches!(review(&call, &TOOLS, Mode::Repair), CallVerdict::Valid(_)));
    }

    #[test]
    fn faults_that_lose_nothing_are_undone_exactly(arguments in valid(), dice in any::<[u8; 32]>()) {
        let call = Call::new(TOOL.to_uppercase(), garble(&arguments, &mut dice.into_iter()).to_string());
        let CallVerdict::Repaired { calls, .. } = review(&call, &TOOLS, Mode::Repair) else { panic!("{call:?}") };
        prop_assert_eq!(serde_json::from_str::<Value>(&calls[0].arguments).unwrap(), arguments);
    }

    #[test]
    fn a_repaired_call_validates_and_needs_no_second_repair(arguments in plausible()) {
        check_verdict(&Call::new(TOOL, arguments.to_string()));
    }

    #[test]
    fn a_call_that_ends_early_is_never_completed(arguments in valid(), end in any::<prop::sample::Index>()) {
        let text = arguments.to_string();
        let call = Call::new(TOOL, &text[..text.floor_char_boundary(end.index(text.len()))]);
        prop_assert!(matches!(review(&call, &TOOLS, Mode::Repair), CallVerdict::Faulty(_)));
    }

    #[test]
    fn strict_json_reads_leniently_as_itself(value in plausible()) {
        prop_assert_eq!(lenient::read(&format!("{value:#}")), Ok(Node::from(&value)));
    }

    #[test]
    fn no_text_causes_a_panic(noise in noise()) {
        for arguments in [noise.clone(), format!("{{\"filePath\": \"{noise}\"}}"), json!({&noise: noise}).to_string()] {
            check_verdict(&Call::new(TOOL, &arguments));
            check_verdict(&Call::new(&noise, &arguments));
            let _ = review_value(&arguments, &TOOLS.get(TOOL).unwrap().schema, Mode::Repair);
        }
    }
}
