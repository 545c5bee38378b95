//! Tells a closed terminal from a request to reload. Both come as SIGHUP, and only the first must stop the proxy.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, timeout};

use crate::server::{Shutdown, ShutdownPhase};

const POLL: Duration = Duration::from_millis(500);
/// A shell passes SIGHUP on a little before or after its terminal goes.
const TOGETHER: Duration = Duration::from_secs(5);

/// Has the proxy stop, as after SIGTERM, when its terminal is closed. It must be called before SIGHUP is caught.
pub(super) fn stop_with_terminal(shutdown: Shutdown, deadline: Duration) -> io::Result<()> {
    if !has_terminal() || ignores_hangups() {
        return Ok(());
    }
    let hangups = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        if is_hung_up(hangups).await {
            shutdown.enter(ShutdownPhase::Draining);
            tracing::info!("stopping, since the terminal was closed: running turns have {deadline:?} to end");
            tokio::time::sleep(deadline).await;
            shutdown.enter(ShutdownPhase::Over);
        }
    });
    Ok(())
}

/// Waits until the terminal has gone. A job that the user has disowned gets no SIGHUP then, and goes on.
async fn is_hung_up(mut hangups: Signal) -> bool {
    let mut last = None;
    while has_terminal() {
        if timeout(POLL, hangups.recv()).await.is_ok() {
            last = Some(Instant::now());
        }
    }
    last.is_some_and(|last| last.elapsed() < TOGETHER) || timeout(TOGETHER, hangups.recv()).await.is_ok()
}

fn has_terminal() -> bool {
    // macOS would otherwise wait for a terminal that has hung up to come back.
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty").is_ok()
}

/// Whether we were started by `nohup`. A child inherits an ignored signal, and safe Rust has no other way to ask.
fn ignores_hangups() -> bool {
    Command::new("/bin/sh").args(["-c", "kill -s HUP $$"]).env_clear().status().is_ok_and(|status| status.success())
}
