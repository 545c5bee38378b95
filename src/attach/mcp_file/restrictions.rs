//! The ways in which editors turn a server off or forbid a tool.
//!
//! Every editor's way counts in every file. A rule that the user be asked first forbids the tool, since tooljig cannot
//! ask. So does a hook, which it cannot run. A rule that cannot be read keeps the whole server out.

mod agents;
mod servers;
mod unknown;

use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::dialect::{Dialect, Server};
use super::document::{self, members};
use super::location::EditorFile;
use crate::attach::{FilterRule, ToolFilter};

/// Keys of a server's entry, in lower case and without `_` or `-`.
const ALLOW_LISTS: [&str; 4] = ["allowedtools", "availabletools", "enabledtools", "includetools"];
const DENY_LISTS: [&str; 5] =
    ["blockedtools", "disabledautoapprovetools", "disabledtools", "disallowedtools", "excludetools"];
/// These count only as they are spelt here.
const MODES: [&str; 4] = ["default_tools_approval_mode", "exposure", "toolExposure", "tools"];

/// Lists of forbidden tools outside a server's entry, each with the prefixes that a name has there. `@` is the server.
const OUTER_DENY_LISTS: [(&str, &[&str]); 6] = [
    // Claude Code and Qwen Code.
    ("/permissions/deny", &["mcp__@__"]),
    ("/permissions/ask", &["mcp__@__"]),
    // Gemini CLI and Qwen Code, whose names for tools have changed between releases.
    ("/tools/exclude", GEMINI_PREFIXES),
    ("/tools/disabled", GEMINI_PREFIXES),
    ("/excludeTools", GEMINI_PREFIXES),
    // Crush.
    ("/options/disabled_tools", &["mcp_@_"]),
];
const GEMINI_PREFIXES: &[&str] = &["", "@__", "mcp_@_", "mcp__@__"];

type FilterRules = Result<Vec<FilterRule>, String>;

/// The tools of `server` that its entry and all of `settings` allow, or why it must not run at all.
pub(super) fn filter<'a>(
    server: &Server<'_>,
    unknown_keys: impl Iterator<Item = (&'a String, &'a Value)>,
    settings: &[&Value],
) -> Result<ToolFilter, String> {
    servers::check(server, settings)?;
    let mut filter = ToolFilter::default();
    add_entry(&mut filter, server)?;
    for (key, value) in unknown_keys {
        unknown::add_entry_key(&mut filter, key, value)?;
    }
    for (index, settings) in settings.iter().enumerate() {
        // A project's file can restrict a server of the user's, by an entry of the same name.
        if let Some(fields) = settings["mcpServers"].get(&server.name).filter(|_| index > 0) {
            let other = Server { name: server.name.clone(), fields, dialect: server.dialect };
            servers::check(&other, &[])?;
            add_entry(&mut filter, &other)?;
        }
        add_outer_lists(&mut filter, &server.name, settings)?;
        add_hooks(&mut filter, &server.name, settings)?;
        agents::add_rules(&mut filter, &server.name, settings)?;
        unknown::add_file_keys(&mut filter, &server.name, settings)?;
    }
    if server.dialect == Dialect::Goose {
        filter.add_shared(&format!("{}__", server.name.to_lowercase().replace(' ', "")), agents::goose(settings)?);
    }
    Ok(filter)
}

fn add_entry(filter: &mut ToolFilter, server: &Server<'_>) -> Result<(), String> {
    for (key, value) in members(server.fields).filter(|(_, value)| !value.is_null()) {
        let kind = plain_key(key);
        if DENY_LISTS.contains(&kind.as_str()) {
            filter.add_own(names(key, value)?.into_iter().map(|name| rule(name, false)).collect::<FilterRules>()?);
        // Copilot CLI's `tools` is a list, and Codex's is a table.
        } else if ALLOW_LISTS.contains(&kind.as_str()) || (kind == "tools" && !value.is_object()) {
            let allowed = names(key, value)?;
            // Crush and goose read an empty list as no list. For the others it allows nothing.
            if !(allowed.is_empty() && matches!(server.dialect, Dialect::Crush | Dialect::Goose)) {
                let rules = allowed.into_iter().map(|name| rule(name, true));
                filter.add_own([rule("*", false)].into_iter().chain(rules).collect::<FilterRules>()?);
            }
        }
    }
    filter.add_own(codex_approvals(server.fields)?);
    filter.add_own(exposures(server.fields)?);
    Ok(())
}

/// Whether this key of a server's entry is one that [`filter`] reads.
pub(super) fn reads(key: &str) -> bool {
    let switches = servers::SWITCHES.map(|(key, _)| key);
    MODES.contains(&key) || ALLOW_LISTS.iter().chain(&DENY_LISTS).chain(&switches).any(|it| *it == plain_key(key))
}

