//! Turns the system's requests to stop into the phases of a shutdown.

use std::io;
use std::time::Duration;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

use crate::server::{Shutdown, ShutdownPhase};

#[cfg(unix)]
pub(super) struct Signals(Signal, Signal);
#[cfg(windows)]
pub(super) struct Signals(CtrlC, CtrlBreak);

impl Signals {
    /// From now on a signal no longer ends the process by itself.
    pub(super) fn catch() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let signals = Self(ctrl_c()?, ctrl_break()?);
        Ok(signals)
    }

    pub(super) async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }

    pub(super) async fn drive(mut self, shutdown: Shutdown, deadline: Duration) {
        self.next().await;
        shutdown.enter(ShutdownPhase::Draining);
        tracing::info!("stopping: running turns have {deadline:?} to end, or until a second signal");
        let _ = tokio::time::timeout(deadline, self.next()).await;
        shutdown.enter(ShutdownPhase::Over);
    }
}
