//! On Windows, npm installs an agent as a `.cmd` file, and `cmd.exe` cannot pass a line break on to it.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// The command for `program`, or for what it stands for if it is such a file and one of `arguments` has several lines.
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
