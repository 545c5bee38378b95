//! A client's JSON Schema: how it is read, what it allows at each place, and whether a value fits it.

use serde_json::Value;

/// How to read an object schema that lists `properties` and is silent on `additionalProperties`.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum UnknownKeys {
    /// As closed: a key that no schema at that place names is a fault.
    #[default]
    Reject,
    /// As open, which is the specification's reading.
    Allow,
}

/// A schema as the client sent it.
#[derive(Debug)]
pub struct Schema {
    document: Value,
    unknown_keys: UnknownKeys,
}

impl Schema {
    pub(crate) fn document(&self) -> &Value {
        &self.document
    }

    pub(crate) fn unknown_keys(&self) -> UnknownKeys {
        self.unknown_keys
    }
}
