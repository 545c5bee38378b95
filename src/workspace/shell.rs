//! What a shell command does to files. Codex and goose read through the shell, and Codex may patch through it.

use super::call::{CallText, FileCall, FileRead, Window};
use super::patch::{self, Patch};
use super::{escapes, path};
use crate::json::{Node, Pointer};
use crate::text::lexicon::{WordList, files, fold};

const METACHARACTERS: &str = "|&;<>$`*?(){}[]~#\n";
/// These write no file.
const HARMLESS_REDIRECTIONS: [&str; 3] = ["2>&1", "2>/dev/null", "2> /dev/null"];
/// With these, `find`, `sed` and `git diff` write.
const WRITING_OPTIONS: [&str; 7] = ["-exec", "-ok", "-delete", "-fprint", "-i", "--in-place", "--output"];

pub(super) struct ShellCall {
    pub(super) command: CallText,
    /// Where it runs, or nothing for the agent's own directory.
    directory: String,
}

impl ShellCall {
    pub(super) fn of(arguments: &Node) -> Option<Self> {
        let member = |keys: WordList| arguments.members().iter().find(|(key, _)| keys.has(&fold(key)));
        let (key, value) = member(files::SHELL_KEYS)?;
        let at = Pointer::from_tokens([key]);
        let (pointer, text) = match value.items() {
            // ["bash", "-lc", "cat x"]
            [_, option, script] if option.as_str()?.ends_with('c') => (at.with_trailing_token(2), script),
            [program, patch] if program.as_str() == Some("apply_patch") => (at.with_trailing_token(1), patch),
            _ => (at, value),
        };
        let directory = member(files::DIRECTORY_KEYS).and_then(|(_, it)| it.as_str()).unwrap_or_default().to_owned();
        Some(Self { command: CallText { pointer, text: text.as_str()?.to_owned() }, directory })
    }

    /// The command after an opening `cd DIRECTORY &&`, and the directory in which it runs.
    fn after_cd(&self) -> (&str, String) {
        let command = self.command.text.trim();
        let moved = command.strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
        match moved.and_then(|(directory, rest)| Some((plain_words(directory)?, rest))) {
            Some((words, rest)) if words.len() == 1 => (rest.trim_start(), path::within(&self.directory, &words[0])),
            _ => (command, self.directory.clone()),
        }
    }

    /// The patch of a command that is only `apply_patch` with a here-document.
    pub(super) fn patch(&self) -> Option<Patch> {
        let (command, directory) = self.after_cd();
        let ((opening, _), (_, closing)) = (command.split_once(patch::BEGIN)?, command.split_once(patch::END)?);
        let delimiter = match opening.split_once("<<") {
            Some((program, mark)) if program.trim() == "apply_patch" => mark.trim().trim_matches(['\'', '"']),
            _ if opening.is_empty() => "",
            _ => return None,
        };
        let patch = Patch::parse(self.command.pointer.clone(), &self.command.text, |it| path::within(&directory, it));
        patch.filter(|_| closing.trim() == delimiter)
    }

    pub(super) fn effect(self) -> FileCall {
        match self.read() {
            Some(read) => FileCall::Read(read),
            None if only_looks(&self.command.text) => FileCall::Harmless,
            None => FileCall::Command(self.command),
        }
    }

    /// The read that the command amounts to, if it is nothing else.
    fn read(&self) -> Option<FileRead> {
        let (command, directory) = self.after_cd();
        let words = plain_words(command)?;
        let (file, window, is_numbered) = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["cat", file] => (file, Window::Whole, false),
            ["cat", "-n", file] | ["nl", "-ba", file] => (file, Window::Whole, true),
            ["head" | "tail", "-n", _, file] => (file, Window::Part, false),
            ["head" | "tail", count, file] if count.parse::<i32>().is_ok() => (file, Window::Part, false),
            ["sed", "-n", range, file] => {
                let (first, last) = range.strip_suffix('p')?.split_once(',')?;
                let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
                (file, if first == 1 { Window::UpTo(last) } else { Window::Part }, false)
            }
            _ => return None,
        };
        Some(FileRead { path: path::within(&directory, file), window, is_numbered: Some(is_numbered) })
    }
}

/// The words of a command in which the shell expands nothing.
fn plain_words(command: &str) -> Option<Vec<String>> {
    (!command.contains(|letter| METACHARACTERS.contains(letter))).then(|| shlex::split(command))?
}

/// Whether each part of a command line only looks at files.
fn only_looks(command: &str) -> bool {
    let looks = |part: &str| {
        let words: Vec<&str> = part.split_whitespace().collect();
        let may_write = || words.iter().any(|word| WRITING_OPTIONS.iter().any(|option| word.starts_with(option)));
        match words[..] {
            [] => true,
            ["git", action, ..] => files::LOOKING_WITH_GIT.has(action) && !may_write(),
            ["sed" | "find", ..] => !may_write(),
            [program, ..] => files::LOOKING_COMMANDS.has(program),
        }
    };
    let program = command.split_whitespace().next().unwrap_or_default();
    files::LOOKING_COMMANDS.has(program) && !command.contains("$(") && !command.contains('`') && {
        let bare = HARMLESS_REDIRECTIONS.iter().fold(escapes::unquoted(command), |bare, it| bare.replace(it, ""));
        !bare.contains(['>', '<']) && bare.split(['|', '&', ';', '\n']).all(looks)
    }
}

/// Whether a command may rewrite any file, after which no text of it is worth comparing.
pub(super) fn rewrites_files(command: &str) -> bool {
    let line = escapes::unquoted(command.lines().next().unwrap_or_default());
    line.split([' ', ':']).any(|word| files::REWRITERS.has(word.trim_start_matches('-')))
}
