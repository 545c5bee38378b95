//! Each case has one server, `my.db`, with three tools.

use serde_json::{Value, json};

use super::Home;
use crate::attach::ToolDeclaration;

const ALL: &str = "read wipe wipe.all";
const OFF: &str = "not attached";
const IN_DOUBT: &str = "no tools, for a rule that is not understood";

fn allowed(home: &Home, name: &str) -> String {
    let servers = home.read_from("work", name).unwrap();
    let Some(server) = servers.usable.first() else {
        assert!(servers.warnings[0].starts_with("server my-db is not attached: "), "{:?}", servers.warnings);
        return OFF.to_owned();
    };
    let tool = |name: &str| {
        let annotations = Some(json!({"readOnlyHint": name == "read"}));
        ToolDeclaration { name: name.to_owned(), annotations, ..ToolDeclaration::default() }
    };
    let tools: Vec<_> = ALL.split(' ').map(tool).collect();
    let Ok(allowed) = server.filter.allowed(&tools.iter().collect::<Vec<_>>()) else { return IN_DOUBT.to_owned() };
    ALL.split(' ').filter(|tool| allowed.contains(*tool)).collect::<Vec<_>>().join(" ")
}

/// `file`, with the server under `section` and `entry`'s keys in it.
fn file(mut file: Value, section: &str, mut entry: Value) -> String {
    entry["command"] = "serve".into();
    file[section]["my.db"] = entry;
    file.to_string()
}

#[track_caller]
fn assert_allows(text: &str, expected: &str) {
    assert_eq!(allowed(&Home::with(&[("a.json", text)]), "a.json"), expected, "{text}");
}

#[track_caller]
fn assert_settings<const N: usize>(section: &str, cases: [(Value, &str); N]) {
    for (settings, expected) in cases {
        assert_allows(&file(settings, section, json!({})), expected);
    }
}

#[test]
fn in_a_servers_entry() {
    for (entry, expected) in [
        (json!({"disabled": false, "enabled": true, "disabledTools": [], "includeTools": null}), ALL),
        (json!({"alwaysAllow": ["read"], "autoApprove": []}), ALL),
        (json!({"enabled": false}), OFF),
        (json!({"disabled": "True"}), OFF),
        (json!({"disabled": "perhaps"}), OFF),
        (json!({"isActive": false}), OFF),
        (json!({"sandboxEnabled": true}), OFF),
        (json!({"environment_id": "cloud"}), OFF),
        (json!({"disabledTools": ["wipe"]}), "read wipe.all"),
        (json!({"disabledTools": ["wipe", "[a", "b]{"]}), IN_DOUBT),
        (json!({"disabledTools": "wipe"}), OFF),
        (json!({"excludeTools": ["wipe**"], "includeTools": ["read(path)", "wipe"]}), "read"),
        (json!({"includeTools": ["wipe_all"]}), ""),
        (json!({"enabled_tools": ["read", "wipe"], "disabled_tools": ["wipe"]}), "read"),
        (json!({"enabled_tools": []}), ""),
        (json!({"tools": ["*"]}), ALL),
        (json!({"tools": ["read"]}), "read"),
        (json!({"tools": {"wipe": {"approval_mode": "prompt"}, "wipe.all": {"enabled": false}}}), "read"),
        (json!({"default_tools_approval_mode": "writes", "tools": {"read": {"approval_mode": "approve"}}}), "read"),
    ] {
        for section in ["mcpServers", "mcp_servers"] {
            assert_allows(&file(json!({}), section, entry.clone()), expected);
        }
    }
}

#[test]
fn a_denial_that_matches_no_tool_forbids_what_it_may_mean() {
    for (entry, expected) in [
        (json!({"disabledTools": ["Wipe-All"]}), "read wipe"),
        (json!({"excludeTools": ["WIPE*"]}), "read"),
        (json!({"disabledTools": ["erase"]}), IN_DOUBT),
        (json!({"disabledTools": ["wipe, wipe.all"]}), IN_DOUBT),
        (json!({"tools": {"erase": {"approval_mode": "prompt"}}}), IN_DOUBT),
        (json!({"includeTools": ["read", "gone"]}), "read"),
    ] {
        assert_allows(&file(json!({}), "mcpServers", entry), expected);
    }
    let deny = |name: &str| json!({"permissions": {"deny": [name]}});
    assert_settings("mcpServers", [(deny("mcp__my_db__erase"), IN_DOUBT), (deny("mcp__other__erase"), ALL)]);
}

