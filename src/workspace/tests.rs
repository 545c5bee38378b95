//! Conversations as agents send them, and what they show of a file.

mod claims;
mod fits;
mod flaws;
mod patches;
mod reads;
mod reference;
mod retries;

use serde_json::{Value, json};

use super::{FileCall, Problem, Workspace, are_equal_but_for_times, is_failure};
use crate::chat::{Call, History};

const PATH: &str = "src/gate.py";
const GATE: &str = "LIMIT = 3\n\ndef gate(key):\n    if key.uses > LIMIT:\n        return None\n    if key.lost:\n        return None\n    return key\n";

/// The messages of a conversation that the user has opened.
#[derive(Clone)]
struct Talk(Vec<Value>);

impl Talk {
    fn new() -> Self {
        Self(vec![json!({"role": "system", "content": "Working directory: /home/ana/app\n"})]).user("Raise the limit.")
    }

    fn user(mut self, text: &str) -> Self {
        self.0.push(json!({"role": "user", "content": text}));
        self
    }

    /// Every call has the same id, as with some clients.
    fn step(mut self, name: &str, arguments: &Value, result: &str) -> Self {
        let call = json!({"id": "0", "function": {"name": name, "arguments": arguments.to_string()}});
        self.0.push(json!({"role": "assistant", "tool_calls": [call]}));
        self.0.push(json!({"role": "tool", "tool_call_id": "0", "content": result}));
        self
    }

    fn read(self, result: &str) -> Self {
        self.step("read", &json!({"path": PATH}), result)
    }

    fn edit(self, old: &str, new: &str, result: &str) -> Self {
        self.step("edit", &json!({"path": PATH, "oldText": old, "newText": new}), result)
    }

    fn with<T>(&self, look: impl FnOnce(&Workspace) -> T) -> T {
        let history = History::of_json(&self.0);
        look(&Workspace::new(&history, |call| FileCall::of(call, None)))
    }

    /// The whole file, if it is surely current.
    fn text_of(&self, path: &str) -> Option<String> {
        self.with(|workspace| Some(workspace.file(path).whole().filter(|it| it.is_current)?.text[1..].to_owned()))
    }

    fn verdict(&self, call: &FileCall) -> Verdict {
        let findings = self.with(|workspace| workspace.examine(call, true));
        match (findings.objections.first(), &findings.repaired[..]) {
            (Some(objection), _) => Verdict::Doubted(objection.problem),
            (None, []) => Verdict::Untouched,
            (None, texts) => Verdict::Repaired(texts.iter().map(|it| it.text.clone()).collect()),
        }
    }

    fn on_edit(&self, old: &str, new: &str) -> Verdict {
        self.verdict(&edit(old, new))
    }

    fn text(&self) -> Option<String> {
        self.text_of(PATH)
    }
}

#[derive(Debug, Eq, PartialEq)]
enum Verdict {
    Untouched,
    Repaired(Vec<String>),
    Doubted(Problem),
}

fn repaired(old: &str, new: &str) -> Verdict {
    Verdict::Repaired(vec![old.to_owned(), new.to_owned()])
}

fn edit(old: &str, new: &str) -> FileCall {
    edits(&[(old, new)])
}

fn edits(pairs: &[(&str, &str)]) -> FileCall {
    let edits: Vec<Value> = pairs.iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect();
    file_call("edit", &json!({"path": PATH, "edits": edits}))
}

fn write(content: &str) -> FileCall {
    file_call("write", &json!({"path": PATH, "content": content}))
}

fn file_call(name: &str, arguments: &Value) -> FileCall {
    FileCall::of(&Call::new(name, arguments.to_string()), None)
}

fn numbered(text: &str, line: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, text)| line(index + 1, text)).collect::<Vec<_>>().join("\n")
}

fn tabbed(text: &str) -> String {
    numbered(text, |number, line| format!("{number}\t{line}"))
}

#[test]
fn calls_are_recognised_by_their_arguments() {
    let pair = json!({"oldText": "a", "newText": "b"});
    for (kind, name, arguments) in [
        ("Edit", "Edit", json!({"file_path": "x", "old_string": "a", "new_string": "b", "replace_all": true})),
        ("Edit", "edit", json!({"path": "x", "before": "a", "after": "b"})),
        ("Edit", "editor", json!({"path": "x", "old_text": "a", "new_text": "b", "insert_line": null})),
        ("Edit", "fs__edit_file", json!({"path": "x", "edits": [pair, pair], "dryRun": false})),
        ("Edit", "tool7", json!({"command": "str_replace", "path": "x", "old_str": "a", "new_str": "b"})),
        ("Write", "create_new_file", json!({"filepath": "x", "contents": "a"})),
        ("Write", "str_replace_editor", json!({"command": "create", "path": "x", "file_text": "a"})),
        ("Read", "mcp__fs__read_text_file", json!({"path": "x"})),
        ("Read", "read_files", json!({"files": [{"path": "x"}]})),
        ("Read", "exec_command", json!({"cmd": "sed -n '1,200p' x"})),
        ("Patch", "apply_patch", json!({"patchText": "*** Begin Patch\n*** Delete File: x\n*** End Patch"})),
        ("Harmless", "grep_search", json!({"pattern": "a", "path": "x"})),
        ("Harmless", "read_lints", json!({"path": "x"})),
        ("Harmless", "TodoWrite", json!({"todos": []})),
        ("Unknown", "edit_file", json!({"path": "x", "edits": [pair], "dryRun": true})),
        ("Unknown", "replace", json!({"path": "x", "search": "a+", "replace": "b", "regex": true})),
        ("Unknown", "rename_symbol", json!({"file": "x", "old_name": "a", "new_name": "b"})),
        ("Unknown", "append_file", json!({"path": "x", "content": "a"})),
        ("Unknown", "write_file", json!({"path": "x", "content": "a", "mode": "append"})),
        ("Unknown", "edit_existing_file", json!({"filepath": "x", "changes": "// ... existing code ..."})),
        ("Unknown", "find_and_fix", json!({"path": "x"})),
        ("Read", "bash", json!({"command": "cd src && head -n 20 x"})),
        ("Harmless", "bash", json!({"command": "cd src && grep -in 'a|b>' x 2>/dev/null | head; git diff"})),
        ("Command", "bash", json!({"command": "cat x > y"})),
        ("Command", "bash", json!({"command": "sed -i s/a/b/ x"})),
        ("Command", "bash", json!({"command": "ls && git checkout x"})),
        ("Command", "bash", json!({"command": "find . -name x -delete"})),
        ("Command", "bash", json!({"command": "echo \"$(make)\""})),
    ] {
        let found = format!("{:?}", file_call(name, &arguments));
        assert!(found.starts_with(kind), "{name} {arguments}: {found}");
    }
}

