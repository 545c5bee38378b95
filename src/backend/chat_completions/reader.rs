//! Reads a Chat Completions reply, streamed or whole.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::calls::OpenCalls;
use crate::backend::llama_swap::LoadingNotice;
use crate::backend::{ReadProgress, ResponseReader};
use crate::chat::{ApiError, Extra, Finish, ReplyLimits, Usage, Wire};
use crate::generation::{GenerationError, Output, OutputPart};
use crate::json::framing::SseDecoder;
use crate::json::{FieldError, Fields, SplitPair};

/// The most that OpenAI's own API allows.
const MAX_CHOICES: usize = 128;
const MAX_CALLS: usize = 1024;
const REASONING_KEYS: [&str; 2] = ["reasoning_content", "reasoning"];

enum ReplyBuffer {
    Stream(SseDecoder),
    Whole(Vec<u8>),
}

pub(crate) struct ChunkReader {
    body: ReplyBuffer,
    /// Whether what the server calls reasoning is the reply, since under our grammar the model cannot think.
    reasoning_is_text: bool,
    has_opened: bool,
    loading: LoadingNotice,
    choices: BTreeMap<usize, OpenChoice>,
    /// The unknown top-level fields of the last chunk. Most chunks repeat them.
    last_head: Vec<u8>,
    /// Some servers send a running total with every chunk.
    usage: Option<Usage>,
    held_bytes: usize,
    limits: ReplyLimits,
    done: bool,
}

#[derive(Default)]
struct OpenChoice {
    calls: OpenCalls,
    finish: Option<Finish>,
    has_reasoned: bool,
    has_text: bool,
    /// Half an emoji, for the text and for each of the [`REASONING_KEYS`]. A server that counts in UTF-16 may split
    /// one.
    split_pairs: [SplitPair; 3],
}

impl ChunkReader {
    pub(crate) fn new(streamed: bool, reasoning_is_text: bool, limits: ReplyLimits) -> Self {
        Self {
            body: if streamed {
                ReplyBuffer::Stream(SseDecoder::new(limits.line.bytes))
            } else {
                ReplyBuffer::Whole(Vec::new())
            },
            reasoning_is_text,
            has_opened: false,
            loading: LoadingNotice::default(),
            choices: BTreeMap::new(),
            last_head: Vec::new(),
            usage: None,
            held_bytes: 0,
            limits,
            done: false,
        }
    }

    fn frame(&mut self, frame: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError> {
        match frame.trim_ascii() {
            _ if self.done => return Ok(()),
            b"" | b"ping" | b"keep-alive" => return Ok(()),
            b"[DONE]" => {
                self.done = true;
                return Ok(());
            }
            frame if self.loading.includes(frame) => return Ok(()),
            _ => {}
        }
        let chunk = Fields::parse(frame).map_err(GenerationError::garbled)?;
        if chunk.has("error") || (!chunk.has("choices") && chunk.has("message")) {
            return Err(GenerationError::read(None, frame));
        }
        self.chunk(chunk, out).map_err(GenerationError::garbled)?;
        self.limits.calls.check(self.held_bytes, "the text of the model's calls").map_err(GenerationError::Other)
    }

    fn chunk(&mut self, mut chunk: Fields, out: &mut Vec<Output>) -> Result<(), FieldError> {
        let choices: Vec<Fields> = chunk.take("choices")?.unwrap_or_default();
        self.usage = chunk.take("usage")?.map(read_usage).or(self.usage.take());
        chunk.remove("object");
        let head = chunk.to_bytes();
        if head != self.last_head {
            self.last_head = head;
            out.push(Output::Choice(0, OutputPart::Extra(Wire::OPENAI, Extra::Reply(chunk))));
        }
        choices.into_iter().enumerate().try_for_each(|(position, choice)| self.choice(position, choice, out))
    }

    fn choice(&mut self, position: usize, mut fields: Fields, out: &mut Vec<Output>) -> Result<(), FieldError> {
        let index = fields.take("index")?.unwrap_or(position);
        if index >= MAX_CHOICES {
            return Err(FieldError::new("choices", format!("more than {MAX_CHOICES} choices")));
        }
        let choice = self.choices.entry(index).or_default();
        let finish = fields.take::<String>("finish_reason")?.filter(|reason| !reason.is_empty());
        choice.finish = finish.map(read_finish).or(choice.finish.take());
        let (delta, whole) = (fields.take::<Fields>("delta")?, fields.take::<Fields>("message")?);
        let delta = delta.filter(|delta| !delta.is_empty() || whole.is_none());
        let is_whole = delta.is_none();
        let mut message = delta.or(whole).unwrap_or_default();

        for (key, pair) in ["content"].into_iter().chain(REASONING_KEYS).zip(&mut choice.split_pairs) {
            pair.rejoin(&mut message, key);
        }
        let reasoning = REASONING_KEYS.into_iter().find_map(|key| Some((key, message.prose(key)?)));
        let reasoning = reasoning.filter(|_| !(is_whole && choice.has_reasoned));
        let mut text = take_text(&mut message)?;
        let mut pieces: Vec<Fields> = message.take("tool_calls")?.unwrap_or_default();
        // The older form of a call must not pass for an unknown field, unchecked.
        pieces.extend(message.remove("function_call").map(|function| Fields::default().with("function", &function)));
        // Some servers end a stream with the whole message once more.
        if is_whole && choice.has_text {
            text.clear();
        }
        if is_whole {
            choice.calls.give_way_to(&pieces);
        }
        choice.has_text |= !is_whole && !text.is_empty();
        let mut deltas = Vec::new();
        for piece in pieces {
            self.held_bytes += choice.calls.join(piece, is_whole, &mut deltas)?;
            if choice.calls.len() > MAX_CALLS {
                return Err(FieldError::new("tool_calls", format!("more than {MAX_CALLS} calls")));
            }
        }

        message.retain(|key, _| key != "role" && !REASONING_KEYS.contains(&key));
        for (mut unknown, wrap) in [(fields, Extra::Choice as fn(_) -> _), (message, Extra::Message)] {
            unknown.retain(|_, value| value.get() != "null");
            if !unknown.is_empty() {
                out.push(Output::Choice(index, OutputPart::Extra(Wire::OPENAI, wrap(unknown))));
            }
        }
        if let Some(first) = reasoning.as_ref().and_then(|(_, text)| text.trim_start().chars().next())
            && !std::mem::replace(&mut self.has_opened, true)
        {
            // No reply of ours opens with a word, so the server has ignored the grammar.
            self.reasoning_is_text &= !first.is_alphabetic();
        }
        match reasoning.filter(|(_, reasoning)| !reasoning.is_empty()) {
            Some((_, reasoning)) if self.reasoning_is_text => {
                out.push(Output::Choice(index, OutputPart::Text(reasoning)));
            }
            Some((key, reasoning)) => {
                if !std::mem::replace(&mut choice.has_reasoned, true) {
                    out.push(Output::Choice(index, OutputPart::Extra(Wire::OPENAI, Extra::ReasoningKey(key))));
                }
                out.push(Output::Choice(index, OutputPart::Reasoning(reasoning)));
            }
            None => {}
        }
        if !text.is_empty() {
            out.push(Output::Choice(index, OutputPart::Text(text)));
        }
        out.extend(deltas.into_iter().map(|delta| Output::Choice(index, OutputPart::Call(delta))));
        Ok(())
    }
}

impl ResponseReader for ChunkReader {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError> {
        let limit = self.limits.line;
        match &mut self.body {
            ReplyBuffer::Stream(events) => {
                let frames = events.push(bytes).map_err(|_| GenerationError::long_line(limit))?;
                frames.iter().try_for_each(|frame| self.frame(frame, out))
            }
            ReplyBuffer::Whole(body) if body.len() + bytes.len() > limit.bytes => {
                Err(GenerationError::long_line(limit))
            }
            ReplyBuffer::Whole(body) => {
                body.extend_from_slice(bytes);
                Ok(())
            }
        }
    }

