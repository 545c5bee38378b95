//! The kinds of server. Each method hands over to the adapter of its kind.

use super::failure::Phrases;
use super::ollama::{ContextWindows, OllamaModel};
use super::{Generation, Probe, Tuning, generic, llama_cpp, ollama};
use crate::chat::{ApiError, Request, Wire};
use crate::generation::{ModelProfile, Plan, Profiles};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Kind {
    LlamaCpp,
    Ollama,
    /// Any other server of Chat Completions.
    Generic,
}

/// The errors of every kind are looked for on every server, since servers wrap each other.
pub(super) const ERRORS: [Phrases; 3] = [llama_cpp::ERRORS, ollama::ERRORS, generic::ERRORS];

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

    /// One spelling for all the names that this server takes for the same model.
    pub(crate) fn model_key(self, name: &str) -> String {
        if self == Self::Ollama { ollama::full_name(name) } else { name.to_owned() }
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
            Self::Generic => None,
        })
    }
}

/// A model on a server, with what that server says about it.
#[derive(Debug)]
pub(crate) enum Model {
    LlamaCpp(ModelProfile),
    Ollama(OllamaModel),
    Generic,
}

impl Model {
    pub(crate) fn unknown(server: Kind) -> Self {
        match server {
            Kind::LlamaCpp => Self::LlamaCpp(ModelProfile::default()),
            Kind::Ollama => Self::Ollama(OllamaModel::default()),
            Kind::Generic => Self::Generic,
        }
    }

    pub(crate) fn profiles(&self, request: &Request, tuning: Tuning) -> Profiles {
        match self {
            Self::LlamaCpp(model) => Profiles { server: llama_cpp::PROFILE, model: *model },
            Self::Ollama(model) => model.profiles(request, tuning),
            Self::Generic => Profiles { server: generic::PROFILE, model: ModelProfile::default() },
        }
    }

    pub(crate) fn start(&self, plan: &Plan, tuning: Tuning) -> Result<Box<dyn Generation>, ApiError> {
        Ok(match self {
            Self::LlamaCpp(_) => Box::new(llama_cpp::start(plan, tuning)?),
            Self::Ollama(model) => Box::new(ollama::Chat::new(plan, model, tuning)?),
            Self::Generic => Box::new(generic::start(plan, tuning)?),
        })
    }

    /// The server's own count of the tokens in a plan's prompt, if it gives one.
    pub(crate) async fn count_tokens(
        &self,
        probe: &impl Probe,
        plan: &Plan,
        tuning: Tuning,
    ) -> Result<Option<u64>, ApiError> {
        match self {
            Self::LlamaCpp(_) => llama_cpp::count_tokens(probe, plan, tuning).await,
            Self::Ollama(_) => Ok(None),
            Self::Generic => generic::count_tokens(probe, plan, tuning).await,
        }
    }
}
