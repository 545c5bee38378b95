//! Ollama's discovery routes, answered for another kind of server.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::backend::ModelInfo;

/// The release whose API we speak. Copilot wants at least 0.6.4, and Codex 0.13.4.
const VERSION: &str = "0.33.0";
/// Clients find the context length under the architecture's name, which other servers don't report.
const ARCHITECTURE: &str = "unknown";

pub(crate) fn version() -> Value {
    json!({"version": VERSION})
}

pub(crate) fn tags(models: &[ModelInfo]) -> Value {
    json!({"models": models.iter().map(entry).collect::<Vec<_>>()})
}

pub(crate) fn running(models: &[ModelInfo]) -> Value {
    let running = |model: &ModelInfo| {
        let mut entry = entry(model);
        // Other servers keep a model loaded, and Ollama writes that as a distant date.
        entry["expires_at"] = "2200-01-01T00:00:00Z".into();
        entry["size_vram"] = 0.into();
        entry["context_length"] = model.context.unwrap_or(0).into();
        entry
    };
    json!({"models": models.iter().filter(|model| model.loaded).map(running).collect::<Vec<_>>()})
}

pub(crate) fn show(model: &ModelInfo) -> Value {
    let mut facts = json!({"general.architecture": ARCHITECTURE, "general.basename": model.name});
    for (key, value) in [
        ("general.parameter_count".into(), model.parameters),
        (format!("{ARCHITECTURE}.context_length"), model.context),
    ] {
        if let Some(value) = value {
            facts[key] = value.into();
        }
    }
    let capabilities =
        [("completion", true), ("tools", model.tools), ("vision", model.vision), ("thinking", model.thinks)];
    json!({
        "modelfile": "",
        "parameters": model.context.map(|size| format!("num_ctx {size}")).unwrap_or_default(),
        // Continue and Open WebUI read the template as Go's, which another server's is not.
        "template": "",
        "details": details(model),
        "model_info": facts,
        "capabilities": capabilities.into_iter().filter_map(|(name, has)| has.then_some(name)).collect::<Vec<_>>(),
        "modified_at": modified_at(model),
    })
}

fn entry(model: &ModelInfo) -> Value {
    // Clients tell models apart by their digests, and show the first twelve digits.
    let mut hasher = DefaultHasher::new();
    (&model.name, model.bytes).hash(&mut hasher);
    json!({
        "name": model.name,
        "model": model.name,
        "modified_at": modified_at(model),
        "size": model.bytes.unwrap_or(0),
        "digest": format!("{:016x}", hasher.finish()).repeat(4),
        "details": details(model),
    })
}

fn details(model: &ModelInfo) -> Value {
    let size = match model.parameters.map(|count| count / 1_000_000) {
        Some(millions @ 1000..) => format!("{}.{}B", millions / 1000, millions % 1000 / 100),
        Some(millions) => format!("{millions}M"),
        None => String::new(),
    };
    json!({"parent_model": "", "format": "", "family": "", "families": [], "parameter_size": size, "quantization_level": ""})
}

fn modified_at(model: &ModelInfo) -> String {
    model.created.and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default().to_string()
}