    fn progress(&self) -> ReadProgress {
        if self.done {
            ReadProgress::Ended
        } else if !self.choices.is_empty() && self.choices.values().all(|choice| choice.finish.is_some()) {
            ReadProgress::Finished
        } else {
            ReadProgress::Open
        }
    }

    fn held_bytes(&self) -> usize {
        if let ReplyBuffer::Whole(body) = &self.body { body.len() } else { 0 }
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), GenerationError> {
        if let ReplyBuffer::Whole(body) = &mut self.body {
            let body = std::mem::take(body);
            self.frame(&body, out)?;
            self.done = true;
        } else {
            self.push(b"\n\n", out)?;
        }
        if self.choices.is_empty() {
            return Err(GenerationError::garbled("it has no choices"));
        }
        // With no finish reason, only whole arguments show that the model had ended its call.
        let is_streamed = matches!(self.body, ReplyBuffer::Stream(_));
        let is_unfinished = |choice: &OpenChoice| !self.done || (is_streamed && !choice.calls.are_whole());
        if self.choices.values().any(|choice| choice.finish.is_none() && is_unfinished(choice)) {
            return Err(GenerationError::Other(ApiError::bad_gateway(
                "the model server's stream ended before its reply did",
            )));
        }
        out.extend(self.usage.take().map(Output::Usage));
        for (index, choice) in std::mem::take(&mut self.choices) {
            out.extend(choice.split_pairs[0].rest().map(|rest| Output::Choice(index, OutputPart::Text(rest))));
            // A call ends only with the reply, since a server may come back to an earlier one.
            out.extend(choice.calls.into_calls().map(|call| Output::Choice(index, OutputPart::whole_call(call))));
            out.push(Output::Choice(index, OutputPart::Finish(choice.finish.unwrap_or_default())));
        }
        Ok(())
    }
}

/// `content` is a string, or on a few servers a list of parts.
fn take_text(message: &mut Fields) -> Result<String, FieldError> {
    if let Some(text) = message.prose("content") {
        message.remove("content");
        return Ok(text);
    }
    let parts: Vec<Fields> = message.take("content")?.unwrap_or_default();
    Ok(parts.iter().filter_map(|part| part.peek::<String>("text")).collect())
}

fn read_finish(reason: String) -> Finish {
    match reason.as_str() {
        "stop" => Finish::Stop,
        "tool_calls" | "function_call" => Finish::ToolCalls,
        "length" | "max_tokens" | "model_length" => Finish::Length,
        "cancelled" | "canceled" | "aborted" | "timeout" => Finish::Other("abort".to_owned()),
        _ => Finish::Other(reason),
    }
}

fn read_usage(mut details: Map<String, Value>) -> Usage {
    details.shift_remove("total_tokens");
    let mut count = |key: &str| details.shift_remove(key).and_then(|count| count.as_u64()).unwrap_or(0);
    let (prompt_tokens, completion_tokens) = (count("prompt_tokens"), count("completion_tokens"));
    Usage { prompt_tokens, completion_tokens, wire: Wire::OPENAI, details }
}
