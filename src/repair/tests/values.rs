use serde_json::{Value, json};

use super::{Offer, parameters, tool, tool_with};

/// Checks what becomes of each written value under `key`. An empty result stands for a fault.
#[track_caller]
fn converts(key: &str, schema: &Value, cases: &[(&str, &str)]) {
    let offer: Offer = tool_with("call", json!({"properties": {key: schema}, "required": [key]}));
    for (written, wanted) in cases {
        let arguments = format!(r#"{{"{key}": {written}}}"#);
        match *wanted {
            "" => offer.refuses(&arguments),
            _ => offer.repairs(&arguments, &format!(r#"{{"{key}":{wanted}}}"#)),
        };
    }
}

#[test]
fn numbers_keep_their_digits_and_are_never_rounded() {
    let big = "123456789012345678901234567890";
    let repaired = [(r#"" -12 ""#, "-12"), (r#""5.0""#, "5"), (&format!(r#""{big}""#), big), (r#"["7"]"#, "7")];
    converts("n", &json!({"type": "integer"}), &repaired);
    for text in
        ["007", "1,000", "1.000", "5s", "2.5", "1e3", "9007199254740993.5", "five", "0x10", "+5", "", "null", "1-5"]
    {
        converts("n", &json!({"type": "integer"}), &[(&format!(r#""{text}""#), "")]);
    }
    converts("n", &json!({"type": "integer", "maximum": 9}), &[("2.5", ""), ("10", ""), (r#""10""#, ""), ("true", "")]);
    converts("n", &json!({"type": "number"}), &[(r#""2.50""#, "2.50"), (r#""40%""#, ""), (r#""1e999""#, "")]);
    converts("n", &json!({"type": "number"}), &[(r#""1.500""#, ""), (r#""0.125""#, "0.125")]);
    converts("n", &json!({"type": "string"}), &[("3.10", r#""3.10""#), ("true", ""), ("null", "")]);
}

#[test]
fn booleans_come_only_from_words() {
    let cases = [(r#""FALSE""#, "false"), (r#""yes""#, "true"), ("1", ""), (r#""maybe""#, ""), (r#""""#, "")];
    converts("on", &json!({"type": "boolean"}), &cases);
    converts("on", &json!({"enum": ["true", "false"]}), &[("true", r#""true""#)]);
}

#[test]
fn enum_members_differ_only_in_spelling() {
    let cases = [(r#""In Progress""#, r#""in_progress""#), (r#""progress""#, ""), (r#""C""#, ""), (r#""-date""#, "")];
    converts("state", &json!({"enum": ["in_progress", "c++", "date"]}), &cases);
    converts("state", &json!({"enum": ["ab", "AB"]}), &[(r#""Ab""#, ""), (r#""'AB'""#, r#""AB""#)]);
    converts("unit", &json!({"enum": ["1m", "MB", "c"]}), &[(r#""1M""#, ""), (r#""Mb""#, ""), (r#""C""#, r#""c""#)]);
    converts("level", &json!({"enum": [1, 2]}), &[(r#""2""#, "2"), (r#""3""#, "")]);
    let auto_or_number = json!({"anyOf": [{"const": "auto"}, {"type": "integer"}]});
    converts("size", &auto_or_number, &[(r#""AUTO""#, r#""auto""#), (r#""5""#, "5")]);
}

#[test]
fn one_item_becomes_a_list_unless_it_would_need_splitting() {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    converts("paths", &strings, &[(r#""a.txt""#, r#"["a.txt"]"#), (r#"[["a", "b"]]"#, r#"["a","b"]"#)]);
    converts("paths", &strings, &[(r#"{"item": ["a"]}"#, r#"["a"]"#), (r#"{"items": ["a"]}"#, r#"["a"]"#)]);
    for text in ["a,b", "a b", "a;b", "a\\nb", "[a, b]", "['a', 'b'", "", "null", "none"] {
        converts("paths", &strings, &[(&format!(r#""{text}""#), "")]);
    }
    converts("queries", &strings, &[(r#""night trains""#, r#"["night trains"]"#), (r#""this, that""#, "")]);
    let integers = json!({"type": "array", "items": {"type": "integer"}});
    converts("ids", &integers, &[("4", "[4]"), (r#""4""#, "[4]"), (r#""1,2""#, ""), (r#""(1, 2)""#, "[1,2]")]);
    converts("rows", &json!({"type": "array", "items": integers}), &[("[1, 2]", ""), ("1", "")]);
    let objects = json!({"type": "array", "items": parameters("value:integer")});
    let one = r#"[{"value":1}]"#;
    converts("rows", &objects, &[(r#"{"value": 1}"#, one), (r#""{'value': 1}""#, one), ("{}", "")]);
}

#[test]
fn a_list_becomes_a_value_only_if_it_has_one_item() {
    converts("command", &json!({"type": "string"}), &[(r#"["ls"]"#, r#""ls""#), (r#"["ls", "-l"]"#, ""), ("[]", "")]);
}

#[test]
fn a_structure_becomes_text_only_where_json_is_wanted() {
    tool("write", "path content")
        .repairs(r#"{"path": "a.json", "content": {"value": 1.0}}"#, r#"{"path":"a.json","content":"{\"value\":1.0}"}"#)
        .repairs(r#"{"path": "a.json", "content": [1]}"#, r#"{"path":"a.json","content":"[1]"}"#)
        .repairs(r#"{"path": "a", "content": {"type": "string", "value": "x"}}"#, r#"{"path":"a","content":"x"}"#)
        .refuses(r#"{"path": "a.yaml", "content": {"a": 1}}"#)
        .refuses(r#"{"path": "a.txt", "content": ["one", "two"]}"#)
        .refuses(r#"{"path": "a.json", "content": ["{", "}"]}"#)
        .refuses(r#"{"path": "a.json", "content": {"type": "string"}}"#)
        .refuses(r#"{"path": {"dir": "a"}, "content": "x"}"#);
    tool("edit", "path old_text").refuses(r#"{"path": "a.json", "old_text": {"a": 1}}"#);
    converts("filter", &json!({"type": "string", "description": "As JSON."}), &[(r#"{"a": 1}"#, r#""{\"a\":1}""#)]);
    converts("query", &json!({"type": "string"}), &[(r#"{"type": "regex", "value": "a"}"#, "")]);
}

#[test]
fn a_blank_optional_key_is_left_out_unless_it_may_be_an_answer() {
    let schema = json!({"properties": {
        "limit": {"type": "integer"},
        "tags": {"type": "array"},
        "zip": {"enum": ["gzip", "zstd"]},
        "due": {"type": "string", "format": "date"},
        "owner": {"type": ["integer", "null"]},
        "page": {"type": ["integer", "null"], "default": null},
    }});
    tool_with("update", schema)
        .repairs(r#"{"limit": "None", "tags": "", "zip": "null", "due": "", "page": ""}"#, "{}")
        .repairs(r#"{"owner": "null"}"#, r#"{"owner":null}"#)
        .refuses(r#"{"owner": ""}"#)
        .refuses(r#"{"limit": "none"}"#)
        .refuses(r#"{"limit": "all"}"#)
        .refuses(r#"{"zip": "None"}"#);
}

#[test]
fn valid_parts_of_a_faulty_call_stay_as_they_are() {
    tool("put", "id:integer|string body note:string|null n:integer").repairs(
        r#"{"id": "007", "body": "[1]", "note": "null", "n": "1"}"#,
        r#"{"id":"007","body":"[1]","note":"null","n":1}"#,
    );
}

#[test]
fn a_default_is_never_filled_in() {
    let schema = json!({"properties": {"n": {"type": "integer", "default": 1}}, "required": ["n"]});
    tool_with("call", schema).refuses("{}").refuses(r#"{"n": null}"#).refuses("");
}
