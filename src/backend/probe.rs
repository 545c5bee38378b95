//! Requests that generate nothing, which find out what kind of server this is and which models it has.

use std::time::Duration;

use http::{Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ServerKind, generic, llama_cpp, llama_swap, lm_studio, mlx_lm, ollama, sglang, vllm};
use crate::chat::ApiError;
use crate::json::{Raw, to_raw};

pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(5);
/// For a request that may make the server load a model.
pub(super) const LOAD_TIMEOUT: Duration = Duration::from_mins(10);

/// A way to send such requests to one server.
pub(crate) trait Probe: Sync {
    /// A `GET`, or with a `body` a `POST`. `None` after `timeout`: a busy server is slow to answer, and still there.
    fn ask(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> impl Future<Output = Result<Option<Response<Value>>, ApiError>> + Send;

    /// The body of a successful response.
    fn document(
        &self,
        path: &str,
        body: Option<&Value>,
        timeout: Duration,
    ) -> impl Future<Output = Result<Option<Value>, ApiError>> + Send {
        async move {
            let response = self.ask(path, body, timeout).await?;
            Ok(response.filter(|response| response.status().is_success()).map(Response::into_body))
        }
    }
}

/// A server's answer to a [`Probe`], as a recording keeps it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct ProbeAnswer {
    pub(crate) path: String,
    pub(crate) status: u16,
    pub(crate) body: Raw,
}

impl ProbeAnswer {
    pub(crate) fn new(path: &str, response: &Response<Value>) -> Self {
        let mut body = response.body().clone();
        if let Some(members) = body.as_object_mut() {
            members.retain(|key, _| !ollama::UNREAD_KEYS.contains(&key.as_str()));
        }
        Self { path: path.to_owned(), status: response.status().as_u16(), body: to_raw(&body) }
    }
}

/// The kind of server and the names of its models, by what it answers. A port proves nothing: apfel uses Ollama's.
///
/// `None` if the server is too busy or too guarded to tell. At an address that `is_guessed`, anything may be listening.
pub(crate) async fn identify(
    probe: &impl Probe,
    given: Option<ServerKind>,
    is_guessed: bool,
) -> Result<Option<(ServerKind, Vec<String>)>, ApiError> {
    let Some(listing) = probe.ask("/v1/models", None, SHORT_TIMEOUT).await? else {
        return Ok(identify_without_list(probe).await?.map(|kind| (given.unwrap_or(kind), Vec::new())));
    };
    let (entries, mut kind) = (listing.body()["data"].as_array(), named_by(&listing));
    if kind.is_none() && (given.is_none() || is_guessed) {
        let Some(is_ollama) = ollama::answers(probe).await? else { return Ok(None) };
        kind = is_ollama.then_some(ServerKind::Ollama);
    }
    // An Ollama with no models has `"data": null`.
    let has_list = entries.is_some() || listing.body()["object"] == "list";
    let lacks_route = !is_guessed && listing.status() == StatusCode::NOT_FOUND;
    let models = entries.into_iter().flatten().filter_map(|model| model["id"].as_str().map(str::to_owned));
    let chosen = match (given, kind) {
        // These are servers of the kind that the user has named, with faults or routes of their own.
        (Some(ServerKind::LlamaCpp), Some(found @ ServerKind::LlamaSwap))
        | (
            Some(ServerKind::Generic),
            Some(found @ (ServerKind::Vllm | ServerKind::Sglang | ServerKind::LmStudio | ServerKind::MlxLm)),
        ) => found,
        _ => given.or(kind).unwrap_or(ServerKind::Generic),
    };
    Ok((kind.is_some() || has_list || lacks_route).then(|| (chosen, models.collect())))
}

/// Identifies a server whose list of models is late. Ollama reads every model's file for that list, but gives its
/// version at once, as llama.cpp does its settings.
async fn identify_without_list(probe: &impl Probe) -> Result<Option<ServerKind>, ApiError> {
    match ollama::answers(probe).await? {
        Some(true) => Ok(Some(ServerKind::Ollama)),
        Some(false) => Ok(probe.ask("/props", None, SHORT_TIMEOUT).await?.and_then(|props| {
            named_by(&props).or_else(|| props.body()["chat_template"].is_string().then_some(ServerKind::LlamaCpp))
        })),
        None => Ok(None),
    }
}

/// The kind of server that its answer to `/v1/models` gives away.
pub(super) fn named_by(listing: &Response<Value>) -> Option<ServerKind> {
    let banner = listing.headers().get(header::SERVER).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let owner = listing.body()["data"][0]["owned_by"].as_str().unwrap_or_default();
    Some(match owner {
        _ if llama_cpp::is_named(banner, owner) => ServerKind::LlamaCpp,
        llama_swap::OWNER => ServerKind::LlamaSwap,
        vllm::OWNER => ServerKind::Vllm,
        sglang::OWNER => ServerKind::Sglang,
        lm_studio::OWNER => ServerKind::LmStudio,
        _ if mlx_lm::is_recognised(banner, owner, listing.headers()) => ServerKind::MlxLm,
        _ if generic::is_named(owner) => ServerKind::Generic,
        _ => return None,
    })
}

/// What a server reports about one of its models. `None` is what it does not say.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct ModelInfo {
    pub(crate) name: String,
    /// Seconds since the Unix epoch.
    pub(crate) created: Option<i64>,
    pub(crate) bytes: Option<u64>,
    pub(crate) parameters: Option<u64>,
    /// The tokens that one request may take.
    pub(crate) context: Option<u64>,
    pub(crate) loaded: bool,
    pub(crate) tools: bool,
    pub(crate) vision: bool,
    pub(crate) thinks: bool,
}

/// The models in the answer to `/v1/models`, with what llama.cpp, its router, vLLM and LM Studio add to it.
pub(crate) fn listed_models(listing: &Value) -> Vec<ModelInfo> {
    let info = |entry: &Value| {
        let contexts =
            [&entry["meta"]["n_ctx"], &entry["max_model_len"], &entry["context_length"], &entry["meta"]["n_ctx_train"]];
        Some(ModelInfo {
            name: entry["id"].as_str()?.to_owned(),
            created: entry["created"].as_i64(),
            bytes: entry["meta"]["size"].as_u64(),
            parameters: entry["meta"]["n_params"].as_u64(),
            context: contexts.into_iter().find_map(Value::as_u64),
            loaded: entry["status"]["value"].as_str().is_none_or(|status| status == "loaded"),
            tools: true,
            ..ModelInfo::default()
        })
    };
    listing["data"].as_array().into_iter().flatten().filter_map(info).collect()
}
