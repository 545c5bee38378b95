//! A server runs in a process group of its own. The group's leader is a shell that reads a pipe from us,
//! and kills the group when that closes. So it works even when we get `SIGKILL`.

use std::io;
use std::process::{ExitStatus, Stdio};

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::{GRACE, Streams};

/// Dropping it kills the server and all that the server started.
pub(super) struct ProcessGroup {
    server: Child,
    leader: Option<Child>,
}

impl ProcessGroup {
    pub(super) fn spawn(mut command: Command) -> io::Result<(Self, Streams)> {
        let leader = start_leader(&mut command);
        let mut server = command.kill_on_drop(true).spawn()?;
        let streams = (server.stdin.take(), server.stdout.take(), server.stderr.take());
        Ok((Self { server, leader }, streams))
    }

    pub(super) async fn wait_for_server(&mut self) -> io::Result<ExitStatus> {
        self.server.wait().await
    }

    /// Sends the group `SIGTERM`, and gives the server time to exit.
    pub(super) async fn terminate(&mut self) {
        if let Some(orders) = self.leader.as_mut().and_then(|leader| leader.stdin.as_mut()) {
            let _ = orders.write_all(b"\n").await;
            let _ = timeout(GRACE, self.server.wait()).await;
        }
    }

    pub(super) async fn kill(mut self) {
        // Waiting closes the leader's pipe. Each step fails only for a process that has gone.
        if let Some(leader) = &mut self.leader {
            let _ = timeout(GRACE, leader.wait()).await;
        }
        let _ = self.server.kill().await;
    }
}

/// Starts the leader of a new group, and has `server` join it. `None` where there is no shell.
fn start_leader(server: &mut Command) -> Option<Child> {
    const SCRIPT: &str = "trap '' HUP TERM; while read -r _; do kill -s TERM 0; done; kill -s KILL 0";
    let mut leader = Command::new("/bin/sh");
    leader.args(["-c", SCRIPT, "tooljig-group-leader"]).env_clear().process_group(0);
    let leader = leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    server.process_group(leader.id()?.try_into().ok()?);
    Some(leader)
}
