//! Follows one choice through one generation: text and reasoning go out as they come, and calls are held.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::offer::Offer;
use crate::backend::{Part, UncheckedCall};
use crate::chat::{ApiError, Event, Finish, Limit, ReplyLimits, Toolset};
use crate::format::{EnvelopeReader, Piece, Scanner, calls_ending_reasoning};

/// Calls are compared with each other, so they must be few.
const MAX_CALLS: usize = 1024;

/// How a generation's text is to be read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Reading {
    /// As it is: there are no tools.
    Plain,
    /// As the model's own way of writing, in which a call may leak past the server's parser.
    Native,
    Envelope,
}

/// What becomes of the text that is not a call.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum TextPolicy {
    Stream,
    /// Held until the generation has ended, since it may have to be checked or left out.
    Buffer,
    /// The first word ends the generation.
    StopAtFirst,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Manner {
    pub(super) reading: Reading,
    pub(super) words: TextPolicy,
}

/// What the client has been sent of one choice. The model is shown it again, and the client is not.
#[derive(Debug)]
pub(super) struct Outbox {
    choice: usize,
    limits: ReplyLimits,
    pub(super) reasoning: String,
    pub(super) text: String,
}

impl Outbox {
    pub(super) fn new(choice: usize, limits: ReplyLimits) -> Self {
        Self { choice, limits, reasoning: String::new(), text: String::new() }
    }

    pub(super) fn send(&mut self, event: Event, events: &mut Vec<(usize, Event)>) -> Result<(), ApiError> {
        match &event {
            Event::Text(text) | Event::Reasoning(text) if text.is_empty() => return Ok(()),
            Event::Text(text) => append(&mut self.text, text, self.limits.text)?,
            Event::Reasoning(text) => append(&mut self.reasoning, text, self.limits.text)?,
            Event::Call(_) | Event::Finish(_) | Event::Extra(..) => {}
        }
        events.push((self.choice, event));
        Ok(())
    }

    /// Takes back the text that is still in `events`, and so has not reached the client.
    pub(super) fn take_back(&mut self, events: &mut Vec<(usize, Event)>) {
        let mut length = self.text.len();
        events.retain(|event| match event {
            (choice, Event::Text(text)) if *choice == self.choice => {
                length = length.saturating_sub(text.len());
                false
            }
            _ => true,
        });
        self.text.truncate(self.text.floor_char_boundary(length));
    }

    /// Sends what `words` adds to the text so far: a model that is asked again often starts from the top.
    pub(super) fn send_rest(&mut self, words: &str, events: &mut Vec<(usize, Event)>) -> Result<(), ApiError> {
        let rest = after_repeat(&self.text, words).map_or_else(|| format!("\n\n{words}"), str::to_owned);
        self.send(Event::Text(rest), events)
    }
}

/// What `words` has beyond `seen`, if it starts by saying the same. Case and punctuation may differ.
fn after_repeat<'a>(seen: &str, words: &'a str) -> Option<&'a str> {
    if let Some(rest) = words.strip_prefix(seen) {
        return Some(rest);
    }
    let mut letters = words.char_indices().filter(|(_, letter)| letter.is_alphanumeric());
    let mut end = 0;
    for old in seen.chars().filter(|letter| letter.is_alphanumeric()) {
        let Some((index, new)) = letters.next() else { return Some("") };
        if !old.to_lowercase().eq(new.to_lowercase()) {
            return None;
        }
        end = index + new.len_utf8();
    }
    let rest = words.get(end..)?;
    let tail = seen.rsplit(char::is_alphanumeric).next().unwrap_or_default();
    Some(rest.strip_prefix(tail).unwrap_or(rest))
}

fn append(buffer: &mut String, text: &str, limit: Limit) -> Result<(), ApiError> {
    limit.check(buffer.len() + text.len(), "the model's text")?;
    buffer.push_str(text);
    Ok(())
}

/// All that one generation gave for one choice, but for what went out live.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(super) struct Generated {
    pub(super) calls: Vec<UncheckedCall>,
    /// Whether the calls were found in the text or the reasoning of a free draft.
    pub(super) recovered: bool,
    pub(super) held_text: String,
    /// Whether the token limit cut a call off in the text.
    pub(super) has_cut_call: bool,
    /// Whether there were any words, live or held.
    pub(super) spoke: bool,
    /// Whether the server handed over anything at all but reasoning, if only an envelope with an empty answer.
    pub(super) arrived: bool,
    /// How much text and reasoning came.
    pub(super) bytes: usize,
    pub(super) finish: Finish,
}

impl Generated {
    /// Ollama 0.24 discards a call that it cannot read, and answers 200. Only its count of tokens shows that.
    pub(super) fn lacks_a_call(&self, generated: Option<u64>, is_draft: bool) -> bool {
        /// Tokens that leave no text: tags, the whitespace around them, and the end of the turn.
        const UNSEEN_TOKENS: u64 = 48;
        match (self.arrived, generated) {
            (false, Some(tokens)) => tokens > 1,
            (false, None) => is_draft,
            // Every other token is at least one byte.
            (true, Some(tokens)) => is_draft && self.calls.is_empty() && tokens > self.bytes as u64 + UNSEEN_TOKENS,
            (true, None) => false,
        }
    }
}

enum TextReader {
    Plain,
    Native(Scanner),
    Envelope(EnvelopeReader),
}

pub(super) struct Collector {
    reader: TextReader,
    words: TextPolicy,
    /// A model that is asked again may think again, and the client has seen its thinking.
    shows_reasoning: bool,
    tools: Arc<Toolset>,
    generated: Generated,
    leaked: Vec<UncheckedCall>,
    call_bytes: usize,
}

