//! llama.cpp's `llama-server`, through Chat Completions.
//!
//! How b9222 and 1.0 differ from other such servers:
//! - They take our GBNF beside `tools`, but only with `tool_choice: "none"`, which leaves the prompt as it is.
//! - A `response_format` silently replaces that grammar.
//! - What a grammar forces lands in `reasoning_content` where the prompt ends inside a thinking block.

use serde_json::{Value, json};

use super::chat_completions::{ChatCompletion, Quirks};
use super::errors::ErrorPhrases;
use super::probe::{LOAD_TIMEOUT, SHORT_TIMEOUT};
use super::{BackendConfig, ModelInfo, Probe, generic};
use crate::chat::{ApiError, Request};
use crate::compile::Target;
use crate::format::ChatTemplate;
use crate::generation::{CallEnforcement, ModelProfile, OwnGrammar, Plan, Profiles, ServerProfile, Thinking};
use crate::json::Fields;
use crate::prompt::{Requirements, UnlistedCalls};

const PROFILE: ServerProfile = ServerProfile {
    target: Target::LlamaCpp,
    own_grammar: OwnGrammar::AllTools,
    parses_calls: true,
    continues_prefill: true,
    sorts_keys: false,
    takes_thinking_budget: true,
    enforcement: CallEnforcement::Constraint,
    unlisted_calls: UnlistedCalls::AsText,
    takes_json_mode: true,
};

const QUIRKS: Quirks = Quirks { takes_named_choice: false, constrains_under_none: true, set_thinking_budget };

/// From the lowest to the highest.
const EFFORTS: [&str; 6] = ["minimal", "low", "medium", "high", "xhigh", "max"];
/// The server's own default for `top_logprobs`.
const TOP_LOGPROBS: u64 = 20;

