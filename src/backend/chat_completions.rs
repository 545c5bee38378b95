//! One generation through Chat Completions, which all servers but Ollama speak.

mod calls;
mod prefill;
mod reader;

use http::StatusCode;
use serde_json::{Value, json};

pub(super) use reader::ChunkReader;

use super::prompt::Prompt;
use super::{Metered, Post, ResponseReader, ServerGeneration, ToolDefinition};
use crate::chat::{ApiError, ErrorKind, ReplyLimits, Request, Wire};
use crate::compile::Constraint;
use crate::generation::{GenerationError, Plan};
use crate::json::Fields;

pub(super) const PATH: &str = "/v1/chat/completions";

/// How one kind of server differs in the requests that it takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quirks {
    pub(super) takes_named_choice: bool,
    /// Whether a constraint of ours goes with `tool_choice: "none"`, which switches the server's own grammar and
    /// parser off. That is of use only where the tools stay in the prompt.
    pub(super) constrains_under_none: bool,
    /// For a server whose profile says that it takes one.
    pub(super) set_thinking_budget: fn(&mut Fields, u32),
}

pub(super) struct ChatCompletion {
    pub(super) prompt: Prompt,
    /// The other fields.
    pub(super) body: Fields,
    is_constrained: bool,
    prefill: Option<String>,
    /// Whether our grammar leaves the model no room to think.
    forbids_thought: bool,
    limits: ReplyLimits,
}

impl ChatCompletion {
    pub(super) fn new(plan: &Plan, quirks: Quirks, limits: ReplyLimits) -> Result<Self, ApiError> {
        let (request, is_constrained) = (&plan.request, plan.constraint.is_some() || plan.strict_tools.is_some());
        let (mut prompt, mut body) = (Prompt::of(plan, Wire::OPENAI)?, Fields::default());
        body.set_some("model", Some(&request.model).filter(|name| !name.is_empty()));
        body.extend(settings_of(request));

        body.set("stream", &plan.stream);
        if !plan.stream {
            body.remove("stream_options");
        } else if plan.offer.shows_tools() || is_constrained || request.wire != Wire::OPENAI || !request.stream {
            let options = body.peek::<Fields>("stream_options").unwrap_or_default();
            body.set("stream_options", &options.with("include_usage", &true));
        }
        if !plan.is_draft {
            body.retain(|key, _| !Request::CHOICE_KEYS.contains(&key));
        }
        plan.sampling.apply(&mut body);
        set_tool_choice(&mut body, &mut prompt.tools, plan, quirks);
        if let Some(tokens) = plan.thinking.servers_budget() {
            (quirks.set_thinking_budget)(&mut body, tokens);
        }

        if plan.prefill.is_some() {
            // llama.cpp continues a message unasked, unless it runs with `--no-prefill-assistant`.
            body.set("continue_final_message", &true);
            body.set("add_generation_prompt", &false);
        }
        if is_constrained {
            body.retain(|key, _| !matches!(key, "grammar" | "json_schema" | "response_format"));
        }
        match &plan.constraint {
            Some(Constraint::Grammar(grammar)) => body.set("grammar", &grammar.to_string()),
            Some(Constraint::Schema(schema)) => {
                let name = request.output.as_ref().and_then(|output| output.name.as_deref()).unwrap_or("reply");
                body.set(
                    "response_format",
                    &json!({"type": "json_schema", "json_schema": {"name": name, "schema": schema}}),
                );
            }
            None => {}
        }
        let forbids_thought =
            matches!(plan.constraint, Some(Constraint::Grammar(_))) && !plan.format.leaves_text_free();
        Ok(Self { prompt, body, is_constrained, prefill: plan.prefill.clone(), forbids_thought, limits })
    }

    /// The request for a route that only renders its prompt.
    pub(super) fn for_counting(self) -> Value {
        serde_json::to_value(self.prompt.with(&self.body)).unwrap_or_default()
    }
}

fn settings_of(request: &Request) -> Fields {
    let mut settings = request.settings.clone();
    request.wire.translate_settings(&mut settings);
    if let Some(thinking) = request.thinking.filter(|_| !settings.has("reasoning_effort")) {
        let arguments = settings.peek::<Fields>("chat_template_kwargs").unwrap_or_default();
        settings.set("chat_template_kwargs", &arguments.with("enable_thinking", &thinking));
    }
    settings
}

/// Where the server takes no named choice, the named tool is the only one that stays in `tools`.
fn set_tool_choice(body: &mut Fields, tools: &mut Vec<ToolDefinition>, plan: &Plan, quirks: Quirks) {
    if tools.is_empty() {
        return;
    }
    let mut parallel_calls = plan.request.parallel_calls;
    let choice = if let Some(strict) = &plan.strict_tools {
        parallel_calls = if strict.allows_several { parallel_calls } else { Some(false) };
        Some(match strict.only_call() {
            Some(name) if quirks.takes_named_choice => json!({"type": "function", "function": {"name": name}}),
            Some(name) => {
                tools.retain(|tool| tool.function.peek::<String>("name").is_some_and(|listed| listed == name));
                "required".into()
            }
            None if strict.allows_text => "auto".into(),
            None => "required".into(),
        })
    } else if plan.constraint.is_some() || plan.format.replaces_parser() {
        quirks.constrains_under_none.then(|| "none".into())
    } else {
        plan.server_forces_call.then(|| "required".into())
    };
    body.set_some("parallel_tool_calls", parallel_calls);
    body.set_some("tool_choice", choice);
}

impl ServerGeneration for ChatCompletion {
    fn request(&self) -> Post {
        Post { path: PATH, body: self.prompt.with(&self.body).to_bytes() }
    }

    fn refused(&mut self, status: StatusCode, body: &[u8]) -> Result<(), GenerationError> {
        Err(match GenerationError::read(Some(status), body) {
            // Servers refuse all kinds of constraint, each in its own words. apfel refuses any union.
            GenerationError::Other(error)
                if self.is_constrained
                    && error.kind == ErrorKind::Upstream
                    && matches!(error.status.as_u16(), 400 | 422) =>
            {
                GenerationError::ConstraintRefused(error)
            }
            GenerationError::Other(error) if self.prefill.is_some() && status == StatusCode::INTERNAL_SERVER_ERROR => {
                GenerationError::ConstraintRefused(error)
            }
            failure => failure,
        })
    }

    fn reader(&self, content_type: &str) -> Box<dyn ResponseReader> {
        let streamed = content_type.starts_with("text/event-stream");
        let reader = ChunkReader::new(streamed, self.forbids_thought, self.limits);
        match &self.prefill {
            Some(text) => Metered::boxed(prefill::Prefilled::new(reader, text), self.limits.total),
            None => Metered::boxed(reader, self.limits.total),
        }
    }
}
