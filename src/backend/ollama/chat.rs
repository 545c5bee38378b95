//! One generation through `/api/chat`, or from a raw prompt through `/api/generate`.

use http::StatusCode;
use serde_json::{Map, Value, json};

use super::num_ctx::Overflow;
use super::reader::SentRequest;
use super::{
    BUNDLES_LLAMA_SERVER, Builtin, CHAT_PATH, CONSTRAINS_AT_ONCE, LineReader, OllamaModel, WIRE, errors, generate,
    num_ctx, raw_prompt, wire,
};
use crate::backend::prompt::Prompt;
use crate::backend::{BackendConfig, Metered, Post, ResponseReader, ServerGeneration, ToolDefinition};
use crate::chat::{ApiError, ErrorKind};
use crate::compile::{Constraint, restate_choices};
use crate::generation::{GenerationError, Plan, Thinking};
use crate::json::Fields;

enum GenerationStep {
    Chat,
    /// Asking for the prompt that these tools are to go in.
    Render(Vec<Fields>),
    /// Generating from this prompt.
    Raw(String),
}

pub(in crate::backend) struct OllamaGeneration {
    step: GenerationStep,
    prompt: Prompt,
    /// The other fields.
    body: Fields,
    options: Fields,
    model: OllamaModel,
    /// About how many tokens the prompt has. `None` if the client has sized the context itself.
    estimate: Option<u64>,
    config: BackendConfig,
    sent: SentRequest,
}

impl OllamaGeneration {
    pub(in crate::backend) fn new(plan: &Plan, model: &OllamaModel, config: BackendConfig) -> Result<Self, ApiError> {
        let mut prompt = Prompt::of(plan, WIRE)?;
        adapt_tools(&mut prompt.tools, model);
        let about_tools = plan.offer.shows_tools();
        let (settings, mut options) = wire::settings_of(&plan.request, model.think);
        let mut body = Fields::default().with("model", &plan.request.model);
        body.extend(settings);
        // Only a stream shows the tokens of a short call that Ollama discards.
        body.set("stream", &(plan.stream || (about_tools && plan.is_draft && plan.constraint.is_none())));

        if plan.thinking == Thinking::Ended && model.builtin == Some(Builtin::Harmony) {
            // gpt-oss takes `false` for its default level.
            body.set("think", "low");
        }
        if let Some(Constraint::Schema(schema)) = &plan.constraint {
            body.set("format", schema);
            set_think_under_format(&mut body, model);
        }
        plan.sampling.apply(&mut options);
        let has_penalty = options.has("repeat_penalty") || model.sets_repeat_penalty;
        if about_tools && !has_penalty && !config.keep_repeat_penalty {
            options.set("repeat_penalty", &1.0);
        }

        let estimate = (!options.has("num_ctx")).then(|| num_ctx::estimate_tokens(&prompt.messages, &prompt.tools));
        options.set_some("num_ctx", estimate.and_then(|tokens| num_ctx::size_for(model, tokens, config.max_context)));
        // A client that sizes the context for a plain chat counts on Ollama to drop the oldest messages.
        if !body.has("truncate") && (estimate.is_some() || about_tools) {
            body.set("truncate", &false);
        }
        body.set_some("options", Some(&options).filter(|options| !options.is_empty()));
        let is_raw = !prompt.tools.is_empty() && model.uses_raw_prompt(&plan.request, config);
        let step = if is_raw { GenerationStep::Render(plan.declared_functions()) } else { GenerationStep::Chat };
        let is_constrained = plan.constraint.is_some();
        let is_constrained_at_once =
            is_constrained && model.version >= CONSTRAINS_AT_ONCE && body.peek("think") == Some(false);
        let sent = SentRequest { is_draft: plan.is_draft, is_constrained, is_constrained_at_once };
        Ok(Self { step, prompt, body, options, model: model.clone(), estimate, config, sent })
    }

