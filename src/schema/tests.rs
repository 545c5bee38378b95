use serde_json::{Value, json};

use super::{Schema, Types, UnknownKeys, Violation};

fn schema(document: &Value) -> Schema {
    Schema::new(document.clone(), UnknownKeys::Reject).unwrap()
}

fn faults(document: &Value, instance: &Value) -> Vec<String> {
    schema(document).check(instance).iter().map(Violation::to_string).collect()
}

fn is_valid(document: &Value, instance: &Value) -> bool {
    faults(document, instance).is_empty()
}

#[test]
fn a_list_of_properties_closes_an_object_at_any_depth() {
    let document = json!({"properties": {"rows": {"items": {"properties": {"a": {}, "b": {}}}}}});
    let instance = json!({"rows": [{"a": {"free": 1}}, {"c": 1}]});
    assert_eq!(faults(&document, &instance), ["/rows/1/c: unknown key; the keys are a, b"]);
    assert_eq!(Schema::new(document, UnknownKeys::Allow).unwrap().check(&instance), []);
}

#[test]
fn empty_properties_close_only_the_root() {
    assert!(!is_valid(&json!({"properties": {}}), &json!({"a": 1})));
    assert!(is_valid(&json!({"properties": {"map": {"properties": {}}}}), &json!({"map": {"a": 1}})));
    assert!(is_valid(&json!({"type": "object"}), &json!({"a": 1})));
}

#[test]
fn a_key_is_known_if_any_schema_at_its_place_names_it() {
    let names = |key: &str| json!({"properties": {key: {}}});
    let document = json!({
        "$ref": "#/$defs/base", "$defs": {"base": names("a")},
        "allOf": [names("b")], "anyOf": [names("c"), names("d")], "if": names("e"), "then": names("f"),
        "patternProperties": {"^x-": {}}, "required": ["g"], "not": {"required": ["z", "y"]},
    });
    let mut instance: Value = ["a", "b", "c", "d", "e", "f", "g", "x-1"].into_iter().map(|key| (key, 1)).collect();
    assert!(is_valid(&document, &instance));
    instance["z"] = json!(1);
    assert_eq!(faults(&document, &instance).len(), 1);
}

#[test]
fn an_object_stays_open_where_the_schema_says_so_or_may_not_apply() {
    let listed = json!({"properties": {"a": {}}});
    for document in [
        json!({"properties": {"a": {}}, "additionalProperties": true}),
        json!({"allOf": [listed], "unevaluatedProperties": {"type": "integer"}}),
        json!({"anyOf": [listed, {"type": "object"}]}),
        json!({"if": listed, "then": listed}),
        json!({"allOf": [listed, {"$ref": "elsewhere.json"}]}),
    ] {
        assert!(is_valid(&document, &json!({"b": 1})), "{document}");
    }
    assert!(!is_valid(&json!({"anyOf": [listed, {"type": "null"}]}), &json!({"b": 1})));
}

