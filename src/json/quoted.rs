//! A string that is decoded only if somebody reads it. Decoding would be most of the cost of forwarding it.

use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use serde_json::value::RawValue;

use super::{FieldError, Fields, Raw, is_string, read_field, to_raw};

/// A JSON string, as it was written or as its text. It starts with one of the two, and makes the other on first use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quoted {
    json: OnceLock<Raw>,
    text: OnceLock<String>,
}

impl Quoted {
    /// A copy of the field at `key`, if that is a string.
    pub(crate) fn peek(fields: &Fields, key: &str) -> Option<Self> {
        fields.raw(key).filter(|raw| is_string(raw)).map(|raw| Self::of_json(raw.to_owned()))
    }

    /// Takes the field at `key`, which must be a string if it is there.
    pub(crate) fn take(fields: &mut Fields, key: &str) -> Result<Option<Self>, FieldError> {
        match fields.remove(key) {
            Some(raw) if !is_string(&raw) => Ok(read_field::<String>(key, &raw)?.map(Self::from)),
            raw => Ok(raw.map(Self::of_json)),
        }
    }

    fn of_json(json: Raw) -> Self {
        Self { json: json.into(), text: OnceLock::new() }
    }

    /// With its quotes and escapes.
    pub(crate) fn as_json(&self) -> &RawValue {
        self.json.get_or_init(|| to_raw(self.text.get().map_or("", String::as_str)))
    }

    /// Unlike [`to_raw`](super::to_raw), this does not scan the string again.
    pub(crate) fn to_raw(&self) -> Raw {
        self.as_json().to_owned()
    }

    pub(crate) fn push_str(&mut self, more: &str) {
        let mut text = self.text.take().unwrap_or_else(|| self.decode());
        text.push_str(more);
        *self = text.into();
    }

    /// A lone surrogate cannot be decoded, so a string that has one keeps its escapes.
    fn decode(&self) -> String {
        let json = self.json.get().map_or("", |json| json.get());
        serde_json::from_str(json).unwrap_or_else(|_| json.trim_matches('"').to_owned())
    }
}

impl Deref for Quoted {
    type Target = str;

    fn deref(&self) -> &str {
        self.text.get_or_init(|| self.decode())
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self)
    }
}

impl<T: Into<String>> From<T> for Quoted {
    fn from(text: T) -> Self {
        Self { json: OnceLock::new(), text: text.into().into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_its_escapes_until_its_text_changes() {
        let mut fields = Fields::parse(br#"{"a": "caf\u00e9"}"#).unwrap();
        let mut quoted = Quoted::take(&mut fields, "a").unwrap().unwrap();
        assert_eq!((&*quoted, quoted.as_json().get()), ("café", r#""caf\u00e9""#));
        quoted.push_str("\n");
        assert_eq!(quoted.as_json().get(), r#""café\n""#);
    }
}
