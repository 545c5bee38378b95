//! The agents that `launch` starts. To add one, write its settings and list it in [`AGENTS`].
//!
//! Each agent gets its settings in a place that outranks the user's own files, and that leaves the rest of those in
//! force. `scripts/checks/clients` holds the real agents to that.

use std::env;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::settings::AgentSetting::{self, Flag, JsonFile, JsonVariable, TextFile, Variable};
use super::target::{KEY_VARIABLE, LaunchTarget, Model, PROVIDER};
use crate::config::folders;

pub(super) struct Agent {
    /// The name of its program.
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    /// Its makers' npm package.
    pub(super) package: &'static str,
    /// Its first request, tools included, at four bytes a token, and any margin that it always keeps free.
    pub(super) prompt_tokens: u64,
    pub(super) settings: fn(&LaunchTarget) -> Vec<AgentSetting>,
}

pub(super) static AGENTS: [Agent; 6] = [
    Agent {
        name: "claude",
        title: "Claude Code",
        package: "@anthropic-ai/claude-code",
        prompt_tokens: 12_000,
        settings: claude,
    },
    Agent { name: "codex", title: "Codex", package: "@openai/codex", prompt_tokens: 10_000, settings: codex },
    Agent { name: "opencode", title: "opencode", package: "opencode-ai", prompt_tokens: 8000, settings: opencode },
    Agent { name: "pi", title: "pi", package: "@earendil-works/pi-coding-agent", prompt_tokens: 5500, settings: pi },
    Agent { name: "qwen", title: "Qwen Code", package: "@qwen-code/qwen-code", prompt_tokens: 19_000, settings: qwen },
    Agent { name: "crush", title: "Crush", package: "@charmland/crush", prompt_tokens: 16_000, settings: crush },
];

fn claude(target: &LaunchTarget) -> Vec<AgentSetting> {
    let LaunchTarget { url, key, model, small, .. } = target;
    let (context, output) = (model.context.to_string(), model.max_output().to_string());
    // JavaScript's timers count milliseconds in 31 bits.
    let patience = target.turn_timeout.as_millis().min(i32::MAX as u128).to_string();
    let variables = [
        ("ANTHROPIC_BASE_URL", url.as_str()),
        ("ANTHROPIC_AUTH_TOKEN", key),
        ("ANTHROPIC_MODEL", &model.name),
        ("ANTHROPIC_DEFAULT_FABLE_MODEL", &model.name),
        ("ANTHROPIC_DEFAULT_OPUS_MODEL", &model.name),
        ("ANTHROPIC_DEFAULT_SONNET_MODEL", &model.name),
        ("ANTHROPIC_DEFAULT_HAIKU_MODEL", &small.name),
        ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", &context),
        ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", &output),
        // It keeps 13,000 tokens free besides the reply's, so in 32,768 its own prompt would set off compaction. With
        // this it compacts when a prompt is refused as too long. A large context has that room to spare.
        ("CLAUDE_CODE_DISABLE_UNKNOWN_MODEL_WINDOW_ENFORCEMENT", if model.context < 64_000 { "1" } else { "" }),
        // A held call shows as pings alone. After ten minutes of those it would drop the reply, and ask again.
        ("CLAUDE_STREAM_IDLE_TIMEOUT_MS", &patience),
        ("API_TIMEOUT_MS", &patience),
        // This makes it ignore the provider and the keys of its settings files, whose variables otherwise beat ours.
        ("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1"),
    ];
    let cleared = [
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_SMALL_FAST_MODEL",
        "CLAUDE_CODE_SUBAGENT_MODEL",
        "CLAUDE_CODE_USE_ANTHROPIC_AWS",
        "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_GATEWAY",
        "CLAUDE_CODE_USE_MANTLE",
        "CLAUDE_CODE_USE_VERTEX",
    ];
    let variables = variables.into_iter().chain(cleared.map(|name| (name, "")));
    // The file is for what that switch does not cover: the context size, and releases that lack the switch.
    let env: Map<_, _> = variables.clone().map(|(name, value)| (name.to_owned(), value.into())).collect();
    let file = target.folder.join("settings.json");
    // Only Anthropic's servers can search.
    let json = json!({"apiKeyHelper": "", "env": env, "permissions": {"deny": ["WebSearch"]}});
    let settings = [JsonFile { path: file.clone(), json, stands_in_for: None }, Flag("--settings", file.into())];
    variables.map(|(name, value)| Variable(name, value.into())).chain(settings).collect()
}

