//! The kinds of server. Each method hands over to the adapter of its kind.

use super::chat_completions::{self, Completion, Quirks};
use super::failure::Phrases;
use super::llama_cpp::LlamaModel;
use super::llama_swap::Behind;
use super::ollama::{ContextWindows, OllamaModel};
use super::probe::SHORT_TIMEOUT;
use super::{
    Generation, ModelCard, Probe, Tuning, generic, listed_models, llama_cpp, llama_swap, lm_studio, mlx_lm, ollama,
    sglang, vllm,
};
use crate::chat::{ApiError, Request, Wire};
use crate::generation::{ModelProfile, Plan, Profiles};

#[derive(Clone, Copy, Debug, serde::Deserialize, Eq, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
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
pub(super) const ERRORS: [Phrases; 5] =
    [llama_cpp::ERRORS, ollama::ERRORS, vllm::ERRORS, sglang::ERRORS, generic::ERRORS];

impl Kind {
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
    ) -> Result<Option<Model>, ApiError> {
        Ok(match self {
            Self::LlamaCpp => llama_cpp::describe(probe, name).await?.map(Model::LlamaCpp),
            Self::Ollama => ollama::describe(probe, name, windows).await?.map(Model::Ollama),
            Self::LlamaSwap => llama_swap::describe(probe, name).await?,
            Self::Vllm | Self::Sglang => probe.document("/v1/models", None, SHORT_TIMEOUT).await?.map(|listing| {
                let context =
                    listed_models(&listing).into_iter().find(|card| card.name == name).and_then(|it| it.context);
                Model::unknown(self).with_context(context)
            }),
            Self::LmStudio | Self::MlxLm | Self::Generic => None,
        })
    }

    /// What the server says about a model, which may load it. The context is the most that a turn can have.
    pub(crate) async fn card(self, probe: &impl Probe, name: &str, max_context: u64) -> Result<ModelCard, ApiError> {
        let listing = probe.document("/v1/models", None, SHORT_TIMEOUT).await?.unwrap_or_default();
        let listed = listed_models(&listing).into_iter().find(|card| card.name == name);
        let mut card = listed.unwrap_or_else(|| ModelCard { name: name.to_owned(), ..ModelCard::default() });
        match self {
            Self::LlamaCpp | Self::LlamaSwap => llama_cpp::load_card(probe, &mut card).await?,
            Self::Ollama => ollama::complete_card(probe, &mut card, max_context).await?,
            Self::Vllm | Self::Sglang | Self::LmStudio | Self::MlxLm | Self::Generic => {}
        }
        Ok(card)
    }

    /// Adds to a listed model what the server says of it without loading it.
    pub(crate) async fn complete_card(self, probe: &impl Probe, card: &mut ModelCard) -> Result<(), ApiError> {
        if self == Self::LlamaCpp && card.loaded { llama_cpp::complete_card(probe, card).await } else { Ok(()) }
    }
}

/// A model on a server, with what that server says about it.
#[derive(Debug)]
pub(crate) enum Model {
    LlamaCpp(LlamaModel),
    Ollama(OllamaModel),
    MlxLm,
    /// On a server that says at most how large a model's context is, and differs from the others only in these values.
    Undescribed(Profiles, Quirks),
}

impl Model {
    pub(crate) fn unknown(server: Kind) -> Self {
        let undescribed =
            |server, quirks| Self::Undescribed(Profiles { server, model: ModelProfile::default() }, quirks);
        match server {
            Kind::LlamaCpp => Self::LlamaCpp(LlamaModel::default()),
            Kind::Ollama => Self::Ollama(OllamaModel::default()),
            Kind::Vllm => undescribed(vllm::PROFILE, vllm::QUIRKS),
            Kind::Sglang => undescribed(sglang::PROFILE, sglang::QUIRKS),
            Kind::LmStudio => undescribed(lm_studio::PROFILE, lm_studio::QUIRKS),
            Kind::MlxLm => Self::MlxLm,
            Kind::LlamaSwap | Kind::Generic => undescribed(generic::PROFILE, generic::QUIRKS),
        }
    }

    fn with_context(mut self, context: Option<u64>) -> Self {
        if let Self::Undescribed(profiles, _) = &mut self {
            profiles.model.context = context;
        }
        self
    }

    pub(crate) fn profiles(&self, request: &Request, tuning: Tuning) -> Profiles {
        match self {
            Self::LlamaCpp(model) => model.profiles(request),
            Self::Ollama(model) => model.profiles(request, tuning),
            Self::MlxLm => Profiles { server: mlx_lm::PROFILE, model: ModelProfile::default() },
            Self::Undescribed(profiles, _) => *profiles,
        }
    }

    pub(crate) fn start(&self, plan: &Plan, tuning: Tuning) -> Result<Box<dyn Generation>, ApiError> {
        Ok(match self {
            Self::LlamaCpp(model) => Box::new(model.start(plan, tuning)?),
            Self::Ollama(model) => Box::new(ollama::Chat::new(plan, model, tuning)?),
            Self::MlxLm => Box::new(mlx_lm::start(plan, tuning)?),
            Self::Undescribed(_, quirks) => Box::new(Completion::new(plan, *quirks, tuning.limits)?),
        })
    }

    /// Whether a reply that is not streamed begins with the client's prefill.
    pub(crate) fn repeats_prefill(&self) -> bool {
        matches!(self, Self::LlamaCpp(_))
    }

    /// The server's own count of the tokens in a plan's prompt, if it gives one. `probe` leads to a `server`.
    pub(crate) async fn count_tokens(
        &self,
        server: Kind,
        probe: &impl Probe,
        plan: &Plan,
        tuning: Tuning,
    ) -> Result<Option<u64>, ApiError> {
        if server == Kind::LlamaSwap {
            self.count_on(&Behind { probe, model: &plan.request.model }, plan, tuning).await
        } else {
            self.count_on(probe, plan, tuning).await
        }
    }

    async fn count_on(&self, probe: &impl Probe, plan: &Plan, tuning: Tuning) -> Result<Option<u64>, ApiError> {
        match self {
            Self::LlamaCpp(model) => model.count_tokens(probe, plan, tuning).await,
            Self::Ollama(_) | Self::MlxLm => Ok(None),
            Self::Undescribed(_, quirks) => {
                generic::tokenize(probe, &Completion::new(plan, *quirks, tuning.limits)?.for_counting()).await
            }
        }
    }
}
