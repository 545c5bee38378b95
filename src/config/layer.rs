//! What one source says of the settings, and how sources are merged.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::groups::{all_keys, turn_keys};
use super::key::{Key, VARIABLE_PREFIX};
use super::tables;
use crate::recording::RecordedSettings;

/// The flags, the variables, a file, or one of its tables. Not `Debug`, since it holds keys.
#[derive(Clone, Default)]
pub(crate) struct Layer {
    /// By the name of each key that is set, one text for each time that it is given.
    pub(crate) values: BTreeMap<String, Vec<OsString>>,
    /// Tables such as `[model."qwen*"]`, each with its pattern, in the file's order.
    pub(super) models: Vec<(String, Layer)>,
    pub(super) tools: Vec<(String, Layer)>,
}

impl Layer {
    /// With the values of `stronger` in the place of those of the same name. A list is replaced whole.
    pub(super) fn overlaid(mut self, stronger: Self) -> Self {
        self.values.extend(stronger.values);
        self
    }

    pub(super) fn only(mut self, keys: &[Key]) -> Self {
        self.values.retain(|name, _| find(keys, name).is_some());
        self
    }

    pub(super) fn without(mut self, keys: &[Key]) -> Self {
        self.values.retain(|name, _| find(keys, name).is_none());
        self
    }

    /// The keys above the tables that `other` sets otherwise.
    pub(super) fn differences(&self, other: &Self) -> Vec<String> {
        let names: BTreeSet<&String> = self.values.keys().chain(other.values.keys()).collect();
        names.into_iter().filter(|name| self.values.get(*name) != other.values.get(*name)).cloned().collect()
    }

    /// Adds this process's variables for the keys that are not set yet.
    pub(super) fn with_variables(mut self) -> Result<Self, String> {
        for key in all_keys() {
            let variable = key.variable();
            let text = std::env::var_os(&variable).filter(|_| !self.values.contains_key(&key.usage.name));
            let Some(text) = text else { continue };
            match key.parse(&text) {
                Ok(()) => _ = self.values.insert(key.usage.name, vec![text]),
                // Container files set a variable to nothing in order to leave it out.
                Err(_) if text.is_empty() => {}
                Err(cause) => return Err(format!("bad value for {variable}: {cause}")),
            }
        }
        Ok(self)
    }

    /// A recording stores each value as `--NAME=TEXT`. It comes from anybody, so it can set only what shapes a turn.
    pub(super) fn of_recording(recorded: &RecordedSettings) -> Result<Self, String> {
        let read = |tables: &[(String, Vec<String>)], keys: Vec<Key>| -> Result<Vec<_>, String> {
            tables.iter().map(|(pattern, words)| Ok((pattern.clone(), Self::of_words(words, &keys)?))).collect()
        };
        let models = read(&recorded.models, tables::model_keys())?;
        let tools = read(&recorded.tools, tables::tool_keys())?;
        Ok(Self { models, tools, ..Self::of_words(&recorded.flags, &turn_keys())? })
    }

    pub(super) fn into_recording(self) -> RecordedSettings {
        let words = |tables: &[(String, Self)]| tables.iter().map(|(it, table)| (it.clone(), table.words())).collect();
        RecordedSettings { flags: self.words(), models: words(&self.models), tools: words(&self.tools) }
    }

    fn of_words(words: &[String], keys: &[Key]) -> Result<Self, String> {
        let mut layer = Self::default();
        for word in words {
            let (flag, text) = word.split_once('=').unwrap_or((word, "true"));
            let key = flag.strip_prefix("--").and_then(|name| find(keys, name));
            let key = key.ok_or_else(|| format!("a recording cannot set `{flag}`"))?;
            layer.values.entry(key.usage.name.clone()).or_default().push(text.into());
        }
        Ok(layer)
    }

    fn words(&self) -> Vec<String> {
        let pairs = self.values.iter().flat_map(|(name, texts)| texts.iter().map(move |text| (name, text)));
        pairs.map(|(name, text)| format!("--{name}={}", text.display())).collect()
    }
}

pub(super) fn find<'a>(keys: &'a [Key], name: &str) -> Option<&'a Key> {
    keys.iter().find(|key| key.usage.name == name)
}

/// A warning for each `TOOLJIG_` variable that is no setting: a misspelt `TOOLJIG_API_KEY` would leave the proxy open.
pub(crate) fn unknown_variables() -> impl Iterator<Item = String> {
    let known: Vec<String> = all_keys().iter().map(Key::variable).collect();
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| name.starts_with(VARIABLE_PREFIX)).filter_map(move |name| {
        let nearest = nearest(&name, known.iter().map(String::as_str));
        (nearest != name).then(|| format!("{name} is no setting of tooljig; the nearest is {nearest}"))
    })
}

pub(super) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    // Edit distance finds a typo, and the Dice coefficient a missing word.
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(name, other) + strsim::sorensen_dice(name, other);
    known.into_iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
}
