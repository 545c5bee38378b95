//! The async driver of [`Turn`]: it sends each plan to the model server, and feeds the reply back.

mod driver;

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use tokio::sync::watch;

pub(crate) use driver::TurnDriver;

use crate::backend::BackendConfig;
use crate::chat::{ApiError, Request, ToolChoice};
use crate::compile::{Cache, SchemaRole};
use crate::generation::{CallEnforcement, Prepare, ServerProfile};
use crate::monitor::{Monitor, PROGRESS_SETTING};
use crate::policy::{Policy, ToolMode};
use crate::turn::Turn;
use crate::upstream::tokenizer::{self, Tokenizer};
use crate::upstream::{Alias, DescribedModel, Detector, HttpClient, ModelServer, ServerLocation};

/// Room for a few thousand tools of the usual size.
const CACHE_BYTES: u64 = 128 << 20;

/// How turns are run.
#[derive(Clone, Debug)]
pub(crate) struct EngineSettings {
    pub(crate) policy: Policy,
    pub(crate) backend_config: BackendConfig,
    pub(crate) aliases: Vec<Alias>,
}

/// What the engine needs to know of a client's HTTP request.
#[derive(Clone)]
pub(crate) struct Caller {
    /// Letters and digits, unique to this request.
    pub(crate) id: String,
    pub(crate) protocol: &'static str,
    /// Those of the client's headers that go to the model server.
    pub(crate) headers: HeaderMap,
    pub(crate) chat_path: Option<ChatPath>,
    /// The body as the client sent it. It is kept only if the engine [wants](Engine::original) it.
    pub(crate) original: Option<Bytes>,
}

/// Another route to Chat Completions than the usual one.
#[derive(Clone)]
pub(crate) enum ChatPath {
    /// The client's own path.
    Asked(String),
    /// Under the prefix at which the client spoke another protocol. If the server lacks it, the usual route is taken.
    Guessed(String),
}

pub(crate) struct Engine {
    pub(crate) client: HttpClient,
    pub(crate) detector: Detector,
    pub(crate) monitor: Arc<Monitor>,
    cache: Arc<Cache>,
    /// Each turn takes a copy, so that it can be replaced while turns run.
    policy: watch::Sender<Policy>,
    backend_config: BackendConfig,
}

impl Engine {
    pub(crate) fn new(
        client: HttpClient,
        location: ServerLocation,
        settings: EngineSettings,
        monitor: Monitor,
    ) -> Self {
        Self {
            detector: Detector::new(client.clone(), location)
                .with_aliases(settings.aliases)
                .keeping_answers(monitor.records()),
            client,
            monitor: Arc::new(monitor),
            cache: Arc::new(Cache::new(CACHE_BYTES)),
            policy: watch::Sender::new(settings.policy),
            backend_config: settings.backend_config,
        }
    }

    /// The tokens of the prompt that `request` would get: by the server's count if it has one, or else by estimate.
    pub(crate) async fn count_tokens(
        &self,
        request: Request,
        caller: &Caller,
        tokenizer: Option<&Tokenizer>,
    ) -> Result<u64, ApiError> {
        let (server, model, turn) = self.set_up(request, caller).await?;
        let (plan, probe) = (turn.unconstrained_plan(), self.detector.probe(&server.address, &caller.headers));
        match model.count_tokens(server.kind, &probe, &plan, self.backend_config).await? {
            Some(count) => Ok(count),
            None => offload(|| tokenizer::count_prompt(&plan, tokenizer)),
        }
    }

    /// A client's `body`, if a recording or `-vv` needs it.
    pub(crate) fn original(&self, body: &Bytes) -> Option<Bytes> {
        (self.monitor.records() || tracing::enabled!(tracing::Level::TRACE)).then(|| body.clone())
    }

    pub(crate) fn backend_config(&self) -> BackendConfig {
        self.backend_config
    }

    /// For the turns that start from now on.
    pub(crate) fn set_policy(&self, policy: Policy) {
        self.policy.send_replace(policy);
    }

    /// Whether we give this model its tools if the server cannot.
    pub(crate) fn prompts_for_tools(&self, model: &str) -> bool {
        self.policy.borrow().for_model(model).tool_mode != ToolMode::Native
    }

    async fn set_up(
        &self,
        mut request: Request,
        caller: &Caller,
    ) -> Result<(Arc<ModelServer>, Arc<DescribedModel>, Turn), ApiError> {
        let server = self.detector.server(&caller.headers).await?;
        let model = self.detector.model(&server, &request.model, &caller.headers).await?;
        // A reply without tools may be relayed, and would then carry the progress to the client.
        let is_checked = !request.tools.is_empty() && request.tool_choice != ToolChoice::None;
        if server.kind.reports_progress() && request.stream && is_checked && !request.settings.has(PROGRESS_SETTING) {
            request.settings.set(PROGRESS_SETTING, &true);
        }
        let policy = self.policy.borrow().for_model(&request.model);
        let turn = offload_if_large(Some(request.size()), || {
            let profiles = model.profiles(&request, self.backend_config);
            Turn::new(request, profiles, policy, &caller.id, self.prepare_for(profiles.server))
        })?;
        Ok((server, model, turn))
    }

    fn prepare_for(&self, ServerProfile { target, enforcement, .. }: ServerProfile) -> Prepare {
        let (cache, monitor) = (self.cache.clone(), self.monitor.clone());
        Arc::new(move |text, role, unknown_keys| {
            let is_strict = role == SchemaRole::Arguments && enforcement == CallEnforcement::StrictTools;
            let role = if is_strict { SchemaRole::StrictArguments } else { role };
            let cached = cache.get(text, role, target, unknown_keys);
            monitor.count_cache_lookup(cached.is_some());
            cached.unwrap_or_else(|| offload(|| cache.compile(text, role, target, unknown_keys)))
        })
    }
}

/// Runs work whose cost a client or a model decides. Meanwhile another thread serves this one's other clients.
fn offload<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Runs work that takes time in proportion to `bytes`, or with `None` any time, without holding other clients up.
pub(crate) fn offload_if_large<T>(bytes: Option<usize>, work: impl FnOnce() -> T) -> T {
    /// This much takes about a millisecond. A change of threads costs more than all the work of a usual turn.
    const SHORT: usize = 256 << 10;
    if bytes.is_some_and(|bytes| bytes <= SHORT) { work() } else { offload(work) }
}