fn codex(target: &LaunchTarget) -> Vec<AgentSetting> {
    let LaunchTarget { key, model, small, .. } = target;
    let catalogue = target.folder.join("models.json");
    let keys = [
        ("model_catalog_json", json!(catalogue.to_string_lossy())),
        ("model_provider", json!(PROVIDER)),
        ("model_providers.tooljig.name", json!(PROVIDER)),
        ("model_providers.tooljig.base_url", json!(target.openai_url())),
        ("model_providers.tooljig.env_key", json!(KEY_VARIABLE)),
        ("model", json!(model.name)),
        ("model_context_window", json!(model.context)),
        ("review_model", json!(model.name)),
        ("memories.extract_model", json!(small.name)),
        ("memories.consolidation_model", json!(model.name)),
    ];
    // JSON's strings and numbers are TOML's too.
    let flags = keys.map(|(name, value)| Flag("-c", format!("{name}={value}").into()));
    let file = JsonFile { path: catalogue, json: super::codex::catalogue(target), stands_in_for: None };
    [file, Variable(KEY_VARIABLE, key.into())].into_iter().chain(flags).collect()
}

fn opencode(target: &LaunchTarget) -> Vec<AgentSetting> {
    let entry = |model: &Model| {
        let limit = json!({"context": model.context, "output": model.max_output()});
        (model.name.clone(), json!({"limit": limit, "modalities": {"input": model.inputs(), "output": ["text"]}}))
    };
    let [main, small] = [&target.model, &target.small].map(|model| format!("{PROVIDER}/{}", model.name));
    // A model that the user has set for one of these agents would beat the `model` below.
    let agents = ["build", "plan", "general", "explore", "compaction"].map(|name| (name, &main));
    let agents = agents.into_iter().chain(["title", "summary"].map(|name| (name, &small)));
    let config = json!({
        "provider": {PROVIDER: {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": target.openai_url(), "apiKey": format!("{{env:{KEY_VARIABLE}}}")},
            "models": target.models().map(entry).collect::<Map<_, _>>(),
        }},
        "enabled_providers": [PROVIDER],
        "model": main,
        "small_model": small,
        "agent": agents.map(|(name, model)| (name.to_owned(), json!({"model": model}))).collect::<Map<_, _>>(),
    });
    vec![Variable(KEY_VARIABLE, (&target.key).into()), JsonVariable("OPENCODE_CONFIG_CONTENT", config)]
}

/// pi reads providers and settings only from the user's own files, so an extension brings ours.
fn pi(target: &LaunchTarget) -> Vec<AgentSetting> {
    /// pi shortens a reply so that this many tokens stay free, down to a reply of one token.
    const MARGIN: u64 = 4096;
    let entry = |model: &Model| {
        json!({
            "id": model.name, "name": model.name, "reasoning": false, "input": model.inputs(),
            "contextWindow": model.context, "maxTokens": model.max_output(),
            "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
        })
    };
    let models: Value = target.models().map(entry).collect();
    let provider = json!({"baseUrl": target.openai_url(), "api": "openai-completions", "models": models});
    let compaction =
        json!({"reserveTokens": MARGIN + target.model.max_output(), "keepRecentTokens": target.model.context / 5});
    let given = json!({"name": PROVIDER, "keyVariable": KEY_VARIABLE, "provider": provider, "compaction": compaction});
    let text = format!("const tooljig = {given:#};\n\n{}", include_str!("pi.js"));
    let file = target.folder.join("tooljig.js");
    vec![
        TextFile { path: file.clone(), text },
        Variable(KEY_VARIABLE, (&target.key).into()),
        Flag("--extension", file.into()),
        Flag("--provider", PROVIDER.into()),
        Flag("--model", (&target.model.name).into()),
    ]
}

