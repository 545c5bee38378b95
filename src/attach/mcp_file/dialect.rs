//! Where in its file each editor lists servers, and how it writes variables there.

use serde_json::Value;

use super::document::{items, members};
use super::location::EditorFile;

/// Keys of `mcp` that are settings of VS Code, Gemini CLI or opencode 2, and no servers.
const MCP_SETTINGS: [&str; 7] = ["allowed", "excluded", "inputs", "sandbox", "serverCommand", "servers", "timeout"];

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Dialect {
    /// `${NAME}`: VS Code, Claude, Cursor, Cline and most others.
    Common,
    /// `$NAME` too, which stays if it is not set: Gemini CLI and Qwen Code.
    Gemini,
    /// As Gemini CLI's, and `!command` for a whole value.
    Pi,
    /// `${NAME}` and `$NAME` in headers and the URL, from the server's own variables.
    Goose,
    /// A shell's `$NAME`, `${NAME}` and `$(command)`.
    Crush,
    /// `{env:NAME}` and `{file:PATH}`.
    Opencode,
    /// `${{ secrets.NAME }}`.
    Continue,
    /// No variables: Codex and Zed.
    Literal,
}

pub(super) struct Server<'a> {
    /// As the file has it, since its rules use this name.
    pub(super) name: String,
    pub(super) fields: &'a Value,
    pub(super) dialect: Dialect,
}

impl<'a> Server<'a> {
    /// A part of goose itself, which no other program can start.
    pub(super) fn is_builtin(&self) -> bool {
        self.dialect == Dialect::Goose
            && ["builtin", "platform", "frontend"].iter().any(|it| self.fields["type"] == *it)
    }

    /// The object that says how to reach the server. Cline and Continue may nest it, as Zed once did.
    pub(super) fn transport(&self) -> &'a Value {
        let nested = [&self.fields["transport"], &self.fields["command"]].into_iter().find(|it| it.is_object());
        nested.unwrap_or(self.fields)
    }
}

/// The servers of every section. `None` if the file has no section for servers.
pub(super) fn servers<'a>(file: &'a Value, editor_file: &EditorFile<'_>) -> Option<Vec<Server<'a>>> {
    let common = match () {
        () if editor_file.is_in(&[".gemini", ".qwen"]) => Dialect::Gemini,
        () if editor_file.is_of_pi() || file["$schema"].as_str().is_some_and(|it| it.contains("//pi.dev/")) => {
            Dialect::Pi
        }
        () => Dialect::Common,
    };
    let sections = [
        ("/mcpServers", common),
        ("/mcpServers", Dialect::Continue),
        ("/servers", Dialect::Common),
        ("/mcp.servers", Dialect::Common),
        ("/settings/mcp/servers", Dialect::Common),
        ("/mcp_servers", Dialect::Literal),
        ("/context_servers", Dialect::Literal),
        ("/experimental/modelContextProtocolServers", Dialect::Continue),
    ];
    let found = sections.into_iter().filter_map(|(pointer, dialect)| section(file.pointer(pointer)?, dialect));
    found.chain(mcp_section(&file["mcp"])).chain(extensions(&file["extensions"])).reduce(|mut all, more| {
        all.extend(more);
        all
    })
}

fn section(section: &Value, dialect: Dialect) -> Option<Vec<Server<'_>>> {
    match section {
        Value::Object(_) if dialect != Dialect::Continue => {
            Some(members(section).map(|(name, fields)| Server { name: name.clone(), fields, dialect }).collect())
        }
        // Only Continue writes a list. One under `servers` is an OpenAPI document's.
        Value::Array(_) if dialect == Dialect::Continue => {
            let name = |fields: &Value| fields["name"].as_str().or(fields["uses"].as_str()).unwrap_or("").to_owned();
            Some(items(section).map(|fields| Server { name: name(fields), fields, dialect }).collect())
        }
        _ => None,
    }
}

/// goose has them by name, and its recipes as a list. Other editors have a key of this name for other things.
fn extensions(extensions: &Value) -> Option<Vec<Server<'_>>> {
    let listed = items(extensions).map(|fields| (fields["name"].as_str().unwrap_or_default(), fields));
    let all = members(extensions).map(|(name, fields)| (name.as_str(), fields)).chain(listed);
    let servers = all.filter(|(_, fields)| ["type", "cmd", "uri"].iter().any(|key| fields[key].is_string()));
    let servers = servers.map(|(name, fields)| Server { name: name.to_owned(), fields, dialect: Dialect::Goose });
    Some(servers.collect::<Vec<_>>()).filter(|servers| !servers.is_empty())
}

/// opencode and Crush list servers in `mcp`, and VS Code and opencode 2 in its `servers`.
fn mcp_section(mcp: &Value) -> Option<Vec<Server<'_>>> {
    let is_server = |fields: &Value| ["type", "url", "command"].iter().any(|key| fields[key].is_string());
    let direct = mcp.as_object()?.iter().filter(|(key, it)| is_server(it) || !MCP_SETTINGS.contains(&key.as_str()));
    let nested = members(&mcp["servers"]).filter(|_| !is_server(&mcp["servers"]));
    let all = direct.map(|entry| (entry, Dialect::Crush)).chain(nested.map(|entry| (entry, Dialect::Common)));
    let servers = all.map(|((name, fields), otherwise)| {
        let is_opencode = fields["type"] == "local" || fields["type"] == "remote" || fields["command"].is_array();
        Server { name: name.clone(), fields, dialect: if is_opencode { Dialect::Opencode } else { otherwise } }
    });
    Some(servers.collect())
}
