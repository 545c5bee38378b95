//! A server's process, which must not outlive ours.
//!
//! On Unix it runs in a process group of its own, with whatever it starts in turn. The group's leader is a shell that
//! reads a pipe from us, and kills the group when that closes. So it works even when we get `SIGKILL`.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{self, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::registry::Program;

/// How long a server has to exit once its input is closed, and again after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(1);
const MAX_LOG_LINE_BYTES: u64 = 2000;
/// Variables with this prefix are kept from a server, since our settings include keys.
const OWN_VARIABLES: &[u8] = b"TOOLJIG_";

pub(super) struct Child {
    name: String,
    process: process::Child,
    warden: Option<process::Child>,
}

type Pipes = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

impl Child {
    pub(super) fn spawn(name: &str, program: &Program, max_line_bytes: usize) -> io::Result<(Self, Pipes)> {
        let mut command = Command::new(&program.command);
        for (key, _) in std::env::vars_os().filter(|(key, _)| key.as_encoded_bytes().starts_with(OWN_VARIABLES)) {
            command.env_remove(key);
        }
        command.args(&program.arguments).envs(program.variables.iter().cloned());
        if let Some(directory) = &program.directory {
            command.current_dir(directory);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let warden = post_warden(&mut command);

        let mut process = command.spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        if let Some(log) = process.stderr.take() {
            tokio::spawn(relay_log(name.to_owned(), log));
        }
        let pipes = AsyncRwTransport::new(output, input).with_max_line_length(max_line_bytes);
        Ok((Self { name: name.to_owned(), process, warden }, pipes))
    }

    pub(super) async fn exited(&mut self) {
        let _ = self.process.wait().await;
    }

    /// MCP's sequence, once the server's input is closed: wait, terminate, wait, kill.
    pub(super) async fn stop(mut self) {
        match timeout(GRACE, self.process.wait()).await {
            Ok(Ok(status)) if !status.success() => tracing::warn!(server = %self.name, %status, "its process failed"),
            Ok(_) => {}
            Err(_) => {
                if let Some(orders) = self.warden.as_mut().and_then(|warden| warden.stdin.as_mut()) {
                    let _ = orders.write_all(b"\n").await;
                    let _ = timeout(GRACE, self.process.wait()).await;
                }
            }
        }
        // Waiting closes the warden's pipe. Each step fails only for a process that has gone.
        if let Some(warden) = &mut self.warden {
            let _ = timeout(GRACE, warden.wait()).await;
        }
        let _ = self.process.kill().await;
    }
}

/// Starts the leader of a new group, and has `server` join it. `None` where there is no shell.
#[cfg(unix)]
fn post_warden(server: &mut Command) -> Option<process::Child> {
    const SCRIPT: &str = "trap '' HUP TERM; while read -r _; do kill -s TERM 0; done; kill -s KILL 0";
    let mut warden = Command::new("/bin/sh");
    warden.args(["-c", SCRIPT, "tooljig-warden"]).env_clear().process_group(0);
    let warden = warden.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    server.process_group(warden.id()?.try_into().ok()?);
    Some(warden)
}

#[cfg(not(unix))]
fn post_warden(_: &mut Command) -> Option<process::Child> {
    None
}

/// A server says on its standard error why it cannot start.
async fn relay_log(server: String, log: ChildStderr) {
    let (mut log, mut line) = (BufReader::new(log), Vec::new());
    while matches!((&mut log).take(MAX_LOG_LINE_BYTES).read_until(b'\n', &mut line).await, Ok(1..)) {
        let said = String::from_utf8_lossy(line.trim_ascii());
        if !said.is_empty() {
            tracing::info!(%server, ?said, "stderr");
        }
        line.clear();
    }
}
