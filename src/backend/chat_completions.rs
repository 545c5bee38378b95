//! llama.cpp and every other server of Chat Completions.
//!
//! How llama.cpp b9222 differs:
//! - It takes our GBNF beside `tools`, but only with `tool_choice: "none"`, which leaves the prompt as it is.
//! - A `response_format` silently replaces that grammar.
//! - What a grammar forces lands in `reasoning_content` where the prompt ends inside a thinking block.

mod reader;

use http::StatusCode;
use serde_json::json;

pub(super) use reader::ChunkReader;

use super::tagged::Tagged;
use super::{Failure, Generation, Job, Kind, Metered, Model, Post, Reader, settings};
use crate::chat::{ApiError, ErrorKind, ReplyLimits, Wire};
use crate::compile::Constraint;
use crate::json::Fields;

pub(super) struct Completion {
    body: Fields,
    constrained_by: Option<&'static str>,
    /// Whether a note tells the model what to write, so that it could do without the constraint.
    instructed: bool,
    is_draft: bool,
    limits: ReplyLimits,
}

impl Completion {
    const GRAMMAR: &str = "grammar";
    const SCHEMA: &str = "response_format";

    pub(super) fn new(job: &Job, model: &Model, limits: ReplyLimits) -> Result<Self, ApiError> {
        let request = &job.request;
        let mut body = Fields::default();
        body.set_some("model", Some(&request.model).filter(|name| !name.is_empty()));
        body.set("messages", &job.messages(Wire::OpenAi)?);
        body.extend(settings::for_openai(request));
        if model.server == Kind::LlamaCpp && body.peek::<String>("grammar").is_some_and(|text| is_llguidance(&text)) {
            return Err(ApiError::bad_request("`grammar`: a `%llguidance` grammar would abort llama.cpp"));
        }

        body.set("stream", &job.stream);
        if !job.stream {
            body.remove("stream_options");
        } else if job.about_tools || job.constraint.is_some() || request.wire != Wire::OpenAi {
            let options = body.peek::<Fields>("stream_options").unwrap_or_default();
            body.set("stream_options", &options.with("include_usage", &true));
        }
        if job.single_choice {
            body.retain(|key, _| !matches!(key, "n" | "n_cmpl"));
        }
        settings::set_sampling(&mut body, job.sampling, model.server);
        if !job.tools.is_empty() {
            body.set("tools", &*job.tools);
            body.set_some("parallel_tool_calls", request.parallel_calls);
            body.set_some("tool_choice", job.constraint.is_some().then_some("none"));
        }

        let constrained_by = job.constraint.as_ref().map(|constraint| {
            body.retain(|key, _| !matches!(key, "grammar" | "json_schema" | "response_format"));
            match constraint {
                Constraint::Grammar(grammar) => {
                    body.set(Self::GRAMMAR, &grammar.to_string());
                    Self::GRAMMAR
                }
                Constraint::Schema(schema) => {
                    let name = request.output.as_ref().and_then(|output| output.name.as_deref()).unwrap_or("reply");
                    body.set(
                        Self::SCHEMA,
                        &json!({"type": "json_schema", "json_schema": {"name": name, "schema": schema}}),
                    );
                    Self::SCHEMA
                }
            }
        });
        Ok(Self { body, limits, constrained_by, instructed: !job.appended.is_empty(), is_draft: job.is_draft })
    }
}

fn is_llguidance(grammar: &str) -> bool {
    grammar.trim_start().starts_with("%llguidance")
}

impl Generation for Completion {
    fn request(&self) -> Post {
        Post { path: "/v1/chat/completions", body: self.body.to_bytes() }
    }

    fn refused(&mut self, status: StatusCode, body: &[u8]) -> Result<(), Failure> {
        let failure = Failure::read(Some(status), body);
        let may_be_the_constraint = matches!(&failure, Failure::Other(error)
            if error.kind == ErrorKind::Upstream && matches!(error.status.as_u16(), 400 | 422));
        // Servers refuse all kinds of constraint, apfel any union. Validation still keeps the promise without one.
        match self.constrained_by.take_if(|_| may_be_the_constraint) {
            Some(field) => {
                self.body.remove(field);
                if self.body.remove("tool_choice").is_some() && !self.instructed && !self.is_draft {
                    self.body.set("tool_choice", "required");
                }
                Ok(())
            }
            None => Err(failure),
        }
    }

    fn reader(&self, content_type: &str) -> Box<dyn Reader> {
        let streamed = content_type.starts_with("text/event-stream");
        let has_grammar = self.constrained_by == Some(Self::GRAMMAR);
        let reader = ChunkReader::new(streamed, has_grammar && !self.is_draft, self.limits);
        if has_grammar && self.is_draft {
            Metered::boxed(Tagged::new(reader, self.limits.calls), self.limits.total)
        } else {
            Metered::boxed(reader, self.limits.total)
        }
    }
}
