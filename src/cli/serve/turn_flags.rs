//! The flags that shape a turn, as words. A recording keeps those that were set, and `replay` takes them too.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, FromArgMatches};

use super::{Args, Tables};
use crate::cli::{Failure, config};
use crate::engine;
use crate::policy::Policy;
use crate::recording::Settings;

/// Those beside the [`Policy`].
const OTHERS: [&str; 7] = [
    "max-context",
    "keep-repeat-penalty",
    "no-whole-tools",
    "max-call-size",
    "max-text-size",
    "max-line-size",
    "max-reply-size",
];

/// It declares no flag, and reads those of the command that it is flattened into. It must be that command's first
/// field, since the others take their values away.
#[derive(Clone, Debug, Default)]
pub(in crate::cli) struct TurnFlags(Vec<String>);

impl TurnFlags {
    /// The flags, with no variables and no defaults.
    pub(in crate::cli) fn declared() -> Vec<Arg> {
        let policy = config::table_keys::<Policy>();
        let is_other = |flag: &Arg| flag.get_long().is_some_and(|name| OTHERS.contains(&name));
        policy.into_iter().chain(config::table_keys::<Args>().into_iter().filter(is_other)).collect()
    }

    pub(super) fn into_settings(self, tables: &Tables) -> Settings {
        Settings { flags: self.0, ..tables.settings() }
    }

    /// The `recorded` settings, with these flags in the place of those of the same name.
    pub(in crate::cli) fn over(&self, recorded: &Settings) -> Settings {
        let name = |word: &str| word.split('=').next().unwrap_or_default().to_owned();
        let is_open = |word: &&String| !self.0.iter().any(|given| name(given) == name(word));
        let keep = |words: &[String]| words.iter().filter(is_open).cloned().collect::<Vec<_>>();
        let tables =
            |tables: &[(String, Vec<String>)]| tables.iter().map(|(name, words)| (name.clone(), keep(words))).collect();
        let flags = [keep(&recorded.flags), self.0.clone()].concat();
        Settings { flags, models: tables(&recorded.models), tools: tables(&recorded.tools) }
    }
}

/// What `settings` stand for. No variable and no file has a say.
pub(in crate::cli) fn read(settings: &Settings) -> Result<engine::Settings, Failure> {
    // A recording comes from anybody, so it can set only what shapes a turn.
    config::parse_words(Command::new("").args(TurnFlags::declared()), &settings.flags)?;
    let command = config::command().mut_args(|flag| flag.env(None));
    let args = Args::from_arg_matches(&config::parse_words(command, &settings.flags)?)?;
    Args { tables: Tables::of(settings)?, ..args }.settings()
}

impl FromArgMatches for TurnFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for flag in Self::declared() {
            let (id, name) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
            if matches.value_source(id).is_some_and(|source| source != ValueSource::DefaultValue) {
                let values = matches.get_raw(id).into_iter().flatten();
                words.extend(values.map(|value| format!("--{name}={}", value.display())));
            }
        }
        Ok(Self(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl clap::Args for TurnFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// The `new` settings, but for those that hold until a restart.
pub(super) fn after_reload(old: &Settings, mut new: Settings) -> Settings {
    let is_fixed =
        |word: &String| word.trim_start_matches('-').split('=').next().is_some_and(|it| OTHERS.contains(&it));
    new.flags.retain(|word| !is_fixed(word));
    new.flags.extend(old.flags.iter().filter(|word| is_fixed(word)).cloned());
    new
}
