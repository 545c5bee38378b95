//! llama.cpp's `llama-server`, through Chat Completions.
//!
//! How b9222 and 1.0 differ from other such servers:
//! - They take our GBNF beside `tools`, but only with `tool_choice: "none"`, which leaves the prompt as it is.
//! - A `response_format` silently replaces that grammar.
//! - What a grammar forces lands in `reasoning_content` where the prompt ends inside a thinking block.

use serde_json::{Value, json};

use super::chat_completions::Completion;
use super::failure::Phrases;
use super::probe::{LOAD_TIMEOUT, SHORT_TIMEOUT};
use super::{Probe, Tuning, generic};
use crate::chat::{ApiError, ModelCard};
use crate::compile::Target;
use crate::format::Template;
use crate::generation::{ModelProfile, OwnGrammar, Plan, ServerProfile};

pub(super) const PROFILE: ServerProfile = ServerProfile {
    target: Target::LlamaCpp,
    own_grammar: OwnGrammar::AllTools,
    parses_calls: true,
    continues_prefill: true,
    sorts_keys: false,
};

pub(super) const ERRORS: Phrases = Phrases {
    unparsed_call: &["failed to parse input at pos", "does not match the expected", "failed to parse tool call"],
    no_tools: &["requires --jinja"],
    context_full: &["exceeds the available context size"],
    recurring: &[
        "jinja",
        "template",
        "json.exception",
        "unsupported",
        "not supported",
        "json schema",
        "json_schema",
        "failed to parse messages",
        "failed to parse tools",
        "roles must alternate",
    ],
};

/// By its `Server` header, which it also sends while it loads and when it wants a key, or by its models' owner.
pub(super) fn is_named(banner: &str, owner: &str) -> bool {
    banner.starts_with("llama.cpp") || owner == "llamacpp"
}

pub(super) async fn describe(probe: &impl Probe, name: &str) -> Result<Option<ModelProfile>, ApiError> {
    let mut props = probe.document("/props", None, SHORT_TIMEOUT).await?;
    if props.as_ref().is_some_and(|props| props["role"] == "router") {
        // The router loads a model before it describes it.
        props = probe.document(&props_path(name), None, LOAD_TIMEOUT).await?;
    }
    Ok(props.as_ref().map(read_props))
}

/// Adds what `/props` says. Editors ask about every model in the list, so the router must not load this one to answer.
pub(crate) async fn complete_card(probe: &impl Probe, card: &mut ModelCard) -> Result<(), ApiError> {
    let path = format!("{}&autoload=false", props_path(&card.name));
    let props = probe.document(&path, None, LOAD_TIMEOUT).await?.unwrap_or_default();
    let model = read_props(&props);
    card.context = props["default_generation_settings"]["n_ctx"].as_u64().filter(|size| *size > 0).or(card.context);
    card.vision = props["modalities"]["vision"] == true;
    (card.tools, card.thinks) = (model.native_tools, model.thinks);
    Ok(())
}

fn props_path(model: &str) -> String {
    format!("/props?{}", url::form_urlencoded::Serializer::new(String::new()).append_pair("model", model).finish())
}

fn read_props(props: &Value) -> ModelProfile {
    // Some models ship a second template, which llama.cpp uses when there are tools. The caps don't cover it.
    let tool_template = props["chat_template_tool_use"].as_str().filter(|template| !template.is_empty());
    let template = Template::read(tool_template.or(props["chat_template"].as_str()).unwrap_or_default());
    let lacks = |cap: &str| props["chat_template_caps"][cap] == false;
    let native_tools = tool_template.is_some() || !(lacks("supports_tools") || lacks("supports_tool_calls"));
    ModelProfile { native_tools, thinks: template.thinks(), template }
}

pub(super) fn start(plan: &Plan, tuning: Tuning) -> Result<Completion, ApiError> {
    let grammar: String = plan.request.settings.peek("grammar").unwrap_or_default();
    if grammar.trim_start().starts_with("%llguidance") {
        return Err(ApiError::bad_request("`grammar`: a `%llguidance` grammar would abort llama.cpp"));
    }
    Completion::new(plan, true, tuning.limits)
}

pub(super) async fn count_tokens(probe: &impl Probe, plan: &Plan, tuning: Tuning) -> Result<Option<u64>, ApiError> {
    let chat = start(plan, tuning)?.for_counting();
    let rendered = probe.document("/apply-template", Some(&chat), LOAD_TIMEOUT).await?.unwrap_or_default();
    let Some(prompt) = rendered["prompt"].as_str() else { return Ok(None) };
    generic::tokenize(probe, &json!({"model": plan.request.model, "content": prompt, "add_special": true})).await
}
