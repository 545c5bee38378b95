//! How to reach one server of an editor's file.

use serde_json::Value;

use super::dialect::{Dialect, Server};
use super::document::members;
use super::location::{EditorFile, Surroundings};
use super::{restrictions, variables};
use crate::attach::source_list::{header, is_url};
use crate::attach::{Endpoint, Program};

/// The keys that [`ServerEntry`] reads.
const READ: &str = "apiKey args bearer_token_env_var cmd command cwd env envFile env_http_headers env_keys environment \
                    environment_id envs headers http_headers httpUrl path requestOptions sandboxEnabled serverUrl \
                    transport transportType type uri url";
/// Keys whose loss changes nothing here: they describe a server, let it run unasked, or pass our variables on.
const IDLE: &str = "alwaysAllow autoApprove bundled description directTools display_name env_vars exposeResources \
                    gallery name protocol settings source supports_parallel_tool_calls toolPrefix trust version";

pub(super) struct ServerEntry<'a> {
    server: &'a Server<'a>,
    fields: &'a Value,
    editor_file: &'a EditorFile<'a>,
    warnings: Vec<String>,
}

impl<'a> ServerEntry<'a> {
    pub(super) fn new(server: &'a Server<'a>, editor_file: &'a EditorFile<'a>) -> Self {
        Self { server, fields: server.transport(), editor_file, warnings: Vec::new() }
    }

    pub(super) fn endpoint(&mut self) -> Result<Endpoint, String> {
        let entry = self.server.fields;
        // Run by us, such a server could reach more than its user has allowed it.
        if entry["sandboxEnabled"] == true || entry["environment_id"].as_str().is_some_and(|it| it != "local") {
            return Err("the file confines it to a sandbox, and tooljig has none".to_owned());
        }
        if let Some((command, arguments)) = self.command_line()? {
            return self.program(&command, arguments).map(Endpoint::Stdio);
        }
        if ["type", "transport", "transportType"].iter().any(|key| self.fields[key] == "sse") {
            return Err("the old HTTP+SSE transport is not supported; use the server's Streamable HTTP URL".to_owned());
        }
        // `httpUrl` is Gemini CLI's key, `serverUrl` is Windsurf's, and `uri` is goose's.
        match self.first_text(&["httpUrl", "serverUrl", "url", "uri"])?.filter(|url| is_url(url)) {
            Some(url) => Ok(Endpoint::Http { url, headers: self.headers()? }),
            None if entry["uses"].is_string() => Err("only Continue can fetch the block that `uses` names".to_owned()),
            None if entry["settings"].is_object() => Err("only Zed can start the server of an extension".to_owned()),
            None => Err("expected a `command`, or a `url` that starts with http".to_owned()),
        }
    }

    pub(super) fn unknown_keys(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let is_known =
            |key: &str| READ.split(' ').chain(IDLE.split(' ')).any(|it| it == key) || restrictions::reads(key);
        members(self.server.fields).filter(move |(key, _)| !is_known(key))
    }

    /// What was left out of a server that is attached all the same.
    pub(super) fn warnings(self) -> impl Iterator<Item = String> {
        let unused = self.unknown_keys().filter(|(_, value)| **value != false);
        self.warnings.into_iter().chain(unused.map(|(key, _)| format!("`{key}` is not used")))
    }

    fn command_line(&self) -> Result<Option<(String, Vec<String>)>, String> {
        // opencode writes the program and its arguments as one list.
        let mut words = match &self.fields["command"] {
            Value::Array(_) => self.list("command")?,
            _ => self.first_text(&["command", "cmd", "path"])?.into_iter().collect(),
        };
        if words.first().is_none_or(String::is_empty) {
            return Ok(None);
        }
        let with_home = |word: String| match self.server.dialect {
            Dialect::Pi if word.starts_with("~/") => self.editor_file.with_home(&word).display().to_string(),
            _ => word,
        };
        words.extend(self.list("args")?.into_iter().map(with_home));
        Ok(Some((words.remove(0), words)))
    }

