//! Splits streamed text into text and calls.
//!
//! Held text is read again from its start, but only once it has grown by a share. Text that a failed reading went
//! over is not searched again. So the work is linear in the length of the reply, however it is split.

use std::sync::Arc;

use super::call_or_example::TextAfter;
use super::call_syntax::Tags;
use super::cursor::{CallStyle, ReplyCursor, ScanResult, Stop, TextEnd};
use super::markdown::MarkdownState;
use super::segment::{DeltaTracker, Pace, ReplySegment};
use super::sequence::{self, CallSequence};
use super::{ReplyReader, unknown_markup};
use crate::chat::{Call, Toolset};

#[derive(Debug)]
pub(super) struct CallScanner {
    tools: Arc<Toolset>,
    splitter: Splitter,
    /// Text from where a call could start.
    held: String,
    /// The length of `held` at which it is worth reading again.
    read_again_at: usize,
    pace: Pace,
}

impl CallScanner {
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

impl ReplyReader for CallScanner {
    fn push(&mut self, text: &str) -> Vec<ReplySegment> {
        self.held.push_str(text);
        if self.held.len() < self.read_again_at.min(self.splitter.max_held_bytes) {
            return Vec::new();
        }
        let (segments, taken) = self.splitter.split(&self.held, TextEnd::Open, &self.tools);
        self.held.drain(..taken);
        self.read_again_at = self.pace.next_reading(self.held.len());
        segments
    }

    fn read_often(&mut self) {
        self.pace = Pace::Live;
    }

    fn finish(&mut self, cut_off: bool) -> Vec<ReplySegment> {
        let ending = if cut_off { TextEnd::CutOff } else { TextEnd::Stopped };
        self.splitter.split(&self.held, ending, &self.tools).0
    }
}

/// The calls with which `reasoning` ends. A call that it goes on to talk about was only considered.
pub(crate) fn calls_ending_reasoning(reasoning: &str, tools: &Toolset) -> Vec<Call> {
    let mut splitter =
        Splitter { markdown: MarkdownState::in_thought(), max_held_bytes: reasoning.len(), ..Splitter::default() };
    let mut calls = Vec::new();
    for segment in splitter.split(reasoning, TextEnd::Stopped, tools).0 {
        match segment {
            ReplySegment::Leak(call) => calls.push(call),
            _ => calls.clear(),
        }
    }
    calls
}

#[derive(Debug, Default)]
struct Splitter {
    own_tags: Option<&'static Tags>,
    trusts_markup: bool,
    markdown: MarkdownState,
    deltas: DeltaTracker,
    max_held_bytes: usize,
    /// Whether only whitespace has come since a call in the model's own tags. That whitespace is markup.
    follows_call: bool,
    /// Whether a call has outgrown the cap. The rest is then text, since markup in it may be an argument's content.
    gave_up: bool,
    #[cfg(test)]
    bytes_read: usize,
}

/// What the text at one position is.
enum ScanStep {
    /// So many bytes of text.
    Text(usize),
    /// So many bytes of markup, and what they hold.
    Markup(usize, Vec<ReplySegment>),
    /// More text is needed. The segments are the deltas so far.
    Undecided(Vec<ReplySegment>),
}

impl Splitter {
    /// The segments at the start of `text` that are decided, and the bytes that they take.
    fn split(&mut self, text: &str, ending: TextEnd, tools: &Toolset) -> (Vec<ReplySegment>, usize) {
        let mut segments = Vec::new();
        let (mut text_start, mut at) = (0, 0);
        let text_segment = |start, end| (start < end).then(|| ReplySegment::Text(text[start..end].to_owned()));
        while let Some(next) = text[at..].chars().next() {
            match self.examine(&text[at..], next, ending, tools) {
                ScanStep::Text(length) => {
                    text[at..at + length].chars().for_each(|c| self.markdown.push(c));
                    at += length;
                }
                ScanStep::Markup(length, found) => {
                    segments.extend(text_segment(text_start, at).into_iter().chain(found));
                    (self.markdown, self.deltas) = Default::default();
                    at += length;
                    text_start = at;
                }
                ScanStep::Undecided(deltas) => {
                    segments.extend(text_segment(text_start, at).into_iter().chain(deltas));
                    return (segments, at);
                }
            }
        }
        segments.extend(text_segment(text_start, at));
        (segments, at)
    }

    fn examine(&mut self, text: &str, first: char, ending: TextEnd, tools: &Toolset) -> ScanStep {
        self.follows_call &= first.is_whitespace();
        if self.follows_call {
            return ScanStep::Markup(first.len_utf8(), Vec::new());
        }
        if self.gave_up {
            return ScanStep::Text(text.len());
        }
        let may_leak = self.markdown.admits(first);
        let window = &text[..text.floor_char_boundary(self.max_held_bytes)];
        let capped = window.len() < text.len();
        let start = || ReplyCursor::new(window, if capped { TextEnd::Open } else { ending }, tools);
        let mut cursor = start();
        let mut found = match self.own_tags.filter(|tags| tags.open.starts_with(first) && self.markdown.is_reply()) {
            Some(tags) if self.markdown.is_code() => call_in_code(&mut cursor, tags),
            Some(tags) => self.own_call(&mut cursor, tags, capped),
            None => Err(Stop::Mismatch),
        };
        if may_leak && matches!(found, Err(Stop::Mismatch)) {
            cursor = start();
            found = self.leaked_calls(&mut cursor);
        }
        #[cfg(test)]
        {
            self.bytes_read += if matches!(found, Err(Stop::Pending) | Ok(ScanStep::Undecided(_))) {
                window.len()
            } else {
                cursor.furthest()
            };
        }
        match found {
            Ok(step) => step,
            Err(Stop::Mismatch) => ScanStep::Text(cursor.furthest().max(first.len_utf8())),
            Err(Stop::Pending) if ending == TextEnd::Open && !capped => ScanStep::Undecided(Vec::new()),
            Err(Stop::Pending) => {
                self.gave_up = true;
                ScanStep::Text(text.len())
            }
        }
    }

