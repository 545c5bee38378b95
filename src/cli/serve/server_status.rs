//! Logs when the model server is found and when it is lost. While there is none, it keeps looking.

use std::time::Duration;

use crate::engine::Engine;
use crate::schema::listing;
use crate::upstream::{Condition, Presence};

const LOOK: Duration = Duration::from_secs(2);

/// What the user is told of the server.
pub(super) fn describe(presence: &Presence) -> String {
    match (presence.condition(), &presence.server) {
        (Condition::Up, Some(server)) => {
            let version = presence.version().map(|version| format!(", version {version}")).unwrap_or_default();
            format!("{} at {}{version}", server.kind.name(), server.address)
        }
        (condition, Some(server)) => format!("{}, but {condition}", server.address),
        (condition, None) => format!("none yet ({condition}). tooljig keeps looking."),
    }
}

/// Goes on from what the banner has said, and never returns. A server that is up is not polled, to spare its log.
pub(super) async fn log_changes(engine: &Engine) {
    let mut presence = engine.detector.presence();
    loop {
        // The wait cannot fail while the engine lives.
        while tokio::time::timeout(LOOK, presence.changed()).await.is_err() {
            if presence.borrow().may_change() {
                engine.detector.look().await;
            }
        }
        let mut now = presence.borrow_and_update().clone();
        if *now.condition() == Condition::Up {
            now = engine.detector.look().await;
            presence.mark_unchanged();
        }
        match now.condition() {
            Condition::Unknown => {}
            Condition::Down(reason) => tracing::warn!(reason, "lost the model server"),
            Condition::Up => {
                let models = listing(now.server.iter().flat_map(|server| &server.models));
                tracing::info!(server = describe(&now), models, "found the model server");
            }
            trouble => tracing::warn!(reason = trouble.to_string(), "the model server is in trouble"),
        }
    }
}