    fn program(&mut self, command: &str, arguments: Vec<String>) -> Result<Program, String> {
        let mut variables = Vec::new();
        if let Some(path) = self.first_text(&["envFile"])? {
            match variables::env_file(&self.editor_file.resolve(&path)) {
                Ok(pairs) => variables = pairs,
                Err(error) => self.warnings.push(format!("its `envFile` cannot be read: {error}")),
            }
        }
        variables.extend([self.pairs(self.fields, "env")?, self.pairs(self.fields, "environment")?].concat());
        variables.extend(self.goose_variables()?);
        let directory =
            self.first_text(&["cwd"])?.map(|cwd| self.editor_file.resolve(&cwd)).or(self.editor_file.project.clone());
        Ok(Program {
            command: self.editor_file.with_home(command).display().to_string(),
            arguments,
            variables,
            directory,
        })
    }

    fn goose_variables(&self) -> Result<Vec<(String, String)>, String> {
        let mut variables = self.pairs(self.fields, "envs")?;
        for name in self.list("env_keys")? {
            if variables.iter().all(|(given, _)| *given != name) {
                let value =
                    variables::goose_secret(&name, self.editor_file).map_err(|lack| format!("it needs {lack}"))?;
                variables.push((name, value));
            }
        }
        Ok(variables)
    }

    fn headers(&mut self) -> Result<http::HeaderMap, String> {
        let lists =
            [(self.fields, "headers"), (self.fields, "http_headers"), (&self.fields["requestOptions"], "headers")];
        let mut pairs =
            lists.map(|(object, key)| self.pairs(object, key)).into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        for (name, variable) in self.pairs(self.fields, "env_http_headers")? {
            match variables::environment(&variable, self.editor_file) {
                Ok(value) => pairs.push((name, value)),
                Err(lack) => self.warnings.push(format!("the header `{name}` is not sent: it needs {lack}")),
            }
        }
        let token = match self.first_text(&["bearer_token_env_var"])? {
            Some(name) => {
                Some(variables::environment(&name, self.editor_file).map_err(|lack| format!("it needs {lack}"))?)
            }
            None => self.first_text(&["apiKey"])?,
        };
        pairs.extend(token.map(|token| ("Authorization".to_owned(), format!("Bearer {token}"))));

        let mut headers = http::HeaderMap::new();
        for (name, value) in pairs {
            let (name, value) = header(&name, &value).ok_or_else(|| format!("`{name}` is no valid header"))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    fn first_text(&self, keys: &[&str]) -> Result<Option<String>, String> {
        keys.iter().find(|key| !self.fields[key].is_null()).map(|key| self.expand(key, &self.fields[key])).transpose()
    }

    fn list(&self, key: &str) -> Result<Vec<String>, String> {
        match &self.fields[key] {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items.iter().map(|item| self.expand(key, item)).collect(),
            _ => Err(format!("`{key}` must be an array")),
        }
    }

    fn pairs(&self, object: &Value, key: &str) -> Result<Vec<(String, String)>, String> {
        if !object[key].is_null() && !object[key].is_object() {
            return Err(format!("`{key}` must be an object"));
        }
        members(&object[key]).map(|(name, value)| Ok((name.clone(), self.expand(key, value)?))).collect()
    }

    fn expand(&self, key: &str, value: &Value) -> Result<String, String> {
        let expanded = match (value, self.server.dialect, key) {
            (Value::String(text), Dialect::Pi, "env" | "headers") if text.starts_with('!') => {
                Err("the output of a command, which tooljig does not run; write ${NAME} in its place".to_owned())
            }
            (Value::String(text), Dialect::Goose, "headers" | "uri") => {
                let own = self.goose_variables()?;
                let variable = &|name: &str| own.iter().find(|(given, _)| given == name).map(|(_, it)| it.clone());
                let editor_file = EditorFile::new(
                    self.editor_file.file.clone(),
                    Surroundings { home: None, directory: None, variable },
                );
                variables::expand(text, Dialect::Gemini, &editor_file)
            }
            (Value::String(text), dialect, _) => variables::expand(text, dialect, self.editor_file),
            (Value::Number(_) | Value::Bool(_), ..) => Ok(value.to_string()),
            _ => return Err(format!("expected text in `{key}`")),
        };
        expanded.map_err(|lack| format!("`{key}` needs {lack}"))
    }
}
