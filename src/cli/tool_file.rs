//! Reads the file that `compile` and `check` are given, in whichever shape the user had at hand.

mod shapes;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::json::Pointer;
use crate::text::encoding;

pub(super) const MAX_MIB: u64 = 64;

/// The tools in one file, in the file's order.
#[derive(Debug, Default)]
pub(super) struct ToolFile {
    pub(super) tools: Vec<ListedTool>,
    pub(super) skipped: Vec<Skipped>,
    /// What is allowed, but probably not meant.
    pub(super) warnings: Vec<String>,
}

/// A tool that takes JSON arguments, or a bare schema.
#[derive(Debug)]
pub(super) struct ListedTool {
    /// The name that a model sees. `None` for a bare schema.
    pub(super) name: Option<String>,
    pub(super) description: Option<String>,
    pub(super) schema: Value,
    /// A key that seems to describe the arguments, in a form that is no JSON Schema.
    pub(super) unread_key: Option<String>,
}

impl ListedTool {
    pub(super) fn new(name: Option<String>, description: Option<String>, schema: Value) -> Self {
        Self { unread_key: shapes::unread_key(&schema), name, description, schema }
    }

    pub(super) fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("(schema)")
    }

    /// The tool with these `parameters`, as a Chat Completions request declares it.
    pub(super) fn declaration(&self, parameters: &Value) -> Value {
        let description = self.description.as_deref().unwrap_or_default();
        json!({"type": "function", "function": {"name": self.label(), "description": description, "parameters": parameters}})
    }
}

/// A tool with no JSON Schema to work on.
#[derive(Debug, Serialize)]
pub(super) struct Skipped {
    pub(super) name: String,
    pub(super) reason: &'static str,
}

#[derive(Debug, thiserror::Error)]
enum ToolFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("is empty")]
    Empty,
    #[error("not valid JSON: {error}{hint}")]
    Syntax { error: serde_json::Error, hint: &'static str },
    #[error("at {pointer}: {problem}")]
    Shape { pointer: Pointer, problem: &'static str },
    #[error("is a JSON-RPC error, not a list of tools: {0}")]
    Rpc(String),
    #[error("is an OpenAPI document, which only `check` reads, and only from a file")]
    OpenApi,
    #[error("holds no JSON Schema, tool, list of tools, MCP tools/list result or request with tools")]
    NoTools,
}

impl ToolFile {
    /// Reads `path`, or standard input for `-`.
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let (file, tools) = if path == Path::new("-") {
            ("standard input".to_owned(), Self::from_reader(io::stdin().lock()))
        } else {
            (path.display().to_string(), File::open(path).map_err(ToolFileError::Io).and_then(Self::from_reader))
        };
        tools.map_err(|cause| format!("{file}: {cause}"))
    }

    pub(super) fn is_bare_schema(&self) -> bool {
        matches!(self.tools[..], [ListedTool { name: None, .. }])
    }

    /// Adds a warning for each name that several tools have, unless it is there already.
    pub(super) fn warn_of_equal_names(&mut self) {
        let (mut names, mut warned) = (HashSet::new(), self.warnings.iter().cloned().collect::<HashSet<_>>());
        let repeated = self.tools.iter().map(ListedTool::label).filter(|name| !names.insert(*name));
        let warnings = repeated.map(|name| format!("more than one tool is named \"{name}\""));
        self.warnings.extend(warnings.filter(|warning| warned.insert(warning.clone())));
    }

    fn from_reader(reader: impl Read) -> Result<Self, ToolFileError> {
        let text = without_framing(encoding::read(reader, MAX_MIB)?);
        // Several values in a row are a list, as `jq '.tools[]'` prints one.
        let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
        let mut values = values.map_err(|error| ToolFileError::Syntax { hint: hint(&text, &error), error })?;
        match values.len() {
            0 => Err(ToolFileError::Empty),
            1 => shapes::collect(&values.remove(0)),
            _ => shapes::collect(&Value::Array(values)),
        }
    }
}

/// Takes off a Markdown fence, or the server-sent events in which MCP servers answer. Positions stay as they were.
fn without_framing(text: String) -> String {
    let starts_with = |prefix| text.trim_start().starts_with(prefix);
    if starts_with("```") {
        text.lines().flat_map(|line| [if line.starts_with("```") { "" } else { line }, "\n"]).collect()
    } else if ["event:", "data:", "id:"].into_iter().any(starts_with) {
        text.lines().flat_map(|line| ["     ", line.strip_prefix("data:").unwrap_or_default(), "\n"]).collect()
    } else {
        text
    }
}

/// The likely cause of a syntax error, where the parser says only what it expected.
fn hint(text: &str, error: &serde_json::Error) -> &'static str {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    let causes: [(&[&str], _); 4] = [
        (&["//", "/*", "#"], "; JSON has no comments"),
        (&["NaN", "Infinity"], "; JSON has no NaN or Infinity"),
        (&["'", "“", "”"], "; JSON strings take straight double quotes"),
        (&["True", "False", "None"], "; JSON writes true, false and null"),
    ];
    causes.into_iter().find(|(signs, _)| signs.iter().any(|sign| rest.starts_with(sign))).map_or("", |(_, hint)| hint)
}
