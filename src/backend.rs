//! One adapter per kind of model server.
//!
//! An adapter is a step machine: a [`Job`] becomes a request, and the response becomes [`Output`]s or the next request.

pub(crate) mod catalog;
mod failure;
mod identify;
mod model;
mod ollama;
mod openai;
pub(crate) mod overheard;
mod settings;

use std::sync::Arc;

pub(crate) use failure::Failure;
pub(crate) use identify::{Kind, Listing};
pub(crate) use model::Model;
pub(crate) use ollama::{ContextWindow, generate};

use crate::chat::{ApiError, Call, Extra, Finish, Limit, Message, ReplyLimits, Request, Usage, Wire};
use crate::compile::Constraint;
use crate::json::{Fields, Raw};

/// One generation that a turn wants.
#[derive(Clone, Debug)]
pub(crate) struct Job {
    /// The history, the model and the client's settings. Its tools and output schema are not looked at.
    pub(crate) request: Arc<Request>,
    /// The tool definitions for the prompt. They stay the same through a turn, so that the server's cache is reused.
    pub(crate) tools: Arc<[Raw]>,
    /// Plain messages that follow the history.
    pub(crate) appended: Vec<Raw>,
    pub(crate) constraint: Option<Constraint>,
    /// Whether the model is to choose among tools, be they in `tools` or described in the history.
    pub(crate) about_tools: bool,
    /// Whether this generation is for one choice only, whatever the client's `n`.
    pub(crate) single_choice: bool,
    /// A floor for the temperature, so that a retry can come out differently.
    pub(crate) min_temperature: Option<f64>,
    pub(crate) stream: bool,
}

impl Job {
    fn messages(&self, wire: Wire) -> Result<Vec<Raw>, ApiError> {
        let Request { messages, wire: given, .. } = &*self.request;
        let mut messages = if *given == wire {
            messages.clone()
        } else {
            Message::write_all(&Message::read_all(messages, *given)?, wire)?
        };
        messages.extend_from_slice(&self.appended);
        Ok(messages)
    }
}

/// What the user can set about how servers are asked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    /// The largest context that we ask Ollama for.
    pub(crate) max_context: u64,
    /// Whether tool turns on Ollama keep its default repetition penalty.
    pub(crate) keep_repeat_penalty: bool,
    pub(crate) limits: ReplyLimits,
}

/// A JSON `POST` to the server.
#[derive(Debug)]
pub(crate) struct Post {
    pub(crate) path: &'static str,
    pub(crate) body: Vec<u8>,
}

#[derive(Debug)]
pub(crate) enum Output {
    /// A piece of the choice with this index.
    Choice(usize, Part),
    Usage(Usage),
}

#[derive(Debug)]
pub(crate) enum Part {
    Reasoning(String),
    Text(String),
    Call(DraftCall),
    Finish(Finish),
    Extra(Wire, Extra),
}

/// A whole call that nobody has checked yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct DraftCall {
    pub(crate) call: Call,
    pub(crate) id: Option<String>,
    pub(crate) extra: Fields,
}

impl From<Call> for DraftCall {
    fn from(call: Call) -> Self {
        Self { call, ..Self::default() }
    }
}

/// One generation on one server.
pub(crate) trait Generation: Send {
    fn request(&self) -> Post;

    /// Reads an error response. `Ok` means that [`request`](Self::request) has changed and is worth sending again.
    fn refused(&mut self, status: http::StatusCode, body: &[u8]) -> Result<(), Failure>;

    /// A reader for the body of a successful response.
    fn reader(&self, content_type: &str) -> Box<dyn Reader>;
}

pub(crate) trait Reader: Send + Sync {
    /// What came before a failure is in `out` all the same.
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), Failure>;

    /// The body has ended. After this, every choice that was begun has had its [`Part::Finish`].
    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), Failure>;
}

/// Ends a reply that never does, whatever its frames hold.
struct Metered<R> {
    reader: R,
    bytes: usize,
    limit: Limit,
}

impl<R: Reader + 'static> Metered<R> {
    fn boxed(reader: R, limit: Limit) -> Box<dyn Reader> {
        Box::new(Self { reader, bytes: 0, limit })
    }
}

impl<R: Reader> Reader for Metered<R> {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), Failure> {
        self.bytes = self.bytes.saturating_add(bytes.len());
        self.limit.check(self.bytes, "the model server's reply").map_err(Failure::Other)?;
        self.reader.push(bytes, out)
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), Failure> {
        self.reader.end(out)
    }
}

pub(crate) fn start(job: &Job, model: &Model, tuning: Tuning) -> Result<Box<dyn Generation>, ApiError> {
    Ok(match model.server {
        Kind::Ollama => Box::new(ollama::Chat::new(job, model, tuning)?),
        Kind::LlamaCpp | Kind::Generic => Box::new(openai::Completion::new(job, model, tuning.limits)?),
    })
}