#[test]
fn rules_say_what_is_wanted_and_never_quote_the_value() {
    let tagged = |tag| json!({"properties": {"kind": {"const": tag}, "n": {"type": "integer"}}});
    for (document, instance, rule) in [
        (json!({"type": ["integer", "null"]}), json!("secret"), "must be an integer or null"),
        (json!({"enum": ["a", 1]}), json!("secret"), r#"must be one of: "a", 1"#),
        (json!({"maxLength": 2}), json!("secret"), "must have at most 2 characters"),
        (json!({"format": "date"}), json!("secret"), "must be in the format date (YYYY-MM-DD)"),
        (json!({"required": ["a/b"]}), json!({}), "/a~1b: this required key is missing"),
        (json!({"additionalProperties": false}), json!({"a": "secret"}), "/a: unknown key; no key is named here"),
        (json!({"anyOf": [{"type": "null"}, {"minimum": 2}]}), json!(1), "must be at least 2"),
        (json!({"anyOf": [{"type": "null"}, {"const": 2}]}), json!("secret"), "must be one of: null, 2"),
        (json!({"oneOf": [tagged("a"), tagged("b")]}), json!({"kind": "b", "n": "secret"}), "/n: must be an integer"),
        (
            json!({"oneOf": [tagged("a"), tagged("b")]}),
            json!({"kind": "secret"}),
            r#"/kind: must fit the other keys, and be one of: "a", "b""#,
        ),
    ] {
        assert_eq!(faults(&document, &instance), [rule]);
    }
}

#[test]
fn only_common_formats_are_asserted() {
    for format in ["regex", "json-pointer", "int32", "path"] {
        assert!(is_valid(&json!({"format": format}), &json!("(")), "{format}");
    }
    for format in super::ASSERTED_FORMATS {
        assert!(!is_valid(&json!({"format": format}), &json!("(")), "{format}");
    }
}

#[test]
fn patterns_may_look_around_but_not_run_away() {
    let document = json!({"pattern": r"^(?!\.)\w+$"});
    assert!(is_valid(&document, &json!("a")) && !is_valid(&document, &json!(".a")));
    assert!(!is_valid(&json!({"pattern": r"^(a+)+\1(?=b)$"}), &json!("a".repeat(200))));
}

#[test]
fn a_place_sees_through_references_and_unions() {
    let schema = schema(&json!({
        "properties": {"a": {"anyOf": [{"$ref": "#/$defs/list"}, {"enum": ["x", null]}]}},
        "$defs": {"list": {"type": "array", "prefixItems": [{"type": "boolean"}], "items": {"type": "number"}}},
    }));
    let place = schema.root().key("a");
    assert_eq!(place.types(), Types::ARRAY | Types::STRING | Types::NULL);
    assert_eq!(place.listed_types(), Types::STRING | Types::NULL);
    assert_eq!((place.item(0).types(), place.item(7).types()), (Types::BOOLEAN, Types::NUMBER));
}

fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let to = |index| json!({"$ref": format!("#/$defs/{index}")});
    let links = (0..length).map(|index| (index.to_string(), link(to(index + 1))));
    let defs: Value = links.chain([(length.to_string(), json!({"type": "integer"}))]).collect();
    json!({"type": "object", "$ref": "#/$defs/0", "$defs": defs})
}

#[test]
fn long_and_branching_references_end() {
    for document in [
        chain(3000, |next| next),
        chain(3000, |next| json!({"properties": {"a": next}})),
        chain(60, |next| json!({"allOf": [next, next]})),
        chain(60, |next| json!({"anyOf": [next, next]})),
    ] {
        assert!(!is_valid(&document, &json!("text")));
    }
}

#[test]
fn a_deep_value_under_a_recursive_union_ends() {
    let branch = |key: &str| json!({"type": "object", "properties": {"next": {"$ref": "#"}, key: {}}});
    let document = json!({"anyOf": [branch("a"), branch("b"), branch("c")]});
    assert!(!is_valid(&document, &(0..60).fold(json!(1), |inner, _| json!({"next": inner}))));
}

#[test]
fn agrees_with_the_labels_of_the_samples() {
    const DELIBERATELY_ACCEPTED: [&str; 2] = ["draft-4-integer-with-a-fraction", "format-that-is-not-asserted"];
    for line in include_str!("../../tests/samples/schemas.jsonl").lines() {
        let group: Value = serde_json::from_str(line).unwrap();
        let id = group["id"].as_str().unwrap();
        let schema = Schema::new(group["schema"].clone(), UnknownKeys::Allow).unwrap();
        for test in group["tests"].as_array().unwrap() {
            let is_accepted = test["valid"] == true || DELIBERATELY_ACCEPTED.contains(&id);
            assert_eq!(schema.check(&test["data"]).is_empty(), is_accepted, "{id}: {}", test["data"]);
        }
    }
}
