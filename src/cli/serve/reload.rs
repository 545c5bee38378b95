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
#[cfg_attr(not(unix), expect(clippy::unnecessary_wraps, reason = "only Unix has a signal to catch"))]
pub(super) fn start(app: Arc<App>, sources: SettingSources, mut settings: Settings) -> io::Result<()> {
    #[cfg(unix)]
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    let mut read = stamp(&sources);
    tokio::spawn(async move {
        let mut seen = read;
        loop {
            #[cfg(unix)]
            let hangup = hangups.recv();
            #[cfg(not(unix))]
            let hangup = std::future::pending::<()>();
            let is_asked = tokio::time::timeout(POLL, hangup).await.is_ok();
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
