//! What an agent or an editor is pointed at.

use std::path::PathBuf;
use std::time::Duration;

/// Our name in an agent's list of providers.
pub(super) const PROVIDER: &str = "tooljig";
/// Keeps the proxy's key off command lines, which other users can read. It is no setting, so it lacks our prefix.
pub(super) const KEY_VARIABLE: &str = "KEY_FOR_TOOLJIG";

pub(super) struct LaunchTarget {
    /// The proxy's root, without `/v1`.
    pub(super) url: String,
    /// Never empty, since agents refuse to start without a key.
    pub(super) key: String,
    pub(super) model: Model,
    /// For titles, summaries and other side requests.
    pub(super) small: Model,
    /// How long the proxy lets a turn take. An agent must not give up sooner.
    pub(super) turn_timeout: Duration,
    /// Where the files that we write for the agent go.
    pub(super) folder: PathBuf,
}

#[derive(Clone, Debug)]
pub(super) struct Model {
    pub(super) name: String,
    pub(super) context: u64,
    pub(super) vision: bool,
}

impl LaunchTarget {
    pub(super) fn openai_url(&self) -> String {
        format!("{}/v1", self.url)
    }

    /// Each model once.
    pub(super) fn models(&self) -> impl Iterator<Item = &Model> {
        std::iter::once(&self.model).chain(Some(&self.small).filter(|small| small.name != self.model.name))
    }
}

impl Model {
    /// Agents keep this much of the context free for the reply, so it must leave room for the history.
    pub(super) fn max_output(&self) -> u64 {
        (self.context / 4).clamp(1, 32_000)
    }

    pub(super) fn inputs(&self) -> &'static [&'static str] {
        if self.vision { &["text", "image"] } else { &["text"] }
    }
}
