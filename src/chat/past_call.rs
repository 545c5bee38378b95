//! A call in the history: how either wire format writes it, and its id.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Call;
use crate::json::{FieldError, Fields, read_field, text_of};

/// The one length of a call's id that Mistral's templates take.
pub(crate) const SHORT_ID_BYTES: usize = 9;

#[derive(Clone, Debug)]
pub(crate) struct PastCall {
    pub(crate) id: Option<String>,
    pub(crate) call: Call,
}

impl PastCall {
    /// Reads the `tool_calls` of a message.
    pub(crate) fn all_of(message: &Fields) -> Result<Vec<Self>, FieldError> {
        let entries = CallEntry::all_of(message)?;
        entries.into_iter().map(|entry| Self::read(entry).map_err(|error| error.within("tool_calls"))).collect()
    }

    fn read(CallEntry { id, function }: CallEntry) -> Result<Self, FieldError> {
        let FunctionEntry { name, arguments } = function.ok_or_else(|| FieldError::missing("function"))?;
        let name = read_field::<String>("function.name", name.unwrap_or(RawValue::NULL))?;
        let name = name.ok_or_else(|| FieldError::missing("function.name"))?;
        let id = id.and_then(|id| String::deserialize(id).ok()).filter(|id| !id.is_empty());
        Ok(Self { id, call: Call::new(name, arguments.map_or_else(|| "{}".to_owned(), text_of)) })
    }
}

/// An entry of `tool_calls`. A long history has many, and nested [`Fields`] would scan each once for every level.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub(super) struct CallEntry<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) function: Option<FunctionEntry<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object as `function`")]
pub(super) struct FunctionEntry<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    /// A string of JSON, or the JSON itself.
    #[serde(borrow)]
    pub(super) arguments: Option<&'a RawValue>,
}

impl<'a> CallEntry<'a> {
    pub(super) fn all_of(message: &'a Fields) -> Result<Vec<Self>, FieldError> {
        Ok(message.get("tool_calls")?.unwrap_or_default())
    }
}

/// An id that every chat template takes: the letters of `prefix`, and then `number`, padded with zeros.
pub(crate) fn short_call_id(prefix: &str, number: usize) -> String {
    format!("{prefix}{number:0width$}", width = SHORT_ID_BYTES.saturating_sub(prefix.len()))
}

pub(crate) fn is_short_call_id(id: &str) -> bool {
    id.len() == SHORT_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
