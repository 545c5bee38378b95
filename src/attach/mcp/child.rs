//! A server's process. Neither it nor what it starts in turn may outlive ours.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::borrow::Cow;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{Instant, sleep, timeout};

#[cfg(unix)]
use unix::ProcessGroup as ProcessTree;
#[cfg(windows)]
use windows::ProcessJob as ProcessTree;

use super::verbatim;
use crate::attach::{Program, own_variables};

/// How long a server has to exit once its input is closed, and again after `SIGTERM`.
const GRACE: Duration = Duration::from_secs(1);
const MAX_LOG_LINE_BYTES: u64 = 2000;
const MAX_LOG_LINES: usize = 200;
const LOG_PERIOD: Duration = Duration::from_secs(30);
/// A flood is taken a pipeful at a time, with this pause between.
const FLOOD_PAUSE: Duration = Duration::from_millis(10);
const PIPE_BYTES: usize = 64 << 10;

pub(super) struct Child {
    name: String,
    tree: ProcessTree,
}

type Pipes = AsyncRwTransport<RoleClient, DuplexStream, DuplexStream>;

/// The server's standard input, output and error.
type Streams = (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>);

impl Child {
    pub(super) fn spawn(name: &str, program: &Program, max_line_bytes: usize) -> io::Result<(Self, Pipes)> {
        #[cfg(unix)]
        let mut command = tokio::process::Command::new(&program.command);
        #[cfg(windows)]
        let mut command = tokio::process::Command::new(windows::find(program)?);
        for name in own_variables() {
            command.env_remove(name);
        }
        command.args(&program.arguments).envs(program.variables.iter().cloned());
        if let Some(directory) = &program.directory {
            command.current_dir(directory);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

        let (tree, (input, output, log)) = ProcessTree::spawn(command)?;
        let (input, output) = input.zip(output).ok_or(io::ErrorKind::BrokenPipe)?;
        if let Some(log) = log {
            tokio::spawn(relay_log(name.to_owned(), log));
        }
        let [(sdk_reads, to_sdk), (sdk_writes, from_sdk)] = [PIPE_BYTES; 2].map(tokio::io::duplex);
        tokio::spawn(pass_lines(output, to_sdk, max_line_bytes as u64, verbatim::incoming));
        tokio::spawn(pass_lines(from_sdk, input, u64::MAX, verbatim::outgoing));
        let pipes = AsyncRwTransport::new(sdk_reads, sdk_writes).with_max_line_length(max_line_bytes);
        Ok((Self { name: name.to_owned(), tree }, pipes))
    }

    pub(super) async fn exited(&mut self) {
        let _ = self.tree.wait_for_server().await;
    }

    /// MCP's sequence, once the server's input is closed: wait, terminate, wait, kill.
    pub(super) async fn stop(mut self) {
        match timeout(GRACE, self.tree.wait_for_server()).await {
            Ok(Ok(status)) if !status.success() => tracing::warn!(server = %self.name, %status, "its process failed"),
            #[cfg(unix)]
            Err(_) => self.tree.terminate().await,
            _ => {}
        }
        self.tree.kill().await;
    }
}

/// A line over the limit passes in pieces, and the SDK refuses it. The end of `from` closes `to`.
async fn pass_lines(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    max_line_bytes: u64,
    adapt: fn(&[u8]) -> Cow<'_, [u8]>,
) -> io::Result<()> {
    let (mut from, mut line) = (BufReader::new(from), Vec::new());
    while (&mut from).take(max_line_bytes).read_until(b'\n', &mut line).await? > 0 {
        to.write_all(&adapt(&std::mem::take(&mut line))).await?;
    }
    Ok(())
}

/// Logs a server's standard error, where it says why it cannot start. Lines past the rate limit are read and dropped.
async fn relay_log(server: String, log: ChildStderr) {
    let (mut log, mut line) = (BufReader::with_capacity(PIPE_BYTES, log), Vec::new());
    let (mut since, mut lines) = (Instant::now(), 0);
    while matches!((&mut log).take(MAX_LOG_LINE_BYTES).read_until(b'\n', &mut line).await, Ok(1..)) {
        if since.elapsed() > LOG_PERIOD {
            (since, lines) = (Instant::now(), 0);
        }
        lines += 1;
        let said = String::from_utf8_lossy(line.trim_ascii());
        if lines > MAX_LOG_LINES {
            if lines == MAX_LOG_LINES + 1 {
                tracing::warn!(%server, "logs over {MAX_LOG_LINES} lines in {LOG_PERIOD:?}, and the rest are left out");
            }
            log.consume(log.buffer().len());
            sleep(FLOOD_PAUSE).await;
        } else if !said.is_empty() {
            tracing::info!(%server, ?said, "stderr");
        }
        line.clear();
    }
}
