//! Runs the agent as if the shell had started it: it has the terminal, gets the signals, and gives the exit status.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

/// The agent's exit code, or as shells have it, 128 and the number of the signal that ended it.
#[cfg(unix)]
pub(super) async fn run(mut command: Command) -> io::Result<i32> {
    use std::io::IsTerminal;
    use std::task::Poll;

    use nix::sys::signal::{Signal, kill, raise};
    use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
    use nix::unistd::Pid;
    use tokio::signal::unix::signal;

    let kinds = [Signal::SIGCHLD, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGHUP];
    let listen = |kind: Signal| Ok((kind, signal((kind as i32).into())?));
    let mut listeners = kinds.into_iter().map(listen).collect::<io::Result<Vec<_>>>()?;
    let on_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();

    let agent = Pid::from_raw(command.spawn()?.id().cast_signed());
    loop {
        let caught = std::future::poll_fn(|context| {
            let mut polled = listeners.iter_mut().map(|(kind, listener)| listener.poll_recv(context).map(|_| *kind));
            polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
        });
        match caught.await {
            Signal::SIGCHLD => match waitpid(agent, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED))? {
                WaitStatus::Exited(_, code) => return Ok(code),
                WaitStatus::Signaled(_, kind, _) => return Ok(128 + kind as i32),
                // An agent that reads Ctrl-Z as a key may stop only itself, and the shell waits for us.
                WaitStatus::Stopped(..) if on_terminal => raise(Signal::SIGTSTP)?,
                _ => {}
            },
            // The terminal has sent these to the agent too, and many agents quit on a second Ctrl-C.
            Signal::SIGINT | Signal::SIGQUIT if on_terminal => {}
            // This fails only if the agent has just ended, and then a `SIGCHLD` follows.
            kind => _ = kill(agent, kind),
        }
    }
}

/// The agent's exit code.
#[cfg(windows)]
pub(super) async fn run(command: Command) -> io::Result<i32> {
    use tokio::signal::windows::{ctrl_break, ctrl_c};

    // The console sends these to the agent too. While we listen, they do not end the proxy under it.
    let _listeners = (ctrl_c()?, ctrl_break()?);
    Ok(tokio::process::Command::from(command).status().await?.code().unwrap_or(1))
}

/// The command for `program`. On Windows, npm installs an agent as a `.cmd` shim, and `cmd.exe` cannot pass a line break
/// on. So if one of `arguments` has several lines, this runs what the shim stands for.
pub(super) fn command(program: &Path, arguments: &[OsString]) -> Command {
    let has_lines = arguments.iter().any(|argument| argument.as_encoded_bytes().contains(&b'\n'));
    let is_shim = program.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cmd"));
    let text = (has_lines && is_shim).then(|| std::fs::read_to_string(program).ok()).flatten().unwrap_or_default();
    let Some(target) = target(&text).map(|target| program.with_file_name(target)) else { return Command::new(program) };
    if !text.contains("node.exe") {
        return Command::new(target);
    }
    let beside = program.with_file_name("node.exe");
    let mut command = Command::new(if beside.exists() { &beside } else { Path::new("node") });
    command.arg(target);
    command
}

/// The path in the shim's last line, `"%dp0%\PATH" %*`.
fn target(shim: &str) -> Option<&str> {
    let (path, rest) = shim.rsplit_once(r#""%dp0%\"#)?.1.split_once('"')?;
    (rest.trim() == "%*").then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_of_several_lines_goes_to_the_shims_target() {
        let folder = tempfile::tempdir().unwrap();
        let started = |shim: &str, prompt: &str| {
            let program = folder.path().join("agent.cmd");
            std::fs::write(&program, shim).unwrap();
            let command = command(&program, &[prompt.into()]);
            let words = [command.get_program()].into_iter().chain(command.get_args());
            words.map(|word| Path::new(word).file_name().unwrap().display().to_string()).collect::<Vec<_>>()
        };
        let script = "IF EXIST \"%dp0%\\node.exe\" (SET x=1)\r\n\"%_prog%\"  \"%dp0%\\cli.js\" %*\r\n";
        assert_eq!(started(script, "one\ntwo"), ["node", "cli.js"]);
        assert_eq!(started(script, "one"), ["agent.cmd"]);
        assert_eq!(started("\"%dp0%\\agent.exe\"   %*\r\n", "one\ntwo"), ["agent.exe"]);
        assert_eq!(started("@echo off\r\nother %*\r\n", "one\ntwo"), ["agent.cmd"]);
    }
}
