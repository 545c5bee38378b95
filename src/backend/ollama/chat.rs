//! One generation through `/api/chat`, or from a raw prompt through `/api/generate`.

use http::StatusCode;
use serde_json::{Map, Value, json};

use super::num_ctx::Overflow;
use super::reader::Asked;
use super::{
    BUNDLES_LLAMA_SERVER, Builtin, CHAT_PATH, CONSTRAINS_AT_ONCE, LineReader, OllamaModel, WIRE, errors, generate,
    num_ctx, raw_prompt, wire,
};
use crate::backend::prompt::Prompt;
use crate::backend::{Generation, Metered, Post, Reader, ToolDefinition, Tuning};
use crate::chat::{ApiError, ErrorKind};
use crate::compile::{Constraint, restate_choices};
use crate::generation::{Failure, Plan, Thinking};
use crate::json::Fields;

enum Route {
    Chat,
    /// Asking for the prompt that these tools are to go in.
    Render(Vec<Fields>),
    /// Generating from this prompt.
    Raw(String),
}

pub(in crate::backend) struct Chat {
    route: Route,
    prompt: Prompt,
    /// The other fields.
    body: Fields,
    options: Fields,
    model: OllamaModel,
    /// About how many tokens the prompt has. `None` if the client has sized the context itself.
    estimate: Option<u64>,
    tuning: Tuning,
    asked: Asked,
}

impl Chat {
    pub(in crate::backend) fn new(plan: &Plan, model: &OllamaModel, tuning: Tuning) -> Result<Self, ApiError> {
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
        if about_tools && !has_penalty && !tuning.keep_repeat_penalty {
            options.set("repeat_penalty", &1.0);
        }

        let estimate = (!options.has("num_ctx")).then(|| num_ctx::estimate_tokens(&prompt.messages, &prompt.tools));
        options.set_some("num_ctx", estimate.and_then(|tokens| num_ctx::size_for(model, tokens, tuning.max_context)));
        // A client that sizes the context for a plain chat counts on Ollama to drop the oldest messages.
        if !body.has("truncate") && (estimate.is_some() || about_tools) {
            body.set("truncate", &false);
        }
        body.set_some("options", Some(&options).filter(|options| !options.is_empty()));
        let is_raw = !prompt.tools.is_empty() && model.uses_raw_prompt(&plan.request, tuning);
        let route = if is_raw { Route::Render(plan.declared_functions()) } else { Route::Chat };
        let is_constrained = plan.constraint.is_some();
        let is_held_at_once =
            is_constrained && model.version >= CONSTRAINS_AT_ONCE && body.peek("think") == Some(false);
        let asked = Asked { is_draft: plan.is_draft, is_constrained, is_held_at_once };
        Ok(Self { route, prompt, body, options, model: model.clone(), estimate, tuning, asked })
    }

    /// Asks for a larger context, or says in `error` why there is none.
    fn make_room(&mut self, mut error: ApiError) -> Result<(), Failure> {
        let remedy = match self.estimate {
            _ if self.model.has_fixed_context => return Err(Failure::Other(error)),
            None => "the request set `num_ctx` itself".to_owned(),
            Some(estimate) => {
                let counted = error.extra.peek("n_prompt_tokens").zip(error.extra.peek("n_ctx"));
                let overflow = Overflow { estimate, tried: self.options.peek("num_ctx"), counted };
                match num_ctx::grow(&self.model, overflow, self.tuning.max_context) {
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
        Err(Failure::Other(error))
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

/// Makes `format` hold from the first token where that is possible. While a model thinks, `format` waits for text
/// after the thought, so it holds neither a call in the model's own syntax nor a reply with no thought.
fn set_think_under_format(body: &mut Fields, model: &OllamaModel) {
    match model.builtin {
        _ if !model.profile.thinks => {}
        Some(_) if model.version < CONSTRAINS_AT_ONCE => {}
        // Harmony's parser would take JSON from the first token for a message's header, and discard it.
        Some(Builtin::Harmony) => body.set_some("think", (body.peek("think") == Some(false)).then_some("low")),
        _ => body.set("think", &false),
    }
}

impl Generation for Chat {
    fn request(&self) -> Post {
        let (path, body) = match &self.route {
            Route::Chat => (CHAT_PATH, self.prompt.with(&self.body).to_bytes()),
            Route::Render(tools) => {
                let chat = self.body.clone().with("messages", &self.prompt.messages);
                (CHAT_PATH, raw_prompt::question(chat, tools.len()).to_bytes())
            }
            Route::Raw(prompt) => (generate::PATH, raw_prompt::generation(&self.body, prompt).to_bytes()),
        };
        Post { path, body }
    }

    fn is_preparing(&self) -> bool {
        matches!(self.route, Route::Render(_))
    }

    fn prepare(&mut self, body: &[u8]) {
        if let Route::Render(tools) = &self.route {
            // If the response is an error, the chat route will give that error again.
            self.route = raw_prompt::prompt(body, tools).map_or(Route::Chat, Route::Raw);
        }
    }

    fn refused(&mut self, status: StatusCode, body: &[u8]) -> Result<(), Failure> {
        match errors::read(Some(status), body, self.asked.is_constrained) {
            Failure::Other(error) if error.kind == ErrorKind::ContextLength => self.make_room(error),
            failure => Err(failure),
        }
    }

    fn accepted(&self) {
        match self.estimate {
            Some(_) => self.model.window.note_accepted(self.options.peek("num_ctx")),
            None => self.model.window.note_clients_size(),
        }
    }

    fn reader(&self, content_type: &str) -> Box<dyn Reader> {
        let streamed = self.body.peek("stream") == Some(true) || content_type.contains("ndjson");
        let limits = self.tuning.limits;
        Metered::boxed(LineReader::asked(streamed, self.asked, limits.line), limits.total)
    }
}
