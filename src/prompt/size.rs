//! Estimates of tokens. They need no tokenizer, and so are the same for the same request on every replica.

use std::fmt::Write as _;
use std::sync::LazyLock;

use regex::Regex;

use super::PromptTool;
use crate::chat::{ApiError, History};
use crate::json::Fields;
use crate::text::lexicon::regex;

/// That of English, and of JSON without spaces once a template has laid it out.
const BYTES_PER_TOKEN: usize = 4;
pub(crate) const TOKENS_PER_IMAGE: u64 = 1024;
/// What stands around a tool's name, description and schema.
const WRAPPER: &str = r#"{"type":"function","function":{"name":"","description":,"parameters":}}"#;

/// About how many tokens a prompt has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PromptSize {
    pub(crate) tokens: u64,
    /// The part of `tokens` that is the list of tools.
    pub(crate) tool_tokens: u64,
}

impl PromptSize {
    pub(crate) fn of(history: &History, tool_tokens: u64) -> Self {
        let message_tokens = if history.may_have_attachments() {
            let attachments: usize = history.messages().iter().map(|message| message.attachments.len()).sum();
            let calls = history.messages().iter().flat_map(|message| &message.calls).map(|past| &past.call.arguments);
            let texts = history.messages().iter().map(|message| &*message.text).chain(calls.map(String::as_str));
            estimate_tokens(texts.map(str::len).sum()) + attachments as u64 * TOKENS_PER_IMAGE
        } else {
            estimate_tokens(history.size())
        };
        Self { tokens: message_tokens + tool_tokens, tool_tokens }
    }
}

/// About how many tokens a text of so many `bytes` takes.
pub(crate) fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

pub(super) fn function_tokens(function: &Fields) -> u64 {
    estimate_tokens(r#"{"type":"function","function":}"#.len() + function.size())
}

impl PromptTool<'_> {
    pub(crate) fn tokens(&self) -> u64 {
        estimate_tokens(WRAPPER.len() + self.name.len() + self.spec.size() + self.prepared.prompt_schema.get().len())
    }
}

/// The start of `text` that fits in `tokens`, and how many it takes. Outside words, a character counts as a token.
pub(crate) fn cut_to_tokens(text: &str, tokens: u64) -> (&str, u64) {
    const LETTERS_PER_TOKEN: u64 = 3;
    let (room, mut used) = (tokens.saturating_mul(LETTERS_PER_TOKEN), 0);
    for (at, character) in text.char_indices() {
        used += if character.is_ascii_alphabetic() || character == ' ' { 1 } else { LETTERS_PER_TOKEN };
        if used > room {
            return (&text[..at], tokens);
        }
    }
    (text, used.div_ceil(LETTERS_PER_TOKEN))
}

/// The size of the context, where a server's overflow error states it.
pub(crate) fn stated_context(error: &ApiError) -> Option<u64> {
    static SIZE: LazyLock<Regex> = LazyLock::new(|| regex(r"context (?:length|size|window)[^0-9.,]{1,12}([0-9]{3,})"));
    error.extra.peek("n_ctx").or_else(|| SIZE.captures(&error.message)?[1].parse().ok())
}

/// Adds the tools' share to an overflow error. Clients look for the server's own words, so those stay in front.
pub(crate) fn explain_overflow(error: &mut ApiError, size: PromptSize, has_attached_tools: bool) {
    let PromptSize { tokens, tool_tokens } = size;
    if tool_tokens > 0 {
        let share = tool_tokens * 100 / tokens;
        let remedy = if has_attached_tools { ", and --allow-tool attaches fewer" } else { "" };
        let _ = write!(
            error.message,
            " (the tools take about {tool_tokens} tokens, {share}% of the prompt; --max-tool-tokens shows fewer whole{remedy})"
        );
    }
}
