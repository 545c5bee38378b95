//! Reads a reply that was asked for in an envelope. Servers ignore constraints silently, so it may be anything.

use std::sync::Arc;

use crate::chat::{Call, Toolset};
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{ReplyCursor, TextEnd};
use crate::format::family::hermes;
use crate::format::segment::{DeltaTracker, Pace};
use crate::format::{CallScanner, ReplyReader, ReplySegment, after_empty_thought};
use crate::json::{Fields, StringDecoder};

/// An empty thought, the opening of an answer and the whitespace that grammars allow fit in this.
const MAX_OPENING_BYTES: usize = 256;
const FENCE: &str = "```json";

enum EnvelopeState {
    Opening(String),
    Answer(StringDecoder),
    /// JSON that is no answer, and the length at which it is worth reading again for its deltas.
    Json(String, usize),
    /// Calls in the model's own tags, or text with no envelope.
    Free,
    /// Calls in a syntax with no `tags`. They are read only at the end, since a server may strip its control tokens.
    Buffered(String),
}

pub(in crate::format) struct EnvelopeReader {
    state: EnvelopeState,
    tools: Arc<Toolset>,
    scanner: CallScanner,
    deltas: DeltaTracker,
    pace: Pace,
    buffers_calls: bool,
    max_held_bytes: usize,
}

impl EnvelopeReader {
    pub(in crate::format) fn new(
        tools: Arc<Toolset>,
        call_syntax: Option<&'static CallSyntax>,
        max_held_bytes: usize,
    ) -> Self {
        let tags = call_syntax.and_then(|call_syntax| call_syntax.tags);
        let buffers_calls = call_syntax.is_some() && tags.is_none();
        let scanner = CallScanner::new(tools.clone(), tags, max_held_bytes);
        Self {
            state: EnvelopeState::Opening(String::new()),
            tools,
            scanner,
            deltas: DeltaTracker::default(),
            pace: Pace::Thrifty,
            buffers_calls,
            max_held_bytes,
        }
    }

    /// The segments of a reply that has ended, and that is JSON or the start of an envelope.
    fn read_json(&mut self, json: &str) -> Vec<ReplySegment> {
        if let Some(segments) = read_answer(json, &self.tools) {
            return segments;
        }
        if !["\"tool_calls\"", "\"arguments\"", "\"parameters\""].iter().any(|key| json.contains(key)) {
            return [self.scanner.push(json), self.scanner.finish(false)].concat();
        }
        let mut cursor = cursor_at_calls(json, TextEnd::Stopped, &self.tools);
        let calls = read_calls(&mut cursor);
        [self.deltas.advance(json, &cursor.spans), calls].concat()
    }
}

impl ReplyReader for EnvelopeReader {
    fn push(&mut self, text: &str) -> Vec<ReplySegment> {
        match &mut self.state {
            EnvelopeState::Opening(held) => {
                held.push_str(text);
                let Some((state, rest)) = decide(held) else { return Vec::new() };
                self.state = match state {
                    EnvelopeState::Free | EnvelopeState::Json(..) if self.buffers_calls => {
                        EnvelopeState::Buffered(String::new())
                    }
                    state => state,
                };
                self.push(&rest)
            }
            EnvelopeState::Answer(decoder) => {
                let text = decoder.push(text, self.max_held_bytes);
                if text.is_empty() { Vec::new() } else { vec![ReplySegment::Text(text)] }
            }
            EnvelopeState::Json(held, read_again_at) => {
                append(held, text, self.max_held_bytes);
                if held.len() < *read_again_at {
                    return Vec::new();
                }
                *read_again_at = self.pace.next_reading(held.len());
                let mut cursor = cursor_at_calls(held, TextEnd::Open, &self.tools);
                // The calls are decided at the end, and only their spans count here.
                let _ = hermes::read(&mut cursor);
                self.deltas.advance(held, &cursor.spans)
            }
            EnvelopeState::Buffered(held) => {
                append(held, text, self.max_held_bytes);
                Vec::new()
            }
            EnvelopeState::Free => self.scanner.push(text),
        }
    }

    fn read_often(&mut self) {
        self.pace = Pace::Live;
        self.scanner.read_often();
    }

