//! A string that is only forwarded. It stays encoded, since decoding would be most of the cost of forwarding it.

use serde::Serialize;

use super::{FieldError, Fields, Raw, to_raw};

/// A JSON string as it was written, with its quotes and escapes.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub(crate) struct Quoted(Raw);

impl Quoted {
    pub(crate) fn new(text: &str) -> Self {
        Self(to_raw(text))
    }

    pub(crate) fn take(fields: &mut Fields, key: &str) -> Result<Option<Self>, FieldError> {
        if fields.raw(key).is_some_and(|raw| raw.get().starts_with('"')) {
            return Ok(fields.remove(key).map(Self));
        }
        // The field is absent, or is no string, in which case `take` gives the usual type error.
        Ok(fields.take::<String>(key)?.as_deref().map(Self::new))
    }

    /// The string's text. A lone surrogate cannot be decoded, so a string that has one keeps its escapes.
    pub(crate) fn decode(&self) -> String {
        serde_json::from_str(self.0.get()).unwrap_or_else(|_| self.0.get().trim_matches('"').to_owned())
    }

    pub(crate) fn as_json(&self) -> &str {
        self.0.get()
    }

    pub(crate) fn to_raw(&self) -> Raw {
        self.0.clone()
    }

    pub(crate) fn size(&self) -> usize {
        self.0.get().len()
    }
}
