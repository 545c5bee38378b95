//! Ollama, through its own `/api/chat`: its `/v1` has no `options` and swallows errors inside a stream.
//!
//! How Ollama differs:
//! - `format` is its only constraint, and a model that is thinking gets it only after the thought.
//! - It cuts a long prompt silently, tool definitions first, unless `truncate` is false.
//! - Its templates show the model less of a tool than the client wrote: see [`raw_prompt`].
//! - The default repetition penalty of 0.24 punishes what a call must copy: keys, quotes, and values from the question.
//! - From 0.30 it runs llama-server, and hands that server's chat route each model that it does not render itself.

mod chat;
mod errors;
pub(crate) mod generate;
mod num_ctx;
mod raw_prompt;
mod reader;
mod wire;

use std::sync::Arc;

use serde_json::{Value, json};

pub(super) use chat::OllamaGeneration;
pub(super) use errors::ERRORS;
use num_ctx::ContextWindow;
pub(crate) use num_ctx::ContextWindows;
pub(super) use reader::LineReader;
use wire::Think;
pub(crate) use wire::WIRE;

use super::probe::SHORT_TIMEOUT;
use super::{BackendConfig, ModelInfo, Probe};
use crate::chat::{ApiError, Request};
use crate::compile::Target;
use crate::format::ChatTemplate;
use crate::generation::{CallEnforcement, ModelProfile, OwnGrammar, Profiles, ServerProfile};
use crate::json::Fields;
use crate::prompt::UnlistedCalls;

pub(super) const CHAT_PATH: &str = "/api/chat";
pub(super) const VERSION_PATH: &str = "/api/version";
/// The one option that depends on earlier turns, and not on the request alone.
pub(crate) const CONTEXT_OPTION: &str = "num_ctx";
/// The long parts of `/api/show`, which no turn depends on.
pub(super) const UNREAD_KEYS: [&str; 2] = ["license", "tensors"];

/// Major, minor and patch.
type OllamaVersion = [u32; 3];

const BUNDLES_LLAMA_SERVER: OllamaVersion = [0, 30, 0];
/// From this version, `think: false` makes `format` apply from the first token under a built-in parser.
/// Before it, `think: false` switches `format` off.
const CONSTRAINS_AT_ONCE: OllamaVersion = [0, 31, 2];

/// The code built into Ollama that reads a model's output in place of its template.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Builtin {
    /// For gpt-oss, which cannot stop thinking.
    Harmony,
    Gemma4,
    Other,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct OllamaModel {
    profile: ModelProfile,
    version: OllamaVersion,
    builtin: Option<Builtin>,
    think: Think,
    takes_raw_prompt: bool,
    sets_repeat_penalty: bool,
    /// Whether this is a cloud or MLX model, whose context no request can size.
    has_fixed_context: bool,
    trained_context: Option<u64>,
    /// The `num_ctx` of the model's Modelfile.
    stated_context: Option<u64>,
    window: Arc<ContextWindow>,
}

impl OllamaModel {
    pub(super) fn profiles(&self, request: &Request, config: BackendConfig) -> Profiles {
        // Ollama does not say which models go to llama-server's chat route.
        let may_use_llama_server = self.builtin.is_none() && self.version >= BUNDLES_LLAMA_SERVER;
        let server = ServerProfile {
            target: Target::Ollama,
            own_grammar: if may_use_llama_server { OwnGrammar::AllTools } else { OwnGrammar::Never },
            parses_calls: !self.uses_raw_prompt(request, config),
            continues_prefill: false,
            enforcement: CallEnforcement::Constraint,
            sorts_keys: may_use_llama_server,
            takes_thinking_budget: false,
            unlisted_calls: UnlistedCalls::Lost,
            takes_json_mode: true,
        };
        let own_size = request.settings.peek::<Fields>("options").and_then(|options| options.peek("num_ctx"));
        let context = own_size.filter(|size| *size > 0).or_else(|| num_ctx::largest(self, config.max_context));
        Profiles { server, model: ModelProfile { context, ..self.profile } }
    }

    fn uses_raw_prompt(&self, request: &Request, config: BackendConfig) -> bool {
        config.whole_tools && self.takes_raw_prompt && raw_prompt::suits(request)
    }
}

/// Whether the server answers as Ollama does. `None` if it is too busy to tell.
pub(super) async fn answers(probe: &impl Probe) -> Result<Option<bool>, ApiError> {
    let response = probe.ask(VERSION_PATH, None, SHORT_TIMEOUT).await?;
    Ok(response.map(|response| response.status().is_success() && response.body()["version"].is_string()))
}

/// Ollama takes `Granite` and `granite:latest` for the same model.
pub(super) fn full_name(name: &str) -> String {
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    name.to_ascii_lowercase() + if has_tag { "" } else { ":latest" }
}

