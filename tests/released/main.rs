//! A program written against the library of 96d4e6b. It must compile and pass as it stands.
#![cfg(test)]

use std::collections::{BTreeSet, HashSet};
use std::error::Error;
use std::process::ExitCode;

use serde_json::{Value, json};
use tooljig::{Compiled, Grammar, Loosening, Schema, SchemaError, Target, UnknownKeys, to_gbnf, to_schema};

fn schema() -> Schema {
    let properties = json!({"port": {"type": "integer", "maximum": 9}, "tags": {"type": "array", "uniqueItems": true}});
    Schema::new(json!({"type": "object", "properties": properties, "required": ["port"]}), UnknownKeys::default())
        .unwrap()
}

#[test]
fn a_schema_compiles_to_a_grammar_with_its_loosenings() {
    let Compiled { output, loosenings, .. }: Compiled<Grammar> = to_gbnf(&schema()).unwrap().clone();
    assert!(output.to_string().starts_with("root ::= "));
    let loosening: Loosening = BTreeSet::from_iter(loosenings).pop_first().unwrap();
    let Loosening { pointer, keyword, reason, .. } = loosening.clone();
    assert_eq!((pointer.as_str(), keyword.as_str()), ("/properties/tags/uniqueItems", "uniqueItems"));
    assert!(loosening.to_string().contains(&reason));
    assert_eq!(json!(loosening), json!({"pointer": pointer, "keyword": keyword, "reason": reason}));
}

#[test]
fn a_schema_compiles_for_each_server_with_its_limits() {
    for target in HashSet::from([Target::LlamaCpp, Target::Ollama, Target::Generic]) {
        let output: Value = to_schema(&schema(), target).unwrap().output;
        assert_eq!(output["properties"]["port"], json!({"type": "integer", "maximum": 9}), "{target:?}");
        assert_eq!((&output["required"], &output["additionalProperties"]), (&json!(["port"]), &json!(false)));
    }
}

#[test]
fn a_schema_that_nothing_fits_is_an_error_with_a_pointer() {
    let document = json!({"type": "object", "properties": {"a": {"enum": []}}, "required": ["a"]});
    let error: SchemaError = Schema::new(document, UnknownKeys::Allow).and_then(|it| to_gbnf(&it)).unwrap_err();
    let boxed: Box<dyn Error + Send + Sync> = error.clone().into();
    assert_eq!(boxed.to_string(), format!("at #{}: {}", error.pointer(), error.reason()));
}

#[test]
fn the_types_cross_threads_and_the_command_is_a_function() {
    fn shareable<T: Send + Sync + std::fmt::Debug + 'static>() {}
    shareable::<(Schema, Compiled<Grammar>, Compiled<Value>, Target, UnknownKeys)>();
    let _: fn() -> ExitCode = tooljig::cli::run;
    assert_eq!(UnknownKeys::default(), UnknownKeys::Reject);
}
