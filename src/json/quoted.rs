//! A string that is only forwarded. Decoding and encoding it would cost more than all else that is done with it.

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
        // There is none, or this words the error.
        Ok(fields.take::<String>(key)?.as_deref().map(Self::new))
    }

    /// Half a surrogate pair is no text, and leaves the escapes as they are.
    pub(crate) fn decode(&self) -> String {
        serde_json::from_str(self.0.get()).unwrap_or_else(|_| self.0.get().trim_matches('"').to_owned())
    }

    pub(crate) fn size(&self) -> usize {
        self.0.get().len()
    }
}
