//! A body of Chat Completions or Ollama. Its two lists are nearly all of its bytes, so they are split in the one pass.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::body;
use crate::chat::ApiError;
use crate::json::{FieldError, Fields, Raw, repair_surrogates};

#[derive(Default)]
pub(super) struct ChatBody {
    pub(super) messages: Option<Vec<Fields>>,
    pub(super) tools: Option<Vec<ToolEntry>>,
    /// All the others.
    pub(super) fields: Fields,
}

#[derive(Default)]
pub(super) struct ToolEntry {
    /// After a fast parse that failed, this is still among the `fields`.
    pub(super) function: Option<Fields>,
    pub(super) fields: Fields,
}

impl ChatBody {
    pub(super) fn parse(json: &[u8]) -> Result<Self, ApiError> {
        let json = &*repair_surrogates(json);
        let mut reader = serde_json::Deserializer::from_slice(json);
        reader.deserialize_map(Self::default()).and_then(|body| reader.end().map(|()| body)).or_else(|_| {
            // The fast parse failed. Parsing field by field gives an error that names the faulty field.
            let mut fields = body::parse(json)?;
            let entry = |fields| ToolEntry { function: None, fields };
            let tools = fields.take::<Vec<Fields>>("tools")?.map(|tools| tools.into_iter().map(entry).collect());
            let message = |(index, raw): (usize, &Raw)| {
                Fields::of(raw).ok_or_else(|| FieldError::new(format!("messages[{index}]"), "expected an object"))
            };
            let messages = fields.take::<Vec<Raw>>("messages")?;
            let messages = messages.map(|all| all.iter().enumerate().map(message).collect()).transpose()?;
            Ok(Self { messages, tools, fields })
        })
    }
}

impl<'de> Visitor<'de> for ChatBody {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key()? {
            match key {
                "messages" => self.messages = map.next_value()?,
                "tools" => self.tools = map.next_value()?,
                _ => self.fields.set_raw(key, map.next_value()?),
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for ToolEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for ToolEntry {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key()? {
            match key {
                "function" => self.function = map.next_value()?,
                _ => self.fields.set_raw(key, map.next_value()?),
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_are_found_however_their_keys_are_spelt() {
        for json in
            [r#"{"n": 1, "messages": [{}], "tools": [{}]}"#, r#"{"n": 1, "messages": [{}], "tool\u0073": [{}]}"#]
        {
            let ChatBody { messages, tools, fields } = ChatBody::parse(json.as_bytes()).unwrap();
            assert_eq!(
                (messages.unwrap().len(), tools.unwrap().len(), fields.to_bytes()),
                (1, 1, br#"{"n":1}"#.into())
            );
        }
    }

    #[test]
    fn a_fault_is_named() {
        for (json, cause) in [
            (r#"{"tools": 3}"#, "`tools`: invalid type"),
            (r#"{"messages": [{}, 3]}"#, "`messages[1]`"),
            ("{} {}", "trailing characters"),
        ] {
            assert!(ChatBody::parse(json.as_bytes()).err().unwrap().message.contains(cause), "{json}");
        }
    }
}
