//! A program that uses the library as the docs at ac59137 describe it.
#![cfg(test)]

use std::process::ExitCode;

use serde_json::json;
use tooljig::{Schema, Target, UnknownKeys, to_gbnf, to_schema};

fn schema() -> Schema {
    let properties = json!({"port": {"type": "integer", "maximum": 9}, "tags": {"type": "array", "uniqueItems": true}});
    Schema::new(json!({"type": "object", "properties": properties, "required": ["port"]}), UnknownKeys::Reject).unwrap()
}

#[test]
fn a_schema_compiles_to_a_grammar_with_its_loosenings() {
    let compiled = to_gbnf(&schema()).unwrap();
    assert!(compiled.output.to_string().starts_with("root ::= "));
    assert_eq!(compiled.loosenings[0].pointer, "/properties/tags/uniqueItems");
}

#[test]
fn a_schema_compiles_for_each_server_with_its_limits() {
    for target in [Target::LlamaCpp, Target::Ollama, Target::Generic] {
        let output = to_schema(&schema(), target).unwrap().output;
        assert_eq!(output["properties"]["port"], json!({"type": "integer", "maximum": 9}), "{target:?}");
        assert_eq!((&output["required"], &output["additionalProperties"]), (&json!(["port"]), &json!(false)));
    }
}

#[test]
fn a_schema_that_nothing_fits_is_an_error_with_a_pointer() {
    let document = json!({"type": "object", "properties": {"a": {"enum": []}}, "required": ["a"]});
    let error = Schema::new(document, UnknownKeys::Allow).and_then(|it| to_gbnf(&it)).unwrap_err();
    assert!(error.pointer().starts_with("/properties/a"), "{error}");
}

const _: fn() -> ExitCode = tooljig::cli::run;
