//! The server's models: their names, their aliases, and what an agent must be told about one of them.

use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use http::{HeaderMap, StatusCode};

use super::{Detector, ModelServer};
use crate::backend::ModelInfo;
use crate::chat::{ApiError, ErrorKind};
use crate::generation::GenerationError;
use crate::schema::listing;
use crate::text::excerpt;

const MAX_NAME_CHARS: usize = 200;

/// `PATTERN=MODEL`: another name for a model, for clients that always send their own.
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

impl ModelServer {
    fn lists(&self, model: &str) -> bool {
        let key = self.kind.model_key(model);
        self.models.iter().any(|listed| self.kind.model_key(listed) == key)
    }

    /// Whether `model` is missing from a list of models. Some servers have no list.
    fn omits(&self, model: &str) -> bool {
        !self.models.is_empty() && !self.lists(model)
    }

    fn choices(&self) -> String {
        format!("The server has {}", listing(self.models.iter().map(|name| excerpt(name, MAX_NAME_CHARS))))
    }

    /// Adds the real models to the server's refusal of an unknown one.
    pub(crate) fn with_choices(&self, model: &str, mut failure: GenerationError) -> GenerationError {
        if let GenerationError::Other(error) = &mut failure
            && is_about_a_missing_model(error)
            && self.omits(model)
        {
            let said = error.message.trim_end_matches('.');
            error.message = format!("{said}. {}. tooljig's --alias gives one of them another name.", self.choices());
        }
        failure
    }
}

/// llama.cpp's router answers 400 where the others answer 404.
fn is_about_a_missing_model(error: &ApiError) -> bool {
    let says_so = || error.message.starts_with("model ") && error.message.ends_with("not found");
    error.status == StatusCode::NOT_FOUND || (error.status == StatusCode::BAD_REQUEST && says_so())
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

    /// The model behind `name`, with the context that a turn can have. Asking may load the model.
    pub(crate) async fn model_info(
        &self,
        name: String,
        max_context: u64,
        headers: &HeaderMap,
    ) -> Result<ModelInfo, ApiError> {
        let server = self.server(headers).await?;
        let name = self.unalias(name, headers).await?;
        let info = server.kind.model_info(&self.probe(&server.address, headers), &name, max_context).await?;
        // llama.cpp and llama-swap answer to names that they do not list, and then they tell the context.
        if info.context.is_none() && server.omits(&name) {
            let message = format!("there is no model `{}`. {}", excerpt(&name, MAX_NAME_CHARS), server.choices());
            return Err(ApiError::new(StatusCode::NOT_FOUND, ErrorKind::Request, message));
        }
        Ok(info)
    }
}
