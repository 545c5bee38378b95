//! Reads the lines of an `/api/chat` or `/api/generate` reply. A reply that is not streamed is one such line.

use serde_json::{Map, Value};

use super::{WIRE, errors};
use crate::backend::{ReadProgress, ResponseReader};
use crate::chat::{Call, Extra, Finish, Limit, Usage, Wire};
use crate::generation::{GenerationError, Output, OutputPart, UncheckedCall};
use crate::json::framing::LineDecoder;
use crate::json::{FieldError, Fields};

const DETAILS: [&str; 5] =
    ["total_duration", "load_duration", "prompt_eval_duration", "eval_duration", "prompt_eval_cached_count"];

/// What the reader needs to know of the request.
#[derive(Clone, Copy, Default)]
pub(super) struct SentRequest {
    pub(super) is_draft: bool,
    /// Whether `format` is ours.
    pub(super) is_constrained: bool,
    /// Whether that `format` applies from the first token.
    pub(super) is_constrained_at_once: bool,
}

pub(crate) struct LineReader {
    lines: LineDecoder,
    limit: Limit,
    streamed: bool,
    sent: SentRequest,
    has_begun: bool,
    /// Whether `thinking` holds the reply. The first piece of it decides.
    thought_is_text: Option<bool>,
    has_reasoned: bool,
    finish: Option<Finish>,
    tally: TokenTally,
}

/// Compares a reply's text with its count of tokens. Ollama 0.24 discards a call that it cannot read, and answers 200,
/// so only the count shows that.
#[derive(Default)]
struct TokenTally {
    /// The most tokens that the text and the reasoning so far can have taken.
    most_tokens: u64,
    /// The lines that had any.
    pieces: u64,
    has_text: bool,
    has_thought: bool,
    has_call: bool,
    tokens: Option<u64>,
}

impl TokenTally {
    /// Ollama streams a line for each token, but joins those that it holds back: parts of a character, and what may
    /// begin a tag or a call. Each token of such a piece leaves at least one byte.
    fn add(&mut self, piece: &str, is_streamed: bool) {
        const LONGEST_TOKEN: usize = 16;
        // Before a digit, a space is often a token of its own, which a parser holds back.
        let word = piece.strip_prefix(' ').filter(|word| word.starts_with(char::is_alphabetic)).unwrap_or(piece);
        let is_one_token =
            is_streamed && word.len() <= LONGEST_TOKEN && word.bytes().all(|it| it.is_ascii_alphanumeric());
        self.most_tokens += if is_one_token { 1 } else { piece.len() as u64 };
        self.pieces += 1;
    }

    fn lacks_a_call(&self, is_draft: bool) -> bool {
        /// Tokens that leave no text: tags, the whitespace around them, and the end of the turn.
        const UNSEEN_TOKENS: u64 = 48;
        /// The same where each token was seen by itself, with no thought and so none of its tags. Any call takes more.
        const UNSEEN_IN_STREAM: u64 = 10;
        let unseen = if self.pieces > 1 && !self.has_thought { UNSEEN_IN_STREAM } else { UNSEEN_TOKENS };
        match self.tokens {
            _ if self.has_call => false,
            Some(tokens) if self.has_text => is_draft && tokens > self.most_tokens + unseen,
            Some(tokens) => tokens > 1,
            None => is_draft && !self.has_text,
        }
    }
}

impl LineReader {
    pub(crate) fn new(streamed: bool, is_draft: bool, limit: Limit) -> Self {
        Self::for_request(streamed, SentRequest { is_draft, ..SentRequest::default() }, limit)
    }

    pub(super) fn for_request(streamed: bool, sent: SentRequest, limit: Limit) -> Self {
        Self {
            lines: LineDecoder::new(limit.bytes),
            limit,
            streamed,
            sent,
            has_begun: false,
            thought_is_text: None,
            has_reasoned: false,
            finish: None,
            tally: TokenTally::default(),
        }
    }

