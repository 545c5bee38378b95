//! Ollama's routes for plain completion. They must carry the same `num_ctx` as chat does, or the model is reloaded.
//!
//! `/v1/completions` has no field for that, so it is turned into `/api/generate` and its reply is turned back.

use serde_json::json;

use super::num_ctx;
use super::wire::{self, Think};
use crate::backend::{BackendConfig, Post, ServedModel};
use crate::chat::{ApiError, Limit, Request};
use crate::generation::GenerationError;
use crate::json::Fields;
use crate::json::framing::{LineDecoder, write_event, write_line};

pub(super) const PATH: &str = "/api/generate";

/// The `num_ctx` for this request, unless it can go to the server as it is.
fn size(body: &Fields, model: &ServedModel, config: BackendConfig) -> Option<u64> {
    let ServedModel::Ollama(model) = model else { return None };
    if body.peek::<Fields>("options").is_some_and(|options| options.has("num_ctx")) {
        model.window.note_clients_size();
        return None;
    }
    let mut texts = Fields::default();
    for key in ["system", "prompt", "suffix"] {
        texts.set_some(key, body.raw(key));
    }
    num_ctx::size_for(model, num_ctx::estimate_tokens(&[texts], &[]), config.max_context)
}

/// The body of an `/api/generate` request with the model's context size, if it needs one.
pub(crate) fn sized(body: Fields, model: &ServedModel, config: BackendConfig) -> Option<Post> {
    let size = size(&body, model, config)?;
    let options = body.peek::<Fields>("options").unwrap_or_default().with("num_ctx", &size);
    Some(Post { path: PATH, body: body.with("options", &options).to_bytes() })
}

/// Turns the lines of an `/api/generate` reply into a `/v1/completions` reply.
pub(crate) struct CompletionTranslator {
    lines: LineDecoder,
    limit: Limit,
    head: Fields,
    stream: bool,
    wants_usage: bool,
}

impl CompletionTranslator {
    /// The request that stands for a `/v1/completions` request, if the model's context size calls for one.
    pub(crate) fn start(
        body: Fields,
        model: &ServedModel,
        config: BackendConfig,
        id: &str,
        created: i64,
    ) -> Option<(Post, Self)> {
        let size = size(&body, model, config)?;
        let stream = body.peek("stream").unwrap_or(false);
        let asks_for_usage = body.peek::<Fields>("stream_options").and_then(|options| options.peek("include_usage"));
        let mut head = Fields::default()
            .with("id", &format!("cmpl-{id}"))
            .with("object", "text_completion")
            .with("created", &created);
        head.set_some("model", body.raw("model"));

        let (mut body, options) = wire::settings_of(&Request { settings: body, ..Request::default() }, Think::Never);
        // `logprobs` is a count in `/v1/completions`, and a switch in `/api/generate`.
        if let Some(count) = body.take::<u32>("logprobs").ok().flatten().filter(|count| *count > 0) {
            body = body.with("logprobs", &true).with("top_logprobs", &count);
        }
        let body = body.with("stream", &stream).with("options", &options.with("num_ctx", &size)).to_bytes();
        let wants_usage = !stream || asks_for_usage == Some(true);
        let limit = config.limits.line;
        Some((
            Post { path: PATH, body },
            Self { lines: LineDecoder::new(limit.bytes), limit, head, stream, wants_usage },
        ))
    }

    pub(crate) fn is_stream(&self) -> bool {
        self.stream
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<Vec<u8>, ApiError> {
        let lines = self.lines.push(bytes).map_err(|_| GenerationError::long_line(self.limit).into_error())?;
        let mut out = Vec::new();
        for line in lines.iter().filter(|line| !line.is_empty()) {
            self.line(&Fields::parse(line).map_err(|error| GenerationError::garbled(error).into_error())?, &mut out);
        }
        Ok(out)
    }

    fn line(&self, line: &Fields, out: &mut Vec<u8>) {
        let done = line.peek("done") == Some(true);
        let mut reply = self.head.clone();
        if let Some(message) = line.text("error") {
            reply.set("error", &json!({"message": message, "type": "server_error"}));
        } else {
            let mut choice =
                Fields::default().with("text", &line.text("response").unwrap_or_default()).with("index", &0);
            choice.set_some("logprobs", line.raw("logprobs").map(|tokens| Fields::default().with("content", tokens)));
            reply.set("choices", &[choice.with("finish_reason", &line.text("done_reason").filter(|_| done))]);
        }
        if done && self.wants_usage {
            let [prompt, completion] =
                ["prompt_eval_count", "eval_count"].map(|key| u64::from(line.peek::<u32>(key).unwrap_or(0)));
            reply.set(
                "usage",
                &json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}),
            );
        }
        if !self.stream {
            return write_line(out, &reply);
        }
        write_event(out, None, &reply);
        if done {
            out.extend_from_slice(b"data: [DONE]\n\n");
        }
    }
}