impl Collector {
    pub(super) fn new(Manner { reading, words }: Manner, outbox: &Outbox, tools: Arc<Toolset>) -> Self {
        let max_held_bytes = outbox.limits.calls.bytes;
        let reader = match reading {
            Reading::Plain => TextReader::Plain,
            Reading::Native => TextReader::Native(Scanner::new(tools.clone(), max_held_bytes)),
            Reading::Envelope => TextReader::Envelope(EnvelopeReader::new(tools.clone(), max_held_bytes)),
        };
        let shows_reasoning = outbox.reasoning.is_empty();
        Self {
            reader,
            words,
            shows_reasoning,
            tools,
            generated: Generated::default(),
            leaked: Vec::new(),
            call_bytes: 0,
        }
    }

    pub(super) fn push(
        &mut self,
        part: Part,
        outbox: &mut Outbox,
        events: &mut Vec<(usize, Event)>,
    ) -> Result<ControlFlow<()>, ApiError> {
        match part {
            Part::Reasoning(text) => {
                self.generated.bytes += text.len();
                if self.shows_reasoning {
                    outbox.send(Event::Reasoning(text), events)?;
                }
            }
            Part::Text(text) => {
                self.generated.bytes += text.len();
                self.generated.arrived |= !text.trim().is_empty();
                let pieces = match &mut self.reader {
                    TextReader::Plain => vec![Piece::Text(text)],
                    TextReader::Native(scanner) => scanner.push(&text),
                    TextReader::Envelope(reader) => reader.push(&text),
                };
                self.take(pieces, outbox, events)?;
            }
            Part::Call(draft) => {
                self.count(&draft, outbox.limits.calls)?;
                self.generated.calls.push(draft);
            }
            Part::Finish(finish) => self.generated.finish = finish,
            Part::Extra(wire, extra) => outbox.send(Event::Extra(wire, extra), events)?,
        }
        let is_over = self.words == TextPolicy::StopAtFirst && self.generated.spoke;
        Ok(if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    pub(super) fn has_call(&self) -> bool {
        !(self.generated.calls.is_empty() && self.leaked.is_empty())
    }

    /// Whether all that it has generated is sure to be checked in a short time.
    pub(super) fn is_quick(&self, offer: &Offer) -> bool {
        const SHORT: usize = 4 << 10;
        let names_quick_tool =
            |draft: &UncheckedCall| offer.tools.get(&draft.call.name).is_some_and(|it| it.prepared.is_quick);
        // Text may hold a call to any tool.
        self.generated.bytes + self.call_bytes <= SHORT
            && self.generated.calls.iter().all(names_quick_tool)
            && (self.generated.bytes == 0 || offer.tools.values().all(|tool| tool.prepared.is_quick))
    }

    pub(super) fn finish(
        mut self,
        outbox: &mut Outbox,
        events: &mut Vec<(usize, Event)>,
    ) -> Result<Generated, ApiError> {
        let cut_off = self.generated.finish.is_cut_off();
        let is_free = !matches!(self.reader, TextReader::Envelope(_));
        let has_tools = !matches!(self.reader, TextReader::Plain);
        let pieces = match std::mem::replace(&mut self.reader, TextReader::Plain) {
            TextReader::Plain => Vec::new(),
            TextReader::Native(scanner) => scanner.finish(cut_off),
            TextReader::Envelope(reader) => reader.finish(cut_off),
        };
        self.take(pieces, outbox, events)?;

        let Self { mut generated, mut leaked, .. } = self;
        if has_tools && !generated.arrived && generated.calls.is_empty() && self.shows_reasoning && !cut_off {
            leaked.extend(calls_ending_reasoning(&outbox.reasoning, &self.tools).into_iter().map(UncheckedCall::from));
        }
        // Some servers parse a call and leave it in the text as well.
        leaked.retain(|found| {
            !generated.calls.iter().any(|parsed| super::call_list::same_call(&parsed.call, &found.call))
        });
        generated.recovered = is_free && !leaked.is_empty();
        generated.calls.extend(leaked);
        generated.arrived |= !generated.calls.is_empty();
        if self.words == TextPolicy::StopAtFirst {
            generated.held_text.clear();
        }
        Ok(generated)
    }

    fn take(
        &mut self,
        pieces: Vec<Piece>,
        outbox: &mut Outbox,
        events: &mut Vec<(usize, Event)>,
    ) -> Result<(), ApiError> {
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    self.generated.spoke |= !text.trim().is_empty();
                    match self.words {
                        TextPolicy::Stream => outbox.send(Event::Text(text), events)?,
                        TextPolicy::Buffer | TextPolicy::StopAtFirst => {
                            append(&mut self.generated.held_text, &text, outbox.limits.text)?;
                        }
                    }
                }
                Piece::Call(call) => {
                    let draft = UncheckedCall::from(call);
                    self.count(&draft, outbox.limits.calls)?;
                    self.leaked.push(draft);
                }
                Piece::Cut => self.generated.has_cut_call = true,
            }
        }
        Ok(())
    }

    fn count(&mut self, draft: &UncheckedCall, limit: Limit) -> Result<(), ApiError> {
        self.call_bytes += draft.call.name.len() + draft.call.arguments.len();
        if self.generated.calls.len() + self.leaked.len() >= MAX_CALLS {
            return Err(ApiError::bad_gateway(format!("the model's reply has more than {MAX_CALLS} calls")));
        }
        limit.check(self.call_bytes, "the text of the model's calls")
    }
}
