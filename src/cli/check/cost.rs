//! What a tool costs in the prompt.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use http::HeaderMap;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::backend::Probe;
use crate::cli::Failure;
use crate::cli::tool_file::ListedTool;
use crate::compile::{Target, prompt_schema};
use crate::config::bearer;
use crate::json::spaced;
use crate::prompt::estimate_tokens;
use crate::schema::Schema;
use crate::upstream::tokenizer::Tokenizer;
use crate::upstream::{Address, Detector, HttpClient, ServerLocation};

/// Asking may load the model.
const PATIENCE: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub(super) struct CostFlags {
    /// Have this model server count each tool's tokens. Without it or --tokenizer, they are estimated
    #[arg(long, value_name = "URL", conflicts_with = "tokenizer")]
    upstream: Option<Address>,
    /// That server's key
    #[arg(long, env = "TOOLJIG_UPSTREAM_API_KEY", value_name = "KEY", hide_env_values = true)]
    upstream_api_key: Option<String>,
    /// The model that counts, in the place of the server's first
    #[arg(long, value_name = "NAME", requires = "upstream")]
    model: Option<String>,
    /// Count each tool's tokens with this tokenizer.json
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    /// Warn when the tools take over half of a context of N tokens. Without it, what --upstream says
    #[arg(long, value_name = "N")]
    context: Option<NonZeroUsize>,
}

#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Counter {
    Estimate,
    Tokenizer(Box<Tokenizer>),
    Server(Box<Tokenizing>),
}

/// A server that has `/tokenize`.
pub(super) struct Tokenizing {
    runtime: Runtime,
    detector: Detector,
    address: Address,
    model: String,
}

impl CostFlags {
    /// The counter, and the size of the context if that is known.
    pub(super) fn counter(&self) -> Result<(Counter, Option<usize>), Failure> {
        let context = self.context.map(NonZeroUsize::get);
        if let Some(path) = &self.tokenizer {
            return Ok((Counter::Tokenizer(Box::new(Tokenizer::load(path)?)), context));
        }
        let Some(address) = &self.upstream else { return Ok((Counter::Estimate, context)) };
        let authorization = bearer(self.upstream_api_key.as_deref(), "--upstream-api-key")?;
        let location = ServerLocation::new(Some(address), &[], authorization.as_ref());
        let (runtime, headers) = (Runtime::new()?, HeaderMap::new());
        let detector = Detector::new(HttpClient::new(address.is_https())?, location);
        let server = runtime.block_on(detector.server(&headers))?;
        let model = self.model.as_ref().or(server.models.first()).cloned().unwrap_or_default();
        let card =
            runtime.block_on(server.kind.model_info(&detector.probe(&server.address, &headers), &model, u64::MAX))?;
        let context = context.or_else(|| card.context?.try_into().ok());
        let server = Tokenizing { runtime, detector, address: server.address.clone(), model };
        // Ollama has no such route.
        Ok((if server.count("a")?.is_some() { Counter::Server(Box::new(server)) } else { Counter::Estimate }, context))
    }
}

impl Tokenizing {
    fn count(&self, text: &str) -> Result<Option<usize>, Failure> {
        // llama.cpp reads `content`, and vLLM and SGLang `prompt`.
        let body = json!({"model": self.model, "content": text, "prompt": text, "add_special_tokens": false});
        let headers = HeaderMap::new();
        let probe = self.detector.probe(&self.address, &headers);
        let answer = self.runtime.block_on(probe.ask("/tokenize", Some(&body), PATIENCE))?;
        match answer {
            Some(answer) if matches!(answer.status().as_u16(), 401 | 403 | 500..) => {
                Err(format!("{} answers {} when it is asked to count tokens", self.address, answer.status()).into())
            }
            answer => Ok(answer.and_then(|answer| answer.body()["tokens"].as_array().map(Vec::len))),
        }
    }
}

impl Counter {
    fn count(&self, text: &str) -> Result<usize, Failure> {
        match self {
            Self::Estimate => Ok(usize::try_from(estimate_tokens(text.len()))?),
            Self::Tokenizer(tokenizer) => Ok(tokenizer.count(text)?),
            Self::Server(server) => server.count(text)?.ok_or_else(|| "the server has stopped counting tokens".into()),
        }
    }
}

/// Tokens of a tool's declaration, as the Jinja templates that print tools as JSON write it.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Tokens {
    pub(super) as_written: usize,
    /// With the copy of the schema that the proxy sends to llama.cpp.
    pub(super) proxied: usize,
}

impl Tokens {
    pub(super) fn of(tool: &ListedTool, schema: Option<&Schema>, counter: &Counter) -> Result<Self, Failure> {
        let count = |parameters: &Value| counter.count(&spaced(&tool.declaration(parameters).to_string()));
        let as_written = count(&tool.schema)?;
        let copy = schema.map(|schema| prompt_schema(schema, Target::LlamaCpp)).filter(|copy| *copy != tool.schema);
        Ok(Self { as_written, proxied: copy.as_ref().map_or(Ok(as_written), count)? })
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self { as_written: self.as_written + other.as_written, proxied: self.proxied + other.proxied }
    }

    /// Why tools of this total crowd a context of `context` tokens, if they do.
    pub(super) fn warning(self, context: usize) -> Option<String> {
        let Self { as_written, proxied } = self;
        let most = as_written.max(proxied);
        if most >= context {
            let relief =
                if proxied < context { format!("; through the proxy they take {proxied}") } else { String::new() };
            Some(format!("the tools take {most} tokens and do not fit in a context of {context}{relief}"))
        } else {
            let left = context - most;
            (most > left)
                .then(|| format!("the tools take {most} of {context} tokens, which leaves {left} for the conversation"))
        }
    }
}
