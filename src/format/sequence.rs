//! Reads a sequence of calls: one or more, with only markup and whitespace between them.
//!
//! Models mix the families' habits (one's tags around another's body), so any opener may hold any body.

use super::call_or_example::{self, TextAfter};
use super::call_syntax::Tags;
use super::cursor::{CallStyle, ReplyCursor, ScanResult, Stop, TextEnd, require};
use super::family::FAMILIES;
use crate::chat::Call;

const FENCE: &str = "```";
/// Fence languages that announce a call, as a tag does.
const CALL_LANGUAGES: &[&str] = &["tool_code", "tool_calls", "tool_call", "function_call"];
const DATA_LANGUAGES: &[&str] = &["json", "JSON", "xml"];
/// Templates list the tools' definitions in this tag, so it proves nothing about what it holds.
const TOOLS_TAG: &str = "<tools>";
/// How much of the line after a sequence is read for signs that it was an example.
const LINE_AFTER_CHARS: usize = 120;

#[derive(Default)]
pub(super) struct CallSequence {
    pub(super) calls: Vec<Call>,
    /// Its bytes, markup included.
    pub(super) length: usize,
    /// How far the search for one more call went.
    pub(super) searched: usize,
    pub(super) after: TextAfter,
    /// Whether it closes a tag that it never opened. Qwen3-Coder's real calls leak so, and a quoted call is whole.
    pub(super) is_half_parsed: bool,
}

/// Reads one call in the model's own `tags`, at the cursor.
pub(super) fn read_tagged(cursor: &mut ReplyCursor<'_>, tags: &Tags) -> ScanResult<Vec<Call>> {
    let start = cursor.position();
    cursor.expect(tags.open)?;
    cursor.opener = Some(tags.open);
    cursor.space()?;
    let mut calls = (tags.read)(cursor)?;
    while cursor.opener.is_some() && cursor.attempt(close)?.is_some() {}
    // The call's brackets closed too early, and a safeguard such as `dry_run` may be among the members that follow.
    if cursor.opener.is_some() && (cursor.eat_spaced(",")? || cursor.eat_spaced("\"")?) {
        skip_broken(cursor)?;
        calls.last_mut().into_iter().for_each(|call| cursor.since(start).clone_into(&mut call.arguments));
        cursor.attempt(close)?;
    }
    Ok(calls)
}

/// Reads the sequence at the cursor. It ends before a call in `own_tags`, which is no part of an example.
pub(super) fn read(cursor: &mut ReplyCursor<'_>, own_tags: Option<&Tags>) -> ScanResult<CallSequence> {
    let mut calls = read_calls(cursor)?;
    loop {
        while cursor.attempt(close)?.is_some() {}
        let more = cursor.attempt(|cursor| {
            cursor.space()?;
            // Llama 3 puts a semicolon between calls.
            cursor.eat_any(&[";", ","])?;
            cursor.space()?;
            if let Some(tags) = own_tags.filter(|_| !cursor.in_fence) {
                require(!cursor.sees(tags.open)?)?;
            }
            read_calls(cursor)
        })?;
        match more {
            Some(more) => calls.extend(more),
            None => break,
        }
    }
    let searched = cursor.furthest();
    finish(cursor, calls, searched)
}

/// Reads what follows a sequence that ends at the cursor.
pub(super) fn finish(cursor: &mut ReplyCursor<'_>, calls: Vec<Call>, searched: usize) -> ScanResult<CallSequence> {
    let end = cursor.position();
    let markup = cursor.since(0);
    let is_half_parsed = markup.ends_with("</tool_call>") && !markup.contains("<tool_call>");
    let after = read_text_after(cursor)?;
    let length = if after == TextAfter::Nothing { cursor.position() } else { end };
    Ok(CallSequence { calls, length, searched, after, is_half_parsed })
}

fn read_calls(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    while open(cursor)? {
        cursor.space()?;
    }
    for family in FAMILIES {
        if let Some(calls) = cursor.attempt(family.read)? {
            return Ok(calls);
        }
    }
    Err(Stop::Mismatch)
}

fn open(cursor: &mut ReplyCursor<'_>) -> ScanResult<bool> {
    let mut opener = None;
    if !cursor.in_fence && cursor.eat(FENCE)? {
        opener = cursor.eat_any(CALL_LANGUAGES)?;
        if opener.is_some() {
            cursor.commit(CallStyle::Marked);
        } else {
            cursor.eat_any(DATA_LANGUAGES)?;
        }
        require(!cursor.peek()?.is_some_and(char::is_alphanumeric))?;
        cursor.in_fence = true;
        cursor.opener = cursor.opener.or(opener);
        return Ok(true);
    }
    for family in FAMILIES {
        if opener.is_none() {
            opener = cursor.eat_any(family.openers)?;
        }
    }
    if opener.is_none() {
        return cursor.eat(TOOLS_TAG);
    }
    cursor.opener = opener;
    cursor.commit(CallStyle::Marked);
    Ok(true)
}

fn close(cursor: &mut ReplyCursor<'_>) -> ScanResult<()> {
    cursor.space()?;
    if cursor.in_fence && cursor.eat(FENCE)? {
        cursor.in_fence = false;
    } else if cursor.opener.is_some() && cursor.eat_any(&["}", "]"])?.is_some() {
        // One bracket too many; the opener is still open.
        return Ok(());
    } else {
        require(eat_closer(cursor)?)?;
    }
    cursor.opener = None;
    Ok(())
}

fn eat_closer(cursor: &mut ReplyCursor<'_>) -> ScanResult<bool> {
    for family in FAMILIES {
        if cursor.eat_any(family.closers)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Skips the rest of a call that cannot be read: up to a closing tag or fence, or to the end of the reply.
///
/// It starts where reading failed. A tag before that point may be an argument's content.
pub(super) fn skip_broken(cursor: &mut ReplyCursor<'_>) -> ScanResult<()> {
    cursor.rewind(cursor.furthest());
    loop {
        cursor.take_while(|c| !matches!(c, '<' | '[' | '`'))?;
        let position = cursor.position();
        if cursor.at_end()? || (cursor.in_fence && cursor.eat(FENCE)?) || eat_closer(cursor)? {
            cursor.rewind(position);
            return Ok(());
        }
        cursor.advance()?;
    }
}

fn read_text_after(cursor: &mut ReplyCursor<'_>) -> ScanResult<TextAfter> {
    let gap = cursor.space()?;
    let ends_thought = cursor.eat(call_or_example::THINK_END)?;
    cursor.space()?;
    if cursor.at_end()? {
        return Ok(TextAfter::Nothing);
    }
    // Under an open tag, what follows may be the rest of a call that we took to be over.
    if ends_thought || !gap.contains('\n') || cursor.opener.is_some() {
        return Ok(TextAfter::Explanation);
    }
    if cursor.ending == TextEnd::CutOff {
        // It is prose that was cut short here, not a call.
        cursor.ending = TextEnd::Stopped;
    }
    let mut chars = 0..LINE_AFTER_CHARS;
    cursor.take_while(|c| c != '\n' && chars.next().is_some()).map(TextAfter::of)
}
