//! Where our reader replaces the server's parser.

use std::sync::Arc;

use super::{CAP, TOOLS, call, chunks, hermes, scan_with, text};
use crate::chat::Call;
use crate::format::{CallDelta, CallScanner, ReplyReader, ReplySegment};

const ARGUMENTS: &str = r#"{"pattern":  "</tool_call>", "limit": 1.10}"#;

fn tagged() -> String {
    format!("<tool_call>\n{{\"name\": \"grep\", \"arguments\": {ARGUMENTS}}}\n</tool_call>")
}

fn own() -> ReplySegment {
    ReplySegment::end_of(Call::new("grep", ARGUMENTS))
}

#[track_caller]
fn scan(reply: &str) -> Vec<ReplySegment> {
    let whole = scan_with(hermes(), [reply], CAP, false);
    for size in [1, 2, 5] {
        assert_eq!(scan_with(hermes(), chunks(reply, size), CAP, false), whole, "{reply:?} in pieces of {size}");
    }
    whole
}

#[test]
fn the_tag_is_a_call_whatever_is_said_before_it() {
    for before in [
        "I'll read `a.py` to see why it never returns.\n",
        "The test in `a.py` won't pass. Shall I look?\n",
        "If a < b, then [x] and {y} and ~z. For example: ",
        "The screen is 15\" wide. ",
        "> Quoted.\n    ",
        "Here is the fix:\n```python\nprint(1)\n```\n",
        "<tool_call> is a tag: ",
        "{\"name\": \"now\", \"arguments\": {}}\n",
        "One stray ` here. ",
        "An unclosed fence:\n```\ncode\n",
        "<think>Hm.</think>\n",
    ] {
        assert_eq!(scan(&format!("{before}{}", tagged())), [text(before), own()]);
    }
}

#[test]
fn the_tag_is_a_call_whatever_is_said_after_it() {
    let after = "That is not all, would you like more?";
    assert_eq!(scan(&format!("{0}\n{0}\n{after}", tagged())), [own(), own(), text(after)]);
}

#[test]
fn the_tag_in_code_or_in_a_thought_is_text() {
    let line = r#"<tool_call>{"name": "now", "arguments": {}}</tool_call>"#;
    for reply in [
        format!("The format is:\n```\n{}\n```", tagged()),
        format!("Like so:\n~~~xml\n{line}\n~~~\nClear?"),
        format!("Write `{line}` for that."),
        format!("<think>I could write {line} here.</think>No need."),
        "Use <tool_call>name</tool_call> tags for that.".to_owned(),
    ] {
        assert_eq!(scan(&reply), [text(&reply)]);
    }
}

#[test]
fn a_call_in_another_familys_syntax_is_a_leak() {
    let reply = format!("<function=write><parameter=content>{}</parameter></function>", tagged());
    assert_eq!(scan(&reply), [call("write", &serde_json::json!({"content": tagged()}).to_string())]);
}

#[test]
fn no_member_of_a_broken_call_is_lost() {
    for reply in [
        r#"<tool_call>{"name": "now", "arguments": {}, "dry_run": true}</tool_call>"#,
        r#"<tool_call>{"name": "now", "arguments": {}}, "dry_run": true}</tool_call>"#,
    ] {
        let [ReplySegment::Call(CallDelta::End(call))] = &scan(reply)[..] else { panic!("no call in {reply}") };
        assert!(call.name == "now" && call.arguments.contains("dry_run"), "{call:?}");
    }
}

#[test]
fn a_call_that_is_cut_off_or_too_long_never_becomes_text() {
    let reply = format!("Wait. {}", &tagged()[..50]);
    assert_eq!(scan_with(hermes(), chunks(&reply, 3), CAP, true), [text("Wait. "), ReplySegment::Cut]);
    assert_eq!(scan_with(hermes(), chunks(&reply, 3), 40, false)[..2], [text("Wait. "), ReplySegment::Overflow]);
}

#[test]
fn a_calls_start_and_arguments_come_before_its_end_has_arrived() {
    let content = "x".repeat(1000);
    let start = format!(r#"<tool_call>{{"name": "write", "arguments": {{"content": "{content}"#);
    let mut scanner = CallScanner::new(Arc::clone(&TOOLS), hermes(), CAP);
    let mut pieces: Vec<ReplySegment> = chunks(&start, 3).flat_map(|part| scanner.push(part)).collect();
    let arguments = |pieces: &[ReplySegment]| -> String {
        pieces
            .iter()
            .map(|it| if let ReplySegment::Call(CallDelta::Arguments(text)) = it { text } else { "" })
            .collect()
    };
    assert_eq!(pieces[0], ReplySegment::Call(CallDelta::Start("write".into())));
    assert!(arguments(&pieces).len() > 850);

    pieces.extend([scanner.push("\"}}</tool_call>"), scanner.finish(false)].concat());
    assert_eq!(pieces.last(), Some(&ReplySegment::end_of(Call::new("write", arguments(&pieces)))));
}