    fn read_lines(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError> {
        let lines = self.lines.push(bytes).map_err(|_| GenerationError::long_line(self.limit))?;
        for line in lines.iter().filter(|line| !line.trim_ascii().is_empty()) {
            if self.finish.is_some() {
                break;
            }
            let fields = Fields::parse(line).map_err(GenerationError::garbled)?;
            if fields.has("error") {
                if self.has_begun && fields.text("error").is_some_and(|error| error.ends_with(errors::REPEAT_LIMIT)) {
                    // No `done` follows, so the reply ends as one that was cut off.
                    return Ok(());
                }
                return Err(errors::read(None, line, self.sent.is_constrained && !self.tally.has_text));
            }
            self.has_begun = true;
            self.line(fields, out).map_err(GenerationError::garbled)?;
        }
        Ok(())
    }

    fn line(&mut self, mut line: Fields, out: &mut Vec<Output>) -> Result<(), FieldError> {
        let mut message: Fields = line.take("message")?.unwrap_or_default();
        let mut reasoning = take_prose(&mut message, "thinking")?.filter(|text| !text.is_empty());
        let mut text = take_prose(&mut message, "content")?.or(line.take("response")?).filter(|text| !text.is_empty());
        // The parsers of Qwen3-VL and Olmo 3 (0.33) start inside a thought even with `think: false`.
        let is_json = |piece: &String| self.sent.is_constrained_at_once && piece.trim_start().starts_with(['{', '[']);
        self.thought_is_text = self.thought_is_text.or_else(|| reasoning.as_ref().map(is_json));
        if let Some(piece) = reasoning.take_if(|_| self.thought_is_text == Some(true)) {
            text = Some(piece + text.as_deref().unwrap_or_default());
        }
        let calls: Vec<Fields> = message.take("tool_calls")?.unwrap_or_default();
        message.remove("role");
        reasoning.iter().chain(&text).for_each(|piece| self.tally.add(piece, self.streamed));
        self.tally.has_thought |= reasoning.is_some();
        self.tally.has_text |= text.as_ref().is_some_and(|text| !text.trim().is_empty());
        self.tally.has_call |= !calls.is_empty();

        let reason = line.take::<String>("done_reason")?;
        if line.take("done")? == Some(true) {
            self.finish = Some(match reason.as_deref() {
                None | Some("stop" | "") => Finish::Stop,
                Some("length") => Finish::Length,
                Some(other) => Finish::Other(other.to_owned()),
            });
            let usage = take_usage(&mut line)?;
            self.tally.tokens = usage.as_ref().map(|usage| usage.completion_tokens);
            out.extend(usage.map(Output::Usage));
        }
        if let Some(tokens) = line.raw("logprobs") {
            let choice = Fields::default().with("logprobs", &Fields::default().with("content", tokens));
            out.push(Output::Choice(0, OutputPart::Extra(Wire::OPENAI, Extra::Choice(choice))));
        }
        line.retain(|key, _| !matches!(key, "model" | "created_at"));
        for (unknown, wrap) in [(line, Extra::Reply as fn(_) -> _), (message, Extra::Message)] {
            if !unknown.is_empty() {
                out.push(Output::Choice(0, OutputPart::Extra(WIRE, wrap(unknown))));
            }
        }

        if reasoning.is_some() && !std::mem::replace(&mut self.has_reasoned, true) {
            // Where Ollama's own `/v1` puts it.
            out.push(Output::Choice(0, OutputPart::Extra(Wire::OPENAI, Extra::ReasoningKey("reasoning"))));
        }
        out.extend(reasoning.map(|text| Output::Choice(0, OutputPart::Reasoning(text))));
        out.extend(text.map(|text| Output::Choice(0, OutputPart::Text(text))));
        for mut entry in calls {
            let function: Fields = entry.require("function")?;
            let call =
                Call::new(function.text("name").unwrap_or_default(), function.text("arguments").unwrap_or_default());
            out.push(Output::Choice(0, OutputPart::whole_call(UncheckedCall { id: entry.peek("id"), ..call.into() })));
        }
        Ok(())
    }
}

impl ResponseReader for LineReader {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError> {
        if self.streamed {
            return self.read_lines(bytes, out);
        }
        // A gateway may have laid the one object out over several lines.
        bytes.split(|byte| matches!(byte, b'\n' | b'\r')).try_for_each(|piece| self.read_lines(piece, out))
    }

    fn progress(&self) -> ReadProgress {
        if self.finish.is_some() { ReadProgress::Ended } else { ReadProgress::Open }
    }

    fn held_bytes(&self) -> usize {
        self.lines.held_bytes()
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), GenerationError> {
        self.read_lines(b"\n", out)?;
        if !self.has_begun {
            return Err(GenerationError::garbled("it is empty"));
        }
        // After some 30 equal tokens Ollama 0.24 stops with no error and no `done`. That reply is cut off.
        let finish = match self.finish.take().unwrap_or(Finish::Length) {
            Finish::Stop if self.tally.lacks_a_call(self.sent.is_draft) => Finish::ToolCalls,
            finish => finish,
        };
        out.push(Output::Choice(0, OutputPart::Finish(finish)));
        Ok(())
    }
}

fn take_prose(message: &mut Fields, key: &str) -> Result<Option<String>, FieldError> {
    let Some(prose) = message.prose(key) else { return message.take(key) };
    message.remove(key);
    Ok(Some(prose))
}

fn take_usage(line: &mut Fields) -> Result<Option<Usage>, FieldError> {
    let mut details = Map::new();
    for key in DETAILS {
        details.extend(line.take::<Value>(key)?.map(|count| (key.to_owned(), count)));
    }
    let (prompt, completion) = (line.take("prompt_eval_count")?, line.take("eval_count")?);
    Ok(prompt.or(completion).map(|_| Usage {
        prompt_tokens: prompt.unwrap_or(0),
        completion_tokens: completion.unwrap_or(0),
        wire: WIRE,
        details,
    }))
}
