//! Harmony (gpt-oss): `<|channel|>commentary to=functions.f <|constrain|>json<|message|>{...}<|call|>`.
//!
//! The recipient may also come before the channel. Messages that lead up to the call are the model's analysis, and go
//! with the markup. A `final` message is an answer, so all of it stays text.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::extent;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult, require};

const END: &str = "<|end|>";

pub(super) const FAMILY: Family = Family { openers: &[], closers: &["<|call|>", END, "<|return|>"], read };

/// The words of a header that say nothing about the call.
const FILLERS: &[&str] =
    &["<|start|>", "assistant", "<|channel|>", "analysis", "commentary", "<|constrain|>", "json", "code"];

/// llama.cpp's parser drops a Harmony call under a grammar of ours (b9222 and 1.0), so these are left to its own
/// grammar.
pub(in crate::format) fn detect(template: &str) -> bool {
    template.contains("<|channel|>")
}

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    // The end of a message whose start the server took for reasoning.
    if cursor.eat(END)? {
        cursor.space()?;
    }
    require(cursor.sees("<|start|>")? || cursor.sees("<|channel|>")? || cursor.sees("to=functions.")?)?;
    loop {
        if let Some(name) = header(cursor)? {
            return Ok(vec![Call::new(name, extent::arguments(cursor)?)]);
        }
        cursor.until(END)?;
    }
}

/// Reads up to a message's content, and gives its recipient.
fn header<'a>(cursor: &mut ReplyCursor<'a>) -> ScanResult<Option<&'a str>> {
    let mut recipient = None;
    loop {
        cursor.space()?;
        if cursor.eat("to=")? {
            recipient = Some(cursor.any_name()?);
            cursor.commit(CallStyle::Marked);
        } else if cursor.eat_any(FILLERS)?.is_none() {
            // A server that strips control tokens leaves the arguments right after the header.
            require(cursor.eat("<|message|>")? || (recipient.is_some() && cursor.sees("{")?))?;
            return Ok(recipient);
        }
    }
}