    /// Reads a call in the model's own tags. Outside code that is always a call, whatever the text around it says.
    fn own_call(&mut self, cursor: &mut ReplyCursor<'_>, tags: &Tags, capped: bool) -> ScanResult<ScanStep> {
        let calls = sequence::read_tagged(cursor, tags);
        let mut segments = self.deltas.advance(cursor.text, &cursor.spans);
        match calls {
            Ok(calls) => {
                self.follows_call = true;
                segments.extend(calls.into_iter().map(ReplySegment::end_of));
                Ok(ScanStep::Markup(cursor.position(), segments))
            }
            Err(Stop::Pending) if cursor.opener.is_some() && (capped || cursor.ending == TextEnd::CutOff) => {
                self.gave_up = true;
                segments.push(if capped { ReplySegment::Overflow } else { ReplySegment::Cut });
                Ok(ScanStep::Markup(cursor.text.len(), segments))
            }
            Err(Stop::Pending) if cursor.opener.is_some() => Ok(ScanStep::Undecided(segments)),
            Err(stop) => Err(stop),
        }
    }

    fn leaked_calls(&mut self, cursor: &mut ReplyCursor<'_>) -> ScanResult<ScanStep> {
        let outcome = self.read_sequence(cursor);
        let cut_sequence = CallSequence::default();
        let is_trusted = self.trusts_markup && cursor.style == Some(CallStyle::Marked) && self.markdown.is_reply();
        let makes_call = |sequence: &CallSequence| {
            is_trusted
                || cursor
                    .style
                    .is_some_and(|style| self.markdown.surroundings().makes_call(style, sequence, cursor.tools))
        };
        match outcome {
            Ok(sequence) if makes_call(&sequence) => {
                let segment = if is_trusted { ReplySegment::end_of } else { ReplySegment::Leak };
                Ok(ScanStep::Markup(sequence.length, sequence.calls.into_iter().map(segment).collect()))
            }
            Ok(example) => {
                self.markdown.note_example();
                Ok(ScanStep::Text(example.searched))
            }
            Err(Stop::Pending) if cursor.ending == TextEnd::CutOff && makes_call(&cut_sequence) => {
                Ok(ScanStep::Markup(cursor.text.len(), vec![ReplySegment::Cut]))
            }
            Err(stop) => Err(stop),
        }
    }

    /// The sequence of calls at the cursor in a family's syntax, or else in markup that no family reads to its end.
    fn read_sequence(&self, cursor: &mut ReplyCursor<'_>) -> ScanResult<CallSequence> {
        let known = sequence::read(cursor, self.own_tags);
        let read_to = match &known {
            Err(Stop::Mismatch) => cursor.furthest(),
            Ok(sequence)
                if sequence.after == TextAfter::Explanation
                    && cursor.text[sequence.length..].trim_start().starts_with('<') =>
            {
                sequence.length + 1
            }
            _ => return known,
        };
        let mut second = ReplyCursor::new(cursor.text, cursor.ending, cursor.tools);
        // A head is short, so the text of one that fails may be searched again.
        let sequence = match unknown_markup::head(&mut second, self.own_tags) {
            Err(Stop::Mismatch) => return known,
            head => head.and_then(|head| head.read_sequence(&mut second, self.own_tags)),
        };
        if sequence.as_ref().map_or_else(|stop| *stop == Stop::Pending, |sequence| sequence.length >= read_to) {
            *cursor = second;
            return sequence;
        }
        cursor.rewind(second.furthest());
        known.map(|sequence| CallSequence { searched: sequence.searched.max(second.furthest()), ..sequence })
    }
}

/// Reads calls that stand in code. They count only if they end the reply: the model then left the code unclosed.
fn call_in_code(cursor: &mut ReplyCursor<'_>, tags: &Tags) -> ScanResult<ScanStep> {
    let mut calls = sequence::read_tagged(cursor, tags)?;
    while let Some(more) = cursor.attempt(|cursor| cursor.space().and_then(|_| sequence::read_tagged(cursor, tags)))? {
        calls.extend(more);
    }
    let end = cursor.position();
    cursor.space()?;
    // A broken call takes in all that follows it, the end of the code included.
    if !(cursor.at_end()? && cursor.since(0).trim_end().ends_with(tags.close)) {
        return Ok(ScanStep::Text(end));
    }
    Ok(ScanStep::Markup(cursor.position(), calls.into_iter().map(ReplySegment::end_of).collect()))
}
