//! One generation through `/api/chat`, or from a raw prompt through `/api/generate`.

use http::StatusCode;

use super::{LineReader, OllamaModel, generate, num_ctx, raw_prompt};
use crate::backend::{Generation, Metered, Post, Reader, Tuning, settings, tool_definitions};
use crate::chat::{ApiError, ErrorKind, Wire};
use crate::compile::Constraint;
use crate::generation::{Failure, Plan};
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
    body: Fields,
    options: Fields,
    /// The model whose context we size, unless the client did.
    sized: Option<OllamaModel>,
    tuning: Tuning,
    /// Whether `format` is ours.
    constrained: bool,
    is_draft: bool,
}

impl Chat {
    pub(in crate::backend) fn new(plan: &Plan, model: &OllamaModel, tuning: Tuning) -> Result<Self, ApiError> {
        let (messages, tools) = (plan.messages(Wire::Ollama)?, tool_definitions(plan));
        let about_tools = !plan.offer.tools.is_empty();
        let (settings, mut options) = settings::for_ollama(&plan.request, model.profile.thinks);
        let mut body = Fields::default().with("model", &plan.request.model).with("messages", &messages);
        body.extend(settings);
        body.set("stream", &plan.stream);
        body.set_some("tools", Some(&tools).filter(|tools| !tools.is_empty()));

        if let Some(Constraint::Schema(schema)) = &plan.constraint {
            body.set("format", schema);
            // With a built-in parser, `think: false` switches `format` off as well (before 0.31.2).
            if model.profile.thinks && !model.builtin_parser {
                body.set("think", &false);
            }
        }
        settings::set_sampling(&mut options, plan.sampling, true);
        let has_penalty = options.has("repeat_penalty") || model.sets_repeat_penalty;
        if about_tools && !has_penalty && !tuning.keep_repeat_penalty {
            options.set("repeat_penalty", &1.0);
        }

        let sized = (!options.has("num_ctx")).then(|| model.clone());
        if let Some(model) = &sized {
            let tokens = num_ctx::estimate_tokens(&messages, &tools);
            options.set_some("num_ctx", num_ctx::size_for(model, tokens, tuning.max_context));
        }
        // A client that sizes the context for a plain chat counts on Ollama to drop the oldest messages.
        if !body.has("truncate") && (sized.is_some() || about_tools) {
            body.set("truncate", &false);
        }
        body.set_some("options", Some(&options).filter(|options| !options.is_empty()));
        let is_raw = !tools.is_empty() && model.uses_raw_prompt(&plan.request, tuning);
        let route = if is_raw { Route::Render(plan.offer.whole_functions()) } else { Route::Chat };
        Ok(Self {
            route,
            body,
            options,
            sized,
            tuning,
            constrained: plan.constraint.is_some(),
            is_draft: plan.is_draft,
        })
    }
}

impl Generation for Chat {
    fn request(&self) -> Post {
        let (path, body) = match &self.route {
            Route::Chat => ("/api/chat", self.body.to_bytes()),
            Route::Render(tools) => ("/api/chat", raw_prompt::question(self.body.clone(), tools.len()).to_bytes()),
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
        let mut error = match Failure::read(Some(status), body) {
            Failure::Other(error) if error.kind == ErrorKind::ContextLength => error,
            Failure::Other(error) if self.constrained && error.message.contains("format") => {
                return Err(Failure::ConstraintRefused(error));
            }
            failure => return Err(failure),
        };
        let tried = self.options.peek("num_ctx");
        let remedy = match &self.sized {
            Some(model) => match num_ctx::grow(model, tried, self.tuning.max_context) {
                Ok(size) => {
                    self.options.set("num_ctx", &size);
                    self.body.set("options", &self.options);
                    return Ok(());
                }
                Err(limit) => limit.to_string(),
            },
            None => "the request set `num_ctx` itself".to_owned(),
        };
        error.message = format!("{} ({remedy})", error.message);
        Err(Failure::Other(error))
    }

    fn reader(&self, content_type: &str) -> Box<dyn Reader> {
        let streamed = self.body.peek("stream") == Some(true) || content_type.contains("ndjson");
        let limits = self.tuning.limits;
        Metered::boxed(LineReader::new(streamed, self.is_draft, limits.line), limits.total)
    }
}