/// Asks Ollama about a model. `name` is a [`full_name`].
pub(super) async fn describe(
    probe: &impl Probe,
    name: &str,
    windows: &ContextWindows,
) -> Result<Option<OllamaModel>, ApiError> {
    let question = json!({"model": name.strip_suffix(":latest").unwrap_or(name)});
    let (version, show, running) = tokio::try_join!(
        probe.document(VERSION_PATH, None, SHORT_TIMEOUT),
        probe.document("/api/show", Some(&question), SHORT_TIMEOUT),
        probe.document("/api/ps", None, SHORT_TIMEOUT),
    )?;
    let is_ours = |entry: &&Value| entry["name"].as_str().is_some_and(|listed| full_name(listed) == name);
    let running = running.as_ref().and_then(|running| running["models"].as_array()?.iter().find(is_ours));
    let version = version.as_ref().and_then(|version| version["version"].as_str()).unwrap_or_default();
    let Some(show) = show else { return Ok(None) };
    // Only a model that exists gets a window, which bounds their number.
    let window = windows.of(name);
    window.note_loaded(running.and_then(|running| running["context_length"].as_u64()));
    Ok(Some(read_model(name, version, &show, window)))
}

/// Adds what `/api/show` says. The context is the one that we would grow this model's to.
pub(super) async fn complete_info(probe: &impl Probe, info: &mut ModelInfo, max_context: u64) -> Result<(), ApiError> {
    if let Some(show) = probe.document("/api/show", Some(&json!({"model": info.name})), SHORT_TIMEOUT).await? {
        info.context = num_ctx::largest(&read_model(&full_name(&info.name), "", &show, Arc::default()), max_context);
        info.vision = show["capabilities"].as_array().is_some_and(|list| list.iter().any(|it| it == "vision"));
    }
    Ok(())
}

/// The reply of `/api/show` or `/api/tags`, with tools for every model that chats.
pub(crate) fn advertise_tools(mut reply: Fields) -> Fields {
    if let Some(models) = reply.peek::<Vec<Fields>>("models") {
        reply.set("models", &models.into_iter().map(add_capability).collect::<Vec<_>>());
    }
    add_capability(reply)
}

fn add_capability(mut model: Fields) -> Fields {
    let mut capabilities: Vec<String> = model.peek("capabilities").unwrap_or_default();
    let has = |name: &str| capabilities.iter().any(|capability| capability == name);
    if has("completion") && !has("tools") {
        capabilities.push("tools".to_owned());
        model.set("capabilities", &capabilities);
    }
    model
}

fn read_model(name: &str, version_text: &str, show: &Value, window: Arc<ContextWindow>) -> OllamaModel {
    let has = |name: &str| show["capabilities"].as_array().map(|list| list.iter().any(|capability| capability == name));
    let parameter = |name: &str| {
        let lines = show["parameters"].as_str().unwrap_or_default().lines();
        lines.filter_map(|line| line.split_once(' ')).find_map(|(key, value)| (key == name).then(|| value.trim()))
    };
    let (info, version) = (&show["model_info"], read_version(version_text));
    let architecture = info["general.architecture"].as_str().unwrap_or_default();
    let builtin = read_builtin(show["modelfile"].as_str().unwrap_or_default(), architecture);
    let source = show["template"].as_str().unwrap_or_default();
    let template = ChatTemplate::read(source);
    let is_recent = version >= BUNDLES_LLAMA_SERVER;
    let think = match has("thinking") {
        Some(true) if is_recent => Think::UpToMax,
        Some(true) => Think::UpToHigh,
        // A Jinja template is llama-server's to render, and Ollama 0.33 lists it as thinking only if it has `<think>`.
        _ if is_recent && builtin.is_none() && source.contains("{%") && template.thinks() => Think::OnlyOff,
        _ => Think::Never,
    };
    let thinks = think != Think::Never;
    let is_cloud = show["remote_host"].is_string() || name.ends_with(":cloud") || name.ends_with("-cloud");
    OllamaModel {
        profile: ModelProfile {
            template_has_tools: has("tools").unwrap_or(true),
            thinks,
            template,
            ..ModelProfile::default()
        },
        version,
        builtin,
        think,
        takes_raw_prompt: !thinks && builtin.is_none() && raw_prompt::is_measured(version_text, show),
        sets_repeat_penalty: parameter("repeat_penalty").is_some(),
        has_fixed_context: is_cloud || show["details"]["format"] == "safetensors",
        trained_context: info[format!("{architecture}.context_length")].as_u64(),
        stated_context: parameter("num_ctx").and_then(|size| size.parse().ok()),
        window,
    }
}

fn read_builtin(modelfile: &str, architecture: &str) -> Option<Builtin> {
    let parser = modelfile.lines().find_map(|line| line.strip_prefix("PARSER ")).map(str::trim);
    match parser {
        Some("harmony") => Some(Builtin::Harmony),
        Some(name) if name.starts_with("gemma4") => Some(Builtin::Gemma4),
        Some(_) => Some(Builtin::Other),
        None => matches!(architecture, "gptoss" | "gpt-oss").then_some(Builtin::Harmony),
    }
}

/// A release candidate counts as its release, and a part that is no number as 0.
fn read_version(text: &str) -> OllamaVersion {
    let mut parts = text.split(['.', '-', '+']);
    [(); 3].map(|()| parts.next().and_then(|part| part.parse().ok()).unwrap_or(0))
}
