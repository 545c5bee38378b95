//! New settings for a running proxy, after SIGHUP or an edit of its file. Running turns keep the policy that they have.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::turn_flags;
use crate::cli::config::{self, Setting, table_keys};
use crate::cli::{Command, Failure};
use crate::policy::Policy;
use crate::server::App;

/// An edit counts once the file has stayed the same for this long, so that a half-written one is not read.
const POLL: Duration = Duration::from_secs(1);

/// The flags beside those of [`Policy`] that a reload applies. The registry itself tells if its sources have changed.
const APPLIED: &str = "allow-tool always-tool attached-calls deny-tool max-tool-result max-tool-rounds mcp mcp-config \
                       openapi openapi-base-url openapi-header timeout-argument tool-timeout";

/// A configuration file, and those of its keys that no flag or variable has beaten.
#[derive(Clone, Default)]
pub(super) struct Loaded {
    pub(super) reads_user_file: bool,
    pub(super) path: Option<PathBuf>,
    pub(super) settings: Vec<Setting>,
}

pub(super) struct Reloader {
    app: Arc<App>,
    /// The settings of the start, which hold until a restart, and the file of the last reload.
    loaded: Loaded,
}

impl Reloader {
    /// From now on SIGHUP no longer ends the process.
    pub(super) fn start(app: Arc<App>, loaded: Loaded) -> io::Result<()> {
        let mut requests = Requests::catch()?;
        let mut reloader = Self { app, loaded };
        let mut read = reloader.stamp();
        tokio::spawn(async move {
            let mut seen = read;
            loop {
                let is_asked = tokio::time::timeout(POLL, requests.next()).await.is_ok();
                let now = reloader.stamp();
                if is_asked || (now != read && now == seen) {
                    tokio::task::block_in_place(|| reloader.reload());
                    read = now;
                }
                seen = now;
            }
        });
        Ok(())
    }

    /// What an edit changes about the file.
    fn stamp(&self) -> Option<(SystemTime, u64)> {
        // The user may write their own file only after the start.
        let path = self.loaded.path.clone().or_else(|| config::user_file().filter(|_| self.loaded.reads_user_file))?;
        let about = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((about.modified().ok()?, about.len()))
    }

    fn reload(&mut self) {
        match self.apply() {
            Ok(waiting) => {
                if !waiting.is_empty() {
                    tracing::warn!(settings = ?waiting.join(", "), "these changes need a restart");
                }
                let file = self.loaded.path.as_deref().map(Path::to_string_lossy);
                tracing::info!(file = file.as_deref(), "reloaded the policy");
            }
            Err(cause) => tracing::error!(cause = ?cause.to_string(), "could not reload, so the old settings stay"),
        }
    }

    /// Applies all that it can, or nothing. Gives the changes that need a restart.
    fn apply(&mut self) -> Result<Vec<String>, Failure> {
        // A file that has gone, or a pipe that has been read, would seem to lift every rule.
        if let Some(path) = self.loaded.path.as_ref().filter(|path| !path.is_file()) {
            return Err(format!("{} is gone, or is no regular file", path.display()).into());
        }
        let (cli, file) = config::parse_again(std::env::args_os().collect(), config::user_file().as_deref())?;
        let args = match cli.command {
            Some(Command::Serve(args)) => *args,
            _ => cli.serve,
        };
        let args = args.with_tables(file.as_ref())?;
        let policy = Policy { limits: self.app.engine.backend_config().limits, ..args.settings()?.policy };
        let attached = args.attached()?;

        self.app.engine.set_policy(policy);
        let monitor = &self.app.engine.monitor;
        monitor.set_recorded_settings(turn_flags::after_reload(&monitor.recorded_settings(), args.recorded()));
        let mut waiting = self.fixed_changes(&args.loaded.settings);
        waiting.extend(self.app.registry.reconfigure(attached));
        self.loaded.path = args.loaded.path;
        Ok(waiting)
    }

    /// The keys that differ from the start, and that a reload does not apply.
    fn fixed_changes(&self, new: &[Setting]) -> Vec<String> {
        let (old, policy) = (&self.loaded.settings, table_keys::<Policy>());
        let applied: Vec<&str> = policy.iter().filter_map(clap::Arg::get_long).chain(APPLIED.split(' ')).collect();
        let changed = old.iter().chain(new).filter(|it| !(old.contains(it) && new.contains(it)));
        let mut keys: Vec<String> =
            changed.map(|it| it.key.clone()).filter(|it| !applied.contains(&it.as_str())).collect();
        keys.sort();
        keys.dedup();
        keys
    }
}

/// SIGHUP. Windows has no such signal, so there only an edit reloads.
struct Requests(#[cfg(unix)] tokio::signal::unix::Signal);

#[cfg(unix)]
impl Requests {
    fn catch() -> io::Result<Self> {
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}

#[cfg(not(unix))]
#[allow(clippy::unnecessary_wraps, clippy::unused_self, reason = "the same signatures as on Unix")]
impl Requests {
    fn catch() -> io::Result<Self> {
        Ok(Self())
    }

    fn next(&mut self) -> impl Future<Output = ()> {
        std::future::pending()
    }
}
