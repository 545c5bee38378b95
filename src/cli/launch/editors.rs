//! The editors that `launch` cannot start, and whose settings `--print` shows.
//!
//! All of them are pointed at Chat Completions, since their Ollama providers drop tools or calls.

use serde_json::{Value, json};

use super::target::{LaunchTarget, Model, PROVIDER};
use crate::cli::terminal;

pub(super) struct Editor {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) instructions: fn(&LaunchTarget) -> String,
}

pub(super) static EDITORS: [Editor; 4] = [
    Editor { name: "zed", title: "Zed", instructions: zed },
    Editor { name: "continue", title: "Continue", instructions: continue_dev },
    Editor { name: "cline", title: "Cline", instructions: cline },
    Editor { name: "vscode", title: "VS Code", instructions: vscode },
];

fn zed(target: &LaunchTarget) -> String {
    let entry = |model: &Model| {
        let capabilities = json!({
            "tools": true, "images": model.vision, "parallel_tool_calls": false, "prompt_cache_key": false,
            // Without this, a thinking model does not get its thoughts back. Any other model has none.
            "interleaved_reasoning": true,
        });
        json!({
            "name": model.name, "max_tokens": model.context, "max_output_tokens": model.max_output(),
            "capabilities": capabilities,
        })
    };
    let models: Value = target.models().map(entry).collect();
    let provider = json!({"api_url": target.openai_url(), "available_models": models});
    let choice = |model: &Model| json!({"provider": PROVIDER, "model": model.name});
    let settings = json!({
        "language_models": {"openai_compatible": {PROVIDER: provider}},
        "agent": {"default_model": choice(&target.model), "thread_summary_model": choice(&target.small)},
    });
    let (settings, key) = (terminal::json(&settings), &target.key);
    format!(
        "Add this to settings.json:\n\n{settings}\nThen, in the agent's settings, give {PROVIDER} the key `{key}`.\n"
    )
}

fn continue_dev(target: &LaunchTarget) -> String {
    let entry = |model: &Model| {
        // A JSON string is a YAML string too.
        let [name, url, key] = [&model.name, &target.openai_url(), &target.key].map(|text| Value::from(text.as_str()));
        let images = if model.vision { ", image_input" } else { "" };
        let lines = [
            format!("  - name: {name}"),
            "provider: openai".to_owned(),
            format!("model: {name}"),
            format!("apiBase: {url}"),
            format!("apiKey: {key}"),
            format!("capabilities: [tool_use{images}]"),
            format!(
                "defaultCompletionOptions: {{contextLength: {}, maxTokens: {}}}\n",
                model.context,
                model.max_output()
            ),
        ];
        lines.join("\n    ")
    };
    format!("Add this to ~/.continue/config.yaml:\n\nmodels:\n{}", target.models().map(entry).collect::<String>())
}

fn cline(target: &LaunchTarget) -> String {
    let model = &target.model;
    let fields = [
        ("API Provider", "OpenAI Compatible".to_owned()),
        ("Base URL", target.openai_url()),
        ("API Key", target.key.clone()),
        ("Model ID", model.name.clone()),
        ("Context Window Size", model.context.to_string()),
        ("Max Output Tokens", model.max_output().to_string()),
        ("Supports Images", if model.vision { "on" } else { "off" }.to_owned()),
    ];
    format!(
        "Enter this in Cline's settings:\n\n{}",
        fields.map(|(name, value)| format!("{name:<21}{value}\n")).concat()
    )
}

fn vscode(target: &LaunchTarget) -> String {
    let entry = |model: &Model| {
        json!({
            "id": model.name, "name": model.name, "url": format!("{}/chat/completions", target.openai_url()),
            "toolCalling": true, "vision": model.vision,
            "maxInputTokens": model.context - model.max_output(), "maxOutputTokens": model.max_output(),
        })
    };
    let group = json!({
        "name": PROVIDER, "vendor": "customendpoint", "apiType": "chat-completions",
        "models": target.models().map(entry).collect::<Value>(),
    });
    // The file's `apiKey` is only a reference into VS Code's secret storage.
    let (group, key) = (terminal::json(&group), &target.key);
    format!(
        "Add this to the list in chatLanguageModels.json, beside your settings.json:\n\n{group}\n\
         Then, under Manage Language Models, give {PROVIDER} the key `{key}`.\n"
    )
}
