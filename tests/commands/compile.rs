use serde_json::{Value, json};
use tooljig::{Schema, UnknownKeys, to_gbnf};

use crate::{tool, tooljig, two_tools};

#[test]
fn prints_the_grammar_and_nothing_else() {
    let document = json!({"type": "object", "properties": {"a": {"type": "integer"}}});
    for (flag, unknown_keys) in [("reject", UnknownKeys::Reject), ("allow", UnknownKeys::Allow)] {
        let outcome = tooljig(&["compile", "--to", "gbnf", "--unknown-keys", flag, "-"], document.to_string());
        let grammar = to_gbnf(&Schema::new(document.clone(), unknown_keys).unwrap()).unwrap().output;
        assert_eq!((outcome.status, outcome.stdout, outcome.stderr), (0, grammar.to_string(), String::new()));
    }
}

#[test]
fn loosenings_go_to_standard_error_and_depend_on_the_target() {
    let ollama = tooljig(&["compile", "--to", "schema", "--tool", "pay", "-"], two_tools());
    let card = json!({"type": "string", "pattern": "^[0-9]{4}$"});
    assert_eq!(ollama.json()["properties"], json!({"card": card, "sum": {"type": "number"}}));
    assert!(ollama.stderr.starts_with("pay: loosened `minimum` at #/properties/sum/minimum: "), "{}", ollama.stderr);

    let generic = tooljig(&["compile", "--to", "schema", "--target", "generic", "--tool", "pay", "-"], two_tools());
    assert_eq!((&generic.json()["properties"]["sum"]["minimum"], generic.stderr.as_str()), (&json!(1), ""));
}

#[test]
fn several_tools_give_a_call_to_any_of_them() {
    let outcome = tooljig(&["compile", "--to", "schema", "-"], two_tools());
    assert!(outcome.stderr.contains("any of 2 tools"));
    let fits = |name: &str, arguments: Value| {
        jsonschema::is_valid(&outcome.json(), &json!({"name": name, "arguments": arguments}))
    };
    assert!(fits("greet", json!({"who": "Ada"})) && fits("pay", json!({"card": "1234", "sum": 2})));
    assert!(!fits("pay", json!({"who": "Ada"})));
}

#[test]
fn shows_the_copy_that_the_model_reads() {
    let tools = tooljig(&["compile", "--to", "draft", "-"], two_tools()).json();
    assert_eq!(tools[1]["function"]["parameters"]["properties"]["sum"]["description"], "At least 1.");
}

#[test]
fn an_unknown_tool_gets_the_list_of_names() {
    let outcome = tooljig(&["compile", "--to", "gbnf", "--tool", "nope", "-"], two_tools());
    assert_eq!(outcome.status, 2);
    assert!(outcome.stderr.contains("greet, pay"), "{}", outcome.stderr);
}

#[test]
fn a_schema_that_nothing_satisfies_is_an_error_with_its_name_and_pointer() {
    let file = json!([
        tool("fine", &json!({})),
        tool("stuck", &json!({"n": {"type": "integer", "minimum": 2, "maximum": 1}}))
    ]);
    let outcome = tooljig(&["compile", "--to", "gbnf", "-"], file.to_string());
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, ""));
    assert!(outcome.stderr.starts_with("error: stuck: at #/properties/n"), "{}", outcome.stderr);
}

#[test]
fn a_file_that_powershell_saved_gives_the_same_result() {
    let text = format!("\u{FEFF}{:#}\n", serde_json::from_str::<Value>(&two_tools()).unwrap()).replace('\n', "\r\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let saved = tooljig(&["compile", "--to", "gbnf", file.path().to_str().unwrap()], "");
    assert_eq!((saved.status, saved.stdout), (0, tooljig(&["compile", "--to", "gbnf", "-"], two_tools()).stdout));
}
