//! The kinds of server. Each method hands over to the adapter of its kind.

use super::chat_completions::{self, ChatCompletion, Quirks};
use super::errors::ErrorPhrases;
use super::llama_cpp::LlamaModel;
use super::llama_swap::SwappedModelProbe;
use super::ollama::{ContextWindows, OllamaModel};
use super::probe::SHORT_TIMEOUT;
use super::{
    BackendConfig, ModelInfo, Probe, ServerGeneration, generic, listed_models, llama_cpp, llama_swap, lm_studio,
    mlx_lm, ollama, sglang, vllm,
};
use crate::chat::{ApiError, Request, Wire};
use crate::generation::{ModelProfile, Plan, Profiles};

#[derive(Clone, Copy, Debug, serde::Deserialize, Eq, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ServerKind {
    LlamaCpp,
    LlamaSwap,
    Ollama,
    Vllm,
    Sglang,
    LmStudio,
    MlxLm,
    /// Any other server of Chat Completions.
    Generic,
}

/// The default ports of llama.cpp, Ollama, LM Studio, vLLM and SGLang.
pub(crate) const USUAL_PORTS: [u16; 5] = [8080, 11434, 1234, 8000, 30000];
pub(crate) const CHAT_PATHS: [&str; 2] = [chat_completions::PATH, ollama::CHAT_PATH];

/// The errors of every kind are looked for on every server, since servers wrap each other.
pub(super) const ERRORS: [ErrorPhrases; 5] =
    [llama_cpp::ERRORS, ollama::ERRORS, vllm::ERRORS, sglang::ERRORS, generic::ERRORS];

impl ServerKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::LlamaCpp => "llama.cpp",
            Self::LlamaSwap => "llama-swap",
            Self::Ollama => "Ollama",
            Self::Vllm => "vLLM",
            Self::Sglang => "SGLang",
            Self::LmStudio => "LM Studio",
            Self::MlxLm => "mlx-lm",
            Self::Generic => "an OpenAI-compatible server",
        }
    }

    pub(crate) fn wire(self) -> Wire {
        if self == Self::Ollama { ollama::WIRE } else { Wire::OPENAI }
    }

    /// A cheap route that fails if the server cannot serve us.
    pub(crate) fn health_path(self) -> &'static str {
        match self {
            // Some builds list their models without a key.
            Self::LlamaCpp => "/props",
            // Ollama reads every model's file for its list.
            Self::Ollama => ollama::VERSION_PATH,
            _ => "/v1/models",
        }
    }

    /// Whether a stream can tell how far the server has read the prompt.
    pub(crate) fn reports_progress(self) -> bool {
        self == Self::LlamaCpp
    }

    /// Whether each request sizes the context, so that plain completion must carry the size that chat has settled on.
    pub(crate) fn sizes_context_by_request(self) -> bool {
        self == Self::Ollama
    }

    /// One spelling for all the names that this server takes for the same model.
    pub(crate) fn model_key(self, name: &str) -> String {
        if self == Self::Ollama { ollama::full_name(name) } else { name.to_owned() }
    }

    /// The server's version, where it tells one. Asking loads no model, and does not wake a llama.cpp that sleeps.
    pub(crate) async fn version(self, probe: &impl Probe) -> Option<String> {
        let (path, key) = match self {
            Self::LlamaCpp => ("/props", "build_info"),
            Self::Ollama => (ollama::VERSION_PATH, "version"),
            Self::Vllm => ("/version", "version"),
            Self::LlamaSwap | Self::Sglang | Self::LmStudio | Self::MlxLm | Self::Generic => return None,
        };
        probe.document(path, None, SHORT_TIMEOUT).await.ok()??[key].as_str().map(str::to_owned)
    }

    /// Asks the server about a model, which may load it. `None` if the server does not say.
    pub(crate) async fn describe(
        self,
        probe: &impl Probe,
        name: &str,
        windows: &ContextWindows,
    ) -> Result<Option<ServedModel>, ApiError> {
        Ok(match self {
            Self::LlamaCpp => llama_cpp::describe(probe, name).await?.map(ServedModel::LlamaCpp),
            Self::Ollama => ollama::describe(probe, name, windows).await?.map(ServedModel::Ollama),
            Self::LlamaSwap => llama_swap::describe(probe, name).await?,
            Self::Vllm | Self::Sglang => probe.document("/v1/models", None, SHORT_TIMEOUT).await?.map(|listing| {
                let context =
                    listed_models(&listing).into_iter().find(|info| info.name == name).and_then(|it| it.context);
                ServedModel::unknown(self).with_context(context)
            }),
            Self::LmStudio | Self::MlxLm | Self::Generic => None,
        })
    }

    /// What the server says about a model, which may load it. The context is the most that a turn can have.
    pub(crate) async fn model_info(
        self,
        probe: &impl Probe,
        name: &str,
        max_context: u64,
    ) -> Result<ModelInfo, ApiError> {
        let listing = probe.document("/v1/models", None, SHORT_TIMEOUT).await?.unwrap_or_default();
        let listed = listed_models(&listing).into_iter().find(|info| info.name == name);
        let mut info = listed.unwrap_or_else(|| ModelInfo { name: name.to_owned(), ..ModelInfo::default() });
        match self {
            Self::LlamaCpp | Self::LlamaSwap => llama_cpp::load_info(probe, &mut info).await?,
            Self::Ollama => ollama::complete_info(probe, &mut info, max_context).await?,
            Self::Vllm | Self::Sglang | Self::LmStudio | Self::MlxLm | Self::Generic => {}
        }
        Ok(info)
    }

    /// Adds to a listed model what the server says of it without loading it.
    pub(crate) async fn complete_info(self, probe: &impl Probe, info: &mut ModelInfo) -> Result<(), ApiError> {
        if self == Self::LlamaCpp && info.loaded { llama_cpp::complete_info(probe, info).await } else { Ok(()) }
    }
}

