//! What a tool costs in the prompt.

use serde::Serialize;
use serde_json::Value;

use crate::cli::tool_file::Entry;
use crate::compile::{Target, prompt_schema};
use crate::json::spaced;
use crate::schema::Schema;
use crate::tokenizer::{Tokenizer, TokenizerError};

/// Tokens of a tool's declaration, as the Jinja templates that print tools as JSON write it.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Tokens {
    pub(super) as_written: usize,
    /// With the copy of the schema that the proxy sends to llama.cpp.
    pub(super) proxied: usize,
}

impl Tokens {
    pub(super) fn of(tool: &Entry, schema: Option<&Schema>, tokenizer: &Tokenizer) -> Result<Self, TokenizerError> {
        let count = |parameters: &Value| tokenizer.count(&spaced(&tool.declaration(parameters).to_string()));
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