/// Only the machine's settings file outranks the user's and the project's, and no flag sets the context.
fn qwen(target: &LaunchTarget) -> Vec<AgentSetting> {
    const SYSTEM: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";
    const DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
    let url = target.openai_url();
    let entry = |model: &Model| {
        let generation = json!({"contextWindowSize": model.context, "modalities": {"image": model.vision}});
        json!({"id": model.name, "baseUrl": url, "envKey": KEY_VARIABLE, "generationConfig": generation})
    };
    let json = json!({
        "$version": 4,
        "security": {"auth": {"selectedType": "openai"}},
        "modelProviders": {"openai": target.models().map(entry).collect::<Value>()},
        "model": {"name": target.model.name, "baseUrl": url},
        "fastModel": target.small.name,
        "advisorModel": "", "compactionModel": "", "visionModel": "", "modelFallbacks": "",
    });
    let system = path_in(SYSTEM).unwrap_or_else(|| match env::consts::OS {
        "macos" => "/Library/Application Support/QwenCode/settings.json".into(),
        "windows" => r"C:\ProgramData\qwen-code\settings.json".into(),
        _ => "/etc/qwen-code/settings.json".into(),
    });
    let defaults = path_in(DEFAULTS).unwrap_or_else(|| system.with_file_name("system-defaults.json"));
    let file = target.folder.join("settings.json");
    vec![
        JsonFile { path: file.clone(), json, stands_in_for: Some(system) },
        Variable(SYSTEM, file.into()),
        Variable(DEFAULTS, defaults.into()),
        // It would drop any reply after 15 minutes, and ask again. `--turn-timeout` is the limit.
        Variable("QWEN_STREAM_MAX_LIFETIME_MS", "0".into()),
        Variable("QWEN_CODE_MAX_OUTPUT_TOKENS", target.model.max_output().to_string().into()),
        Variable(KEY_VARIABLE, (&target.key).into()),
    ]
}

/// The file in which Crush saves its user's choices outranks the one that the user writes. A project's outranks both.
fn crush(target: &LaunchTarget) -> Vec<AgentSetting> {
    const DATA: &str = "CRUSH_GLOBAL_DATA";
    let entry = |model: &Model| {
        json!({
            "id": model.name, "name": model.name, "supports_attachments": model.vision,
            "context_window": model.context, "default_max_tokens": model.max_output(),
        })
    };
    let choice = |model: &Model| json!({"provider": PROVIDER, "model": model.name, "max_tokens": model.max_output()});
    let json = json!({
        "providers": {PROVIDER: {
            "type": "openai-compat",
            "base_url": target.openai_url(),
            "api_key": format!("${KEY_VARIABLE}"),
            "models": target.models().map(entry).collect::<Value>(),
        }},
        "models": {"large": choice(&target.model), "small": choice(&target.small)},
    });
    let usual = if cfg!(windows) { path_in("LOCALAPPDATA") } else { folders::home().map(|it| it.join(".local/share")) };
    let saved = path_in(DATA).or_else(|| Some(path_in("XDG_DATA_HOME").or(usual)?.join("crush")));
    let stands_in_for = saved.map(|folder| folder.join("crush.json"));
    vec![
        JsonFile { path: target.folder.join("crush.json"), json, stands_in_for },
        Variable(DATA, (&target.folder).into()),
        // A server that another Crush has started would have the user's own settings.
        Variable("CRUSH_CLIENT_SERVER", "false".into()),
        Variable(KEY_VARIABLE, (&target.key).into()),
        AgentSetting::OutrankedBy {
            files: &["crush.json", ".crush.json", ".crush/crush.json"],
            pointers: &["/models/large/provider", "/models/small/provider"],
        },
    ]
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
