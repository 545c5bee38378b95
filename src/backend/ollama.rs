//! Ollama, through its own `/api/chat`: its `/v1` has no `options` and swallows errors inside a stream.
//!
//! How Ollama 0.24 differs:
//! - `format` is its only constraint, and a model that is thinking gets it only after the thought.
//! - It cuts a long prompt silently, tool definitions first, unless `truncate` is false.
//! - Its templates show the model less of a tool than the client wrote: see [`raw_prompt`].
//! - Its default repetition penalty punishes what a call must copy: keys, quotes, and values from the question.

pub(crate) mod chat;
pub(crate) mod generate;
mod num_ctx;
mod raw_prompt;
mod reader;

use std::sync::Arc;

use serde_json::{Value, json};

pub(super) use chat::Chat;
use num_ctx::ContextWindow;
pub(crate) use num_ctx::ContextWindows;
pub(super) use reader::LineReader;

use super::failure::Phrases;
use super::probe::SHORT_TIMEOUT;
use super::{Probe, Tuning};
use crate::chat::{ApiError, Request};
use crate::compile::Target;
use crate::format::Template;
use crate::generation::{ModelProfile, OwnGrammar, Profiles, ServerProfile};

pub(super) const ERRORS: Phrases = Phrases {
    unparsed_call: &[
        "error parsing tool call",
        "tool call parsing failed",
        "failed to parse json",
        "failed to parse xml",
        "xml syntax error",
        "invalid character '",
        "unexpected end of json input",
        "empty function name",
    ],
    no_tools: &["does not support tools"],
    context_full: &["exceeds the context length"],
    recurring: &["does not support", "required for format", "requires more system memory", "unable to load model"],
};

#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct OllamaModel {
    profile: ModelProfile,
    /// Whether a parser built into Ollama reads this model's output, in place of the template.
    builtin_parser: bool,
    /// Whether llama.cpp's chat route may serve this model, and build its grammar from the tools.
    builds_grammar: bool,
    takes_raw_prompt: bool,
    sets_repeat_penalty: bool,
    trained_context: Option<u64>,
    /// The context that the model has when a request names none, if we could find out.
    usual_context: Option<u64>,
    window: Arc<ContextWindow>,
}

impl OllamaModel {
    pub(super) fn profiles(&self, request: &Request, tuning: Tuning) -> Profiles {
        let own_grammar = if self.builds_grammar { OwnGrammar::AllTools } else { OwnGrammar::Never };
        let parses_calls = !self.uses_raw_prompt(request, tuning);
        Profiles {
            server: ServerProfile { target: Target::Ollama, own_grammar, parses_calls, continues_prefill: false },
            model: self.profile,
        }
    }

    fn uses_raw_prompt(&self, request: &Request, tuning: Tuning) -> bool {
        tuning.whole_tools && self.takes_raw_prompt && raw_prompt::suits(request)
    }
}

/// Whether the server answers as Ollama does. `None` if it is too busy to tell.
pub(super) async fn answers(probe: &impl Probe) -> Result<Option<bool>, ApiError> {
    let response = probe.ask("/api/version", None, SHORT_TIMEOUT).await?;
    Ok(response.map(|response| response.status().is_success() && response.body()["version"].is_string()))
}

/// Ollama takes `Granite` and `granite:latest` for the same model.
pub(super) fn full_name(name: &str) -> String {
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    name.to_ascii_lowercase() + if has_tag { "" } else { ":latest" }
}

/// `name` is a [`full_name`].
pub(super) async fn describe(
    probe: &impl Probe,
    name: &str,
    windows: &ContextWindows,
) -> Result<Option<OllamaModel>, ApiError> {
    let question = json!({"model": name.strip_suffix(":latest").unwrap_or(name)});
    let (version, show, running) = tokio::try_join!(
        probe.document("/api/version", None, SHORT_TIMEOUT),
        probe.document("/api/show", Some(&question), SHORT_TIMEOUT),
        probe.document("/api/ps", None, SHORT_TIMEOUT),
    )?;
    let is_ours = |entry: &&Value| entry["name"].as_str().is_some_and(|listed| full_name(listed) == name);
    let running = running.as_ref().and_then(|running| running["models"].as_array()?.iter().find(is_ours));
    let version = version.as_ref().and_then(|version| version["version"].as_str()).unwrap_or_default();
    // Only a model that exists gets a window, which bounds their number.
    Ok(show.map(|show| read_model(version, &show, running, windows.of(name))))
}

/// `running` is the model's entry in `/api/ps`, if it is loaded.
fn read_model(version: &str, show: &Value, running: Option<&Value>, window: Arc<ContextWindow>) -> OllamaModel {
    let has = |name: &str| show["capabilities"].as_array().map(|list| list.iter().any(|capability| capability == name));
    let parameter = |name: &str| {
        let lines = show["parameters"].as_str().unwrap_or_default().lines();
        lines.filter_map(|line| line.split_once(' ')).find_map(|(key, value)| (key == name).then(|| value.trim()))
    };
    let info = &show["model_info"];
    let architecture = info["general.architecture"].as_str().unwrap_or_default();
    let names_parser = show["modelfile"].as_str().is_some_and(|file| file.contains("\nPARSER "));
    let builtin_parser = names_parser || matches!(architecture, "gptoss" | "gpt-oss");
    let template = Template::read(show["template"].as_str().unwrap_or_default());
    let thinks = has("thinking").unwrap_or(false);
    OllamaModel {
        profile: ModelProfile { native_tools: has("tools").unwrap_or(true), thinks, template },
        builtin_parser,
        builds_grammar: !builtin_parser && bundles_llama_server(version),
        takes_raw_prompt: !thinks && !builtin_parser && raw_prompt::is_measured(version, show),
        sets_repeat_penalty: parameter("repeat_penalty").is_some(),
        trained_context: info[format!("{architecture}.context_length")].as_u64(),
        usual_context: parameter("num_ctx")
            .and_then(|size| size.parse().ok())
            .or_else(|| running?["context_length"].as_u64()),
        window,
    }
}

/// From 0.30 on, Ollama hands many models to llama.cpp's own chat route, and does not say which.
fn bundles_llama_server(version: &str) -> bool {
    let mut numbers = version.split('.').map(str::parse::<u32>);
    matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= (0, 30))
}
