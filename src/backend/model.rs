//! What a server says about one model, as far as it changes how we ask.

use std::sync::Arc;

use serde_json::Value;

use super::ollama::raw_prompt;
use super::{ContextWindow, Kind};
use crate::format::Template;

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct Model {
    pub(crate) server: Kind,
    /// Whether the server shows the model its tools and reads its calls.
    pub(crate) native_tools: bool,
    /// Whether the model is known to think before it answers, unless told not to.
    pub(crate) thinks: bool,
    pub(crate) template: Template,
    /// Mistral's templates refuse a call id that is not nine letters and digits.
    pub(crate) short_call_ids: bool,
    /// Whether we can put tools into its prompt ourselves, where the server would show only a part of each.
    pub(crate) takes_whole_tools: bool,
    /// Whether the server may build a grammar from the tools of any request. Others do so only for a `strict` tool.
    pub(crate) builds_grammar: bool,
    /// What only Ollama tells, or needs.
    pub(super) ollama: OllamaModel,
}

#[derive(Clone, Debug, Default)]
pub(super) struct OllamaModel {
    /// Whether a parser built into Ollama reads this model's output, in place of the template.
    pub(super) builtin_parser: bool,
    pub(super) sets_repeat_penalty: bool,
    pub(super) trained_context: Option<u64>,
    /// The context that the model has when a request names none, if we could find out.
    pub(super) usual_context: Option<u64>,
    pub(super) window: Arc<ContextWindow>,
}

impl Model {
    /// A model that the server says nothing about.
    pub(crate) fn unknown(server: Kind) -> Self {
        Self {
            server,
            native_tools: true,
            thinks: false,
            template: Template::default(),
            short_call_ids: false,
            takes_whole_tools: false,
            builds_grammar: server == Kind::LlamaCpp,
            ollama: OllamaModel::default(),
        }
    }

    /// From llama.cpp's `GET /props`.
    pub(crate) fn of_llama_cpp(props: &Value) -> Self {
        let template = props["chat_template"].as_str().unwrap_or_default();
        // Some models ship a second template, which llama.cpp uses when there are tools. The caps don't cover it.
        let tool_template = props["chat_template_tool_use"].as_str().filter(|template| !template.is_empty());
        let lacks = |cap: &str| props["chat_template_caps"][cap] == false;
        let template = tool_template.unwrap_or(template);
        let syntax = Template::read(template);
        Self {
            native_tools: tool_template.is_some() || !(lacks("supports_tools") || lacks("supports_tool_calls")),
            thinks: syntax.thinks(),
            template: syntax,
            short_call_ids: template.contains("length 9"),
            ..Self::unknown(Kind::LlamaCpp)
        }
    }

    /// From Ollama's `GET /api/version` and `POST /api/show`, and the model's entry in `GET /api/ps` if it is loaded.
    pub(crate) fn of_ollama(
        version: &Value,
        show: &Value,
        running: Option<&Value>,
        window: Arc<ContextWindow>,
    ) -> Self {
        let capabilities = show["capabilities"].as_array();
        let has = |name: &str| capabilities.map(|list| list.iter().any(|capability| capability == name));
        let parameter = |name: &str| {
            let lines = show["parameters"].as_str().unwrap_or_default().lines();
            lines.filter_map(|line| line.split_once(' ')).find_map(|(key, value)| (key == name).then(|| value.trim()))
        };
        let info = &show["model_info"];
        let architecture = info["general.architecture"].as_str().unwrap_or_default();
        let names_parser = show["modelfile"].as_str().is_some_and(|file| file.contains("\nPARSER "));
        let ollama = OllamaModel {
            builtin_parser: names_parser || matches!(architecture, "gptoss" | "gpt-oss"),
            sets_repeat_penalty: parameter("repeat_penalty").is_some(),
            trained_context: info[format!("{architecture}.context_length")].as_u64(),
            usual_context: parameter("num_ctx")
                .and_then(|size| size.parse().ok())
                .or_else(|| running?["context_length"].as_u64()),
            window,
        };
        let thinks = has("thinking").unwrap_or(false);
        Self {
            native_tools: has("tools").unwrap_or(true),
            thinks,
            takes_whole_tools: !thinks && !ollama.builtin_parser && raw_prompt::is_measured(version, show),
            builds_grammar: !ollama.builtin_parser && bundles_llama_server(version),
            ollama,
            ..Self::unknown(Kind::Ollama)
        }
    }
}

/// From 0.30 on, Ollama hands many models to llama.cpp's own chat route, and does not say which.
fn bundles_llama_server(version: &Value) -> bool {
    let mut numbers = version["version"].as_str().unwrap_or_default().split('.').map(str::parse::<u32>);
    matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= (0, 30))
}
