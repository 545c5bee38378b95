//! The JSON file in which editors list their MCP servers.

use std::fs::File;
use std::path::Path;

use serde_json::{Map, Value};

use super::{Failure, header, is_url, names};
use crate::encoding;
use crate::json::lenient;
use crate::registry::{Endpoint, Origin, Program, SourceConfig};

/// Some editors keep their whole history in the same file.
const MAX_MIB: u64 = 256;

/// Looks an environment variable up.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// An entry that we cannot use is skipped with a warning: the file is an editor's, and the rest may be of use.
pub(super) fn read(path: &Path) -> Result<Vec<SourceConfig>, Failure> {
    let text = encoding::read(File::open(path)?, MAX_MIB)?;
    let mut servers = Vec::new();
    for (name, endpoint) in parse(&text, &|name| std::env::var(name).ok())? {
        match endpoint {
            Ok(endpoint) => servers.push(SourceConfig { name, origin: Origin::Mcp(endpoint) }),
            Err(reason) => tracing::warn!(server = %name, ?reason, "an MCP server was left out"),
        }
    }
    Ok(servers)
}

/// A server's name, and where it is or why it is of no use.
type Listed = (String, Result<Endpoint, String>);

pub(super) fn parse(text: &str, variables: Variables<'_>) -> Result<Vec<Listed>, Failure> {
    let file = lenient::read(text)?.to_value();
    // `servers` is VS Code's word.
    let entries = file["mcpServers"].as_object().or(file["servers"].as_object());
    let entries = entries.ok_or("expected an object `mcpServers`")?;
    let enabled = entries.iter().filter(|(_, entry)| entry["disabled"] != true && entry["enabled"] != false);
    Ok(enabled.map(|(name, fields)| (names::tidy(name), Entry { fields, variables }.endpoint())).collect())
}

/// No error quotes a value, since any may be a secret.
struct Entry<'a> {
    fields: &'a Value,
    variables: Variables<'a>,
}

impl Entry<'_> {
    fn endpoint(&self) -> Result<Endpoint, String> {
        if let Some(command) = self.text("command")? {
            let arguments = match &self.fields["args"] {
                Value::Null => Vec::new(),
                Value::Array(items) => items.iter().map(|item| self.expand("args", item)).collect::<Result<_, _>>()?,
                _ => return Err("`args` must be an array".to_owned()),
            };
            let (variables, directory) = (self.pairs("env")?, self.text("cwd")?.map(Into::into));
            return Ok(Endpoint::Stdio(Program { command, arguments, variables, directory }));
        }
        if self.fields["type"] == "sse" {
            return Err("the old HTTP+SSE transport is not supported; use the server's Streamable HTTP URL".to_owned());
        }
        // `httpUrl` is Gemini CLI's key, and `serverUrl` is Windsurf's.
        let url = ["httpUrl", "serverUrl", "url"].into_iter().find_map(|key| self.text(key).transpose()).transpose()?;
        let url = url.filter(|url| is_url(url)).ok_or("expected a `command`, or a `url` that starts with http")?;
        let read =
            |(name, value): (String, String)| header(&name, &value).ok_or(format!("`{name}` is no valid header"));
        Ok(Endpoint::Http { url, headers: self.pairs("headers")?.into_iter().map(read).collect::<Result<_, _>>()? })
    }

    fn text(&self, key: &str) -> Result<Option<String>, String> {
        self.fields.get(key).filter(|value| !value.is_null()).map(|value| self.expand(key, value)).transpose()
    }

    fn pairs(&self, key: &str) -> Result<Vec<(String, String)>, String> {
        let none = Map::new();
        let pairs = match &self.fields[key] {
            Value::Null => &none,
            Value::Object(pairs) => pairs,
            _ => return Err(format!("`{key}` must be an object")),
        };
        pairs.iter().map(|(name, value)| Ok((name.clone(), self.expand(key, value)?))).collect()
    }

    /// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
    fn expand(&self, key: &str, value: &Value) -> Result<String, String> {
        let mut rest = match value {
            Value::String(text) => text.as_str(),
            Value::Number(_) | Value::Bool(_) => return Ok(value.to_string()),
            _ => return Err(format!("expected text in `{key}`")),
        };
        let mut expanded = String::new();
        while let Some((before, opened)) = rest.split_once("${")
            && let Some((reference, after)) = opened.split_once('}')
        {
            let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, it)| (name, Some(it)));
            let name = name.strip_prefix("env:").unwrap_or(name);
            let value = (self.variables)(name).or(default.map(str::to_owned));
            expanded.extend([
                before,
                &value.ok_or_else(|| format!("`{key}` needs the variable {name}, which is not set"))?,
            ]);
            rest = after;
        }
        Ok(expanded + rest)
    }
}
