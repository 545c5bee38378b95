//! What servers say about their models for an editor's benefit, and the tool support that we add to it.
//!
//! Editors hide their agent mode for a model that is listed without tools.

use serde_json::Value;

use crate::chat::ModelCard;
use crate::json::Fields;

/// From `GET /v1/models`, with what llama.cpp, its router, vLLM and LM Studio add to it.
pub(crate) fn cards(listing: &Value) -> Vec<ModelCard> {
    let card = |entry: &Value| {
        let contexts =
            [&entry["meta"]["n_ctx"], &entry["max_model_len"], &entry["context_length"], &entry["meta"]["n_ctx_train"]];
        Some(ModelCard {
            name: entry["id"].as_str()?.to_owned(),
            created: entry["created"].as_i64(),
            bytes: entry["meta"]["size"].as_u64(),
            parameters: entry["meta"]["n_params"].as_u64(),
            context: contexts.into_iter().find_map(Value::as_u64),
            loaded: entry["status"]["value"].as_str().is_none_or(|status| status == "loaded"),
            tools: true,
            ..ModelCard::default()
        })
    };
    listing["data"].as_array().into_iter().flatten().filter_map(card).collect()
}

/// The reply of Ollama's `/api/show` or `/api/tags`, or of llama.cpp's `/props`, with tools for every model that chats.
pub(crate) fn advertise_tools(mut reply: Fields) -> Fields {
    if let Some(caps) = reply.peek::<Fields>("chat_template_caps") {
        reply.set("chat_template_caps", &caps.with("supports_tools", &true).with("supports_tool_calls", &true));
    }
    if let Some(models) = reply.peek::<Vec<Fields>>("models") {
        reply.set("models", &models.into_iter().map(add_capability).collect::<Vec<_>>());
    }
    add_capability(reply)
}

fn add_capability(mut model: Fields) -> Fields {
    let mut capabilities: Vec<String> = model.peek("capabilities").unwrap_or_default();
    let has = |name: &str| capabilities.iter().any(|capability| capability == name);
    if has("completion") && !has("tools") {
        capabilities.push("tools".to_owned());
        model.set("capabilities", &capabilities);
    }
    model
}
