//! One adapter for each kind of model server, with its probes, its quirks and its errors.
//!
//! An adapter does no I/O. It turns a [`Plan`](crate::generation::Plan) into a request, and the response into
//! [`Output`]s or the next request.

mod chat_completions;
mod errors;
mod generic;
mod kind;
pub(crate) mod llama_cpp;
mod llama_swap;
mod lm_studio;
mod mlx_lm;
pub(crate) mod ollama;
mod probe;
mod prompt;
mod sglang;
mod vllm;

pub(crate) use kind::{CHAT_PATHS, ServedModel, ServerKind, USUAL_PORTS};
pub(crate) use ollama::{CONTEXT_OPTION, ContextWindows, generate};
pub(crate) use probe::{ModelInfo, Probe, ProbeAnswer, identify, listed_models};
pub(crate) use prompt::ToolDefinition;

use crate::chat::{Limit, ReplyLimits, Wire};
use crate::generation::{GenerationError, Output};

/// What the user can set about how servers are asked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BackendConfig {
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

/// The requests of one generation on one server, and the reader of its reply.
pub(crate) trait ServerGeneration: Send {
    fn request(&self) -> Post;

    /// Whether [`request`](Self::request) generates nothing, and its response is for [`prepare`](Self::prepare).
    fn is_preparing(&self) -> bool {
        false
    }

    /// Takes the body of that response, whatever its status, and moves on to the next request.
    fn prepare(&mut self, _body: &[u8]) {}

    /// Reads an error response. `Ok` means that [`request`](Self::request) has changed and is worth sending again.
    fn refused(&mut self, status: http::StatusCode, body: &[u8]) -> Result<(), GenerationError>;

    /// The server has taken the request.
    fn accepted(&self) {}

    /// A reader for the body of a successful response.
    fn reader(&self, content_type: &str) -> Box<dyn ResponseReader>;
}

/// How much of a reply has been read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ReadProgress {
    Open,
    /// Each choice so far has its finish reason. The usage may still come.
    Finished,
    /// The last event has come.
    Ended,
}

/// Turns the body of a server's response into [`Output`]s as it arrives.
pub(crate) trait ResponseReader: Send + Sync {
    /// What came before a failure is in `out` all the same.
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError>;

    fn progress(&self) -> ReadProgress;

    /// How much is left for [`end`](Self::end) to parse.
    fn held_bytes(&self) -> usize;

    /// The body has ended. After this, every choice that was begun has had its [`Part::Finish`].
    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), GenerationError>;
}

/// A reader that fails once the reply has outgrown its limit, so that an endless reply ends.
struct Metered<R> {
    reader: R,
    bytes: usize,
    limit: Limit,
}

impl<R: ResponseReader + 'static> Metered<R> {
    fn boxed(reader: R, limit: Limit) -> Box<dyn ResponseReader> {
        Box::new(Self { reader, bytes: 0, limit })
    }
}

impl<R: ResponseReader> ResponseReader for Metered<R> {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError> {
        self.bytes = self.bytes.saturating_add(bytes.len());
        self.limit.check(self.bytes, "the model server's reply").map_err(GenerationError::Other)?;
        self.reader.push(bytes, out)
    }

    fn progress(&self) -> ReadProgress {
        self.reader.progress()
    }

    fn held_bytes(&self) -> usize {
        self.reader.held_bytes()
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), GenerationError> {
        self.reader.end(out)
    }
}

/// A reader for the reply to a request that we did not write, as under `--observe`.
pub(crate) fn reader(wire: Wire, streamed: bool, limits: ReplyLimits) -> Box<dyn ResponseReader> {
    if wire == ollama::WIRE {
        Box::new(ollama::LineReader::new(streamed, true, limits.line))
    } else {
        Box::new(chat_completions::ChunkReader::new(streamed, false, limits))
    }
}
