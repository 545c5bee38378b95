//! Counts tokens without a server: by a model's `tokenizer.json`, or else by estimate.

use std::path::{Path, PathBuf};

use crate::backend::ToolDefinition;
use crate::chat::ApiError;
use crate::generation::Plan;
use crate::json::to_raw;
use crate::prompt::{TOKENS_PER_IMAGE, estimate_tokens};

/// The marks that templates put around a message.
const TOKENS_PER_MESSAGE: u64 = 4;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenizerError {
    #[error("{}: cannot be read as a tokenizer.json: {reason}", path.display())]
    Load { path: PathBuf, reason: String },
    #[cfg(feature = "tokenizer")]
    #[error("the tokenizer cannot encode the text: {0}")]
    Encode(String),
}

/// Without the cargo feature `tokenizer`, loading one fails.
pub(crate) struct Tokenizer(
    #[cfg(feature = "tokenizer")] tokenizers::Tokenizer,
    #[cfg(not(feature = "tokenizer"))] std::convert::Infallible,
);

#[cfg(feature = "tokenizer")]
impl Tokenizer {
    pub(crate) fn load(path: &Path) -> Result<Self, TokenizerError> {
        const MAX_MIB: u64 = 1024;
        let failed = |error: tokenizers::Error| TokenizerError::Load { path: path.into(), reason: error.to_string() };
        let text = std::fs::File::open(path).and_then(|file| crate::text::encoding::read(file, MAX_MIB));
        let mut tokenizer: tokenizers::Tokenizer =
            text.map_err(Into::into).and_then(|it| it.parse()).map_err(failed)?;
        // A file may carry its training set-up, which would cut or pad every count.
        tokenizer.with_truncation(None).map_err(failed)?.with_padding(None);
        Ok(Self(tokenizer))
    }

    /// The tokens that `text` takes inside a prompt, so without the marks of a sequence's start and end.
    pub(crate) fn count(&self, text: &str) -> Result<usize, TokenizerError> {
        let encoding = self.0.encode_fast(text, false).map_err(|error| TokenizerError::Encode(error.to_string()))?;
        Ok(encoding.len())
    }
}

#[cfg(not(feature = "tokenizer"))]
impl Tokenizer {
    pub(crate) fn load(path: &Path) -> Result<Self, TokenizerError> {
        let reason = "this build lacks the cargo feature `tokenizer`".to_owned();
        Err(TokenizerError::Load { path: path.into(), reason })
    }

    pub(crate) fn count(&self, _text: &str) -> Result<usize, TokenizerError> {
        match self.0 {}
    }
}

/// The tokens of a plan's prompt. Without the chat template, even the model's own tokenizer gives only an estimate.
pub(crate) fn count_prompt(plan: &Plan, tokenizer: Option<&Tokenizer>) -> Result<u64, ApiError> {
    let messages = plan.shown.history.all_messages()?;
    let tools: Vec<_> = ToolDefinition::all_of(plan).iter().map(to_raw).collect();
    let calls =
        messages.iter().flat_map(|message| &message.calls).flat_map(|past| [&past.call.name, &past.call.arguments]);
    let prose = messages.iter().flat_map(|message| message.reasoning.as_deref().into_iter().chain([&*message.text]));
    let texts = calls.map(String::as_str).chain(prose).chain(tools.iter().map(|tool| tool.get()));
    let count = |text: &str| match tokenizer {
        Some(tokenizer) => {
            tokenizer.count(text).map(|count| count as u64).map_err(|error| ApiError::bad_request(error.to_string()))
        }
        None => Ok(estimate_tokens(text.len())),
    };
    let marks: u64 =
        messages.iter().map(|message| TOKENS_PER_MESSAGE + message.attachments.len() as u64 * TOKENS_PER_IMAGE).sum();
    Ok(texts.map(count).sum::<Result<u64, _>>()? + marks)
}

#[cfg(test)]
mod tests {
    #[cfg(feature = "tokenizer")]
    #[test]
    fn a_tokenizer_is_read_in_every_encoding() {
        let json = r#"{"pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": {"più": 0, "?": 1}, "unk_token": "?"}}"#;
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in crate::text::encoding::tests::in_every_encoding(json) {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(super::Tokenizer::load(file.path()).unwrap().count("più più").unwrap(), 2);
        }
    }
}
