//! The servers that a schema can be rewritten for, and what is known of the converter that they share.

pub(super) mod converter;
pub(super) mod pattern;

/// A server that reads JSON Schema, each with limits of its own.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// llama.cpp's `llama-server`.
    LlamaCpp,
    /// Ollama.
    Ollama,
    /// Any other OpenAI-compatible server, such as vLLM, SGLang or LM Studio.
    Generic,
}

impl Target {
    /// Whether the server's constraint is a grammar. The others take a JSON Schema.
    pub(crate) fn takes_grammar(self) -> bool {
        self == Self::LlamaCpp
    }
}
