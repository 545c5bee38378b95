//! The ways in which an agent takes a setting. Each can be applied to a command, or described for `--print`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::target::PROVIDER;
use crate::cli::{Failure, terminal};
use crate::json::lenient;
use crate::text::encoding;

const MAX_MIB: u64 = 16;

pub(super) enum AgentSetting {
    /// A flag and its value. The user's own arguments come after these, and so win.
    Flag(&'static str, OsString),
    Variable(&'static str, OsString),
    /// Laid over the JSON that the variable already holds.
    JsonVariable(&'static str, Value),
    TextFile {
        path: PathBuf,
        text: String,
    },
    /// The agent reads this file in place of `stands_in_for`, so `json` is laid over a copy of that.
    JsonFile {
        path: PathBuf,
        json: Value,
        stands_in_for: Option<PathBuf>,
    },
    /// JSON files, in the working directory or above, which beat all that we can set. `pointers` lead to providers.
    OutrankedBy {
        files: &'static [&'static str],
        pointers: &'static [&'static str],
    },
}

impl AgentSetting {
    pub(super) fn apply(self, command: &mut Command) -> Result<(), Failure> {
        match self {
            Self::Flag(flag, value) => _ = command.arg(flag).arg(value),
            Self::Variable(name, value) => _ = command.env(name, value),
            Self::JsonVariable(name, json) => {
                let own = parse(&std::env::var(name).unwrap_or_default()).map_err(|it| format!("{name}: {it}"))?;
                command.env(name, laid_over(own, json).to_string());
            }
            Self::TextFile { path, text } => write(&path, &text)?,
            Self::JsonFile { path, json, stands_in_for } => {
                let own = stands_in_for.as_deref().map(read).transpose()?.unwrap_or_default();
                write(&path, &laid_over(own, json).to_string())?;
            }
            Self::OutrankedBy { files, pointers } => {
                let here = std::env::current_dir()?;
                for path in here.ancestors().flat_map(|folder| files.iter().map(|file| folder.join(file))) {
                    refuse_other_provider(&path, pointers)?;
                }
            }
        }
        Ok(())
    }
}

/// The user believes that their code stays on this machine, so a start with another provider is worse than none.
fn refuse_other_provider(path: &Path, pointers: &[&str]) -> Result<(), Failure> {
    // The agent itself complains of a file that it cannot read.
    let json = read(path).unwrap_or_default();
    match pointers.iter().find(|pointer| json.pointer(pointer).is_some_and(|provider| provider != PROVIDER)) {
        Some(pointer) => Err(format!(
            "{} names another provider at {pointer}, which beats anything that tooljig can set. \
             Move that choice to the agent's global settings",
            path.display()
        )
        .into()),
        None => Ok(()),
    }
}

/// A file that does not exist reads as null.
fn read(path: &Path) -> Result<Value, Failure> {
    let text = match File::open(path).and_then(|file| encoding::read(file, MAX_MIB)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(String::new()),
        text => text,
    };
    text.map_err(Failure::from).and_then(|text| parse(&text)).map_err(|it| format!("{}: {it}", path.display()).into())
}

/// Agents allow comments and trailing commas in their settings.
fn parse(text: &str) -> Result<Value, Failure> {
    Ok(if text.trim().is_empty() { Value::Null } else { lenient::read(text)?.to_value() })
}

fn write(path: &Path, text: &str) -> Result<(), String> {
    fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}

/// Objects are merged key by key. Any other value of `top` replaces that of `base`.
fn laid_over(base: Value, top: Value) -> Value {
    match (base, top) {
        (Value::Object(mut base), Value::Object(top)) => {
            for (key, value) in top {
                let slot = base.entry(key).or_insert(Value::Null);
                *slot = laid_over(slot.take(), value);
            }
            Value::Object(base)
        }
        (_, top) => top,
    }
}

/// How to start `program` with these settings by hand. Nothing of the user's own files is shown.
pub(super) fn describe(program: &str, settings: &[AgentSetting], arguments: &[OsString]) -> String {
    let (mut files, mut lines, mut words) = (Vec::new(), Vec::new(), vec![program.to_owned()]);
    let file = |path: &Path, text: &str| format!("Save this as {}:\n\n{text}\n", terminal::line(path.display()));
    for setting in settings {
        match setting {
            AgentSetting::Flag(flag, value) => words.extend([(*flag).to_owned(), quoted(value)]),
            AgentSetting::Variable(name, value) => lines.push(assignment(name, value)),
            AgentSetting::JsonVariable(name, json) => lines.push(assignment(name, json.to_string().as_ref())),
            AgentSetting::TextFile { path, text } => files.push(file(path, text)),
            AgentSetting::JsonFile { path, json, stands_in_for } => {
                files.push(file(path, &terminal::json(json)));
                let hidden = stands_in_for.iter().filter(|own| own.exists()).map(|own| terminal::line(own.display()));
                files
                    .extend(hidden.map(|own| format!("It takes the place of {own}, so add what that file holds.\n\n")));
            }
            AgentSetting::OutrankedBy { .. } => {}
        }
    }
    words.extend(arguments.iter().map(|argument| quoted(argument)));
    lines.push(words.join(" "));
    let shell = if cfg!(windows) { "PowerShell" } else { "a shell" };
    let script: String = lines.iter().map(|line| terminal::line(line) + "\n").collect();
    format!("{}Run this in {shell}:\n\n{script}", files.concat())
}

fn assignment(name: &str, value: &OsStr) -> String {
    if cfg!(windows) { format!("$env:{name} = {}", quoted(value)) } else { format!("export {name}={}", quoted(value)) }
}

/// One word for PowerShell on Windows, and for a POSIX shell elsewhere.
fn quoted(word: &OsStr) -> String {
    let quote = if cfg!(windows) { "''" } else { r"'\''" };
    format!("'{}'", word.to_string_lossy().replace('\'', quote))
}