#[test]
fn a_file_follows_the_edits_that_worked() {
    let (read, raised) = (Talk::new().read(GATE), GATE.replace("= 3", "= 9"));
    for result in [
        "Edit applied successfully.\n\nERROR [1:1] unused",
        "```diff\n-LIMIT = 3",
        "The file /no/error/src/gate.py has been updated successfully. (no need to read it again)",
        "Wall time: 0.0 seconds\nOutput:\nExit code: 0\nWall time: 0.1 seconds\nOutput:\nSuccess. Updated:\nM src/gate.py",
        "<result>\nContent replaced in file: src/gate.py\n</result>",
    ] {
        assert_eq!(read.clone().edit("= 3", "= 9", result).text(), Some(raised.clone()), "{result}");
    }
    let missed = read.clone().edit("= 4", "= 9", "Error: could not find the text");
    assert_eq!(missed.text().as_deref(), Some(GATE));
    assert_eq!(missed.step("write", &json!({"path": PATH, "content": "x\n"}), "Wrote 2 bytes").text().unwrap(), "x\n");
    let unmoved = read
        .step("grep", &json!({"pattern": "LIMIT"}), "src/gate.py:1")
        .step("write", &json!({"path": "src/other.py", "content": ""}), "Done")
        .read("File unchanged since last read.")
        .step("bash", &json!({"command": "ls"}), "src")
        .user("<environment_details>Open tabs: src/gate.py</environment_details>")
        .user("Go on.");
    assert_eq!(unmoved.text().as_deref(), Some(GATE));
}

#[test]
fn a_file_is_not_current_after_whatever_may_have_changed_it_unseen() {
    let read = || Talk::new().read(GATE);
    for talk in [
        read().user("I have edited gate.py. Go on."),
        read().user("<system-reminder>src/gate.py was modified by a linter.</system-reminder>"),
        read().step("bash", &json!({"command": "make"}), ""),
        read().user("[Truncated: PARTIAL view of src/gate.py: showing lines 1-8 of 2604.]"),
        read().step("read", &json!({"path": PATH, "offset": 90}), "def other():\n    pass\n"),
        read().edit("= 3", "= 9", "The tool failed.\n\nFile has been updated since it was read"),
        read().step("format_code", &json!({}), "Done"),
        read().step("write", &json!({"path": "GATE.py", "content": ""}), "Done"),
        read().read("Error: no such file"),
        // The agent forgave what we would not, refused what we would not, or said nothing that we can read.
        read().edit("LIMIT=3", "LIMIT=9", "Edit applied successfully."),
        read().edit("= 3", "= 9", "Error: could not find the text"),
        read().edit("= 3", "= 9", "Datei bearbeitet"),
    ] {
        assert_eq!(talk.text(), None, "{}", talk.0.last().unwrap());
    }
}

#[test]
fn a_relative_path_is_the_same_file_only_within_the_working_directory() {
    let read = |path: &str| Talk::new().step("read", &json!({"path": path}), GATE);
    assert!(["./src/gate.py", "/home/ana/app/src/gate.py", r"src\gate.py"].iter().all(|it| read(it).text().is_some()));
    assert!(["/home/ana/src/gate.py", "lib/src/gate.py", "gate.py"].iter().all(|it| read(it).text().is_none()));
}

#[test]
fn a_failure_is_told_from_a_call_that_was_hindered() {
    for (result, has_failed) in [
        ("Error: no such table", true),
        ("The tool failed.\n\nString to replace not found", true),
        ("F.\n1 failed\n\nCommand exited with code 1", true),
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nmake: ***", true),
        (r#"{"error": "unknown id"}"#, true),
        (r#"{"error": null, "rows": 3}"#, false),
        ("Error: the user rejected this edit", false),
        ("Error: the request timed out", false),
        ("errors.rs\nmain.rs", false),
        ("Found 2 files with the word error", false),
    ] {
        assert_eq!(is_failure(result), has_failed, "{result}");
    }
}

#[test]
fn results_are_compared_without_their_times() {
    for (one, other, are_equal) in [
        ("1 failed in 0.31s", "1 failed in 12.5s", true),
        ("real 1m2.5s (31 ms)", "real 0m59.1s (4 ms)", true),
        ("[2026-03-01T10:00:01.5Z] down", "[2026-03-02T09:12:44.0Z] down", true),
        (r#"{"at": 1790000000, "duration_ms": 4}"#, r#"{"at": 1790000007, "duration_ms": 51}"#, true),
        ("1 failed in 0.31s", "2 failed in 0.31s", false),
        ("10 sent", "40 sent", false),
    ] {
        assert_eq!(are_equal_but_for_times(one, other), are_equal, "{one}");
    }
}
