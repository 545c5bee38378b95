//! The help that fits one screen of 80 by 24. `--help-all` and `serve --help` give clap's full list.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};

use crate::config::DEFAULT_LISTEN;
use crate::text::excerpt;

const ALL: &str = "help-all";
const COLUMNS: usize = 80;

/// The flags that a new user needs. No other is on the screen.
const FIRST_FLAGS: [(&str, &str); 6] = [
    ("--upstream URL", "The model server. Without it, the usual ports are tried"),
    ("--listen PORT", "Where tooljig listens: a port, or HOST:PORT"),
    ("--careful", "Retry when a request for a change gets no edit"),
    ("--observe", "Report faults, and fix nothing"),
    ("--mcp COMMAND", "Give the model the tools of an MCP server"),
    ("--config FILE", "Read flags from a TOML file"),
];

pub(super) fn flag_for_all() -> Arg {
    Arg::new(ALL).long(ALL).action(ArgAction::HelpLong).help("Print every flag")
}

/// Puts the screen in the place of the full list, unless `words` ask for that.
pub(super) fn shorten(command: Command, words: &[OsString]) -> Command {
    let has = |flag: &str| words.iter().any(|word| word == flag);
    // clap has one replacement text for all of a command's help flags, so the words decide whether it is set.
    if has(&format!("--{ALL}")) {
        return command;
    }
    let screen = screen(&command);
    let command =
        if has("-h") { command.mut_subcommand("serve", |serve| serve.override_help(&screen)) } else { command };
    command.override_help(screen)
}

fn screen(command: &Command) -> String {
    let about = |command: &Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    // `mut_subcommand` moves `serve` to the end.
    let mut commands: Vec<&Command> = command.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    commands.sort_by_key(|command| command.get_display_order());

    let mut lines = vec![
        about(command),
        "Usage:        tooljig [COMMAND] [FLAGS]".to_owned(),
        "Example:      tooljig --upstream http://127.0.0.1:11434".to_owned(),
        format!("Editor's URL: http://{DEFAULT_LISTEN}/v1 (no /v1 for Ollama or Anthropic)"),
        format!("Live page:    http://{DEFAULT_LISTEN}/tooljig/"),
        String::new(),
        "Commands, each with its own --help:".to_owned(),
    ];
    lines.extend(commands.iter().map(|command| row(command.get_name(), 12, &about(command))));
    lines.extend([String::new(), "Main flags:".to_owned()]);
    lines.extend(FIRST_FLAGS.iter().map(|(flag, purpose)| row(flag, 15, purpose)));
    lines.push(row(&format!("--{ALL}"), 15, "Print every flag, with its variable and default"));
    lines.join("\n")
}

fn row(name: &str, width: usize, purpose: &str) -> String {
    let row = format!("  {name:width$} {purpose}");
    if row.chars().count() <= COLUMNS { row } else { excerpt(&row, COLUMNS - "...".len()) }
}
