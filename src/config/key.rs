//! How one setting is named and read, and the macro that declares a group of settings.

use std::ffi::OsString;
use std::sync::Arc;

use super::Layer;
use crate::policy::Override;

pub(super) const VARIABLE_PREFIX: &str = "TOOLJIG_";

/// A setting as users write it: as `--max-retries`, as `TOOLJIG_MAX_RETRIES`, or as `max-retries` in the file.
/// `T` is what its text is read into. A plain `Key` only checks the text.
#[derive(Clone)]
pub(crate) struct Key<T = ()> {
    pub(crate) usage: KeyUsage,
    read: ReadTexts<T>,
}

/// Takes one text for each time that a key is given.
type ReadTexts<T> = Arc<dyn Fn(&[OsString]) -> Result<T, String> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct KeyUsage {
    pub(crate) name: String,
    pub(crate) help: &'static str,
    /// What stands for the value in the help, such as `SIZE`.
    pub(crate) placeholder: &'static str,
    pub(crate) default: Option<String>,
    pub(crate) arity: Arity,
    /// The words that it takes, each with its help. Empty if it takes any other kind of value.
    pub(crate) choices: Vec<(&'static str, &'static str)>,
    /// Words that stored files may have, each with the choice that it means.
    pub(crate) old_choices: &'static [(&'static str, &'static str)],
    pub(super) is_path: bool,
}

/// How many values a key takes.
#[derive(Clone, Copy, Default, Eq, PartialEq)]
pub(crate) enum Arity {
    #[default]
    One,
    /// On or off. As a flag it needs no value.
    Switch,
    /// Levels that add up, as in `-vv`.
    Count,
    Repeated,
    /// Repeated, or separated by commas.
    List,
}

impl<T: 'static> Key<T> {
    pub(super) fn new(usage: KeyUsage, read: impl Fn(&OsString) -> Result<T, String> + Send + Sync + 'static) -> Self {
        Self { usage, read: Arc::new(move |texts| read(texts.last().ok_or("it needs a value")?)) }
    }

    pub(crate) fn parse(&self, text: impl Into<OsString>) -> Result<T, String> {
        (self.read)(&[text.into()])
    }

    pub(crate) fn variable(&self) -> String {
        format!("{VARIABLE_PREFIX}{}", self.usage.name.to_uppercase().replace('-', "_"))
    }

    /// The value that `layer` gives, or else the default.
    pub(super) fn value(&self, layer: &Layer) -> Result<T, String> {
        let KeyUsage { name, default, .. } = &self.usage;
        let default = Vec::from_iter(default.as_ref().map(OsString::from));
        let texts = layer.values.get(name).unwrap_or(&default);
        (self.read)(texts).map_err(|cause| format!("bad value for `{name}`: {cause}"))
    }

    /// The value, if `layer` gives one.
    pub(super) fn given_value(&self, layer: &Layer) -> Result<Option<T>, String> {
        layer.values.contains_key(&self.usage.name).then(|| self.value(layer)).transpose()
    }

    /// Names the key for its field, unless it is [`named`](Self::named) already.
    pub(super) fn of_field(mut self, field: &str, help: &'static str) -> Self {
        self.usage.help = help.trim();
        if self.usage.name.is_empty() { self.named(&field.replace('_', "-")) } else { self }
    }

    pub(super) fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.usage.name);
        self
    }

    pub(super) fn or(mut self, default: impl std::fmt::Display) -> Self {
        self.usage.default = Some(default.to_string());
        self
    }

    pub(super) fn with_arity(mut self, arity: Arity) -> Self {
        self.usage.arity = arity;
        self
    }

    pub(super) fn map<U: 'static>(self, convert: impl Fn(T) -> U + Send + Sync + 'static) -> Key<U> {
        self.try_map(move |value| Ok(convert(value)))
    }

    pub(super) fn try_map<U>(self, convert: impl Fn(T) -> Result<U, String> + Send + Sync + 'static) -> Key<U> {
        let Self { usage, read } = self;
        Key { usage, read: Arc::new(move |texts| convert(read(texts)?)) }
    }

    pub(super) fn optional(self) -> Key<Option<T>> {
        let Self { mut usage, read } = self;
        usage.default = None;
        Key { usage, read: Arc::new(move |texts| (!texts.is_empty()).then(|| read(texts)).transpose()) }
    }

    pub(super) fn repeated(self) -> Key<Vec<T>> {
        let Self { usage, read } = self.with_arity(Arity::Repeated);
        Key { usage, read: Arc::new(move |texts| texts.chunks(1).map(&*read).collect()) }
    }

    pub(super) fn list(self) -> Key<Vec<T>> {
        let Key { usage, read } = self.repeated().with_arity(Arity::List);
        let split = |text: &OsString| text.to_string_lossy().split(',').map(OsString::from).collect::<Vec<_>>();
        Key { usage, read: Arc::new(move |texts| read(&texts.iter().flat_map(split).collect::<Vec<_>>())) }
    }
}

/// A struct whose fields are settings. [`settings!`] implements it.
pub(super) trait SettingGroup: Sized {
    fn keys() -> Vec<Key>;

    fn read(layer: &Layer) -> Result<Self, String>;

    /// What sets the fields that `layer` names, and leaves the others as they are.
    fn overrides(layer: &Layer) -> Result<Override<Self>, String>;
}

/// Declares a [`SettingGroup`]. Each field has its help as a doc comment, and its [`Key`] after `=`.
///
/// `struct NAME { .. }` defines the struct too. `impl NAME { .. }` is for a struct of another module, and may end in
/// `.., FIELD` for each field that is no setting and starts at its default.
macro_rules! settings {
    (struct $group:ident { $($(#[doc = $help:literal])* $field:ident: $type:ty = $key:expr,)* }) => {
        #[derive(Clone)]
        pub(crate) struct $group { $(pub(crate) $field: $type,)* }
        settings!(impl $group { $($(#[doc = $help])* $field = $key,)* });
    };
    (impl $group:ty { $($(#[doc = $help:literal])* $field:ident = $key:expr,)* $(.. $(, $other:ident)*)? }) => {
        impl $crate::config::key::SettingGroup for $group {
            fn keys() -> Vec<$crate::config::Key> {
                vec![$($key.of_field(stringify!($field), concat!($($help),*)).map(drop)),*]
            }

            fn read(layer: &$crate::config::Layer) -> Result<Self, String> {
                $(let $field = $key.of_field(stringify!($field), "").value(layer)?;)*
                Ok(Self { $($field,)* $($($other: Default::default(),)*)? })
            }

            fn overrides(layer: &$crate::config::Layer) -> Result<$crate::policy::Override<Self>, String> {
                $(let $field = $key.of_field(stringify!($field), "").given_value(layer)?;)*
                Ok(std::sync::Arc::new(move |group: &mut Self| {
                    $(if let Some(value) = &$field { group.$field.clone_from(value); })*
                }))
            }
        }
    };
}
pub(super) use settings;
