//! The request's `tools`, with what Ollama 0.30 and later need beyond the prompt schema.

use serde_json::{Value, json};

use super::{BUNDLES_LLAMA_SERVER, Builtin, OllamaModel};
use crate::backend::tool_definitions;
use crate::compile::restate_choices;
use crate::generation::Plan;
use crate::json::{Fields, Raw, to_raw};

pub(super) fn definitions(plan: &Plan, model: &OllamaModel) -> Vec<Raw> {
    let tools = tool_definitions(plan);
    if model.version < BUNDLES_LLAMA_SERVER {
        return tools;
    }
    tools.into_iter().map(|tool| adapted(&tool, model.builtin).unwrap_or(tool)).collect()
}

fn adapted(tool: &Raw, builtin: Option<Builtin>) -> Option<Raw> {
    let tool = Fields::of(tool)?;
    let function: Fields = tool.peek("function")?;
    let mut parameters: Value = function.peek("parameters")?;
    let root = parameters.as_object_mut()?;
    // Ollama passes missing `properties` on as null, which llama.cpp 1.0 refuses.
    root.entry("properties").or_insert_with(|| json!({}));
    if let Some(builtin @ (Builtin::Gemma4 | Builtin::Harmony)) = builtin {
        restate_choices(root, builtin == Builtin::Gemma4);
    }
    Some(to_raw(&tool.with("function", &function.with("parameters", &parameters))))
}
