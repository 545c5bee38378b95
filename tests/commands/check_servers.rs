//! `check` on MCP servers. They are Python scripts, so these tests need `python3`.

#![cfg(all(unix, feature = "mcp"))]

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{Outcome, tooljig};

const CALCULATOR: &str = "examples/calculator.py";
const AWKWARD: &str = "tests/proxy/attached/awkward.py";
const OPERATIONS: [&str; 4] = ["add", "subtract", "multiply", "divide"];

fn check(words: &[&str]) -> Outcome {
    tooljig(&[&["check", "--json"], words].concat(), "")
}

fn names(outcome: &Outcome) -> Vec<String> {
    outcome.json()["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

fn saved(text: &str) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let path = file.path().display().to_string();
    (file, path)
}

fn python(script: &str) -> Value {
    json!({"command": "python3", "args": [script]})
}

#[test]
fn a_command_is_started_and_its_tools_are_checked() {
    let outcome = tooljig(&["check", "--mcp", &format!("python3 {CALCULATOR}")], "");
    assert!(outcome.status == 0 && outcome.stdout.starts_with("4 tools, about "), "{}", outcome.stderr);
}

#[test]
fn an_editors_file_is_known_with_or_without_its_flag() {
    let with_comment = format!("// Mine.\n{}", json!({"servers": {"sums": python(CALCULATOR)}}));
    let with_schema = json!({"$schema": "editor.json", "mcpServers": {"sums": python(CALCULATOR)}}).to_string();
    for text in [with_comment, with_schema] {
        let (_file, path) = saved(&text);
        assert_eq!(names(&check(&[&path])), OPERATIONS);
        assert_eq!(names(&check(&["--mcp-config", &path])), OPERATIONS);
    }
    let (_file, path) = saved(r#"{"mcpServers": {"odd": {"args": []}}}"#);
    let Outcome { status, stderr, .. } = check(&[&path]);
    assert!(status == 2 && stderr.contains("odd") && stderr.contains("lists no MCP server"), "{stderr}");
}

#[test]
fn a_running_server_is_reached_at_its_url() {
    let mut command = Command::new("python3");
    let mut server =
        command.args([AWKWARD, "--http", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = format!("http://127.0.0.1:{port}/mcp?token=sesame");
    let (_file, path) =
        saved(&json!({"mcpServers": {"far": {"url": url, "headers": {"Authorization": "Bearer sesame"}}}}).to_string());
    let (with_key, without_key) = (check(&[&path]), check(&[&url]));
    server.kill().and_then(|()| server.wait()).unwrap();

    assert_eq!(names(&with_key).len(), 6, "every page");
    let Outcome { status, stderr, .. } = without_key;
    assert!(status == 2 && stderr.contains("401") && !stderr.contains("sesame"), "{stderr}");
}

#[test]
fn a_server_that_fails_says_why_and_hides_no_other() {
    let locked = format!("locked=python3 {AWKWARD} --unless Cargo.toml");
    let outcome = check(&["--mcp", &locked, "--mcp", &format!("python3 {CALCULATOR}")]);
    assert_eq!((outcome.status, names(&outcome)[0].as_str()), (2, "calculator__add"));
    assert!(outcome.json()["warnings"][0].as_str().unwrap().starts_with("`locked` gave no list"));
    assert_eq!(
        outcome.json()["servers"],
        json!([{"name": "calculator", "tools": 4, "tokens": outcome.json()["tokens"]}])
    );
    assert!(outcome.stderr.contains("the database is locked"), "{}", outcome.stderr);

    let silent = check(&["--mcp", "sleep 600", "--timeout", "0.1"]);
    assert!(silent.status == 2 && silent.stderr.contains("100ms"), "{}", silent.stderr);
}

#[test]
fn a_command_without_its_flag_is_not_run() {
    let Outcome { status, stderr, .. } = check(&[&format!("python3 {CALCULATOR}")]);
    assert!(status == 2 && stderr.contains("--mcp 'COMMAND'"), "{stderr}");
}
