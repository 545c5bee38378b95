//! Turns the system's requests to stop into the phases of a shutdown.

use std::io;
use std::time::Duration;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
use tokio::time::sleep;
#[cfg(unix)]
use tokio::time::{Instant, timeout};

use crate::server::{Shutdown, ShutdownPhase};

/// From now on a signal no longer ends the process by itself. It must be called before SIGHUP is caught for reloads.
pub(super) fn stop_on_request(shutdown: Shutdown, deadline: Duration) -> io::Result<()> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (ctrl_c()?, ctrl_break()?);
    stop_with_terminal(shutdown.clone(), deadline)?;
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        shutdown.enter(ShutdownPhase::Draining);
        tracing::info!("stopping: running turns have {deadline:?} to end, or until a second signal");
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            () = sleep(deadline) => {}
        }
        shutdown.enter(ShutdownPhase::Over);
    });
    Ok(())
}

/// Windows kills us five seconds after it closes our console or shuts down. That is enough to tell clients and stop MCP
/// servers, but not to wait for a model, so running turns end at once.
#[cfg(windows)]
fn stop_with_terminal(shutdown: Shutdown, _: Duration) -> io::Result<()> {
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

/// A closed terminal stops the proxy as SIGTERM does. It sends SIGHUP, which alone would only reload the settings.
#[cfg(unix)]
fn stop_with_terminal(shutdown: Shutdown, deadline: Duration) -> io::Result<()> {
    if !has_terminal() || ignores_hangups() {
        return Ok(());
    }
    let hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        if is_hung_up(hangups).await {
            shutdown.enter(ShutdownPhase::Draining);
            tracing::info!("stopping, since the terminal was closed: running turns have {deadline:?} to end");
            sleep(deadline).await;
            shutdown.enter(ShutdownPhase::Over);
        }
    });
    Ok(())
}

/// Waits until the terminal has gone. A job that the user has disowned gets no SIGHUP then, and goes on.
#[cfg(unix)]
async fn is_hung_up(mut hangups: Signal) -> bool {
    const POLL: Duration = Duration::from_millis(500);
    /// A shell passes SIGHUP on a little before or after its terminal goes.
    const TOGETHER: Duration = Duration::from_secs(5);
    let mut last = None;
    while has_terminal() {
        if timeout(POLL, hangups.recv()).await.is_ok() {
            last = Some(Instant::now());
        }
    }
    last.is_some_and(|last| last.elapsed() < TOGETHER) || timeout(TOGETHER, hangups.recv()).await.is_ok()
}

#[cfg(unix)]
fn has_terminal() -> bool {
    use std::os::unix::fs::OpenOptionsExt;
    // macOS would otherwise wait for a terminal that has hung up to come back.
    std::fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty").is_ok()
}

/// Whether we were started by `nohup`. A child inherits an ignored signal, and safe Rust has no other way to ask.
#[cfg(unix)]
fn ignores_hangups() -> bool {
    std::process::Command::new("/bin/sh")
        .args(["-c", "kill -s HUP $$"])
        .env_clear()
        .status()
        .is_ok_and(|status| status.success())
}
