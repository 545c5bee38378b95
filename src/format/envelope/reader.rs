//! Reads a reply that was asked for in an envelope. Servers ignore constraints silently, so it may be anything.

use std::sync::Arc;

use crate::chat::{Call, Toolset};
use crate::format::cursor::{Cursor, Ending};
use crate::format::family::hermes;
use crate::format::native::Native;
use crate::format::piece::{Pace, Progress};
use crate::format::{Piece, ReplyReader, Scanner, after_empty_thought};
use crate::json::{Fields, StringDecoder};

/// An empty thought, the opening of an answer and the whitespace that grammars allow fit in this.
const MAX_OPENING_BYTES: usize = 256;
const FENCE: &str = "```json";

enum State {
    Opening(String),
    Answer(StringDecoder),
    /// JSON that is no answer, and the length at which it is worth reading again for its deltas.
    Json(String, usize),
    /// Calls in the model's own tags, or text with no envelope.
    Free,
    /// Calls in a form whose control tokens we have never seen a server pass on.
    Untried(String),
}

pub(in crate::format) struct EnvelopeReader {
    state: State,
    tools: Arc<Toolset>,
    scanner: Scanner,
    progress: Progress,
    pace: Pace,
    is_untried: bool,
    max_held_bytes: usize,
}

impl EnvelopeReader {
    pub(in crate::format) fn new(tools: Arc<Toolset>, native: Option<&'static Native>, max_held_bytes: usize) -> Self {
        let tags = native.and_then(|native| native.tags);
        let is_untried = native.is_some() && tags.is_none();
        let scanner = Scanner::new(tools.clone(), tags, max_held_bytes);
        Self {
            state: State::Opening(String::new()),
            tools,
            scanner,
            progress: Progress::default(),
            pace: Pace::Thrifty,
            is_untried,
            max_held_bytes,
        }
    }

    /// The pieces of a reply that has ended, and that is JSON or the start of an envelope.
    fn read_json(&mut self, json: &str) -> Vec<Piece> {
        if let Some(pieces) = read_answer(json, &self.tools) {
            return pieces;
        }
        if !["\"tool_calls\"", "\"arguments\"", "\"parameters\""].iter().any(|key| json.contains(key)) {
            return [self.scanner.push(json), self.scanner.finish(false)].concat();
        }
        let mut cursor = cursor_at_calls(json, Ending::Stopped, &self.tools);
        let calls = read_calls(&mut cursor);
        [self.progress.advance(json, &cursor.spans), calls].concat()
    }
}

impl ReplyReader for EnvelopeReader {
    fn push(&mut self, text: &str) -> Vec<Piece> {
        match &mut self.state {
            State::Opening(held) => {
                held.push_str(text);
                let Some((state, rest)) = decide(held) else { return Vec::new() };
                self.state = match state {
                    State::Free | State::Json(..) if self.is_untried => State::Untried(String::new()),
                    state => state,
                };
                self.push(&rest)
            }
            State::Answer(decoder) => {
                let text = decoder.push(text, self.max_held_bytes);
                if text.is_empty() { Vec::new() } else { vec![Piece::Text(text)] }
            }
            State::Json(held, read_again_at) => {
                append(held, text, self.max_held_bytes);
                if held.len() < *read_again_at {
                    return Vec::new();
                }
                *read_again_at = self.pace.next_reading(held.len());
                let mut cursor = cursor_at_calls(held, Ending::Open, &self.tools);
                // The calls are decided at the end, and only their spans count here.
                let _ = hermes::read(&mut cursor);
                self.progress.advance(held, &cursor.spans)
            }
            State::Untried(held) => {
                append(held, text, self.max_held_bytes);
                Vec::new()
            }
            State::Free => self.scanner.push(text),
        }
    }

    fn read_often(&mut self) {
        self.pace = Pace::Live;
        self.scanner.read_often();
    }

