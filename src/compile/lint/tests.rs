use serde_json::{Value, json};

use super::Effect::{self, FailsRequest, Hidden, Misread, NotEnforced};
use super::{LintFinding, SharedDefinitions, keywords_used, on_llama, on_ollama};
use crate::compile::{Target, prompt_schema};
use crate::schema::{Schema, UnknownKeys};

fn tool(argument: &Value) -> Value {
    json!({"type": "object", "properties": {"x": argument}})
}

/// Each effect, with its pointer from the argument down.
fn brief(findings: &[LintFinding]) -> Vec<(Effect, &str)> {
    findings.iter().map(|it| (it.effect, it.pointer.as_str().trim_start_matches("/properties/x"))).collect()
}

fn llama_cases() -> Vec<(Value, Effect, &'static str)> {
    vec![
        (json!(true), FailsRequest, ""),
        (json!({"type": "float"}), FailsRequest, "/type"),
        (json!({"$ref": "#"}), FailsRequest, "/$ref"),
        (json!({"enum": []}), FailsRequest, "/enum"),
        (json!({"anyOf": []}), FailsRequest, "/anyOf"),
        (json!({"type": "object", "properties": null}), FailsRequest, "/properties"),
        (json!({"type": "string", "maxLength": 10.0}), FailsRequest, "/maxLength"),
        (json!({"type": "string", "maxLength": u32::MAX}), FailsRequest, "/maxLength"),
        (json!({"type": "string", "minLength": 3000}), FailsRequest, "/minLength"),
        (json!({"type": "array", "maxItems": 2000}), FailsRequest, "/maxItems"),
        (json!({"type": "integer", "exclusiveMinimum": true}), FailsRequest, "/exclusiveMinimum"),
        (json!({"properties": {"a]": {}}, "additionalProperties": true}), FailsRequest, "/properties/a]"),
        (json!({"pattern": "^(a$"}), FailsRequest, "/pattern"),
        (json!({"pattern": "^a{3000}$"}), FailsRequest, "/pattern"),
        (json!({"pattern": "^é+$"}), FailsRequest, "/pattern"),
        (json!({"items": {"enum": [1]}, "maxItems": 1999}), FailsRequest, "/maxItems"),
        (json!({"pattern": "^.*$"}), Misread, "/pattern"),
        (json!({"pattern": "^[^/]+$"}), Misread, "/pattern"),
        (json!({"pattern": r"^ab\.?$"}), Misread, "/pattern"),
        (json!({"pattern": "^a|b$"}), Misread, "/pattern"),
        (json!({"allOf": [{"properties": {"a": {}}}]}), Misread, "/allOf"),
        (json!({"allOf": [{"minLength": 1}, {"maxLength": 2}]}), Misread, "/allOf"),
        (json!({"properties": {"a": {"type": "null"}}, "required": ["b"]}), Misread, "/required"),
        (json!({"type": ["string", "null"], "pattern": "abc"}), NotEnforced, "/pattern"),
        (json!({"pattern": r"^.\d$"}), NotEnforced, "/pattern"),
        (json!({"pattern": r"^[a\.]$"}), NotEnforced, "/pattern"),
        (json!({"pattern": "^(?=a)a$"}), NotEnforced, "/pattern"),
        (json!({"type": "string", "maxLength": 5000}), NotEnforced, "/maxLength"),
        (json!({"type": "number", "minimum": 0}), NotEnforced, "/minimum"),
        (json!({"type": "integer", "minimum": 0, "exclusiveMinimum": true}), NotEnforced, "/exclusiveMinimum"),
        (json!({"pattern": "^a+$", "maxLength": 2000}), NotEnforced, "/maxLength"),
    ]
}

fn ollama_cases() -> Vec<(Value, Effect, &'static str)> {
    vec![
        (json!(true), FailsRequest, ""),
        (json!({"required": true}), FailsRequest, "/required"),
        (json!({"anyOf": [{"description": 1}]}), FailsRequest, "/anyOf/0/description"),
        (json!({"oneOf": [true]}), Hidden, "/oneOf"),
        (json!({"type": "array", "items": {"minimum": 1}, "maxItems": 2, "title": "X"}), Hidden, "/maxItems"),
    ]
}