/// The settings that Claude Code, Gemini CLI, pi and goose keep apart from their list of servers.
pub(super) fn companions(file: &Value, editor_file: &EditorFile<'_>) -> Result<Vec<Value>, String> {
    let (home, workspace) = (editor_file.surroundings.home.as_deref(), editor_file.workspace());
    let read = |path: PathBuf| match document::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
        tree => tree.map_err(|error| format!("{}, which may forbid some of its tools: {error}", path.display())),
    };
    let mut found = Vec::new();
    if editor_file.is_named(&[".mcp.json", ".claude.json"]) {
        for folder in [home, workspace].into_iter().flatten() {
            found.push(read(folder.join(".claude/settings.json"))?);
            found.push(read(folder.join(".claude/settings.local.json"))?);
        }
        let user = home
            .filter(|_| editor_file.is_named(&[".mcp.json"]))
            .map(|it| read(it.join(".claude.json")))
            .transpose()?;
        let projects = members(&user.as_ref().unwrap_or(file)["projects"]);
        found.extend(projects.filter(|(folder, _)| workspace == Some(folder.as_ref())).map(|(_, it)| it.clone()));
    }
    if let Some(home) = home.filter(|_| editor_file.is_in(&[".gemini"])) {
        found.push(read(home.join(".gemini/settings.json"))?);
        let switches = read(home.join(".gemini/mcp-server-enablement.json"))?;
        let off: Vec<_> = members(&switches).filter(|(_, it)| it["enabled"] == false).map(|(name, _)| name).collect();
        found.push(json!({"mcp": {"excluded": off}}));
    }
    if let Some(workspace) = workspace.filter(|_| editor_file.is_of_pi() && editor_file.project.is_none()) {
        found.push(read(workspace.join(".pi/mcp.json"))?);
    }
    if file.get("extensions").is_some() {
        found.push(json!({agents::GOOSE_PERMISSIONS: read(editor_file.folder().join("permission.yaml"))?["user"]}));
    }
    Ok(found)
}

fn add_outer_lists(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    for (pointer, prefixes) in OUTER_DENY_LISTS {
        let Some(list) = settings.pointer(pointer) else { continue };
        let denied = names(&dotted(pointer), list)?;
        for prefix in prefixes.iter().map(|prefix| prefix.replace('@', server)) {
            // `mcp__files` stands for all of that server's tools.
            let whole = prefix.strip_suffix("__").filter(|it| *it != server).map(ToolFilter::plain_name);
            let pattern = |name| if whole == Some(ToolFilter::plain_name(name)) { "*" } else { name };
            filter.add_shared(&prefix, denied.iter().map(|name| rule(pattern(name), false)).collect::<FilterRules>()?);
        }
    }
    Ok(())
}

/// pi's. An exact name beats a pattern, and the first pattern beats the others.
fn exposures(entry: &Value) -> FilterRules {
    let with = |pattern, exposure: &Value| match exposure.as_str() {
        Some("codemode" | "codemode-deferred" | "deferred" | "direct") => rule(pattern, true),
        Some("hidden") => rule(pattern, false),
        _ => Err("an exposure must be `codemode`, `deferred`, `direct` or `hidden`".to_owned()),
    };
    let by_tool = &entry["toolExposure"];
    if !by_tool.is_null() && !by_tool.is_object() {
        return Err("`toolExposure` must be an object".to_owned());
    }
    let (patterns, exact): (Vec<_>, Vec<_>) = members(by_tool).partition(|(name, _)| name.contains('*'));
    let for_all = Some(&entry["exposure"]).filter(|it| !it.is_null()).map(|exposure| with("*", exposure));
    for_all.into_iter().chain(patterns.into_iter().rev().chain(exact).map(|(name, it)| with(name, it))).collect()
}

/// The editor runs a program of the user's before each call that a hook's `matcher` matches, and that may refuse it.
fn add_hooks(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    for hook in ["PreToolUse", "BeforeTool"].iter().flat_map(|event| document::items(&settings["hooks"][event])) {
        let matcher = hook["matcher"].as_str().unwrap_or_default();
        let is_list = !matcher.is_empty() && matcher.chars().all(|it| it.is_alphanumeric() || "_|".contains(it));
        let regex = if is_list { &format!("^({matcher})$") } else { matcher };
        // `*` is no regular expression, and means every tool.
        let hooked = FilterRule::forbid_matches(regex).or_else(|_| rule("*", false))?;
        for prefix in GEMINI_PREFIXES.iter().filter(|prefix| !prefix.is_empty()) {
            filter.add_shared(&prefix.replace('@', server), vec![hooked.clone()]);
        }
    }
    Ok(())
}

/// Codex's modes are `auto`, `approve`, `prompt` and `writes`. The last two ask.
fn codex_approvals(entry: &Value) -> FilterRules {
    let runs = |mode: &Value| (!mode.is_null()).then(|| mode == "auto" || mode == "approve");
    let mut rules: Vec<_> = runs(&entry["default_tools_approval_mode"]).map(|it| rule("*", it)).into_iter().collect();
    for (tool, settings) in members(&entry["tools"]) {
        let is_off = [settings, &settings["enabled"]].into_iter().any(|it| switch(it) == Some(false));
        rules.extend(if is_off { Some(false) } else { runs(&settings["approval_mode"]) }.map(|it| rule(tool, it)));
    }
    rules.into_iter().collect()
}

/// Editors know the wildcards `*` and `?` at most. What Gemini CLI and Claude Code put in brackets is no part of a name.
fn rule(pattern: &str, allows: bool) -> Result<FilterRule, String> {
    FilterRule::new(pattern.split('(').next().unwrap_or(pattern), allows).map_err(unreadable)
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn unreadable(error: regex::Error) -> String {
    format!("a rule for its tools cannot be read: {error}")
}

fn names<'a>(key: &str, list: &'a Value) -> Result<Vec<&'a str>, String> {
    let names = match list {
        Value::Null => Some(Vec::new()),
        Value::Array(items) => items.iter().map(Value::as_str).collect(),
        _ => None,
    };
    names.ok_or_else(|| format!("`{key}` must be a list of names"))
}

/// A boolean, also as people type one in quotes or in YAML.
fn switch(value: &Value) -> Option<bool> {
    match value.to_string().trim_matches('"').to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn plain_key(key: &str) -> String {
    key.trim().replace(['_', '-'], "").to_ascii_lowercase()
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}
