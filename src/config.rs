//! Settings from three places: a flag beats a variable, which beats the file.
//!
//! The file has no list of keys of its own. Each key is a flag's name, and its value goes through that flag's parser.

mod file;
#[cfg(test)]
mod tests;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};

pub(super) use file::{File, Setting, Table};

use super::{Cli, Failure, folders, help, launch, terminal};

pub(super) const SERVE: &str = "serve";
const LAUNCH: &str = "launch";
pub(super) const VARIABLE_PREFIX: &str = "TOOLJIG_";

/// The whole command line, as users meet it.
pub(super) fn command() -> Command {
    let complete = |command: Command| command.mut_args(lenient).arg(help::flag_for_all());
    let brief = |command: Command| command.mut_args(lenient).mut_args(launch::hide_if_of_serve);
    complete(Cli::command()).mut_subcommand(SERVE, complete).mut_subcommand(LAUNCH, brief)
}

/// The flags of `T` as keys of a table. They have no variables or defaults, so a table changes only what it names.
pub(super) fn table_keys<T: clap::Args>() -> Vec<Arg> {
    let flags = T::augment_args(Command::new(""));
    flags.get_arguments().map(|flag| lenient(flag.clone()).env(None).default_value(None)).collect()
}

/// Reads `words` that came from a file, and not from the user's hand, so an error has no usage.
pub(super) fn parse_words(command: Command, words: &[String]) -> Result<ArgMatches, String> {
    command
        .no_binary_name(true)
        .try_get_matches_from(words)
        .map_err(|error| error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned())
}

fn lenient(mut flag: Arg) -> Arg {
    if matches!(flag.get_action(), ArgAction::SetTrue) {
        // With a value, a switch can undo what a variable or the file has set.
        flag = flag.action(ArgAction::Set).value_name("BOOL");
        if flag.get_value_parser().type_id() == TypeId::of::<bool>() {
            flag = flag.value_parser(BoolishValueParser::new());
        }
        flag = flag.num_args(0..=1).require_equals(true).default_missing_value("true").default_value("false");
        flag = flag.hide_default_value(true).hide_possible_values(true);
    }
    // Container files set a variable to nothing in order to leave it out. An empty key or list of grants is a value.
    let is_empty = flag.get_env().and_then(std::env::var_os).is_some_and(|text| text.is_empty());
    if is_empty && try_value(&flag, "").is_err() { flag.env(None) } else { flag }
}

fn try_value(flag: &Arg, text: &str) -> Result<(), clap::Error> {
    let alone = Arg::new("value").long("value").value_parser(flag.get_value_parser().clone());
    let command = Command::new("").no_binary_name(true).arg(alone.value_delimiter(flag.get_value_delimiter()));
    command.try_get_matches_from([format!("--value={text}")]).map(drop)
}

/// Where the user's own file is, if there is one.
pub(super) fn user_file() -> Option<PathBuf> {
    Some(folders::config()?.join("tooljig").join("config.toml"))
}

/// Reads the command line, and for `serve` and `launch` the file that it names, or else `default_file` if that exists.
/// Exits after `--help` or a bad flag.
pub(super) fn parse(words: Vec<OsString>, default_file: Option<&Path>) -> Result<(Cli, Option<File>), Failure> {
    let matches = help::shorten(command(), &words).get_matches_from(&words);
    if given_settings(&matches).is_some() {
        warn_of_unknown_variables();
    }
    with_file(matches, words, default_file)
}

/// [`parse`] for a proxy that is running: it prints nothing, and never exits.
pub(super) fn parse_again(words: Vec<OsString>, default_file: Option<&Path>) -> Result<(Cli, Option<File>), Failure> {
    with_file(command().try_get_matches_from(&words)?, words, default_file)
}

/// The flags and variables of a command that also takes its settings from a file.
fn given_settings(matches: &ArgMatches) -> Option<&ArgMatches> {
    match matches.subcommand() {
        None => Some(matches),
        Some((SERVE | LAUNCH, given)) => Some(given),
        Some(_) => None,
    }
}

/// The ids of the settings that this process has from a flag or a variable, and not from the file.
pub(super) fn given_ids() -> Vec<String> {
    let matches = command().get_matches();
    let source = |id: &str| given_settings(&matches)?.value_source(id);
    let is_given = |id: &String| source(id).is_some_and(|source| source != ValueSource::DefaultValue);
    Cli::command().get_arguments().map(|flag| flag.get_id().to_string()).filter(is_given).collect()
}

fn with_file(
    mut matches: ArgMatches,
    mut words: Vec<OsString>,
    default_file: Option<&Path>,
) -> Result<(Cli, Option<File>), Failure> {
    let Some(given) = given_settings(&matches) else { return Ok((Cli::from_arg_matches(&matches)?, None)) };
    let mut file = chosen_file(given, default_file).map(File::read).transpose()?;
    if let Some(file) = &mut file {
        let is_open = |id: &str| given.value_source(id).is_none_or(|source| source == ValueSource::DefaultValue);
        file.in_force = file.settings(&command())?.into_iter().filter(|setting| is_open(&setting.id)).collect();
        // What follows `--` is an agent's.
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end..end, file.in_force.iter().flat_map(|setting| &setting.words).map(OsString::from));
        matches = command().try_get_matches_from(&words)?;
    }
    Ok((Cli::from_arg_matches(&matches)?, file))
}

fn chosen_file<'a>(given: &'a ArgMatches, default_file: Option<&'a Path>) -> Option<&'a Path> {
    let is_refused = given.get_one("no_config") == Some(&true);
    match given.get_one::<PathBuf>("config") {
        Some(_) if is_refused && given.value_source("no_config") > given.value_source("config") => None,
        Some(named) => Some(named),
        // A broken link counts, so that its error is shown.
        None => default_file.filter(|path| !is_refused && path.symlink_metadata().is_ok()),
    }
}

/// Warns of `TOOLJIG_` variables that are no setting: a misspelt `TOOLJIG_API_KEY` would leave the proxy open.
fn warn_of_unknown_variables() {
    let command = Cli::command();
    let known: Vec<&str> = command.get_arguments().filter_map(|flag| flag.get_env()?.to_str()).collect();
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if name.starts_with(VARIABLE_PREFIX) && !known.contains(&name.as_str()) {
            let nearest = nearest(&name, known.iter().copied());
            terminal::note(format_args!("warning: {name} is no setting of tooljig; the nearest is {nearest}"));
        }
    }
}

fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    // Edit distance finds a typo, and the Dice coefficient a missing word.
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(name, other) + strsim::sorensen_dice(name, other);
    known.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
}
