//! How the model server was when it last answered or failed to, for the log, the page and the health route.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
use tokio::sync::{OnceCell, watch};
use tokio::time::timeout;

use super::{Detector, ModelServer};
use crate::backend::Probe;
use crate::chat::ApiError;
use crate::text::excerpt;

const MAX_VERSION_CHARS: usize = 64;
/// Enough for a server whose list of models is late, and whose version is not.
const PATIENCE: Duration = Duration::from_secs(7);
const MODELS: &str = "/v1/models";

/// How the server is.
#[derive(Clone, Debug, Default, Eq, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Condition {
    #[default]
    Unknown,
    Up,
    /// Nothing takes the connection, for this reason.
    Down(String),
    NotAnswering,
    Loading,
    WantsKey,
    /// It answers with this error or, under a status of success, with something that no model server would.
    Failing(StatusCode),
}

impl Condition {
    fn of_error(status: StatusCode, message: &str) -> Self {
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Self::WantsKey,
            StatusCode::SERVICE_UNAVAILABLE if message.to_lowercase().contains("loading") => Self::Loading,
            _ => Self::Failing(status),
        }
    }

    /// Whether the server may get over it with nobody's help.
    fn may_pass(&self) -> bool {
        match self {
            Self::Up | Self::WantsKey => false,
            Self::Failing(status) => status.is_server_error(),
            Self::Unknown | Self::Down(_) | Self::NotAnswering | Self::Loading => true,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("it has not been asked yet"),
            Self::Up => f.write_str("it is up"),
            Self::Down(reason) => f.write_str(reason),
            Self::NotAnswering => f.write_str("it takes connections, and does not answer"),
            Self::Loading => f.write_str("it is loading a model"),
            Self::WantsKey => f.write_str("it wants a key, from --upstream-api-key or from each client"),
            Self::Failing(status) if status.is_success() => f.write_str("its answers are not those of a model server"),
            Self::Failing(status) => write!(f, "it answers {status}"),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Presence {
    /// The condition that our last probe found.
    probed: Condition,
    /// The condition that the last generation found, if there was one since the server was last in trouble.
    generated: Option<Condition>,
    pub(crate) server: Option<Arc<ModelServer>>,
    /// Asked for once, and only by those who show it.
    version: Arc<OnceCell<Option<String>>>,
}

impl Presence {
    /// What a generation found counts for more than a probe, since it has the client's key and uses the chat route.
    pub(crate) fn condition(&self) -> &Condition {
        self.generated.as_ref().filter(|_| !self.probed.may_pass()).unwrap_or(&self.probed)
    }

    /// Whether it is worth asking again without a turn that needs it.
    pub(crate) fn may_change(&self) -> bool {
        self.probed.may_pass()
    }

    pub(crate) fn version(&self) -> Option<String> {
        Some(excerpt(self.version.get()?.as_ref()?, MAX_VERSION_CHARS))
    }
}

/// Wakes its subscribers when a server comes, goes, changes its condition, or has other models.
#[derive(Default)]
pub(crate) struct PresenceTracker(watch::Sender<Presence>);

impl PresenceTracker {
    fn change(&self, change: impl FnOnce(&mut Presence)) {
        self.0.send_if_modified(|presence| {
            let before = presence.condition().name();
            change(presence);
            before != presence.condition().name()
        });
    }

    /// Notes which server is in use, which may be only a guess.
    pub(super) fn note_server(&self, server: &Arc<ModelServer>) {
        self.0.send_if_modified(|presence| {
            // A server that wants a key lists no models for a client without one.
            let is_known = presence.server.as_ref().is_some_and(|last| {
                (&last.address, last.kind) == (&server.address, server.kind)
                    && (last.models == server.models || server.models.is_empty())
            });
            if !is_known {
                (presence.server, presence.version) = (Some(server.clone()), Arc::default());
            }
            !is_known && *presence.condition() == Condition::Up
        });
    }

    pub(super) fn note_probe(&self, condition: Condition) {
        self.change(|presence| {
            if condition.may_pass() {
                presence.generated = None;
            }
            if matches!(condition, Condition::Down(_)) {
                presence.server = None;
            }
            presence.probed = condition;
        });
    }

    pub(super) fn note_down(&self, error: &ApiError) {
        let is_silent = error.status == StatusCode::GATEWAY_TIMEOUT;
        self.note_probe(if is_silent { Condition::NotAnswering } else { Condition::Down(error.message.clone()) });
    }

    pub(crate) fn note_generating(&self) {
        self.change(|presence| {
            presence.generated = Some(Condition::Up);
            if presence.probed.may_pass() {
                presence.probed = Condition::Up;
            }
        });
    }

    /// Notes that a generation was refused. An error that is the request's own fault says nothing of the server.
    pub(crate) fn note_refusal(&self, error: &ApiError) {
        match Condition::of_error(error.status, &error.message) {
            Condition::Failing(status) if !status.is_server_error() => {}
            Condition::Loading => self.note_probe(Condition::Loading),
            condition => self.change(|presence| {
                if presence.probed.may_pass() {
                    presence.probed = condition;
                } else {
                    presence.generated = Some(condition);
                }
            }),
        }
    }
}

impl Detector {
    pub(crate) fn presence(&self) -> watch::Receiver<Presence> {
        self.tracker.0.subscribe()
    }

    /// Asks the server how it is.
    pub(crate) async fn look(&self) -> Presence {
        // A search must get past any stranger that is slow to answer.
        let is_located = !self.is_searched() || self.tracker.0.borrow().server.is_some();
        let examined = if is_located { timeout(PATIENCE, self.examine()).await } else { Ok(self.examine().await) };
        match examined.unwrap_or(Ok(Condition::NotAnswering)) {
            Ok(condition) => self.tracker.note_probe(condition),
            Err(error) => self.lose(&error),
        }
        self.tracker.0.borrow().clone()
    }

    async fn examine(&self) -> Result<Condition, ApiError> {
        let headers = HeaderMap::new();
        let server = self.server(&headers).await?;
        let probe = self.probe(&server.address, &headers);
        let path = server.kind.health_path();
        let mut answer = probe.ask(path, None, PATIENCE).await?;
        if path != MODELS && answer.as_ref().is_some_and(|it| matches!(it.status().as_u16(), 400 | 404)) {
            answer = probe.ask(MODELS, None, PATIENCE).await?;
        }
        let Some(answer) = answer else { return Ok(Condition::NotAnswering) };
        if !answer.status().is_success() || answer.body().is_null() {
            return Ok(Condition::of_error(answer.status(), &answer.body().to_string()));
        }
        let version = self.tracker.0.borrow().version.clone();
        version.get_or_init(|| server.kind.version(&probe)).await;
        Ok(Condition::Up)
    }
}
