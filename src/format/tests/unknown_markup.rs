//! Markup that no family reads.

use super::{CAP, call, chunks, hermes, scan, scan_ending, scan_with, text};
use crate::chat::Call;
use crate::format::ReplySegment;
use crate::format::arguments::extent::UNFINISHED;

/// `grep(pattern="a b")`, as no family that we read writes it.
pub(super) const UNKNOWN: &[&str] = &[
    "<x:function_calls>\n<x:invoke name=\"grep\">\n<x:parameter name=\"pattern\">a b</x:parameter>\n</x:invoke>\n</x:function_calls>",
    "<tool_call>\n<invoke name=\"grep\"><pattern>a b</pattern></invoke>\n</tool_call>",
    "]<]minimax[>[<tool_call>\n]<]minimax[>[<invoke name=\"grep\">]<]minimax[>[<pattern>a b]<]minimax[>[</pattern>]<]minimax[>[</invoke>\n]<]minimax[>[</tool_call>",
    r#"<|open|>call tool="grep"<|sep|><|open|>argument key="pattern"<|sep|>a b<|close|>argument<|sep|>"#,
    r#"<|tool_call:begin|>k3v9<|tool_call:name|>grep<|tool_call:args|>{"pattern": "a b"}<|tool_call:end|>"#,
    r#"<functioncall {"name": "grep", "arguments": {"pattern": "a b"}}>"#,
    r#"[TOOL_CALL]{tool => "grep", args => {pattern => "a b"}}[/TOOL_CALL]"#,
    "<name>grep\n</parameter>\n<parameter=pattern>\na b\n</parameter>\n</function>",
    "<grep>\n<pattern>a b</pattern>\n</grep>",
    r#"functools[{"name": "grep", "arguments": {"pattern": "a b"}}]"#,
    "Action: grep\nAction Input: {\"pattern\": \"a b\"}",
    "<tool_call>grep<arg_key>pattern</arg_key><arg_value>a b</arg_value></tool_call><x_call>",
];

#[test]
fn an_attempt_to_call_an_offered_tool_is_an_unfinished_call() {
    for markup in UNKNOWN {
        assert_eq!(scan(markup), [call("grep", UNFINISHED)], "{markup}");
        assert_eq!(scan(&format!("Je cherche.\n{markup}\n")), [text("Je cherche.\n"), call("grep", UNFINISHED)]);
    }
    assert_eq!(scan("<|call|>grep\npattern=a b"), [call("grep", UNFINISHED)]);
    assert_eq!(scan_ending(&UNKNOWN[0][..60], true), [ReplySegment::Cut]);
}

#[test]
fn each_call_counts_and_keeps_its_switches() {
    let reply =
        "<x_call name=\"write\"><arg key=\"dry_run\" type=\"boolean\">true</arg></x_call>\n<x_call name=\"now\"/>";
    assert_eq!(scan(reply), [call("write", "{\"dry_run: true, "), call("now", UNFINISHED)]);
}

#[test]
fn markup_that_is_shown_or_calls_nothing_stays_text() {
    let shown = UNKNOWN.iter().flat_map(|markup| {
        [
            format!("For example:\n{markup}"),
            format!("{markup}\nThat is the format."),
            format!("```\n{markup}\n```\nSee?"),
        ]
    });
    let others = [
        "<x_call name=\"find\"><pattern>a</pattern></x_call>",
        "<tool_result name=\"grep\"><pattern>a</pattern></tool_result>",
        "<tool name=\"grep\"><description>Searches.</description><param name=\"pattern\"/></tool>",
        "<tool>grep</tool>\n<tool>now</tool>",
        "<action>grep the logs for a pattern</action>",
        "<|channel|>final<|message|>grep: pattern=a<|return|>",
        "[call grep](https://example.org)",
        "<x_call name=\"grep\"> starts a call, and a value follows <x_arg name=\"pattern\">",
        "<grep> takes a <pattern> and a limit.",
    ];
    for reply in shown.chain(others.map(str::to_owned)) {
        assert_eq!(scan(&reply), [text(&reply)]);
    }
}

#[test]
fn it_never_hides_the_models_own_tag() {
    for before in ["<|x|>", "<tool>grep is the one.\n"] {
        let reply = format!(r#"{before}<tool_call>{{"name": "now", "arguments": {{}}}}</tool_call>"#);
        let expected = [text(before), ReplySegment::end_of(Call::new("now", "{}"))];
        assert_eq!(scan_with(hermes(), chunks(&reply, 2), CAP, false), expected);
    }
}
