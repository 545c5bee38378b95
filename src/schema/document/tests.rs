use serde_json::{Value, json};

use super::ResolvedSchema;

#[track_caller]
fn reads_as(source: &Value, wanted: &Value) {
    let document = ResolvedSchema::new(source).unwrap();
    assert_eq!(document.root(), wanted);
    assert_eq!(document.ignored(), []);
}

/// What is left of `source`, and the pointer of each keyword that was ignored.
fn loosened(source: &Value) -> (Value, Vec<String>) {
    let document = ResolvedSchema::new(source).unwrap();
    (
        document.root().clone(),
        document.ignored().iter().map(|it| it.pointer.with_trailing_token(&it.keyword).to_string()).collect(),
    )
}

#[test]
fn rewrites_older_versions() {
    reads_as(
        &json!({"minimum": 1, "exclusiveMinimum": true, "exclusiveMaximum": false}),
        &json!({"exclusiveMinimum": 1}),
    );
    reads_as(&json!({"items": [{}], "additionalItems": false}), &json!({"prefixItems": [{}], "items": false}));
    reads_as(&json!({"items": {}, "additionalItems": false}), &json!({"items": {}}));
    reads_as(
        &json!({"dependencies": {"a": ["b"], "c": {"minProperties": 2.0}}}),
        &json!({"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"minProperties": 2}}}),
    );
}

#[test]
fn a_tilde_that_was_not_escaped_stands_for_itself_beside_one_that_was() {
    for (written, name) in [("a~b", "a~b"), ("a~1~b", "a/~b"), ("a~~0", "a~~"), ("a~01", "a~1")] {
        let (root, ignored) = loosened(&json!({"$ref": format!("#/$defs/{written}"), "$defs": {name: {"const": 1}}}));
        let definitions: Vec<&Value> = root["$defs"].as_object().unwrap().values().collect();
        assert_eq!(
            (root["$ref"].is_string(), definitions, ignored),
            (true, vec![&json!({"const": 1})], vec![]),
            "{written}"
        );
    }
}

#[test]
fn keywords_beside_a_reference_apply_only_after_version_7() {
    let source =
        |version| json!({"$schema": version, "$ref": "#/definitions/a", "maxLength": 1, "definitions": {"a": {}}});
    reads_as(&source("http://json-schema.org/draft-07/schema#"), &json!({"$ref": "#/$defs/a", "$defs": {"a": {}}}));
    reads_as(&source("my-own-dialect"), &json!({"$ref": "#/$defs/a", "maxLength": 1, "$defs": {"a": {}}}));
}

#[test]
fn reads_legacy_keywords() {
    reads_as(
        &json!({"type": "dict", "required": null, "description": 5, "properties": {
            "a": {"type": "FLOAT", "required": true, "maximum": "9"},
            "b": {"type": "any", "default": null},
            "c": "int",
            "d": {"type": ["str", "string", null], "properties": []},
        }}),
        &json!({"type": "object", "required": ["a"], "properties": {
            "a": {"type": "number", "maximum": 9},
            "b": {"default": null},
            "c": {"type": "integer"},
            "d": {"type": ["string", "null"], "properties": {}},
        }}),
    );
}

#[test]
fn nullable_adds_null() {
    reads_as(
        &json!({"type": "string", "enum": ["a"], "nullable": true}),
        &json!({"type": ["string", "null"], "enum": ["a", null]}),
    );
    reads_as(
        &json!({"title": "t", "allOf": [false], "nullable": true}),
        &json!({"title": "t", "anyOf": [{"allOf": [false]}, {"type": "null"}]}),
    );
}

#[test]
fn every_kind_of_local_reference_resolves() {
    let source = json!({
        "$id": "https://example.com/root.json",
        "components": {"schemas": {"a b": {"const": 0}}},
        "$defs": {"x": {"$anchor": "one", "const": 1}, "y": {"$id": "two.json", "const": 2}},
        "items": [{"const": 3, "$defs": {"pasted": {"const": 4}}}],
        "anyOf": [
            {"$ref": "#/components/schemas/a%20b"},
            {"$ref": "#one"},
            {"$ref": "https://example.com/two.json"},
            {"$ref": "#/items/0"},
            {"$ref": "#/$defs/pasted"},
        ],
    });
    let document = ResolvedSchema::new(&source).unwrap();
    for (index, branch) in document.root()["anyOf"].as_array().unwrap().iter().enumerate() {
        let target = document.resolve(branch["$ref"].as_str().unwrap()).unwrap();
        assert_eq!(target.schema["const"], index);
        assert_eq!(source.pointer(target.origin.as_str()).unwrap()["const"], index);
    }
}

#[test]
fn what_cannot_be_read_allows_more_and_is_listed() {
    let (left, ignored) = loosened(&json!({"items": {"type": "banana", "pattern": "(", "minLength": -1, "anyOf": []}}));
    assert_eq!(left, json!({"items": {}}));
    assert_eq!(ignored, ["/items/anyOf", "/items/minLength", "/items/pattern", "/items/type"]);
    assert_eq!(loosened(&json!({"pattern": "((a{1000}){1000}){1000}"})).0, json!({}));
    let closed = json!({"patternProperties": {"(": {}}, "additionalProperties": false});
    assert_eq!(loosened(&closed).0["additionalProperties"], true);
}

#[test]
fn loosening_a_part_never_tightens_the_whole() {
    let remote = json!({"$ref": "other.json"});
    let open = json!({"additionalProperties": true});
    assert_eq!(loosened(&json!({"not": remote})), (json!({}), vec!["/not".to_owned(), "/not/$ref".to_owned()]));
    assert_eq!(loosened(&json!({"oneOf": [remote, remote]})).0, json!({"allOf": [{"anyOf": [open, open]}]}));
}

#[test]
fn cuts_only_cycles_that_consume_nothing() {
    assert_eq!(loosened(&json!({"allOf": [{"$ref": "#"}]})), (json!({"allOf": [{}]}), vec!["/$ref".to_owned()]));
    let pair = json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}});
    assert_eq!(loosened(&pair).1, ["/$defs/b/$ref"]);
    reads_as(&json!({"items": {"$ref": "#"}}), &json!({"items": {"$ref": "#"}}));
}

#[test]
fn what_is_no_schema_is_an_error_with_a_pointer() {
    let pointer = |source| ResolvedSchema::new(&source).unwrap_err().pointer().to_owned();
    assert_eq!(pointer(json!([1])), "");
    assert_eq!(pointer(json!({"properties": {"a": {"type": 12}}})), "/properties/a/type");
    assert_eq!(pointer(json!({"properties": "a"})), "/properties");
    assert_eq!(pointer((0..200).fold(json!({}), |inner, _| json!({"items": inner}))), "");
}
