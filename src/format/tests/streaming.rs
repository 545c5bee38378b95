use std::sync::Arc;

use super::{CAP, TOOLS, call, chunks, hermes, scan_parts, text};
use crate::format::{CallScanner, ReplyReader};

fn scanner() -> CallScanner {
    CallScanner::new(Arc::clone(&TOOLS), None, CAP)
}

#[test]
fn prose_and_code_blocks_stream_live() {
    let reply = "Hello, a < b and [x](y) {z}.\n```rust\nfn main() {}\n```\n```json\n{\n  \"version\": 1,\n  \"name\": \"now\"\n}\n```\n\
                 {\"name\": \"Ada\", \"born\": 1815}\nnowhere else";
    for end in (1..=reply.len()).filter(|end| reply[..*end].ends_with(['\n', '.', 'H'])) {
        let mut scanner = scanner();
        chunks(&reply[..end], 1).for_each(|part| drop(scanner.push(part)));
        let held = scanner.held();
        assert!(held.is_empty() || "```json\n{\n".starts_with(held), "{held:?} is held");
    }
}

#[test]
fn text_is_held_from_where_a_call_starts() {
    let mut scanner = scanner();
    assert_eq!(scanner.push("Wait. <tool_call>{\"name\""), [text("Wait. ")]);
    assert_eq!(scanner.held(), "<tool_call>{\"name\"");
}

#[test]
fn past_the_cap_everything_is_text() {
    let filler = "x".repeat(200);
    let reply = format!("<function=write>\n<parameter=content>\n{filler}.\n<function=now>\n</function>");
    assert_eq!(scan_parts(chunks(&reply, 3), 100, false), [text(&reply)]);
}

/// Held text grows by an eighth between readings, so each byte is read about nine times.
#[track_caller]
fn assert_linear(reply: &str) {
    for tags in [None, hermes()] {
        let mut scanner = CallScanner::new(Arc::clone(&TOOLS), tags, CAP);
        chunks(reply, 3).for_each(|part| drop(scanner.push(part)));
        scanner.finish(false);
        assert!(scanner.bytes_read() <= 20 * reply.len(), "{} bytes read: {}", scanner.bytes_read(), &reply[..60]);
    }
}

#[test]
fn long_replies_take_linear_work() {
    let content = "a <b> line\n".repeat(100_000);
    let arguments = serde_json::json!({"content": content}).to_string();
    for reply in [
        format!(r#"<tool_call>{{"name": "write", "arguments": {arguments}}}</tool_call>"#),
        format!("<function=write>\n<parameter=content>\n{content}\n</parameter>\n</function>"),
    ] {
        assert_linear(&reply);
        assert!(scan_parts(chunks(&reply, 3), CAP, false) == [call("write", &arguments)]);
    }
    for unit in [
        "[",
        "{\"id\":",
        "<tool_call>",
        "<tool_call>{x ",
        "<tool_call>now{} {x ",
        "<|channel|>analysis<|message|>",
        "<function=now><parameter=a><parameter=b></tool_call>",
        "[grep(a=<escape>",
        "<x_call>grep ",
        "<grep>x</grep>\nA",
        "<function=now></function><b> a ",
        " ",
        "\"<tool_call>{x ",
        "`<tool_call>{\"name\": \"now\"}</tool_call>",
    ] {
        let reply = unit.repeat(100_000 / unit.len());
        assert_linear(&reply);
        assert_eq!(scan_parts(chunks(&reply, 3), CAP, false), scan_parts([reply.as_str()], CAP, false));
    }
}
