//! Splits streamed text into text and calls.
//!
//! Held text is read again from its start, but only once it has grown by an eighth. Text that a failed reading went
//! over is not searched again. So the work is linear in the length of the reply, however it is split.

use std::sync::Arc;

use super::cursor::{Cursor, Ending, Stop};
use super::prose::Prose;
use super::run::{self, Run};
use super::wording::Sequel;
use crate::chat::{Call, Toolset};

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    /// It may be faulty: `repair` judges it.
    Call(Call),
    /// A call was opened, and the token limit ended the reply before anything came after it.
    Cut,
}

/// Finds the calls that leak into the text of one reply.
#[derive(Debug)]
pub(crate) struct Scanner {
    tools: Arc<Toolset>,
    splitter: Splitter,
    /// Text from where a call could start.
    held: String,
    /// The length of `held` at which it is worth reading again.
    retry_at: usize,
}

impl Scanner {
    pub(crate) fn new(tools: Arc<Toolset>, max_held_bytes: usize) -> Self {
        let splitter = Splitter { prose: Prose::default(), max_held_bytes, gave_up: false };
        Self { tools, splitter, held: String::new(), retry_at: 0 }
    }

    pub(crate) fn push(&mut self, text: &str) -> Vec<Piece> {
        self.held.push_str(text);
        if self.held.len() < self.retry_at.min(self.splitter.max_held_bytes) {
            return Vec::new();
        }
        let (pieces, taken) = self.splitter.split(&self.held, Ending::Open, &self.tools);
        self.held.drain(..taken);
        self.retry_at = self.held.len() + self.held.len() / 8;
        pieces
    }

    /// Decides what is held. `cut_off`: the token limit ended the generation.
    pub(crate) fn finish(mut self, cut_off: bool) -> Vec<Piece> {
        let ending = if cut_off { Ending::CutOff } else { Ending::Stopped };
        self.splitter.split(&self.held, ending, &self.tools).0
    }

    #[cfg(test)]
    pub(super) fn held(&self) -> &str {
        &self.held
    }
}

/// The calls with which `reasoning` ends. A call that it goes on to talk about was only considered.
pub(crate) fn calls_ending_reasoning(reasoning: &str, tools: &Toolset) -> Vec<Call> {
    let mut splitter = Splitter { prose: Prose::in_thought(), max_held_bytes: reasoning.len(), gave_up: false };
    let mut calls = Vec::new();
    for piece in splitter.split(reasoning, Ending::Stopped, tools).0 {
        match piece {
            Piece::Call(call) => calls.push(call),
            Piece::Text(_) | Piece::Cut => calls.clear(),
        }
    }
    calls
}

#[derive(Debug)]
struct Splitter {
    prose: Prose,
    max_held_bytes: usize,
    /// Past the cap we are somewhere inside a call, where markup is an argument's content. The rest is all text.
    gave_up: bool,
}

/// What the text at one position is.
enum Finding {
    /// So many bytes of text.
    Text(usize),
    Calls(Run),
    Cut,
    Undecided,
}

impl Splitter {
    /// The pieces at the start of `text` that are decided, and the bytes that they take.
    fn split(&mut self, text: &str, ending: Ending, tools: &Toolset) -> (Vec<Piece>, usize) {
        let mut pieces = Vec::new();
        let (mut text_start, mut at) = (0, 0);
        let text_piece = |start, end| (start < end).then(|| Piece::Text(text[start..end].to_owned()));
        while let Some(next) = text[at..].chars().next() {
            match self.examine(&text[at..], next, ending, tools) {
                Finding::Text(length) => {
                    text[at..at + length].chars().for_each(|c| self.prose.push(c));
                    at += length;
                }
                Finding::Calls(run) => {
                    pieces.extend(text_piece(text_start, at));
                    pieces.extend(run.calls.into_iter().map(Piece::Call));
                    self.prose = Prose::default();
                    at += run.length;
                    text_start = at;
                }
                Finding::Cut => {
                    pieces.extend(text_piece(text_start, at).into_iter().chain([Piece::Cut]));
                    return (pieces, text.len());
                }
                Finding::Undecided => break,
            }
        }
        pieces.extend(text_piece(text_start, at));
        (pieces, at)
    }

    fn examine(&mut self, text: &str, first: char, ending: Ending, tools: &Toolset) -> Finding {
        if self.gave_up {
            return Finding::Text(text.len());
        }
        if !self.prose.admits(first) {
            return Finding::Text(first.len_utf8());
        }
        let window = &text[..text.floor_char_boundary(self.max_held_bytes)];
        let capped = window.len() < text.len();
        let mut cursor = Cursor::new(window, if capped { Ending::Open } else { ending }, tools);
        let outcome = run::read(&mut cursor);
        let makes_call = |sequel| cursor.form.is_some_and(|form| self.prose.setting().makes_call(form, sequel));
        match outcome {
            Ok(run) if makes_call(run.sequel) => Finding::Calls(run),
            Ok(example) => {
                self.prose.note_example();
                Finding::Text(example.searched)
            }
            Err(Stop::Mismatch) => Finding::Text(cursor.furthest().max(first.len_utf8())),
            Err(Stop::Pending) if capped => {
                self.gave_up = true;
                Finding::Text(text.len())
            }
            Err(Stop::Pending) if ending == Ending::Open => Finding::Undecided,
            Err(Stop::Pending) if makes_call(Sequel::Nothing) => Finding::Cut,
            Err(Stop::Pending) => Finding::Text(text.len()),
        }
    }
}
