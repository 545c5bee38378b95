//! An orderly stop when Windows closes our console, or shuts down.

use std::io;

use tokio::signal::windows::{ctrl_close, ctrl_shutdown};

use crate::server::{Shutdown, ShutdownPhase};

/// Windows kills us five seconds after either event. That is enough to tell clients and stop MCP servers, but not to
/// wait for a model, so running turns end at once.
pub(super) fn stop_on_close(shutdown: Shutdown) -> io::Result<()> {
    let (mut closed, mut shutting_down) = (ctrl_close()?, ctrl_shutdown()?);
    tokio::spawn(async move {
        // Listening goes on, since an event that nobody hears ends the process at once.
        loop {
            tokio::select! {
                _ = closed.recv() => tracing::info!("stopping: the console was closed"),
                _ = shutting_down.recv() => tracing::info!("stopping: Windows is shutting down"),
            }
            shutdown.enter(ShutdownPhase::Over);
        }
    });
    Ok(())
}
