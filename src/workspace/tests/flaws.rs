//! New texts that the agent would write without complaint, and that are not what the model meant.

use serde_json::json;

use super::Verdict::{Doubted, Untouched};
use super::{GATE, Talk, Verdict, file_call, tabbed, write};
use crate::workspace::{FileCall, Problem, objection_to_command};

fn on_write(read: &str, content: &str) -> Verdict {
    Talk::new().read(read).user("Go on.").verdict(&write(content))
}

#[test]
fn a_short_remark_in_place_of_many_lines_is_a_placeholder() {
    for line in [
        "# ... rest of the code unchanged ...",
        "// ...",
        "...",
        "/* existing code here */",
        "<!-- ... -->",
        "... (rest of file) ...",
        "[The rest of the file remains the same]",
        "def gate(key): ...",
        "# unchanged",
        "# loput kuten ennen",
        "# 其余代码保持不变",
    ] {
        let content = format!("LIMIT = 9\n\n{line}\n");
        assert_eq!(on_write(GATE, &content), Doubted(Problem::Placeholder), "{line}");
        assert_eq!(Talk::new().on_edit(GATE, &content), Doubted(Problem::Placeholder), "{line}");
    }
}

#[test]
fn a_remark_that_stands_for_nothing_is_none() {
    let commented_out: Vec<String> = GATE.lines().map(|line| format!("# {line}")).collect();
    for content in [
        format!("{GATE}# ... rest of the code unchanged ...\n"),
        GATE.replace("LIMIT = 3", "# The default remains the same.\nLIMIT = 9"),
        commented_out.join("\n"),
        "def gate(key):\n    # Every key is good.\n    return True\n".to_owned(),
        "const a = {\n  ...existing,\n  ...rest\n}\n".to_owned(),
        "print('... rest unchanged ...')\n".to_owned(),
    ] {
        assert_eq!(on_write(GATE, &content), Untouched, "{content}");
    }
}

#[test]
fn a_write_that_loses_or_garbles_text_is_doubted_and_never_rewritten() {
    let cut = format!("{GATE}\n[Showing lines 1-8 of 40. Use offset=9 to continue.]");
    let secret = "PORT=1\nTOKEN=***REDACTED***\n";
    for (read, content, problem) in [
        (GATE, "\n", Problem::Emptied),
        (&cut, &cut, Problem::CutShort),
        (GATE, "LIMIT = 9\nde...[truncated]", Problem::CutShort),
        (secret, &secret.replace('1', "2"), Problem::Masked),
        (&tabbed(GATE), &tabbed(GATE), Problem::LineNumbers),
        (GATE, &GATE.replace('\n', r"\n"), Problem::Escapes),
        (GATE, &GATE.replace('>', "&gt;"), Problem::Entities),
    ] {
        assert_eq!(on_write(read, content), Doubted(problem), "{content}");
    }
    let own = format!("{GATE}MARK = '... [truncated]'\n");
    for content in [&own, r#"{"text": "a\nb\n"}"#, "print('&lt;')\n", "1\tone\n2\ttwo\n", "KEY=***\n"] {
        assert_eq!(on_write(&tabbed(GATE), content), Untouched, "{content}");
    }
    assert_eq!(Talk::new().verdict(&write("")), Untouched);
    assert_eq!(Talk::new().verdict(&file_call("write", &json!({"path": "a.html", "content": "a &lt; b"}))), Untouched);
}

#[test]
fn an_edit_that_matches_is_doubted_for_its_new_text_and_never_changed() {
    for (read, old, new, problem) in [
        (GATE, "def gate(key):", "def gate(key):\n    log()\n    if key.uses > LIMIT:", Problem::Doubled),
        (GATE, "    return key", "        return None\n    return 0", Problem::Doubled),
        ("import os\nimport re\n", "import os", "import os\nimport re", Problem::AlreadyMade),
        (GATE, "    return key", r"    log()\n    return key", Problem::Escapes),
        ("a\nsay(“x”)\n", "“x”", r"\u201cy\u201d", Problem::Escapes),
        ("a\nb = 'x'\n", "b = 'x'", "b = ‘y’", Problem::CurlyQuotes),
        ("a\r\nb\r\n", "b", "b\nc", Problem::LineEndings),
        ("all:\n\tcc a.c\n", "cc a.c", "cc a.c\n    strip a", Problem::Spaces),
        (&tabbed(GATE), "LIMIT = 3", "1\tLIMIT = 9", Problem::LineNumbers),
    ] {
        assert_eq!(Talk::new().read(read).on_edit(old, new), Doubted(problem), "{new}");
    }
    for (read, old, new) in [
        ("def f():\n    beep_twice()\n    rest()\n", "    beep_twice()", "    beep_twice()\n    beep_twice()"),
        (GATE, "    return key", r"    print('a\n  b', key)"),
        ("a\nsay('✓')\n", "'✓'", r"'\u2713'"),
        ("a\r\nb\r\n", "b", "b\r\nc"),
    ] {
        assert_eq!(Talk::new().read(read).on_edit(old, new), Untouched, "{new}");
    }
}

#[test]
fn a_command_has_no_entities_outside_its_strings() {
    for (command, is_doubted) in
        [("make &amp;&amp; make test 2&gt;&amp;1", true), ("sed 's/&lt;/x/' a", false), ("make && a", false)]
    {
        let FileCall::Command(command) = file_call("bash", &json!({"command": format!("time {command}")})) else {
            panic!("{command}")
        };
        assert_eq!(objection_to_command(&command).is_some(), is_doubted, "{command:?}");
    }
}
