//! Reads a reply that was asked for in an envelope. Servers ignore constraints silently, so it may be anything.

use std::sync::Arc;

use super::answer::AnswerDecoder;
use crate::chat::{Call, Toolset};
use crate::format::{Piece, Scanner, after_empty_thought};
use crate::json::Fields;

/// An empty thought, the opening of an answer and the whitespace that grammars allow fit in this.
const MAX_OPENING_BYTES: usize = 256;
const FENCE: &str = "```json";

enum State {
    Opening(String),
    Answer(AnswerDecoder),
    Json(String),
    /// Calls in the model's own template, or words with no envelope.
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
                let words = decoder.push(text, self.max_held_bytes);
                if words.is_empty() { Vec::new() } else { vec![Piece::Text(words)] }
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
            State::Answer(decoder) => return after_answer(&decoder.after),
            State::Free => return self.scanner.finish(cut_off),
            State::Opening(_) | State::Json(_) if cut_off => return vec![Piece::Cut],
            State::Opening(held) | State::Json(held) => held,
        };
        if let Some(pieces) = whole(&held) {
            return pieces;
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
    if FENCE.starts_with(reply) {
        return undecided();
    }
    let mut rest = reply.strip_prefix(FENCE).unwrap_or(reply);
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

/// What follows the first bare quote of an answer. With no constraint, that may be more keys or more words.
fn after_answer(after: &str) -> Vec<Piece> {
    let after = after.trim_end().trim_end_matches('`').trim_end();
    if let Some(pieces) = whole(&format!("{{\"answer\": \"{after}")) {
        return pieces;
    }
    let words = after.strip_suffix('}').unwrap_or(after).trim_end();
    vec![Piece::Text(words.strip_suffix('"').unwrap_or(words).to_owned())]
}

/// The words and the calls of a well-formed envelope, with the arguments as written.
fn whole(json: &str) -> Option<Vec<Piece>> {
    let (words, entries): (_, Vec<Fields>) = match Fields::parse(json.as_bytes()) {
        Ok(object) if object.has("tool_calls") || object.has("answer") => {
            (object.text("answer"), object.get("tool_calls").ok()?.unwrap_or_default())
        }
        Ok(call) => (None, vec![call]),
        Err(_) => (None, serde_json::from_str(json).ok().filter(|entries: &Vec<_>| !entries.is_empty())?),
    };
    let call =
        |entry: &Fields| Some(Piece::Call(Call::new(entry.peek::<String>("name")?, entry.raw("arguments")?.get())));
    words.map(|words| Some(Piece::Text(words))).into_iter().chain(entries.iter().map(call)).collect()
}