#[test]
fn a_key_that_is_not_known_forbids_if_it_may_restrict() {
    for (entry, expected) in [
        (json!({"readOnly": true}), OFF),
        (json!({"allowWrites": false}), OFF),
        (json!({"tool_policy": {"default": "ask"}}), OFF),
        (json!({"mode": "read-only"}), OFF),
        (json!({"tabu": ["wipe"]}), IN_DOUBT),
        (json!({"readOnly": false, "hiddenTools": [], "tool_timeout_sec": 5, "tags": ["sql"]}), ALL),
        (json!({"icon": "https://a.test/block.png", "note": "do not hide", "oauth": {"clientId": "a"}}), ALL),
    ] {
        assert_allows(&file(json!({}), "mcpServers", entry), expected);
    }
    assert_settings(
        "mcpServers",
        [
            (json!({"blockedTools": ["wipe", "my.db__wipe.all", "shell"]}), "read"),
            (json!({"hiddenServers": ["my.db"]}), ""),
            (json!({"files.exclude": {"*": true}}), ALL),
        ],
    );
}

#[test]
fn a_hook_forbids_the_tools_that_it_guards() {
    let hook = |matcher: Value| json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": []}]}});
    let cases =
        [("Bash|Edit", ALL), ("mcp__my_db__wipe", "read wipe.all"), ("mcp__.*__wipe.*", "read"), ("*", ""), ("", "")];
    assert_settings("mcpServers", cases.map(|(matcher, expected)| (hook(matcher.into()), expected)));
}

#[test]
fn pi() {
    for (entry, expected) in [
        (json!({"exposure": "deferred", "toolExposure": {"read": "direct"}}), ALL),
        (json!({"exposure": "hidden", "toolExposure": {"read": "codemode"}}), "read"),
        (json!({"toolExposure": {"wipe.*": "direct", "wi*": "hidden", "wipe.all": "hidden"}}), "read"),
        (json!({"toolExposure": {"wipe.*": "direct", "wi*": "hidden"}}), "read wipe.all"),
        (json!({"exposure": "new"}), OFF),
        (json!({"toolExposure": ["wipe"]}), OFF),
    ] {
        assert_allows(&file(json!({}), "mcpServers", entry), expected);
    }
    let list = file(json!({}), "mcpServers", json!({}));
    for (entry, expected) in [(json!({"enabled": false}), OFF), (json!({"toolExposure": {"wi*": "hidden"}}), "read")] {
        let project = json!({"mcpServers": {"my.db": entry}}).to_string();
        let home = Home::with(&[(".pi/agent/mcp.json", &list), ("work/.pi/mcp.json", &project)]);
        assert_eq!(allowed(&home, ".pi/agent/mcp.json"), expected);
    }
}

#[test]
fn goose() {
    for (mode, available, permissions, expected) in [
        ("auto", "", "", ALL),
        ("auto", "read, wipe", "user: {never_allow: [my.db__wipe], ask_before: [other__read]}", "read"),
        ("smart_approve", "", "user: {always_allow: [my.db__wipe]}", "read wipe"),
        ("approve", "", "", ""),
        ("chat", "", "", OFF),
    ] {
        let entry = format!("{{type: stdio, cmd: serve, available_tools: [{available}]}}");
        let config = format!("GOOSE_MODE: {mode}\nextensions:\n  my.db: {entry}");
        let home = Home::with(&[("config.yaml", &config), ("permission.yaml", permissions)]);
        assert_eq!(allowed(&home, "config.yaml"), expected, "{mode}");
    }
}

#[test]
fn crush() {
    assert_allows(&file(json!({}), "mcp", json!({"enabled_tools": []})), ALL);
    assert_settings("mcp", [(json!({"options": {"disabled_tools": ["read", "mcp_my.db_wipe"]}}), "read wipe.all")]);
}

#[test]
fn opencode() {
    let deny_all = json!({"action": "*", "resource": "*", "effect": "deny"});
    assert_settings(
        "mcp",
        [
            (json!({"tools": {"read": false, "other_*": false}, "permission": {"bash": {"rm *": "deny"}}}), ALL),
            (json!({"tools": {"my_db*": false, "my_db_read": true}}), "read"),
            (json!({"tools": {"my_db_wipe_all": false}, "permission": "allow"}), "read wipe"),
            (
                json!({"tools": {"my_db*": false}, "agent": {"build": {"tools": {"*_re?d": true}}, "plan": {"tools": {"*": true}}}}),
                "read",
            ),
            (json!({"default_agent": "safe", "agent": {"safe": {"permission": {"*_wipe*": "deny"}}}}), "read"),
            (json!({"permission": "ask"}), ""),
            (json!({"permission": {"*": "deny", "my_db_read": "allow", "my_db_wipe": {"a": "allow"}}}), "read"),
            (json!({"permission": {"my_db_wipe": {"*": "ask"}}}), "read wipe.all"),
            (json!({"permissions": [deny_all, {"action": "my_db_read", "resource": "*", "effect": "allow"}]}), "read"),
        ],
    );
}

