use serde_json::json;

use super::toolset;
use crate::chat::Call;
use crate::repair::{CallVerdict, Mode, review};

fn meant(written: &str, offered: &str) -> Option<String> {
    let tools = toolset(offered.split(' ').map(|name| (name, json!({}))));
    let CallVerdict::Repaired { mut calls, .. } = review(&Call::new(written, "{ }"), &tools, Mode::Repair) else {
        return None;
    };
    assert_eq!(calls[0].arguments, "{ }", "valid arguments keep their bytes");
    Some(calls.remove(0).name)
}

#[test]
fn finds_the_first_tool() {
    for (written, offered) in [
        ("readFile", "read_file read"),
        ("`read-file`\n", "read_file"),
        ("read()", "read"),
        ("functions.read:0", "read Read"),
        ("functions_read", "read"),
        ("default_api:read", "read todo_read"),
        ("repo_browser.search", "search"),
        ("mcp__files__read_file", "read_file"),
        ("mcp_files_read_file", "mcp__files__read_file"),
        ("files.read_file", "mcp__files__read_file mcp__web__read_file"),
        ("functions.readFile", "files/read_file"),
        ("create_issue", "github_create_issue github_list_issues"),
    ] {
        assert_eq!(meant(written, offered).as_deref(), offered.split(' ').next(), "{written}");
    }
}

#[test]
fn finds_no_tool() {
    for (written, offered) in [
        ("", "read"),
        ("READ", "read Read"),
        ("write", "todo_write todo_read"),
        ("lock", "unlock"),
        ("delete_files", "delete_file"),
        ("read", "read_file"),
        ("undo_delete", "delete"),
        ("dry_run.delete", "delete"),
        ("mcp__github__delete_branch", "delete_branch"),
        ("bank.pay", "pay"),
        ("call_user", "user"),
        ("delete_user", "force_delete_user force_push"),
        ("mcp__sandbox__close", "mcp__prod__close"),
        ("mcp__eu__close", "close mcp__eu__open"),
        ("close_ticket", "mcp__prod__close_ticket sandbox_close_ticket"),
        ("delete(path='a')", "delete"),
    ] {
        assert_eq!(meant(written, offered), None, "{written}");
    }
}

#[test]
fn an_unknown_name_lists_the_tools() {
    let tools = toolset([("a", json!({})), ("b", json!({}))]);
    let CallVerdict::Faulty(fault) = review(&Call::new("c", "{}"), &tools, Mode::Repair) else { panic!() };
    assert_eq!((fault.tool, fault.violations[0].rule.as_str()), (None, "unknown tool; the tools are a, b"));
}

#[test]
fn only_a_placeholder_gives_way_to_the_name_in_a_wrapper() {
    let tools = toolset([("read", super::parameters("path"))]);
    let verdict =
        |name| review(&Call::new(name, r#"{"name": "read", "arguments": {"path": "a"}}"#), &tools, Mode::Repair);
    let wanted = [Call::new("read", r#"{"path":"a"}"#)];
    assert!(matches!(verdict("tool_call"), CallVerdict::Repaired { calls, .. } if calls == wanted));
    assert!(matches!(verdict("describe_tool"), CallVerdict::Faulty(_)));
}
