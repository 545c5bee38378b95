//! The tools that Zed, opencode and goose allow the agent with which they start.

use serde_json::Value;

use super::{FilterRules, names, rule, switch, unreadable};
use crate::attach::mcp_file::document::{items, members};
use crate::attach::{FilterRule, ToolFilter};

/// Zed's default profile, and the only one that has every server's tools unless it says otherwise.
const ZED_PROFILE: &str = "write";
const OPENCODE_AGENT: &str = "build";
/// The key under which the user's rules from goose's `permission.yaml` are put among an editor's settings.
pub(super) const GOOSE_PERMISSIONS: &str = "permission.yaml";

pub(super) fn add_rules(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    // `assistant` is Zed's old name for `agent`.
    for agent in [&settings["agent"], &settings["assistant"]] {
        filter.add_own(zed_profile(server, agent)?);
        filter.add_own(zed_permissions(server, &agent["tool_permissions"])?);
    }
    let agent = settings["default_agent"].as_str().unwrap_or(OPENCODE_AGENT);
    let scopes = [settings, &settings["mode"][agent], &settings["agent"][agent], &settings["agents"][agent]];
    // opencode's releases merge `tools` and `permission` in different orders, so a tool must pass both.
    filter.add_shared(&format!("{server}_"), opencode_tools(&scopes)?);
    filter.add_shared(&format!("{server}_"), opencode_permissions(&scopes)?);
    Ok(())
}

/// goose's mode holds for each tool that has no permission of its own.
pub(super) fn goose(settings: &[&Value]) -> FilterRules {
    let mode = settings.iter().find_map(|settings| settings["GOOSE_MODE"].as_str()).unwrap_or("auto");
    let mut rules = match mode {
        "auto" => Vec::new(),
        "smart_approve" => vec![FilterRule::forbid_all_but_read_only().map_err(unreadable)?],
        "approve" => vec![rule("*", false)?],
        _ => return Err("`GOOSE_MODE` turns it off".to_owned()),
    };
    for permissions in settings.iter().filter_map(|settings| settings.get(GOOSE_PERMISSIONS)) {
        for (list, allows) in [("always_allow", true), ("ask_before", false), ("never_allow", false)] {
            rules.extend(
                names(list, &permissions[list])?.into_iter().map(|it| rule(it, allows)).collect::<FilterRules>()?,
            );
        }
    }
    Ok(rules)
}

fn zed_profile(server: &str, agent: &Value) -> FilterRules {
    let name = agent["default_profile"].as_str().unwrap_or(ZED_PROFILE);
    let profile = &agent["profiles"][name];
    let has_all = switch(&profile["enable_all_context_servers"]).unwrap_or(name == ZED_PROFILE);
    let tools =
        members(&profile["context_servers"][server]["tools"]).map(|(tool, on)| rule(tool, switch(on) == Some(true)));
    (!has_all).then(|| rule("*", false)).into_iter().chain(tools).collect()
}

/// Zed confirms every call unless it is told otherwise, so `confirm` forbids only where it is one tool's own rule.
fn zed_permissions(server: &str, permissions: &Value) -> FilterRules {
    let mut rules: Vec<_> = (permissions["default"] == "deny").then(|| rule("*", false)).into_iter().collect();
    for (name, own) in members(&permissions["tools"]) {
        let Some(tool) = name.strip_prefix(&format!("mcp:{server}:")) else { continue };
        let has_patterns = ["always_deny", "always_confirm"].iter().any(|key| items(&own[key]).next().is_some());
        let mode = [&own["default"], &own["default_mode"]].into_iter().find(|mode| !mode.is_null());
        rules.extend(if has_patterns { Some(false) } else { mode.map(|it| it == "allow") }.map(|it| rule(tool, it)));
    }
    rules.into_iter().collect()
}

fn opencode_tools(scopes: &[&Value]) -> FilterRules {
    let switches = scopes.iter().flat_map(|scope| members(&scope["tools"]));
    switches.filter_map(|(pattern, on)| Some(rule(pattern, switch(on)?))).collect()
}

fn opencode_permissions(scopes: &[&Value]) -> FilterRules {
    let mut rules = Vec::new();
    // A rule that allows only some resources is skipped, since an MCP call has no resource.
    let mut add = |tools: &str, resource: &str, effect: &Value| {
        if resource == "*" || effect != "allow" {
            rules.push(rule(tools, effect == "allow"));
        }
    };
    for scope in scopes {
        match &scope["permission"] {
            Value::Null => {}
            Value::Object(by_tool) => {
                for (tools, effect) in by_tool {
                    match effect {
                        Value::Object(by_resource) => {
                            by_resource.iter().for_each(|(it, effect)| add(tools, it, effect));
                        }
                        _ => add(tools, "*", effect),
                    }
                }
            }
            effect => add("*", "*", effect),
        }
        // opencode 2.
        for item in items(&scope["permissions"]) {
            add(item["action"].as_str().unwrap_or("*"), item["resource"].as_str().unwrap_or("*"), &item["effect"]);
        }
    }
    rules.into_iter().collect()
}
