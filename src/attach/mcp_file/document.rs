//! A file of JSON with comments, TOML or YAML, as one kind of tree.

use std::fs::File;
use std::io;
use std::path::Path;

use serde_json::Value;

use crate::json::{SyntaxError, lenient, yaml};
use crate::text::encoding::{self, line_at, paste_damage};

/// Some editors keep their whole history in the same file.
const MAX_MIB: u64 = 256;

pub(super) fn read(path: &Path) -> io::Result<Value> {
    let text = text(path)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let tree = match extension.to_str() {
        _ if text.trim().is_empty() => Ok(Value::Null),
        _ if text.trim_start().starts_with("```") => Err("starts with a Markdown code fence; remove it".to_owned()),
        Some("toml") => toml(&text),
        Some("yaml" | "yml") => yaml::parse(&text).map_err(|cause| format!("not valid YAML: {cause}")),
        Some("json" | "jsonc") => json(&text),
        _ if text.trim_start().starts_with(['{', '/']) => json(&text),
        _ => toml(&text).ok().or_else(|| yaml::parse(&text).ok().filter(Value::is_object)).ok_or_else(|| {
            "not valid JSON, TOML or YAML; give the file its extension to learn where the fault is".to_owned()
        }),
    };
    tree.map_err(io::Error::other)
}

/// A file's text, with `\n` for every kind of line end.
pub(super) fn text(path: &Path) -> io::Result<String> {
    Ok(encoding::read(File::open(path)?, MAX_MIB)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The members of an object, and none of any other value.
pub(super) fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of an array, and none of any other value.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn json(text: &str) -> Result<Value, String> {
    lenient::read(text).map(|tree| tree.to_value()).map_err(|error| match error {
        SyntaxError::Unexpected { wanted, at } => {
            format!("line {}: not valid JSON: expected {wanted}", line_at(text, at))
        }
        _ => format!("not valid JSON: {error}"),
    })
}

fn toml(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(|error| {
        let at = error.span().unwrap_or_default().start;
        format!("line {}: not valid TOML: {}", line_at(text, at), paste_damage(text, at).unwrap_or(error.message()))
    })
}
