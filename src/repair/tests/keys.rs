use serde_json::json;

use super::{parameters, tool, tool_with};
use crate::repair::CallVerdict;

#[test]
fn renames_by_spelling_form_and_meaning() {
    let pairs = [
        ("FILE-PATH", "filePath"),
        (" path:", "path"),
        ("contents", "content"),
        ("dir", "directory"),
        ("colour", "color"),
        ("qeury", "query"),
        ("comand", "command"),
        ("seperator", "separator"),
        ("pathh", "path"),
        ("file", "path"),
        ("filename", "file_path"),
        ("old_str", "oldText"),
        ("replacement", "new_string"),
        ("q", "query"),
        ("regex", "pattern"),
        ("working_dir", "cwd"),
        ("city_name", "city"),
        ("note_title", "title"),
        ("id", "noteId"),
        ("note_id", "id"),
        ("note_id", "note"),
        ("id", "note"),
        ("order", "order_id"),
    ];
    for (written, known) in pairs {
        tool("get_note", known).repairs(&format!(r#"{{"{written}": "n-1"}}"#), &format!(r#"{{"{known}":"n-1"}}"#));
    }
}

#[test]
fn never_renames_to_a_key_that_means_something_else() {
    let pairs = [
        ("exclude", "include"),
        ("min_size", "max_size"),
        ("new_text", "oldText"),
        ("case_sensitive", "ignore_case"),
        ("async", "sync"),
        ("unread", "read"),
        ("timeout", "timeout_ms"),
        ("timeout_ms", "timeout"),
        ("timeout_s", "timeout_ms"),
        ("size_kb", "size_mb"),
        ("start_x", "start_y"),
        ("value1", "value2"),
        ("arg0", "command"),
        ("input", "command"),
        ("context", "content"),
        ("comment", "command"),
        ("patch", "path"),
        ("county", "country"),
        ("contract", "contact"),
        ("employer", "employee"),
        ("latitude", "altitude"),
        ("user_id", "id"),
        ("id", "parent_id"),
        ("user_name", "user_id"),
        ("city_id", "city"),
        ("exclude_path", "path"),
        ("!path", "path"),
        ("offset", "start_line"),
        ("line", "lines"),
        ("-c", "-C"),
    ];
    for (written, known) in pairs {
        tool("get_note", known).refuses(&format!(r#"{{"{written}": "5"}}"#));
    }
    tool("list_issues", "project_id").refuses(r#"{"project": "atlas"}"#);
}

#[test]
fn a_loose_synonym_does_not_fill_an_optional_key() {
    tool("grep", "pattern path?").refuses(r#"{"pattern": "x", "filename": "*.rs"}"#);
    tool("grep", "pattern path?").repairs(r#"{"pattern": "x", "dir": "src"}"#, r#"{"pattern":"x","path":"src"}"#);
}

#[test]
fn a_short_form_with_two_readings_is_not_expanded() {
    tool("set_timer", "minimum?:integer seconds?:integer").refuses(r#"{"min": 7}"#);
    tool("set_timer", "minimum:integer minutes?:integer").refuses(r#"{"min": 7}"#);
    tool("set_timer", "min?:integer").refuses(r#"{"minimum": 7}"#);
    tool("read_manual", "second?:integer").refuses(r#"{"sec": 7}"#);
    tool("list", "description?").refuses(r#"{"desc": "date"}"#);
    tool("list", "path?").refuses(r#"{"dir": "asc"}"#);
    tool("roll", "minimum:integer").repairs(r#"{"min": 7}"#, r#"{"minimum":7}"#);
    tool("search", "minimum_price?:integer").repairs(r#"{"min_price": 7}"#, r#"{"minimum_price":7}"#);
}

#[test]
fn a_folder_is_not_taken_for_the_path_to_delete() {
    tool("delete_files", "path").refuses(r#"{"folder": "logs"}"#).repairs(r#"{"file": "a"}"#, r#"{"path":"a"}"#);
}

#[test]
fn two_candidates_are_a_fault() {
    tool("read", "filePath? file_path?").refuses(r#"{"filepath": "a"}"#);
    tool("read", "filePath directory?").refuses(r#"{"path": "a"}"#);
    tool("post", "content body?").refuses(r#"{"text": "a"}"#);
    tool("copy", "source_path dest_path").refuses(r#"{"path": "a", "dest_path": "b"}"#);
    tool("read", "path").refuses(r#"{"file": "a", "file_path": "b"}"#).refuses(r#"{"path": "a", "file": "b"}"#);
}

#[test]
fn an_alias_with_the_same_value_is_dropped() {
    tool("read", "path")
        .repairs(r#"{"path": "a", "file_path": "a"}"#, r#"{"path":"a"}"#)
        .repairs(r#"{"file": "a", "file_path": "a"}"#, r#"{"path":"a"}"#)
        .repairs(r#"{"file": null, "file_path": "a"}"#, r#"{"path":"a"}"#)
        .repairs(r#"{"path": "a", "file_path": ""}"#, r#"{"path":"a"}"#);
}

#[test]
fn drops_only_keys_that_say_nothing() {
    tool("read", "path")
        .repairs(r#"{"path": "a", "x": null, "y": "", "z": [], "tool": "read"}"#, r#"{"path":"a"}"#)
        .refuses(r#"{"path": "a", "follow": false}"#)
        .refuses(r#"{"path": "a", "depth": 0}"#)
        .refuses(r#"{"path": "a", "description": "look"}"#)
        .refuses(r#"{"path": "a", "tool": "write"}"#);
    tool("delete", "path").refuses(r#"{"path": "a", "only": []}"#).refuses(r#"{"path": "a", "dry_run": ""}"#);
    tool("edit", "old newText?").repairs(r#"{"old": "a", "new_text": ""}"#, r#"{"old":"a","newText":""}"#);
    tool("edit", "old newText?").refuses(r#"{"old": "a", "replacement": ""}"#);
}

#[test]
fn a_blank_that_may_be_an_order_is_not_dropped() {
    tool("update", "id assignee?:string|null").refuses(r#"{"id": "1", "owner": null}"#);
    tool("delete", "path dry_run?:boolean").refuses(r#"{"path": "a", "dry_run": ""}"#);
}

#[test]
fn opens_wrappers() {
    let wanted = r#"{"path":"a"}"#;
    tool("read", "path")
        .repairs(r#"{"args": "{\"path\": \"a\"}"}"#, wanted)
        .repairs(r#"{"read": {"path": "a"}}"#, wanted)
        .repairs(r#"{"type": "function", "function": {"name": "read", "arguments": {"file": "a"}}}"#, wanted)
        .repairs(r#"{"id": "call_1", "name": "functions.read", "input": {"path": "a"}, "path": "a"}"#, wanted)
        .repairs(r#"{"path": {"path": "a"}}"#, wanted)
        .repairs(r#"{"path": "a", "kwargs": {}}"#, wanted)
        .repairs(r#"{"type": "object", "path": "a"}"#, wanted)
        .refuses(r#"{"arguments": {"path": "a"}, "path": "b"}"#)
        .refuses(r#"{"arguments": {"path": "a"}, "params": {"path": "b"}}"#)
        .refuses(r#"{"name": "delete", "arguments": {"path": "a"}}"#)
        .refuses(r#"{"except": {"path": "a"}}"#)
        .refuses(r#"{"arguments": "a"}"#)
        .refuses(r#"{"type": "object", "properties": {"path": {"type": "string", "description": "a"}}}"#);
}

#[test]
fn a_real_parameter_is_no_wrapper() {
    tool("run", "command arguments?:object").refuses(r#"{"arguments": {"command": "ls"}}"#);
    tool("turn_on", "name? area?").repairs(r#"{"name": "turn_on", "arguments": {"area": "a"}}"#, r#"{"area":"a"}"#);
    let mut offer = tool("turn_on", "");
    offer.tools = super::toolset([("turn_on", parameters("name? area?")), ("turn_off", parameters(""))]);
    offer.refuses(r#"{"name": "turn_off", "arguments": {"area": "a"}}"#);
}

#[test]
fn nests_dotted_keys() {
    let schema = json!({"properties": {"a": {"properties": {"b": parameters("c:integer"), "d": {}}}, "x.y": {}}});
    tool_with("set", schema)
        .repairs(r#"{"a.b.c": "1", "a": {"d": 2}, "x.y": 3}"#, r#"{"a":{"d":2,"b":{"c":1}},"x.y":3}"#)
        .refuses(r#"{"a.d": 1, "a": {"d": 2}}"#);
}

#[test]
fn an_open_object_keeps_its_own_keys() {
    let mut schema = parameters("host note?");
    schema["additionalProperties"] = json!({"type": "string"});
    let labels = tool_with("set_labels", schema);
    assert!(matches!(labels.review(r#"{"host": "a", "Note": ""}"#), CallVerdict::Valid(_)));
    labels
        .repairs(r#"{"Host": "a", "Note": "", "tier": 2}"#, r#"{"host":"a","Note":"","tier":"2"}"#)
        .refuses(r#"{"host_name": "a"}"#)
        .refuses(r#"{"host": "a", "tier": null}"#);
}

#[test]
fn follows_the_branch_that_a_tag_names() {
    let branch =
        |tag, kind| json!({"properties": {"kind": {"const": tag}, "size": {"type": kind}}, "required": ["size"]});
    let schema = json!({
        "properties": {"item": {"$ref": "#/$defs/Item"}},
        "$defs": {"Item": {"type": "object", "oneOf": [branch("box", "integer"), branch("shirt", "string")]}},
    });
    tool_with("order", schema)
        .repairs(r#"{"item": {"kind": "Box", "Size": "3"}}"#, r#"{"item":{"kind":"box","size":3}}"#)
        .repairs(r#"{"item": {"kind": "shirt", "size": 3}}"#, r#"{"item":{"kind":"shirt","size":"3"}}"#)
        .refuses(r#"{"item": {"kind": "bag", "size": 3}}"#);
}
