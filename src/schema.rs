//! A client's JSON Schema: how it is read, what it allows at each place, and whether a value fits it.

mod document;
pub(crate) mod normal;
mod place;
pub(crate) mod subschemas;
#[cfg(test)]
mod tests;
mod types;
mod validator;
mod violation;

use std::collections::HashMap;
use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;

pub(crate) use document::ResolvedSchema;
pub(crate) use place::Place;
pub(crate) use types::Types;
pub(crate) use validator::ASSERTED_FORMATS;
use violation::ViolationList;
pub(crate) use violation::{Violation, listing};

use crate::json::Pointer;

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

/// A document that is no schema, or a schema that nothing can satisfy.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("at #{pointer}: {reason}")]
pub struct SchemaError {
    pointer: Pointer,
    reason: String,
}

impl SchemaError {
    pub(crate) fn new(pointer: Pointer, reason: impl Into<String>) -> Self {
        Self { pointer, reason: reason.into() }
    }

    /// The JSON Pointer of the fault in the schema.
    #[must_use]
    pub fn pointer(&self) -> &str {
        self.pointer.as_str()
    }

    /// What is wrong there.
    #[must_use]
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// A schema as the client sent it, ready to check values against.
#[derive(Debug)]
pub struct Schema {
    document: Value,
    resolved: ResolvedSchema,
    unknown_keys: UnknownKeys,
    /// Built on first use, since most offered tools are never called.
    validator: OnceLock<Option<Validator>>,
    key_patterns: HashMap<String, OnceLock<Option<Validator>>>,
}

impl Schema {
    /// Reads a schema of JSON Schema drafts 4 to 2020-12, or of OpenAPI. A remote reference is never fetched, and allows anything.
    ///
    /// # Errors
    ///
    /// If `document` is no schema at all, or is too deep or too large to work with.
    pub fn new(document: Value, unknown_keys: UnknownKeys) -> Result<Self, SchemaError> {
        let resolved = ResolvedSchema::new(&document)?;
        let key_patterns = resolved.key_patterns().iter().map(|pattern| (pattern.clone(), OnceLock::new())).collect();
        Ok(Self { document, resolved, unknown_keys, validator: OnceLock::new(), key_patterns })
    }

    /// The schema as it was sent. Whatever interprets keywords wants [`Self::resolved`].
    pub(crate) fn document(&self) -> &Value {
        &self.document
    }

    pub(crate) fn resolved(&self) -> &ResolvedSchema {
        &self.resolved
    }

    pub(crate) fn unknown_keys(&self) -> UnknownKeys {
        self.unknown_keys
    }

    pub(crate) fn root(&self) -> Place<'_> {
        Place::root(self)
    }

    /// Empty if `instance` is valid and has no invented key.
    pub(crate) fn check(&self, instance: &Value) -> Vec<Violation> {
        let mut findings = ViolationList::default();
        findings.add_invented_keys(instance, &self.root(), &Pointer::root());
        let validator = self.validator.get_or_init(|| validator::build(self.resolved.root())).as_ref();
        if !validator.is_some_and(|validator| validator.is_valid(instance)) {
            let listable = validator.filter(|_| findings.can_list_errors());
            for error in listable.iter().flat_map(|it| it.iter_errors(instance)).take(violation::MAX_VIOLATIONS) {
                findings.add_error(&error);
            }
            if findings.violations.is_empty() {
                findings.add(Pointer::root(), "schema", "must fit the schema");
            }
        }
        findings.violations
    }

    /// Whether `name` matches a `patternProperties` pattern of this schema.
    pub(crate) fn key_matches(&self, pattern: &str, name: &str) -> bool {
        let matcher = self.key_patterns.get(pattern).map(|cell| cell.get_or_init(|| validator::for_pattern(pattern)));
        matcher.and_then(Option::as_ref).is_some_and(|matcher| matcher.is_valid(&name.into()))
    }
}
