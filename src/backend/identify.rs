//! Tells the kinds of server apart by what they answer. A port proves nothing: apfel uses Ollama's.

use serde_json::Value;

use crate::chat::Wire;
use crate::compile::Target;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Kind {
    LlamaCpp,
    Ollama,
    /// Any other server of Chat Completions.
    Generic,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::LlamaCpp => "llama.cpp",
            Self::Ollama => "Ollama",
            Self::Generic => "an OpenAI-compatible server",
        }
    }

    pub(crate) fn wire(self) -> Wire {
        match self {
            Self::Ollama => Wire::Ollama,
            Self::LlamaCpp | Self::Generic => Wire::OpenAi,
        }
    }

    pub(crate) fn target(self) -> Target {
        match self {
            Self::LlamaCpp => Target::LlamaCpp,
            Self::Ollama => Target::Ollama,
            Self::Generic => Target::Generic,
        }
    }

    /// Whether this is Ollama's answer to `GET /api/version`.
    pub(crate) fn is_ollama_version(body: &Value) -> bool {
        body["version"].is_string()
    }
}

/// What `GET /v1/models` says about a server.
#[derive(Debug, Default, Eq, PartialEq)]
pub(crate) struct Listing {
    /// `None` if the answer does not settle it.
    pub(crate) kind: Option<Kind>,
    /// `None` if the answer is no list of models.
    pub(crate) models: Option<Vec<String>>,
}

impl Listing {
    /// These name themselves, and some of them also imitate Ollama's routes.
    const GENERIC_OWNERS: [&str; 5] = ["vllm", "sglang", "apple", "koboldcpp", "llama-swap"];

    pub(crate) fn read(server_header: &str, body: &Value) -> Self {
        let entries = body["data"].as_array().map_or(&[][..], Vec::as_slice);
        let owner = entries.first().and_then(|model| model["owned_by"].as_str()).unwrap_or_default();
        // llama.cpp sends its header also while it is loading, and when it wants a key.
        let kind = if server_header.starts_with("llama.cpp") || owner == "llamacpp" {
            Some(Kind::LlamaCpp)
        } else {
            Self::GENERIC_OWNERS.contains(&owner).then_some(Kind::Generic)
        };
        // An Ollama with no models has `"data": null`.
        let is_list = body["data"].is_array() || body["object"] == "list";
        let ids = entries.iter().filter_map(|model| model["id"].as_str().map(str::to_owned));
        Self { kind, models: is_list.then(|| ids.collect()) }
    }
}
