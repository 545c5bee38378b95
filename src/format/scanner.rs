//! Splits streamed text into text and calls.
//!
//! Held text is read again from its start, but only once it has grown by a share. Text that a failed reading went
//! over is not searched again. So the work is linear in the length of the reply, however it is split.

use std::sync::Arc;

use super::cursor::{Cursor, Ending, Form, Read, Stop};
use super::native::Tags;
use super::piece::{Pace, Piece, Progress};
use super::prose::Prose;
use super::run::{self, Run};
use super::wording::Sequel;
use super::{ReplyReader, unknown};
use crate::chat::{Call, Toolset};

#[derive(Debug)]
pub(super) struct Scanner {
    tools: Arc<Toolset>,
    splitter: Splitter,
    /// Text from where a call could start.
    held: String,
    /// The length of `held` at which it is worth reading again.
    read_again_at: usize,
    pace: Pace,
}

impl Scanner {
    /// `own_tags` are the model's, where no parser of the server's has read the text before us.
    pub(super) fn new(tools: Arc<Toolset>, own_tags: Option<&'static Tags>, max_held_bytes: usize) -> Self {
        let splitter = Splitter { own_tags, max_held_bytes, ..Splitter::default() };
        Self { tools, splitter, held: String::new(), read_again_at: 0, pace: Pace::Thrifty }
    }

    /// Takes every call in a family's markup as meant, whatever the words around it, as a server's parser does.
    pub(super) fn in_place_of_parser(mut self) -> Self {
        self.splitter.trusts_markup = true;
        self
    }

    #[cfg(test)]
    pub(super) fn held(&self) -> &str {
        &self.held
    }

    #[cfg(test)]
    pub(super) fn bytes_read(&self) -> usize {
        self.splitter.bytes_read
    }
}

impl ReplyReader for Scanner {
    fn push(&mut self, text: &str) -> Vec<Piece> {
        self.held.push_str(text);
        if self.held.len() < self.read_again_at.min(self.splitter.max_held_bytes) {
            return Vec::new();
        }
        let (pieces, taken) = self.splitter.split(&self.held, Ending::Open, &self.tools);
        self.held.drain(..taken);
        self.read_again_at = self.pace.next_reading(self.held.len());
        pieces
    }

    fn read_often(&mut self) {
        self.pace = Pace::Live;
    }

    fn finish(&mut self, cut_off: bool) -> Vec<Piece> {
        let ending = if cut_off { Ending::CutOff } else { Ending::Stopped };
        self.splitter.split(&self.held, ending, &self.tools).0
    }
}

/// The calls with which `reasoning` ends. A call that it goes on to talk about was only considered.
pub(crate) fn calls_ending_reasoning(reasoning: &str, tools: &Toolset) -> Vec<Call> {
    let mut splitter = Splitter { prose: Prose::in_thought(), max_held_bytes: reasoning.len(), ..Splitter::default() };
    let mut calls = Vec::new();
    for piece in splitter.split(reasoning, Ending::Stopped, tools).0 {
        match piece {
            Piece::Leak(call) => calls.push(call),
            _ => calls.clear(),
        }
    }
    calls
}

#[derive(Debug, Default)]
struct Splitter {
    own_tags: Option<&'static Tags>,
    trusts_markup: bool,
    prose: Prose,
    progress: Progress,
    max_held_bytes: usize,
    /// Whether only whitespace has come since a call in the model's own tags. That whitespace is markup.
    follows_call: bool,
    /// Past the cap we are somewhere inside a call, where markup is an argument's content. The rest is all text.
    gave_up: bool,
    #[cfg(test)]
    bytes_read: usize,
}

