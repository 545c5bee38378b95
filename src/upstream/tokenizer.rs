//! Token counts from a model's `tokenizer.json`. Without the cargo feature `tokenizer`, loading one fails.

use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenizerError {
    #[error("{}: cannot be read as a tokenizer.json: {reason}", path.display())]
    Load { path: PathBuf, reason: String },
    #[cfg(feature = "tokenizer")]
    #[error("the tokenizer cannot encode the text: {0}")]
    Encode(String),
}

#[cfg(feature = "tokenizer")]
pub(crate) struct Tokenizer(tokenizers::Tokenizer);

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
pub(crate) enum Tokenizer {}

#[cfg(not(feature = "tokenizer"))]
impl Tokenizer {
    pub(crate) fn load(path: &Path) -> Result<Self, TokenizerError> {
        let reason = "this build lacks the cargo feature `tokenizer`".to_owned();
        Err(TokenizerError::Load { path: path.into(), reason })
    }

    pub(crate) fn count(&self, _text: &str) -> Result<usize, TokenizerError> {
        match *self {}
    }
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
