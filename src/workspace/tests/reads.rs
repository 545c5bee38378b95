use serde_json::json;

use super::{GATE, PATH, Talk, Verdict, file_call, numbered, tabbed};

fn opencode(note: &str) -> String {
    let lines = numbered(GATE, |number, line| format!("{number}: {line}"));
    format!("<path>{PATH}</path>\n<type>file</type>\n<content>\n{lines}\n\n{note}\n</content>")
}

fn crush(note: &str) -> String {
    format!("<file>\n{}\n{note}</file>\n", numbered(GATE, |number, line| format!("{number:6}|{line}")))
}

fn cline(note: &str) -> String {
    let lines = numbered(GATE, |number, line| format!("{number} | {line}"));
    json!([{"query": PATH, "result": format!("{lines}{note}"), "success": true}]).to_string()
}

#[test]
fn each_agents_read_gives_the_files_own_text() {
    for result in [
        GATE.to_owned(),
        GATE.trim_end().to_owned(),
        format!("Content of {PATH}:\n{GATE}"),
        tabbed(GATE),
        format!("{}\n\n<system-reminder>\nLook out.\n</system-reminder>\n", tabbed(GATE)),
        numbered(GATE, |number, line| format!("{number:6}→{line}")),
        numbered(GATE, |number, line| format!("{number}: {line}").trim_end().to_owned()),
        opencode("(End of file - total 8 lines)"),
        crush(""),
        cline(""),
    ] {
        assert_eq!(Talk::new().read(&result).text().as_deref(), Some(GATE), "{result}");
    }
}

#[test]
fn a_part_an_error_or_a_strange_form_shows_no_file() {
    let long = "x".repeat(2000);
    for result in [
        format!("{GATE}\n[Showing lines 1-8 of 40. Use offset=9 to continue.]"),
        format!("{GATE}\n[Zeilen 1-8 von 40]"),
        format!("Showing lines 1-8 of 40 total lines.\n\n---\n\n{GATE}"),
        format!("{GATE}[goose: showing lines 1-8]"),
        format!("{GATE}... [truncated]"),
        format!("{GATE}…310 tokens truncated…\n{GATE}"),
        tabbed(&format!("{long}...\n{GATE}")),
        tabbed(&format!("{long} [line truncated]\n{GATE}")),
        opencode("(Showing lines 1-8 of 40. Use offset=9 to continue.)"),
        crush("\n(File has more lines. Use 'offset' parameter to read beyond line 8)\n"),
        cline("\n[Showing lines 1-8 of 40]"),
        numbered(GATE, |number, line| format!("{}\t{line}", number + 20)),
        numbered(GATE, |number, line| format!("L{number}#a3 {line}")),
        json!({"content": GATE, "has_more": true}).to_string(),
        "def gate [L3-8]\nLIMIT [L1]\n".to_owned(),
        "The tool failed.\n\nFile does not exist.\n".to_owned(),
        "[Old tool result content cleared]".to_owned(),
        String::new(),
    ] {
        assert_eq!(Talk::new().read(&result).text(), None, "{result}");
    }
}

#[test]
fn a_window_shows_the_whole_file_only_if_that_is_shorter() {
    for (key, value, is_whole) in
        [("limit", 2000, true), ("offset", 1, true), ("limit", 8, false), ("offset", 5, false), ("tail", 8, false)]
    {
        let talk = Talk::new().step("read", &json!({"path": PATH, key: value}), GATE);
        assert_eq!(talk.text().is_some(), is_whole, "{key} {value}");
    }
}

#[test]
fn a_files_own_numbers_and_json_are_not_taken_for_an_agents() {
    let text = |path: &str, result: &str| Talk::new().step("read", &json!({"path": path}), result).text_of(path);
    for (path, own) in [("a.yml", "codes:\n  1: one\n  2: two\nmore: 3\nlast: 4\n"), ("a.json", "{\n  \"a\": 1\n}\n")] {
        assert_eq!(text(path, own).as_deref(), Some(own));
    }
    for (path, own, last) in [
        ("a.tsv", "1\tAna\n2\t\tBo\n", "2\t\tBo"),
        ("a.yml", "1: cat\n2:\n3: fox\n", "3: fox"),
        ("a", "1|x\n2|y\n", "2|y"),
    ] {
        let talk = Talk::new().step("read", &json!({"path": path}), own);
        let longer = format!("{last}\n{}", last.replacen(['2', '3'], "4", 1));
        let edit = file_call("edit", &json!({"path": path, "old": last, "new": longer}));
        let write = file_call("write", &json!({"path": path, "content": own.replace(last, &longer)}));
        assert_eq!([talk.verdict(&edit), talk.verdict(&write)], [Verdict::Untouched, Verdict::Untouched], "{own}");
    }
}

#[test]
fn codex_reads_through_its_shell() {
    let text = |command: &str, code: u8| {
        let result = format!("Chunk ID: 3f\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{GATE}");
        Talk::new().step("exec_command", &json!({"cmd": command, "workdir": "/home/ana/app"}), &result).text()
    };
    assert_eq!(text("cat src/gate.py", 0).as_deref(), Some(GATE));
    assert_eq!(text("sed -n '1,200p' src/gate.py", 0).as_deref(), Some(GATE));
    assert_eq!([text("cat src/gate.py", 1), text("sed -n '1,8p' src/gate.py", 0)], [None, None]);
    assert_eq!(text("cat src/gate.py | head", 0), None);
}
