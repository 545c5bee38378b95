use super::families::{TWO_CALLS, two_calls};
use super::{TOOLS, call, scan, scan_ending, text};
use crate::chat::Call;
use crate::format::calls_ending_reasoning;

const JSON: &str = r#"{"name": "now", "arguments": {}}"#;
const TAGGED: &str = r#"<tool_call>{"name": "now", "arguments": {}}</tool_call>"#;

#[track_caller]
fn assert_text(reply: &str) {
    assert_eq!(scan(reply), [text(reply)]);
}

#[test]
fn an_example_in_any_family_stays_text() {
    for calls in TWO_CALLS {
        for (before, after) in [
            ("Here is an example:\n\n", ""),
            ("A call would look like this:\n", ""),
            ("The format is:\n", "\n"),
            ("This is only an example. It searches the files.\n", ""),
            ("A call to grep is written:\n", ""),
            ("Let me show you how it is done:\n", ""),
            ("Shall I run this?\n", ""),
            ("If you confirm, I will send:\n", ""),
            ("Models write calls in markup.\n", "\nThe server parses it."),
            ("Voici :\n", "\nRien ne se passe."),
            ("", "\n\nThat is only an example."),
            ("", " is how a call is written."),
            ("Let me check.\n", "\nShould I go ahead?"),
            ("Sure.\n````text\n", "\n````"),
            ("Sure.\n~~~\n", ""),
            ("It sent `", "`"),
            ("It sent \"", "\""),
        ] {
            assert_text(&format!("{before}{calls}{after}"));
        }
    }
}

#[test]
fn a_call_in_any_family_may_follow_an_announcement() {
    for calls in TWO_CALLS {
        for before in [
            "\n\n",
            "I'll search example.txt:\n\n",
            "Searching now.\n",
            "The example fails. I would like to call grep:\n",
            "<think>Hm, `x.</think>\n",
        ] {
            let expected: Vec<_> = [text(before)].into_iter().chain(two_calls()).collect();
            assert_eq!(scan(&format!("{before}{calls}")), expected, "{before}{calls}");
        }
    }
}

#[test]
fn markup_that_ends_the_reply_needs_no_announcement() {
    for before in [
        "It looks like the clock could be wrong.",
        "Let me see what the clock looks like:\n",
        "我来查一下。",
        "The old code was\n```\nfn main() {}\n```\n",
        "A 5\" disk, a stray ` and ~~a deletion~~.\n",
    ] {
        assert_eq!(scan(&format!("{before}{TAGGED}")), [text(before), call("now", "{}")]);
    }
    assert_eq!(scan(&format!("Sure.\n{JSON}")), [text("Sure.\n"), call("now", "{}")]);
    assert_eq!(scan(&format!("I'll ask: {JSON}")), [text("I'll ask: "), call("now", "{}")]);
}

