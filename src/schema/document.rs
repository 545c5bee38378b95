//! The one place that reads JSON Schema versions, references and legacy keywords.
//!
//! A [`ResolvedSchema`] is the client's schema rewritten as plain JSON Schema 2020-12, so that every reader may rely on this:
//!
//! - A subschema is an object or a boolean, and each keyword holds a value of the kind that the specification gives it.
//!   Counts are unsigned integers, `type` holds only the seven names, and `allOf`, `anyOf` and `oneOf` are not empty.
//! - `$ref` is `#` or `#/$defs/NAME`, and resolves. `NAME` needs no escaping. Only the root has `$defs`, and it holds
//!   just what is referred to. Keywords beside `$ref` apply.
//! - No chain of references comes back to itself without entering a property or an item.
//! - Every pattern compiles in the validator.
//! - These are gone, rewritten where they had a meaning: `$schema`, `$id`, `id`, anchors, `$dynamicRef`, `$recursiveRef`,
//!   `definitions`, `dependencies`, `additionalItems`, `nullable`, and the boolean forms of `required`,
//!   `exclusiveMinimum` and `exclusiveMaximum`.
//!
//! Annotations stay. What cannot be read is left out, which allows more and is listed in [`ResolvedSchema::ignored`].

mod cycles;
mod index;
mod legacy_keywords;
mod pattern_dialect;
mod rewrite;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::Value;

use super::SchemaError;
use crate::json::Pointer;

const DEFS_PREFIX: &str = "#/$defs/";

/// A keyword of the client's schema that is not enforced, not even by validation.
#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Ignored {
    pub(crate) keyword: String,
    /// The subschema that holds the keyword, in the client's schema.
    pub(crate) pointer: Pointer,
    pub(crate) reason: &'static str,
}

/// What a `$ref` points at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RefTarget<'a> {
    pub(crate) schema: &'a Value,
    /// Where it stands in the client's schema.
    pub(crate) origin: &'a Pointer,
}

/// A schema in one regular form.
#[derive(Debug)]
pub(crate) struct ResolvedSchema {
    root: Value,
    /// By the text of the `$ref`.
    origins: HashMap<String, Pointer>,
    ignored: Vec<Ignored>,
    /// The keys of every `patternProperties`.
    key_patterns: Vec<String>,
}

impl ResolvedSchema {
    pub(crate) fn new(source: &Value) -> Result<Self, SchemaError> {
        let mut document = rewrite::document(source)?;
        cycles::cut(&mut document);
        Ok(document)
    }

    /// The whole schema, `$defs` included.
    pub(crate) fn root(&self) -> &Value {
        &self.root
    }

    /// `Some` for the value of any `$ref` in this document.
    pub(crate) fn resolve(&self, reference: &str) -> Option<RefTarget<'_>> {
        let schema = match reference.strip_prefix(DEFS_PREFIX) {
            Some(name) => self.root.get("$defs")?.get(name)?,
            None => &self.root,
        };
        Some(RefTarget { schema, origin: self.origins.get(reference)? })
    }

    /// The schema that the value of a `$ref` leads to.
    pub(super) fn referred(&self, reference: Option<&Value>) -> Option<&Value> {
        Some(self.resolve(reference?.as_str()?)?.schema)
    }

    pub(crate) fn ignored(&self) -> &[Ignored] {
        &self.ignored
    }

    pub(super) fn key_patterns(&self) -> &[String] {
        &self.key_patterns
    }
}

/// JSON Schema drafts 4 to 7 differ from the later ones in how they read `$ref` and identifiers.
#[derive(Clone, Copy, Eq, PartialEq)]
enum SchemaVersion {
    Four,
    SixOrSeven,
    /// Also a schema that names no version, or one that we don't know.
    Modern,
}

impl SchemaVersion {
    fn of(root: &Value) -> Self {
        let uri = root.get("$schema").and_then(Value::as_str).unwrap_or_default();
        match uri.split_once("json-schema.org/draft-0").and_then(|(_, rest)| rest.chars().next()) {
            Some('3' | '4' | '5') => Self::Four,
            Some('6' | '7') => Self::SixOrSeven,
            _ => Self::Modern,
        }
    }
}
