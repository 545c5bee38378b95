//! The settings that turn a whole server off.

use serde_json::Value;

use super::{dotted, plain_key, switch};
use crate::attach::mcp_file::dialect::Server;
use crate::attach::mcp_file::document::{items, members};

/// Keys of a server's entry, each with the value that lets it run. Jan writes `active`, and Cherry Studio `isActive`.
pub(super) const SWITCHES: [(&str, bool); 4] =
    [("disabled", false), ("enabled", true), ("active", true), ("isactive", true)];

/// The same for all servers of a file: VS Code's, Zed's and Gemini CLI's.
const MAIN_SWITCHES: [(&str, bool); 5] = [
    ("/chat.mcp.enabled", true),
    ("/settings/chat.mcp.enabled", true),
    ("/disable_ai", false),
    ("/agent/enabled", true),
    ("/admin/mcp/enabled", true),
];
/// VS Code runs the servers of its settings only if this is `all`.
const ACCESS: [&str; 2] = ["/chat.mcp.access", "/settings/chat.mcp.access"];

/// Lists of servers, of Gemini CLI, Qwen Code and Claude Code.
const DENY_LISTS: [&str; 5] =
    ["/mcp/excluded", "/excludeMCPServers", "/disabledMcpServers", "/disabledMcpjsonServers", "/deniedMcpServers"];
const ALLOW_LISTS: [&str; 3] = ["/mcp/allowed", "/allowMCPServers", CLAUDE_ALLOW_LIST];
/// The only one that allows nothing when it is empty.
const CLAUDE_ALLOW_LIST: &str = "/allowedMcpServers";

/// Fails, with the reason, if the server is turned off.
pub(super) fn check(server: &Server<'_>, settings: &[&Value]) -> Result<(), String> {
    for (key, value) in members(server.fields) {
        if let Some((_, on)) = SWITCHES.iter().find(|(name, _)| *name == plain_key(key)) {
            check_switch(key, value, *on)?;
        }
    }
    for settings in settings {
        let at = |pointer: &'static str| Some((pointer, settings.pointer(pointer).filter(|it| !it.is_null())?));
        for (pointer, on) in MAIN_SWITCHES {
            at(pointer).map_or(Ok(()), |(_, value)| check_switch(&dotted(pointer), value, on))?;
        }
        let lists = |list: &Value| items(list).chain([list]).any(|item| is_meant(server, item, true));
        let omits = |pointer: &str, list: &Value| {
            let is_unset = list.as_array().is_some_and(Vec::is_empty) && pointer != CLAUDE_ALLOW_LIST;
            !is_unset && !items(list).any(|item| is_meant(server, item, false))
        };
        let closed = ACCESS.into_iter().filter_map(at).filter(|(_, access)| *access != "all");
        let denied = DENY_LISTS.into_iter().filter_map(at).filter(|(_, list)| lists(list));
        // In opencode's and Crush's files, `mcp.allowed` would be a server.
        let omitted = ALLOW_LISTS.into_iter().filter_map(at).filter(|(at, list)| !list.is_object() && omits(at, list));
        if let Some((pointer, _)) = closed.chain(denied).chain(omitted).next() {
            return Err(turned_off(&dotted(pointer)));
        }
    }
    Ok(())
}

fn check_switch(key: &str, value: &Value, on: bool) -> Result<(), String> {
    match switch(value) {
        Some(position) if position != on => Err(turned_off(key)),
        None if !value.is_null() => Err(format!("`{key}` must be true or false")),
        _ => Ok(()),
    }
}

fn turned_off(key: &str) -> String {
    format!("`{key}` turns it off")
}

/// Whether an item of a list means `server`. Claude Code also knows one by its command or its URL.
fn is_meant(server: &Server<'_>, item: &Value, ignores_case: bool) -> bool {
    let fields = server.transport();
    let matches = |pattern: &Value, text: Option<&str>| {
        let fold = |text: &str| if ignores_case { text.to_lowercase() } else { text.to_owned() };
        // A pattern that cannot be read denies, and does not allow.
        let test =
            |(pattern, text)| super::rule(&fold(pattern), true).map_or(ignores_case, |it| it.matches(&fold(text)));
        pattern.as_str().zip(text).is_some_and(test)
    };
    let command = [&fields["command"]].into_iter().chain(items(&fields["args"]));
    [item, &item["serverName"]].into_iter().any(|name| *name == *server.name || matches(name, Some(&server.name)))
        || matches(&item["serverUrl"], fields["url"].as_str())
        || items(&item["serverCommand"]).eq(command)
}