/// What the text at one position is.
enum Finding {
    /// So many bytes of text.
    Text(usize),
    /// So many bytes of markup, and what they hold.
    Markup(usize, Vec<Piece>),
    /// More text is needed. The pieces are the deltas so far.
    Undecided(Vec<Piece>),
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
                Finding::Markup(length, found) => {
                    pieces.extend(text_piece(text_start, at).into_iter().chain(found));
                    (self.prose, self.progress) = Default::default();
                    at += length;
                    text_start = at;
                }
                Finding::Undecided(deltas) => {
                    pieces.extend(text_piece(text_start, at).into_iter().chain(deltas));
                    return (pieces, at);
                }
            }
        }
        pieces.extend(text_piece(text_start, at));
        (pieces, at)
    }

    fn examine(&mut self, text: &str, first: char, ending: Ending, tools: &Toolset) -> Finding {
        self.follows_call &= first.is_whitespace();
        if self.follows_call {
            return Finding::Markup(first.len_utf8(), Vec::new());
        }
        if self.gave_up {
            return Finding::Text(text.len());
        }
        let may_leak = self.prose.admits(first);
        let window = &text[..text.floor_char_boundary(self.max_held_bytes)];
        let capped = window.len() < text.len();
        let start = || Cursor::new(window, if capped { Ending::Open } else { ending }, tools);
        let mut cursor = start();
        let mut found = match self.own_tags.filter(|tags| tags.open.starts_with(first) && self.prose.is_reply()) {
            Some(tags) if self.prose.is_code() => call_in_code(&mut cursor, tags),
            Some(tags) => self.own_call(&mut cursor, tags, capped),
            None => Err(Stop::Mismatch),
        };
        if may_leak && matches!(found, Err(Stop::Mismatch)) {
            cursor = start();
            found = self.leaked_calls(&mut cursor);
        }
        #[cfg(test)]
        {
            self.bytes_read += if matches!(found, Err(Stop::Pending) | Ok(Finding::Undecided(_))) {
                window.len()
            } else {
                cursor.furthest()
            };
        }
        match found {
            Ok(finding) => finding,
            Err(Stop::Mismatch) => Finding::Text(cursor.furthest().max(first.len_utf8())),
            Err(Stop::Pending) if ending == Ending::Open && !capped => Finding::Undecided(Vec::new()),
            Err(Stop::Pending) => {
                self.gave_up = true;
                Finding::Text(text.len())
            }
        }
    }

    /// Outside code the model's own tag is always a call, whatever the text around it says.
    fn own_call(&mut self, cursor: &mut Cursor<'_>, tags: &Tags, capped: bool) -> Read<Finding> {
        let calls = run::read_tagged(cursor, tags);
        let mut pieces = self.progress.advance(cursor.text, &cursor.spans);
        match calls {
            Ok(calls) => {
                self.follows_call = true;
                pieces.extend(calls.into_iter().map(Piece::end_of));
                Ok(Finding::Markup(cursor.position(), pieces))
            }
            Err(Stop::Pending) if cursor.opener.is_some() && (capped || cursor.ending == Ending::CutOff) => {
                self.gave_up = true;
                pieces.push(if capped { Piece::Overflow } else { Piece::Cut });
                Ok(Finding::Markup(cursor.text.len(), pieces))
            }
            Err(Stop::Pending) if cursor.opener.is_some() => Ok(Finding::Undecided(pieces)),
            Err(stop) => Err(stop),
        }
    }

    fn leaked_calls(&mut self, cursor: &mut Cursor<'_>) -> Read<Finding> {
        let outcome = self.read_run(cursor);
        let cut_run = Run::default();
        let is_trusted = self.trusts_markup && cursor.form == Some(Form::Marked) && self.prose.is_reply();
        let makes_call = |run: &Run| {
            is_trusted || cursor.form.is_some_and(|form| self.prose.setting().makes_call(form, run, cursor.tools))
        };
        match outcome {
            Ok(run) if makes_call(&run) => {
                let piece = if is_trusted { Piece::end_of } else { Piece::Leak };
                Ok(Finding::Markup(run.length, run.calls.into_iter().map(piece).collect()))
            }
            Ok(example) => {
                self.prose.note_example();
                Ok(Finding::Text(example.searched))
            }
            Err(Stop::Pending) if cursor.ending == Ending::CutOff && makes_call(&cut_run) => {
                Ok(Finding::Markup(cursor.text.len(), vec![Piece::Cut]))
            }
            Err(stop) => Err(stop),
        }
    }

    /// The run at the cursor in a family's syntax, or else in markup that no family reads to its end.
    fn read_run(&self, cursor: &mut Cursor<'_>) -> Read<Run> {
        let known = run::read(cursor, self.own_tags);
        let read_to = match &known {
            Err(Stop::Mismatch) => cursor.furthest(),
            Ok(run) if run.sequel == Sequel::Explanation && cursor.text[run.length..].trim_start().starts_with('<') => {
                run.length + 1
            }
            _ => return known,
        };
        let mut second = Cursor::new(cursor.text, cursor.ending, cursor.tools);
        // A head is short, so the text of one that fails may be searched again.
        let run = match unknown::head(&mut second, self.own_tags) {
            Err(Stop::Mismatch) => return known,
            head => head.and_then(|head| head.read_run(&mut second, self.own_tags)),
        };
        if run.as_ref().map_or_else(|stop| *stop == Stop::Pending, |run| run.length >= read_to) {
            *cursor = second;
            return run;
        }
        cursor.rewind(second.furthest());
        known.map(|run| Run { searched: run.searched.max(second.furthest()), ..run })
    }
}

/// Calls that end the reply are not in code after all: the model left a backtick or a fence unclosed.
fn call_in_code(cursor: &mut Cursor<'_>, tags: &Tags) -> Read<Finding> {
    let mut calls = run::read_tagged(cursor, tags)?;
    while let Some(more) = cursor.attempt(|cursor| cursor.space().and_then(|_| run::read_tagged(cursor, tags)))? {
        calls.extend(more);
    }
    let end = cursor.position();
    cursor.space()?;
    // A broken call takes in all that follows it, the end of the code included.
    if !(cursor.at_end()? && cursor.since(0).trim_end().ends_with(tags.close)) {
        return Ok(Finding::Text(end));
    }
    Ok(Finding::Markup(cursor.position(), calls.into_iter().map(Piece::end_of).collect()))
}
