//! Models under other names, for clients that insist on their own.

use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use http::HeaderMap;

use super::Detector;
use crate::chat::ApiError;

/// `PATTERN=MODEL`.
#[derive(Clone, Debug)]
pub(crate) struct Alias {
    pattern: GlobMatcher,
    model: String,
}

impl FromStr for Alias {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').map(|(pattern, model)| (pattern.trim(), model.trim()));
        let (pattern, model) = parts
            .filter(|(pattern, model)| !pattern.is_empty() && !model.is_empty())
            .ok_or("expected PATTERN=MODEL, such as claude-*=qwen3")?;
        let pattern = Glob::new(pattern).map_err(|error| error.kind().to_string())?.compile_matcher();
        Ok(Self { pattern, model: model.to_owned() })
    }
}

impl Detector {
    /// The model that a client means by `name`. The first alias that matches counts.
    pub(crate) async fn unalias(&self, name: String, headers: &HeaderMap) -> Result<String, ApiError> {
        for Alias { pattern, model } in &self.aliases {
            // A wildcard leaves the server's own models alone: `gpt-*` is not meant for its `gpt-oss`.
            if pattern.glob().glob() == name || (pattern.is_match(&name) && !self.server(headers).await?.lists(&name)) {
                return Ok(model.clone());
            }
        }
        Ok(name)
    }
}
