//! Ollama, through its own `/api/chat`: its `/v1` has no `options` and swallows errors inside a stream.
//!
//! How Ollama 0.24 differs:
//! - `format` is its only constraint, and a model that is thinking gets it only after the thought.
//! - It cuts a long prompt silently, tool definitions first, unless `truncate` is false.
//! - Its templates show the model less of a tool than the client wrote: see [`raw_prompt`].
//! - Its default repetition penalty punishes what a call must copy: keys, quotes, and values from the question.

pub(crate) mod generate;
mod num_ctx;
pub(super) mod raw_prompt;
mod reader;

use std::sync::Arc;

use http::StatusCode;

pub(crate) use num_ctx::ContextWindow;

pub(super) use reader::LineReader;

use super::model::OllamaModel;
use super::tagged::Tagged;
use super::{Failure, Generation, Job, Kind, Metered, Model, Post, Reader, Tuning, settings};
use crate::chat::{ApiError, ErrorKind, Wire};
use crate::compile::Constraint;
use crate::json::Fields;

enum Route {
    Chat,
    /// Asking for the prompt that these tools are to go in.
    Render(Arc<[Fields]>),
    /// Generating from this prompt.
    Raw(String),
}

pub(super) struct Chat {
    route: Route,
    body: Fields,
    options: Fields,
    /// The model whose context we size, unless the client did.
    sized: Option<OllamaModel>,
    tuning: Tuning,
    /// Whether `format` is ours.
    constrained: bool,
}

impl Chat {
    pub(super) fn new(job: &Job, model: &Model, tuning: Tuning) -> Result<Self, ApiError> {
        let messages = job.messages(Wire::Ollama)?;
        let (settings, mut options) = settings::for_ollama(&job.request, model.thinks);
        let mut body = Fields::default().with("model", &job.request.model).with("messages", &messages);
        body.extend(settings);
        body.set("stream", &job.stream);
        body.set_some("tools", Some(&*job.tools).filter(|tools| !tools.is_empty()));

        if let Some(Constraint::Schema(schema)) = &job.constraint {
            body.set("format", schema);
            // With a built-in parser, `think: false` switches `format` off as well (before 0.31.2).
            if model.thinks && !model.ollama.builtin_parser {
                body.set("think", &false);
            }
        }
        settings::set_sampling(&mut options, job.sampling, Kind::Ollama);
        let has_penalty = options.has("repeat_penalty") || model.ollama.sets_repeat_penalty;
        if job.about_tools && !has_penalty && !tuning.keep_repeat_penalty {
            options.set("repeat_penalty", &1.0);
        }

        let sized = (!options.has("num_ctx")).then(|| model.ollama.clone());
        if let Some(model) = &sized {
            let tokens = num_ctx::estimate_tokens(&messages, &job.tools);
            options.set_some("num_ctx", num_ctx::size_for(model, tokens, tuning.max_context));
        }
        // A client that sizes the context for a plain chat counts on Ollama to drop the oldest messages.
        if !body.has("truncate") && (sized.is_some() || job.about_tools) {
            body.set("truncate", &false);
        }
        body.set_some("options", Some(&options).filter(|options| !options.is_empty()));
        let is_whole = tuning.whole_tools && !job.whole_tools.is_empty() && raw_prompt::suits(&body, &messages);
        let route = if is_whole { Route::Render(job.whole_tools.clone()) } else { Route::Chat };
        Ok(Self { route, body, options, sized, tuning, constrained: job.constraint.is_some() })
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
            // If that was an error, the chat brings it out again.
            self.route = raw_prompt::prompt(body, tools).map_or(Route::Chat, Route::Raw);
        }
    }

    fn refused(&mut self, status: StatusCode, body: &[u8]) -> Result<(), Failure> {
        let mut error = match Failure::read(Some(status), body) {
            Failure::Other(error) if error.kind == ErrorKind::ContextLength => error,
            // Validation still keeps the promise without a constraint.
            Failure::Other(error) if error.message.contains("format") && std::mem::take(&mut self.constrained) => {
                self.body.remove("format");
                return Ok(());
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
        let reader = LineReader::new(streamed, limits.line);
        if matches!(self.route, Route::Raw(_)) && !self.constrained {
            Metered::boxed(Tagged::new(reader, limits.calls), limits.total)
        } else {
            Metered::boxed(reader, limits.total)
        }
    }
}
