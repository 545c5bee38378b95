//! A run: one or more calls with only markup and whitespace between them, and what comes after it.
//!
//! Models mix the families' habits (one's tags around another's body), so any opener may hold any body.

use super::reader::{Ending, Form, Read, Reader, Stop, require};
use super::wording::{self, Sequel};
use super::{deepseek, gemma, glm, harmony, hermes, invoke, kimi, llama, mistral, pythonic, qwen_xml};
use crate::chat::Call;

/// One family's call syntax.
pub(super) struct Dialect {
    /// Tags that announce a call.
    pub(super) openers: &'static [&'static str],
    /// Tags that may trail a call. None is required: servers strip some, and models forget others.
    pub(super) closers: &'static [&'static str],
    /// Reads one call, or one list of calls.
    pub(super) read: fn(&mut Reader<'_>) -> Read<Vec<Call>>,
}

/// Where two could read the same text, the one with more markup to go by comes first.
const DIALECTS: &[Dialect] = &[
    harmony::DIALECT,
    deepseek::DIALECT,
    kimi::DIALECT,
    llama::DIALECT,
    qwen_xml::DIALECT,
    invoke::DIALECT,
    gemma::DIALECT,
    glm::DIALECT,
    mistral::DIALECT,
    hermes::DIALECT,
    pythonic::DIALECT,
];

const FENCE: &str = "```";
/// Fence languages that announce a call, as a tag does.
const CALL_LANGUAGES: &[&str] = &["tool_code", "tool_calls", "tool_call", "function_call"];
const DATA_LANGUAGES: &[&str] = &["json", "JSON", "xml"];
/// Templates list the tools' definitions in this tag, so it proves nothing about what it holds.
const TOOLS_TAG: &str = "<tools>";
/// How much of the line after a run is read for signs that the run was an example.
const SEQUEL_CHARS: usize = 120;

pub(super) struct Run {
    pub(super) calls: Vec<Call>,
    /// Its bytes, markup included.
    pub(super) length: usize,
    /// How far the search for one more call went.
    pub(super) searched: usize,
    pub(super) sequel: Sequel,
}

/// Reads the run at the reader's position.
pub(super) fn read(reader: &mut Reader<'_>) -> Read<Run> {
    let mut calls = read_calls(reader)?;
    loop {
        while reader.attempt(close)?.is_some() {}
        let more = reader.attempt(|reader| {
            reader.space()?;
            // Llama 3 puts a semicolon between calls.
            reader.eat_any(&[";", ","])?;
            reader.space()?;
            read_calls(reader)
        })?;
        match more {
            Some(more) => calls.extend(more),
            None => break,
        }
    }
    let (end, searched) = (reader.position(), reader.furthest());
    let sequel = read_sequel(reader)?;
    let length = if sequel == Sequel::Nothing { reader.position() } else { end };
    Ok(Run { calls, length, searched, sequel })
}

fn read_calls(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    while open(reader)? {
        reader.space()?;
    }
    for dialect in DIALECTS {
        if let Some(calls) = reader.attempt(dialect.read)? {
            return Ok(calls);
        }
    }
    Err(Stop::Mismatch)
}

fn open(reader: &mut Reader<'_>) -> Read<bool> {
    let mut opener = None;
    if !reader.in_fence && reader.eat(FENCE)? {
        opener = reader.eat_any(CALL_LANGUAGES)?;
        if opener.is_some() {
            reader.commit(Form::Marked);
        } else {
            reader.eat_any(DATA_LANGUAGES)?;
        }
        require(!reader.peek()?.is_some_and(char::is_alphanumeric))?;
        reader.in_fence = true;
        reader.opener = reader.opener.or(opener);
        return Ok(true);
    }
    for dialect in DIALECTS {
        if opener.is_none() {
            opener = reader.eat_any(dialect.openers)?;
        }
    }
    if opener.is_none() {
        return reader.eat(TOOLS_TAG);
    }
    reader.opener = opener;
    reader.commit(Form::Marked);
    Ok(true)
}

fn close(reader: &mut Reader<'_>) -> Read<()> {
    reader.space()?;
    if reader.in_fence && reader.eat(FENCE)? {
        reader.in_fence = false;
    } else if reader.opener.is_some() && reader.eat_any(&["}", "]"])?.is_some() {
        // One bracket too many; the opener is still open.
        return Ok(());
    } else {
        require(eat_closer(reader)?)?;
    }
    reader.opener = None;
    Ok(())
}

fn eat_closer(reader: &mut Reader<'_>) -> Read<bool> {
    for dialect in DIALECTS {
        if reader.eat_any(dialect.closers)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Skips the rest of a call that cannot be read: up to a closing tag or fence, or to the end of the reply.
///
/// It starts where reading failed. A tag before that point may be an argument's content.
pub(super) fn skip_broken(reader: &mut Reader<'_>) -> Read<()> {
    reader.rewind(reader.furthest());
    loop {
        reader.take_while(|c| !matches!(c, '<' | '[' | '`'))?;
        let position = reader.position();
        if reader.at_end()? || (reader.in_fence && reader.eat(FENCE)?) || eat_closer(reader)? {
            reader.rewind(position);
            return Ok(());
        }
        reader.advance()?;
    }
}

fn read_sequel(reader: &mut Reader<'_>) -> Read<Sequel> {
    let gap = reader.space()?;
    let ends_thought = reader.eat(wording::THINK_END)?;
    reader.space()?;
    if reader.at_end()? {
        return Ok(Sequel::Nothing);
    }
    // Under an open tag, what follows may be the rest of a call that we took to be over.
    if ends_thought || !gap.contains('\n') || reader.opener.is_some() {
        return Ok(Sequel::Explanation);
    }
    if reader.ending == Ending::CutOff {
        // It is prose that was cut short here, not a call.
        reader.ending = Ending::Stopped;
    }
    let mut chars = 0..SEQUEL_CHARS;
    reader.take_while(|c| c != '\n' && chars.next().is_some()).map(Sequel::of)
}