    fn finish(&mut self, cut_off: bool) -> Vec<ReplySegment> {
        match std::mem::replace(&mut self.state, EnvelopeState::Free) {
            EnvelopeState::Answer(decoder) => after_answer(&decoder.after, &self.tools),
            EnvelopeState::Free => self.scanner.finish(cut_off),
            EnvelopeState::Opening(_) | EnvelopeState::Json(..) | EnvelopeState::Buffered(_) if cut_off => {
                vec![ReplySegment::Cut]
            }
            EnvelopeState::Json(held, _) | EnvelopeState::Buffered(held) if held.len() >= self.max_held_bytes => {
                vec![ReplySegment::Overflow]
            }
            EnvelopeState::Buffered(held) => {
                // The grammar allows text only as an answer, so any other text is a call that could not be read.
                let segments = [self.scanner.push(&held), self.scanner.finish(false)].concat();
                let is_read = segments.iter().all(|segment| matches!(segment, ReplySegment::Leak(_)));
                if is_read { segments } else { vec![ReplySegment::end_of(Call::new("", held))] }
            }
            EnvelopeState::Opening(held) | EnvelopeState::Json(held, _) => self.read_json(&held),
        }
    }
}

fn append(held: &mut String, text: &str, max_bytes: usize) {
    held.push_str(&text[..text.ceil_char_boundary(max_bytes.saturating_sub(held.len()))]);
}

/// The state that `opening` leads to and the text to read in it, once that is known.
fn decide(opening: &str) -> Option<(EnvelopeState, String)> {
    // Only so much is looked at, or a large piece would be read otherwise than several small ones.
    let (window, beyond) = opening.split_at(opening.floor_char_boundary(MAX_OPENING_BYTES));
    let undecided = || (!beyond.is_empty()).then(|| (EnvelopeState::Free, opening.to_owned()));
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
            None if reply.starts_with(['{', '[']) => return decided(EnvelopeState::Json(String::new(), 0), reply),
            None => return decided(EnvelopeState::Free, reply),
        }
    }
    decided(EnvelopeState::Answer(StringDecoder::default()), rest)
}

/// What follows the first bare quote of an answer. With no constraint, that may be more keys or more text.
fn after_answer(after: &str, tools: &Toolset) -> Vec<ReplySegment> {
    let after = after.trim_end().trim_end_matches('`').trim_end();
    read_answer(&format!("{{\"answer\": \"{after}"), tools).unwrap_or_else(|| {
        let text = after.strip_suffix('}').unwrap_or(after).trim_end();
        vec![ReplySegment::Text(text.strip_suffix('"').unwrap_or(text).to_owned())]
    })
}

/// The text of a well-formed envelope with an answer or an empty list, and any calls beside that answer.
fn read_answer(json: &str, tools: &Toolset) -> Option<Vec<ReplySegment>> {
    let envelope = Fields::parse(json.as_bytes()).ok()?;
    let is_empty = envelope.peek::<Vec<Fields>>("tool_calls").is_some_and(|list| list.is_empty());
    let answer = envelope.text("answer").or(is_empty.then(String::new))?;
    let list = envelope.text("tool_calls").filter(|_| !is_empty);
    let calls = list.map(|list| read_calls(&mut cursor_at_calls(&list, TextEnd::Stopped, tools)));
    Some([vec![ReplySegment::Text(answer)], calls.unwrap_or_default()].concat())
}

/// The envelope announces calls as a tag does, so any name in it is a tool's name.
fn cursor_at_calls<'a>(json: &'a str, ending: TextEnd, tools: &'a Toolset) -> ReplyCursor<'a> {
    let mut cursor = ReplyCursor::new(json, ending, tools);
    cursor.opener = Some("");
    cursor
}

/// JSON that cannot be read to its end is one broken call, so that no part of it is lost unseen.
fn read_calls(cursor: &mut ReplyCursor<'_>) -> Vec<ReplySegment> {
    let mut calls = Vec::new();
    while let Ok(Some(more)) = cursor.attempt(hermes::read) {
        calls.extend(more);
        let _ = cursor.take_while(|c| c.is_whitespace() || matches!(c, ',' | '}' | ']'));
    }
    if calls.is_empty() || cursor.sees("\"") == Ok(true) {
        calls = vec![Call::new("", cursor.text)];
    }
    calls.into_iter().map(ReplySegment::end_of).collect()
}