#[test]
fn finds_what_llama_gets_wrong() {
    for (argument, effect, pointer) in llama_cases() {
        let findings = on_llama(&tool(&argument), &mut SharedDefinitions::default());
        assert_eq!(brief(&findings), [(effect, pointer)], "{argument}");
    }
}

#[test]
fn finds_nothing_in_what_llama_gets_right() {
    for argument in [
        json!({}),
        json!({"items": {}, "default": {"$ref": "x"}}),
        json!({"properties": {"$ref": {"type": "string"}, "größe": {}}, "additionalProperties": true}),
        json!({"type": "string", "maxLength": 2000}),
        json!({"type": "array", "minItems": 1, "maxItems": 2000}),
        json!({"type": "integer", "minimum": 0.5}),
        json!({"allOf": [{"type": "integer", "minimum": 1}, {"type": "integer", "maximum": 3}]}),
        json!({"allOf": [{"properties": {"a": {}}, "required": ["a"]}]}),
        json!({"pattern": r"^(?:[a\-z]|é)+\.?x*?$"}),
    ] {
        assert_eq!(on_llama(&tool(&argument), &mut SharedDefinitions::default()), [], "{argument}");
    }
}

#[test]
fn finds_what_llama_gets_wrong_about_a_whole_tool() {
    let long = "k".repeat(129);
    let place = format!("/properties/{long}");
    for (schema, effect, pointer) in [
        (json!({"anyOf": [tool(&json!({}))]}), Misread, "/anyOf"),
        (json!({"type": ["object", "null"], "properties": {}}), Misread, "/type"),
        (json!({"properties": {&long: {}}, "additionalProperties": true}), FailsRequest, &place),
    ] {
        assert_eq!(brief(&on_llama(&schema, &mut SharedDefinitions::default())), [(effect, pointer)], "{schema}");
    }
}

#[test]
fn finds_what_ollama_gets_wrong() {
    for (argument, effect, pointer) in ollama_cases() {
        assert_eq!(brief(&on_ollama(&tool(&argument))), [(effect, pointer)], "{argument}");
    }
    assert_eq!(
        brief(&on_ollama(&json!({"type": ["object"], "anyOf": []}))),
        [(FailsRequest, "/type"), (Hidden, "/anyOf")]
    );
}

#[test]
fn the_prompt_schema_has_none_of_the_faults() {
    for (argument, ..) in llama_cases().into_iter().chain(ollama_cases()) {
        let schema = Schema::new(tool(&argument), UnknownKeys::Reject).unwrap();
        let llama = on_llama(&prompt_schema(&schema, Target::LlamaCpp), &mut SharedDefinitions::default());
        assert!(llama.iter().all(|finding| finding.effect == NotEnforced), "{argument}: {llama:?}");
        let ollama = on_ollama(&prompt_schema(&schema, Target::Ollama));
        assert!(ollama.iter().all(|finding| finding.effect == Hidden), "{argument}: {ollama:?}");
    }
}

#[test]
fn a_definition_clashes_only_with_a_different_one() {
    let with = |id: Value| json!({"properties": {"x": {"$ref": "#/$defs/Id"}}, "$defs": {"Id": id}});
    let [plain, first, same, other] =
        [json!({"type": "string"}), json!({"const": 1}), json!({"const": 1}), json!({"const": 2})].map(with);
    let mut shared = SharedDefinitions::default();
    assert_eq!(on_llama(&plain, &mut shared), []);
    assert_eq!(on_llama(&first, &mut shared), []);
    assert_eq!(on_llama(&same, &mut shared), []);
    assert_eq!(brief(&on_llama(&other, &mut shared)), [(Misread, "/$ref")]);
}

#[test]
fn lists_the_keywords_that_limit() {
    let document =
        json!({"properties": {"minimum": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"maxLength": 1, "format": "ssn"}}});
    let schema = Schema::new(document, UnknownKeys::Reject).unwrap();
    assert_eq!(Vec::from_iter(keywords_used(&schema)), ["properties", "maxLength", "$ref"]);
}