    fn finish(&mut self, cut_off: bool) -> Vec<Piece> {
        match std::mem::replace(&mut self.state, State::Free) {
            State::Answer(decoder) => after_answer(&decoder.after, &self.tools),
            State::Free => self.scanner.finish(cut_off),
            State::Opening(_) | State::Json(..) | State::Untried(_) if cut_off => vec![Piece::Cut],
            State::Json(held, _) | State::Untried(held) if held.len() >= self.max_held_bytes => vec![Piece::Overflow],
            State::Untried(held) => {
                // The grammar allows text only as an answer, so any other text is a call that could not be read.
                let pieces = [self.scanner.push(&held), self.scanner.finish(false)].concat();
                let is_read = pieces.iter().all(|piece| matches!(piece, Piece::Leak(_)));
                if is_read { pieces } else { vec![Piece::end_of(Call::new("", held))] }
            }
            State::Opening(held) | State::Json(held, _) => self.read_json(&held),
        }
    }
}

fn append(held: &mut String, text: &str, max_bytes: usize) {
    held.push_str(&text[..text.ceil_char_boundary(max_bytes.saturating_sub(held.len()))]);
}

/// The state that `opening` leads to and the text to read in it, once that is known.
fn decide(opening: &str) -> Option<(State, String)> {
    // Only so much is looked at, or a large piece would be read otherwise than several small ones.
    let (window, beyond) = opening.split_at(opening.floor_char_boundary(MAX_OPENING_BYTES));
    let undecided = || (!beyond.is_empty()).then(|| (State::Free, opening.to_owned()));
    let decided = |state, rest: &str| Some((state, [rest, beyond].concat()));
    let Some(reply) = after_empty_thought(window) else { return undecided() };
    if FENCE.starts_with(reply) {
        return undecided();
    }
    let mut rest = reply.strip_prefix(FENCE).unwrap_or(reply);
    for token in ["{", "\"answer\"", ":", "\""] {
        let next = rest.trim_start();
        match next.strip_prefix(token) {
            Some(after) => rest = after,
            None if token.starts_with(next) => return undecided(),
            None if reply.starts_with(['{', '[']) => return decided(State::Json(String::new(), 0), reply),
            None => return decided(State::Free, reply),
        }
    }
    decided(State::Answer(StringDecoder::default()), rest)
}

/// What follows the first bare quote of an answer. With no constraint, that may be more keys or more text.
fn after_answer(after: &str, tools: &Toolset) -> Vec<Piece> {
    let after = after.trim_end().trim_end_matches('`').trim_end();
    read_answer(&format!("{{\"answer\": \"{after}"), tools).unwrap_or_else(|| {
        let text = after.strip_suffix('}').unwrap_or(after).trim_end();
        vec![Piece::Text(text.strip_suffix('"').unwrap_or(text).to_owned())]
    })
}

/// The text of a well-formed envelope with an answer or an empty list, and any calls beside that answer.
fn read_answer(json: &str, tools: &Toolset) -> Option<Vec<Piece>> {
    let envelope = Fields::parse(json.as_bytes()).ok()?;
    let is_empty = envelope.peek::<Vec<Fields>>("tool_calls").is_some_and(|list| list.is_empty());
    let answer = envelope.text("answer").or(is_empty.then(String::new))?;
    let list = envelope.text("tool_calls").filter(|_| !is_empty);
    let calls = list.map(|list| read_calls(&mut cursor_at_calls(&list, Ending::Stopped, tools)));
    Some([vec![Piece::Text(answer)], calls.unwrap_or_default()].concat())
}

/// The envelope announces calls as a tag does, so any name in it is a tool's name.
fn cursor_at_calls<'a>(json: &'a str, ending: Ending, tools: &'a Toolset) -> Cursor<'a> {
    let mut cursor = Cursor::new(json, ending, tools);
    cursor.opener = Some("");
    cursor
}

/// JSON that cannot be read to its end is one broken call, so that no part of it is lost unseen.
fn read_calls(cursor: &mut Cursor<'_>) -> Vec<Piece> {
    let mut calls = Vec::new();
    while let Ok(Some(more)) = cursor.attempt(hermes::read) {
        calls.extend(more);
        let _ = cursor.take_while(|c| c.is_whitespace() || matches!(c, ',' | '}' | ']'));
    }
    if calls.is_empty() || cursor.sees("\"") == Ok(true) {
        calls = vec![Call::new("", cursor.text)];
    }
    calls.into_iter().map(Piece::end_of).collect()
}