pub(super) const ERRORS: ErrorPhrases = ErrorPhrases {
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

#[derive(Debug, Default)]
pub(crate) struct LlamaModel {
    profile: ModelProfile,
    /// Whether the server parses this model's calls, though its template leaves them out of the history.
    hides_past_calls: bool,
    /// The levels of `reasoning_effort` that the template raises an exception for.
    rejected_efforts: Vec<&'static str>,
    /// Whether a `%llguidance` grammar is at worst an error. It aborts a b9222 that was built without that library.
    survives_llguidance: bool,
}

/// Whether the server names itself llama.cpp. Its `Server` header does so even while it loads or wants a key.
pub(super) fn is_named(banner: &str, owner: &str) -> bool {
    banner.starts_with("llama.cpp") || owner == "llamacpp"
}

pub(super) async fn describe(probe: &impl Probe, name: &str) -> Result<Option<LlamaModel>, ApiError> {
    let mut props = probe.document("/props", None, SHORT_TIMEOUT).await?;
    if props.as_ref().is_some_and(|props| props["role"] == "router") {
        // The router loads a model before it describes it.
        props = probe.document(&props_path(name), None, LOAD_TIMEOUT).await?;
    }
    Ok(props.as_ref().map(read_props))
}

/// Adds what `/props` says. Editors ask about every model in the list, so the router must not load this one to answer.
pub(super) async fn complete_info(probe: &impl Probe, info: &mut ModelInfo) -> Result<(), ApiError> {
    fill_info(probe, &format!("{}&autoload=false", props_path(&info.name)), info).await
}

/// Like [`complete_info`], for a model that is about to be used, so the router may load it.
pub(super) async fn load_info(probe: &impl Probe, info: &mut ModelInfo) -> Result<(), ApiError> {
    fill_info(probe, &props_path(&info.name), info).await
}

async fn fill_info(probe: &impl Probe, path: &str, info: &mut ModelInfo) -> Result<(), ApiError> {
    let props = probe.document(path, None, LOAD_TIMEOUT).await?.unwrap_or_default();
    let model = read_props(&props).profile;
    info.context = model.context.or(info.context);
    info.vision = props["modalities"]["vision"] == true;
    (info.tools, info.thinks) = (model.template_has_tools, model.thinks);
    Ok(())
}

/// The reply of `/props`, with tools whatever the model's template has.
pub(crate) fn advertise_tools(mut reply: Fields) -> Fields {
    if let Some(caps) = reply.peek::<Fields>("chat_template_caps") {
        reply.set("chat_template_caps", &caps.with("supports_tools", &true).with("supports_tool_calls", &true));
    }
    reply
}

pub(super) fn props_path(model: &str) -> String {
    format!("/props?{}", url::form_urlencoded::Serializer::new(String::new()).append_pair("model", model).finish())
}

pub(super) fn read_props(props: &Value) -> LlamaModel {
    // Some models ship a second template, which llama.cpp uses when there are tools. The caps don't cover it.
    let tool_template = props["chat_template_tool_use"].as_str().filter(|template| !template.is_empty());
    let source = tool_template.or(props["chat_template"].as_str()).unwrap_or_default();
    let (template, caps) = (ChatTemplate::read(source), &props["chat_template_caps"]);
    let lacks = |cap: &str| tool_template.is_none() && caps[cap] == false;
    // The server knows LFM2 and LFM2.5 by these markers, and has a parser for them whatever the caps say.
    let is_lfm = ["<|tool_list_start|>", "List of tools: "].iter().any(|marker| source.contains(marker));
    let hides_past_calls = lacks("supports_tool_calls") && is_lfm;
    let template_has_tools = hides_past_calls || !(lacks("supports_tools") || lacks("supports_tool_calls"));
    let rejected = caps["reasoning_effort_rejected"].as_array();
    let is_rejected = |level: &&str| rejected.is_some_and(|levels| levels.iter().any(|it| it == level));
    let context = props["default_generation_settings"]["n_ctx"].as_u64().filter(|size| *size > 0);
    let mut requirements = Requirements::of_template(source);
    requirements.set(Requirements::NO_IMAGES, props["modalities"]["vision"] == false);
    if template_has_tools && lacks("supports_parallel_tool_calls") {
        requirements |= Requirements::ONE_CALL;
    }
    LlamaModel {
        profile: ModelProfile { template_has_tools, thinks: template.thinks(), template, context, requirements },
        hides_past_calls,
        rejected_efforts: EFFORTS.into_iter().filter(is_rejected).collect(),
        // `/props` has no version. 1.0 has this list, and b9222 does not.
        survives_llguidance: rejected.is_some(),
    }
}

impl LlamaModel {
    pub(super) fn profiles(&self, request: &Request) -> Profiles {
        // Prompted tools show the model its earlier calls, without which their results make no sense.
        let template_has_tools =
            self.profile.template_has_tools && !(self.hides_past_calls && request.history.uses_tools());
        Profiles { server: PROFILE, model: ModelProfile { template_has_tools, ..self.profile } }
    }

    pub(super) fn start(&self, plan: &Plan, config: BackendConfig) -> Result<ChatCompletion, ApiError> {
        let grammar: String = plan.request.settings.peek("grammar").unwrap_or_default();
        if !self.survives_llguidance && grammar.trim_start().starts_with("%llguidance") {
            return Err(ApiError::bad_request("`grammar`: a `%llguidance` grammar would abort llama.cpp"));
        }
        let mut completion = ChatCompletion::new(plan, QUIRKS, config.limits)?;
        let body = &mut completion.body;
        let effort = body.peek::<String>("reasoning_effort");
        body.set_some("reasoning_effort", effort.and_then(|effort| self.replacement(&effort)));
        if plan.stream && !completion.prompt.tools.is_empty() {
            rename_logprobs(body);
        }
        Ok(completion)
    }

    /// For an `effort` that the template rejects, the nearest one that it takes. Of two, that is the lower.
    fn replacement(&self, effort: &str) -> Option<&'static str> {
        let asked = EFFORTS.iter().position(|level| *level == effort && self.rejected_efforts.contains(level))?;
        let taken = EFFORTS.into_iter().enumerate().filter(|(_, level)| !self.rejected_efforts.contains(level));
        taken.min_by_key(|(rank, _)| rank.abs_diff(asked)).map(|(_, level)| level)
    }

    pub(super) async fn count_tokens(
        &self,
        probe: &impl Probe,
        plan: &Plan,
        config: BackendConfig,
    ) -> Result<Option<u64>, ApiError> {
        let mut chat = self.start(plan, config)?;
        // Without "none", the server would build its tool grammar too.
        chat.body.set("tool_choice", "none");
        let chat = chat.for_counting();
        let counted = probe.document("/v1/chat/completions/input_tokens", Some(&chat), LOAD_TIMEOUT).await?;
        if let Some(count) = counted.and_then(|counted| counted["input_tokens"].as_u64()) {
            return Ok(Some(count));
        }
        // b9222 lacks that route. This way counts an image only as its marker.
        let rendered = probe.document("/apply-template", Some(&chat), LOAD_TIMEOUT).await?.unwrap_or_default();
        let Some(prompt) = rendered["prompt"].as_str() else { return Ok(None) };
        generic::tokenize(probe, &json!({"model": plan.request.model, "content": prompt, "add_special": true})).await
    }
}

/// Asks the server to end a thought. b9222 ignores the message, and the budget too if it runs with
/// `--reasoning-budget`.
fn set_thinking_budget(body: &mut Fields, tokens: u32) {
    // On 1.0 this other name wins.
    body.remove("reasoning_budget_tokens");
    body.set("thinking_budget_tokens", &tokens);
    if !body.has("reasoning_budget_message") {
        body.set("reasoning_budget_message", Thinking::LAST_WORDS);
    }
}

/// The server refuses `logprobs` in a stream with tools, and gives the same data for `n_probs`.
fn rename_logprobs(body: &mut Fields) {
    if body.peek("logprobs") == Some(true) {
        let count = body.peek("top_logprobs").unwrap_or(TOP_LOGPROBS);
        body.retain(|key, _| !matches!(key, "logprobs" | "top_logprobs"));
        body.set("n_probs", &count);
    }
}
