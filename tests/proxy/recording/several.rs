//! `replay` of a folder, and of several files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{REPAIRABLE, Recorded, read, replay};
use crate::rig::{Ask, Backend, GOOD_ADD, Reply, Upstream, ask_add, tool};

/// A folder with `a.json`, whose call was repaired, and `c.json`, whose call was valid.
fn two_recordings() -> (TempDir, [PathBuf; 2]) {
    let replies = [REPAIRABLE, GOOD_ADD].map(|arguments| Reply::call("add", arguments));
    let (recorded, folder) = (Recorded::start(Backend::Generic, &["--record-all"], replies), TempDir::new().unwrap());
    let files = ["a.json", "c.json"].map(|name| folder.path().join(name));
    for file in &files {
        // Written anew, so that the client's body has line breaks.
        fs::write(file, format!("{:#}", read(&recorded.turn(&ask_add()).1))).unwrap();
    }
    (folder, files)
}

/// The exit status, and each recording's result with the name of its file.
fn results(path: &Path, flags: &[&str]) -> (i32, Vec<String>) {
    let (status, text) = replay(path, flags);
    let result = |line: &str| {
        let (result, rest) = line.split_once(' ').filter(|(result, _)| !result.is_empty())?;
        Some(format!("{result} {}", Path::new(rest.trim().split(": ").next()?).file_name()?.display()))
    };
    (status, text.lines().take_while(|line| !line.is_empty()).filter_map(result).collect())
}

#[test]
fn each_recording_of_a_folder_gets_a_result_and_the_worst_is_the_exit_status() {
    let (folder, [a, c]) = two_recordings();
    for other in ["notes.txt", "._a.json", "d.json.part"] {
        fs::write(folder.path().join(other), "?").unwrap();
    }
    let expect = |status, lines: &[&str]| (status, lines.iter().map(|line| (*line).to_owned()).collect());
    assert_eq!(results(folder.path(), &[]), expect(0, &["same a.json", "same c.json"]));
    assert_eq!(results(&c, &[a.to_str().unwrap(), "-v"]), expect(0, &["same c.json", "same a.json"]));

    let unrepaired = ["--no-repair", "--max-retries=0", "--on-failure=pass"];
    assert_eq!(results(folder.path(), &unrepaired), expect(1, &["differs a.json", "same c.json"]));
    assert!(replay(folder.path(), &unrepaired).1.contains(REPAIRABLE));
    // A retry is more than the recording holds.
    assert_eq!(results(folder.path(), &["--no-repair"]), expect(2, &["error a.json", "same c.json"]));

    fs::write(folder.path().join("b.json"), &fs::read(&a).unwrap()[..200]).unwrap();
    assert_eq!(results(folder.path(), &unrepaired), expect(2, &["differs a.json", "error b.json", "same c.json"]));
    let summary = replay(folder.path(), &[]).1.lines().last().unwrap().to_owned();
    assert_eq!(summary.matches(char::is_numeric).collect::<Vec<_>>(), ["3", "2", "1"], "{summary}");
}

#[test]
fn an_empty_folder_or_a_missing_file_is_an_error_that_hides_no_other() {
    let ((folder, [a, _]), empty) = (two_recordings(), TempDir::new().unwrap());
    assert_eq!(replay(empty.path(), &[]).0, 2);
    let missing = folder.path().join("missing.json");
    let (status, lines) = results(empty.path(), &[missing.to_str().unwrap(), a.to_str().unwrap()]);
    assert_eq!((status, &lines[1..]), (2, &["error missing.json", "same a.json"].map(str::to_owned)[..]));
}

#[test]
fn json_has_a_line_for_each_recording_and_a_real_server_is_asked_for_each() {
    let (folder, _) = two_recordings();
    fs::write(folder.path().join("b.json"), "{}").unwrap();
    let replies = [r#"{"a": 1, "b": 2}"#, GOOD_ADD].map(|arguments| Reply::call("add", arguments));
    let upstream = Upstream::start(Backend::Generic, replies);
    let mut command = Command::new(env!("CARGO_BIN_EXE_tooljig"));
    command.arg("replay").arg(folder.path()).args(["--json", "--upstream", &upstream.url(), "--skip-check=all"]);
    let output = command.output().unwrap();
    let line = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let name = Path::new(line["file"].as_str().unwrap()).file_name().unwrap().to_str();
        json!([name, line["result"], line["error"].is_string(), line["recording"]["outcome"]])
    };
    let expected = json!([
        ["a.json", "differs", false, "unchanged"],
        ["b.json", "error", true, null],
        ["c.json", "same", false, "unchanged"],
    ]);
    assert_eq!(String::from_utf8(output.stdout).unwrap().lines().map(line).collect::<Value>(), expected);
    assert_eq!((output.status.code(), upstream.generations().len()), (Some(2), 2));
}

#[test]
fn a_stop_is_the_same_only_for_the_same_value() {
    let limited =
        json!({"type": "object", "properties": {"euros": {"type": "integer", "maximum": 1000}}, "required": ["euros"]});
    let ask = Ask::new("Send 5000 euros, or else 3000.").tool(tool("send", "Send money.", &limited));
    let insists = |euros: u32| std::iter::repeat_n(Reply::call("send", &json!({"euros": euros}).to_string()), 4);
    let recorded = Recorded::start(Backend::Generic, &[], insists(5000));
    let file = recorded.turn(&ask).1;
    assert_eq!(read(&file)["outcome"], "conflict");
    for (euros, status) in [(5000, 0), (3000, 1)] {
        let upstream = Upstream::start(Backend::Generic, insists(euros));
        let (found, text) = replay(&file, &["--upstream", &upstream.url()]);
        assert_eq!(found, status, "{text}");
    }
}
