//! The TOML file, read as the flags that it stands for. No message quotes a value, since any may be a secret.

use std::any::TypeId;
use std::error::Error as _;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, Parser};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::{nearest, parse_words, try_value};
use crate::cli::{Cli, folders};
use crate::text::encoding;

const MAX_MIB: u64 = 4;
/// Flags that are no settings.
const NOT_KEYS: [&str; 5] = ["config", "help", "help-all", "no-config", "version"];
const TABLES: [&str; 2] = ["model", "tool"];

type Entry<'a, 'i> = (&'a Spanned<DeString<'i>>, &'a Spanned<DeValue<'i>>);

pub(in crate::cli) struct File {
    pub(in crate::cli) path: PathBuf,
    text: String,
    /// The keys that no flag or variable beats.
    pub(in crate::cli) in_force: Vec<Setting>,
}

/// One key, as words of a command line.
#[derive(Clone, PartialEq)]
pub(in crate::cli) struct Setting {
    pub(in crate::cli) key: String,
    pub(super) id: String,
    pub(super) words: Vec<String>,
}

/// A table such as `[model."qwen*"]`.
pub(in crate::cli) struct Table<T> {
    /// A valid glob.
    pub(in crate::cli) pattern: String,
    pub(in crate::cli) settings: T,
    /// Every key of the table, also those for which `T` has no field.
    pub(in crate::cli) matches: ArgMatches,
    /// Those keys as words of a command line.
    pub(in crate::cli) words: Vec<String>,
}

impl<T: Parser> Table<T> {
    pub(in crate::cli) fn of_words(pattern: String, words: Vec<String>) -> Result<Self, String> {
        let matches = parse_words(T::command(), &words)?;
        let settings = T::from_arg_matches(&matches).map_err(|error| error.kind().to_string())?;
        Ok(Self { pattern, settings, matches, words })
    }
}

impl File {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let text = std::fs::File::open(path).and_then(|file| encoding::read(file, MAX_MIB));
        let text = text.map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok(Self::new(path, &text))
    }

    pub(in crate::cli) fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        Self { path: path.into(), text: text.replace("\r\n", "\n").replace('\r', "\n"), in_force: Vec::new() }
    }

    /// The keys above the tables, each checked by the flag of `command` that has its name.
    pub(super) fn settings(&self, command: &Command) -> Result<Vec<Setting>, String> {
        let document = self.document()?;
        let is_table = |(key, value): &Entry| TABLES.contains(&&**key.get_ref()) && value.get_ref().is_table();
        self.check(in_order(&document).into_iter().filter(|entry| !is_table(entry)), command, None)
    }

    /// The tables of one `kind`, in the file's order. Their keys are the flags of `T`.
    pub(in crate::cli) fn tables<T: Parser>(&self, kind: &str) -> Result<Vec<Table<T>>, String> {
        let (document, command) = (self.document()?, T::command().no_binary_name(true));
        let Some(tables) = document.get(kind).and_then(|tables| tables.get_ref().as_table()) else {
            return Ok(Vec::new());
        };
        let read = |(name, table): Entry| {
            let (pattern, fault) = (name.get_ref().to_string(), |cause: &dyn Display| self.fault(name.span(), cause));
            let table = table.get_ref().as_table().ok_or_else(|| {
                fault(&format_args!("`{pattern}` belongs in a table that names the {kind}, such as [{kind}.\"NAME\"]"))
            })?;
            globset::Glob::new(&pattern).map_err(|error| fault(&error))?;
            let words =
                self.check(in_order(table), &command, Some(kind))?.into_iter().flat_map(|setting| setting.words);
            Table::of_words(pattern, words.collect()).map_err(|cause| fault(&cause))
        };
        in_order(tables).into_iter().map(read).collect()
    }

    fn document(&self) -> Result<DeTable<'_>, String> {
        let parsed = DeTable::parse(&self.text).map(Spanned::into_inner);
        parsed.map_err(|error| {
            self.fault(error.span().unwrap_or_default(), &format_args!("not valid TOML: {}", error.message()))
        })
    }

    fn check<'a, 'i: 'a>(
        &self,
        entries: impl IntoIterator<Item = Entry<'a, 'i>>,
        command: &Command,
        table: Option<&str>,
    ) -> Result<Vec<Setting>, String> {
        let mut settings: Vec<Setting> = Vec::new();
        for (key, value) in entries {
            let (written, value) = (key.get_ref(), value.get_ref());
            let fault = |cause: String| self.fault(key.span(), &cause);
            let name = written.to_ascii_lowercase().replace('_', "-");
            let Some((_, flag)) = keys(command).find(|(key, _)| *key == name) else {
                return Err(fault(format!("unknown key `{written}`; {}", hint(&name, value, command, table))));
            };
            if settings.iter().any(|setting| flag.get_id() == &setting.id) {
                return Err(fault(format!("`{name}` is set twice")));
            }
            let texts = texts(value, flag).map_err(|cause| fault(format!("bad value for `{written}`: {cause}")))?;
            let words = texts.iter().map(|text| format!("--{name}={text}")).collect();
            settings.push(Setting { key: name, id: flag.get_id().to_string(), words });
        }
        Ok(settings)
    }

    fn fault(&self, span: Range<usize>, cause: &dyn Display) -> String {
        let line = self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}, line {line}: {cause}", self.path.display())
    }
}

