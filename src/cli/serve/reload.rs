//! New settings for a running proxy, after SIGHUP or an edit of its file. Running turns keep the policy that they have.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::config::{SettingSources, Settings};
use crate::server::App;

/// An edit counts once the file has stayed the same for this long, so that a half-written one is not read.
const POLL: Duration = Duration::from_secs(1);

/// From now on SIGHUP no longer ends the process.
pub(super) fn start(app: Arc<App>, sources: SettingSources, mut settings: Settings) -> io::Result<()> {
    let mut requests = ReloadSignal::catch()?;
    let mut read = stamp(&sources);
    tokio::spawn(async move {
        let mut seen = read;
        loop {
            let is_asked = tokio::time::timeout(POLL, requests.next()).await.is_ok();
            let now = stamp(&sources);
            if is_asked || (now != read && now == seen) {
                match tokio::task::block_in_place(|| reload(&app, &sources, &settings)) {
                    Ok(new) => settings = new,
                    Err(cause) => tracing::error!(?cause, "could not reload, so the old settings stay"),
                }
                read = now;
            }
            seen = now;
        }
    });
    Ok(())
}

/// What an edit changes about the file. The user may write their own only after the start.
fn stamp(sources: &SettingSources) -> Option<(SystemTime, u64)> {
    let about = sources.path.as_ref()?.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((about.modified().ok()?, about.len()))
}

/// Applies every change that needs no restart, or after an error none.
fn reload(app: &App, sources: &SettingSources, current: &Settings) -> Result<Settings, String> {
    let (settings, mut waiting) = sources.reload(current)?;
    let attached = settings.attached()?;
    app.engine.set_policy(settings.policy.clone());
    app.engine.monitor.set_recorded_settings(settings.recorded());
    waiting.extend(app.registry.reconfigure(attached));
    if !waiting.is_empty() {
        tracing::warn!(settings = ?waiting.join(", "), "these changes need a restart");
    }
    let file = settings.file.as_deref().map(Path::to_string_lossy);
    tracing::info!(file = file.as_deref(), "reloaded the policy");
    Ok(settings)
}

/// SIGHUP. Windows has no such signal, so there only an edit reloads.
struct ReloadSignal(#[cfg(unix)] tokio::signal::unix::Signal);

#[cfg(unix)]
impl ReloadSignal {
    fn catch() -> io::Result<Self> {
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}

#[cfg(not(unix))]
#[allow(clippy::unnecessary_wraps, clippy::unused_self, reason = "the same signatures as on Unix")]
impl ReloadSignal {
    fn catch() -> io::Result<Self> {
        Ok(Self())
    }

    fn next(&mut self) -> impl Future<Output = ()> {
        std::future::pending()
    }
}
