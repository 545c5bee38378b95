use serde_json::json;

use super::{tool, tool_with};

#[test]
fn reads_through_fences_encodings_and_debris() {
    let read = tool("read", "path");
    for text in [
        "```json\n{\"path\": \"a\"}\n```",
        "`{path: 'a',}`",
        r#"{"path": "a"}}"#,
        "{\"path\": \"a\"}\n</tool_call><|call|>",
        r#"[{"path": "a"}]"#,
        r#"{\"path\": \"a\"}"#,
        r#""\"{\\\"path\\\": \\\"a\\\"}\"""#,
        r#"{}{"path": "a"}"#,
        r#"{"path": "a", "path": "a"}"#,
        r#"{{"path": "a"}}"#,
    ] {
        read.repairs(text, r#"{"path":"a"}"#);
    }
}

#[test]
fn never_completes_or_cuts_text() {
    let read = tool("read", "path limit?:integer");
    for text in [
        r#"{"path": "a""#,
        r#"{"path": "a", "limit": 1"#,
        r#"{"path": "a"}{"path": "b"#,
        r#"{"path": "a"}, "limit": 1}"#,
        r#"{"path": "a"} but only the top"#,
        r#"{"path": "a"}b"}"#,
        r#""{\"path\": \"a""#,
        r#""a""#,
        "a",
    ] {
        read.refuses(text);
    }
}

#[test]
fn objects_run_together_are_calls_only_if_each_stands_alone() {
    tool("delete", "path? force?:boolean")
        .repairs("{\"Path\": \"a\"},\n{\"Path\": \"b\"}", r#"{"path":"a"} {"path":"b"}"#)
        .repairs(r#"{"path": "a", "force": true}{"force": true, "path": "a"}"#, r#"{"path":"a","force":true}"#)
        .refuses(r#"{"path": "a"}{"force": true}"#)
        .refuses(r#"{"path": "a"}{"path": "a", "force": true}"#)
        .refuses(r#"{"path": "a"}{"path": "b"}{"path": "a"}"#)
        .refuses(r#"{"path": "a"}{"path": "b", "dry_run": true}"#);
}

#[test]
fn no_arguments_are_an_empty_object() {
    for text in ["", " \n", "null", "None", "[]", r#""""#, r#""null""#, "{}{}"] {
        tool("now", "zone?").repairs(text, "{}");
    }
}

#[test]
fn what_clients_may_read_differently_is_a_fault_under_any_schema() {
    let anything = tool_with("call", json!(true));
    let deep = format!("{}1{}", r#"{"a":"#.repeat(5000), "}".repeat(5000));
    for text in [r#"{"a": [{"b": 1, "\u0062": 2}]}"#, r#"{"a": 1e999}"#, r#"{"a": "\ud800"}"#, "5", "[1, 2]", &deep] {
        anything.refuses(text);
    }
    assert_eq!(anything.fault(r#"{"a": [{"b": 1, "b": 2}]}"#).violations[0].pointer.as_str(), "/a/0/b");
}
