//! A chat request, with what a turn must know lifted out and everything else left raw.

use super::ToolSpec;
use crate::json::{Fields, Quoted, Raw};

/// The two message formats that model servers speak. Other client protocols are converted to [`Wire::OpenAi`].
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) enum Wire {
    /// Chat Completions.
    #[default]
    OpenAi,
    /// Ollama's `/api/chat`.
    Ollama,
}

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    /// One tool, by its [flat name](ToolSpec::flat_name).
    Named(String),
}

/// Structured output: the answer must be JSON that fits `schema`.
#[derive(Clone, Debug)]
pub(crate) struct OutputSpec {
    pub(crate) name: Option<String>,
    pub(crate) schema: Raw,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// Empty if the client named none, which llama.cpp allows.
    pub(crate) model: String,
    /// The format of `messages` and `settings`.
    pub(crate) wire: Wire,
    pub(crate) messages: Vec<Raw>,
    /// Instructions and results that stand in a user's message only because chat templates have no other place for them.
    pub(crate) not_from_user: Vec<String>,
    /// Every field that has no place of its own here: sampling, limits, JSON mode, and fields that we don't know.
    pub(crate) settings: Fields,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) parallel_calls: Option<bool>,
    pub(crate) output: Option<OutputSpec>,
    /// Whether the client wants the model to think, if it said so. Each backend has its own switch for this.
    pub(crate) thinking: Option<bool>,
    pub(crate) stream: bool,
}

impl Request {
    /// About the length of its text.
    pub(crate) fn size(&self) -> usize {
        let schemas = self.tools.iter().filter_map(|tool| tool.parameters.as_ref());
        let raw = self.messages.iter().chain(schemas).chain(self.output.iter().map(|output| &output.schema));
        let described = |tool: &ToolSpec| tool.description.as_ref().map_or(0, Quoted::size) + tool.extra.size();
        raw.map(|raw| raw.get().len()).chain(self.tools.iter().map(described)).sum::<usize>() + self.settings.size()
    }
}
