//! The settings as flags of the command line.

use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::{Failure, terminal};
use crate::config::{self, Arity, Key, Layer, SettingSources};
use crate::schema::UnknownKeys;

pub(super) fn of_serve() -> impl Iterator<Item = Arg> {
    config::sections().into_iter().flat_map(|(heading, keys)| {
        keys.into_iter().map(move |key| {
            let default = key.usage.default.as_ref().filter(|_| key.usage.arity != Arity::Switch);
            let default = default.map(|default| format!(" [default: {default}]")).unwrap_or_default();
            flag(&key).help(format!("{}{default} [env: {}]", key.usage.help, key.variable())).help_heading(heading)
        })
    })
}

/// The same flags, with all but `--upstream` left out of the help.
pub(super) fn of_launch() -> impl Iterator<Item = Arg> {
    of_serve().map(|flag| if flag.get_id() == "upstream" { flag.help_heading(None) } else { flag.hide(true) })
}

pub(super) fn of_replay() -> impl Iterator<Item = Arg> {
    let heading = "In the place of the recorded settings";
    config::turn_keys().into_iter().map(move |key| flag(&key).help(key.usage.help).help_heading(heading))
}

fn flag(key: &Key) -> Arg {
    let (name, check) = (&key.usage.name, key.clone());
    let flag = Arg::new(name).long(name).value_name(key.usage.placeholder);
    let flag = if key.usage.choices.is_empty() {
        flag.value_parser(OsStringValueParser::new().try_map(move |text| check.parse(text)))
    } else {
        flag.value_parser(choices(key))
    };
    match key.usage.arity {
        Arity::One => flag,
        // With a value, a switch can undo what a variable or the file has set.
        Arity::Switch => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
        Arity::Count => {
            let flag = flag.short(name.chars().next()).action(ArgAction::Append);
            flag.num_args(0..=1).require_equals(true).default_missing_value("1")
        }
        Arity::Repeated => flag.action(ArgAction::Append),
        Arity::List => flag.action(ArgAction::Append).value_delimiter(','),
    }
}

fn choices<T>(key: &Key<T>) -> PossibleValuesParser {
    let choice = |&(word, help): &(&'static str, &'static str)| {
        let old = key.usage.old_choices.iter().filter(|(_, meant)| *meant == word).map(|(old, _)| *old);
        let choice = PossibleValue::new(word).aliases(old);
        if help.is_empty() { choice } else { choice.help(help) }
    };
    PossibleValuesParser::new(key.usage.choices.iter().map(choice))
}

/// Reads the `--unknown-keys` of a command that has no other setting.
pub(super) fn unknown_keys() -> impl TypedValueParser<Value = UnknownKeys> {
    let key = config::unknown_keys();
    choices(&key).try_map(move |word| key.parse(word))
}

/// The settings among the flags that were given.
pub(super) fn given(matches: &ArgMatches) -> Layer {
    let mut layer = Layer::default();
    for name in config::sections().into_iter().flat_map(|(_, keys)| keys).map(|key| key.usage.name) {
        if let Ok(Some(texts)) = matches.try_get_raw(&name)
            && matches.value_source(&name) == Some(ValueSource::CommandLine)
        {
            layer.values.insert(name, texts.map(ToOwned::to_owned).collect());
        }
    }
    layer
}

/// Reads flags of `serve` that another command was given. Like any bad flag, a bad one ends the process.
pub(super) fn parse(words: &[String]) -> Layer {
    given(&Command::new("tooljig").no_binary_name(true).args(of_serve()).get_matches_from(words))
}

/// Adds the variables to `flags`, and the user's own file if `reads_user_file`.
pub(super) fn sources(flags: Layer, reads_user_file: bool) -> Result<SettingSources, Failure> {
    config::unknown_variables().for_each(|warning| terminal::note(format_args!("warning: {warning}")));
    Ok(SettingSources::new(flags, config::folders::user_file().filter(|_| reads_user_file))?)
}
