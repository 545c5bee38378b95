//! Reads a reply that was asked for in an envelope. Servers ignore constraints silently, so it may be anything.

use std::sync::Arc;

use super::answer::AnswerDecoder;
use crate::chat::{Call, Toolset};
use crate::dialect::{Piece, Scanner, after_empty_thought};
use crate::json::Fields;

/// An empty thought, the opening of an answer and the whitespace that grammars allow fit in this.
const MAX_OPENING_BYTES: usize = 256;

enum State {
    Opening(String),
    Answer(AnswerDecoder),
    Json(String),
    /// Calls in the model's own syntax, or words with no envelope.
    Free,
}

pub(crate) struct EnvelopeReader {
    state: State,
    scanner: Scanner,
    max_held_bytes: usize,
}

impl EnvelopeReader {
    pub(crate) fn new(tools: Arc<Toolset>, max_held_bytes: usize) -> Self {
        Self { state: State::Opening(String::new()), scanner: Scanner::new(tools, max_held_bytes), max_held_bytes }
    }

    pub(crate) fn push(&mut self, text: &str) -> Vec<Piece> {
        match &mut self.state {
            State::Opening(held) => {
                held.push_str(text);
                let Some((state, rest)) = decide(held) else { return Vec::new() };
                self.state = state;
                self.push(&rest)
            }
            State::Answer(decoder) => {
                Some(decoder.push(text)).filter(|words| !words.is_empty()).map(Piece::Text).into_iter().collect()
            }
            State::Json(held) => {
                // Past the cap the JSON lacks its end, and so reads as a broken call.
                held.push_str(&text[..text.ceil_char_boundary(self.max_held_bytes.saturating_sub(held.len()))]);
                Vec::new()
            }
            State::Free => self.scanner.push(text),
        }
    }

    /// `cut_off` is whether the token limit ended the generation.
    pub(crate) fn finish(mut self, cut_off: bool) -> Vec<Piece> {
        let held = match self.state {
            State::Answer(_) => return Vec::new(),
            State::Free => return self.scanner.finish(cut_off),
            State::Opening(_) | State::Json(_) if cut_off => return vec![Piece::Cut],
            State::Opening(held) | State::Json(held) => held,
        };
        if let Some(calls) = calls(&held) {
            return calls.into_iter().map(Piece::Call).collect();
        }
        let mut pieces = self.scanner.push(&held);
        pieces.extend(self.scanner.finish(false));
        let was_meant_as_calls = ["\"tool_calls\"", "\"arguments\""].iter().any(|key| held.contains(key));
        if was_meant_as_calls && !pieces.iter().any(|piece| matches!(piece, Piece::Call(_))) {
            return vec![Piece::Call(Call::new("", held))];
        }
        pieces
    }
}

/// The state that `opening` leads to and the text to read in it, once that is known.
fn decide(opening: &str) -> Option<(State, String)> {
    // Only so much is looked at, or a large piece would be read otherwise than several small ones.
    let (window, beyond) = opening.split_at(opening.floor_char_boundary(MAX_OPENING_BYTES));
    let undecided = || (!beyond.is_empty()).then(|| (State::Free, opening.to_owned()));
    let decided = |state, rest: &str| Some((state, [rest, beyond].concat()));
    let Some(reply) = after_empty_thought(window) else { return undecided() };
    let mut rest = reply;
    for token in ["{", "\"answer\"", ":", "\""] {
        let next = rest.trim_start();
        match next.strip_prefix(token) {
            Some(after) => rest = after,
            None if token.starts_with(next) => return undecided(),
            None if reply.starts_with(['{', '[']) => return decided(State::Json(String::new()), reply),
            None => return decided(State::Free, reply),
        }
    }
    decided(State::Answer(AnswerDecoder::default()), rest)
}

/// The calls of a well-formed envelope, with their arguments as written.
fn calls(json: &str) -> Option<Vec<Call>> {
    let entries: Vec<Fields> = match Fields::parse(json.as_bytes()) {
        Ok(object) => object.peek("tool_calls").unwrap_or_else(|| vec![object]),
        Err(_) => serde_json::from_str(json).ok().filter(|entries: &Vec<_>| !entries.is_empty())?,
    };
    entries.iter().map(|entry| Some(Call::new(entry.peek::<String>("name")?, entry.raw("arguments")?.get()))).collect()
}
