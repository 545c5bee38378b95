use serde_json::{Value, json};

use super::size::grammar_bytes;
use super::{any, embed, to_schema};
use crate::compile::Target::{self, Generic, LlamaCpp, Ollama};
use crate::schema::{Schema, UnknownKeys};

/// The output, and the pointers of what was loosened.
fn compile(schema: &Value, target: Target) -> (Value, Vec<String>) {
    let compiled = to_schema(&Schema::new(schema.clone(), UnknownKeys::Reject).unwrap(), target).unwrap();
    (compiled.output, compiled.loosenings.into_iter().map(|loosening| loosening.pointer).collect())
}

#[track_caller]
fn check(target: Target, schema: &Value, expected: &Value, loosened: &[&str]) {
    let (output, pointers) = compile(schema, target);
    assert_eq!(output, *expected);
    assert_eq!(pointers, loosened);
}

fn wide(keys: usize) -> Value {
    let key =
        |n| (format!("key_{n}"), json!({"type": "object", "properties": {"a": {"enum": [n]}, "b": {"type": "null"}}}));
    json!({"type": "object", "properties": (0..keys).map(key).collect::<Value>()})
}

fn calls(bodies: Vec<Value>) -> Value {
    let call =
        |(n, body)| json!({"properties": {"name": {"const": n}, "arguments": body}, "required": ["name", "arguments"]});
    json!({"anyOf": bodies.into_iter().enumerate().map(call).collect::<Value>()})
}

#[test]
fn says_outright_what_the_converter_would_guess_wrongly() {
    let schema = json!({"type": "object", "allOf": [
        {"properties": {"z": {"type": ["string", "null"]}}},
        {"properties": {"a": {}}, "required": ["a"]},
    ]});
    let properties = json!({"z": {"type": ["string", "null"]}, "a": any()});
    let expected =
        json!({"type": "object", "properties": properties, "required": ["a"], "additionalProperties": false});
    assert_eq!(compile(&schema, Ollama).0.to_string(), expected.to_string());
}

#[test]
fn integer_bounds_are_whole_and_inclusive() {
    for (schema, min, max) in [
        (json!({"type": "integer", "minimum": 0.5, "maximum": 7.5}), 1, 7),
        (json!({"type": "integer", "minimum": -7.5, "maximum": -0.5}), -7, -1),
        (json!({"type": "integer", "exclusiveMinimum": -3, "exclusiveMaximum": 100}), -2, 99),
    ] {
        check(Ollama, &schema, &json!({"type": "integer", "minimum": min, "maximum": max}), &[]);
    }
    check(Ollama, &json!({"type": "integer", "maximum": 1e30}), &json!({"type": "integer"}), &["/maximum"]);
}

#[test]
fn reports_what_it_leaves_out() {
    let (text, ratio) = (json!({"type": "string"}), json!({"type": "number", "exclusiveMinimum": 0.5}));
    check(Ollama, &ratio, &json!({"type": "number"}), &["/exclusiveMinimum"]);
    check(Generic, &ratio, &ratio, &[]);
    check(LlamaCpp, &json!({"type": "string", "maxLength": 70000}), &text, &["/maxLength"]);
    check(Generic, &json!({"type": "string", "pattern": "a"}), &text, &["/pattern"]);
    let digits = json!({"type": "string", "pattern": "^[0-9]+$"});
    check(
        Ollama,
        &json!({"type": "string", "pattern": r"^(?:\d)+$", "minLength": 1, "maxLength": 4}),
        &digits,
        &["/maxLength"],
    );
    let list = json!({"type": "array", "items": text, "maxItems": 3});
    check(
        Generic,
        &json!({"type": "array", "items": text, "maxItems": 3, "uniqueItems": true}),
        &list,
        &["/uniqueItems"],
    );
    let accented = json!({"type": "object", "properties": {"é": text}, "additionalProperties": true});
    check(Ollama, &accented, &json!({"type": "object"}), &["/properties"]);
}

#[test]
fn a_tuple_is_one_alternative_for_each_length() {
    let (text, none) = (json!({"type": "string"}), json!({"type": "null"}));
    let expected = json!({"anyOf": [
        {"type": "array", "prefixItems": [text], "minItems": 1, "maxItems": 1},
        {"type": "array", "prefixItems": [text, none], "minItems": 2, "maxItems": 2},
    ]});
    check(
        Ollama,
        &json!({"type": "array", "prefixItems": [text, none], "items": false, "minItems": 1}),
        &expected,
        &[],
    );
    let mixed = json!({"type": "array", "items": {"type": ["string", "null"]}});
    check(Ollama, &json!({"type": "array", "prefixItems": [text], "items": none}), &mixed, &["/prefixItems"]);
}

#[test]
fn definitions_of_different_tools_stay_apart() {
    let chain = |kind: &str| {
        let schema = json!({"type": "object", "properties": {"value": {"type": kind}, "next": {"$ref": "#"}}});
        compile(&schema, Generic).0
    };
    let validator = jsonschema::validator_for(&embed(&[&chain("string"), &chain("integer")], Generic, calls)).unwrap();
    let fits = |name: usize, value: Value| {
        validator.is_valid(&json!({"name": name, "arguments": {"next": {"next": {"value": value}}}}))
    };
    assert!(fits(0, json!("a")) && fits(1, json!(1)));
    assert!(!fits(0, json!(1)) && !fits(1, json!("a")));
}

#[test]
fn ollama_is_given_room_for_the_whole_grammar() {
    assert!(compile(&wide(3), Ollama).0.get("$comment").is_none());
    let part = compile(&wide(40), Ollama).0;
    let whole = embed(&[&part; 5], Ollama, calls);
    assert!(4 * whole.to_string().len() > grammar_bytes(&whole));
    assert_eq!(whole["anyOf"][4]["properties"]["arguments"]["properties"], part["properties"]);
    assert_eq!(whole.to_string().matches("$comment").count(), 1);
}

#[test]
fn past_the_limit_the_largest_parts_lose_detail_first() {
    let (small, large) = (compile(&wide(2), Ollama).0, compile(&wide(100), Ollama).0);
    let whole = embed(&[[&small].as_slice(), &[&large; 12]].concat(), Ollama, calls);
    assert!(grammar_bytes(&whole) < 1 << 20);
    assert_eq!(whole["anyOf"][0]["properties"]["arguments"], small);
    assert_eq!(whole["anyOf"][1]["properties"]["arguments"]["properties"]["key_7"], json!({"type": "object"}));

    let words: Vec<_> = (0..80_000).map(|n| format!("word{n}")).collect();
    check(Ollama, &json!({"enum": words}), &json!({"type": "string"}), &["/enum"]);
}
