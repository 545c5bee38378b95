//! An OpenAPI document as a JSON tree, and the references inside it.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::urls::ServerError;
use super::{files, subtypes, swagger};
use crate::json::yaml;
use crate::schema::SchemaError;
use crate::text::encoding::{self, EncodingError};

/// References in a row, each leading straight to the next.
const MAX_HOPS: usize = 16;

/// Why a whole document cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum DocumentError {
    #[error(transparent)]
    Encoding(#[from] EncodingError),
    #[error("is empty")]
    Empty,
    #[error("is a web page, not an OpenAPI document; look for the openapi.json or openapi.yaml that the page shows")]
    Page,
    #[error("starts with a Markdown code fence; remove it")]
    Fenced,
    #[error("not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("not valid YAML: {0}")]
    Yaml(String),
    #[error("refers to its parameters and responses too often to be converted from Swagger 2.0")]
    TooManyCopies,
    #[error("is not an OpenAPI document: it has no `openapi` or `swagger` field")]
    Unversioned,
    #[error("has the version {0}, and only Swagger 2.0 and OpenAPI 3 are read")]
    Version(String),
    #[error("has no `paths`, and so no operation to offer")]
    NoPaths,
}

/// Why one operation cannot become a tool.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum OperationError {
    #[error("it refers to the file {name}: {reason}")]
    File { name: String, reason: String },
    #[error("the reference {0} leads to nothing")]
    Dangling(String),
    #[error("its references go round in a circle, with nothing at the end")]
    Circular,
    #[error("its arguments are too many, or their schemas too large, for one tool")]
    TooLarge,
    #[error("{0}")]
    Malformed(&'static str),
    #[error("the parameter {name} has `{field}: {value}`, which OpenAPI 3 does not allow there")]
    Parameter { name: String, field: &'static str, value: String },
    #[error("it needs a body of type {0}, which a model cannot write")]
    Media(String),
    #[error("{0}; set a base URL")]
    Server(#[from] ServerError),
    #[error("its arguments have no valid schema: {0}")]
    Schema(#[from] SchemaError),
}

/// One file of a document.
pub(super) fn tree(bytes: &[u8]) -> Result<Value, DocumentError> {
    let text = encoding::decode(bytes)?;
    match text.trim_start().chars().next() {
        None => Err(DocumentError::Empty),
        Some('<') => Err(DocumentError::Page),
        Some('`') => Err(DocumentError::Fenced),
        // A comment before JSON would get a baffling message from the YAML parser.
        Some('{' | '/') => Ok(serde_json::from_str(&text)?),
        Some(_) => yaml::parse(&text).map_err(DocumentError::Yaml),
    }
}

/// In the terms of OpenAPI 3, with all its references leading to places within it.
pub(super) struct Document(Value);

impl Document {
    pub(super) fn new(root: Value) -> Result<Self, DocumentError> {
        let mut document = Self(root);
        // YAML reads `openapi: 3.1` as a number.
        let version = ["openapi", "swagger"].iter().find_map(|key| text_of(&document.0[key]));
        let version = version.ok_or(DocumentError::Unversioned)?;
        match version.trim().split('.').next() {
            Some("2" | "3") if document.paths().next().is_none() => return Err(DocumentError::NoPaths),
            Some("2") => swagger::upgraded(&document)?.into_iter().for_each(|(key, value)| document.0[key] = value),
            Some("3") => {}
            _ => return Err(DocumentError::Version(version)),
        }
        subtypes::spell_out(&mut document.0);
        Ok(document)
    }

    /// From the text of another document's [root](Self::root).
    pub(super) fn from_json(text: &str) -> Result<Self, DocumentError> {
        Ok(Self(serde_json::from_str(text)?))
    }

    pub(super) fn root(&self) -> &Value {
        &self.0
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = (&str, &Value)> {
        let paths = &self.0["paths"];
        members(self.follow(paths).unwrap_or(paths)).filter(|(path, _)| !path.starts_with("x-"))
    }

    /// What the text of a `$ref` points at.
    pub(super) fn resolve(&self, reference: &str) -> Result<&Value, OperationError> {
        let dangling = |reference: &str| OperationError::Dangling(super::urls::for_display(reference));
        let pointer = reference.strip_prefix('#').ok_or_else(|| dangling(reference))?;
        let decoded = || self.0.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        let found = self.0.pointer(pointer).or_else(decoded);
        let Some(in_file) = pointer.get(1..).and_then(|rest| rest.strip_prefix(files::KEY)?.strip_prefix('/')) else {
            return found.ok_or_else(|| dangling(reference));
        };
        let (name, place) = in_file.split_at(in_file.find('/').unwrap_or(in_file.len()));
        let name = jsonptr::Token::from_encoded(name).map_or_else(|_| name.to_owned(), |it| it.decoded().into_owned());
        match &self.0[files::KEY][&name] {
            Value::String(reason) => Err(OperationError::File { name, reason: reason.clone() }),
            _ => found.ok_or_else(|| dangling(&format!("{name}#{place}"))),
        }
    }

    /// `value`, or what it stands for if it is a reference.
    pub(super) fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, OperationError> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.resolve(reference)?;
        }
        Err(OperationError::Circular)
    }
}

/// None, unless `value` is an object.
pub(super) fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, member)| (key.as_str(), member))
}

/// None, unless `value` is an array.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A field that is meant as text, even if it was left unquoted in YAML.
pub(super) fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A boolean field. YAML 1.1 has more spellings of one than 1.2, which reads them as text.
pub(super) fn flag(value: &Value) -> Option<bool> {
    let spells =
        |words: [&str; 3]| words.iter().any(|word| value.as_str().is_some_and(|it| it.eq_ignore_ascii_case(word)));
    match value {
        Value::Bool(flag) => Some(*flag),
        _ if spells(["true", "yes", "on"]) => Some(true),
        _ if spells(["false", "no", "off"]) => Some(false),
        _ => None,
    }
}
