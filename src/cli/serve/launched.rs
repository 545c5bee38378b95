//! What `tooljig launch` needs of these flags.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;

use super::Args;
use super::log_queue::Flush;
use crate::cli::Failure;
use crate::server::{self, ApiKey, App};
use crate::upstream::Address;

impl Args {
    /// Where a client on this machine reaches a `tooljig serve` with these flags.
    pub(in crate::cli) fn usual_address(&self) -> Result<Address, Failure> {
        let listen = match self.listen.rsplit_once(':') {
            Some(("0.0.0.0", port)) => format!("127.0.0.1:{port}"),
            Some(("[::]", port)) => format!("[::1]:{port}"),
            _ => self.listen.clone(),
        };
        Ok(listen.parse().map_err(|error| format!("--listen: {error}"))?)
    }

    /// Starts the proxy that `serve` would, but on a free port of loopback. It runs until the runtime ends, and
    /// takes `agents_key` beside `--api-key`.
    pub(in crate::cli) async fn start_on_free_port(
        &self,
        agents_key: Option<&str>,
    ) -> Result<(Address, Arc<App>), Failure> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let own = listener.local_addr()?;
        let mut guard = self.access.guard(true)?;
        guard.keys.extend(agents_key.map(ApiKey::new));
        let app = self.app(self.location(own)?, guard)?;
        tokio::spawn(server::serve(listener, app.clone()));
        Ok((own.to_string().parse()?, app))
    }

    pub(in crate::cli) fn api_key(&self) -> Option<&str> {
        self.access.api_key.as_deref()
    }

    pub(in crate::cli) fn turn_timeout(&self) -> Duration {
        self.limits.of_clients().turn_timeout
    }

    pub(in crate::cli) fn is_verbose(&self) -> bool {
        self.watch.verbose.iter().any(|level| *level > 0)
    }

    pub(in crate::cli) fn observes(&self) -> bool {
        self.watch.observe
    }

    pub(in crate::cli) fn detach_tools(&mut self) {
        self.attach.detach_all();
    }

    pub(in crate::cli) fn config_file(&self) -> Option<&Path> {
        self.loaded.path.as_deref()
    }

    /// Starts a log that stays off the terminal. Returns its file, which is `fallback` unless `--log-file` names one.
    pub(in crate::cli) fn log_to(&self, fallback: &Path) -> Result<(PathBuf, Flush), Failure> {
        let mut watch = self.watch.clone();
        let file = watch.log_file.get_or_insert_with(|| fallback.to_owned()).clone();
        Ok((file, watch.start_logging()?.1))
    }
}