#[test]
fn after_prose_a_call_that_changes_things_needs_a_sign_that_it_is_meant() {
    // Each row says whether `grep`, `write` and `delete_files` are called.
    for (before, opener, closer, verdicts) in [
        ("", "", "", [true, true, true]),
        ("I'll remove the old one.\n", "", "", [true, false, true]),
        ("Deleting it now.\n", "<tool_call>", "</tool_call>", [true, true, true]),
        ("Let me fix that:\n", "<tool_call>", "</tool_call>", [true, true, false]),
        ("我来处理。", "<tool_call>", "</tool_call>", [true, true, false]),
        ("Je m'en occupe.\n", "<function_call>", "</tool_call>", [true, true, false]),
        ("Let me put it together.\n", "```json\n", "\n```", [true, true, false]),
        ("Let me think.\n", "```json\n", "\n```", [true, false, false]),
        ("I'll draft it for you.\n", "<tool_call>", "</tool_call>", [true, false, false]),
        ("Gestern lief dieser Aufruf.\n\n", "<tool_call>", "</tool_call>", [true, false, false]),
        ("According to the log, this ran.\n", "<tool_call>", "</tool_call>", [true, false, false]),
        ("Yesterday I sent this.\n", "", "", [true, false, false]),
        ("调用如下：\n", "<tool_call>", "</tool_call>", [true, false, false]),
        ("Voici un exemple :\n", "<tool_call>", "</tool_call>", [false, false, false]),
    ] {
        for (tool, is_called) in ["grep", "write", "delete_files"].into_iter().zip(verdicts) {
            let reply = format!(r#"{before}{opener}{{"name": "{tool}", "arguments": {{}}}}{closer}"#);
            assert_eq!(scan(&reply).last(), Some(&if is_called { call(tool, "{}") } else { text(&reply) }), "{reply}");
        }
    }
}

#[test]
fn a_tool_that_is_no_coding_agents_needs_its_deed_announced() {
    let markup = r#"<tool_call>{"name": "book_room", "arguments": {}}</tool_call>"#;
    assert_eq!(scan(&format!("I'll book it.\n{markup}")), [text("I'll book it.\n"), call("book_room", "{}")]);
    assert_text(&format!("I'll wait for your word.\n{markup}"));
}

#[test]
fn announced_markup_may_have_remarks_between() {
    let reply = format!("Let me check.\n{TAGGED}\nChecking again.\n{TAGGED}\nOne moment.");
    let now = || call("now", "{}");
    assert_eq!(
        scan(&reply),
        [text("Let me check.\n"), now(), text("\nChecking again.\n"), now(), text("\nOne moment.")]
    );
}

#[test]
fn shown_calls_stay_text() {
    for reply in [
        format!("Here is the JSON you asked for:\n{JSON}"),
        format!("Done.\n```json\n{JSON}\n```"),
        format!("I'll show you the request:\n```json\n{JSON}\n```"),
        format!("```json\n{JSON}\n```\nOne moment."),
        format!("{JSON}\nOne moment."),
        format!("It works. {JSON}"),
        format!("The tag is {TAGGED}"),
        format!("From the manual.\n> {TAGGED}"),
        format!("From the manual.\n\n    {TAGGED}"),
        format!("```python\nprint('{TAGGED}')\n{TAGGED}\n```"),
        format!("For example:\n{TAGGED}\nAnd in Granite.\n{TAGGED}"),
        format!("<think>\nLet me call it.\n{TAGGED}\nNo need.</think>It is noon."),
        format!("Let me call it.\n{TAGGED}\n</think>\nIt is noon."),
        format!("{{\"log\": {}}}", serde_json::json!("<function=now></function>")),
    ] {
        assert_text(&reply);
    }
}

#[test]
fn data_and_code_stay_text() {
    for reply in [
        r#"{"name": "now"}"#,
        r#"{"name": "grep", "version": "0.1.0"}"#,
        r#"{"name": "Ada", "arguments": {}}"#,
        r#"{"name": "grep", "args": ["-r", "x"]}"#,
        r#"{"name": "now", "arguments": {}, "note": "x"}"#,
        r#"[{"name": "now", "arguments": {}}, {"name": "Ada"}]"#,
        r#"[{"name": "now", "arguments": {}}, 4]"#,
        r#"{"name": "now", "parameters": {"type": "object", "properties": {}}}"#,
        r#"<tools>{"type": "function", "function": {"name": "now", "description": "Time", "parameters": {}}}</tools>"#,
        "```python\nnow()\n```",
        "[now](https://example.org)",
        "[len(x), now()]",
        "grep(1)",
        "now",
        "now() gives the time.",
        "[]",
        "{}",
        "<tool_call>...</tool_call>",
        "<tool_call> opens a call.",
        "<function=name> opens a call.",
        r#"<invoke name="build"></invoke>"#,
        "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>Noon.",
    ] {
        assert_text(reply);
    }
}

#[test]
fn text_that_the_token_limit_cuts_stays_text() {
    for reply in ["a <tool_c", "```json\n{\"na", "For example:\n<tool_call>{\"name\": \"no", "It is\nnow"] {
        assert_eq!(scan_ending(reply, true), [text(reply)]);
    }
    let reply = format!("Tags are simple.\n{TAGGED}\nThe server par");
    assert_eq!(scan_ending(&reply, true), [text(&reply)]);
}

#[test]
fn reasoning_gives_only_the_calls_that_end_it() {
    let now = [Call::new("now", "{}")];
    for reasoning in [
        format!("The time is needed.\n\n{TAGGED}\n"),
        format!("The clock will show it. {TAGGED}</think>"),
        format!("I could send <function=grep></function> but no.\nThe time comes first.\n{TAGGED}"),
    ] {
        assert_eq!(calls_ending_reasoning(&reasoning, &TOOLS), now, "{reasoning}");
    }
    for reasoning in [
        format!("I could send {TAGGED}"),
        format!("Let me try.\n{TAGGED}\nBetter to ask first."),
        format!("It is `{TAGGED}`"),
        String::new(),
    ] {
        assert_eq!(calls_ending_reasoning(&reasoning, &TOOLS), [], "{reasoning}");
    }
}