    /// Asks for a larger context, or says in `error` why there is none.
    fn make_room(&mut self, mut error: ApiError) -> Result<(), GenerationError> {
        let remedy = match self.estimate {
            _ if self.model.has_fixed_context => return Err(GenerationError::Other(error)),
            None => "the request set `num_ctx` itself".to_owned(),
            Some(estimate) => {
                let counted = error.extra.peek("n_prompt_tokens").zip(error.extra.peek("n_ctx"));
                let overflow = Overflow { estimate, tried: self.options.peek("num_ctx"), counted };
                match num_ctx::grow(&self.model, overflow, self.config.max_context) {
                    Ok(size) => {
                        self.options.set("num_ctx", &size);
                        self.body.set("options", &self.options);
                        return Ok(());
                    }
                    Err(limit) => limit.to_string(),
                }
            }
        };
        error.message = format!("{} ({remedy})", error.message);
        Err(GenerationError::Other(error))
    }
}

/// Adds what Ollama 0.30 and later need beyond the prompt schema.
fn adapt_tools(tools: &mut [ToolDefinition], model: &OllamaModel) {
    if model.version < BUNDLES_LLAMA_SERVER {
        return;
    }
    for ToolDefinition { function, .. } in tools {
        let Some(mut root) = function.peek::<Map<String, Value>>("parameters") else { continue };
        // Ollama passes missing `properties` on as null, which llama.cpp 1.0 refuses.
        root.entry("properties").or_insert_with(|| json!({}));
        if let Some(builtin @ (Builtin::Gemma4 | Builtin::Harmony)) = model.builtin {
            restate_choices(&mut root, builtin == Builtin::Gemma4);
        }
        function.set("parameters", &root);
    }
}

/// Makes `format` apply from the first token where that is possible. While a model thinks, `format` waits for text
/// after the thought, so it constrains neither a call in the model's own syntax nor a reply with no thought.
fn set_think_under_format(body: &mut Fields, model: &OllamaModel) {
    match model.builtin {
        _ if !model.profile.thinks => {}
        Some(_) if model.version < CONSTRAINS_AT_ONCE => {}
        // Harmony's parser would take JSON from the first token for a message's header, and discard it.
        Some(Builtin::Harmony) => body.set_some("think", (body.peek("think") == Some(false)).then_some("low")),
        _ => body.set("think", &false),
    }
}

impl ServerGeneration for OllamaGeneration {
    fn request(&self) -> Post {
        let (path, body) = match &self.step {
            GenerationStep::Chat => (CHAT_PATH, self.prompt.with(&self.body).to_bytes()),
            GenerationStep::Render(tools) => {
                let chat = self.body.clone().with("messages", &*self.prompt.messages);
                (CHAT_PATH, raw_prompt::question(chat, tools.len()).to_bytes())
            }
            GenerationStep::Raw(prompt) => (generate::PATH, raw_prompt::generation(&self.body, prompt).to_bytes()),
        };
        Post { path, body }
    }

    fn is_preparing(&self) -> bool {
        matches!(self.step, GenerationStep::Render(_))
    }

    fn prepare(&mut self, body: &[u8]) {
        if let GenerationStep::Render(tools) = &self.step {
            // If the response is an error, the chat route will give that error again.
            self.step = raw_prompt::prompt(body, tools).map_or(GenerationStep::Chat, GenerationStep::Raw);
        }
    }

    fn refused(&mut self, status: StatusCode, body: &[u8]) -> Result<(), GenerationError> {
        match errors::read(Some(status), body, self.sent.is_constrained) {
            GenerationError::Other(error) if error.kind == ErrorKind::ContextLength => self.make_room(error),
            failure => Err(failure),
        }
    }

    fn accepted(&self) {
        match self.estimate {
            Some(_) => self.model.window.note_accepted(self.options.peek("num_ctx")),
            None => self.model.window.note_clients_size(),
        }
    }

    fn reader(&self, content_type: &str) -> Box<dyn ResponseReader> {
        let streamed = self.body.peek("stream") == Some(true) || content_type.contains("ndjson");
        let limits = self.config.limits;
        Metered::boxed(LineReader::for_request(streamed, self.sent, limits.line), limits.total)
    }
}
