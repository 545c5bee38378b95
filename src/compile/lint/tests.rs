use serde_json::{Value, json};

use super::Effect::{self, DisablesGrammar, FailsRequest, Hidden, Misread, NotEnforced};
use super::{Finding, SharedDefinitions, keywords_used, on_llama, on_ollama};
use crate::compile::{Target, prompt_schema};
use crate::schema::{Schema, UnknownKeys};

fn tool(argument: &Value) -> Value {
    json!({"type": "object", "properties": {"x": argument}})
}

/// Each effect, with its pointer from the argument down.
fn brief(findings: &[Finding]) -> Vec<(Effect, &str)> {
    findings.iter().map(|it| (it.effect, it.pointer.as_str().trim_start_matches("/properties/x"))).collect()
}

fn llama_cases() -> Vec<(Value, Effect, &'static str)> {
    vec![
        (json!(true), FailsRequest, ""),
        (json!({"type": "float"}), FailsRequest, "/type"),
        (json!({"$ref": "#"}), FailsRequest, "/$ref"),
        (json!({"default": {"$ref": "x"}}), FailsRequest, "/default/$ref"),
        (json!({"type": ["string", "null"], "pattern": "abc"}), FailsRequest, "/pattern"),
        (json!({"pattern": r"^\d$"}), DisablesGrammar, "/pattern"),
        (json!({"pattern": r"^[a\.]$"}), DisablesGrammar, "/pattern"),
        (json!({"type": "string", "maxLength": 2000}), DisablesGrammar, "/maxLength"),
        (json!({"pattern": "^.*$"}), Misread, "/pattern"),
        (json!({"items": {}}), Misread, "/items"),
        (json!({"allOf": [{"type": "string"}]}), Misread, "/allOf"),
        (json!({"properties": {"a": {"type": "null"}}, "required": ["b"]}), Misread, "/required"),
        (json!({"type": "number", "minimum": 0}), NotEnforced, "/minimum"),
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
    let with = |kind: &str| json!({"properties": {"x": {"$ref": "#/$defs/Id"}}, "$defs": {"Id": {"type": kind}}});
    let (first, same, other) = (with("string"), with("string"), with("integer"));
    let mut shared = SharedDefinitions::default();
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
