//! JSON that stays unparsed until somebody asks for it: raw values, the fields of an object, and encoded strings.

use std::fmt;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// One JSON value, byte for byte as it was written.
pub(crate) type Raw = Box<RawValue>;

/// Serialises one of our own values. Those have only string keys, so this cannot fail.
pub(crate) fn to_raw(value: &(impl Serialize + ?Sized)) -> Raw {
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

/// A field holds another kind of value than its API documents.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{key}`: {reason}")]
pub(crate) struct FieldError {
    key: String,
    reason: String,
}

impl FieldError {
    pub(crate) fn new(key: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { key: key.into(), reason: reason.into() }
    }

    pub(crate) fn missing(key: &str) -> Self {
        Self::new(key, "this field is required")
    }

    /// Names the place of the object that holds the field, such as `messages[2]`.
    pub(crate) fn within(self, parent: impl fmt::Display) -> Self {
        Self { key: format!("{parent}.{}", self.key), ..self }
    }
}

/// Reads `raw`, which stands at `key`, as a `T`.
pub(crate) fn read_field<'a, T: Deserialize<'a>>(key: &str, raw: &'a RawValue) -> Result<Option<T>, FieldError> {
    serde_json::from_str(raw.get()).map_err(|error| {
        // The position counts from the start of the value, which would only mislead.
        let reason = error.to_string();
        FieldError::new(key, reason.rsplit_once(" at line ").map_or(reason.as_str(), |(cause, _)| cause))
    })
}

pub(crate) fn is_string(raw: &RawValue) -> bool {
    raw.get().starts_with('"')
}

/// The content of a string, or the text of any other value. Servers write a call's arguments both ways.
pub(crate) fn text_of(raw: &RawValue) -> String {
    let content = is_string(raw).then(|| serde_json::from_str(raw.get()).ok());
    content.flatten().unwrap_or_else(|| raw.get().to_owned())
}

/// The fields of one object, in their order. A `null` reads as absent, as every chat API has it.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Fields(IndexMap<CompactString, Raw, RandomState>);

impl Fields {
    pub(crate) fn parse(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    /// The fields of `raw`, if it is an object.
    pub(crate) fn of(raw: &RawValue) -> Option<Self> {
        serde_json::from_str(raw.get()).ok()
    }

    pub(crate) fn raw(&self, key: &str) -> Option<&RawValue> {
        self.0.get(key).map(AsRef::as_ref).filter(|raw| raw.get() != "null")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub(crate) fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<Option<T>, FieldError> {
        self.raw(key).map_or(Ok(None), |raw| read_field(key, raw))
    }

    /// Like [`get`](Self::get), where a value of the wrong type is as good as none.
    pub(crate) fn peek<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        self.get(key).ok().flatten()
    }

    /// A string that is only read by people, so that half a surrogate pair in it may be lost.
    pub(crate) fn prose(&self, key: &str) -> Option<String> {
        self.peek(key)
            .or_else(|| serde_json::from_slice(&super::repair_surrogates(self.raw(key)?.get().as_bytes())).ok())
    }

    /// See [`text_of`].
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.raw(key).map(text_of)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Raw> {
        self.0.shift_remove(key).filter(|raw| raw.get() != "null")
    }

    pub(crate) fn take<T: for<'a> Deserialize<'a>>(&mut self, key: &str) -> Result<Option<T>, FieldError> {
        self.remove(key).map_or(Ok(None), |raw| read_field(key, &raw))
    }

    pub(crate) fn require<T: for<'a> Deserialize<'a>>(&mut self, key: &str) -> Result<T, FieldError> {
        self.take(key)?.ok_or_else(|| FieldError::missing(key))
    }

    pub(crate) fn set(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.set_raw(key, to_raw(value));
    }

    pub(crate) fn set_some(&mut self, key: &str, value: Option<impl Serialize>) {
        if let Some(value) = value {
            self.set(key, &value);
        }
    }

    /// For a text or a list that is left out when it is empty.
    pub(crate) fn set_unless_empty<T>(&mut self, key: &str, value: &(impl AsRef<[T]> + Serialize)) {
        self.set_some(key, (!value.as_ref().is_empty()).then_some(value));
    }

    pub(crate) fn set_raw(&mut self, key: &str, value: Raw) {
        /// Most objects of a chat API have no more, and so never grow.
        const USUAL_COUNT: usize = 7;
        self.0.reserve(USUAL_COUNT.saturating_sub(self.0.len()));
        self.0.insert(key.into(), value);
    }

    #[must_use]
    pub(crate) fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.set(key, value);
        self
    }

    /// Adds `other`'s fields, which win a clash.
    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&str, &RawValue) -> bool) {
        self.0.retain(|key, value| keep(key, value));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_ref()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        // Keys are strings, and a `Vec` takes every write.
        let _ = serde_json::to_writer(&mut bytes, self);
        bytes
    }

    /// About the length of its text.
    pub(crate) fn size(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.get().len() + r#""":,"#.len()).sum::<usize>() + "{}".len()
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<CompactString, _>()? {
            self.set_raw(&key, value);
        }
        Ok(self)
    }
}

impl IntoIterator for Fields {
    type Item = (CompactString, Raw);
    type IntoIter = indexmap::map::IntoIter<CompactString, Raw>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untouched_values_keep_their_bytes_and_order() {
        let mut fields = Fields::parse(br#"{"z": 1.10, "gone": 1, "a": {"big":  123456789012345678901}}"#).unwrap();
        fields.remove("gone");
        assert_eq!(fields.to_bytes(), br#"{"z":1.10,"a":{"big":  123456789012345678901}}"#);
    }

    #[test]
    fn null_reads_as_absent() {
        let mut fields = Fields::parse(br#"{"n": null}"#).unwrap();
        assert!(!fields.has("n"));
        assert_eq!(fields.require::<u32>("n").unwrap_err().to_string(), FieldError::missing("n").to_string());
    }

    #[test]
    fn a_wrong_type_names_its_field() {
        let fields = Fields::parse(br#"{"stream": 3}"#).unwrap();
        let error = fields.get::<bool>("stream").unwrap_err().within("body");
        let message = error.to_string();
        assert!(["`body.stream`", "`3`", "boolean"].iter().all(|part| message.contains(part)), "{message}");
        assert!(!message.contains("line"), "a position within the value would mislead: {message}");
    }
}
