//! Every example here is scanned whole and in small pieces, and must give the same result.

mod call_syntax;
mod families;
mod own_tags;
mod properties;
mod prose;
mod streaming;
mod unknown_markup;

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::call_syntax::Tags;
use super::{CallDelta, CallScanner, ReplyReader, ReplySegment};
use crate::chat::{Call, Tool, Toolset};
use crate::schema::{Schema, UnknownKeys};

const CAP: usize = 4 << 20;

static TOOLS: LazyLock<Arc<Toolset>> = LazyLock::new(|| {
    let tool = |name: &str, properties: Value| {
        let schema = Schema::new(json!({"type": "object", "properties": properties}), UnknownKeys::Reject).unwrap();
        Tool::new(name, Arc::new(schema))
    };
    let string = json!({"type": "string"});
    let typed = json!({
        "text": string,
        "flag": {"type": "boolean"},
        "list": {"type": "array"},
        "either": {"type": ["integer", "string"]},
        "nullable": {"type": ["string", "null"]},
    });
    Arc::new(Toolset::from_iter([
        tool("grep", json!({"pattern": string, "limit": {"type": "integer"}})),
        tool("now", json!({})),
        tool("write", json!({"path": string, "content": string})),
        tool("typed", typed),
        tool("delete_files", json!({"path": string})),
    ]))
});

/// The pieces of a stream, with neighbouring texts joined.
fn scan_parts<'a>(parts: impl IntoIterator<Item = &'a str>, cap: usize, cut_off: bool) -> Vec<ReplySegment> {
    scan_with(None, parts, cap, cut_off)
}

fn hermes() -> Option<&'static Tags> {
    super::ChatTemplate::read("<tool_call> arguments").tags()
}

/// Leaves out the deltas that come before a call's end.
fn scan_with<'a>(
    own_tags: Option<&'static Tags>,
    parts: impl IntoIterator<Item = &'a str>,
    cap: usize,
    cut_off: bool,
) -> Vec<ReplySegment> {
    let mut scanner = CallScanner::new(Arc::clone(&TOOLS), own_tags, cap);
    let mut pieces: Vec<_> = parts.into_iter().flat_map(|part| scanner.push(part)).collect();
    pieces.extend(scanner.finish(cut_off));
    pieces.retain(|piece| !matches!(piece, ReplySegment::Call(CallDelta::Start(_) | CallDelta::Arguments(_))));
    pieces.dedup_by(|next, previous| match (previous, next) {
        (ReplySegment::Text(previous), ReplySegment::Text(next)) => {
            previous.push_str(next);
            true
        }
        _ => false,
    });
    pieces
}

fn chunks(text: &str, chars: usize) -> impl Iterator<Item = &str> {
    let mut count = 0;
    text.split_inclusive(move |_| {
        count += 1;
        count % chars == 0
    })
}

#[track_caller]
fn scan_ending(text: &str, cut_off: bool) -> Vec<ReplySegment> {
    let whole = scan_parts([text], CAP, cut_off);
    for size in [1, 3, 7] {
        assert_eq!(scan_parts(chunks(text, size), CAP, cut_off), whole, "{text:?} in pieces of {size}");
    }
    whole
}

#[track_caller]
fn scan(text: &str) -> Vec<ReplySegment> {
    scan_ending(text, false)
}

fn call(name: &str, arguments: &str) -> ReplySegment {
    ReplySegment::Leak(Call::new(name, arguments))
}

fn text(text: &str) -> ReplySegment {
    ReplySegment::Text(text.to_owned())
}