/// A model on a server, with what that server says about it.
#[derive(Debug)]
pub(crate) enum ServedModel {
    LlamaCpp(LlamaModel),
    Ollama(OllamaModel),
    MlxLm,
    /// On a server that says at most how large a model's context is, and differs from the others only in these values.
    Undescribed(Profiles, Quirks),
}

impl ServedModel {
    pub(crate) fn unknown(server: ServerKind) -> Self {
        let undescribed =
            |server, quirks| Self::Undescribed(Profiles { server, model: ModelProfile::default() }, quirks);
        match server {
            ServerKind::LlamaCpp => Self::LlamaCpp(LlamaModel::default()),
            ServerKind::Ollama => Self::Ollama(OllamaModel::default()),
            ServerKind::Vllm => undescribed(vllm::PROFILE, vllm::QUIRKS),
            ServerKind::Sglang => undescribed(sglang::PROFILE, sglang::QUIRKS),
            ServerKind::LmStudio => undescribed(lm_studio::PROFILE, lm_studio::QUIRKS),
            ServerKind::MlxLm => Self::MlxLm,
            ServerKind::LlamaSwap | ServerKind::Generic => undescribed(generic::PROFILE, generic::QUIRKS),
        }
    }

    fn with_context(mut self, context: Option<u64>) -> Self {
        if let Self::Undescribed(profiles, _) = &mut self {
            profiles.model.context = context;
        }
        self
    }

    pub(crate) fn profiles(&self, request: &Request, config: BackendConfig) -> Profiles {
        match self {
            Self::LlamaCpp(model) => model.profiles(request),
            Self::Ollama(model) => model.profiles(request, config),
            Self::MlxLm => Profiles { server: mlx_lm::PROFILE, model: ModelProfile::default() },
            Self::Undescribed(profiles, _) => *profiles,
        }
    }

    pub(crate) fn start(&self, plan: &Plan, config: BackendConfig) -> Result<Box<dyn ServerGeneration>, ApiError> {
        Ok(match self {
            Self::LlamaCpp(model) => Box::new(model.start(plan, config)?),
            Self::Ollama(model) => Box::new(ollama::OllamaGeneration::new(plan, model, config)?),
            Self::MlxLm => Box::new(mlx_lm::start(plan, config)?),
            Self::Undescribed(_, quirks) => Box::new(ChatCompletion::new(plan, *quirks, config.limits)?),
        })
    }

    /// Whether a reply that is not streamed begins with the client's prefill.
    pub(crate) fn repeats_prefill(&self) -> bool {
        matches!(self, Self::LlamaCpp(_))
    }

    /// The server's own count of the tokens in a plan's prompt, if it gives one. `probe` leads to a `server`.
    pub(crate) async fn count_tokens(
        &self,
        server: ServerKind,
        probe: &impl Probe,
        plan: &Plan,
        config: BackendConfig,
    ) -> Result<Option<u64>, ApiError> {
        if server == ServerKind::LlamaSwap {
            self.count_on(&SwappedModelProbe { probe, model: &plan.request.model }, plan, config).await
        } else {
            self.count_on(probe, plan, config).await
        }
    }

    async fn count_on(&self, probe: &impl Probe, plan: &Plan, config: BackendConfig) -> Result<Option<u64>, ApiError> {
        match self {
            Self::LlamaCpp(model) => model.count_tokens(probe, plan, config).await,
            Self::Ollama(_) | Self::MlxLm => Ok(None),
            Self::Undescribed(_, quirks) => {
                generic::tokenize(probe, &ChatCompletion::new(plan, *quirks, config.limits)?.for_counting()).await
            }
        }
    }
}
