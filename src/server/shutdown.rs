//! The phases of a shutdown, and the deadline that they and `--turn-timeout` set for a turn.

use std::pin::Pin;
use std::time::Duration;

use http::StatusCode;
use tokio::sync::watch;

use crate::attach::Turns;
use crate::chat::{ApiError, ErrorKind, Event};

#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum ShutdownPhase {
    #[default]
    Serving,
    /// No connection is accepted, and running turns go on.
    Draining,
    /// Running turns end with an error.
    Over,
}

/// Gives the error with which a turn must end, when it must.
pub(super) type Cutoff = Pin<Box<dyn Future<Output = ApiError> + Send + Sync>>;

#[derive(Clone, Default)]
pub(crate) struct Shutdown(watch::Sender<ShutdownPhase>);

impl Shutdown {
    pub(crate) fn enter(&self, phase: ShutdownPhase) {
        self.0.send_replace(phase);
    }

    pub(super) fn has_begun(&self) -> bool {
        *self.0.borrow() > ShutdownPhase::Serving
    }

    pub(super) async fn reached(&self, phase: ShutdownPhase) {
        // The wait cannot fail while `self` holds the sender.
        let _ = self.0.subscribe().wait_for(|now| *now >= phase).await;
    }

    /// For a turn that starts now, and may take as long as `limit`.
    pub(super) fn cutoff(&self, limit: Duration) -> Cutoff {
        let (shutdown, timer) = (self.clone(), tokio::time::sleep(limit));
        Box::pin(async move {
            let (status, message) = tokio::select! {
                () = timer => (
                    StatusCode::GATEWAY_TIMEOUT,
                    format!("the turn took longer than {limit:?}, the limit of --turn-timeout"),
                ),
                () = shutdown.reached(ShutdownPhase::Over) => (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "tooljig is stopping, and the turn did not end within --shutdown-timeout".to_owned(),
                ),
            };
            ApiError::new(status, ErrorKind::Upstream, message)
        })
    }
}

/// Does `work`, unless the cutoff comes first.
pub(super) async fn with_deadline<T>(
    cutoff: &mut Cutoff,
    work: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    tokio::select! {
        biased;
        error = cutoff => Err(error),
        done = work => done,
    }
}

/// [`Turns::next`] within the cutoff. A doubt never fails a turn, so the cutoff only ends the retry that it led to.
pub(super) async fn next_events(
    turns: &mut Turns,
    cutoff: &mut Cutoff,
) -> Result<Option<Vec<(usize, Event)>>, ApiError> {
    loop {
        match with_deadline(cutoff, turns.next()).await {
            Err(error) if turns.stop_asking(&error) => *cutoff = Box::pin(std::future::pending()),
            next => return next.map_err(|error| turns.fail(error)),
        }
    }
}