fn in_order<'a, 'i>(table: &'a DeTable<'i>) -> Vec<Entry<'a, 'i>> {
    let mut entries: Vec<Entry> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}

fn keys(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    command.get_arguments().filter_map(|flag| Some((flag.get_long().filter(|name| !NOT_KEYS.contains(name))?, flag)))
}

fn hint(name: &str, value: &DeValue, command: &Command, table: Option<&str>) -> String {
    match table {
        None if TABLES.contains(&name) => format!("it needs a table with a name, such as [{name}.\"NAME\"]"),
        None if value.is_table() => {
            format!("the nearest table is `{}`, and other settings stand in none", nearest(name, TABLES))
        }
        Some(kind) if value.is_table() => format!("a name with a dot needs quotes, as in [{kind}.\"qwen2.5\"]"),
        Some(kind) if keys(&Cli::command()).any(|(key, _)| key == name) => {
            format!("it cannot be set for one {kind}, and must stand above the first table")
        }
        _ => format!("the nearest is `{}`", nearest(name, keys(command).map(|(key, _)| key))),
    }
}

/// What `value` would be on the command line: one text for each time that the flag is given.
fn texts(value: &DeValue, flag: &Arg) -> Result<Vec<String>, String> {
    match value {
        // `allow-tool = []` grants nothing, which is not the same as leaving the key out.
        DeValue::Array(items) if items.is_empty() && flag.get_value_delimiter().is_some() => {
            Ok(try_value(flag, "").map(|()| String::new()).into_iter().collect())
        }
        DeValue::Array(items) if matches!(flag.get_action(), ArgAction::Append) => {
            items.iter().map(|item| text(item.get_ref(), flag)).collect()
        }
        _ => Ok(vec![text(value, flag)?]),
    }
}

fn text(value: &DeValue, flag: &Arg) -> Result<String, String> {
    let choices = || flag.get_value_parser().possible_values().into_iter().flatten();
    let is_switch = choices().any(|choice| choice.get_name() == "true");
    let text = match value {
        DeValue::String(path) if flag.get_value_parser().type_id() == TypeId::of::<PathBuf>() => {
            folders::with_home(path, folders::home().as_deref()).display().to_string()
        }
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).map_err(|error| error.to_string())?.to_string()
        }
        DeValue::Float(number) => number.as_str().to_owned(),
        DeValue::Boolean(on) if is_switch => on.to_string(),
        _ => return Err(format!("it takes no {}", value.type_str())),
    };

    let Err(error) = try_value(flag, &text) else { return Ok(text) };
    let choices: Vec<_> = choices().filter(|it| !it.is_hide_set()).map(|it| it.get_name().to_owned()).collect();
    Err(match error.source() {
        _ if is_switch => "expected true or false".to_owned(),
        _ if !choices.is_empty() => format!("expected one of {}", choices.join(", ")),
        Some(cause) => cause.to_string(),
        None => error.kind().to_string(),
    })
}
