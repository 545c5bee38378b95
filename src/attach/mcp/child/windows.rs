//! A server runs in a job object of its own. Windows kills the job's processes when our handle to it closes, so that
//! works even when we are killed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{env, io};

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::Command;
use tokio::time::timeout;

use super::{GRACE, Streams};
use crate::attach::Program;

/// Gives the server a hidden console. On ours it would get our Ctrl-C, and die under the turns that are still running.
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// The file that a shell would run. `Command` by itself finds only `.exe` files, and `npx` is `npx.cmd`.
pub(super) fn find(program: &Program) -> io::Result<PathBuf> {
    let own_path = program.variables.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
    let paths = own_path.map(|(_, value)| OsString::from(value)).into_iter().chain(env::var_os("PATH"));
    let paths = paths.collect::<Vec<_>>().join(";".as_ref());
    let directory = std::path::absolute(program.directory.as_deref().unwrap_or(Path::new(".")))?;
    which::which_in(&program.command, Some(paths), directory)
        .map_err(|_| io::Error::new(io::ErrorKind::NotFound, "no such program"))
}

/// Dropping it kills the server and all that the server started.
pub(super) struct ProcessJob(Box<dyn ChildWrapper>);

impl ProcessJob {
    pub(super) fn spawn(command: Command) -> io::Result<(Self, Streams)> {
        let mut command = CommandWrap::from(command);
        let mut job = command.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        let streams = (job.stdin().take(), job.stdout().take(), job.stderr().take());
        Ok((Self(job), streams))
    }

    /// The job's own `wait` would also wait for whatever a crashed server left running.
    pub(super) async fn wait_for_server(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    pub(super) async fn kill(mut self) {
        let _ = timeout(GRACE, Box::into_pin(self.0.kill())).await;
    }
}