#[test]
fn zed() {
    let profile = |on: Value| json!({"context_servers": {"my.db": {"tools": on}}});
    let permissions =
        |default, tools: Value| json!({"agent": {"tool_permissions": {"default": default, "tools": tools}}});
    assert_settings(
        "context_servers",
        [
            (json!({"agent": {"profiles": {"write": profile(json!({"wipe": false}))}}}), "read wipe.all"),
            (json!({"agent": {"default_profile": "a", "profiles": {"a": profile(json!({"read": true}))}}}), "read"),
            (json!({"agent": {"default_profile": "a", "profiles": {"a": {"enable_all_context_servers": true}}}}), ALL),
            (json!({"agent": {"default_profile": "minimal"}}), ""),
            (permissions("confirm", json!({"mcp:other:read": {"default": "deny"}})), ALL),
            (
                permissions(
                    "allow",
                    json!({"mcp:my.db:wipe": {"default": "deny"}, "mcp:my.db:wipe.all": {"default": "confirm"}}),
                ),
                "read",
            ),
            (permissions("deny", json!({"mcp:my.db:read": {"default": "allow"}})), "read"),
            (json!({"disable_ai": true}), OFF),
        ],
    );
}

#[test]
fn gemini_claude_and_vs_code() {
    assert_settings(
        "mcpServers",
        [
            (json!({"mcp": {"allowed": [], "excluded": ["other"]}, "tools": {"sandbox": false}}), ALL),
            (json!({"mcp": {"allowed": ["my.db"]}, "chat.mcp.access": "all"}), ALL),
            (json!({"mcp": {"allowed": ["other"]}}), OFF),
            (json!({"mcp": {"excluded": ["My.DB"]}}), OFF),
            (json!({"tools": {"exclude": ["wipe", "my.db__wipe.all"]}}), "read"),
            (json!({"permissions": {"deny": ["read", "mcp__my_db__wipe"], "ask": ["mcp__my_db__wipe_*"]}}), "read"),
            (json!({"permissions": {"deny": ["mcp__my_db"]}}), ""),
            (json!({"permissions": {"deny": ["mcp__my", "Bash(*)"]}}), ALL),
            (json!({"deniedMcpServers": [{"serverCommand": ["serve"]}]}), OFF),
            (json!({"allowedMcpServers": [{"serverName": "my.db"}]}), ALL),
            (json!({"allowedMcpServers": []}), OFF),
            (json!({"chat.mcp.access": "none"}), OFF),
            (json!({"chat.mcp.enabled": false}), OFF),
        ],
    );
}

#[test]
fn in_the_files_beside_the_list() {
    let list = file(json!({}), "mcpServers", json!({}));
    let deny = r#"{"permissions": {"deny": ["mcp__my_db__wipe*"]}}"#;
    for (name, companion, text, expected) in [
        ("app/.mcp.json", "app/.claude/settings.json", deny, "read"),
        ("app/.mcp.json", "other/.claude/settings.json", deny, ALL),
        ("app/.mcp.json", "app/.claude/settings.local.json", r#"{"disabledMcpjsonServers": ["my.db"]}"#, OFF),
        (".claude.json", ".claude/settings.json", deny, "read"),
        (".gemini/settings.json", ".gemini/mcp-server-enablement.json", r#"{"my.db": {"enabled": false}}"#, OFF),
    ] {
        assert_eq!(allowed(&Home::with(&[(name, &list), (companion, text)]), name), expected, "{companion}");
    }

    let home = Home::with(&[("app/.mcp.json", &list)]);
    let projects = json!({"projects": {home.path("app").to_str().unwrap(): {"disabledMcpServers": ["my.db"]}}});
    std::fs::write(home.path(".claude.json"), projects.to_string()).unwrap();
    assert_eq!(allowed(&home, "app/.mcp.json"), OFF);
    std::fs::write(home.path(".claude.json"), "{").unwrap();
    assert!(home.read_from("work", "app/.mcp.json").err().unwrap().contains("may forbid some of its tools"));
}
