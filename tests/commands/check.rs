use serde_json::{Value, json};

use crate::{tool, tooljig, two_tools};

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

#[test]
fn tells_what_each_server_loses_and_what_the_proxy_enforces() {
    let report = tooljig(&["check", "--json", "-"], two_tools()).json();
    assert_eq!(report["tools"][0]["alone"], json!({"llama_cpp": [], "ollama": []}));
    let (alone, proxied) = (&report["tools"][1]["alone"], &report["tools"][1]["proxied"]);
    assert_eq!(column(&alone["llama_cpp"], "effect"), ["not_enforced", "not_enforced"]);
    assert_eq!(column(&alone["ollama"], "pointer"), ["/properties/card/pattern", "/properties/sum/minimum"]);
    assert_eq!(proxied["llama_cpp"]["enforced"], json!(["type", "properties", "required", "pattern", "minimum"]));
    assert_eq!(column(&proxied["ollama"]["validated_only"], "keyword"), ["minimum"]);
}

#[test]
fn the_text_report_starts_with_its_answer() {
    let outcome = tooljig(&["check", "-"], two_tools());
    assert_eq!(outcome.status, 0);
    assert!(outcome.stdout.contains("    not enforced           #/properties/card/pattern: "), "{}", outcome.stdout);
    let summary = outcome.stdout.lines().next().unwrap();
    assert!(summary.starts_with("2 tools, about ") && summary.contains("mishandles 0 and Ollama 1"), "{summary}");
    let report = tooljig(&["check", "--json", "--context", "50", "-"], two_tools()).json();
    assert!(report["counted_by"] == "estimate" && report["warnings"][0].as_str().unwrap().contains("do not fit"));
}

#[test]
fn what_is_not_understood_is_never_passed() {
    let label = json!({"type": "string"});
    for file in [
        json!([{"name": "add_jar", "arguments": [{"name": "label", "type": "string"}]}]),
        json!({"name": "add_jar", "parameters": {"label": label}}),
        json!({"name": "add_jar", "parameters": {"type": "object", "fields": {"label": label}}}),
        json!({"$schema": "https://editor.test/schema.json", "theme": {"dark": true}}),
        json!({"swagger": "2.0", "definitions": {"Jar": label}}),
    ] {
        let outcome = tooljig(&["check", "-"], file.to_string());
        assert!(outcome.status == 2 && !outcome.stdout.contains("nothing is lost"), "{file}: {}", outcome.stdout);
    }
    let plain = json!([{"name": "now", "description": "The time", "annotations": {"readOnlyHint": true}}]);
    assert_eq!(tooljig(&["check", "-"], plain.to_string()).status, 0);
}

#[test]
fn an_openapi_document_gives_its_tools() {
    let document = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&document, "swagger: '2.0'\npaths:\n  /jars:\n    get: {}\n    delete: {operationId: empty}")
        .unwrap();
    let report = tooljig(&["check", "--json", document.path().to_str().unwrap()], "").json();
    assert_eq!(column(&report["tools"], "name"), ["get_jars", "empty"]);
}

#[test]
fn an_unusable_tool_fails_the_check_and_hides_no_other() {
    let file = json!([{"name": "odd", "parameters": "none"}, tool("far", &json!({"x": {"$ref": "other.json"}}))]);
    let outcome = tooljig(&["check", "--json", "-"], file.to_string());
    let tools = &outcome.json()["tools"];
    assert_eq!((outcome.status, &tools[0]["error"]["pointer"]), (1, &json!("")));
    assert_eq!(column(&tools[1]["proxied"]["unchecked"], "pointer"), ["/properties/x/$ref"]);
    assert_eq!(tools[1]["proxied"]["ollama"]["validated_only"], json!([]));
}

#[test]
fn warns_of_a_name_that_is_used_twice() {
    let report = tooljig(&["check", "--json", "-"], r#"[{"name": "a"}, {"name": "a"}]"#).json();
    assert_eq!(report["warnings"], json!(["more than one tool is named \"a\""]));
}

#[cfg(feature = "tokenizer")]
#[test]
fn counts_tokens_and_warns_when_they_crowd_the_context() {
    // One token for each run of text between spaces. Its truncation must not apply.
    let words = json!({
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"},
    });
    let tokenizer = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tokenizer, words.to_string()).unwrap();
    let check = |context: &str| {
        let args = ["check", "--json", "--tokenizer", tokenizer.path().to_str().unwrap(), "--context", context, "-"];
        tooljig(&args, r#"{"name": "f", "description": "Does it", "parameters": {"type": "object"}}"#).json()
    };
    assert_eq!(check("100")["tokens"], json!({"as_written": 11, "proxied": 11}));
    assert_eq!(check("100")["warnings"], json!([]));
    assert_eq!(check("20")["warnings"][0], "the tools take 11 of 20 tokens, which leaves 9 for the conversation");
    assert_eq!(check("10")["warnings"][0], "the tools take 11 tokens and do not fit in a context of 10");
}

#[test]
fn a_file_that_is_no_tokenizer_is_named() {
    let outcome = tooljig(&["check", "--tokenizer", "Cargo.toml", "-"], two_tools());
    assert_eq!(outcome.status, 2);
    assert!(
        ["error: Cargo.toml:", "tokenizer.json"].iter().all(|part| outcome.stderr.contains(part)),
        "{}",
        outcome.stderr
    );
}
