//! One adapter per kind of model server.
//!
//! An adapter is a step machine: a [`Job`] becomes a request, and the response becomes [`Output`]s or the next request.

pub(crate) mod catalog;
mod chat_completions;
mod failure;
mod identify;
mod model;
mod ollama;
pub(crate) mod overheard;
mod settings;
mod tagged;

use std::borrow::Cow;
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
#[expect(clippy::struct_excessive_bools, reason = "independent switches")]
pub(crate) struct Job {
    /// The history, the model and the client's settings. Its tools and output schema are not looked at.
    pub(crate) request: Arc<Request>,
    /// The tool definitions for the prompt. They stay the same through a turn, so that the server's cache is reused.
    pub(crate) tools: Arc<[Raw]>,
    /// The same tools as the client wrote them. Empty unless the model [can be shown those](Model::takes_whole_tools).
    pub(crate) whole_tools: Arc<[Fields]>,
    /// Plain messages that follow the history.
    pub(crate) appended: Vec<Raw>,
    pub(crate) constraint: Option<Constraint>,
    /// Whether the constraint leaves words free, and holds only the calls that the model writes in its own tags.
    pub(crate) is_draft: bool,
    /// Whether the model is to choose among tools, be they in `tools` or described in the history.
    pub(crate) about_tools: bool,
    /// Whether this generation is for one choice only, whatever the client's `n`.
    pub(crate) single_choice: bool,
    pub(crate) sampling: Sampling,
    pub(crate) stream: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sampling {
    /// As the client asked.
    Given,
    /// With at least this temperature, so that a retry can come out differently.
    MinTemperature(f64),
    /// By the model's own odds, with this seed, to see what else it might have written.
    Seeded(u32),
}

impl Job {
    fn messages(&self, wire: Wire) -> Result<Cow<'_, [Raw]>, ApiError> {
        let Request { messages, wire: given, .. } = &*self.request;
        let mut messages =
            if *given == wire { Cow::from(messages) } else { Message::convert(messages, *given, wire)?.into() };
        if !self.appended.is_empty() {
            messages.to_mut().extend_from_slice(&self.appended);
        }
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
    /// Whether we put the tools into Ollama's prompt ourselves, for the models where that was measured to help.
    pub(crate) whole_tools: bool,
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
    Call(UncheckedCall),
    Finish(Finish),
    Extra(Wire, Extra),
}

/// A whole call that nobody has checked yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct UncheckedCall {
    pub(crate) call: Call,
    pub(crate) id: Option<String>,
    pub(crate) extra: Fields,
}

impl From<Call> for UncheckedCall {
    fn from(call: Call) -> Self {
        Self { call, ..Self::default() }
    }
}

/// One generation on one server.
pub(crate) trait Generation: Send {
    fn request(&self) -> Post;

    /// Whether [`request`](Self::request) generates nothing, and its response is for [`prepare`](Self::prepare).
    fn is_preparing(&self) -> bool {
        false
    }

    /// Takes the body of that response, whatever its status, and moves on to the next request.
    fn prepare(&mut self, _body: &[u8]) {}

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
        Kind::LlamaCpp | Kind::Generic => Box::new(chat_completions::Completion::new(job, model, tuning.limits)?),
    })
}
